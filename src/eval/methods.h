/* The ways to bring a stratum up to date. Its tables have been touched, and those below it are done. For this
 * folder only. */
#pragma once

#include "eval/rule.h"

/* counting.c */
MUST_USE Status update_by_counting(Stratum *stratum, Execution *exec);
/* All solutions of a rule that does not recurse, in the new state. */
MUST_USE Status derive_all(Rule *rule, Execution *exec, Batch *out);

/* aggregate.c and ranking.c: from changes to the clause's heads, settled, to changes to the table's rows. */
MUST_USE Status aggregate_apply(Table *table, const Rows *changes, Execution *exec, Batch *out);
/* The same, from the rows of a tally, in the order of their groups. */
MUST_USE Status aggregate_apply_tallies(Table *table, const Rows *tallies, Execution *exec, Batch *out);
MUST_USE Status ranking_apply(Table *table, const Rows *changes, Execution *exec, Batch *out);
/* Among the rows that begin with `key`'s first `length` words, the least or greatest next word that is not
 * null; or null. `key` has room for one more word. */
Value extreme_after(const Tree *tree, Word *key, size_t length, AggregateKind kind);

/* best.c */
/* Keeps the groups in step with a row that enters or leaves a table that keeps the best of each. */
MUST_USE Status best_track(Table *table, const Word *row, bool present);
/* Whether the stratum only shows the best rows of such a table, and so needs no state of its own. */
bool shows_best(const Stratum *stratum);
MUST_USE Status best_show(Stratum *stratum, Execution *exec, Batch *out);

/* staging.c: evaluates a recursive stratum whose tables are empty. */
bool can_be_staged(const Stratum *stratum);
/* For one that can: its first column that is a pivot. */
#define NO_PIVOT UINT32_MAX
uint32_t find_pivot(const Stratum *stratum);
MUST_USE Status evaluate_staged(Stratum *stratum, Execution *exec);

/* recursion.c */
MUST_USE Status update_recursion(Stratum *stratum, Execution *exec);

/* How a change to a goal's table bears on the goal. */
static inline int64_t goal_sign(const Rule *rule, size_t goal, const Word *change) {
    int64_t sign = (int64_t)change[rule->inputs[goal]->arity];
    return rule->clause->goals.items[goal].kind == GOAL_NEGATION ? -sign : sign;
}
