/* Indexes, and subscriptions that search, when memory runs out. */
#include "fixture.h"

#define SEARCHING "+pick(Id) <- hnsw_nearest(\"near\", [0.0], 9000, Id, _)"
#define PLAIN "+pick(Id) <- doc(Id, _), Id > 0"

/* Whatever comes of it. Gives the rows, or SIZE_MAX. */
static size_t attempt(Fixture *fixture, const char *text, Subscription **subscription) {
    Memory memory;
    Program *program = NULL;
    memory_init(&memory, env_posix(), 0);
    assert_int_equal(program_parse(&memory, bytes_of(text), NULL, &program), ENTAIL_OK);
    const Statement *query = program->statements;
    Request *request = request_new(fixture->session);
    size_t rows = SIZE_MAX;
    if (request != NULL) {
        request->program = program;
        request->queries = &query;
        request->query_count = 1;
        request->wake = ignore_wake;
        request_wait(request, subscription != NULL ? request_subscribe : request_execute);
        if (request->reply.status == ENTAIL_OK && request->reply.errors.count == 0)
            rows = request->reply.answers[0].row_count;
        if (subscription != NULL) *subscription = request->reply.subscription;
    }
    request_free(request);
    program_free(program);
    return rows;
}

/* True once the reader holds this many rows, or has been reset. */
static bool has_settled(Subscription *subscription, size_t *held, size_t wanted) {
    Push push;
    Delta *delta = NULL;
    mailbox_take(subscription_mailbox(subscription), &push, &delta);
    if (push.kind != PUSH_DELTA)
        return push.kind == PUSH_RESET || (push.kind == PUSH_NONE && *held == wanted);
    *held += delta->inserted.count - delta->retracted.count;
    delta_release(delta);
    return false;
}

static void test_a_subscription_is_exact_or_reset_whichever_allocation_fails(void **state) {
    (void)state;
    static const char *const steps[] = {
        "+doc[(2, [2.0]), (3, [3.0])]",
        "-pick\n" PLAIN,
        "-doc(2, [2.0])",
        "-pick\n" SEARCHING,
        "doc(7, [7.0])\n?pick(Id)",
        ".index create other on doc(v)",
        ".index drop other",
    };
    bool fired = true;
    for (uint64_t nth = 1; fired; nth++) {
        Fixture fixture;
        Subscription *subscription = NULL;
        fixture_open(&fixture, db_default_options());
        RUN(&fixture, "+doc(id: int, v: vector)\n+doc(1, [1.0])\n" SEARCHING);
        RUN(&fixture, ".index create near on doc(v) metric l2");
        sim_fail(fixture.sim, FAULT_ALLOCATION, nth);
        size_t held = attempt(&fixture, "?pick(Id)", &subscription);
        for (size_t i = 0; i < COUNT_OF(steps); i++) attempt(&fixture, steps[i], NULL);
        fired = sim_fault_fired(fixture.sim);
        assert_true(fired || nth > 100);
        sim_heal(fixture.sim);
        RUN(&fixture, "+doc[(10, [10.0]), (11, [11.0]), (12, [12.0])]");
        size_t rows = RUN(&fixture, "?doc(Id, _)");
        assert_int_equal(RUN(&fixture, "?pick(Id)"), rows);
        if (subscription != NULL) {
            EVENTUALLY(has_settled(subscription, &held, rows));
            subscription_end(subscription);
        }
        fixture_close(&fixture);
    }
}

static void test_a_graph_that_cannot_be_built_costs_no_row(void **state) {
    (void)state;
    enum { VECTORS = 1100 };
    Fixture fixture;
    fixture_open(&fixture, db_default_options());
    Buffer text = buffer_make(db_memory(fixture.db));
    buffer_text(&text, "+doc(id: int, v: vector)\n" SEARCHING "\n+doc[");
    for (int id = 0; id < VECTORS; id++) buffer_printf(&text, "(%d, [%d.0]),", id, id);
    buffer_byte(&text, ']');
    run_text(&fixture, &text, ENTAIL_OK, NULL);
    RUN(&fixture, ".index create near on doc(v) metric l2 m 2 efc 4");
    bool fired = true;
    for (uint64_t nth = 1; fired; nth += 1 + nth / 4) {
        sim_fail(fixture.sim, FAULT_ALLOCATION, nth);
        attempt(&fixture, ".index rebuild near", NULL);
        size_t rows = attempt(&fixture, "?pick(Id)", NULL);
        assert_true(rows == VECTORS || rows == SIZE_MAX);
        fired = sim_fault_fired(fixture.sim);
        assert_true(fired || nth > 100);
        sim_heal(fixture.sim);
        assert_int_equal(RUN(&fixture, "?pick(Id)"), VECTORS);
    }
    fixture_close(&fixture);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_a_subscription_is_exact_or_reset_whichever_allocation_fails),
        cmocka_unit_test(test_a_graph_that_cannot_be_built_costs_no_row),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
