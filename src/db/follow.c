/* Partitions the leader's records into a batch for each graph's writer, and does not wait for those. It does
 * wait for a change of somebody's rights, for a graph that is to be dropped, and for one that is far behind.
 * `admin` is held throughout, so that a cut falls between two calls. */
#include "db/follow.h"

#include "log/format.h"
#include "record/apply.h"

enum { GRAPH_BACKLOG_BYTES_MAX = 64 << 20 };

typedef struct {
    Db *db;
    uint64_t position;
    InternalCommitFn *internal;
    void *context;
    List batches; /* Not yet started. */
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

static void start_batches(Following *following) {
    for (ReplicationBatch *batch; (batch = LIST_POP(&following->batches, ReplicationBatch, link)) != NULL;)
        replication_batch_start(batch);
}

static ReplicationBatch *find_batch(const Following *following, uint64_t graph_id) {
    LIST_EACH(batch, &following->batches, ReplicationBatch, link)
        if (batch->graph->id == graph_id) return batch;
    return NULL;
}

static Status follow_rights(Following *following, ReplicationBatch *batch, Error *err) {
    Graph *graph = batch->graph; /* It is never dropped. */
    InternalRows changed = {.arena = arena_make(&following->db->memory)};
    batch->internal = &changed;
    start_batches(following);
    backlog_await(graph);
    Status status = backlog_check(following->db, err);
    if (status == ENTAIL_OK)
        status = following->internal(following->context, changed.rows.items, changed.rows.count, err);
    arena_free(&changed.arena);
    return status;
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
        if (graph->backlog.waiting_bytes > GRAPH_BACKLOG_BYTES_MAX) backlog_await(graph);
        TRY_ALLOC(batch = replication_batch_new(graph, following->position));
        list_append(&following->batches, &batch->link);
    }
    batch->bytes += commit.length;
    TRY_ALLOC(commit.data = arena_copy(&batch->arena, commit.data, commit.length));
    TRY_ALLOC(ARENA_PUSH(&batch->arena, batch->commits, commit));
    return batch->graph->internal ? follow_rights(following, batch, err) : ENTAIL_OK;
}

static Status follow_creation(Following *following, RecordReader *reader, Error *err) {
    char name[GRAPH_NAME_BYTES_MAX + 1];
    uint64_t id = read_number(reader);
    raise_to(&following->db->revision, read_number(reader));
    read_name(reader, name, GRAPH_NAME_BYTES_MAX);
    TRY(record_check_end(reader, err));
    if (db_has_graph(following->db, name)) return record_not_understood(err, "a graph that exists already");
    return graph_follow_creation(following->db, name, id);
}

static void follow_drop(Following *following, RecordReader *reader) {
    Graph *graph = graph_with_id(following->db, read_number(reader));
    if (graph == NULL) return;
    start_batches(following);
    backlog_await(graph);
    graph_follow_drop(graph);
    graph_release(graph);
}

static Status follow_record(Following *following, Bytes record, Error *err) {
    RecordReader reader = {record, false};
    switch (read_number(&reader)) {
    case RECORD_RESERVE: raise_to(&following->db->reserved_revision, read_number(&reader)); break;
    case RECORD_GRAPH: TRY(follow_creation(following, &reader, err)); break;
    case RECORD_DROP_GRAPH: follow_drop(following, &reader); break;
    case RECORD_COMMIT: TRY(follow_commit(following, &reader, err)); break;
    default: return record_not_understood(err, "an unknown kind of record");
    }
    return record_check_end(&reader, err);
}

Status db_follow(Db *db, Bytes records, uint64_t position, InternalCommitFn *internal, void *context,
                 Error *err) {
    Following following = {db, position, internal, .context = context};
    Status status = backlog_check(db, err);

    pthread_mutex_lock(&db->admin);
    for (Bytes record; status == ENTAIL_OK && record_take(&records, &record);)
        status = follow_record(&following, record, err);
    start_batches(&following);
    pthread_mutex_unlock(&db->admin);

    return status == ENTAIL_OK && records.length > 0 ? record_not_understood(err, "its length") : status;
}
