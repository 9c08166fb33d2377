#include "builtin/regex.h"

#include <re2/re2.h>

#include <algorithm>
#include <list>
#include <memory>
#include <mutex>
#include <string_view>
#include <unordered_map>

namespace {

using Pattern = std::shared_ptr<const RE2>;

/* A guess at what each byte of a pattern costs to compile, and becomes. */
constexpr uint64_t COMPILING_WORK_PER_BYTE = 2048;
constexpr uint64_t INSTRUCTIONS_PER_BYTE = 256;

/* The latest patterns, invalid ones too. One that is pushed out lives on while a search holds it. */
class Cache {
  public:
    Pattern find(std::string_view text) {
        const std::lock_guard<std::mutex> guard(lock);
        auto found = by_text.find(text);
        if (found == by_text.end()) return nullptr;
        latest.splice(latest.begin(), latest, found->second);
        return latest.front();
    }

    void keep(const Pattern &pattern) {
        std::list<Pattern> fresh{pattern};
        const std::lock_guard<std::mutex> guard(lock);
        if (!by_text.emplace(pattern->pattern(), fresh.begin()).second) return;
        latest.splice(latest.begin(), fresh);
        if (latest.size() <= REGEX_CACHED_MAX) return;
        by_text.erase(latest.back()->pattern());
        latest.pop_back();
    }

  private:
    std::mutex lock;
    std::list<Pattern> latest;
    std::unordered_map<std::string_view, std::list<Pattern>::iterator> by_text;
};

/* Never destroyed, since a host's threads may outlive its main. */
Cache &cache() {
    static Cache *const only = new Cache;
    return *only;
}

Pattern compiled(Bytes text) {
    Pattern pattern = cache().find({text.data, text.length});
    if (pattern != nullptr) return pattern;
    RE2::Options options;
    options.set_log_errors(false);
    options.set_never_capture(true);
    options.set_max_mem(REGEX_MEMORY_BYTES_MAX);
    pattern = std::make_shared<const RE2>(re2::StringPiece(text.data, text.length), options);
    cache().keep(pattern);
    return pattern;
}

uint64_t work_of(const RE2 &pattern, size_t text_length) {
    return pattern.ok() ? static_cast<uint64_t>(pattern.ProgramSize()) * text_length : 0;
}

} // namespace

RegexVerdict regex_search(Bytes pattern, Bytes text) try {
    if (pattern.length > REGEX_PATTERN_BYTES_MAX) return REGEX_REFUSED;
    const Pattern regex = compiled(pattern);
    if (!regex->ok() || work_of(*regex, text.length) > REGEX_WORK_MAX) return REGEX_REFUSED;
    return RE2::PartialMatch(re2::StringPiece(text.data, text.length), *regex) ? REGEX_MATCHES : REGEX_MISSES;
} catch (const std::bad_alloc &) {
    return REGEX_NO_MEMORY;
}

uint64_t regex_work(Bytes pattern, size_t text_length) try {
    if (pattern.length > REGEX_PATTERN_BYTES_MAX) return 0;
    const Pattern regex = cache().find({pattern.data, pattern.length});
    const uint64_t work =
        regex != nullptr ? work_of(*regex, text_length)
                         : pattern.length * (COMPILING_WORK_PER_BYTE + INSTRUCTIONS_PER_BYTE * text_length);
    return std::min<uint64_t>(work, REGEX_WORK_MAX);
} catch (const std::bad_alloc &) {
    return 0; /* The search will say so. */
}

Status regex_check(Bytes pattern, Error *err) try {
    if (pattern.length > REGEX_PATTERN_BYTES_MAX)
        return error_set(err, ENTAIL_VALIDATION, "it has more than %d bytes", REGEX_PATTERN_BYTES_MAX);
    const Pattern regex = compiled(pattern);
    return regex->ok() ? ENTAIL_OK : error_set(err, ENTAIL_VALIDATION, "%s", regex->error().c_str());
} catch (const std::bad_alloc &) {
    return ENTAIL_NO_MEMORY;
}
