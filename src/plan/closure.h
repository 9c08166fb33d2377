/* Recognizes recursion that can be walked outward from its bound columns. For this folder only.
 *
 * With the first column of `reach(X, Z) <- edge(X, Y), reach(Y, Z)` bound, plain demand asks again from every
 * node that it reaches, and so computes most of the closure. But Z passes through the recursion untouched. It
 * is enough to find the nodes that each demanded value leads to, and apply the clauses that do not recurse at
 * those. */
#pragma once

#include "plan/logical_plan.h"

/* A set of columns among the first 64. */
typedef uint64_t Columns;

static inline bool columns_have(Columns columns, uint32_t column) {
    return column < 64 && (columns >> column & 1) != 0;
}

typedef enum {
    CLOSURE_BASE,       /* It does not read its own table. */
    CLOSURE_STEP,       /* It reads it once, at `*goal`, and passes the free columns on. */
    CLOSURE_TRANSITIVE, /* p(X, Z) <- p(X, Y), p(Y, Z) */
    CLOSURE_OTHER,
} ClosureRole;

ClosureRole closure_role(const Clause *clause, uint32_t table, Columns bound, size_t *goal);
bool closure_can_be_walked(const LogicalPlan *logical, uint32_t table, const Clauses *clauses, Columns bound);
