/* Equal decimals are one value, though their cells differ in scale. This decides which scale a row has. */
#pragma once

#include "model/world.h"

/* Of rows that are equal by value it keeps the last in value order, which has the greatest scales. */
RowSet *scales_merge(Region *region, const RowSet *rows, const Types *columns);
/* Gives a row that is written the scales of one that is equal to it, or has its key: a stored one, or else
 * one of `earlier`. */
void scales_adopt(const Relation *relation, const RowSet *earlier, Cell *row);
