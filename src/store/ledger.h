/* The writer's working copy of a graph's stored tables.
 *
 * Threads     The graph's writer only; or, for a fork, the thread that made it. */
#pragma once

#include "store/store.h"

typedef struct {
    Store *store;
    Tree roots;
    Edit edit;
} Ledger;

/* A state to go back to. It holds until the edit's retired nodes are passed to the store. */
typedef struct {
    Tree roots;
    const Node *retired;
    Stamp stamp;
} Savepoint;

void ledger_init(Ledger *ledger, Store *store);
/* Retires every node. */
void ledger_close(Ledger *ledger);

/* A private copy of frozen roots, which must outlive it. It makes its nodes in `memory`, and frees only
 * those. */
void ledger_fork(Ledger *ledger, Store *store, Memory *memory, const Tree *roots);
void ledger_end_fork(Ledger *ledger);

/* Makes all its trees safe to read while it is edited further. */
static inline void ledger_freeze(Ledger *ledger) { ledger->edit.stamp = store_stamp(ledger->store); }
Savepoint ledger_save(Ledger *ledger);
/* Nothing may still read what was written since. */
void ledger_roll_back(Ledger *ledger, Savepoint savepoint);

/* A table's entry, which is made, empty, if it is missing. Changes to its tree are made on the copy in
 * `*root`, and must be put back with ledger_close_table, whatever else fails; that cannot. */
MUST_USE Status ledger_open_table(Ledger *ledger, Key key, uint32_t arity, Root *root);
void ledger_close_table(Ledger *ledger, const Root *root);
MUST_USE Status ledger_change(Ledger *ledger, Key key, uint32_t arity, const Word *row, bool insert);
MUST_USE Status ledger_drop_table(Ledger *ledger, Key key);
