/* A database in memory on the simulated machine, and one session. */
#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <unistd.h>

#include <cmocka.h>

#include "base/buffer.h"
#include "request/request.h"
#include "support/sim.h"

typedef struct {
    Sim *sim;
    Db *db;
    Session *session;
} Fixture;

static inline void fixture_open_on(Fixture *fixture, Sim *sim, DbOptions options) {
    Error err = {{0}};
    fixture->sim = sim;
    options.env = sim_env(fixture->sim);
    options.encoding = JSON_ROWS;
    assert_int_equal(db_open(&options, &fixture->db, &err), ENTAIL_OK);
    assert_int_equal(session_open(fixture->db, NULL, NULL, &fixture->session, &err), ENTAIL_OK);
}

static inline void fixture_open(Fixture *fixture, DbOptions options) {
    fixture_open_on(fixture, sim_new(1), options);
}

static inline void fixture_close(Fixture *fixture) {
    session_close(fixture->session);
    db_close(fixture->db);
    sim_free(fixture->sim);
}

/* After a power loss, so that only what was logged and synced is there. */
static inline void restart_at(Fixture *fixture, DbOptions options, int64_t time_ms) {
    Error err = {{0}};
    Sim *survivor = sim_after_power_loss(fixture->sim, 1);
    fixture_close(fixture);
    fixture->sim = survivor;
    sim_set_wall_clock(survivor, time_ms);
    options.env = sim_env(survivor);
    assert_int_equal(db_open(&options, &fixture->db, &err), ENTAIL_OK);
    assert_int_equal(session_open(fixture->db, NULL, NULL, &fixture->session, &err), ENTAIL_OK);
}

static inline void ignore_wake(void *context) { (void)context; }

/* Runs the text as a program, or with `subscription` subscribes to it. Gives the number of rows. */
static inline size_t run_text(Fixture *fixture, Buffer *text, Status expected, Subscription **subscription) {
    Program *program = NULL;
    assert_int_equal(program_parse(text->memory, buffer_bytes(text), NULL, &program), ENTAIL_OK);
    assert_int_equal(program->error_count, 0);
    const Statement *query = program->statements;
    Request *request = request_new(fixture->session);
    request->program = program;
    request->queries = &query;
    request->query_count = 1;
    request->wake = ignore_wake;
    request_wait(request, subscription != NULL ? request_subscribe : request_execute);
    assert_int_equal(request->reply.status, expected);
    assert_int_equal(request->reply.errors.count, 0);
    size_t rows = expected == ENTAIL_OK ? request->reply.answers[0].row_count : 0;
    if (subscription != NULL) *subscription = request->reply.subscription;
    request_free(request);
    program_free(program);
    buffer_free(text);
    return rows;
}

#define RUN_AS(fixture, expected, subscription, ...)                                                         \
    __extension__({                                                                                          \
        Buffer run_as_text = buffer_make(db_memory((fixture)->db));                                          \
        buffer_printf(&run_as_text, __VA_ARGS__);                                                            \
        run_text(fixture, &run_as_text, expected, subscription);                                             \
    })
#define RUN(fixture, ...) RUN_AS(fixture, ENTAIL_OK, NULL, __VA_ARGS__)
#define SUBSCRIBE(fixture, subscription, ...) RUN_AS(fixture, ENTAIL_OK, subscription, __VA_ARGS__)

/* Inserts (i, i % modulus) for each i from `first` up to `end`. */
static inline void insert_pairs(Fixture *fixture, const char *relation, int first, int end, int modulus) {
    Buffer text = buffer_make(db_memory(fixture->db));
    buffer_printf(&text, "+%s[", relation);
    for (int i = first; i < end; i++) buffer_printf(&text, "(%d, %d),", i, i % modulus);
    buffer_byte(&text, ']');
    run_text(fixture, &text, ENTAIL_OK, NULL);
}

static inline void keep_stats(void *context, const GraphStats *graph) { *(GraphStats *)context = *graph; }

/* As they stand once the writer has ended the turns that came before. */
static inline GraphStats graph_stats(Fixture *fixture) {
    DbStats all;
    GraphStats stats = {0};
    RUN(fixture, "+nothing[]");
    RUN(fixture, "+nothing[]");
    db_stats(fixture->db, &all, keep_stats, &stats);
    return stats;
}

/* For work in the background. The bound only turns a hang into a failure. */
#define EVENTUALLY(condition)                                                                                \
    for (int tries = 0; !(condition); tries++) {                                                             \
        assert_in_range(tries, 0, 20000);                                                                    \
        usleep(1000);                                                                                        \
    }
