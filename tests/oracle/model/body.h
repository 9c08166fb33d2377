/* The body of a rule, a query or a conditional write: whether it is safe, and its solutions, by nested loops
 * that scan whole sets. It works out by itself what binds what, and ignores the parser's view of that. */
#pragma once

#include "model/context.h"
#include "model/rowset.h"

typedef struct {
    const Statement *statement;
    bool safe;
    RelationSet reads, negates;

    /* A slot is a variable, or the new one that a constant or an expression in a positive atom stands for. */
    uint32_t slot_count;
    uint32_t **atom_slots; /* For each positive atom, by its place in the body: the slot of each argument. */
    bool *bound;           /* For each slot: whether solutions give it a value. */
    ARRAY(struct Move) moves;
} Body;

const Body *body_prepare(Context *context, const Statement *statement);
/* Whether each solution gives the term a value. */
bool body_binds(const Body *body, const Term *term);

typedef void SolutionFn(void *state, const Cell *slots);

/* Calls `visit` once for each solution of a safe body. `sets` has the rows of each relation that the body
 * reads, or NULL for none; `visit` may add to them. */
void body_solve(Context *context, const Body *body, const RowSet *const *sets, SolutionFn *visit,
                void *state);
