/* One branch of a body, which has no `or`: whether it is safe, and its solutions, by nested loops that scan
 * whole sets. An optional atom is an outer join, and two rows are compared as wholes. */
#pragma once

#include "model/compute.h"
#include "model/rowset.h"
#include "model/types.h"

typedef struct {
    /* With just the literals of this branch. Their `position`, `binds` and `is_key` are the model's own. */
    const Statement *statement;
    Typing typing;
    bool safe;

    /* A slot is a variable, or a new one for an argument of a positive atom that is matched by value. */
    uint32_t slot_count;
    /* For each positive atom, by its place in the branch: the slot of each argument. An optional atom has one
     * more, which says whether it matched. */
    uint32_t **atom_slots;
    bool *bound; /* For each slot: whether solutions give it a value. */
    ARRAY(struct Move) moves;
} Branch;

typedef struct {
    const Branch *branch;
    const Cell *slots;
} Solution;

static inline bool is_variable(const Term *term) {
    return term->kind == TERM_VARIABLE || term->kind == TERM_WILDCARD;
}

static inline bool is_relational(const Literal *literal) {
    return literal->kind == LITERAL_ATOM || literal->kind == LITERAL_NEGATION;
}

static inline bool compares_rows(const Literal *literal) {
    return literal->left != NULL && literal->left->kind == TERM_ROW;
}

/* Whether an optional or negated atom takes whatever a row has in this column. */
static inline bool takes_any(const Literal *literal, uint32_t column) {
    return literal->atom.terms[column].kind == TERM_WILDCARD ||
           (literal->is_optional && literal_binds_column(literal, column));
}

/* Whether all of the term's variables are among those flagged. */
bool term_has_value(const Term *term, const bool *bound);

/* `atoms` is as in Typing. */
const Branch *branch_of(Context *context, const Statement *statement, const Types **atoms);
/* How an argument of an atom, or of a negated one, matches its column. */
EqualityMode branch_argument_mode(const Branch *branch, const Literal *literal, uint32_t column);

static inline Variables solution_variables(Solution solution) {
    return (Variables){.values = solution.slots, .types = solution.branch->typing.variables};
}

Cell solution_value(Context *context, Solution solution, const Term *term);
/* See compute_beside. */
Cell solution_value_beside(Context *context, Solution solution, const Term *term, Types other);
/* Of a literal that is no atom. */
bool solution_passes(Context *context, Solution solution, const Literal *test);
/* Whether the literal at this place of the branch stands for a row. */
bool solution_has_row(Solution solution, uint32_t literal);

typedef void SolutionFn(void *state, Solution solution);

/* Calls `visit` once for each solution of a safe branch. `sets` has the rows of each relation that it reads,
 * or NULL for none; `visit` may add to them. */
void branch_solve(Context *context, const Branch *branch, const RowSet *const *sets, SolutionFn *visit,
                  void *state);
