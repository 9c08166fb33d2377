/* The snapshots of one graph, and the reclaiming of what none of them can see.
 *
 * A retired node is handed to the newest snapshot, which may see it. When a snapshot ends, each of its nodes
 * passes to the one before it if that was taken after the node's birth, and is freed if not. So a slow reader
 * keeps alive only what it can see, however many commits go by. A long list of nodes is left to a sweep in
 * the background, so that no commit waits for it.
 *
 * Threads     Any, but only the graph's writer makes and publishes snapshots. */
#pragma once

#include <pthread.h>

#include "base/pool.h"
#include "store/roots.h"
#include "value/interner.h"

/* One state of a graph's tables. */
typedef struct {
    Tree facts; /* Roots of the stored relations. */
    Tree warm;  /* Roots of the indexes and derived tables that are exact for those facts. */
} Source;

typedef struct Store Store;

enum { SNAPSHOTS_IN_RESERVE = 8 };

typedef struct Snapshot {
    Source source;
    uint64_t revision;
    void *catalog; /* The layer above's, and released with the snapshot. */

    Stamp stamp; /* No node in it was born later. */
    Store *store;
    size_t pins;
    Node *retired;
    struct Snapshot *older, *newer;
} Snapshot;

struct Store {
    Memory nodes;
    Interner *interner;
    uint64_t key_seed;
    void (*release_catalog)(void *catalog);
    _Atomic Stamp last_stamp;

    pthread_mutex_t lock; /* Held only to count a pin or relink a snapshot. */
    Snapshot *current, *newest;
    /* Ended snapshots are used again, so that the writer can go on ending work when there is no memory left.
     */
    Snapshot *reserve[SNAPSHOTS_IN_RESERVE];
    size_t reserve_count;
    Pool *sweepers; /* Its owner may set this before it is shared. NULL: all is freed in place. */
    size_t sweeps;
    pthread_cond_t sweep_ended;
};

/* It starts with no snapshot. Close it even if this fails. */
MUST_USE Status store_open(Store *store, Memory *memory, void (*release_catalog)(void *catalog));
/* No pins are left. Frees what was retired, but not the trees that are still listed. */
void store_close(Store *store);

/* Later than every stamp before it. */
static inline Stamp store_stamp(Store *store) { return atomic_fetch_add(&store->last_stamp, 1) + 1; }

/* The published snapshot. */
Snapshot *store_pin(Store *store);
Snapshot *snapshot_pin(Snapshot *snapshot);
/* Accepts NULL. */
void snapshot_release(Snapshot *snapshot);
bool snapshot_is_oldest(Snapshot *snapshot);

/* Allocated ahead, so that nothing can fail once a commit is durable. Release it if it goes unused. */
MUST_USE Snapshot *snapshot_new(Store *store);
/* Freezes a snapshot whose public fields are filled in; editors must take new stamps. The caller has its pin.
 */
void snapshot_take(Snapshot *snapshot);
/* Makes it the one that readers get, taking over the caller's pin. */
void store_publish(Snapshot *snapshot);
/* Takes the edit's retired nodes. No later snapshot may list them. */
void store_retire(Store *store, Edit *edit);
/* As tree_clear, for a tree that no roll-back will want again. A large one is retired in the background. */
void store_abandon(Store *store, Edit *edit, Tree *tree);
