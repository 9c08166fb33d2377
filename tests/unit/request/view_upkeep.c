/* Reads use what views have already computed, and views keep to their memory and pay their way. */
#include "costs.h"

enum { MB = 1000000 };

static void add_chain(Fixture *fixture) {
    RUN(fixture,
        "insert e(I, I + 1) <- n(I, _)\n+reach(X, Y) <- e(X, Y)\n+reach(X, Z) <- reach(X, Y), e(Y, Z)");
}

static uint64_t guard_on_a_watched_recursion(Fixture *fixture, int size) {
    Subscription *subscription = NULL;
    add_chain(fixture);
    assert_int_equal(SUBSCRIBE(fixture, &subscription, "?reach(0, Y)"), size);
    uint64_t steps = ASK(fixture, "require reach(0, %d)\n+seen(1)", size).steps;
    Result found = ASK(fixture, "?reach(0, %d)", size - 1);
    ASSERT_ROWS(found, "[0,%d]", size - 1);
    ASSERT_ROWS(ASK(fixture, "?reach(%d, Y)", size - 1), "[%d,%d]", size - 1,
                size);                                                        /* Nobody watches this. */
    assert_int_equal(ASK(fixture, "e(%d, -5)\n?reach(0, -5)", size).rows, 1); /* Nor a session's rows. */
    subscription_end(subscription);
    return steps + found.steps;
}

static uint64_t query_of_a_watched_total(Fixture *fixture, int size) {
    Subscription *subscription = NULL;
    RUN(fixture, "+size(G, count<I>) <- n(I, G), I %% 2 = 0");
    SUBSCRIBE(fixture, &subscription, "?size(0, N)");
    Result result = ASK(fixture, "?size(0, N)");
    assert_int_equal(result.sum, size / 2);
    subscription_end(subscription);
    return result.steps;
}

/* The write and the read are one program, so the view is sure to lag when it is read. */
static void test_a_read_after_a_heavy_write_finishes_the_maintenance(void **state) {
    (void)state;
    enum { NODES = 400, PAIRS = NODES * (NODES + 1) / 2 };
    Fixture fixture;
    Subscription *subscription = NULL;
    DbOptions options = db_default_options();
    options.commit_budget = 200;
    open_with_numbers(&fixture, options, NODES);
    add_chain(&fixture);
    RUN(&fixture, "+pairs(count<X>) <- reach(X, _)");
    uint64_t whole = WATCH(&fixture, &subscription, "?pairs(N)").steps;

    Result read = ASK(&fixture, "-e(0, 1)\n?pairs(N)");
    assert_int_equal(read.sum, PAIRS - NODES);
    Result guard = ASK(&fixture, "+e(0, 1)\nrequire pairs(%d)\n+seen(1)\n?seen(X)", PAIRS);
    assert_int_equal(guard.rows, 1);
    assert_in_range(read.steps, 0, whole / 5);
    assert_in_range(guard.steps, 0, whole / 5);
    subscription_end(subscription);
    fixture_close(&fixture);
}

static void test_a_read_of_a_few_rows_does_not_wait_for_a_backlog(void **state) {
    (void)state;
    Fixture fixture;
    Subscription *subscription = NULL;
    open_with_numbers(&fixture, db_default_options(), 3000);
    RUN(&fixture, "+opened(k: int)\n+own(2, 20)\n+found(K, T) <- own(K, T)\n"
                  "+found(K, C) <- opened(K), n(A, _), n(B, _), n(C, _), (A * B + C + K) %% 7 = 9");
    SUBSCRIBE(&fixture, &subscription, "?found(K, T)");
    assert_int_equal(RUN(&fixture, "+opened(1)\n+own(2, 21)\n?found(2, T)"), 2);
    assert_int_equal(graph_stats(&fixture).lagging_views, 1);
    subscription_end(subscription);
    fixture_close(&fixture);
}

static uint64_t refusal_of_a_large_answer(int rows) {
    Fixture fixture;
    Subscription *subscription = NULL;
    DbOptions options = db_default_options();
    options.max_result_rows = 5000;
    open_with_numbers(&fixture, options, rows);
    RUN_AS(&fixture, ENTAIL_RESOURCE_EXHAUSTED, &subscription, "?n(A, _), n(B, _)");
    uint64_t steps = settled_stats(&fixture).steps;
    fixture_close(&fixture);
    return steps;
}

static void test_an_answer_over_the_row_cap_is_refused_before_it_is_complete(void **state) {
    (void)state;
    assert_in_range(refusal_of_a_large_answer(2000), 0, 3 * refusal_of_a_large_answer(200));
}

static void open_with_view_cap(Fixture *fixture, size_t bytes, int numbers) {
    DbOptions options = db_default_options();
    options.max_view_bytes = bytes;
    open_with_numbers(fixture, options, numbers);
}

static void warm_up(Fixture *fixture, int nth) {
    RUN(fixture, "+copy%d(I, X) <- n(I, _), X = I + %d\n+total%d(sum<X>) <- copy%d(_, X)", nth, nth, nth,
        nth);
    for (int i = 0; i < 3; i++) RUN(fixture, "?total%d(N)", nth);
    settled_stats(fixture);
}

static void test_views_warmed_for_queries_give_way_to_a_subscriber(void **state) {
    (void)state;
    enum { ROWS = 4000 };
    Fixture fixture;
    Subscription *subscription = NULL;
    open_with_view_cap(&fixture, (size_t)3 * MB, ROWS);
    for (int i = 0; i < 20; i++) warm_up(&fixture, i);
    assert_in_range(graph_stats(&fixture).warm_rows, 12 * ROWS, 21 * ROWS);

    RUN(&fixture, ".kg create other");
    insert_pairs(&fixture, "n", 0, ROWS, 1);
    RUN(&fixture,
        "+k[(1), (2), (3), (4), (5), (6), (7)]\n+wide(I, K) <- n(I, _), k(K)\n+size(count<I>) <- wide(I, _)");
    assert_int_equal(WATCH(&fixture, &subscription, "?size(N)").sum, 7 * ROWS);
    subscription_end(subscription);
    fixture_close(&fixture);
}

static void test_a_warmed_view_lasts_only_while_it_saves_more_than_it_costs(void **state) {
    (void)state;
    Fixture fixture;
    open_with_numbers(&fixture, db_default_options(), 3000);
    RUN(&fixture, "+rate(1, 0)\n.key rate(1)\n+total(sum<X>) <- n(I, _), rate(1, R), X = I * R");
    for (int i = 0; i < 3; i++) RUN(&fixture, "?total(X)");
    assert_int_equal(settled_stats(&fixture).views, 1);
    for (int i = 0; i < 300; i++) RUN(&fixture, "+n(%d, 0)\n?total(X)", -i);
    assert_int_equal(settled_stats(&fixture).views, 1);

    for (int i = 1; i <= 40; i++) ASK(&fixture, "+rate(1, %d)", i);
    assert_int_equal(settled_stats(&fixture).views, 0);
    assert_int_equal(ASK(&fixture, "+rate(1, 0)").steps, 0);
    fixture_close(&fixture);
}

static PushKind next_push(Subscription *subscription) {
    Push push = {.kind = PUSH_NONE};
    Delta *delta = NULL;
    EVENTUALLY((mailbox_take(subscription_mailbox(subscription), &push, &delta), push.kind != PUSH_NONE))
    if (push.kind == PUSH_DELTA) delta_release(delta);
    return push.kind;
}

static void test_a_view_that_outgrew_its_memory_waits_for_a_reason_to_try_again(void **state) {
    (void)state;
    Fixture fixture;
    Subscription *subscription = NULL;
    open_with_view_cap(&fixture, (size_t)8 * MB, 1);
    RUN(&fixture, "+off(-1)\n+pair(A, B) <- n(A, G), n(B, G), !off(G)\n+size(count<A>) <- pair(A, _)");
    SUBSCRIBE(&fixture, &subscription, "?size(N)");
    insert_pairs(&fixture, "n", 0, 2000, 1);
    assert_int_equal(next_push(subscription), PUSH_ERROR);
    for (int i = 1; i <= 3; i++) assert_int_equal(ASK(&fixture, "+n(%d, %d)", -i, i).steps, 0);

    RUN(&fixture, "-n(I, 0) <- n(I, 0), I >= 10");
    assert_int_equal(next_push(subscription), PUSH_DELTA);

    insert_pairs(&fixture, "n", 0, 2000, 1);
    assert_int_equal(next_push(subscription), PUSH_ERROR);
    RUN(&fixture, "+off(0)"); /* One more row happens to mend it. */
    sim_advance_clock(fixture.sim, INT64_C(60000000));
    assert_int_equal(next_push(subscription), PUSH_DELTA);
    subscription_end(subscription);
    fixture_close(&fixture);
}

static void test_a_newcomer_shares_a_view_that_has_recovered(void **state) {
    (void)state;
    Fixture fixture;
    Subscription *first = NULL, *second = NULL;
    open_with_view_cap(&fixture, (size_t)8 * MB, 1);
    RUN(&fixture, "+tie(G, A, B) <- n(A, G), n(B, G)\n+tie(G, A, B) <- tie(G, B, A)\n"
                  "+size(G, count<A>) <- tie(G, A, _)");
    SUBSCRIBE(&fixture, &first, "?size(0, N)");
    insert_pairs(&fixture, "n", 0, 2000, 1);
    assert_int_equal(next_push(first), PUSH_ERROR);
    RUN(&fixture, "-n(I, 0) <- n(I, 0), I >= 100");
    assert_int_equal(next_push(first), PUSH_DELTA);

    uint64_t rows = settled_stats(&fixture).warm_rows;
    SUBSCRIBE(&fixture, &second, "?size(0, N)");
    assert_int_equal(settled_stats(&fixture).warm_rows, rows);
    subscription_end(first);
    subscription_end(second);
    fixture_close(&fixture);
}

/* The old rows and the new ones fit, but not both. */
static void test_a_view_that_fits_does_not_fail_for_the_way_that_it_changed(void **state) {
    (void)state;
    Fixture fixture;
    Subscription *subscription = NULL;
    open_with_view_cap(&fixture, (size_t)12 * MB, 500);
    RUN(&fixture, "+shift(0)\n+pair(A, X) <- n(A, _), n(B, _), shift(S), X = B + S\n"
                  "+pair(A, X) <- pair(X, A), A < 0\n+most(max<X>) <- pair(_, X)");
    SUBSCRIBE(&fixture, &subscription, "?most(N)");
    RUN(&fixture, "-shift(0)\n+shift(1000)");
    assert_int_equal(next_push(subscription), PUSH_DELTA);
    subscription_end(subscription);
    fixture_close(&fixture);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        IS_FLAT(guard_on_a_watched_recursion, 1000),
        IS_FLAT(query_of_a_watched_total, 1000),
        cmocka_unit_test(test_a_read_after_a_heavy_write_finishes_the_maintenance),
        cmocka_unit_test(test_a_read_of_a_few_rows_does_not_wait_for_a_backlog),
        cmocka_unit_test(test_an_answer_over_the_row_cap_is_refused_before_it_is_complete),
        cmocka_unit_test(test_views_warmed_for_queries_give_way_to_a_subscriber),
        cmocka_unit_test(test_a_warmed_view_lasts_only_while_it_saves_more_than_it_costs),
        cmocka_unit_test(test_a_view_that_outgrew_its_memory_waits_for_a_reason_to_try_again),
        cmocka_unit_test(test_a_newcomer_shares_a_view_that_has_recovered),
        cmocka_unit_test(test_a_view_that_fits_does_not_fail_for_the_way_that_it_changed),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
