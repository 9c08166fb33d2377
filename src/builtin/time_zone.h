/* The named time zones of the machine's tzdata, through cctz.
 *
 * Invariants  The names are listed once, and a zone's rules are read once, so an answer never changes while
 *             the process lives. A name is only looked up in that list, and never becomes part of a path.
 * Ownership   The list and the rules last as long as the process, outside any Memory account. They are
 *             bounded by the size of the database.
 * Threads     Any. Only the first use of a zone takes a lock. */
#pragma once

#ifdef __cplusplus
extern "C" {
#endif

#include "base/bytes.h"
#include "base/status.h"

typedef struct ZoneRules ZoneRules;

/* Ignores case, and gives NULL for an unknown name. ENTAIL_NO_MEMORY means that the process had no memory or
 * no file descriptor to find out with, so a later call may succeed. */
MUST_USE Status zone_rules_find(Bytes name, const ZoneRules **out);
/* The name at a position in the list, or NULL past its end. A call of zone_rules_find has succeeded. */
const char *zone_rules_name(size_t position);

/* Times are in seconds since 1970. A local time is counted as if the zone's clocks were in UTC. */

/* How far the clocks are ahead of UTC at that time. */
int32_t zone_rules_offset(const ZoneRules *rules, int64_t time);
/* The first time at which the clocks show `local`, or jump over it. */
int64_t zone_rules_first_time(const ZoneRules *rules, int64_t local);

#ifdef __cplusplus
}
#endif
