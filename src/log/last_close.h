/* Where the log's commits ended when it was last closed. A segment that has lost its end looks like one that
 * a crash cut short, so the difference has to be recorded in another file.
 *
 * Invariants  The file is written after the sync that it reports, and is not synced itself. It may be old,
 *             torn or missing; if it is intact, it is true. */
#pragma once

#include "log/format.h"

/* A failure is not reported, since it is no worse than a crash. */
void last_close_write(const Dir *dir, const FileHeader *segment, uint64_t end);
/* How much of that segment is known to have been durable; 0 if nothing is known. */
MUST_USE Status last_close_read(const Dir *dir, const FileHeader *segment, uint64_t *end, Error *err);
