#include <stdio.h>

#include "catalog/dependencies.h"
#include "source/registry.h"
#include "store/cursor.h"

enum {
    ROUND_NS = 100000000,
    COMMAND_THREADS = 8,
    ASK_PAUSE_US = 4000,
    /* Apart, so that a lag near the limit does not make the verdict flap. */
    STALE_MS = 1000,
    CAUGHT_UP_MS = 500,
};

#define EACH_ENTRY(entry, sources) LIST_EACH(entry, &(sources)->entries, SourceEntry, link)

static bool is_of_graph(const SourceEntry *entry, const char *graph) {
    return !entry->is_gone && !entry->worker.graph->dropped && strcmp(entry->worker.graph->name, graph) == 0;
}

SourceEntry *registry_find(const Sources *sources, const char *graph, const char *name) {
    EACH_ENTRY(entry, sources)
    if (is_of_graph(entry, graph) && strcmp(entry->worker.name, name) == 0) return entry;
    return NULL;
}

static Status add_entry(Sources *sources, Graph *graph, Bytes name) {
    Worker worker = {graph, .listener = &sources->listener};
    (void)snprintf(worker.name, sizeof worker.name, "%.*s", BYTES_ARG(name));
    if (registry_find(sources, graph->name, worker.name) != NULL) return ENTAIL_OK;
    SourceEntry *entry = MEMORY_NEW(&sources->db->memory, SourceEntry);
    TRY_ALLOC(entry);
    *entry = (SourceEntry){.worker = worker, .health.is_stale = true};
    Status status = worker_init(&entry->worker);
    if (status != ENTAIL_OK) {
        MEMORY_DELETE(&sources->db->memory, entry);
        return status;
    }
    graph_hold(graph);
    pthread_mutex_lock(&sources->lock);
    list_append(&sources->entries, &entry->link);
    sources->count++;
    pthread_mutex_unlock(&sources->lock);
    return ENTAIL_OK;
}

static void remove_entry(Sources *sources, SourceEntry *entry) {
    pthread_mutex_lock(&sources->lock);
    list_remove(&entry->link);
    sources->count--;
    pthread_mutex_unlock(&sources->lock);
    (void)!source_write_finish(&entry->health_write, &(Error){{0}});
    worker_free(&entry->worker);
    catalog_release(entry->catalog);
    graph_release(entry->worker.graph);
    MEMORY_DELETE(&sources->db->memory, entry);
}

/* A follower is not told of a new definition, so in a cluster the search never ends. */
static void search_graphs(Sources *sources) {
    Db *db = sources->db;
    sources->must_search = db->options.remote_log != NULL;
    for (Graph *graph = graph_next(db, NULL); graph != NULL; graph = graph_next(db, graph)) {
        if (!graph_is_loaded(graph) && !graph->residence.counts.has_source) continue;
        if (residence_load(graph, &(Error){{0}}) != ENTAIL_OK) {
            sources->must_search = true;
            continue;
        }
        Snapshot *snapshot = store_pin(&graph->store);
        Tree definitions = stored_definitions(sources_in_snapshot(snapshot));
        EACH_ROW(row, &definitions)
            sources->must_search |=
                add_entry(sources, graph, datum_content(value_datum(row[0]))) != ENTAIL_OK;
        snapshot_release(snapshot);
    }
}

void registry_reconcile(Sources *sources) {
    if (sources->must_search) search_graphs(sources);
    bool may_write = !db_is_following(sources->db) && !sources->is_stopping;
    EACH_ENTRY(entry, sources) {
        Worker *worker = &entry->worker;
        pthread_mutex_lock(&sources->lock);
        entry->is_gone |=
            worker->graph->dropped || !source_read_position(worker->graph, worker->name, &(Lsn){0});
        bool is_writing = entry->health_write.is_started && !entry->health_write.has_ended;
        pthread_mutex_unlock(&sources->lock);
        bool should_run = may_write && !entry->is_gone;
        if (worker->has_thread && !should_run) worker_interrupt(worker);
        if (worker->has_thread && worker->has_ended) worker_stop(worker);
        if (worker->has_thread) continue;
        if (should_run) (void)!worker_start(worker); /* Or the next round tries again. */
        if (entry->is_gone && !is_writing) remove_entry(sources, entry);
    }
}

static Status write_health(void *context, Transaction *transaction, Error *err) {
    const SourceEntry *entry = context;
    if (!stored_position(sources_in_transaction(transaction), entry->worker.name, &(Lsn){0}))
        return ENTAIL_OK;
    return store_health(transaction, entry->worker.name, entry->written, err);
}

/* The stored lag is in whole seconds, and 0 unless it is stale, so a healthy source commits nothing for it.
 */
static void store_if_changed(SourceEntry *entry, SourceHealth health, SourceHealth stored) {
    SourceWrite *write = &entry->health_write;
    health.lag_ms = health.is_stale ? health.lag_ms / 1000 * 1000 : 0;
    if (write->is_started) {
        if (write->has_ended)
            (void)!source_write_finish(write, &(Error){{0}}); /* A later round tries again. */
    } else if (health.state != stored.state || health.is_stale != stored.is_stale ||
               health.lag_ms != stored.lag_ms) {
        entry->written = health;
        *write = (SourceWrite){entry->worker.graph, write_health, .context = entry};
        source_write_start(write);
    }
}

/* A source counts as current only once that is stored too. That commit follows the deltas of its rows. */
static SourceHealth judge(Sources *sources, SourceEntry *entry, const Snapshot *snapshot) {
    SourceHealth stored = {SOURCE_CONNECTING, .is_stale = true};
    (void)stored_health(sources_in_snapshot(snapshot), entry->worker.name, &stored);
    if (db_is_following(sources->db)) {
        entry->worker.current_as_of_us = db_now_us(sources->db) - stored.lag_ms * 1000;
        return stored;
    }
    SourceHealth health = {worker_progress(&entry->worker).state,
                           .lag_ms = (db_now_us(sources->db) - entry->worker.current_as_of_us) / 1000};
    health.is_stale = health.state != SOURCE_FOLLOWING ||
                      health.lag_ms >= (entry->health.is_stale ? CAUGHT_UP_MS : STALE_MS);
    if (!sources->is_stopping) store_if_changed(entry, health, stored);
    health.is_stale |= stored.is_stale;
    return health;
}

/* Returns whether there are any. */
static bool judge_all(Sources *sources) {
    size_t stale_count = 0;
    bool changed = false;
    pthread_mutex_lock(&sources->lock);
    EACH_ENTRY(entry, sources) {
        if (entry->is_gone) continue;
        Snapshot *snapshot = store_pin(&entry->worker.graph->store);
        entry->health = judge(sources, entry, snapshot);
        Catalog *catalog = entry->health.is_stale ? catalog_hold(snapshot->catalog) : NULL;
        snapshot_release(snapshot);
        changed |= catalog != entry->catalog;
        catalog_release(entry->catalog);
        entry->catalog = catalog;
        stale_count += catalog != NULL;
    }
    if (atomic_exchange(&sources->stale_count, stale_count) != stale_count || changed)
        sources->staleness_version++;
    bool has_entries = sources->count > 0;
    pthread_mutex_unlock(&sources->lock);
    return has_entries;
}

static void *supervise(void *context) {
    Sources *sources = context;
    pthread_setname_np(pthread_self(), "entail-sources");
    for (bool is_last = false; !is_last;) {
        bool is_busy = true;
        is_last = sources->is_stopping;
        /* A command may hold the lock for as long as Postgres takes to answer. */
        if (pthread_mutex_trylock(&sources->change_lock) == 0) {
            registry_reconcile(sources);
            is_busy = sources->must_search;
            pthread_mutex_unlock(&sources->change_lock);
        }
        if (judge_all(sources) || is_busy) {
            struct timespec until;
            clock_gettime(CLOCK_MONOTONIC, &until);
            until.tv_sec += (until.tv_nsec + ROUND_NS) / 1000000000;
            until.tv_nsec = (until.tv_nsec + ROUND_NS) % 1000000000;
            if (!is_last) (void)sem_clockwait(&sources->supervisor_wanted, CLOCK_MONOTONIC, &until);
        } else if (!is_last) {
            (void)sem_wait(&sources->supervisor_wanted);
        }
    }
    return NULL;
}

Status sources_open(Db *db, SourcesListener listener, Sources **out) {
    Sources *sources = *out = MEMORY_NEW(&db->memory, Sources);
    TRY_ALLOC(sources);
    *sources = (Sources){db, listener, .must_search = true};
    pthread_mutex_init(&sources->change_lock, NULL);
    pthread_mutex_init(&sources->lock, NULL);
    sem_init(&sources->supervisor_wanted, 0, 0);
    TRY(pool_open(&db->memory, "entail-source", COMMAND_THREADS, &sources->commands));
    /* So that the first client already finds them stale. */
    search_graphs(sources);
    (void)judge_all(sources);
    EACH_ENTRY(entry, sources)(void) !source_write_finish(&entry->health_write, &(Error){{0}});
    sources->has_supervisor = thread_start(&sources->supervisor, supervise, sources);
    return sources->has_supervisor ? ENTAIL_OK : ENTAIL_NO_MEMORY;
}

void sources_stop(Sources *sources) {
    if (sources == NULL) return;
    sources->is_stopping = true;
    sem_post(&sources->supervisor_wanted);
}

void sources_close(Sources *sources) {
    if (sources == NULL) return;
    sources_stop(sources);
    pool_close(sources->commands);
    if (sources->has_supervisor) pthread_join(sources->supervisor, NULL);
    EACH_ENTRY(entry, sources) worker_interrupt(&entry->worker);
    EACH_ENTRY(entry, sources) remove_entry(sources, entry);
    sem_destroy(&sources->supervisor_wanted);
    pthread_mutex_destroy(&sources->lock);
    pthread_mutex_destroy(&sources->change_lock);
    MEMORY_DELETE(&sources->db->memory, sources);
}

void sources_each(Sources *sources, void (*visit)(void *context, const SourceReport *report), void *context) {
    pthread_mutex_lock(&sources->lock);
    EACH_ENTRY(entry, sources) {
        if (entry->is_gone) continue;
        WorkerProgress progress = worker_progress(&entry->worker);
        SourceReport report = {entry->worker.graph->name, entry->worker.name,
                               progress.detail.message,   entry->health,
                               progress.retained_bytes,   progress.copies};
        if (!db_is_following(sources->db))
            report.health.state = progress.state; /* It must go with the detail. */
        report.health.is_stale |= report.health.state != SOURCE_FOLLOWING;
        visit(context, &report);
    }
    pthread_mutex_unlock(&sources->lock);
}

void sources_hurry(Sources *sources, const char *graph) {
    bool follows = db_is_following(sources->db), asks = false;
    int64_t now_us = db_now_us(sources->db);
    pthread_mutex_lock(&sources->lock);
    EACH_ENTRY(entry, sources) {
        if (!is_of_graph(entry, graph)) continue;
        if (!follows) worker_hurry(&entry->worker);
        if (!follows || now_us - entry->asked_us < ASK_PAUSE_US) continue;
        entry->asked_us = now_us;
        asks = true;
    }
    pthread_mutex_unlock(&sources->lock);
    if (asks) sources->listener.ask_leader(sources->listener.context, graph);
}

Status sources_reached(Sources *sources, const char *graph, const char *name, Lsn position, bool *reached,
                       Error *err) {
    Graph *found = graph_find(sources->db, graph);
    Lsn stored = 0;
    bool exists = found != NULL && graph_is_loaded(found) && source_read_position(found, name, &stored);
    graph_release(found);
    if (!exists)
        return error_set(err, ENTAIL_NOT_FOUND, "wait_for names '%s', which is no source of '%s'", name,
                         graph);
    *reached = stored != 0 && stored >= position;
    if (!*reached) sources_hurry(sources, graph);
    return ENTAIL_OK;
}

static Status reads_source(const SourceEntry *entry, const Names *relations, Memory *memory, bool *reads) {
    Arena arena FREED_BY(arena_free) = arena_make(memory);
    Descent descent;
    TRY(descent_begin(&descent, entry->catalog, &arena));
    for (size_t i = 0; i < relations->count; i++) TRY(descent_add(&descent, relations->items[i]));
    while (!*reads && descent.pending.count > 0) {
        const Relation *relation = descent.pending.items[--descent.pending.count];
        const char *source = relation_source(relation);
        *reads = source != NULL && strcmp(source, entry->worker.name) == 0;
        TRY(descent_add_reads(&descent, relation, false, "", &(bool){false}));
    }
    return ENTAIL_OK;
}

bool sources_are_stale(Sources *sources, const char *graph, const Names *relations) {
    bool is_stale = false;
    if (sources->stale_count == 0) return false;
    pthread_mutex_lock(&sources->lock);
    EACH_ENTRY(entry, sources)
    if (!is_stale && entry->catalog != NULL && is_of_graph(entry, graph) &&
        reads_source(entry, relations, &sources->db->memory, &is_stale) != ENTAIL_OK)
        is_stale = true;
    pthread_mutex_unlock(&sources->lock);
    return is_stale;
}

uint64_t sources_staleness_version(const Sources *sources) { return sources->staleness_version; }
