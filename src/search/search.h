/* Answers the searches of one evaluation, from the state that it reads.
 *
 * The index's graph may hold an earlier or a later state, and knows nothing of a fork. So the entries that
 * only the graph has are hidden from it, and those that only the evaluation has, a session's facts among
 * them, are measured one by one. Distances are always taken from the evaluation's own vectors.
 *
 * Threads     The evaluation's. */
#pragma once

#include "catalog/scope.h"
#include "eval/circuit.h"
#include "search/indexer.h"
#include "store/rows.h"

typedef struct OpenIndex OpenIndex;

/* It borrows all of these. */
typedef struct {
    Indexers *indexers;
    const Scope *scope;
    const Source *source;
    Execution *exec;
    Error *err;
    OpenIndex *open;
} Searches;

/* From the one call to the other, the work can search. */
void searches_begin(Searches *searches, Indexers *indexers, const Scope *scope, const Source *source,
                    Execution *exec, Error *err);
void searches_end(Searches *searches);

/* solve(), between those two calls. */
MUST_USE Status solve_with_indexes(Indexers *indexers, Scope *scope, const Source *source, Execution *exec,
                                   const Statement *statement, PageRequest *page, Rows *out, Error *err);
