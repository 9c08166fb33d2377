/* The algorithms that update one stratum. The caller has touched its tables and updated all lower strata. For
 * eval only. */
#pragma once

#include "eval/join/join.h"

/* update.c: by whichever of the following suits the stratum. */
MUST_USE Status stratum_update(Stratum *stratum, Execution *exec);

static inline bool starts_from_nothing(const Stratum *stratum) { return stratum->fresh || stratum->restarts; }

/* rival.c: tries the rival of a plan now and then, while that plan is first evaluated. */
typedef struct {
    Circuit *circuit;
    Execution *exec;
    LogicalPlan *logical; /* NULL while there is no race. */
    uint64_t steps;       /* Of the next trial. */
    uint64_t steps_until_trial;
} Race;

/* Wraps the update of each stratum. `race` starts with only its circuit and its execution. */
MUST_USE Status race_update(Race *race, Stratum *stratum);

/* counting.c */
MUST_USE Status update_by_counting(Stratum *stratum, Execution *exec);

/* derive.c */
/* Evaluates a non-recursive rule in full, in the new state. */
MUST_USE Status derive_all(Rule *rule, Execution *exec, Batch *out);
/* Tells the execution which indexes the plans of a query's recursion used or missed. */
void stratum_note_indexes(const Stratum *stratum, Execution *exec);
/* Joins changes to lower strata with the rest of the rule. Losses, which make a goal false, are joined in the
 * old state, and gains in the new. DELTA_ALL gives the exact change in the number of derivations. */
typedef enum { DELTA_LOSSES = -1, DELTA_ALL, DELTA_GAINS } DeltaKind;
MUST_USE Status derive_from_deltas(Rule *rule, DeltaKind kind, Execution *exec, Batch *out);

/* aggregate.c and ranking.c: turn consolidated changes to a clause's heads into changes to the table's
 * rows. */
MUST_USE Status aggregate_apply(Table *table, const Rows *changes, Execution *exec, Batch *out);
/* The same, from the partial aggregates of a HashAggregate, sorted by group. */
MUST_USE Status aggregate_apply_partials(Table *table, const Rows *partials, Execution *exec, Batch *out);
enum { KEPT, REST, KEPT_COUNTS }; /* A ranking's trees of state. */
MUST_USE Status ranking_apply(Table *table, const Rows *changes, Execution *exec, Batch *out);
/* Among the rows that begin with `key`'s first `length` words, the least or greatest next word that is not
 * null; or null. `key` has room for one more word. */
Value extreme_after(const Tree *tree, Word *key, size_t length, AggregateKind kind);

/* refill.c: passes the changes to a table that refills to `apply`, for ranking_apply. */
MUST_USE Status refill_changes(Stratum *stratum, Execution *exec, RowsFn *apply, void *context);

/* best.c */
/* Updates the per-group state when a row enters or leaves a table with `keeps_best`. */
MUST_USE Status best_track(Table *table, const Word *row, bool present);
/* Whether the stratum only selects the best rows of such a table, and so needs no state of its own. */
bool shows_best(const Stratum *stratum);
MUST_USE Status best_show(Stratum *stratum, Execution *exec, Batch *out);

/* linear_recursion.c: evaluates a linear recursive stratum whose tables are empty. */
bool is_linear_recursion(const Stratum *stratum);
/* Returns the first column that every recursive clause passes on unchanged, or NO_PIVOT. */
#define NO_PIVOT UINT32_MAX
uint32_t find_pivot(const Stratum *stratum);
MUST_USE Status evaluate_linear_recursion(Stratum *stratum, Execution *exec);

/* recursion.c */
MUST_USE Status update_recursion(Stratum *stratum, Execution *exec);
