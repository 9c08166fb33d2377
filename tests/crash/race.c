/* Writers that share groups and syncs, while checkpoints take in commits from after their lines. */
#include <inttypes.h>
#include <pthread.h>
#include <stdio.h>

#include "engine.h"
#include "support/sim_disk.h"

enum {
    RACES = 30,
    LOSSES_IN_EACH_RACE = 3,
    MOST_CALLS = 400,
    WRITERS = 4,
    GRAPH_MAKER = WRITERS - 1, /* This writer makes graphs, and the others write facts. */
    FIRST = 1000,              /* Numbers of one length sort as texts. */
    MOST_COMMITS = 300,
};

typedef struct {
    pthread_t thread;
    Engine *engine;
    int id;
    int acknowledged;
    Status status; /* Of its last commit. */
    Error err;
} Writer;

static const char *graph_of(const Writer *writer) { return writer->id == 0 ? "other" : "default"; }

static void *write_until_stopped(void *argument) {
    Writer *writer = argument;
    while (writer->status == ENTAIL_OK && writer->acknowledged < MOST_COMMITS) {
        int id = writer->id;
        int n = FIRST + writer->acknowledged;
        char text[256];
        if (id == GRAPH_MAKER)
            (void)snprintf(text, sizeof text, ".kg create made%d", n);
        else
            (void)snprintf(text, sizeof text, "+entry(%d, %d, 0)\n-entry(%d, %d, 1)\n+entry(%d, %d, 1)", id,
                           n, id, n - 1, id, n);
        writer->status = engine_run(writer->engine, graph_of(writer), text, NULL, &writer->err);
        if (writer->status == ENTAIL_OK) writer->acknowledged++;
    }
    if (writer->status != ENTAIL_OK && !sim_fault_fired(writer->engine->sim))
        fail("a write fails with no fault: %s", writer->err.message);
    return NULL;
}

static bool has_graphs(const Engine *engine, int count) {
    for (int i = 0; i <= count; i++) {
        char name[32];
        (void)snprintf(name, sizeof name, "made%d", FIRST + i);
        if (db_has_graph(engine->db, name) != (i < count)) return false;
    }
    return true;
}

static bool has_commits(Engine *engine, const Writer *writer, int count) {
    if (writer->id == GRAPH_MAKER) return has_graphs(engine, count);
    Buffer expected = buffer_make(suite_memory());
    Buffer rows = buffer_make(suite_memory());
    for (int i = 0; i < count; i++) buffer_printf(&expected, "%d %d 0\n", writer->id, FIRST + i);
    if (count > 0) buffer_printf(&expected, "%d %d 1\n", writer->id, FIRST + count - 1);
    char query[64];
    (void)snprintf(query, sizeof query, "?entry(W, N, Latest), W = %d", writer->id);
    Error err = {0};
    Status status = engine_run(engine, graph_of(writer), query, &rows, &err);
    if (status != ENTAIL_OK) fail("after a crash, %s fails: %s", query, error_message(&err, status));
    bool same = bytes_equal(buffer_bytes(&rows), buffer_bytes(&expected));
    buffer_free(&expected);
    buffer_free(&rows);
    return same;
}

static void check_power_loss(Sim *sim, const Writer writers[WRITERS], uint64_t seed) {
    Engine engine = {.sim = sim_after_power_loss(sim, seed)};
    Error err = {0};
    if (engine_open(&engine, DATA_DIR, &err) != ENTAIL_OK) fail("after a crash, no open: %s", err.message);
    for (const Writer *writer = writers; writer < writers + WRITERS; writer++) {
        if (has_commits(&engine, writer, writer->acknowledged)) continue;
        if (writer->status == ENTAIL_OUTCOME_UNKNOWN &&
            has_commits(&engine, writer, writer->acknowledged + 1))
            continue;
        fail("after a crash, writer %d has not exactly its %d commits; its last gave status %d: %s",
             writer->id, writer->acknowledged, writer->status, writer->err.message);
    }
    engine_close(&engine);
    sim_free(engine.sim);
}

static void take_a_while(void *context, const char *name) {
    (void)context;
    (void)name;
    pause_briefly();
}

/* One checkpoint after another, and a clock fast enough that the database starts its own too. */
static void compact_until_stopped(Engine *engine) {
    Error err = {0};
    while (engine_run(engine, NULL, ".compact", NULL, &err) == ENTAIL_OK)
        sim_advance_clock(engine->sim, 1000000);
    if (!sim_fault_fired(engine->sim)) fail("a checkpoint fails with no fault: %s", err.message);
}

static void race(Suite *suite, uint64_t *random) {
    static const char schema[] = "+entry(writer: int, number: int, latest: int)";
    uint64_t nth = 1 + sim_random(random) % MOST_CALLS;
    describe_trial("writers race until file call %" PRIu64, nth);
    Engine engine = {.sim = sim_new(sim_random(random)),
                     .settings = {.batched = suite->skip_commit_syncs, .checkpoint_bytes = 400}};
    sim_set_quirks(engine.sim, suite->quirks);
    sim_watch(engine.sim, take_a_while, NULL);
    Error err = {0};
    if (engine_open(&engine, DATA_DIR, &err) != ENTAIL_OK ||
        engine_run(&engine, NULL, ".kg create other", NULL, &err) != ENTAIL_OK ||
        engine_run(&engine, NULL, schema, NULL, &err) != ENTAIL_OK ||
        engine_run(&engine, "other", schema, NULL, &err) != ENTAIL_OK)
        fail("cannot set up: %s", err.message);

    sim_fail(engine.sim, FAULT_STOP, nth);
    Writer writers[WRITERS];
    for (int i = 0; i < WRITERS; i++) {
        writers[i] = (Writer){.engine = &engine, .id = i};
        ASSERT(pthread_create(&writers[i].thread, NULL, write_until_stopped, &writers[i]) == 0);
    }
    compact_until_stopped(&engine);
    for (int i = 0; i < WRITERS; i++) pthread_join(writers[i].thread, NULL);
    suite->faults++;
    for (int i = 0; i < LOSSES_IN_EACH_RACE; i++, suite->crash_states++)
        check_power_loss(engine.sim, writers, sim_random(random));
    engine_close(&engine);
    sim_free(engine.sim);
}

void race_threads(Suite *suite) {
    uint64_t random = suite->seed;
    for (int i = 0; i < RACES; i++) race(suite, &random);
}
