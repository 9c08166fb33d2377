/* The rows that a watcher has been shown, as JSON text, so that after an outage it is shown only the
 * difference. They are counted, since rows that differ can print alike: NaN and null do. */
#pragma once

#include "base/map.h"
#include "text/json.h"

/* `inserted`, `retracted` and `rows` are JSON arrays of rows. After a failure the map can only be freed. */
MUST_USE Status held_rows_apply(Map *held, const Json *inserted, const Json *retracted);
/* Writes the delta that leads from the held rows to `rows`, as [inserted, retracted]. */
void held_rows_compare(Map *held, const Json *rows, Buffer *out);
void held_rows_free(Map *held);
