/* Answers a body once, from a state that stays as it is, and leaves nothing behind. */
#pragma once

#include "eval/circuit.h"

typedef struct {
    Store *store;
    const Source *source;
    Rulebook rulebook;
    bool demand;
    Execution *exec;
} Solver;

/* Fills `out`, which is made here in the work's scratch, with the distinct rows of the statement's root
 * table. */
MUST_USE Status solve(const Solver *solver, const Statement *statement, Rows *out, Error *err);

/* Writes how the query would be answered, and how each of its tables would be maintained if it were watched.
 */
MUST_USE Status explain(const Solver *solver, const Statement *query, Buffer *out, Error *err);

/* For this folder: links the statement's logical plan into a new circuit, calls `use`, and takes it all down
 * again. */
typedef Status CircuitFn(const Solver *solver, Table *root, void *context);
MUST_USE Status solver_with_circuit(const Solver *solver, const Statement *statement, CircuitFn *use,
                                    void *context, Error *err);
