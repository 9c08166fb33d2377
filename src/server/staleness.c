#include "server/staleness.h"

bool staleness_update(Staleness *staleness, int64_t behind_since_us, int64_t now_us) {
    bool was_stale = staleness->is_stale;
    int64_t recovering_since_us =
        staleness->recovering_since_us != 0 ? staleness->recovering_since_us : now_us;
    *staleness = (Staleness){.behind_since_us = behind_since_us};
    if (behind_since_us == 0) return was_stale;
    if (now_us - behind_since_us >= STALE_AFTER_US) {
        staleness->is_stale = true;
    } else if (was_stale && now_us - recovering_since_us < STALE_AFTER_US) {
        staleness->is_stale = true;
        staleness->recovering_since_us = recovering_since_us;
    }
    return staleness->is_stale != was_stale;
}

int64_t staleness_due_us(const Staleness *staleness) {
    int64_t since_us = staleness->behind_since_us;
    if (staleness->is_stale && staleness->recovering_since_us < since_us)
        since_us = staleness->recovering_since_us;
    return since_us != 0 ? since_us + STALE_AFTER_US : INT64_MAX;
}
