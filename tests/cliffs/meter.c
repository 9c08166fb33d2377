#include "meter.h"

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

/* An evaluation with a deadline reads the clock once in so many steps, and the simulated clock moves by a
 * microsecond for each reading. So a deadline caps steps, however fast the machine is. */
enum { STEPS_PER_US = 1024 };

typedef void StartFn(Request *request);

static void wake_nobody(void *context) { (void)context; }

static bool is_a_limit(Status status) {
    return status == ENTAIL_DEADLINE_EXCEEDED || status == ENTAIL_NO_MEMORY;
}

/* Gives the rows of the answer. Any failure but a limit is a fault of the search. */
static Cost send(Meter *meter, const char *text, StartFn *start) {
    Program *program = NULL;
    ASSERT(program_parse(db_memory(meter->db), bytes_of(text), NULL, &program) == ENTAIL_OK);
    if (program->error_count > 0) {
        (void)fprintf(stderr, "%.500s\ndoes not parse: %s\n", text, program->errors[0].message);
        abort();
    }
    const Statement *query = program->statements;
    Request *request = request_new(meter->session);
    ASSERT(request != NULL);
    Env *env = sim_env(meter->sim);
    request->program = program;
    request->queries = &query;
    request->query_count = 1;
    request->wake = wake_nobody;
    if (start != request_execute) request->deadline_us = env->monotonic_us(env) + meter->cap_us;
    request_wait(request, start);

    const Reply *reply = &request->reply;
    Cost cost = {.is_capped = is_a_limit(reply->status)};
    if (!cost.is_capped && (reply->status != ENTAIL_OK || reply->errors.count > 0)) {
        (void)fprintf(stderr, "%.500s\nfailed: %s\n", text,
                      reply->status != ENTAIL_OK ? reply->message : reply->errors.items[0].message);
        abort();
    }
    if (!cost.is_capped && start != request_execute) cost.rows = reply->answers[0].row_count;
    if (!cost.is_capped && start == request_subscribe) {
        ASSERT(meter->watch_count < WATCHES_MAX);
        meter->watches[meter->watch_count++] = reply->subscription;
    }
    request_free(request);
    program_free(program);
    return cost;
}

static void keep_stats(void *context, const GraphStats *graph) { *(GraphStats *)context = *graph; }

/* Once all that was begun has ended. A write of nothing waits for the writer's earlier turns. */
static GraphStats settled_stats(Meter *meter) {
    for (;; usleep(1000)) {
        DbStats all;
        GraphStats stats = {0};
        send(meter, "+nothing[]", request_execute);
        db_stats(meter->db, &all, keep_stats, &stats);
        if (stats.lagging_views == 0) return stats;
    }
}

static Cost measure(Meter *meter, const char *text, StartFn *start) {
    GraphStats before = settled_stats(meter);
    Cost cost = send(meter, text, start);
    GraphStats after = settled_stats(meter);
    cost.steps = after.steps - before.steps;
    cost.kept = (uint64_t)llabs((long long)after.warm_rows - (long long)before.warm_rows);
    return cost;
}

Cost meter_ask(Meter *meter, const char *query) { return measure(meter, query, request_read); }

Cost meter_watch(Meter *meter, const char *query) { return measure(meter, query, request_subscribe); }

Cost meter_write(Meter *meter, const char *program) {
    Cost cost = measure(meter, program, request_execute);
    for (size_t i = 0; i < meter->watch_count; i++) {
        for (Push push = {.kind = PUSH_DELTA}; push.kind == PUSH_DELTA;) {
            Delta *delta = NULL;
            mailbox_take(subscription_mailbox(meter->watches[i]), &push, &delta);
            cost.is_capped |= push.kind == PUSH_ERROR || push.kind == PUSH_RESET;
            if (push.kind != PUSH_DELTA) continue;
            cost.rows += delta->inserted.count + delta->retracted.count;
            delta_release(delta);
        }
    }
    return cost;
}

Meter meter_open(const Case *drawn, const Data *data, unsigned methods_off, uint64_t cap) {
    Meter meter = {.sim = sim_new(1), .cap_us = (int64_t)(cap / STEPS_PER_US)};
    sim_set_wall_clock(meter.sim, NOW_MS);
    DbOptions options = db_default_options();
    options.env = sim_env(meter.sim);
    options.threads = 1;
    options.methods_off = methods_off;
    options.commit_budget = 0;
    options.max_result_rows = 0;
    options.view_timeout_ms = meter.cap_us / 1000 + 1;
    options.clock_tick_ms = INT32_MAX;
    Error err = {{0}};
    ASSERT(db_open(&options, &meter.db, &err) == ENTAIL_OK);
    ASSERT(session_open(meter.db, NULL, NULL, &meter.session, &err) == ENTAIL_OK);
    send(&meter, data->facts, request_execute);
    send(&meter, drawn->rules, request_execute);
    return meter;
}

void meter_close(Meter *meter) {
    for (size_t i = 0; i < meter->watch_count; i++) subscription_end(meter->watches[i]);
    session_close(meter->session);
    db_close(meter->db);
    sim_free(meter->sim);
}
