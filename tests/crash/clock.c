#include "clock.h"

enum { PAST_ANY_RETRY_MS = 10000 };

typedef struct {
    Sim *sim;
    int64_t true_ms;
    atomic_bool done;
} Visit;

static void add_facts(void *total, const GraphStats *graph) { *(uint64_t *)total += graph->facts; }

/* It allocates nothing, so it works whatever the fault. */
static uint64_t count_facts(const Engine *engine) {
    DbStats stats;
    uint64_t total = 0;
    db_stats(engine->db, &stats, add_facts, &total);
    return total;
}

/* On the writer, so that no sweep which comes later still sees the late time. */
static void come_back(Request *request) {
    Visit *visit = request->context;
    sim_set_wall_clock(visit->sim, visit->true_ms);
    atomic_store(&visit->done, true);
}

Status engine_expire(Engine *engine, int64_t time_ms, Error *err) {
    Session *session;
    TRY(session_open(engine->db, NULL, NULL, &session, err));
    uint64_t before = count_facts(engine);
    Program *program = parse_or_fail("+nothing[]"); /* A write has a sweep go ahead of it. */
    Request *request = request_new(session);
    if (request != NULL) {
        Env *env = sim_env(engine->sim);
        Visit visit = {engine->sim, env->wall_ms(env), false};
        request->program = program;
        request->done = come_back;
        request->context = &visit;
        sim_set_wall_clock(engine->sim, time_ms + (int64_t)engine->expiry_attempts++ * PAST_ANY_RETRY_MS);
        request_execute(request);
        while (!atomic_load(&visit.done)) pause_briefly();
    }
    request_free(request);
    session_close(session);
    program_free(program);
    if (count_facts(engine) < before) return ENTAIL_OK;
    return error_set(err, engine_is_read_only(engine) ? ENTAIL_OUTCOME_UNKNOWN : ENTAIL_IO, "no row expired");
}
