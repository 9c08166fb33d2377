/* The leader's commits to one graph, on their way through its writer. For this folder only. */
#pragma once

#include <semaphore.h>

#include "db/graph.h"

typedef struct {
    WriteOp op;
    Graph *graph;        /* Held. */
    LIST(Bytes) commits; /* Each from its revision on. */
    Arena arena;

    /* The writer's, until it posts `done`. */
    Changes changes;
    LIST(InternalRow) internal_rows;
    sem_t done;
} ReplicationBatch;

/* Queues it. `may_serve` is as for writer_enqueue. */
void replication_batch_start(ReplicationBatch *batch, bool may_serve);
