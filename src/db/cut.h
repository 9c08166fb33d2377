/* A cut is a snapshot of every graph at one instant, taken without stopping any of them.
 *
 * Each graph is first told where its snapshot is to go. Then Db.is_cutting is set, which is the instant. From
 * then on a writer hands in the published snapshot before it replaces that, and the cut collects the others.
 * So a cut holds every commit that could be seen before the instant, and none that was begun after it.
 *
 * A follower's graphs advance independently. There the instant is a position in the log, and a graph that has
 * yet to reach it hands in its snapshot when it does.
 *
 * Threads     Any. */
#pragma once

#include <semaphore.h>

#include "db/writer.h"

typedef struct Db Db;

/* A graph's part in this. */
typedef struct {
    Snapshot **wanted_at; /* Under the writer's lock. */
    /* Its writer counts up before it logs a group and after it has published that, so it is odd between. */
    atomic_uint commit_edges;
} CutPoint;

typedef struct {
    Graph *graph;       /* Held. */
    Snapshot *snapshot; /* Pinned passively; NULL if the graph was not loaded. */
    /* For a graph that is behind. */
    WriteOp op;
    sem_t *reached;
} CutGraph;

typedef struct {
    LIST(CutGraph) graphs;
    uint64_t last_graph_id, reserved_revision;
} Cut;

/* Start it zeroed, and free it even after a failure. */
MUST_USE Status cut_take(Db *db, Cut *cut);
void cut_free(Db *db, Cut *cut);
/* Waits until all that is in the log by now has been published, so that a later cut holds it. */
void cut_await_logged(Db *db);
/* For a writer that is about to publish while Db.is_cutting. */
void cut_hand_in(Graph *graph);
