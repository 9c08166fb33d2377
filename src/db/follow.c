/* Partitions the leader's records into a batch for each graph's writer. Graphs advance in parallel, but all
 * wait for a record that makes or drops a graph or changes somebody's rights. `admin` is held throughout, so
 * a backup sees a state that the leader had. */
#include "db/follow.h"

#include "log/format.h"
#include "record/apply.h"

typedef struct {
    Db *db;
    InternalCommitFn *internal;
    void *context;
    LIST(ReplicationBatch *) batches;
} Following;

bool db_is_following(const Db *db) { return db->log != NULL && log_is_following(db->log); }

static void raise_to(atomic_uint_fast64_t *counter, uint64_t revision) {
    if (revision > *counter) *counter = revision;
}

void db_prepare_to_lead(Db *db) {
    pthread_mutex_lock(&db->reserve_lock);
    raise_to(&db->revision, db->reserved_revision);
    pthread_mutex_unlock(&db->reserve_lock);
}

void db_tick(Db *db, const char *name) {
    Graph *graph = graph_find(db, name);
    if (graph == NULL) return;
    /* The follower may only have a row that is due, which should not hurry this node's own beat. */
    if (db_now_us(db) - graph->clock.beat_us >= db->options.clock_tick_ms * 1000 / 2)
        graph->clock.beat_is_due = true;
    writer_want_tick(graph);
    graph_release(graph);
}

/* Held, or NULL. */
static Graph *graph_with_id(Db *db, uint64_t id) {
    Graph *graph = NULL;
    pthread_mutex_lock(&db->lock);
    for (size_t i = 0; i < db->graphs.count && graph == NULL; i++)
        if (db->graphs.items[i]->id == id) graph = graph_hold(db->graphs.items[i]);
    pthread_mutex_unlock(&db->lock);
    return graph;
}

static Status await_batch(Following *following, ReplicationBatch *batch, Error *err) {
    while (sem_wait(&batch->done) != 0) continue;
    if (batch->op.status != ENTAIL_OK)
        return error_set(err, batch->op.status, "following the graph '%s': %s", batch->graph->name,
                         batch->op.failure);
    if (!batch->graph->internal) return ENTAIL_OK;
    return following->internal(following->context, batch->internal_rows.items, batch->internal_rows.count,
                               err);
}

/* Applies every batch, and waits for them. */
static Status apply_batches(Following *following, Error *err) {
    size_t count = following->batches.count;
    for (size_t i = 0; i < count; i++) replication_batch_start(following->batches.items[i], i + 1 == count);
    Status status = ENTAIL_OK;
    for (size_t i = 0; i < count; i++) {
        ReplicationBatch *batch = following->batches.items[i];
        Status own = await_batch(following, batch, err);
        if (own != ENTAIL_OK) status = own;
        graph_release(batch->graph);
        sem_destroy(&batch->done);
        arena_free(&batch->arena);
        MEMORY_DELETE(&following->db->memory, batch);
    }
    following->batches.count = 0;
    return status;
}

static ReplicationBatch *find_batch(const Following *following, uint64_t graph_id) {
    for (size_t i = following->batches.count; i-- > 0;)
        if (following->batches.items[i]->graph->id == graph_id) return following->batches.items[i];
    return NULL;
}

/* Takes over the hold on the graph. */
static ReplicationBatch *add_batch(Following *following, Graph *graph) {
    Memory *memory = &following->db->memory;
    ReplicationBatch *batch = MEMORY_NEW(memory, ReplicationBatch);
    if (batch == NULL || !LIST_PUSH(memory, following->batches, batch)) {
        MEMORY_DELETE(memory, batch);
        graph_release(graph);
        return NULL;
    }
    batch->graph = graph;
    batch->arena = arena_make(memory);
    sem_init(&batch->done, 0, 0);
    return batch;
}

static Status follow_commit(Following *following, RecordReader *reader, Error *err) {
    uint64_t id = read_number(reader);
    Bytes commit = reader->rest;
    raise_to(&following->db->revision, read_number(reader));
    reader->rest.length = 0;
    ReplicationBatch *batch = find_batch(following, id);
    if (batch == NULL) {
        Graph *graph = graph_with_id(following->db, id);
        if (graph == NULL) return ENTAIL_OK; /* It raced with the drop of its graph. */
        Status status = graph->internal ? apply_batches(following, err) : ENTAIL_OK;
        TRY_ALLOC(batch = add_batch(following, graph));
        TRY(status);
    }
    TRY_ALLOC(ARENA_PUSH(&batch->arena, batch->commits, commit));
    return batch->graph->internal ? apply_batches(following, err) : ENTAIL_OK;
}

static Status follow_creation(Following *following, RecordReader *reader, Error *err) {
    char name[GRAPH_NAME_BYTES_MAX + 1];
    uint64_t id = read_number(reader);
    raise_to(&following->db->revision, read_number(reader));
    read_name(reader, name, GRAPH_NAME_BYTES_MAX);
    TRY(record_check_end(reader, err));
    TRY(apply_batches(following, err));
    if (db_has_graph(following->db, name)) return record_not_understood(err, "a graph that exists already");
    return graph_follow_creation(following->db, name, id);
}

static Status follow_drop(Following *following, RecordReader *reader, Error *err) {
    TRY(apply_batches(following, err));
    Graph *graph = graph_with_id(following->db, read_number(reader));
    if (graph != NULL) graph_follow_drop(graph);
    graph_release(graph);
    return ENTAIL_OK;
}

static Status follow_record(Following *following, Bytes record, Error *err) {
    RecordReader reader = {record, false};
    switch (read_number(&reader)) {
    case RECORD_RESERVE: raise_to(&following->db->reserved_revision, read_number(&reader)); break;
    case RECORD_GRAPH: TRY(follow_creation(following, &reader, err)); break;
    case RECORD_DROP_GRAPH: TRY(follow_drop(following, &reader, err)); break;
    case RECORD_COMMIT: TRY(follow_commit(following, &reader, err)); break;
    default: return record_not_understood(err, "an unknown kind of record");
    }
    return record_check_end(&reader, err);
}

Status db_follow(Db *db, Bytes records, InternalCommitFn *internal, void *context, Error *err) {
    Following following = {db, internal, context, {0}};
    Status status = ENTAIL_OK;
    pthread_mutex_lock(&db->admin);
    for (Bytes record; status == ENTAIL_OK && record_take(&records, &record);)
        status = follow_record(&following, record, err);
    Status last = apply_batches(&following, err);
    pthread_mutex_unlock(&db->admin);
    LIST_FREE(&db->memory, following.batches);
    if (status == ENTAIL_OK) status = last;
    return status == ENTAIL_OK && records.length > 0 ? record_not_understood(err, "its length") : status;
}
