/* The rows that a watcher has been shown, as JSON text, so that after an outage it is shown only the
 * difference. They are counted, since rows that differ can print alike: NaN and null do. */
#pragma once

#include "base/buffer.h"
#include "base/map.h"

/* `inserted`, `retracted` and `rows` are JSON arrays of rows. After a failure the map can only be freed. */
MUST_USE Status held_rows_apply(Map *held, Bytes inserted, Bytes retracted);
/* Writes the delta that leads from the held rows to `rows`, for held_rows_apply. */
MUST_USE Status held_rows_compare(Map *held, Bytes rows, Buffer *inserted, Buffer *retracted);
void held_rows_free(Map *held);
