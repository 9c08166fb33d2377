/* One clause of a rule: from the solutions of its body to the rows of its head, through any aggregates. */
#pragma once

#include "model/body.h"

typedef struct {
    const Statement *statement;
    const Body *body;
    bool safe;
    uint32_t aggregate_count;
    const Term *aggregate;     /* The first, or NULL. */
    uint32_t aggregate_column; /* Where it stands. */
} Clause;

const Clause *clause_prepare(Context *context, const Statement *rule);
/* Whether the two are written alike, but for white space. */
bool clause_same(const Clause *a, const Clause *b);
/* Adds the rows that the clause derives from `sets` (see body_solve) to `out`. */
void clause_derive(Context *context, const Clause *clause, const RowSet *const *sets, RowSet *out);
