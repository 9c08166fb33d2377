/* Recognizes closures that can be walked outward from their bound columns (factoring). For this folder only.
 *
 * With X bound in `reach(X, Z) <- edge(X, Y), reach(Y, Z)`, plain magic sets demand `reach` again for every
 * node that X reaches, and so compute most of the closure. But Z passes through the recursion unchanged. So
 * it is enough to find the nodes that each demanded value reaches, and apply the base clauses to those.
 *
 * Where the steps change different columns, as when a permission passes down both groups and folders, each
 * set of columns is walked by itself (a separable recursion). The cost is then the sum of the walks, and not
 * their product. */
#pragma once

#include "plan/logical_plan.h"

/* A set of columns among the first 64. */
typedef uint64_t Columns;

static inline bool columns_have(Columns columns, uint32_t column) {
    return column < 64 && (columns >> column & 1) != 0;
}

typedef enum {
    CLOSURE_BASE,       /* The clause does not read its own table. */
    CLOSURE_STEP,       /* It reads its table once, at `*goal`, and passes the free columns on. */
    CLOSURE_FREE_STEP,  /* Likewise, but it passes the bound columns on. */
    CLOSURE_TRANSITIVE, /* p(X, Z) <- p(X, Y), p(Y, Z) */
    CLOSURE_OTHER,
} ClosureRole;

/* A step changes the columns that it does not just pass on. */
ClosureRole closure_role(const Clause *clause, uint32_t table, Columns bound, size_t *goal, Columns *changed);

enum { WALKS_MAX = 4 };

/* A partition of the bound columns, such that each step changes only one part. */
typedef struct {
    Columns groups[WALKS_MAX];
    uint32_t count;
} Walks;

bool find_walks(const LogicalPlan *logical, uint32_t table, const Clauses *clauses, Columns bound,
                Walks *out);
