#include "db/graph.h"

enum {
    GRAPH_OVERHEAD_BYTES = 56 * 1024, /* What a loaded graph takes beside its facts. */
    /* Unloading starts this share short of the limit on facts, and loading may pass it by as much. */
    MARGIN_SHARE = 8,
    /* Under pressure, a graph that is used by turns is spared for so long, unless a write needs its room. */
    GRACE_US = 1000000,
    RETRY_US = 1000000,
};

Status residents_open(Db *db, Error *err) {
    Residents *residents = &db->residents;
    if (!residents->may_unload || residents->dir.files != NULL) return ENTAIL_OK;
    TRY(dir_open(db->options.env, db->options.data_dir, &residents->dir, err));
    return idle_files_remove_all(&db->memory, &residents->dir, err);
}

/* ---- The list ---- */

void residence_enter(Graph *graph) {
    Db *db = graph->db;
    graph->residence.is_loaded = true;
    graph->residence.used_us = 0;
    if (graph->unlisted) return;
    db->residents.loaded++;
    if (db->residents.may_unload && !graph->internal && strcmp(graph->name, db->options.default_graph) != 0)
        list_append(&db->residents.by_last_use, &graph->residence.link);
}

void residence_leave(Graph *graph) {
    graph->db->residents.loaded -= graph->residence.is_loaded;
    list_remove(&graph->residence.link);
}

void residence_touch(Graph *graph) {
    graph->residence.used_us = 0;
    if (list_is_linked(&graph->residence.link))
        list_append(&graph->db->residents.by_last_use, &graph->residence.link);
}

/* ---- Unloading ---- */

/* The lock is held. A collection that waits has a snapshot, but no hold. */
static bool has_only_holders(const Graph *graph, size_t holders) {
    return graph->holders == holders && graph->collection.state == COLLECTION_NONE;
}

static Status write_file(Graph *graph, const GraphState *state, Error *err) {
    Residence *residence = &graph->residence;
    if (residence->revision == state->revision) return ENTAIL_OK;
    TRY(residents_open(graph->db, err));
    IdleFile file;
    residence->revision = 0;
    residence->has_file = true;
    Status status = idle_file_open(&graph->db->residents.dir, graph->id, 0, &file, err);
    if (status == ENTAIL_OK) status = graph_state_write(state, &graph->db->memory, idle_file_add, &file, err);
    file_close(&file.file);
    if (status != ENTAIL_OK) {
        /* The disk may be full, and the log needs the room more. */
        (void)!idle_file_remove(&graph->db->residents.dir, graph->id, &(Error){{0}});
        return status;
    }
    residence->revision = state->revision;
    residence->file_bytes = file.size;
    return ENTAIL_OK;
}

/* In recovery nothing has been published yet. */
static Status save(Graph *graph, Error *err) {
    Snapshot *snapshot = graph->views != NULL ? store_pin(&graph->store) : NULL;
    GraphState state = snapshot != NULL ? graph_state_of(graph->id, snapshot)
                                        : (GraphState){graph->id, graph->replayed_revision, &graph->store,
                                                       &graph->working.roots, graph->replayed_catalog};
    graph->residence.counts = graph_state_count(&state);
    graph->residence.bytes = graph->capacity.counted_bytes;
    Status status = write_file(graph, &state, err);
    snapshot_release(snapshot);
    return status;
}

/* Others may use the graph while it is saved. It then stays. */
static bool leave_if_unused(Graph *graph) {
    Db *db = graph->db;
    pthread_mutex_lock(&db->lock);
    bool leaves = !graph->unlisted && has_only_holders(graph, 2) &&
                  (graph->views == NULL || graph->store.current->revision == graph->residence.revision);
    if (leaves) {
        residence_leave(graph);
        graph->residence.is_loaded = false;
    }
    pthread_mutex_unlock(&db->lock);
    return leaves;
}

static Status unload(Graph *graph, bool *unloaded, Error *err) {
    pthread_mutex_lock(&graph->residence.lock);
    Status status = save(graph, err);
    if (status == ENTAIL_OK && leave_if_unused(graph)) {
        graph_close_contents(graph);
        *unloaded = true;
    }
    pthread_mutex_unlock(&graph->residence.lock);
    return status;
}

static bool is_pressed(const Db *db, size_t extra_bytes) {
    size_t limit = db->options.max_total_graph_bytes;
    return limit != 0 && db->stored_bytes + db->residents.loaded * GRAPH_OVERHEAD_BYTES + extra_bytes >
                             limit - limit / MARGIN_SHARE;
}

/* The internal graph does not count. */
static bool are_too_many(const Db *db) {
    return db->options.max_loaded_graphs != 0 && db->residents.loaded > db->options.max_loaded_graphs + 1;
}

/* The lock is held. With `now_us` 0, room is needed at once. */
static Graph *next_to_unload(Db *db, size_t extra_bytes, int64_t now_us) {
    bool is_short = is_pressed(db, extra_bytes);
    int64_t idle_us = is_short ? GRACE_US : db->options.unload_idle_ms * 1000;
    bool takes_any = are_too_many(db) || (is_short && now_us == 0);
    if (!takes_any && (idle_us == 0 || now_us == 0)) return NULL;
    LIST_EACH(graph, &db->residents.by_last_use, Graph, residence.link) {
        int64_t used_us = graph->residence.used_us;
        if (has_only_holders(graph, 1))
            return takes_any || (used_us != 0 && now_us - used_us >= idle_us) ? graph : NULL;
    }
    return NULL;
}

static bool unload_due(Db *db, size_t extra_bytes, int64_t now_us) {
    bool unloaded = false;
    /* One that turns out to be in use goes to the back, so each is tried about once. */
    for (size_t tries = db->residents.loaded; tries > 0 && !db->closing; tries--) {
        pthread_mutex_lock(&db->lock);
        Graph *graph = next_to_unload(db, extra_bytes, now_us);
        if (graph != NULL) residence_touch(graph_hold(graph));
        pthread_mutex_unlock(&db->lock);
        if (graph == NULL || db_now_us(db) < db->residents.retry_at_us) {
            graph_release(graph);
            break;
        }
        Error err = {{0}};
        pool_leave_seat();
        Status status = unload(graph, &unloaded, &err);
        if (status != ENTAIL_OK) {
            db->residents.retry_at_us = db_now_us(db) + RETRY_US;
            db_warn(db, "The graph '%s' stays in memory: %s", graph->name, error_message(&err, status));
        }
        graph_release(graph);
    }
    return unloaded;
}

bool residents_make_room(Db *db, size_t extra_bytes) {
    return db->residents.may_unload && (is_pressed(db, extra_bytes) || are_too_many(db)) &&
           unload_due(db, extra_bytes, 0);
}

static void unload_in_background(Task *task) {
    Db *db = CONTAINER_OF(task, Db, residents.task);
    unload_due(db, 0, db_now_us(db));
    pthread_mutex_lock(&db->lock);
    db->residents.task_is_queued = false;
    pthread_cond_broadcast(&db->work_ended);
    pthread_mutex_unlock(&db->lock);
}

void residents_review(Db *db, int64_t now_us) {
    Residents *residents = &db->residents;
    List in_use = {0};
    LIST_EACH(graph, &residents->by_last_use, Graph, residence.link) {
        if (graph->holders > 1) list_append(&in_use, &graph->residence.link);
        if (graph->holders > 1 || graph->residence.used_us == 0) graph->residence.used_us = now_us;
    }
    list_move(&residents->by_last_use, &in_use);
    if (residents->task_is_queued || now_us < residents->retry_at_us || next_to_unload(db, 0, now_us) == NULL)
        return;
    residents->task_is_queued = true;
    residents->task.run = unload_in_background;
    pool_submit(db->upkeep, &residents->task);
}

/* ---- Loading ---- */

Status residence_read(const Graph *graph, RecordSink *sink, void *context, Error *err) {
    return idle_file_read(&graph->db->memory, &graph->db->residents.dir, graph->id,
                          graph->residence.file_bytes, sink, context, err);
}

static Status apply_record(void *applier, Bytes record, Error *err) {
    RecordReader reader = {record, false};
    (void)read_number(&reader); /* Its kind and its graph, which are known. */
    (void)read_number(&reader);
    ((Applier *)applier)->revision = read_number(&reader);
    pool_yield();
    TRY(applier_apply(applier, &reader, err));
    return record_check_end(&reader, err);
}

static Status fill(Graph *graph, Error *err) {
    Applier applier FREED_BY(applier_free) = applier_make(&graph->db->memory);
    TRY(graph_open_contents(graph));
    applier.working = &graph->working;
    applier.catalog = &graph->replayed_catalog;
    /* The sessions of one that was dropped need only enough to leave it. */
    if (!graph->unlisted) TRY(residence_read(graph, apply_record, &applier, err));
    TRY(applier_flush(&applier, err));
    expiry_expect_applied(graph, &applier);
    graph->replayed_revision = graph->residence.revision;
    return graph_open(graph);
}

/* A graph that is too large by itself can still be loaded when the others are not, to delete from it. */
static Status check_room(const Graph *graph, Error *err) {
    const Db *db = graph->db;
    size_t limit = db->options.max_total_graph_bytes, others = db->stored_bytes;
    size_t margin = limit / MARGIN_SHARE;
    bool is_small = graph->residence.bytes * db->residents.loaded <= margin;
    if (limit == 0 || !db->started || is_small || others <= margin ||
        others + graph->residence.bytes <= limit + margin)
        return ENTAIL_OK;
    return error_set(err, ENTAIL_RESOURCE_EXHAUSTED,
                     "with the graphs that are in use, it would pass max_total_graph_memory_bytes (%zu)",
                     limit);
}

static Status load(Graph *graph, Error *err) {
    Db *db = graph->db;
    if (!graph->unlisted) TRY(check_room(graph, err));
    Status status = fill(graph, err);
    if (status != ENTAIL_OK) {
        graph_close_contents(graph);
        return status;
    }
    pthread_mutex_lock(&db->lock);
    residence_enter(graph);
    pthread_mutex_unlock(&db->lock);
    return ENTAIL_OK;
}

Status residence_load(Graph *graph, Error *err) {
    if (graph_is_loaded(graph)) return ENTAIL_OK;
    Error cause = {{0}};
    pool_leave_seat();
    if (!graph->unlisted) residents_make_room(graph->db, graph->residence.bytes + GRAPH_OVERHEAD_BYTES);
    pthread_mutex_lock(&graph->residence.lock);
    Status status = graph_is_loaded(graph) ? ENTAIL_OK : load(graph, &cause);
    pthread_mutex_unlock(&graph->residence.lock);
    if (status == ENTAIL_OK) return ENTAIL_OK;
    bool is_damaged = status == ENTAIL_CORRUPT || status == ENTAIL_IO;
    return error_set(err, status, "Knowledge graph '%s' cannot be loaded: %s%s", graph->name,
                     error_message(&cause, status),
                     is_damaged ? ". A restart reads it from the log again" : "");
}

Status residence_add_commit(Graph *graph, Bytes record, uint64_t revision, Error *err) {
    Residence *residence = &graph->residence;
    IdleFile file;
    Status status = idle_file_open(&graph->db->residents.dir, graph->id, residence->file_bytes, &file, err);
    if (status == ENTAIL_OK) status = idle_file_add(&file, record, err);
    file_close(&file.file);
    residence->file_bytes = file.size;
    residence->revision = graph->replayed_revision = revision;
    /* Only loading tells what the commit holds, so the start does that once, as for an expiry that is due. */
    expiry_expect(graph, 0);
    return status;
}

void residence_close(Graph *graph) {
    /* One that is left behind goes at the next start. */
    if (graph->residence.has_file)
        (void)!idle_file_remove(&graph->db->residents.dir, graph->id, &(Error){{0}});
    pthread_mutex_destroy(&graph->residence.lock);
}
