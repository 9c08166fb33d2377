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

/* Guesses at what the parts of a pattern cost to compile. */
constexpr uint64_t COMPILING_WORK_PER_BYTE = 2048;
constexpr uint64_t COMPILING_WORK_PER_CLASS = 1 << 17;
constexpr uint64_t COMPILING_WORK_PER_REPEAT = 1024;
/* A class such as \pL has over a thousand instructions, but a byte of text meets few of them. */
constexpr uint64_t LIVE_PER_BYTE = 8;
constexpr uint64_t LIVE_PER_CLASS = 64;
constexpr uint64_t NESTED_REPEATS_MAX = 1000; /* RE2's own limit on their product. */

/* What can be told without compiling. What only looks like a class or a count is counted too. */
struct Shape {
    uint64_t bytes = 0, classes = 0, repeats = 0, copies = 1;

    explicit Shape(Bytes pattern) : bytes(pattern.length) {
        const std::string_view text(pattern.data, std::min<size_t>(bytes, REGEX_PATTERN_BYTES_MAX));
        for (size_t at = 0; at + 1 < text.size(); at++) {
            if (text[at] == '{') {
                const uint64_t count = count_at(text.substr(at + 1));
                repeats += count;
                copies = std::min(copies * std::max<uint64_t>(count, 1), NESTED_REPEATS_MAX);
            } else if (text[at] == '\\') {
                at++;
                if (text[at] == 'p' || text[at] == 'P') classes++;
                if (text.substr(at, 2) == "x{") at++;
            }
        }
    }

    bool is_allowed() const {
        return bytes <= REGEX_PATTERN_BYTES_MAX && classes <= REGEX_UNICODE_CLASSES_MAX &&
               repeats <= REGEX_REPEATS_MAX;
    }

    uint64_t live_instructions() const { return (bytes * LIVE_PER_BYTE + classes * LIVE_PER_CLASS) * copies; }

    uint64_t compiling_work() const {
        return bytes * COMPILING_WORK_PER_BYTE + classes * COMPILING_WORK_PER_CLASS +
               repeats * COMPILING_WORK_PER_REPEAT;
    }

  private:
    /* The greatest number before the closing brace, or 0 if that is no count. */
    static uint64_t count_at(std::string_view text) {
        uint64_t greatest = 0;
        uint64_t number = 0;
        for (const char letter : text) {
            if (letter == '}') return greatest;
            if (letter != ',' && (letter < '0' || letter > '9')) break;
            number = letter == ',' ? 0 : number * 10 + static_cast<uint64_t>(letter - '0');
            number = std::min(number, NESTED_REPEATS_MAX);
            greatest = std::max(greatest, number);
        }
        return 0;
    }
};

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

uint64_t search_work(const RE2 &pattern, const Shape &shape, size_t text_length) {
    if (!pattern.ok()) return 0;
    return std::min(static_cast<uint64_t>(pattern.ProgramSize()), shape.live_instructions()) * text_length;
}

} // namespace

RegexVerdict regex_search(Bytes pattern, Bytes text) try {
    const Shape shape(pattern);
    if (!shape.is_allowed()) return REGEX_REFUSED;
    const Pattern regex = compiled(pattern);
    if (!regex->ok() || search_work(*regex, shape, text.length) > REGEX_WORK_MAX) return REGEX_REFUSED;
    return RE2::PartialMatch(re2::StringPiece(text.data, text.length), *regex) ? REGEX_MATCHES : REGEX_MISSES;
} catch (const std::bad_alloc &) {
    return REGEX_NO_MEMORY;
}

uint64_t regex_work(Bytes pattern, size_t text_length) try {
    const Shape shape(pattern);
    if (!shape.is_allowed()) return 0;
    const Pattern regex = cache().find({pattern.data, pattern.length});
    const uint64_t work = regex != nullptr ? search_work(*regex, shape, text_length)
                                           : shape.compiling_work() + shape.live_instructions() * text_length;
    return std::min<uint64_t>(work, REGEX_WORK_MAX);
} catch (const std::bad_alloc &) {
    return 0; /* The search will say so. */
}

uint64_t regex_compiling_work(Bytes pattern) {
    const Shape shape(pattern);
    return shape.is_allowed() ? shape.compiling_work() : 0;
}

Status regex_check(Bytes pattern, Error *err) try {
    if (pattern.length > REGEX_PATTERN_BYTES_MAX)
        return error_set(err, ENTAIL_VALIDATION, "it has more than %d bytes", REGEX_PATTERN_BYTES_MAX);
    const Shape shape(pattern);
    if (shape.classes > REGEX_UNICODE_CLASSES_MAX)
        return error_set(err, ENTAIL_VALIDATION, "it has more than %d classes such as \\pL",
                         REGEX_UNICODE_CLASSES_MAX);
    if (shape.repeats > REGEX_REPEATS_MAX)
        return error_set(err, ENTAIL_VALIDATION, "its counts in braces add up to more than %d",
                         REGEX_REPEATS_MAX);
    const Pattern regex = compiled(pattern);
    return regex->ok() ? ENTAIL_OK : error_set(err, ENTAIL_VALIDATION, "%s", regex->error().c_str());
} catch (const std::bad_alloc &) {
    return ENTAIL_NO_MEMORY;
}
