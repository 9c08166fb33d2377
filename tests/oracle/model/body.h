/* The body of a rule, a query or a conditional write: whether it is safe, and its solutions, by nested loops
 * that scan whole sets. It works out by itself what binds what, and ignores the parser's view of that. */
#pragma once

#include "model/context.h"
#include "model/rowset.h"
#include "model/types.h"

typedef struct {
    const Statement *statement;
    Typing typing;
    bool safe;
    RelationSet reads, negates;

    /* A slot is a variable, or a new one for an argument of a positive atom that is matched by value. */
    uint32_t slot_count;
    uint32_t **atom_slots; /* For each positive atom, by its place in the body: the slot of each argument. */
    bool *bound;           /* For each slot: whether solutions give it a value. */
    ARRAY(struct Move) moves;
} Body;

static inline bool is_variable(const Term *term) {
    return term->kind == TERM_VARIABLE || term->kind == TERM_WILDCARD;
}

static inline bool is_relational(const Literal *literal) {
    return literal->kind == LITERAL_ATOM || literal->kind == LITERAL_NEGATION;
}

/* `atoms` is as in Typing. */
const Body *body_typed(Context *context, const Statement *statement, const Types **atoms);
/* Knowing no relation's types: enough to tell what it reads and whether it is safe, but not to solve it. */
const Body *body_prepare(Context *context, const Statement *statement);
/* How an argument of an atom, or of a negated one, matches its column. */
EqualityMode body_argument_mode(const Body *body, const Literal *literal, uint32_t column);
EqualityMode body_test_mode(const Body *body, const Literal *comparison);
/* Whether each solution gives the term a value. */
bool body_binds(const Body *body, const Term *term);

typedef void SolutionFn(void *state, const Cell *slots);

/* Calls `visit` once for each solution of a safe body. `sets` has the rows of each relation that the body
 * reads, or NULL for none; `visit` may add to them. */
void body_solve(Context *context, const Body *body, const RowSet *const *sets, SolutionFn *visit,
                void *state);
