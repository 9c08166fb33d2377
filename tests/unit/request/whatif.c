/* What a what-if costs, and what it does when memory runs out. */
#include "fixture.h"

/* A query may hold far less than the closure takes, so only a trial that starts from the warm rows can
 * answer. */
static void test_on_a_warm_view_it_needs_memory_for_the_change_alone(void **state) {
    (void)state;
    static const char trial[] = "-edge(299, 300)\n.whatif ?pairs(N)";
    Fixture fixture;
    Subscription *subscription = NULL;
    DbOptions options = db_default_options();
    options.max_query_bytes = (size_t)600 * 1024;
    fixture_open(&fixture, options);
    insert_pairs(&fixture, "node", 0, 300, 1);
    RUN(&fixture, "insert edge(X, X + 1) <- node(X, _)\n+reach(X, Y) <- edge(Y, X)\n"
                  "+reach(X, Z) <- reach(X, Y), edge(Z, Y)\n+pairs(count<X>) <- reach(X, Y)");
    RUN_AS(&fixture, ENTAIL_NO_MEMORY, NULL, ".whatif ?pairs(N)");
    SUBSCRIBE(&fixture, &subscription, "?pairs(N)");
    EVENTUALLY(graph_stats(&fixture).lagging_views == 0)
    assert_int_equal(RUN(&fixture, "%s", trial), 2);
    assert_int_equal(RUN(&fixture, "?pairs(45150)"), 1);
    subscription_end(subscription);
    fixture_close(&fixture);
}

/* Gives the rows, or SIZE_MAX if memory ran out. */
static size_t try_program(Fixture *fixture, Program *program) {
    Request *request = request_new(fixture->session);
    if (request == NULL) return SIZE_MAX;
    request->program = program;
    request_wait(request, request_execute);
    const Reply *reply = &request->reply;
    Status status = reply->errors.count > 0 ? reply->errors.items[0].status : reply->status;
    size_t rows = status == ENTAIL_OK ? reply->answers[0].row_count : SIZE_MAX;
    request_free(request);
    assert_true(status == ENTAIL_OK || status == ENTAIL_NO_MEMORY);
    return rows;
}

static void test_each_allocation_may_fail_and_leaves_no_trace(void **state) {
    (void)state;
    static const struct {
        const char *text;
        size_t changes;
    } trials[] = {
        {"-edge(2, 3)\n+edge(2, 4)\n.whatif ?reach(1, Y)", 2},
        {"+edge(3, 4)\n-edge(1, Y) <- reach(1, Y)\n.whatif ?reach(X, Y:desc), limit(1)", 2},
        {"+reach(Y, X) <- edge(X, Y)\n.whatif ?reach(3, Y)", 2},
        {"+doc(1, [9.0], null)\n+doc(3, [0.0], null)\n.whatif ?pick(Id)", 2},
        {".key doc off\n.expire doc id\n+doc(5000000000000, [5.0], null)\n.whatif ?pick(Id)", 2},
    };
    Memory memory;
    Fixture fixture;
    Subscription *subscription = NULL;
    memory_init(&memory, env_posix(), 0);
    fixture_open(&fixture, db_default_options());
    RUN(&fixture,
        "+edge[(1, 2), (2, 3)]\n+reach(X, Y) <- edge(X, Y)\n+reach(X, Z) <- reach(X, Y), edge(Y, Z)\n"
        "+doc(id: int, v: vector, until: int?)\n.key doc(id)\n.expire doc until\n"
        "+doc[(1, [1.0], null), (2, [2.0], null)]\n"
        "+pick(Id) <- hnsw_nearest(\"near\", [0.0], 1, Id, _)");
    RUN(&fixture, ".index create near on doc(v) metric l2");
    SUBSCRIBE(&fixture, &subscription, "?reach(X, Y)");
    for (size_t i = 0; i < COUNT_OF(trials); i++) {
        Program *program = NULL;
        size_t failures = 0;
        assert_int_equal(program_parse(&memory, bytes_of(trials[i].text), NULL, &program), ENTAIL_OK);
        bool fired = true;
        for (uint64_t nth = 1; fired; nth++) {
            sim_fail(fixture.sim, FAULT_ALLOCATION, nth);
            size_t rows = try_program(&fixture, program);
            fired = sim_fault_fired(fixture.sim);
            sim_heal(fixture.sim);
            failures += rows == SIZE_MAX;
            assert_true(rows == trials[i].changes || (rows == SIZE_MAX && fired));
        }
        assert_in_range(failures, 10, SIZE_MAX);
        program_free(program);
    }
    assert_int_equal(RUN(&fixture, "?reach(X, Y)"), 3);
    assert_int_equal(RUN(&fixture, "?pick(1)"), 1);
    subscription_end(subscription);
    session_close(fixture.session);
    db_close(fixture.db);
    assert_int_equal(sim_counts(fixture.sim).live_blocks, 0);
    sim_free(fixture.sim);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_on_a_warm_view_it_needs_memory_for_the_change_alone),
        cmocka_unit_test(test_each_allocation_may_fail_and_leaves_no_trace),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
