/* The writer's working copy of a graph's stored tables.
 *
 * Threads     The graph's writer only; or, for a fork, the thread that made it. */
#pragma once

#include "store/store.h"

typedef struct {
    Store *store;
    Tree roots;
    Edit edit;
} WorkingRoots;

/* A state to go back to. It holds until the edit's retired nodes are passed to the store. */
typedef struct {
    Tree roots;
    const Node *retired;
    Stamp stamp;
} Savepoint;

void working_init(WorkingRoots *working, Store *store);
/* Retires every node. */
void working_close(WorkingRoots *working);

/* A private copy of frozen roots, which must outlive it. It makes its nodes in `memory`, and frees only
 * those. */
void working_fork(WorkingRoots *working, Store *store, Memory *memory, const Tree *roots);
void working_end_fork(WorkingRoots *working);

/* Makes all its trees safe to read while it is edited further. */
static inline void working_freeze(WorkingRoots *working) {
    working->edit.stamp = store_stamp(working->store);
}
Savepoint working_save(WorkingRoots *working);
/* Nothing may still read what was written since. */
void working_roll_back(WorkingRoots *working, Savepoint savepoint);

/* A table's entry, which is made, empty, if it is missing. Changes to its tree are made on the copy in
 * `*root`, and must be put back with working_close_table, whatever else fails; that cannot. */
MUST_USE Status working_open_table(WorkingRoots *working, Key key, uint32_t arity, Root *root);
void working_close_table(WorkingRoots *working, const Root *root);
MUST_USE Status working_change(WorkingRoots *working, Key key, uint32_t arity, const Word *row, bool insert);
MUST_USE Status working_drop_table(WorkingRoots *working, Key key);
