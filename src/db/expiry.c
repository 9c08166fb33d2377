/* Deletes rows when their time comes.
 *
 * A graph has an alarm, which is never later than its next expiry. When it has rung, a pass joins the
 * writer's queue: a transaction that deletes what is due and sets the alarm anew. So an expiry is logged,
 * notified and pushed as any delete is, and rows that wait cost nothing. */
#include <inttypes.h>
#include <semaphore.h>

#include "db/graph.h"

enum {
    /* A few milliseconds of work. When more is due, the writes that wait go between the passs. */
    ROWS_PER_PASS = 2048,
    ROWS_PER_PASS_AT_START = 128 * 1024,
    RETRY_MS = 250,
};

typedef struct {
    WriteOp op;
    Graph *graph;
    uint64_t most_rows;
    Arena arena;
    bool converts;
    sem_t finished; /* At the start only. */
} ExpiryPass;

/* A later write needs another pass ahead of it, since this one has read the clock too early. */
static void leave_queue(ExpiryPass *pass) {
    Expiry *expiry = &pass->graph->expiry;
    pthread_mutex_lock(&expiry->lock);
    if (expiry->queued == &pass->op) expiry->queued = NULL;
    pthread_mutex_unlock(&expiry->lock);
}

static void set_alarm(Graph *graph, int64_t time_ms) {
    atomic_store(&graph->expiry.alarm_ms, time_ms);
    housekeeper_expect(graph->db, time_ms);
}

void expiry_expect(Graph *graph, int64_t time_ms) {
    if (time_ms < atomic_load(&graph->expiry.alarm_ms)) set_alarm(graph, time_ms);
}

void expiry_expect_applied(Graph *graph, Applier *applier) {
    if (applier->has_unconverted_floats) graph->expiry.has_unconverted_floats = true;
    expiry_expect(graph, applier->has_unconverted_floats ? 0 : applier->next_expiry_ms);
    applier->has_unconverted_floats = false;
    applier->next_expiry_ms = EXPIRES_NEVER;
}

static int64_t next_expiry(const WorkingRoots *working, const Catalog *catalog) {
    int64_t soonest_ms = EXPIRES_NEVER;
    for (size_t i = 0; i < catalog->relations.count; i++) {
        int64_t time_ms = relation_next_expiry(working, catalog->relations.items[i]);
        if (time_ms < soonest_ms) soonest_ms = time_ms;
    }
    return soonest_ms;
}

static Status convert_floats(const Graph *graph, Transaction *transaction, Error *err) {
    for (size_t i = 0; i < transaction->catalog->relations.count; i++) {
        const Relation *relation = transaction->catalog->relations.items[i];
        uint64_t left = 0;
        if (relation->has_facts) TRY(transaction_convert_numbers(transaction, relation, false, &left, err));
        if (left > 0)
            db_warn(graph->db,
                    "%" PRIu64 " row(s) of '%s' in '%s' keep an int or -0.0 in their key, since another row "
                    "has the equal float as its key.",
                    left, relation->name, graph->name);
    }
    return ENTAIL_OK;
}

static Status pass_rows(ExpiryPass *pass, Group *group, Transaction *transaction, Error *err) {
    Graph *graph = pass->graph;
    pass->converts = atomic_exchange(&graph->expiry.has_unconverted_floats, false);
    if (pass->converts) TRY(convert_floats(graph, transaction, err));
    TRY(transaction_expire(transaction, pass->most_rows, err));
    TRY(transaction_finish(transaction, err));
    set_alarm(graph, next_expiry(transaction->working, transaction->catalog));
    return group_record(group, &pass->op, transaction, NULL, err);
}

/* It has no limits, since rows must expire when users' requests have taken all that they may. */
static Status apply_pass(WriteOp *op, Group *group, Error *err) {
    ExpiryPass *pass = CONTAINER_OF(op, ExpiryPass, op);
    Graph *graph = pass->graph;
    leave_queue(pass);
    if (graph->dropped) return ENTAIL_NOT_FOUND;
    TRY(group_check_leads(group, err));
    TRY(group_check_log(group, err));
    Names warnings = {0};
    WriteCaller caller = {.findings = &(Findings){.arena = &pass->arena, .warnings = &warnings}};
    exec_init(&caller.exec, &graph->db->memory, graph->store.interner);
    Transaction transaction;
    group_begin(group, &transaction, &caller);
    return group_end(group, op, &transaction, pass_rows(pass, group, &transaction, err));
}

static void pass_init(ExpiryPass *pass, Graph *graph, uint64_t most_rows,
                      void (*done)(WriteOp *op, Snapshot *snapshot)) {
    *pass = (ExpiryPass){.op = {.apply = apply_pass, .done = done, .arena = &pass->arena},
                         .graph = graph,
                         .most_rows = most_rows,
                         .arena = arena_make(&graph->db->memory)};
}

/* The writer holds the graph. */
static void end_pass(WriteOp *op, Snapshot *snapshot) {
    (void)snapshot;
    ExpiryPass *pass = CONTAINER_OF(op, ExpiryPass, op);
    Graph *graph = pass->graph;
    bool failed = op->status != ENTAIL_OK;
    /* What it deleted is back, and so may be what others of its group deleted. */
    if (failed && pass->converts) graph->expiry.has_unconverted_floats = true;
    if (failed) set_alarm(graph, db_wall_ms(graph->db) + RETRY_MS);
    if (failed && !graph->expiry.failing && !graph->dropped)
        db_warn(graph->db, "Expired rows of '%s' stay until they can be deleted: %s", graph->name,
                op->failure);
    graph->expiry.failing = failed;
    leave_queue(pass);
    arena_free(&pass->arena);
    MEMORY_DELETE(&graph->db->memory, pass);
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
    ExpiryPass *pass = expiry->queued == NULL ? MEMORY_NEW(&graph->db->memory, ExpiryPass) : NULL;
    if (pass != NULL) {
        pass_init(pass, graph, ROWS_PER_PASS, end_pass);
        expiry->queued = &pass->op;
        writer_enqueue(graph, &pass->op, false);
    }
    pthread_mutex_unlock(&expiry->lock);
}

void expiry_init(Graph *graph) {
    pthread_mutex_init(&graph->expiry.lock, NULL);
    graph->expiry.alarm_ms = EXPIRES_NEVER;
}

static void wake_starter(WriteOp *op, Snapshot *snapshot) {
    (void)snapshot;
    sem_post(&CONTAINER_OF(op, ExpiryPass, op)->finished);
}

Status expiry_catch_up(Graph *graph, Error *err) {
    int64_t now_ms = db_wall_ms(graph->db);
    Status status = ENTAIL_OK;
    while (status == ENTAIL_OK && atomic_load(&graph->expiry.alarm_ms) <= now_ms) {
        ExpiryPass pass;
        pass_init(&pass, graph, ROWS_PER_PASS_AT_START, wake_starter);
        sem_init(&pass.finished, 0, 0);
        writer_enqueue(graph, &pass.op, true);
        while (sem_wait(&pass.finished) != 0) continue;
        sem_destroy(&pass.finished);
        status = pass.op.status;
        if (status != ENTAIL_OK)
            error_set(err, status, "deleting the expired rows of '%s': %s", graph->name, pass.op.failure);
        arena_free(&pass.arena);
        /* The clock may have been set back meanwhile. */
        int64_t later_ms = db_wall_ms(graph->db);
        if (later_ms < now_ms) now_ms = later_ms;
    }
    return status;
}
