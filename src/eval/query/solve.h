/* Evaluates a query, or the body of a write, once over a fixed state, in a temporary circuit. */
#pragma once

#include "eval/circuit.h"

/* Planning counts against the budget, so that a thread with a small one never takes on many rules. */
enum { STEPS_PER_TABLE = 8 };

typedef struct {
    Store *store;
    const Source *source;
    Rulebook rulebook;

    Execution *exec;
    PageRequest *page; /* If set, the rows may be only about those of the page. */
} Solver;

/* Creates `out` in the execution's scratch, and fills it with the distinct rows of the root table. */
MUST_USE Status solve(const Solver *solver, const Statement *statement, Rows *out, Error *err);

/* Writes the text of .debug: the query's plan, and how each of its tables would be maintained. */
MUST_USE Status explain(const Solver *solver, const Statement *query, Buffer *out, Error *err);
