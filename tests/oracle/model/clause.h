/* One clause of a rule: from the solutions of its body to the rows of its head, through any aggregates. */
#pragma once

#include "model/body.h"

/* The columns that a head fills. */
typedef struct {
    const Statement *schema; /* Or NULL. */
    const Types *types;      /* Or NULL. */
    bool is_recursive;
} Destination;

typedef struct {
    const Statement *statement;
    const Body *body;
    Destination destination;
    bool safe;
    uint32_t aggregate_count;
    const Term *aggregate;     /* The first, or NULL. */
    uint32_t aggregate_column; /* Where it stands. */
} Clause;

/* Of the body of a rule, or of a query that has a head. `destination` may be NULL. */
const Clause *clause_of(Context *context, const Body *body, const Destination *destination);
/* The value as the column holds it. */
Cell destination_cell(const Destination *destination, uint32_t column, Cell value);
/* The same for the value of a term of the head. */
Cell clause_value(Context *context, const Clause *clause, Solution solution, const Term *term,
                  uint32_t column);

/* Whether some aggregate of the head changes when a solution comes twice. */
bool counts_repeats(const Statement *rule);
/* If not, by the rows of its atoms. */
bool clause_tells_solutions_by_variables(const Clause *clause);

/* Clauses with the same scalar aggregates in the same places; or any other clause, by itself. */
typedef ARRAY(const Clause *) Peers;

/* Adds the rows that the clauses derive from `sets` (see body_solve) to `out`. */
void peers_derive(Context *context, Peers peers, const RowSet *const *sets, RowSet *out);
