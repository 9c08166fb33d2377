/* Deletes rows when their time comes.
 *
 * A graph has an alarm, which is never later than its next expiry. When it has rung, a sweep joins the
 * writer's queue: an ordinary request, whose one statement deletes what is due and sets the alarm anew. So an
 * expiry is logged, notified and pushed as any delete is, and rows that wait cost nothing. */
#include <inttypes.h>

#include "db/floats.h"
#include "db/replica.h"
#include "db/write_keyed.h"
#include "store/cursor.h"

enum {
    /* A few milliseconds of work. When more is due, the writes that wait go between the sweeps. */
    ROWS_PER_SWEEP = 2048,
    ROWS_PER_SWEEP_AT_START = 128 * 1024,
    RETRY_MS = 250,
};

struct Sweep {
    Session session; /* Not counted among users' sessions. It holds the graph. */
    Statement statement;
    Program program;
    uint64_t most_rows;
    bool converts;
};

/* From here on a write needs another sweep ahead of it, since this one's reading of the clock may be older.
 */
static void leave_queue(Sweep *sweep) {
    Expiry *expiry = &sweep->session.graph->expiry;
    pthread_mutex_lock(&expiry->lock);
    if (expiry->queued == sweep) expiry->queued = NULL;
    pthread_mutex_unlock(&expiry->lock);
}

static void set_alarm(Graph *graph, int64_t time_ms) {
    atomic_store(&graph->expiry.alarm_ms, time_ms);
    housekeeper_expect(graph->db, time_ms);
}

void expiry_expect(Graph *graph, int64_t time_ms) {
    if (time_ms < atomic_load(&graph->expiry.alarm_ms)) set_alarm(graph, time_ms);
}

static int64_t next_expiry(const Ledger *ledger, const Catalog *catalog) {
    int64_t soonest_ms = EXPIRES_NEVER;
    for (size_t i = 0; i < catalog->relations.count; i++) {
        int64_t time_ms = relation_next_expiry(ledger, catalog->relations.items[i]);
        if (time_ms < soonest_ms) soonest_ms = time_ms;
    }
    return soonest_ms;
}

static Status convert_floats(Transaction *transaction) {
    for (size_t i = 0; i < transaction->catalog->relations.count; i++) {
        const Relation *relation = transaction->catalog->relations.items[i];
        uint64_t left = 0;
        TRY(floats_convert_stored(transaction, relation, false, &left));
        if (left > 0)
            db_warn(transaction->graph->db,
                    "%" PRIu64 " row(s) of '%s' in '%s' keep an int or -0.0 in their key, since another row "
                    "has the equal float as its key.",
                    left, relation->name, transaction->graph->name);
    }
    return ENTAIL_OK;
}

/* The relations that have rows due share the sweep evenly, so that a flood in one delays no other. */
Status expiry_sweep(Transaction *transaction) {
    Sweep *sweep = transaction->run->sweep;
    const Catalog *catalog = transaction->catalog;
    leave_queue(sweep);
    sweep->converts = atomic_exchange(&transaction->graph->has_unconverted_floats, false);
    if (sweep->converts) TRY(convert_floats(transaction));
    int64_t now_ms = db_wall_ms(transaction->run->db);
    uint64_t sharers = 0;
    for (size_t i = 0; i < catalog->relations.count; i++)
        sharers += relation_next_expiry(transaction->ledger, catalog->relations.items[i]) <= now_ms;
    for (size_t i = 0; sharers > 0 && i < catalog->relations.count; i++)
        TRY(delete_expired(transaction, catalog->relations.items[i], now_ms, sweep->most_rows / sharers + 1,
                           &(Written){0}));
    set_alarm(transaction->graph, next_expiry(transaction->ledger, catalog));
    return ENTAIL_OK;
}

static Run *sweep_new(Graph *graph, uint64_t most_rows) {
    Db *db = graph->db;
    Sweep *sweep = MEMORY_NEW(&db->memory, Sweep);
    if (sweep == NULL) return NULL;
    *sweep = (Sweep){{.db = db, .graph = graph, .holders = 1},
                     {.kind = COMMAND_EXPIRE, .name = ""},
                     {.statements = &sweep->statement, .count = 1},
                     most_rows,
                     false};
    overlay_init(&sweep->session.overlay, &db->memory, NULL);
    Request *request = request_new(&sweep->session);
    if (request == NULL) {
        MEMORY_DELETE(&db->memory, sweep);
        return NULL;
    }
    graph_hold(graph);
    request->program = &sweep->program;
    run_of(request)->sweep = sweep;
    return run_of(request);
}

/* `done` is called on the writer, never from here. */
static void sweep_start(Request *request) {
    Run *run = run_of(request);
    run_begin(run);
    run->writes = true;
    run_on_writer(run);
}

static void sweep_free(Run *run) {
    Sweep *sweep = run->sweep;
    Graph *graph = sweep->session.graph;
    request_free(&run->request);
    MEMORY_DELETE(&graph->db->memory, sweep);
    graph_release(graph);
}

/* On the writer, which holds the graph. */
static void end_sweep(Request *request) {
    Run *run = run_of(request);
    Graph *graph = run->graph;
    bool failed = request->reply.status != ENTAIL_OK;
    /* What it deleted is back, and so may be what others of its group deleted. */
    if (failed && run->sweep->converts) graph->has_unconverted_floats = true;
    if (failed) set_alarm(graph, db_wall_ms(graph->db) + RETRY_MS);
    if (failed && !graph->expiry.failing && !graph->dropped)
        db_warn(graph->db, "Expired rows of '%s' stay until they can be deleted: %s", graph->name,
                request->reply.message);
    graph->expiry.failing = failed;
    leave_queue(run->sweep);
    sweep_free(run);
    expiry_poll(graph);
}

void expiry_poll(Graph *graph) {
    Expiry *expiry = &graph->expiry;
    int64_t alarm_ms = atomic_load(&expiry->alarm_ms);
    if (alarm_ms == EXPIRES_NEVER || graph->unlisted || db_wall_ms(graph->db) < alarm_ms ||
        db_is_following(graph->db))
        return;
    pthread_mutex_lock(&expiry->lock);
    /* With no memory, the housekeeper's next round tries again. */
    Run *run = expiry->queued == NULL ? sweep_new(graph, ROWS_PER_SWEEP) : NULL;
    if (run != NULL) {
        expiry->queued = run->sweep;
        run->request.done = end_sweep;
        sweep_start(&run->request);
    }
    pthread_mutex_unlock(&expiry->lock);
}

void expiry_init(Graph *graph) {
    pthread_mutex_init(&graph->expiry.lock, NULL);
    graph->expiry.alarm_ms = EXPIRES_NEVER;
}

Status expiry_recover(Graph *graph) {
    const Catalog *catalog = graph->replayed_catalog;
    for (size_t i = 0; i < catalog->relations.count; i++)
        if (relation_has_orders(catalog->relations.items[i]))
            TRY(orders_build(&graph->ledger, catalog->relations.items[i], &graph->memory));
    graph->expiry.alarm_ms = next_expiry(&graph->ledger, catalog);
    for (size_t i = 0; i < catalog->relations.count && !graph->has_unconverted_floats; i++) {
        Tree rows = graph_facts(graph, &graph->ledger.roots, catalog->relations.items[i]);
        Cursor cursor;
        const Word *row = cursor_first(&cursor, &rows);
        while (row != NULL && !floats_row_is_unconverted(catalog->relations.items[i], row))
            row = cursor_next(&cursor);
        graph->has_unconverted_floats = row != NULL;
    }
    if (graph->has_unconverted_floats) graph->expiry.alarm_ms = 0;
    return ENTAIL_OK;
}

Status expiry_catch_up(Graph *graph, Error *err) {
    int64_t now_ms = db_wall_ms(graph->db);
    Status status = ENTAIL_OK;
    while (status == ENTAIL_OK && atomic_load(&graph->expiry.alarm_ms) <= now_ms) {
        Run *run = sweep_new(graph, ROWS_PER_SWEEP_AT_START);
        TRY_ALLOC(run);
        request_wait(&run->request, sweep_start);
        status = run->request.reply.status;
        if (status != ENTAIL_OK)
            error_set(err, status, "deleting the expired rows of '%s': %s", graph->name,
                      run->request.reply.message);
        sweep_free(run);
        /* The clock may have been set back meanwhile. */
        int64_t later_ms = db_wall_ms(graph->db);
        if (later_ms < now_ms) now_ms = later_ms;
    }
    return status;
}
