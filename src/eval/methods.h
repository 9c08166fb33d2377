/* The ways to bring a stratum up to date. Its tables have been touched, and those below it are done. For this
 * folder only. */
#pragma once

#include "eval/rule.h"

/* counting.c */
MUST_USE Status update_by_counting(Stratum *stratum, Work *work);

/* aggregate.c and ranking.c: from changes to the clause's heads, settled, to changes to the table's rows. */
MUST_USE Status aggregate_apply(Table *table, const Rows *changes, Work *work, Batch *out);
MUST_USE Status ranking_apply(Table *table, const Rows *changes, Work *work, Batch *out);
/* Among the rows that begin with `key`'s first `length` words, the least or greatest next word that is not
 * null; or null. `key` has room for one more word. */
Value extreme_after(const Tree *tree, Word *key, size_t length, AggregateKind kind);

/* recursion.c */
MUST_USE Status update_recursion(Stratum *stratum, Work *work);

/* How a change to a goal's table bears on the goal. */
static inline int64_t goal_sign(const Rule *rule, size_t goal, const Word *change) {
    int64_t sign = (int64_t)change[rule->inputs[goal]->arity];
    return rule->clause->goals.items[goal].kind == GOAL_NEGATION ? -sign : sign;
}
