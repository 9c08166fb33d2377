#include "workload.h"

#include <inttypes.h>

#include "clock.h"
#include "support/sim_disk.h"

enum { NODES = 6 };

static Buffer *add_step(Workload *workload, StepKind kind, const char *graph, const char *program) {
    ASSERT(workload->count < MOST_STEPS);
    Step *step = &workload->steps[workload->count++];
    *step = (Step){kind, graph, buffer_make(suite_memory()), 0};
    buffer_text(&step->program, program);
    return &step->program;
}

static int pick(uint64_t *random, int limit) { return (int)(sim_random(random) % (uint64_t)limit); }

/* Each notes its own number, so that no two states are alike and a part of one shows. */
static void add_random_write(Workload *workload, const char *graph, uint64_t *random) {
    Buffer *text = add_step(workload, STEP_WRITE, graph, "");
    size_t number = workload->count;
    int from = 1 + pick(random, NODES);
    int to = 1 + pick(random, NODES);
    buffer_printf(text, "+note(%zu, \"begin\")\n", number);
    switch (pick(random, 7)) {
    case 0: buffer_printf(text, "-edge(%d, Y) <- edge(%d, Y)\n", from, from); break;
    case 1: buffer_printf(text, "-edge(%d, Y), +edge(Y, %d) <- edge(%d, Y)\n", from, to, from); break;
    case 2: buffer_printf(text, "+blocked(%d)\n-blocked(%d)\n", from, to); break;
    case 3: buffer_printf(text, "+extra(X) <- edge(X, %d), X < %zu\n", to, number); break;
    case 4:
        buffer_printf(text, "+note[(%zu, -0.0), (%zu, 9007199254740993), (%zu, [0.1, -2]), (%zu, true)]\n",
                      number, number, number, number);
        break;
    case 5: /* Long enough to span several sectors. */
        for (int i = 0; i < 30; i++)
            buffer_printf(text, "+note(%zu, \"\\u00e9\\n%" PRIx64 "\")\n", number, sim_random(random));
        break;
    default: buffer_printf(text, "+edge[(%d, %d), (%d, %d)]\n", from, to, to, 1 + pick(random, NODES));
    }
    /* One replaces whatever its key holds, and one comes too late. */
    buffer_printf(text, "+slot[(%zu, %d, %" PRId64 "), (0, %d, %" PRId64 ")]\n", number, from % 3,
                  EXPIRY_TIME(100), to % 3, EXPIRY_TIME(101));
    buffer_printf(text, "+note(%zu, \"end\")", number);
}

static void add_random_writes(Workload *workload, const char *graph, uint64_t *random) {
    for (int left = 1 + pick(random, 2); left > 0; left--) add_random_write(workload, graph, random);
}

static void add_expiry(Workload *workload, int nth) {
    add_step(workload, STEP_EXPIRE, NULL, "rows expire");
    workload->steps[workload->count - 1].time_ms = EXPIRY_TIME(nth);
}

static void add_steps(Workload *workload, uint64_t random) {
    static const char start[] = "+edge(from: int, to: int)\n"
                                "+edge[(1, 2), (2, 3), (3, 1), (3, 4)]\n"
                                "+blocked(9)\n"
                                "+slot(ver: int, id: int, until: timestamp)\n"
                                ".key slot(id) version ver\n"
                                "+reach(X, Y) <- edge(X, Y)\n"
                                "+reach(X, Z) <- reach(X, Y), edge(Y, Z)\n"
                                "+fanout(X, count<Y>) <- reach(X, Y)\n"
                                "+doomed(X) <- blocked(X)";
    add_step(workload, STEP_OPEN, NULL, "");
    add_step(workload, STEP_WRITE, NULL, start);
    add_step(workload, STEP_WATCH, NULL, "");
    buffer_printf(add_step(workload, STEP_WRITE, NULL, ""),
                  "+slot[(1, 10, %" PRId64 "), (1, 11, %" PRId64 "), (1, 12, %" PRId64
                  ")]\n.expire slot until",
                  EXPIRY_TIME(1), EXPIRY_TIME(1), EXPIRY_TIME(2));
    add_random_writes(workload, NULL, &random);
    add_step(workload, STEP_WRITE, NULL, ".kg create other");
    add_step(workload, STEP_WRITE, "other", start);
    add_step(workload, STEP_COMPACT, NULL, ".compact");
    add_random_writes(workload, NULL, &random);
    add_step(workload, STEP_WRITE, NULL, ".rule drop doomed\n+blocked(8)");
    add_expiry(workload, 1);
    add_random_writes(workload, "other", &random);
    workload->backup_step = workload->count;
    add_step(workload, STEP_BACKUP, NULL, ".backup " BACKUP_NAME);
    add_step(workload, STEP_WRITE, "other", ".clear prefix no");
    add_step(workload, STEP_OPEN, NULL, "");
    add_step(workload, STEP_WATCH, NULL, "");
    add_step(workload, STEP_WRITE, NULL, ".kg drop other");
    add_expiry(workload, 2);
    add_random_writes(workload, NULL, &random);
    if (pick(&random, 2) == 0) add_step(workload, STEP_COMPACT, NULL, ".compact");
    add_step(workload, STEP_WRITE, NULL, ".kg create other");
    add_step(
        workload, STEP_WRITE, "other",
        "+note(0, \"again\")\n.key note(2)\n.strict on\n"
        "+edge(a: any, b: any)\n+blocked(a: any)\n+fanout(a: any, b: any)\n+slot(a: any, b: any, c: any)");
    add_step(workload, STEP_WRITE, NULL, ".rel drop note");
    add_step(workload, STEP_WRITE, NULL, ".key slot off\n.key slot(id)\n.expire slot off");
    add_step(workload, STEP_COMPACT, NULL, ".compact");
    add_random_writes(workload, NULL, &random);
}

Buffer workload_state(Engine *engine) {
    static const char *const graphs[] = {"default", "other"};
    static const char *const probes[] = {".rel",        ".rule",       ".rule def extra", "?edge(X, Y)",
                                         "?note(N, V)", "?blocked(X)", "?fanout(X, N)",   "?slot(V, I, T)",
                                         ".key",        ".expire",     ".strict"};
    Buffer state = buffer_make(suite_memory());
    for (size_t g = 0; g < COUNT_OF(graphs); g++) {
        for (size_t p = 0; p < COUNT_OF(probes) && db_has_graph(engine->db, graphs[g]); p++) {
            buffer_printf(&state, "-- %s: %s\n", graphs[g], probes[p]);
            Error err = {0};
            Status status = engine_run(engine, graphs[g], probes[p], &state, &err);
            if (status == ENTAIL_NOT_FOUND)
                buffer_text(&state, "not found\n");
            else if (status != ENTAIL_OK)
                fail("cannot read %s: %s", probes[p], error_message(&err, status));
        }
    }
    (void)text_of(&state);
    return state;
}

void workload_make(Workload *workload, uint64_t seed) {
    *workload = (Workload){.settings.batched = seed % 3 == 2};
    add_steps(workload, seed);

    describe_trial("the workload with no disk and no fault");
    Engine engine = {.sim = sim_new(seed)};
    Error err = {0};
    if (engine_open(&engine, NULL, &err) != ENTAIL_OK) fail("cannot open: %s", err.message);
    workload->states[0] = workload_state(&engine);
    for (size_t i = 0; i < workload->count; i++) {
        Step *step = &workload->steps[i];
        const char *program = text_of(&step->program);
        if (step->kind == STEP_WRITE && engine_run(&engine, step->graph, program, NULL, &err) != ENTAIL_OK)
            fail("%s\nfails: %s", program, err.message);
        if (step->kind == STEP_EXPIRE && engine_expire(&engine, step->time_ms, &err) != ENTAIL_OK)
            fail("%s", err.message);
        workload->states[i + 1] = workload_state(&engine);
        bool changed = strcmp(workload->states[i].data, workload->states[i + 1].data) != 0;
        if (step->kind == STEP_WRITE && !changed) fail("nobody would see the loss of:\n%s", program);
    }
    engine_close(&engine);
    sim_free(engine.sim);
}

void workload_free(Workload *workload) {
    for (size_t i = 0; i < workload->count; i++) buffer_free(&workload->steps[i].program);
    for (size_t i = 0; i <= workload->count; i++) buffer_free(&workload->states[i]);
}
