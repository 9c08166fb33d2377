/* The leader's commits to one graph, on their way through its writer. For this folder only. */
#pragma once

#include "db/graph.h"

typedef struct {
    WriteOp op;
    Graph *graph;        /* Held. */
    uint64_t position;   /* In the log, before its first commit. */
    LIST(Bytes) commits; /* Each from its revision on. */
    size_t bytes;
    Arena arena; /* It lives in this itself. */
    Changes changes;
    bool has_begun;
    ListLink link; /* In Db.backlog. */
    /* For the internal graph, gets the rows that change. They outlive the batch. */
    struct InternalRows *internal;
} ReplicationBatch;

typedef struct InternalRows {
    Arena arena;
    LIST(InternalRow) rows;
} InternalRows;

/* replication_batch.c */

/* Takes over the hold on the graph, even if it gives NULL for lack of memory. */
ReplicationBatch *replication_batch_new(Graph *graph, uint64_t position);
/* Queues it. It frees itself. */
void replication_batch_start(ReplicationBatch *batch);

/* backlog.c */

/* Whether any batch has failed. */
MUST_USE Status backlog_check(Db *db, Error *err);
void backlog_add(ReplicationBatch *batch);
/* On the writer. Fails if another batch has, since this one would leave a gap. */
MUST_USE Status backlog_begin(ReplicationBatch *batch, Error *err);
void backlog_fail(ReplicationBatch *batch, Status status, const char *message);
void backlog_remove(ReplicationBatch *batch);
/* Waits until the graph has applied its batches. */
void backlog_await(Graph *graph);
