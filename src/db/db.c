/* Opening and closing, and what all graphs share. */
#include <stdarg.h>
#include <stdio.h>

#include "base/machine.h"
#include "db/graph.h"
#include "record/record.h"

/* A crash, or any restart, skips what is left of a block. */
enum { REVISIONS_PER_BLOCK = 65536 };
/* Beside one for each seat. Work that has lost its seat keeps its thread, so these bound how much can be
 * under way. They start only when needed. */
enum { SPARE_THREADS = 512, SPARE_COMMAND_THREADS = 64, UPKEEP_THREADS = 4 };
/* Under a limit on addresses, stacks must leave most of them for data. */
enum { ADDRESS_BYTES_PER_SPARE_THREAD = 16 << 20 };

DbOptions db_default_options(void) {
    return (DbOptions){
        .encoding = {record_values},
        .env = env_posix(),
        .default_graph = "default",
        .max_graphs = 1000,
        .sync_each_commit = true,
        .checkpoint_bytes = (uint64_t)64 << 20,
        .max_queued_reads = 4096,
        .max_queued_writes = 65536,
        .max_wait_ms = 30000,
        .view_timeout_ms = 30000,
        .clock_tick_ms = 1000,
        .max_result_rows = 100000,
        .max_query_bytes = (size_t)4 << 30,
        .max_view_bytes = (size_t)4 << 30,
        .commit_budget = 20000,

    };
}

static bool copy_text(Db *db, const char **text) {
    if (*text == NULL) return true;
    *text = arena_text(&db->texts, bytes_of(*text));
    return *text != NULL;
}

Status db_new(const DbOptions *options, Db **out) {
    Db *db = options->env->allocate(options->env, sizeof *db);
    TRY_ALLOC(db);
    *db = (Db){.options = *options, .backlog.failed_position = UINT64_MAX};
    memory_init(&db->memory, options->env, 0);
    memory_init_child(&db->query_memory, &db->memory, options->max_total_query_bytes);
    db->query_memory.claim = CLAIM_REQUEST;
    memory_init_child(&db->delta_memory, &db->memory, options->max_delta_bytes);
    db->delta_memory.claim = CLAIM_DATA;
    db->view_budget.limit = options->max_view_bytes;
    db->texts = arena_make(&db->memory);
    db->opened_us = db_now_us(db);
    pthread_mutex_t *mutexes[] = {&db->reserve_lock, &db->admin, &db->lock, &db->checkpoint_lock,
                                  &db->backlog.lock};
    for (size_t i = 0; i < COUNT_OF(mutexes); i++) pthread_mutex_init(mutexes[i], NULL);
    pthread_cond_init(&db->work_ended, NULL);
    if (!copy_text(db, &db->options.data_dir) || !copy_text(db, &db->options.backup_dir) ||
        !copy_text(db, &db->options.default_graph)) {
        db_close(db);
        return ENTAIL_NO_MEMORY;
    }
    *out = db;
    return ENTAIL_OK;
}

static Status open_pool(Db *db, const char *name, size_t seats, size_t spare_threads, bool low_priority,
                        Pool **out) {
    uint64_t affordable = machine_address_bytes() / ADDRESS_BYTES_PER_SPARE_THREAD;
    if (spare_threads > affordable) spare_threads = affordable;
    return pool_open_fair(&db->memory, (PoolOptions){name, seats, seats + spare_threads, low_priority}, out);
}

static Status open_pools(Db *db) {
    size_t cores = machine_cores();
    size_t readers = db->options.threads != 0 ? db->options.threads : cores;
    TRY(open_pool(db, "entail-write", cores, SPARE_THREADS, false, &db->writers));
    TRY(open_pool(db, "entail-read", readers, SPARE_THREADS, true, &db->readers));
    TRY(open_pool(db, "entail-view", cores, SPARE_THREADS, true, &db->background));
    TRY(open_pool(db, "entail-command", cores, SPARE_COMMAND_THREADS, false, &db->commands));
    return open_pool(db, "entail-upkeep", UPKEEP_THREADS, 0, true, &db->upkeep);
}

static Status ensure_graph(Db *db, const char *name, Error *err) {
    Graph *graph = NULL;
    if (db_has_graph(db, name)) return ENTAIL_OK;
    /* The server cannot do without these, however many others there are. */
    size_t max_graphs = db->options.max_graphs;
    db->options.max_graphs = 0;
    Status status = graph_create(db, name, NULL, &graph, err);
    db->options.max_graphs = max_graphs;
    graph_release(graph);
    return status;
}

static Status start(Db *db, Error *err) {
    TRY(graph_check_name(db->options.default_graph, err));
    TRY(open_pools(db));
    if (db->options.remote_log != NULL) {
        TRY(db_recover(db, "the shared log", true, err));
        if (db_has_graph(db, INTERNAL_GRAPH) && db_has_graph(db, db->options.default_graph))
            return housekeeper_start(db);
        return error_set(err, ENTAIL_VALIDATION,
                         "the cluster has no graph '%s', which is this node's default_knowledge_graph",
                         db->options.default_graph);
    }
    db->residents.may_unload = db->options.data_dir != NULL;
    if (db->options.data_dir != NULL) TRY(db_recover(db, db->options.data_dir, true, err));
    TRY(residents_open(db, err));
    TRY(ensure_graph(db, INTERNAL_GRAPH, err));
    TRY(ensure_graph(db, db->options.default_graph, err));
    for (size_t i = 0; i < db->graphs.count; i++) TRY(expiry_catch_up(db->graphs.items[i], err));
    return housekeeper_start(db);
}

Status db_open(const DbOptions *options, Db **out, Error *err) {
    Db *db = NULL;
    TRY(db_new(options, &db));
    Status status = start(db, err);
    db->started = true;
    if (status == ENTAIL_OK)
        *out = db;
    else
        db_close(db);
    return status;
}

void db_close(Db *db) {
    if (db == NULL) return;
    housekeeper_stop(db);
    pthread_mutex_lock(&db->lock);
    /* A checkpoint that began with the graphs gone would hold none of them. */
    while (db->checkpoint_is_queued || db->residents.task_is_queued)
        pthread_cond_wait(&db->work_ended, &db->lock);
    pthread_mutex_unlock(&db->lock);
    while (db->graphs.count > 0) graph_unlist(db->graphs.items[db->graphs.count - 1]);
    pthread_mutex_lock(&db->lock);
    while (db->live_graphs > 0) pthread_cond_wait(&db->work_ended, &db->lock);
    pthread_mutex_unlock(&db->lock);
    Pool *pools[] = {db->commands, db->readers, db->background, db->writers, db->upkeep};
    for (size_t i = 0; i < COUNT_OF(pools); i++) pool_close(pools[i]);
    dir_close(&db->residents.dir);
    log_close(db->log);
    LIST_FREE(&db->memory, db->graphs);
    arena_free(&db->texts);
    pthread_mutex_t *mutexes[] = {&db->reserve_lock, &db->admin, &db->lock, &db->checkpoint_lock,
                                  &db->backlog.lock};
    for (size_t i = 0; i < COUNT_OF(mutexes); i++) pthread_mutex_destroy(mutexes[i]);
    pthread_cond_destroy(&db->work_ended);
    db->options.env->release(db->options.env, db, sizeof *db);
}

Memory *db_memory(Db *db) { return &db->memory; }

Memory *db_request_memory(Db *db) { return &db->query_memory; }

bool db_has_graph(Db *db, const char *name) {
    Graph *graph = graph_find(db, name);
    graph_release(graph);
    return graph != NULL;
}

Status db_visit_catalog(Db *db, const char *name, void (*visit)(void *context, const Catalog *catalog),
                        void *context) {
    Graph *graph = graph_find(db, name);
    if (graph == NULL) return ENTAIL_OK;
    Status status = residence_load(graph, &(Error){{0}});
    if (status == ENTAIL_OK) {
        Snapshot *snapshot = store_pin(&graph->store);
        visit(context, snapshot->catalog);
        snapshot_release(snapshot);
    }
    graph_release(graph);
    return status;
}

void db_warn(const Db *db, const char *format, ...) {
    if (db->options.listener.warn == NULL) return;
    char message[2 * ERROR_MESSAGE_BYTES];
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    db->options.listener.warn(db->options.listener.context, message);
}

void db_notify(const Db *db, const Graph *graph, Change change) {
    change.graph = graph->name;
    /* What is there from the start is no news. */
    if (db->started && db->options.listener.changed != NULL && !graph->internal)
        db->options.listener.changed(db->options.listener.context, &change);
}

Status db_status_when_log_is_down(const Db *db) {
    return db->options.remote_log != NULL ? ENTAIL_OVERLOADED : ENTAIL_READ_ONLY;
}

Status db_log(Db *db, const Bytes *records, size_t count, Error *err) {
    if (db->log == NULL) return ENTAIL_OK;
    /* The more writers wait for the log together, the fewer syncs there are. */
    if (db->options.sync_each_commit) pool_leave_seat();
    return log_commit(db->log, records, count, db->options.sync_each_commit, err);
}

/* The caller holds the lock. It is synced in every mode, since a revision is told to clients before its
 * commit may be. */
static Status reserve_up_to(Db *db, uint64_t revision, Error *err) {
    if (revision <= db->reserved_revision) return ENTAIL_OK;
    Buffer record FREED_BY(buffer_free) = buffer_make(&db->memory);
    record_reserve(&record, revision + REVISIONS_PER_BLOCK);
    Bytes bytes = buffer_bytes(&record);
    Status status = buffer_status(&record);
    if (status == ENTAIL_OK && db->log != NULL) status = log_commit(db->log, &bytes, 1, true, err);
    if (status == ENTAIL_OK) db->reserved_revision = revision + REVISIONS_PER_BLOCK;
    return status == ENTAIL_OUTCOME_UNKNOWN ? db_status_when_log_is_down(db) : status;
}

Status db_next_revision(Db *db, uint64_t *revision, Error *err) {
    *revision = atomic_fetch_add(&db->revision, 1) + 1;
    if (*revision <= db->reserved_revision) return ENTAIL_OK;
    pthread_mutex_lock(&db->reserve_lock);
    Status status = reserve_up_to(db, *revision, err);
    pthread_mutex_unlock(&db->reserve_lock);
    return status;
}

static void count_warm_rows(void *rows, const Root *root) {
    *(uint64_t *)rows += root->slot == 0 ? root->tree.count : 0;
}

static void add_counts(GraphStats *stats, GraphCounts counts) {
    stats->relations = counts.relations;
    stats->rules = counts.rules;
    stats->facts = counts.facts;
}

static GraphStats stats_of(Graph *graph) {
    if (!graph_is_loaded(graph)) {
        GraphStats stats = {graph->name, .sessions = graph->sessions};
        add_counts(&stats, graph->residence.counts);
        return stats;
    }
    ViewStats views = views_stats(graph->views);
    GraphStats stats = {graph->name,
                        .sessions = graph->sessions,
                        .subscriptions = views.subscriptions,
                        .views = views.views,
                        .lagging_views = views.lagging,
                        .steps = graph->store.steps,
                        .bytes = memory_used(&graph->memory),
                        .is_loaded = true};
    if (views.lagging > 0)
        stats.view_lag_ms = (uint64_t)(db_now_us(graph->db) - views.behind_since_us) / 1000;
    Snapshot *snapshot = store_pin(&graph->store);
    GraphState state = graph_state_of(graph->id, snapshot);
    add_counts(&stats, graph_state_count(&state));
    roots_each(&snapshot->source.warm, count_warm_rows, &stats.warm_rows);
    snapshot_release(snapshot);
    return stats;
}

void db_stats(Db *db, DbStats *out, void (*visit)(void *context, const GraphStats *graph), void *context) {
    *out = (DbStats){
        .queries = db->queries,
        .view_evaluations = db->view_evaluations,
        .log_bytes = db->log != NULL ? log_bytes(db->log) : 0,
        .query_bytes = memory_used(&db->query_memory),
        .sessions = db->sessions,
        .dirty_sessions = db->dirty_sessions,
        .session_facts = db->session_facts,
        .session_rules = db->session_rules,
        .read_only = db->log != NULL && log_is_read_only(db->log),
        .unwritable = db->log != NULL && log_is_unwritable(db->log),
        .log_waiting_us = db->log != NULL ? log_waiting_us(db->log) : 0,
    };
    for (Graph *graph = visit != NULL ? graph_next(db, NULL) : NULL; graph != NULL;
         graph = graph_next(db, graph)) {
        GraphStats stats = stats_of(graph);
        visit(context, &stats);
    }
}
