/* The body of a rule, a query or a conditional write. It has a branch for each way of choosing one side of
 * every `or`. It works out by itself what binds what, and ignores the parser's alternatives. */
#pragma once

#include "model/branch.h"

typedef struct {
    const Statement *statement;
    ARRAY(const Branch *) branches;
    bool safe;
    RelationSet reads, negates;
    bool *in_solution; /* For each variable: whether every branch gives it a value. */
} Body;

// NOLINTBEGIN(bugprone-macro-parentheses): the argument is a name to declare.
#define EACH_BRANCH(each, body)                                                                              \
    for (const Branch *const *each##_at = (body)->branches.items, *each;                                     \
         each##_at < (body)->branches.items + (body)->branches.count && (each = *each##_at) != NULL;         \
         each##_at++)
// NOLINTEND(bugprone-macro-parentheses)

/* `atoms` has an entry for each literal as it is written, and is otherwise as in Typing. */
const Body *body_typed(Context *context, const Statement *statement, const Types **atoms);
/* Knowing no relation's types: enough to tell what it reads and whether it is safe, but not to solve it. */
const Body *body_prepare(Context *context, const Statement *statement);

static inline bool body_binds(const Body *body, const Term *term) {
    return term_has_value(term, body->in_solution);
}

bool body_binds_targets(const Body *body);

/* Whether it has `or`, `optional` or a comparison of rows. */
bool has_choices(const Statement *statement);
/* A cell for each variable, and equal for two solutions just if `or` counts them as one. */
const Cell *solution_identity(Region *region, const Body *body, Solution solution);

/* As branch_solve, for each branch in turn. */
void body_solve(Context *context, const Body *body, const RowSet *const *sets, SolutionFn *visit,
                void *state);
