/* Prepares a replayed directory for new commits. A crash or a failure at any step leaves one that
 * replays to the same records. */
#pragma once

#include "log/replay.h"
#include "log/segment.h"

/* Opens the segment that takes the next commit, and fills in the checkpoint's fields if the directory is
 * new. `buffer` is scratch of BATCH_BUFFER_BYTES. `out` must be closed, also after a failure. */
MUST_USE Status recover_directory(Memory *memory, const Dir *dir, const LogOptions *options,
                                  Replayed *replayed, char *buffer, Segment *out, Error *err);
