/* Queries whose changes are shown as they come, during any call of the link. A watch outlives its connection:
 * on the next one it shows what changed in between. */
#pragma once

#include "base/map.h"
#include "cli/shell/shell.h"

typedef struct Watch {
    struct Watch *next;
    Arena arena; /* Holds the watch itself. */
    const char *name, *query, *graph;
    Bytes columns;
    uint64_t generation;
    Map held;
} Watch;

/* Shows the first answer. With an empty name, the watch is named after the query's first relation. */
MUST_USE Status watch_start(Shell *shell, Bytes name, Bytes query, Origin origin);
/* An empty name stops all. */
MUST_USE Status watch_stop(Shell *shell, Bytes name, Origin origin);
/* Call it after a request. It shows the deltas which that has caused, unless their views are still being
 * worked out, and forgets the watches of a graph that was left. */
void watches_catch_up(Shell *shell);
/* Call it on a new connection. A watch that is refused there is dropped. */
MUST_USE Status watches_resume(Shell *shell);
void watches_free(Shell *shell);
/* Shows changes until the watches end or `most` deltas have been shown. A connection that is lost is tried
 * again for `wait_limit_ms`. */
MUST_USE Status watches_follow(Shell *shell, uint64_t most, uint64_t wait_limit_ms);
