/* Graphs that leave memory and come back. */
#include <pthread.h>
#include <stdio.h>

#include "fixture.h"

enum { GRAPHS = 6, ROWS = 2000, LIMIT = 2 << 20 };
#define NOW_MS INT64_C(1800000000000)

static DbOptions with_one_loaded(void) {
    DbOptions options = db_default_options();
    options.data_dir = "data";
    options.max_loaded_graphs = 1; /* That is the default graph, so all others leave when they are idle. */
    return options;
}

typedef struct {
    size_t loaded;
    uint64_t facts;
} Census;

static void count_graph(void *context, const GraphStats *graph) {
    Census *census = context;
    census->loaded += graph->is_loaded;
    census->facts += graph->facts;
}

static Census census_of(const Fixture *fixture) {
    Census census = {0};
    db_stats(fixture->db, &(DbStats){0}, count_graph, &census);
    return census;
}

static void leave_all(Fixture *fixture) {
    RUN(fixture, ".kg use default");
    EVENTUALLY(census_of(fixture).loaded == 1)
}

static Fixture connect_to(const Fixture *fixture, int nth) {
    Fixture client = *fixture;
    char name[16];
    (void)snprintf(name, sizeof name, "g%d", nth);
    assert_int_equal(session_open(client.db, name, NULL, &client.session, &(Error){{0}}), ENTAIL_OK);
    return client;
}

static void make_graphs(Fixture *fixture, int count, int rows) {
    sim_set_wall_clock(fixture->sim, NOW_MS);
    for (int i = 0; i < count; i++) {
        RUN(fixture, ".kg create g%d", i);
        insert_pairs(fixture, "n", 0, rows, 10);
        RUN(fixture,
            "+price(id: int, amount: decimal, at: int)\n.key price(id) version at\n+price[(1, 1.50, 5), (2, "
            "2, 5)]\n"
            "+own(%d, \"text\")\n+even(I) <- n(I, 0)",
            i);
        RUN(fixture, "-price(2, A, T) <- price(2, A, T)");
    }
}

static void check_graphs(const Fixture *fixture, int count, int rows) {
    for (int i = 0; i < count; i++) {
        Fixture client = connect_to(fixture, i);
        assert_int_equal(RUN(&client, "?even(I)"), rows / 10);
        assert_int_equal(RUN(&client, "?own(%d, \"text\")", i), 1);
        /* The key and the deleted row's version are still there. */
        RUN(&client, "+price[(1, 9, 4), (2, 9, 4)]");
        assert_int_equal(RUN(&client, "?price(I, A, _), to_string(A) = \"1.50\""), 1);
        assert_int_equal(RUN(&client, "?price(I, _, _)"), 1);
        session_close(client.session);
    }
}

static void test_an_unloaded_graph_answers_and_is_checkpointed_as_before(void **state) {
    (void)state;
    Fixture fixture;
    fixture_open(&fixture, with_one_loaded());
    make_graphs(&fixture, GRAPHS, ROWS);
    uint64_t facts = census_of(&fixture).facts;
    leave_all(&fixture);
    assert_int_equal(census_of(&fixture).facts, facts);
    check_graphs(&fixture, GRAPHS, ROWS);
    leave_all(&fixture);
    RUN(&fixture, ".compact");
    assert_int_equal(census_of(&fixture).loaded, 1);
    /* These commits reach their graphs at the start after those have left memory again. */
    for (int i = 0; i < GRAPHS; i++) {
        RUN(&fixture, ".kg use g%d", i);
        insert_pairs(&fixture, "n", ROWS, ROWS + 10, 10);
    }
    restart_at(&fixture, with_one_loaded(), NOW_MS);
    assert_int_equal(census_of(&fixture).facts, facts + UINT64_C(10) * GRAPHS);
    leave_all(&fixture);
    RUN(&fixture, ".compact");
    restart_at(&fixture, with_one_loaded(), NOW_MS);
    check_graphs(&fixture, GRAPHS, ROWS + 10);
    fixture_close(&fixture);
}

static void test_only_a_graph_that_nobody_uses_leaves_when_its_time_is_up(void **state) {
    (void)state;
    Fixture fixture;
    DbOptions options = with_one_loaded();
    options.max_loaded_graphs = 0;
    options.unload_idle_ms = 3600000;
    fixture_open(&fixture, options);
    make_graphs(&fixture, 2, ROWS);
    Subscription *subscription = NULL;
    SUBSCRIBE(&fixture, &subscription, "?own(X, _)");
    RUN(&fixture, ".kg use default");
    assert_int_equal(census_of(&fixture).loaded, 3);
    EVENTUALLY(
        (sim_advance_clock(fixture.sim, options.unload_idle_ms * 1000), census_of(&fixture).loaded == 2))
    RUN(&fixture, ".kg use g1");
    assert_int_equal(census_of(&fixture).loaded, 2);
    subscription_end(subscription);
    fixture_close(&fixture);
}

static void test_rows_of_an_unloaded_graph_expire_on_time(void **state) {
    (void)state;
    Fixture fixture;
    fixture_open(&fixture, with_one_loaded());
    sim_set_wall_clock(fixture.sim, NOW_MS);
    RUN(&fixture, ".kg create g0");
    RUN(&fixture, "+pass(until: int)\n.expire pass until\n+pass[%lld, %lld]", (long long)NOW_MS + 60000,
        (long long)NOW_MS + 120000);
    for (uint64_t left = 2; left-- > 0;) {
        leave_all(&fixture);
        assert_int_equal(census_of(&fixture).facts, left + 1);
        sim_set_wall_clock(fixture.sim, NOW_MS + 120001 - 60000 * (int64_t)left);
        EVENTUALLY(census_of(&fixture).facts == left)
    }
    fixture_close(&fixture);
}

static Status try_query(const Fixture *client, const Program *program, size_t *rows) {
    Request *request = request_new(client->session);
    if (request == NULL) return ENTAIL_NO_MEMORY;
    request->program = program;
    request_wait(request, request_execute);
    Status status = request->reply.errors.count > 0 ? ENTAIL_NO_MEMORY : request->reply.status;
    if (status == ENTAIL_OK) *rows = request->reply.answers->row_count;
    request_free(request);
    return status;
}

static void test_graphs_together_may_hold_more_than_fits(void **state) {
    (void)state;
    enum { MANY = 16, LARGE = 20000 };
    Fixture fixture;
    DbOptions options = with_one_loaded();
    options.max_loaded_graphs = 0;
    options.max_total_graph_bytes = LIMIT;
    fixture_open(&fixture, options);
    make_graphs(&fixture, MANY, LARGE);
    assert_true(census_of(&fixture).facts * 2 * sizeof(Value) > UINT64_C(2) * LIMIT);
    restart_at(&fixture, options, NOW_MS);
    assert_in_range(db_stored_bytes(fixture.db), 0, LIMIT);
    check_graphs(&fixture, MANY, LARGE);

    /* But not those that are in use. */
    Fixture clients[MANY];
    Program *program = NULL;
    size_t rows = 0;
    int last = -1;
    assert_int_equal(program_parse(db_memory(fixture.db), bytes_of("?own(_, _)"), NULL, &program), ENTAIL_OK);
    do {
        assert_true(++last < MANY);
        clients[last] = connect_to(&fixture, last);
    } while (try_query(&clients[last], program, &rows) == ENTAIL_OK);
    assert_in_range(db_stored_bytes(fixture.db), LIMIT / 2, LIMIT + LIMIT / 8);
    for (int i = 0; i < last; i++) session_close(clients[i].session);
    EVENTUALLY(try_query(&clients[last], program, &rows) == ENTAIL_OK)
    session_close(clients[last].session);
    program_free(program);
    fixture_close(&fixture);
}

static void test_a_session_can_leave_an_unloaded_graph_that_was_dropped(void **state) {
    (void)state;
    Fixture fixture;
    fixture_open(&fixture, with_one_loaded());
    make_graphs(&fixture, 1, ROWS);
    leave_all(&fixture);
    Fixture client = connect_to(&fixture, 0);
    RUN(&fixture, ".kg drop g0");
    RUN_AS(&client, ENTAIL_NOT_FOUND, NULL, "?own(_, _)");
    RUN(&client, ".kg use default");
    session_close(client.session);
    fixture_close(&fixture);
}

static void test_a_load_that_fails_can_be_tried_again(void **state) {
    (void)state;
    Fixture fixture;
    Program *program = NULL;
    fixture_open(&fixture, with_one_loaded());
    make_graphs(&fixture, 1, 20);
    leave_all(&fixture);
    assert_int_equal(program_parse(db_memory(fixture.db), bytes_of("?even(I)"), NULL, &program), ENTAIL_OK);
    static const Fault FAULTS[] = {FAULT_IO, FAULT_ALLOCATION};
    EACH(fault, FAULTS, COUNT_OF(FAULTS), const Fault) {
        Fixture client = connect_to(&fixture, 0);
        size_t rows = 0;
        uint64_t nth = 1;
        for (; sim_fail(fixture.sim, *fault, nth), try_query(&client, program, &rows) != ENTAIL_OK; nth++)
            assert_true(sim_fault_fired(fixture.sim));
        sim_heal(fixture.sim);
        assert_true(nth > 3 && rows == 2);
        session_close(client.session);
        leave_all(&fixture);
    }
    program_free(program);
    fixture_close(&fixture);
}

enum { TURNS = 60 };

typedef struct {
    const Fixture *fixture;
    int number;
} Visitor;

static void *visit_graphs(void *argument) {
    const Visitor *visitor = argument;
    for (int turn = 0; turn < TURNS; turn++) {
        Fixture client = connect_to(visitor->fixture, (turn + visitor->number) % GRAPHS);
        RUN(&client, "+visit(%d, %d)", visitor->number, turn);
        assert_int_equal(RUN(&client, "?visit(%d, _)", visitor->number), turn / GRAPHS + 1);
        session_close(client.session);
    }
    return NULL;
}

static void test_no_write_is_lost_among_loads_unloads_and_checkpoints(void **state) {
    (void)state;
    enum { VISITORS = 3 };
    Fixture fixture;
    pthread_t threads[VISITORS];
    Visitor visitors[VISITORS];
    fixture_open(&fixture, with_one_loaded());
    make_graphs(&fixture, GRAPHS, 20);
    leave_all(&fixture);
    uint64_t expected = census_of(&fixture).facts + (uint64_t)VISITORS * TURNS;
    for (int i = 0; i < VISITORS; i++) {
        visitors[i] = (Visitor){&fixture, i};
        assert_int_equal(pthread_create(&threads[i], NULL, visit_graphs, &visitors[i]), 0);
    }
    EVENTUALLY((RUN(&fixture, ".compact"), census_of(&fixture).facts == expected))
    for (int i = 0; i < VISITORS; i++) pthread_join(threads[i], NULL);
    restart_at(&fixture, with_one_loaded(), NOW_MS);
    assert_int_equal(census_of(&fixture).facts, expected);
    fixture_close(&fixture);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_an_unloaded_graph_answers_and_is_checkpointed_as_before),
        cmocka_unit_test(test_only_a_graph_that_nobody_uses_leaves_when_its_time_is_up),
        cmocka_unit_test(test_rows_of_an_unloaded_graph_expire_on_time),
        cmocka_unit_test(test_graphs_together_may_hold_more_than_fits),
        cmocka_unit_test(test_a_session_can_leave_an_unloaded_graph_that_was_dropped),
        cmocka_unit_test(test_a_load_that_fails_can_be_tried_again),
        cmocka_unit_test(test_no_write_is_lost_among_loads_unloads_and_checkpoints),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
