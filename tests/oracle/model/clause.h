/* One clause of a rule: from the solutions of its body to the rows of its head, through any aggregates. */
#pragma once

#include "model/body.h"

typedef struct {
    const Statement *statement;
    const Body *body;
    const Statement *schema; /* Of its relation, or NULL. */
    bool safe;
    uint32_t aggregate_count;
    const Term *aggregate;     /* The first, or NULL. */
    uint32_t aggregate_column; /* Where it stands. */
} Clause;

/* Of the body of a rule, or of a query that has a head. */
const Clause *clause_of(Context *context, const Body *body, const Statement *schema);

/* Whether some aggregate of the head changes when a solution comes twice. */
bool counts_repeats(const Statement *rule);

/* Clauses with the same scalar aggregates in the same places; or any other clause, by itself. */
typedef ARRAY(const Clause *) Peers;

/* Adds the rows that the clauses derive from `sets` (see body_solve) to `out`. */
void peers_derive(Context *context, Peers peers, const RowSet *const *sets, RowSet *out);
