/* One subscriber's cost does not reach another. The costly work here never ends, so nothing needs a clock. */
#include <semaphore.h>

#include "costs.h"
#include "db/graph.h"
#include "request/run.h"
#include "view/view.h"

enum { BUDGET = 2000, NUMBERS = 3000 };

/* Over the rows of n, it visits 27 billion solutions and finds none. */
#define ENDLESS "n(A, _), n(B, _), n(C, _), (A * B + C + K) %% 7 = 9"

static void open_small(Fixture *fixture, int numbers) {
    DbOptions options = db_default_options();
    options.commit_budget = BUDGET;
    open_with_numbers(fixture, options, numbers);
}

static uint64_t evaluations(Fixture *fixture) {
    DbStats stats;
    graph_stats(fixture);
    db_stats(fixture->db, &stats, NULL, NULL);
    return stats.view_evaluations;
}

/* Only while no view lags, since the writer is then idle. */
static uint64_t steps_of_writer(Fixture *fixture) {
    settled_stats(fixture);
    return fixture->session->graph->views->exec.spent;
}

static Result await_delta(Subscription *subscription) {
    Result result = {0};
    EVENTUALLY((result = with_delta(result, subscription)).rows > 0)
    return result;
}

typedef struct {
    Program *program;
    const Statement *queries[2];
    Request *request;
    sem_t done;
} Pending;

static void note_done(Request *request) { sem_post(&((Pending *)request->context)->done); }

static void prepare(Fixture *fixture, Pending *pending, const char *text) {
    assert_int_equal(program_parse(db_memory(fixture->db), bytes_of(text), NULL, &pending->program),
                     ENTAIL_OK);
    sem_init(&pending->done, 0, 0);
    Request *request = pending->request = request_new(fixture->session);
    for (size_t i = 0; i < pending->program->count; i++)
        pending->queries[i] = &pending->program->statements[i];
    request->queries = pending->queries;
    request->query_count = pending->program->count;
    request->wake = ignore_wake;
    request->done = note_done;
    request->context = pending;
}

/* Each line is a query. */
static void begin_subscribing(Fixture *fixture, Pending *pending, const char *text) {
    prepare(fixture, pending, text);
    request_subscribe(pending->request);
}

static Subscription *finish(Pending *pending, Status expected) {
    while (sem_wait(&pending->done) != 0) continue;
    assert_int_equal(pending->request->reply.status, expected);
    Subscription *subscription = pending->request->reply.subscription;
    request_free(pending->request);
    program_free(pending->program);
    sem_destroy(&pending->done);
    return subscription;
}

static void test_a_revocation_passes_a_change_that_never_ends(void **state) {
    (void)state;
    Fixture fixture;
    Subscription *large = NULL, *small = NULL, *late = NULL;
    open_small(&fixture, 1);
    RUN(&fixture,
        "+opened(k: int)\n+deny(u: int, t: int)\n+member[(1, 1), (2, 2), (3, 2)]\n+own[(2, 20), (2, 21)]\n"
        "+found(K, C) <- opened(K), " ENDLESS "\n+found(K, T) <- own(K, T)\n"
        "+inbox(U, T) <- member(U, K), found(K, T), !deny(U, T)");
    SUBSCRIBE(&fixture, &large, "?inbox(1, T)");
    assert_int_equal(SUBSCRIBE(&fixture, &small, "?inbox(2, T)"), 2);
    insert_pairs(&fixture, "n", 0, NUMBERS, 1);
    settled_stats(&fixture);

    RUN(&fixture, "+opened(1)\n+deny(2, 20)");
    ASSERT_ROWS(await_delta(small), "-[2,20]");
    RUN(&fixture, "+deny(2, 21)");
    ASSERT_ROWS(await_delta(small), "-[2,21]");
    assert_int_equal(SUBSCRIBE(&fixture, &late, "?inbox(3, T)"), 2);
    assert_int_equal(graph_stats(&fixture).lagging_views, 1);

    subscription_end(large);
    assert_int_equal(settled_stats(&fixture).views, 1);
    subscription_end(small);
    subscription_end(late);
    fixture_close(&fixture);
}

/* The bystander is too costly to be moved, so only its own lane can serve it. */
static void test_newcomers_who_give_up_neither_stall_nor_restart_the_view(void **state) {
    (void)state;
    Fixture fixture;
    Subscription *bystander = NULL, *cheap = NULL;
    Pending endless;
    open_small(&fixture, NUMBERS);
    insert_pairs(&fixture, "item", 0, 20000, 1);
    RUN(&fixture, "+opened(5)\n+found(K, C) <- opened(K), " ENDLESS "\n+found(K, I) <- item(I, K)\n"
                  "+total(K, sum<I>) <- found(K, I)");
    assert_int_equal(SUBSCRIBE(&fixture, &bystander, "?total(0, N)"), 1);
    begin_subscribing(&fixture, &endless, "?total(5, N)");
    EVENTUALLY(graph_stats(&fixture).lagging_views == 1)

    RUN(&fixture, "+item[(-1, 0), (7, 1)]");
    assert_int_equal(await_delta(bystander).sum, -1);
    assert_int_equal(SUBSCRIBE(&fixture, &cheap, "?total(1, N)"), 1);
    uint64_t before = evaluations(&fixture);
    assert_true(request_cancel(endless.request));
    finish(&endless, ENTAIL_CANCELLED);
    assert_int_equal(settled_stats(&fixture).views, 1);
    assert_int_equal(evaluations(&fixture), before);
    subscription_end(bystander);
    subscription_end(cheap);
    fixture_close(&fixture);
}

static void test_a_crowd_of_costly_newcomers_is_answered_in_few_lanes(void **state) {
    (void)state;
    enum { CROWD = 60 };
    Fixture fixture;
    Subscription *subscriptions[CROWD];
    open_small(&fixture, NUMBERS);
    for (int i = 0; i < CROWD; i++)
        assert_int_equal(SUBSCRIBE(&fixture, &subscriptions[i], "?n(I, _), I %% 1000 + 0 * I = %d", i), 3);
    assert_in_range(settled_stats(&fixture).views, 2, 32);
    RUN(&fixture, "+n(%d, 0)", 5000 + CROWD - 1);
    assert_int_equal(await_delta(subscriptions[CROWD - 1]).rows, 1);
    for (int i = 0; i < CROWD; i++) subscription_end(subscriptions[i]);
    assert_int_equal(settled_stats(&fixture).views, 0);
    fixture_close(&fixture);
}

static void test_a_large_leaver_costs_those_who_stay_nothing(void **state) {
    (void)state;
    Fixture fixture;
    Subscription *large = NULL, *small = NULL;
    open_small(&fixture, 1);
    SUBSCRIBE(&fixture, &large, "?n(I, 0)");
    SUBSCRIBE(&fixture, &small, "?n(I, 1)");
    for (int i = 0; i < 20000; i += 50) insert_pairs(&fixture, "n", i, i + 50, 1);
    GraphStats before = settled_stats(&fixture);
    assert_int_equal(before.views, 1);
    subscription_end(large);
    assert_in_range(settled_stats(&fixture).steps - before.steps, 0, 2 * BUDGET);
    ASSERT_ROWS(WRITE(&fixture, small, "+n(1, 1)"), "+[1,1]");

    RUN(&fixture, "-n(0, 0)");
    assert_int_equal(SUBSCRIBE(&fixture, &large, "?n(I, 0)"), 19999);
    subscription_end(large);
    subscription_end(small);
    assert_int_equal(settled_stats(&fixture).warm_rows, 0);
    fixture_close(&fixture);
}

static void test_a_group_keeps_moving_while_its_queries_lag_apart(void **state) {
    (void)state;
    Fixture fixture;
    Pending pending;
    open_small(&fixture, NUMBERS);
    insert_pairs(&fixture, "m", 0, 2 * NUMBERS, 1);
    RUN(&fixture, "+rate(1, 0)\n.key rate(1)\n+a(R, sum<X>) <- n(I, _), rate(1, R), X = I * R\n"
                  "+b(R, sum<X>) <- m(I, _), rate(1, R), X = I + R");
    begin_subscribing(&fixture, &pending, "?a(R, X)\n?b(R, X)");
    Subscription *group = finish(&pending, ENTAIL_OK);
    for (int rate = 1, deltas = 0; deltas < 5; rate++) {
        assert_in_range(rate, 0, 1000000);
        RUN(&fixture, "+rate(1, %d)", rate);
        Push push;
        Delta *delta[2] = {0};
        mailbox_take(subscription_mailbox(group), &push, delta);
        if (push.kind == PUSH_NONE) continue;
        assert_int_equal(push.kind, PUSH_DELTA);
        long rates[2];
        for (size_t i = 0; i < 2; i++) {
            rates[i] = strtol(delta[i]->inserted.rows[0].data + 1, NULL, 10);
            delta_release(delta[i]);
        }
        assert_int_equal(rates[0], rates[1]);
        deltas++;
    }
    subscription_end(group);
    fixture_close(&fixture);
}

static void test_a_bulk_write_leaves_its_views_and_their_indexes_to_the_background(void **state) {
    (void)state;
    enum { VIEWS = 6, ROWS = 20000 };
    Fixture fixture;
    Subscription *subscriptions[VIEWS];
    open_small(&fixture, ROWS);
    RUN(&fixture, "+big(-1, -1)\n+picked(3)");
    for (int k = 0; k < VIEWS; k++) {
        RUN(&fixture, "+t%d(count<I>) <- big(I, G), picked(G), I != %d", k, k);
        SUBSCRIBE(&fixture, &subscriptions[k], "?t%d(N)", k);
    }
    uint64_t before = steps_of_writer(&fixture), evaluated = evaluations(&fixture);
    RUN(&fixture, "insert big(I, G) <- n(I, _), G = I %% 10");
    assert_in_range(steps_of_writer(&fixture) - before, 0, 2 * BUDGET);
    assert_int_equal(evaluations(&fixture), evaluated);
    for (int k = 0; k < VIEWS; k++) assert_int_equal(await_delta(subscriptions[k]).sum, ROWS / 10 - (k == 3));

    RUN(&fixture, "+picked(4)"); /* This reads the index. */
    for (int k = 0; k < VIEWS; k++) assert_int_equal(await_delta(subscriptions[k]).sum, ROWS / 10 - (k == 4));
    for (int k = 0; k < VIEWS; k++) subscription_end(subscriptions[k]);
    fixture_close(&fixture);
}

static void test_many_costly_views_share_one_budget(void **state) {
    (void)state;
    enum { VIEWS = 30 };
    Fixture fixture;
    Subscription *subscriptions[VIEWS];
    open_small(&fixture, BUDGET / 4);
    RUN(&fixture, "+rate(1, 0)\n.key rate(1)");
    for (int k = 0; k < VIEWS; k++) {
        RUN(&fixture, "+t%d(sum<X>) <- n(I, _), rate(1, R), X = I * R + %d", k, k);
        SUBSCRIBE(&fixture, &subscriptions[k], "?t%d(N)", k);
    }
    uint64_t before = steps_of_writer(&fixture);
    RUN(&fixture, "+rate(1, 1)");
    assert_in_range(steps_of_writer(&fixture) - before, 0, 4 * BUDGET);
    for (int k = 0; k < VIEWS; k++) {
        assert_int_equal(await_delta(subscriptions[k]).rows, 2);
        subscription_end(subscriptions[k]);
    }
    fixture_close(&fixture);
}

static void test_a_first_subscriber_pays_for_its_slice_and_a_crowd_shares_the_rule(void **state) {
    (void)state;
    enum { CROWD = 200, ROWS = 20000 };
    Fixture fixture;
    Subscription *subscriptions[CROWD];
    fixture_open(&fixture, db_default_options());
    insert_pairs(&fixture, "n", 0, ROWS, 7);
    RUN(&fixture, "+twice(I, X) <- n(I, G), X = 2 * G");
    ASSERT_ROWS(WATCH(&fixture, &subscriptions[0], "?twice(1, X)"), "[1,2]");
    assert_in_range(settled_stats(&fixture).warm_rows, 1, 10);
    for (int i = 1; i < CROWD; i++)
        assert_int_equal(SUBSCRIBE(&fixture, &subscriptions[i], "?twice(%d, X)", i + 1), 1);
    assert_in_range(settled_stats(&fixture).warm_rows, ROWS, ROWS + 10 * CROWD);
    RUN(&fixture, "+n[(1, 50), (%d, 60)]", CROWD);
    ASSERT_ROWS(await_delta(subscriptions[0]), "+[1,100]");
    ASSERT_ROWS(await_delta(subscriptions[CROWD - 1]), "+[%d,120]", CROWD);
    for (int i = 0; i < CROWD; i++) subscription_end(subscriptions[i]);
    assert_int_equal(settled_stats(&fixture).views, 0);
    fixture_close(&fixture);
}

static void test_a_guard_that_needs_a_lagging_view_lets_other_writes_pass(void **state) {
    (void)state;
    Fixture fixture;
    Subscription *subscription = NULL;
    Session *other = NULL;
    Pending guard;
    open_small(&fixture, NUMBERS);
    RUN(&fixture,
        "+opened(k: int)\n+own(2, 20)\n+found(K, T) <- own(K, T)\n+found(K, C) <- opened(K), " ENDLESS
        "\n+size(count<T>) <- found(_, T)");
    SUBSCRIBE(&fixture, &subscription, "?size(N)");
    RUN(&fixture, "+opened(1)");
    assert_int_equal(graph_stats(&fixture).lagging_views, 1);

    assert_int_equal(session_open(fixture.db, NULL, NULL, &other, &(Error){{0}}), ENTAIL_OK);
    prepare(&(Fixture){fixture.sim, fixture.db, other}, &guard, "+seen(1)\nrequire size(1)");
    guard.request->program = guard.program;
    request_execute(guard.request);
    assert_int_equal(RUN(&fixture, "+passed(1)\n?seen(X)"), 0);

    RUN(&fixture, "-opened(1)");
    subscription_end(subscription);
    finish(&guard, ENTAIL_OK);
    assert_int_equal(RUN(&fixture, "?seen(X)"), 1);
    session_close(other);
    fixture_close(&fixture);
}

static void begin_executing(Fixture *fixture, Pending *pending, const char *text) {
    prepare(fixture, pending, text);
    pending->request->program = pending->program;
    request_execute(pending->request);
}

static void test_an_endless_write_holds_up_no_other(void **state) {
    (void)state;
    Fixture fixture;
    Pending endless;
    open_small(&fixture, NUMBERS);
    begin_executing(&fixture, &endless, "-n(A, X) <- n(A, X), n(B, _), n(C, _), (A * B + C) % 7 = 9");
    Session *own = fixture.session;
    assert_int_equal(session_open(fixture.db, NULL, NULL, &fixture.session, &(Error){{0}}), ENTAIL_OK);
    RUN(&fixture, "+other(1)\n+n(-1, 0)");
    assert_true(request_cancel(endless.request));
    finish(&endless, ENTAIL_CANCELLED);
    session_close(own);
    fixture_close(&fixture);
}

/* Solutions from an earlier state would miss the row. */
static void test_a_slow_body_is_solved_again_if_its_rows_have_changed(void **state) {
    (void)state;
    static const char *const BETWEEN[] = {"+other(1)", "+n(5000, 0)"};
    for (size_t changes = 0; changes < COUNT_OF(BETWEEN); changes++) {
        Fixture fixture;
        open_small(&fixture, NUMBERS);
        Graph *graph = fixture.session->graph;
        Snapshot *earlier = store_pin(&graph->store);
        RUN(&fixture, "%s", BETWEEN[changes]);
        Pending copy;
        prepare(&fixture, &copy, "insert copy(A) <- n(A, _)");
        Run *run = run_of(copy.request);
        SolvedBody solved = {0, earlier, rows_make(db_memory(fixture.db), 1)};
        *rows_add(&solved.rows) = VALUE_TRUE;
        assert_true(ARENA_PUSH(&run->arena, run->solved, solved));
        copy.request->program = copy.program;
        request_execute(copy.request);
        finish(&copy, ENTAIL_OK);
        assert_int_equal(RUN(&fixture, "?copy(A)"), changes ? NUMBERS + 1 : 1);
        fixture_close(&fixture);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_a_revocation_passes_a_change_that_never_ends),
        cmocka_unit_test(test_newcomers_who_give_up_neither_stall_nor_restart_the_view),
        cmocka_unit_test(test_a_crowd_of_costly_newcomers_is_answered_in_few_lanes),
        cmocka_unit_test(test_a_large_leaver_costs_those_who_stay_nothing),
        cmocka_unit_test(test_a_group_keeps_moving_while_its_queries_lag_apart),
        cmocka_unit_test(test_a_bulk_write_leaves_its_views_and_their_indexes_to_the_background),
        cmocka_unit_test(test_a_guard_that_needs_a_lagging_view_lets_other_writes_pass),
        cmocka_unit_test(test_an_endless_write_holds_up_no_other),
        cmocka_unit_test(test_a_slow_body_is_solved_again_if_its_rows_have_changed),
        cmocka_unit_test(test_many_costly_views_share_one_budget),
        cmocka_unit_test(test_a_first_subscriber_pays_for_its_slice_and_a_crowd_shares_the_rule),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
