#include "db/graph.h"

#include <stdio.h>

#include "record/record.h"
#include "search/search.h"

void graph_close_contents(Graph *graph) {
    hot_queries_update(&graph->hot_queries, graph->views, (Rulebook){0}, true);
    hot_queries_free(&graph->hot_queries);
    indexers_close(&graph->indexers);
    views_close(graph->views);
    working_close(&graph->working);
    snapshot_release(graph->collection.snapshot);
    catalog_release(graph->replayed_catalog);
    buffer_free(&graph->records);
    store_close(&graph->store);
    capacity_forget(graph);
    memory_refund(&graph->computed, memory_used(&graph->computed));
}

static void destroy(Task *task) {
    Graph *graph = CONTAINER_OF(task, Graph, destroy);
    Db *db = graph->db;
    if (graph_is_loaded(graph)) graph_close_contents(graph);
    residence_close(graph);
    pthread_mutex_destroy(&graph->writer.lock);
    pthread_mutex_destroy(&graph->expiry.lock);
    MEMORY_DELETE(&db->memory, graph);
    pthread_mutex_lock(&db->lock);
    db->live_graphs--;
    pthread_cond_broadcast(&db->work_ended);
    pthread_mutex_unlock(&db->lock);
}

Graph *graph_hold(Graph *graph) {
    atomic_fetch_add_explicit(&graph->holders, 1, memory_order_relaxed);
    return graph;
}

void graph_release(Graph *graph) {
    if (graph == NULL || atomic_fetch_sub(&graph->holders, 1) != 1) return;
    /* Freeing a large graph takes a while, and the last holder may be the I/O loop. */
    if (graph->db->upkeep != NULL)
        pool_submit(graph->db->upkeep, &graph->destroy);
    else
        destroy(&graph->destroy);
}

/* The lock is held. */
static size_t position_of(const Db *db, const char *name) {
    size_t low = 0;
    for (size_t high = db->graphs.count; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (strcmp(db->graphs.items[middle]->name, name) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

Graph *graph_find(Db *db, const char *name) {
    pthread_mutex_lock(&db->lock);
    size_t position = position_of(db, name);
    Graph *graph = position < db->graphs.count ? db->graphs.items[position] : NULL;
    graph = graph != NULL && strcmp(graph->name, name) == 0 ? graph_hold(graph) : NULL;
    if (graph != NULL) residence_touch(graph);
    pthread_mutex_unlock(&db->lock);
    return graph;
}

Graph *graph_next(Db *db, Graph *former) {
    const char *name = former != NULL ? former->name : "";
    Graph *next = NULL;
    pthread_mutex_lock(&db->lock);
    for (size_t i = position_of(db, name); i < db->graphs.count && next == NULL; i++)
        if (!db->graphs.items[i]->internal && strcmp(db->graphs.items[i]->name, name) != 0)
            next = graph_hold(db->graphs.items[i]);
    pthread_mutex_unlock(&db->lock);
    graph_release(former);
    return next;
}

Status graph_check_name(const char *name, Error *err) {
    if (strcmp(name, INTERNAL_GRAPH) == 0)
        return error_set(err, ENTAIL_ACCESS_DENIED, "Access denied: '%s' is reserved", name);
    size_t length = strspn(name, "abcdefghijklmnopqrstuvwxyz0123456789_");
    if (name[0] >= 'a' && name[length] == '\0' && length <= GRAPH_NAME_BYTES_MAX) return ENTAIL_OK;
    return error_set(err, ENTAIL_VALIDATION,
                     "A knowledge graph's name is a lower-case letter and then lower-case letters, digits "
                     "and _, up to %d bytes in all; not '%s'",
                     GRAPH_NAME_BYTES_MAX, name);
}

static void hold_owner(void *graph) { graph_hold(graph); }

static void release_owner(void *graph) { graph_release(graph); }

static void warn_of_index(void *owner, const char *index) {
    Graph *graph = owner;
    db_warn(graph->db, "There is no memory for the index '%s' of '%s', so searches scan it for now.", index,
            graph->name);
}

Status graph_open_contents(Graph *graph) {
    Db *db = graph->db;
    graph->views = NULL;
    graph->collection = (Collection){0};
    graph->records = buffer_make(&graph->memory);
    graph->indexers = (Indexers){&graph->store, &graph->search_memory, db->background, &graph->unlisted,
                                 hold_owner,    release_owner,         warn_of_index,  .owner = graph};
    indexers_init(&graph->indexers);
    graph->clock.due_ms = INT64_MAX;
    graph->hot_queries = (HotQueries){0};
    hot_queries_init(&graph->hot_queries, &graph->memory, &db->view_budget);
    Status status = store_open(&graph->store, &graph->memory, catalog_release);
    graph->store.reclaim_pool = db->background;
    graph->store.methods_off = db->options.methods_off;
    working_init(&graph->working, &graph->store);
    TRY_ALLOC(graph->replayed_catalog = catalog_new(&graph->catalog_memory));
    graph->replayed_catalog->plans.memory = &graph->plan_memory;
    return status;
}

/* Also makes room to list it. */
static Status graph_new(Db *db, const char *name, uint64_t id, Graph **out) {
    Graph *graph = MEMORY_NEW(&db->memory, Graph);
    TRY_ALLOC(graph);
    *graph = (Graph){.db = db,
                     .id = id,
                     .internal = strcmp(name, INTERNAL_GRAPH) == 0,
                     .holders = 1,
                     .replayed_revision = id};
    graph->destroy.run = destroy;
    (void)snprintf(graph->name, sizeof graph->name, "%s", name);
    memory_init_child(&graph->memory, &db->memory, 0);
    graph->memory.claim = graph->internal ? CLAIM_VITAL : CLAIM_DATA;
    Memory *parts[] = {&graph->catalog_memory, &graph->plan_memory, &graph->view_memory,
                       &graph->search_memory};
    for (size_t i = 0; i < COUNT_OF(parts); i++) memory_init_child(parts[i], &graph->memory, 0);
    memory_init_child(&graph->computed, &db->query_memory, 0);
    pthread_mutex_init(&graph->residence.lock, NULL);
    writer_init(graph);
    expiry_init(graph);
    graph->residence.is_loaded = true;
    Status status = graph_open_contents(graph);
    pthread_mutex_lock(&db->lock);
    db->live_graphs++;
    bool has_room = LIST_RESERVE(&db->memory, db->graphs, db->graphs.count + 1);
    pthread_mutex_unlock(&db->lock);
    if (status == ENTAIL_OK && has_room) {
        *out = graph;
        return ENTAIL_OK;
    }
    graph_release(graph);
    return ENTAIL_NO_MEMORY;
}

static void list_graph(Graph *graph) {
    Db *db = graph->db;
    pthread_mutex_lock(&db->lock);
    size_t position = position_of(db, graph->name);
    for (size_t i = db->graphs.count++; i > position; i--) db->graphs.items[i] = db->graphs.items[i - 1];
    db->graphs.items[position] = graph;
    if (graph->id > db->last_graph_id) db->last_graph_id = graph->id;
    residence_enter(graph);
    pthread_mutex_unlock(&db->lock);
}

void graph_unlist(Graph *graph) {
    Db *db = graph->db;
    pthread_mutex_lock(&db->lock);
    size_t position = position_of(db, graph->name);
    for (db->graphs.count--; position < db->graphs.count; position++)
        db->graphs.items[position] = db->graphs.items[position + 1];
    residence_leave(graph);
    graph->unlisted = true;
    bool was_loaded = graph_is_loaded(graph);
    pthread_mutex_unlock(&db->lock);
    capacity_forget(graph);
    if (was_loaded && graph->hot_queries.count > 0)
        writer_want_turn(graph); /* One that is being warmed in the background holds the graph. */
    graph_release(graph);
}

Status graph_add(Db *db, const char *name, uint64_t id, Graph **out) {
    TRY(graph_new(db, name, id, out));
    list_graph(*out);
    return ENTAIL_OK;
}

static void want_turn(void *graph) { writer_want_turn(graph); }

static Status answer_again(void *context, const Snapshot *snapshot, const Statement *query, Execution *exec,
                           Rows *rows, Error *err) {
    Graph *graph = context;
    Scope scope = {.catalog = snapshot->catalog, .exec = exec};
    TRY(scope_check_body(&scope, query, err));
    return solve_with_indexes(&graph->indexers, &scope, &snapshot->source, exec, query, NULL, rows, err);
}

Status graph_open(Graph *graph) {
    Db *db = graph->db;
    ViewOptions options = {
        .working = &graph->working,
        .memory = &graph->view_memory,
        .scratch_memory = &graph->memory,
        .shared_memory = &db->delta_memory,
        .background = db->background,
        .encoding = db->options.encoding,

        .commit_budget = db->options.commit_budget,
        .max_rounds = db->options.max_recursion_rounds,
        .max_rows = db->options.max_result_rows,
        .budget = &db->view_budget,
        .timeout_ms = db->options.view_timeout_ms,
        .evaluations = &db->view_evaluations,
        .rerunners = db->background,
        .query_memory = &db->query_memory,
        .max_query_bytes = db->options.max_query_bytes,
        .answer = answer_again,
        .hold = hold_owner,
        .release = release_owner,
        .want_turn = want_turn,
        .owner = graph,
    };
    working_freeze(&graph->working);
    TRY(views_open(&options, &graph->views));
    Snapshot *snapshot = snapshot_new(&graph->store);
    TRY_ALLOC(snapshot);
    snapshot->source = (Source){graph->working.roots, roots_make()};
    snapshot->revision = graph->first_revision = graph->replayed_revision;
    snapshot->catalog = graph->replayed_catalog;
    graph->replayed_catalog = NULL;
    snapshot_take(snapshot);
    store_publish(snapshot);
    indexers_follow(&graph->indexers, snapshot, true);
    capacity_recount(graph);
    return ENTAIL_OK;
}

static Status check_room(Db *db, const char *name, Error *err) {
    if (db_has_graph(db, name))
        return error_set(err, ENTAIL_CONFLICT, "Knowledge graph '%s' already exists.", name);
    pthread_mutex_lock(&db->lock);
    size_t count = db->graphs.count;
    pthread_mutex_unlock(&db->lock);
    if (db->options.max_graphs == 0 || count <= db->options.max_graphs)
        return ENTAIL_OK; /* One is the internal graph. */
    return error_set(err, ENTAIL_RESOURCE_EXHAUSTED,
                     "There are %zu knowledge graphs, which is max_knowledge_graphs. Drop one first.",
                     db->options.max_graphs);
}

static Status log_record(Db *db, const Buffer *record, Error *err) {
    Bytes bytes = buffer_bytes(record);
    return record->failed ? ENTAIL_NO_MEMORY : db_log(db, &bytes, 1, err);
}

Status graph_create(Db *db, const char *name, void *origin, Graph **out, Error *err) {
    uint64_t id = 0;
    Graph *graph = NULL;
    TRY(check_room(db, name, err));
    TRY(db_next_revision(db, &id, err));
    TRY(graph_new(db, name, id, &graph));
    Status status = graph_open(graph);
    if (status == ENTAIL_OK) {
        Buffer record FREED_BY(buffer_free) = buffer_make(&db->memory);
        record_graph(&record, id, id, name);

        status = log_record(db, &record, err);
        if (status == ENTAIL_OK) list_graph(*out = graph_hold(graph));
    }
    if (status == ENTAIL_OK)
        db_notify(db, graph, (Change){.kind = CHANGE_GRAPH, .operation = "created", .origin = origin});
    else
        graph_release(graph);
    return status;
}

Status graph_follow_creation(Db *db, const char *name, uint64_t id) {
    Graph *graph = NULL;
    MemoryClaim former = memory_claim_at_least(CLAIM_VITAL);
    Status status = graph_new(db, name, id, &graph);
    if (status == ENTAIL_OK) status = graph_open(graph);
    memory_claim_at_least(former);
    if (status != ENTAIL_OK) {
        graph_release(graph);
        return status;
    }
    list_graph(graph);
    db_notify(db, graph, (Change){.kind = CHANGE_GRAPH, .operation = "created"});
    return ENTAIL_OK;
}

static void mark_dropped(Graph *graph) {
    atomic_store(&graph->dropped, true);
    graph_unlist(graph);
}

static void announce_drop(Graph *graph, void *origin) {
    writer_want_turn(graph);
    db_notify(graph->db, graph, (Change){.kind = CHANGE_GRAPH, .operation = "dropped", .origin = origin});
}

Status graph_drop(Graph *graph, void *origin, Error *err) {
    Db *db = graph->db;
    Buffer record FREED_BY(buffer_free) = buffer_make(&db->memory);
    record_drop_graph(&record, graph->id);

    Status status = log_record(db, &record, err);
    if (status == ENTAIL_OK) mark_dropped(graph);

    if (status == ENTAIL_OK) announce_drop(graph, origin);
    return status;
}

void graph_follow_drop(Graph *graph) {
    mark_dropped(graph);
    announce_drop(graph, NULL);
}
