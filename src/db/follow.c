/* Deals the leader's records out to the graphs' writers. Graphs go on side by side, but all wait for a record
 * that makes or drops a graph or changes somebody's rights. `admin` is held throughout, so a backup sees a
 * state that the leader had. */
#include "db/follow.h"

#include "db/entries.h"
#include "log/format.h"

typedef struct {
    Db *db;
    InternalCommitFn *internal;
    void *context;
    LIST(Shipment *) shipments;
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
    /* Every follower asks, and one tick serves them all. */
    if (graph != NULL && db_now_us(db) - graph->ticked_us >= db->options.clock_tick_ms * 1000 / 2)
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

static Status await_shipment(Following *following, Shipment *shipment, Error *err) {
    while (sem_wait(&shipment->done) != 0) continue;
    if (shipment->status != ENTAIL_OK)
        return error_set(err, shipment->status, "following the graph '%s': %s", shipment->graph->name,
                         error_message(&shipment->error, shipment->status));
    if (!shipment->graph->internal) return ENTAIL_OK;
    return following->internal(following->context, shipment->internal_rows.items,
                               shipment->internal_rows.count, err);
}

/* Applies all that has been dealt out. */
static Status settle(Following *following, Error *err) {
    size_t count = following->shipments.count;
    for (size_t i = 0; i < count; i++) writer_follow(following->shipments.items[i], i + 1 == count);
    Status status = ENTAIL_OK;
    for (size_t i = 0; i < count; i++) {
        Shipment *shipment = following->shipments.items[i];
        Status own = await_shipment(following, shipment, err);
        if (own != ENTAIL_OK) status = own;
        graph_release(shipment->graph);
        sem_destroy(&shipment->done);
        arena_free(&shipment->arena);
        MEMORY_DELETE(&following->db->memory, shipment);
    }
    following->shipments.count = 0;
    return status;
}

static Shipment *find_shipment(const Following *following, uint64_t graph_id) {
    for (size_t i = following->shipments.count; i-- > 0;)
        if (following->shipments.items[i]->graph->id == graph_id) return following->shipments.items[i];
    return NULL;
}

/* Takes over the hold on the graph. */
static Shipment *add_shipment(Following *following, Graph *graph) {
    Memory *memory = &following->db->memory;
    Shipment *shipment = MEMORY_NEW(memory, Shipment);
    if (shipment == NULL || !LIST_PUSH(memory, following->shipments, shipment)) {
        MEMORY_DELETE(memory, shipment);
        graph_release(graph);
        return NULL;
    }
    shipment->graph = graph;
    shipment->arena = arena_make(memory);
    sem_init(&shipment->done, 0, 0);
    return shipment;
}

static Status follow_commit(Following *following, RecordReader *reader, Error *err) {
    uint64_t id = read_number(reader);
    Bytes commit = reader->rest;
    raise_to(&following->db->revision, read_number(reader));
    reader->rest.length = 0;
    Shipment *shipment = find_shipment(following, id);
    if (shipment == NULL) {
        Graph *graph = graph_with_id(following->db, id);
        if (graph == NULL) return ENTAIL_OK; /* It raced with the drop of its graph. */
        Status status = graph->internal ? settle(following, err) : ENTAIL_OK;
        TRY_ALLOC(shipment = add_shipment(following, graph));
        TRY(status);
    }
    TRY_ALLOC(ARENA_PUSH(&shipment->arena, shipment->commits, commit));
    return shipment->graph->internal ? settle(following, err) : ENTAIL_OK;
}

static Status follow_creation(Following *following, RecordReader *reader, Error *err) {
    char name[GRAPH_NAME_BYTES_MAX + 1];
    uint64_t id = read_number(reader);
    raise_to(&following->db->revision, read_number(reader));
    read_name(reader, name, GRAPH_NAME_BYTES_MAX);
    TRY(record_check_end(reader, err));
    TRY(settle(following, err));
    if (db_has_graph(following->db, name)) return record_not_understood(err, "a graph that exists already");
    return graph_follow_creation(following->db, name, id);
}

static Status follow_drop(Following *following, RecordReader *reader, Error *err) {
    TRY(settle(following, err));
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
    Status last = settle(&following, err);
    pthread_mutex_unlock(&db->admin);
    LIST_FREE(&db->memory, following.shipments);
    if (status == ENTAIL_OK) status = last;
    return status == ENTAIL_OK && records.length > 0 ? record_not_understood(err, "its length") : status;
}
