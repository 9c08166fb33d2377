/* Keys and expiry, as docs/keys.md and docs/expiry.md describe them. */
#pragma once

#include "model/change.h"

/* .key or .expire, with arguments. */
Status settings_declare(Context *context, World *world, const Statement *command);
/* Whether rows can expire by it. */
bool takes_times(const Column *column);
typedef ARRAY(const Cell *) RowList;

/* Into a relation that has either. `listed` are the same rows as they were written, or NULL for solutions. */
Status settings_insert(Context *context, World *world, unsigned relation, const RowSet *rows,
                       const RowList *listed, Effect *effect);
/* Deletes what has expired by then. */
void settings_set_clock(Context *context, World *world, int64_t now_ms);
