/* Regular expressions, through RE2, which never backtracks: a match takes at most the length of the text
 * times the size of the compiled pattern.
 *
 * Ownership   Compiled patterns are kept in one bounded cache for the process, outside any Memory account.
 * Threads     Any. */
#pragma once

#ifdef __cplusplus
extern "C" {
#endif

#include "base/status.h"

#include "base/bytes.h"

enum {
    REGEX_PATTERN_BYTES_MAX = 4096,
    REGEX_MEMORY_BYTES_MAX = 1 << 20, /* Of one compiled pattern, with the states that matching builds. */
    REGEX_WORK_MAX = 1 << 25,         /* Bytes of text times the instructions that can be live at once. */
    /* RE2 cannot be interrupted, and these are what make it slow to compile. */
    REGEX_UNICODE_CLASSES_MAX = 16,
    REGEX_REPEATS_MAX = 4096, /* The sum of the n in each {n}, {n,} and {m,n}. */
    REGEX_CACHED_MAX = 256,
};

typedef enum { REGEX_MISSES, REGEX_MATCHES, REGEX_REFUSED, REGEX_NO_MEMORY } RegexVerdict;

/* Whether some part of the text matches. An invalid pattern, or one past a limit, is REGEX_REFUSED. */
RegexVerdict regex_search(Bytes pattern, Bytes text);
/* The most that such a search can cost, in the unit of REGEX_WORK_MAX. It compiles nothing: for a pattern
 * that is not in the cache, it is a guess. */
uint64_t regex_work(Bytes pattern, size_t text_length);
/* A guess at the cost of compiling alone, in the same unit, whatever the cache holds. */
uint64_t regex_compiling_work(Bytes pattern);
/* ENTAIL_VALIDATION, with the fault, for a pattern that no text could be searched with. */
MUST_USE Status regex_check(Bytes pattern, Error *err);

#ifdef __cplusplus
}
#endif
