/* The scalar aggregates, over a bag of values. */
#pragma once

#include "model/cell.h"
#include "model/context.h"

/* Nulls are skipped. */
Cell fold(Context *context, Aggregate aggregate, const Cell *values, size_t count);
/* Whether min or max would take `a` in place of `b`. */
bool fold_prefers(AggregateKind kind, Cell a, Cell b);
