#include "builtin/time_zone.h"

#include <cctz/time_zone.h>

#include <algorithm>
#include <atomic>
#include <cerrno>
#include <cstdlib>
#include <deque>
#include <filesystem>
#include <fstream>
#include <mutex>
#include <string_view>
#include <unordered_map>

struct ZoneRules {
    enum State { UNREAD, READ, UNREADABLE };

    std::string name, key, path;
    std::atomic<State> state{UNREAD};
    cctz::time_zone zone; /* Set before the state becomes READ. */
};

namespace {

namespace fs = std::filesystem;

constexpr size_t NAME_BYTES_MAX = 64;

bool is_capital(char letter) { return letter >= 'A' && letter <= 'Z'; }
char to_lower(char letter) { return is_capital(letter) ? static_cast<char>(letter - 'A' + 'a') : letter; }

/* Such a failure says nothing about the zone, so it must not be remembered. */
void throw_if_exhausted(int code) {
    if (code == EMFILE || code == ENFILE || code == ENOMEM) throw std::bad_alloc();
}

class Database {
  public:
    std::deque<ZoneRules> zones;

    Database() {
        const char *folder = std::getenv("TZDIR");
        std::error_code ignored;
        list(fs::absolute(folder != nullptr && *folder != '\0' ? folder : "/usr/share/zoneinfo", ignored),
             "");
    }

    const ZoneRules *find(Bytes name) {
        char key[NAME_BYTES_MAX];
        if (name.length > sizeof key) return nullptr;
        std::transform(name.data, name.data + name.length, key, to_lower);
        const auto found = by_key.find({key, name.length});
        if (found == by_key.end()) return nullptr;
        ZoneRules &rules = *found->second;
        if (rules.state == ZoneRules::UNREAD) read(rules);
        return rules.state == ZoneRules::READ ? &rules : nullptr;
    }

  private:
    std::unordered_map<std::string_view, ZoneRules *> by_key;
    std::mutex reading;

    /* Each part of a zone's name starts with a capital. That leaves out the database's tables, its copies
     * under posix/ and right/, and localtime, which differs from one machine to the next. */
    void list(const fs::path &folder, const std::string &prefix) {
        std::error_code failure;
        for (fs::directory_iterator entry(folder, failure), end; entry != end; entry.increment(failure)) {
            const std::string name = prefix + entry->path().filename().string();
            if (!is_capital(name[prefix.size()]) || name.size() > NAME_BYTES_MAX) continue;
            if (entry->is_directory(failure)) {
                list(entry->path(), name + '/');
                continue;
            }
            ZoneRules &rules = zones.emplace_back();
            rules.name = rules.key = name;
            rules.path = entry->path();
            std::transform(name.begin(), name.end(), rules.key.begin(), to_lower);
            by_key.emplace(rules.key, &rules);
        }
        throw_if_exhausted(failure.value());
    }

    void read(ZoneRules &rules) {
        const std::lock_guard<std::mutex> guard(reading);
        if (rules.state != ZoneRules::UNREAD) return;
        /* cctz remembers a failure for ever, under the path as it was spelled. So it is asked only when the
         * file can be opened, and if it still fails, the next attempt spells the path differently. */
        errno = 0;
        if (!std::ifstream(rules.path).is_open()) throw_if_exhausted(errno);
        if (cctz::load_time_zone(rules.path, &rules.zone)) {
            rules.state = ZoneRules::READ;
            return;
        }
        const int code = errno;
        rules.path.insert(0, "/.");
        throw_if_exhausted(code);
        rules.state = ZoneRules::UNREADABLE;
    }
};

/* Never destroyed, since a host's threads may outlive its main. If it throws, the next call tries again. */
Database &database() {
    static Database *const only = new Database;
    return *only;
}

} // namespace

Status zone_rules_find(Bytes name, const ZoneRules **out) try {
    *out = database().find(name);
    return ENTAIL_OK;
} catch (const std::bad_alloc &) {
    return ENTAIL_NO_MEMORY;
}

const char *zone_rules_name(size_t position) {
    const std::deque<ZoneRules> &zones = database().zones;
    return position < zones.size() ? zones[position].name.c_str() : nullptr;
}

int32_t zone_rules_offset(const ZoneRules *rules, int64_t time) {
    return rules->zone.lookup(cctz::time_point<cctz::seconds>(cctz::seconds(time))).offset;
}

int64_t zone_rules_first_time(const ZoneRules *rules, int64_t local) {
    return cctz::convert(cctz::civil_second() + local, rules->zone).time_since_epoch().count();
}
