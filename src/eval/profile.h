/* Where the time of a request's evaluations went.
 *
 * Threads     One at a time. */
#pragma once

#include "base/arena.h"

enum { PROFILE_RULES_MAX = 256 }; /* Later ones are not listed. */

typedef struct {
    const char *head;
    int64_t us; /* Relations that recurse together each have the time of all. */
    bool recursive;
} RuleTime;

typedef struct {
    int64_t plan_us;
    int64_t queue_us; /* Spent waiting for a thread or for the writer. */
    Arena *arena;     /* For `rules`, which are timed only if it is set. */
    LIST(RuleTime) rules;
} Profile;
