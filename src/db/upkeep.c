/* What no request asks for: syncing on a timer, checkpoints, ticks of the clock, and reclaiming interned
 * values. */
#include <time.h>

#include "db/graph.h"
#include "eval/circuit.h"

enum {
    ROUND_MS = 50,
    CHECKPOINT_RETRY_US = 1000000,
    /* Marking reads every row, so the garbage has to be worth that. */
    COLLECTION_FLOOR_BYTES = 256 * 1024,
    ROW_BYTES_PER_GARBAGE_BYTE = 32,
};

/* Other indexes repeat these rows. Their branches may name values that are gone, but compare them only as
 * words. */
static void mark_table(void *interner, const Root *root) {
    if (slot_is_original(root->slot)) tree_mark_values(&root->tree, interner);
}

static void collect(Task *task) {
    Graph *graph = CONTAINER_OF(task, Graph, collect);
    Interner *interner = graph->store.interner;
    if (!graph->marked) {
        roots_each(&graph->collected->source.facts, mark_table, interner);
        roots_each(&graph->collected->source.warm, mark_table, interner);
        graph->marked = true;
    }
    bool all_earlier_work_ended = snapshot_is_oldest(graph->collected);
    if (all_earlier_work_ended) {
        snapshot_release(graph->collected);
        graph->collected = NULL;
        interner_sweep(interner);
    }
    atomic_store(&graph->collection, all_earlier_work_ended ? COLLECTION_NONE : COLLECTION_WAITING);
    graph_release(graph);
}

static void submit_collection(Graph *graph) {
    atomic_store(&graph->collection, COLLECTION_RUNNING);
    graph_hold(graph)->collect.run = collect;
    pool_submit(graph->db->upkeep, &graph->collect);
}

bool collection_is_due(Graph *graph) {
    size_t floor_bytes =
        COLLECTION_FLOOR_BYTES + memory_used(&graph->store.nodes) / ROW_BYTES_PER_GARBAGE_BYTE;
    return atomic_load(&graph->collection) == COLLECTION_NONE &&
           interner_wants_collection(graph->store.interner, floor_bytes);
}

void collection_start(Graph *graph, Snapshot *snapshot) {
    graph->collected = snapshot_pin(snapshot);
    graph->marked = false;
    submit_collection(graph);
}

static void look_after(Graph *graph, int64_t now_us) {
    ViewStats stats = views_stats(graph->views);
    int64_t tick_us = graph->db->options.clock_tick_ms * 1000;
    if (stats.clock_readers == 0) graph->last_tick_us = now_us;
    if (tick_us != 0 && now_us - graph->last_tick_us >= tick_us) {
        graph->last_tick_us = now_us;
        writer_want_tick(graph);
    }
    if (atomic_load(&graph->collection) == COLLECTION_WAITING) submit_collection(graph);
    if (stats.waiting > 0 || collection_is_due(graph) || habits_are_due(&graph->habits))
        writer_want_turn(graph); /* Those that wait have deadlines. */
}

static void write_checkpoint(Task *task) {
    Db *db = CONTAINER_OF(task, Db, checkpoint);
    Error err = {{0}};
    Status status = checkpoint_now(db, &err);
    if (status != ENTAIL_OK)
        db_warn(db, "A checkpoint failed and will be tried again; nothing is lost: %s",
                error_message(&err, status));
    pthread_mutex_lock(&db->lock);
    atomic_store(&db->checkpoint_is_queued, false);
    pthread_cond_broadcast(&db->work_ended);
    pthread_mutex_unlock(&db->lock);
}

static void look_after_log(Db *db, int64_t now_us) {
    if (db->log == NULL || log_is_read_only(db->log)) return;
    Error err = {{0}};
    Status status = db->options.sync_each_commit ? ENTAIL_OK : log_sync(db->log, &err);
    if (status != ENTAIL_OK) db_warn(db, "Syncing the log failed: %s", error_message(&err, status));
    /* Waiting for as much log as checkpoint keeps the writing in proportion to the commits, however large the
     * data. */
    uint64_t bytes = log_bytes(db->log);
    if (db->options.checkpoint_bytes == 0 || bytes < db->options.checkpoint_bytes ||
        bytes < log_checkpoint_bytes(db->log))
        return;
    if (now_us < db->next_checkpoint_us || atomic_exchange(&db->checkpoint_is_queued, true)) return;
    db->next_checkpoint_us = now_us + CHECKPOINT_RETRY_US;
    db->checkpoint.run = write_checkpoint;
    pool_submit(db->upkeep, &db->checkpoint);
}

static void *keep_house(void *argument) {
    Db *db = argument;
    (void)pthread_setname_np(pthread_self(), "entail-timer");
    pthread_mutex_lock(&db->lock);
    while (!db->closing) {
        /* Only the pause is taken from the machine. What is due is judged by the Env's clock. */
        struct timespec until;
        clock_gettime(CLOCK_MONOTONIC, &until);
        until.tv_nsec += ROUND_MS * 1000000L;
        until.tv_sec += until.tv_nsec / 1000000000;
        until.tv_nsec %= 1000000000;
        pthread_cond_timedwait(&db->closing_changed, &db->lock, &until);
        if (db->closing) break;
        int64_t now_us = db_now_us(db);
        for (size_t i = 0; i < db->graphs.count; i++) look_after(db->graphs.items[i], now_us);
        pthread_mutex_unlock(&db->lock);
        look_after_log(db, now_us);
        pthread_mutex_lock(&db->lock);
    }
    pthread_mutex_unlock(&db->lock);
    return NULL;
}

Status housekeeper_start(Db *db) {
    pthread_condattr_t attributes;
    pthread_condattr_init(&attributes);
    pthread_condattr_setclock(&attributes, CLOCK_MONOTONIC);
    pthread_cond_init(&db->closing_changed, &attributes);
    pthread_condattr_destroy(&attributes);
    db->has_housekeeper = pthread_create(&db->housekeeper, NULL, keep_house, db) == 0;
    return db->has_housekeeper ? ENTAIL_OK : ENTAIL_NO_MEMORY;
}

void housekeeper_stop(Db *db) {
    if (!db->has_housekeeper) return;
    pthread_mutex_lock(&db->lock);
    db->closing = true;
    pthread_cond_signal(&db->closing_changed);
    pthread_mutex_unlock(&db->lock);
    pthread_join(db->housekeeper, NULL);
    pthread_cond_destroy(&db->closing_changed);
}
