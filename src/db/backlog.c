/* The batches that a follower has queued and not yet applied, and waiting for them. A wait is an operation
 * that does nothing, behind them in the writer's queue. */
#include <semaphore.h>

#include "db/follow.h"

Status backlog_check(Db *db, Error *err) {
    Backlog *backlog = &db->backlog;
    if (backlog->status == ENTAIL_OK) return ENTAIL_OK;
    return error_set(err, backlog->status, "%s", backlog->failure.message);
}

void backlog_add(ReplicationBatch *batch) {
    Graph *graph = batch->graph;
    pthread_mutex_lock(&graph->db->backlog.lock);
    list_append(&graph->db->backlog.batches, &batch->link);
    pthread_mutex_unlock(&graph->db->backlog.lock);
    graph->backlog.batches++;
    graph->backlog.waiting_bytes += batch->bytes;
}

Status backlog_begin(ReplicationBatch *batch, Error *err) {
    batch->has_begun = true;
    batch->graph->backlog.waiting_bytes -= batch->bytes;
    return backlog_check(batch->graph->db, err);
}

void backlog_fail(ReplicationBatch *batch, Status status, const char *message) {
    Backlog *backlog = &batch->graph->db->backlog;
    pthread_mutex_lock(&backlog->lock);
    if (backlog->status == ENTAIL_OK)
        backlog->status =
            error_set(&backlog->failure, status, "following the graph '%s': %s", batch->graph->name, message);
    pthread_mutex_unlock(&backlog->lock);
}

void backlog_remove(ReplicationBatch *batch) {
    Graph *graph = batch->graph;
    if (!batch->has_begun) graph->backlog.waiting_bytes -= batch->bytes;
    pthread_mutex_lock(&graph->db->backlog.lock);
    /* A failed one stays missing, and the position must not pass it. */
    if (batch->op.status != ENTAIL_OK && batch->position < graph->db->backlog.failed_position)
        graph->db->backlog.failed_position = batch->position;
    list_remove(&batch->link);
    pthread_mutex_unlock(&graph->db->backlog.lock);
    graph->backlog.batches--;
}

uint64_t db_applied_position(Db *db, uint64_t taken) {
    pthread_mutex_lock(&db->backlog.lock);
    const ReplicationBatch *oldest = LIST_FRONT(&db->backlog.batches, ReplicationBatch, link);
    if (oldest != NULL && oldest->position < taken) taken = oldest->position;
    if (db->backlog.failed_position < taken) taken = db->backlog.failed_position;
    pthread_mutex_unlock(&db->backlog.lock);
    return taken;
}

static Status apply_nothing(WriteOp *op, Group *group, Error *err) {
    (void)op, (void)group, (void)err;
    return ENTAIL_OK;
}

typedef struct {
    WriteOp op;
    Db *db;
    void (*done)(void *context, bool applied);
    void *context;
} Callback;

static void call_back(WriteOp *op, Snapshot *snapshot) {
    (void)snapshot;
    Callback *callback = CONTAINER_OF(op, Callback, op);
    callback->done(callback->context, callback->db->backlog.status == ENTAIL_OK);
    MEMORY_DELETE(&callback->db->memory, callback);
}

void db_when_followed(Db *db, const char *name, void (*done)(void *context, bool applied), void *context) {
    Graph *graph = graph_find(db, name);
    bool is_behind = graph != NULL && graph->backlog.batches > 0;
    Callback *callback = is_behind ? MEMORY_NEW(&db->memory, Callback) : NULL;
    if (callback != NULL) {
        *callback = (Callback){{.apply = apply_nothing, .done = call_back}, db, done, context};
        writer_enqueue(graph, &callback->op, false);
    }
    graph_release(graph);
    if (callback == NULL) done(context, !is_behind && db->backlog.status == ENTAIL_OK);
}

typedef struct {
    WriteOp op;
    sem_t ended;
} Wait;

static void wake(WriteOp *op, Snapshot *snapshot) {
    (void)snapshot;
    sem_post(&CONTAINER_OF(op, Wait, op)->ended);
}

void backlog_await(Graph *graph) {
    if (graph->backlog.batches == 0) return;
    Wait wait = {.op = {.apply = apply_nothing, .done = wake}};
    sem_init(&wait.ended, 0, 0);
    writer_enqueue(graph, &wait.op, false);
    while (sem_wait(&wait.ended) != 0) continue;
    sem_destroy(&wait.ended);
}

Status db_await_followed(Db *db, const char *name, Error *err) {
    for (Graph *graph = name == NULL ? graph_next(db, NULL) : NULL; graph != NULL;
         graph = graph_next(db, graph))
        backlog_await(graph);
    Graph *named = name != NULL ? graph_find(db, name) : NULL;
    if (named != NULL) backlog_await(named);
    graph_release(named);
    return backlog_check(db, err);
}
