/* When a subscriber is told that its rows are stale, and when that they have caught up.
 *
 * Rows are stale once they are a second behind. They have caught up when they are current or, under writes
 * that never pause, when they have stayed within a second for a whole second. So a lag near the limit does
 * not make the verdict flap, and once writes have stopped, "caught up" means current.
 *
 * Threads     One at a time. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum { STALE_AFTER_US = 1000000 };

/* Start it zeroed. Times are on the monotonic clock. */
typedef struct {
    bool is_stale;
    int64_t behind_since_us;     /* 0 while the rows are current. */
    int64_t recovering_since_us; /* While they are stale: since when they have been within the limit, or 0. */
} Staleness;

/* Takes what a mailbox says, and returns whether `is_stale` has changed. */
bool staleness_update(Staleness *staleness, int64_t behind_since_us, int64_t now_us);
/* When it needs an update even though the mailbox has said nothing new; INT64_MAX if never. */
int64_t staleness_due_us(const Staleness *staleness);
