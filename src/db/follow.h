/* The leader's commits to one graph, on their way through its writer. For this folder only. */
#pragma once

#include <semaphore.h>

#include "db/replica.h"
#include "db/transaction.h"

struct ReplicationBatch {
    Graph *graph;        /* Held. */
    LIST(Bytes) commits; /* Each from its revision on. */
    Arena arena;

    /* The writer's, until it posts `done`. */
    LIST(Change) notices;
    LIST(InternalRow) internal_rows;
    Status status;
    Error error;
    sem_t done;
};

/* On the writer: moves the group on by the commits. After a failure the ledger must be rolled back. */
MUST_USE Status replication_batch_apply(ReplicationBatch *batch, Group *group);
