/* The snapshots of one graph, and the freeing of tree nodes that no snapshot can see.
 *
 * A node that an edit has replaced is retired, and goes to the newest snapshot, which may still see it. When
 * a snapshot ends, each of its retired nodes passes to the previous snapshot if that was taken after the node
 * was made, and is freed otherwise. So a slow reader keeps alive only what it can see, however many commits
 * go by. Long lists of nodes are freed by a background task, so that no commit waits for them.
 *
 * Threads     Any, but only the graph's writer makes and publishes snapshots. */
#pragma once

#include <pthread.h>

#include "base/pool.h"
#include "store/roots.h"
#include "value/interner.h"

/* One state of a graph's tables. A table is warm if it is materialized and up to date in that state. */
typedef struct {
    Tree facts; /* Roots of the stored relations. */
    Tree warm;  /* Roots of the indexes and derived tables that are exact for those facts. */
} Source;

typedef struct Store Store;

enum { SNAPSHOTS_IN_RESERVE = 8 };

typedef struct Snapshot {
    Source source;
    uint64_t revision;
    void *catalog; /* Opaque here. It is released with the snapshot. */

    Stamp stamp; /* No node in it was born later. */
    Store *store;
    size_t pins, passive_pins;
    Node *retired;
    struct Snapshot *older, *newer;
} Snapshot;

struct Store {
    Memory nodes;
    Interner *interner;
    uint64_t key_seed;
    unsigned methods_off;   /* See plan/method.h. Set it before the store is shared. */
    _Atomic uint64_t steps; /* Of all evaluations so far. */
    void (*release_catalog)(void *catalog);
    _Atomic Stamp last_stamp;

    pthread_mutex_t lock; /* Held only to count a pin or relink a snapshot. */
    Snapshot *current, *newest;
    /* Spare snapshots, so that the writer can still publish when memory has run out. */
    Snapshot *reserve[SNAPSHOTS_IN_RESERVE];
    size_t reserve_count;
    Pool *reclaim_pool; /* Set it before the store is shared. If NULL, nodes are freed inline. */
    List laggards;      /* See eval/query/laggard.h. */
    atomic_size_t laggard_count;
    size_t reclaim_tasks;
    pthread_cond_t reclaim_ended;
};

/* It starts with no snapshot. Close it even if this fails. */
MUST_USE Status store_open(Store *store, Memory *memory, void (*release_catalog)(void *catalog));
/* No snapshot may still be pinned. Frees the retired nodes, but not the trees that are still listed. */
void store_close(Store *store);

/* Returns a stamp greater than all earlier ones. */
static inline Stamp store_stamp(Store *store) { return atomic_fetch_add(&store->last_stamp, 1) + 1; }

/* Pins and returns the published snapshot. */
Snapshot *store_pin(Store *store);
Snapshot *snapshot_pin(Snapshot *snapshot);
/* Accepts NULL. */
void snapshot_release(Snapshot *snapshot);

/* Turns one of the caller's pins into a passive one, whose holder reads only the stored trees and the
 * catalog, and interns nothing. A collection marks such a snapshot, where it would wait for any other. */
Snapshot *snapshot_make_passive(Snapshot *snapshot);
/* Accepts NULL. */
void snapshot_release_passive(Snapshot *snapshot);
/* The one before this, pinned, or NULL. */
Snapshot *snapshot_pin_older(Snapshot *snapshot);
/* Whether any snapshot from before this stamp is still pinned. */
bool store_has_older(Store *store, Stamp stamp);
/* Visits each earlier snapshot, pinned. False, with none visited, if any has a pin that is not passive. */
bool snapshot_visit_passive_elders(Snapshot *snapshot, void (*visit)(const Snapshot *elder));

/* Allocate it before the log write, so that nothing can fail afterwards. Release it if it goes unused. */
MUST_USE Snapshot *snapshot_new(Store *store);
/* Freezes a snapshot whose public fields are filled in. Every edit must then take a new stamp. */
void snapshot_take(Snapshot *snapshot);
/* Makes it the snapshot that readers get, and takes over the caller's pin. */
void store_publish(Snapshot *snapshot);
/* Takes the edit's retired nodes. No later snapshot may list them. */
void store_retire(Store *store, Edit *edit);
/* Like tree_clear, for a tree that no rollback will need. A large one is retired in the background. */
void store_abandon(Store *store, Edit *edit, Tree *tree);
