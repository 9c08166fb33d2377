/* The writer's mutable copy of the roots of a graph's stored tables, with savepoints for rollback.
 *
 * Threads     Only the graph's writer, or for a fork, the thread that made it. */
#pragma once

#include "store/store.h"

typedef struct {
    Store *store;
    Tree roots;
    Edit edit;
} WorkingRoots;

/* A state to roll back to. It is valid until the edit's retired nodes are passed to the store. */
typedef struct {
    Tree roots;
    const Node *retired;
    Stamp stamp;
} Savepoint;

void working_init(WorkingRoots *working, Store *store);
/* Retires every node. */
void working_close(WorkingRoots *working);

/* Makes a private, writable copy of a snapshot's roots, which must outlive it. The fork allocates its nodes
 * in `memory`, and frees only those. */
void working_fork(WorkingRoots *working, Store *store, Memory *memory, const Tree *roots);
void working_end_fork(WorkingRoots *working);

/* Takes a new stamp, so that the current trees stay readable while editing goes on. */
static inline void working_freeze(WorkingRoots *working) {
    working->edit.stamp = store_stamp(working->store);
}
Savepoint working_save(WorkingRoots *working);
/* Nothing may still read what was written since. */
void working_roll_back(WorkingRoots *working, Savepoint savepoint);

/* Gets a table's entry, and creates an empty one if it is missing. Change the tree in `*root`, and then call
 * working_close_table even if the change failed. That call cannot fail. */
MUST_USE Status working_open_table(WorkingRoots *working, Key key, uint32_t arity, Root *root);
void working_close_table(WorkingRoots *working, const Root *root);
MUST_USE Status working_change(WorkingRoots *working, Key key, uint32_t arity, const Word *row, bool insert);
MUST_USE Status working_drop_table(WorkingRoots *working, Key key);
