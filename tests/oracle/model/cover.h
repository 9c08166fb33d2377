/* How two clauses of one relation stand to each other, judged by their text. */
#pragma once

#include "model/body.h"

/* Whether the heads have the same aggregates in the same places, or both have none. */
bool heads_aggregate_alike(const Statement *a, const Statement *b);
/* Whether they differ only in the names of variables, the order of the body and the sides of comparisons. */
bool rules_are_same(Region *region, const Body *a, const Body *b);
/* Whether `narrow` is `wide` with more or tighter conditions. */
bool rule_is_tightened(Region *region, const Body *wide, const Body *narrow);
