/* Fits a version of a pack to the columns that its relations have in the graph. Those keep their order and
 * their names, since they hold data and the user may have altered them. The version's new columns are added
 * behind them. For this folder only. */
#pragma once

#include "pack/record.h"

/* `installed` is the set of the relations that the pack has already. `*pack` is replaced by a copy that
 * borrows from it, and lasts as long as the record. */
MUST_USE Status pack_fit(Record *record, const Map *installed, const Pack **pack, Error *err);
