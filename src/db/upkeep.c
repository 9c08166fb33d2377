/* What no request asks for: syncing on a timer, checkpoints, ticks of the clock, expiry, and reclaiming
 * interned values. */
#include <time.h>

#include "db/graph.h"
#include "db/replica.h"

enum {
    ROUND_MS = 50,
    ROUND_US = ROUND_MS * 1000,
    /* Each tick is a logged commit, so rows that are due close together share one. */
    LEAST_TICK_GAP_US = 4000,
    CHECKPOINT_RETRY_US = 1000000,
};

static int64_t lesser(int64_t a, int64_t b) { return a < b ? a : b; }

/* Only pauses are taken from the machine. What is due is judged by the Env's clocks. */
static int64_t machine_us(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1000000 + now.tv_nsec / 1000;
}

static void ask_for_tick(Graph *graph) {
    const DbListener *listener = &graph->db->options.listener;
    graph->clock.asked_us = machine_us();
    if (!db_is_following(graph->db))
        writer_want_tick(graph);
    else if (listener->tick_wanted != NULL)
        listener->tick_wanted(listener->context, graph->name);
}

/* Each of these three gives the time until it is next needed, or a round if that is less. */
static int64_t keep_ticking(Graph *graph, int64_t now_us) {
    int64_t tick_us = graph->db->options.clock_tick_ms * 1000;
    int64_t *next_us = &graph->clock.next_beat_us;
    if (*next_us == 0) return ROUND_US;
    if (now_us >= *next_us) {
        /* They keep their beat, and those that were missed are not made up for. */
        *next_us += ((now_us - *next_us) / tick_us + 1) * tick_us;
        graph->clock.beat_is_due = true;
        ask_for_tick(graph);
    }
    return lesser(*next_us - now_us, ROUND_US);
}

static int64_t check_views_due(Graph *graph, int64_t now_ms) {
    int64_t due_ms = graph->clock.due_ms;
    if (due_ms > now_ms) return (lesser(due_ms, now_ms + ROUND_MS) - now_ms) * 1000;
    int64_t early_us = graph->clock.asked_us + LEAST_TICK_GAP_US - machine_us();
    if (early_us > 0) return early_us;
    ask_for_tick(graph);
    return ROUND_US; /* The turn that takes the tick sets the next time. */
}

static int64_t check_alarm(Graph *graph, int64_t now_ms) {
    int64_t alarm_ms = atomic_load(&graph->expiry.alarm_ms);
    if (alarm_ms > now_ms) return (lesser(alarm_ms, now_ms + ROUND_MS) - now_ms) * 1000;
    expiry_poll(graph);
    return ROUND_US; /* The sweep sets the alarm again. */
}

static void do_graph_upkeep(Graph *graph, int64_t now_us) {
    ViewStats stats = views_stats(graph->views);
    int64_t tick_us = graph->db->options.clock_tick_ms * 1000;
    /* A view that lags cannot tell when its next row is due. */
    bool needs_beat = stats.ticking > 0 || (stats.exactly_timed > 0 && stats.lagging > 0);
    if (!needs_beat || tick_us == 0)
        graph->clock.next_beat_us = 0;
    else if (graph->clock.next_beat_us == 0)
        graph->clock.next_beat_us = now_us + tick_us;
    collection_resume(graph);
    capacity_recount_views(graph);
    if (stats.waiting > 0 || graph->writer.has_postponed ||
        (stats.retry_at_us != 0 && now_us >= stats.retry_at_us) || collection_is_due(graph) ||
        hot_queries_are_due(&graph->hot_queries))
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

static void do_log_upkeep(Db *db, int64_t now_us) {
    if (db->log == NULL || log_is_read_only(db->log) || log_is_following(db->log)) return;
    log_probe(db->log);
    Error err = {{0}};
    Status status = db->options.sync_each_commit ? ENTAIL_OK : log_sync(db->log, &err);
    if (status != ENTAIL_OK) db_warn(db, "Syncing the log failed: %s", error_message(&err, status));
    /* It waits until the log is as large as the checkpoint, so that its cost follows the commits. */
    uint64_t bytes = log_bytes(db->log);
    if (db->options.checkpoint_bytes == 0 || bytes < db->options.checkpoint_bytes ||
        bytes < log_checkpoint_bytes(db->log))
        return;
    if (now_us < db->next_checkpoint_us || atomic_exchange(&db->checkpoint_is_queued, true)) return;
    db->next_checkpoint_us = now_us + CHECKPOINT_RETRY_US;
    db->checkpoint.run = write_checkpoint;
    pool_submit(db->upkeep, &db->checkpoint);
}

/* The lock is held, and stays so until the pause, so that no signal of a new alarm is lost. */
static int64_t keep_time(Db *db) {
    int64_t now_us = db_now_us(db);
    int64_t now_ms = db_wall_ms(db);
    int64_t pause_us = ROUND_US;
    for (size_t i = 0; i < db->graphs.count; i++) {
        Graph *graph = db->graphs.items[i];
        if (graph_is_loaded(graph)) {
            pause_us = lesser(pause_us, keep_ticking(graph, now_us));
            pause_us = lesser(pause_us, check_views_due(graph, now_ms));
        }
        pause_us = lesser(pause_us, check_alarm(graph, now_ms));
    }
    return pause_us;
}

static void *run_housekeeper(void *argument) {
    Db *db = argument;
    (void)pthread_setname_np(pthread_self(), "entail-timer");
    int64_t next_round_us = machine_us() + ROUND_US;
    pthread_mutex_lock(&db->lock);
    while (!db->closing) {
        int64_t until_us = lesser(machine_us() + keep_time(db), next_round_us);
        pthread_cond_timedwait(&db->housekeeper_wanted, &db->lock,
                               &(struct timespec){until_us / 1000000, until_us % 1000000 * 1000});
        if (db->closing || machine_us() < next_round_us) continue;
        (void)keep_time(db); /* First, since syncing the log may take a while. */
        int64_t now_us = db_now_us(db);
        residents_review(db, now_us);
        for (size_t i = 0; i < db->graphs.count; i++)
            if (graph_is_loaded(db->graphs.items[i])) do_graph_upkeep(db->graphs.items[i], now_us);
        pthread_mutex_unlock(&db->lock);
        do_log_upkeep(db, now_us);
        pthread_mutex_lock(&db->lock);
        next_round_us = machine_us() + ROUND_US;
    }
    pthread_mutex_unlock(&db->lock);
    return NULL;
}

void housekeeper_expect(Db *db, int64_t alarm_ms) {
    if (alarm_ms > db_wall_ms(db) + ROUND_MS) return; /* It looks again before then. */
    pthread_mutex_lock(&db->lock);
    if (db->has_housekeeper && !db->closing) pthread_cond_signal(&db->housekeeper_wanted);
    pthread_mutex_unlock(&db->lock);
}

Status housekeeper_start(Db *db) {
    pthread_condattr_t attributes;
    pthread_condattr_init(&attributes);
    pthread_condattr_setclock(&attributes, CLOCK_MONOTONIC);
    pthread_cond_init(&db->housekeeper_wanted, &attributes);
    pthread_condattr_destroy(&attributes);
    pthread_mutex_lock(&db->lock);
    db->has_housekeeper = thread_start(&db->housekeeper, run_housekeeper, db);
    pthread_mutex_unlock(&db->lock);
    return db->has_housekeeper ? ENTAIL_OK : ENTAIL_NO_MEMORY;
}

void housekeeper_stop(Db *db) {
    if (!db->has_housekeeper) return;
    pthread_mutex_lock(&db->lock);
    db->closing = true;
    pthread_cond_signal(&db->housekeeper_wanted);
    pthread_mutex_unlock(&db->lock);
    pthread_join(db->housekeeper, NULL);
    pthread_cond_destroy(&db->housekeeper_wanted);
}
