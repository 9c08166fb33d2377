/* Work on a data directory that no server has open. */
#pragma once

#include "base/env.h"

typedef struct {
    size_t graphs; /* Both leave out the internal graph. */
    uint64_t facts;
    uint64_t revision; /* The latest of any graph. */
} DbContents;

/* Reads and replays all of it, and changes nothing. */
MUST_USE Status db_check(Env *env, const char *data_dir, DbContents *out, Error *err);
/* Writes what it holds as a new data directory, which must be missing or empty. A backup is a data directory,
 * so this both makes and restores one. */
MUST_USE Status db_copy(Env *env, const char *from_dir, const char *to_dir, DbContents *out, Error *err);
