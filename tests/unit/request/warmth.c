/* What is kept, what it costs, and that it is given back. */
#include <pthread.h>
#include <stdlib.h>

#include "fixture.h"

#include "base/threshold.h"

static void test_rules_are_warm_only_while_somebody_watches(void **state) {
    (void)state;
    enum { WATCHED = THRESHOLD(50, 1) }; /* Too few for the rule to be kept whole. */
    Fixture fixture;
    Subscription *subscriptions[WATCHED];
    fixture_open(&fixture, db_default_options());
    insert_pairs(&fixture, "pair", 0, 1000, 50);
    RUN(&fixture, "+size(G, count<X>) <- pair(X, G)");
    assert_int_equal(RUN(&fixture, "?size(G, 20)"), 50);
    assert_int_equal(graph_stats(&fixture).warm_rows, 0);

    for (int i = 0; i < WATCHED; i++)
        assert_int_equal(SUBSCRIBE(&fixture, &subscriptions[i], "?size(%d, N)", i), 1);
    assert_int_equal(graph_stats(&fixture).views, 1);
    /* For each group: its answer, its slice of the rule, and its demand as an int and as a float. */
    assert_int_equal(graph_stats(&fixture).warm_rows, 4 * WATCHED);

    for (int i = 0; i < WATCHED; i++) subscription_end(subscriptions[i]);
    assert_int_equal(graph_stats(&fixture).views, 0);
    assert_int_equal(graph_stats(&fixture).warm_rows, 0);
    fixture_close(&fixture);
}

static void test_a_watched_slice_of_a_closure_holds_only_that_slice(void **state) {
    (void)state;
    static const char *const steps[] = {"reach(X, Y), edge(Y, Z)", "edge(X, Y), reach(Y, Z)",
                                        "reach(X, Y), reach(Y, Z)"};
    static const char *const queries[] = {"?reach(0, Y)", "?reach(X, 300)"};
    for (size_t i = 0; i < COUNT_OF(steps) * COUNT_OF(queries); i++) {
        Fixture fixture;
        Subscription *subscription = NULL;
        fixture_open(&fixture, db_default_options());
        insert_pairs(&fixture, "node", 0, 300, 1);
        RUN(&fixture, "insert edge(X, X + 1) <- node(X, _)\n+reach(X, Y) <- edge(X, Y)\n+reach(X, Z) <- %s",
            steps[i / 2]);
        assert_int_equal(SUBSCRIBE(&fixture, &subscription, "%s", queries[i % 2]), 300);
        assert_in_range(graph_stats(&fixture).warm_rows, 300, 1000); /* The whole has 45,150. */
        subscription_end(subscription);
        fixture_close(&fixture);
    }
}

static void test_a_dear_query_that_keeps_coming_back_is_warmed_and_then_cools(void **state) {
    (void)state;
    Fixture fixture;
    fixture_open(&fixture, db_default_options());
    insert_pairs(&fixture, "pair", 0, 20000, 10000);
    size_t cold_bytes = graph_stats(&fixture).bytes;
    for (int i = 0; i < 10; i++) assert_int_equal(RUN(&fixture, "?pair(%d, Y)", i), 1);
    assert_int_equal(graph_stats(&fixture).views, 0);

    for (int i = 0; i < 3; i++) assert_int_equal(RUN(&fixture, "?pair(X, %d)", i), 2);
    assert_int_equal(graph_stats(&fixture).views, 1);
    EVENTUALLY(graph_stats(&fixture).lagging_views == 0)
    assert_true(graph_stats(&fixture).bytes > cold_bytes * 3 / 2); /* The index. */
    RUN(&fixture, "+pair(-1, 7)\n-pair(7, 7)\n+pair(-2, 7)");
    assert_int_equal(RUN(&fixture, "?pair(X, 7)"), 3);
    assert_int_equal(RUN(&fixture, "pair(-3, 7)\n?pair(X, 7)"), 4);
    assert_int_equal(RUN(&fixture, "?pair(X, 7)"), 3);

    sim_advance_clock(fixture.sim, INT64_C(600000000));
    assert_int_equal(graph_stats(&fixture).views, 0);
    EVENTUALLY(graph_stats(&fixture).bytes < cold_bytes * 5 / 4)
    fixture_close(&fixture);
}

static void test_strings_that_came_and_went_are_reclaimed_and_others_stay(void **state) {
    (void)state;
    Fixture fixture;
    Subscription *subscription = NULL;
    fixture_open(&fixture, db_default_options());
    RUN(&fixture,
        "+kept(\"a stored string\")\n+label(concat(\"of \", X, \"\"), \"a rule's string\") <- seen(X)");
    SUBSCRIBE(&fixture, &subscription, "?label(L, \"a rule's string\")");
    for (int i = 1; i <= 3000; i++) RUN(&fixture, "-seen(\"%02000d\")\n+seen(\"%02000d\")", i - 1, i);
    /* 12 MB were interned. */
    EVENTUALLY((RUN(&fixture, "?kept(\"%020000d\")", tries), graph_stats(&fixture).bytes < 1000000))
    RUN(&fixture, "+seen(\"last\")");
    assert_int_equal(RUN(&fixture, "?kept(\"a stored string\")"), 1);
    assert_int_equal(RUN(&fixture, "?label(L, \"a rule's string\")"), 2);
    assert_int_equal(RUN(&fixture, "?label(\"of %02000d\", _)", 3000), 1);
    subscription_end(subscription);
    fixture_close(&fixture);
}

static PushKind next_push(Subscription *subscription, size_t *rows) {
    Push push;
    Delta *delta = NULL;
    mailbox_take(subscription_mailbox(subscription), &push, &delta);
    if (push.kind != PUSH_DELTA) return push.kind;
    *rows += delta->inserted.count - delta->retracted.count;
    delta_release(delta);
    return push.kind;
}

static void test_a_view_that_grows_past_the_budget_fails_alone_and_recovers(void **state) {
    (void)state;
    Fixture fixture;
    Subscription *large = NULL;
    Subscription *small = NULL;
    DbOptions options = db_default_options();
    options.max_view_bytes = 1000000;
    fixture_open(&fixture, options);
    RUN(&fixture, "+square(X, Y) <- side(X, _), side(Y, _)");
    size_t large_rows = SUBSCRIBE(&fixture, &large, "?square(X, X)");
    size_t small_rows = SUBSCRIBE(&fixture, &small, "?side(X, Y)");
    for (int i = 0; i < 300; i += 10) insert_pairs(&fixture, "side", i, i + 10, 1);
    EVENTUALLY(next_push(large, &large_rows) == PUSH_ERROR)
    EVENTUALLY((next_push(small, &small_rows), small_rows == 300))

    RUN(&fixture, "-side(X, Y) <- X >= 5");
    EVENTUALLY((next_push(large, &large_rows), large_rows == 5))
    subscription_end(large);
    subscription_end(small);
    fixture_close(&fixture);
}

static void test_a_newcomer_whose_constants_run_away_is_refused_alone(void **state) {
    (void)state;
    Fixture fixture;
    Subscription *healthy = NULL;
    Subscription *runaway = NULL;
    DbOptions options = db_default_options();
    options.max_view_bytes = 4000000;
    fixture_open(&fixture, options);
    RUN(&fixture, "+start[(\"finite\", 0), (\"endless\", 1)]\n+n(K, S, 0) <- start(K, S)\n+n(K, S, M) <- "
                  "n(K, S, N), M = N + S");
    size_t rows = SUBSCRIBE(&fixture, &healthy, "?n(\"finite\", S, N)");
    RUN_AS(&fixture, ENTAIL_NO_MEMORY, &runaway, "?n(\"endless\", S, N)");
    RUN(&fixture, "+start(\"finite\", 0.0)");
    PushKind kind = PUSH_NONE;
    EVENTUALLY((kind = next_push(healthy, &rows)) != PUSH_NONE)
    assert_int_equal(kind, PUSH_DELTA);
    assert_int_equal(rows, 3);
    subscription_end(healthy);
    fixture_close(&fixture);
}

static void test_rows_that_are_not_yet_in_a_tree_count_against_the_budget(void **state) {
    (void)state;
    Fixture fixture;
    Subscription *subscription = NULL;
    DbOptions options = db_default_options();
    options.max_view_bytes = 1000000;
    options.commit_budget = 0;
    fixture_open(&fixture, options);
    RUN(&fixture, "+start(0)\n+up(X) <- start(X)\n+up(Y) <- up(X), Y = X + 1");
    RUN_AS(&fixture, ENTAIL_NO_MEMORY, &subscription, "?up(X)");
    fixture_close(&fixture);
}

static void test_a_state_that_was_never_committed_fails_no_view(void **state) {
    (void)state;
    Fixture fixture;
    Subscription *subscription = NULL;
    DbOptions options = db_default_options();
    options.max_recursion_rounds = 50;
    fixture_open(&fixture, options);
    RUN(&fixture, "+seed(1, 0)\n+n(K, X) <- seed(K, X)\n+n(K, Y) <- n(K, X), loop(K), Y = X + 1");
    size_t rows = SUBSCRIBE(&fixture, &subscription, "?n(K, X)");
    RUN(&fixture, "+loop(1)\n-loop(K) <- loop(K)\n+seed(2, 0)");
    PushKind kind = PUSH_NONE;
    EVENTUALLY((kind = next_push(subscription, &rows)) != PUSH_NONE)
    assert_int_equal(kind, PUSH_DELTA);
    assert_int_equal(rows, 2);
    subscription_end(subscription);
    fixture_close(&fixture);
}

static void test_a_rule_too_large_to_keep_whole_is_sliced(void **state) {
    (void)state;
    Fixture fixture;
    Subscription *subscription = NULL;
    DbOptions options = db_default_options();
    options.max_view_bytes = 2000000;
    fixture_open(&fixture, options);
    insert_pairs(&fixture, "member", 0, 2000, 2);
    RUN(&fixture, "+peer(X, Y) <- member(X, G), member(Y, G)");
    size_t rows = SUBSCRIBE(&fixture, &subscription, "?peer(1, Y)");
    assert_int_equal(rows, 1000);
    RUN(&fixture, "+member(-1, 1)");
    EVENTUALLY((next_push(subscription, &rows), rows == 1001))
    subscription_end(subscription);
    fixture_close(&fixture);
}

static void test_an_overrun_behind_a_guard_keeps_the_rows(void **state) {
    (void)state;
    Fixture fixture;
    Subscription *large = NULL;
    Subscription *other = NULL;
    DbOptions options = db_default_options();
    options.commit_budget = 20;
    fixture_open(&fixture, options);
    insert_pairs(&fixture, "side", 0, 300, 1);
    RUN(&fixture, "+square(X, Y) <- side(X, _), side(Y, _)");
    size_t rows = SUBSCRIBE(&fixture, &large, "?square(X, X)");
    SUBSCRIBE(&fixture, &other, "?flag(X)");
    uint64_t allocations = sim_counts(fixture.sim).allocations;
    RUN(&fixture, "+flag(1)\n-flag(X) <- X > 5\n+side(-1, 0)");
    EVENTUALLY((next_push(large, &rows), rows == 301))
    assert_in_range(sim_counts(fixture.sim).allocations - allocations, 1,
                    1500); /* The rows fill over 2,000 nodes. */
    subscription_end(large);
    subscription_end(other);
    fixture_close(&fixture);
}

static void test_constants_that_begin_to_run_away_fail_alone(void **state) {
    (void)state;
    enum { WATCHERS = 20, CULPRIT = 7 };
    Fixture fixture;
    Subscription *subscriptions[WATCHERS + 1];
    size_t rows[WATCHERS];
    DbOptions options = db_default_options();
    options.max_recursion_rounds = 50;
    fixture_open(&fixture, options);
    insert_pairs(&fixture, "seed", 0, WATCHERS + 1, 1);
    RUN(&fixture, "+n(K, X) <- seed(K, X)\n+n(K, Y) <- n(K, X), loop(K), Y = X + 1");
    for (int i = 0; i < WATCHERS; i++) rows[i] = SUBSCRIBE(&fixture, &subscriptions[i], "?n(%d, X)", i);
    RUN(&fixture, "+loop(%d)\n-none(0), +seed(K, -1) <- seed(K, _)", CULPRIT);
    for (int i = 0; i < WATCHERS; i++) {
        PushKind kind = PUSH_NONE;
        EVENTUALLY((kind = next_push(subscriptions[i], &rows[i])) != PUSH_NONE)
        assert_int_equal(kind, i == CULPRIT ? PUSH_ERROR : PUSH_DELTA);
        assert_int_equal(rows[i], i == CULPRIT ? 1 : 2);
    }
    assert_int_equal(SUBSCRIBE(&fixture, &subscriptions[WATCHERS], "?n(%d, X)", WATCHERS), 2);
    RUN(&fixture, "-loop(%d)", CULPRIT);
    EVENTUALLY((next_push(subscriptions[CULPRIT], &rows[CULPRIT]), rows[CULPRIT] == 2))
    for (int i = 0; i <= WATCHERS; i++) subscription_end(subscriptions[i]);
    assert_int_equal(graph_stats(&fixture).views, 0);
    fixture_close(&fixture);
}

static void test_an_endless_view_holds_up_none_that_shares_its_rules(void **state) {
    (void)state;
    Fixture fixture;
    Subscription *finite = NULL;
    Subscription *endless = NULL;
    DbOptions options = db_default_options();
    options.commit_budget = 20;
    options.view_timeout_ms = 0;
    fixture_open(&fixture, options);
    insert_pairs(&fixture, "side", 0, 1000, 1);
    RUN(&fixture, "+total(count<X>) <- side(X, _), on(_)");
    size_t rows = SUBSCRIBE(&fixture, &finite, "?total(N)");
    SUBSCRIBE(&fixture, &endless,
              "?total(N), side(A, _), side(B, _), side(C, _), side(D, _), A + B + C + D + N < 0");
    RUN(&fixture, "+on(1)");
    EVENTUALLY((next_push(finite, &rows), rows == 1))
    EVENTUALLY(graph_stats(&fixture).lagging_views == 1)
    sim_advance_clock(fixture.sim, 7000000);
    assert_in_range(graph_stats(&fixture).view_lag_ms, 7000, 8000);
    subscription_end(finite);
    subscription_end(endless);
    fixture_close(&fixture);
}

typedef struct {
    Fixture *fixture;
    atomic_bool stop;
    atomic_int commits;
    pthread_t thread;
} Churn;

/* Each commit brings a long fresh string, and overruns the budget of the view of `wide`. */
static void *churn(void *argument) {
    Churn *self = argument;
    Error err = {{0}};
    Fixture own = *self->fixture;
    assert_int_equal(session_open(own.db, NULL, NULL, &own.session, &err), ENTAIL_OK);
    for (int i = 1; !self->stop; i = ++self->commits + 1)
        RUN(&own, "-word(\"%04000d\")\n+word(\"%04000d\")\n-n(%d)\n+n(%d)", i - 1, i, i - 1, i);
    session_close(own.session);
    return NULL;
}

static void begin_lagging(Fixture *fixture, Churn *writer, Subscription **wide) {
    DbOptions options = db_default_options();
    options.commit_budget = 1;
    fixture_open(fixture, options);
    insert_pairs(fixture, "side", 0, 400, 1);
    RUN(fixture,
        "+word(\"%04000d\")\n+n(0)\n+long(W, X) <- word(W), side(X, _)\n"
        "+wide(N, count<X>, max<W>) <- long(W, X), n(N)",
        0);
    SUBSCRIBE(fixture, wide, "?wide(N, C, W)");
    *writer = (Churn){.fixture = fixture};
    assert_int_equal(pthread_create(&writer->thread, NULL, churn, writer), 0);
    EVENTUALLY(graph_stats(fixture).lagging_views > 0)
}

static void end_lagging(Fixture *fixture, Churn *writer, Subscription *wide) {
    writer->stop = true;
    pthread_join(writer->thread, NULL);
    subscription_end(wide);
    fixture_close(fixture);
}

/* The number that the delta's first inserted row begins with. */
static long first_number(const Delta *delta) {
    assert_non_null(delta);
    return strtol(delta->inserted.rows[0].data + 1, NULL, 10);
}

static void test_a_group_begins_and_moves_as_one_beside_a_view_that_never_catches_up(void **state) {
    (void)state;
    Fixture fixture;
    Churn writer;
    Subscription *wide = NULL;
    begin_lagging(&fixture, &writer, &wide);
    Program *program = NULL;
    assert_int_equal(program_parse(db_memory(fixture.db), bytes_of("?wide(N, C, W)\n?n(N)"), NULL, &program),
                     ENTAIL_OK);
    Request *request = request_new(fixture.session);
    request->queries = (const Statement *[]){&program->statements[0], &program->statements[1]};
    request->query_count = 2;
    request->wake = ignore_wake;
    request_wait(request, request_subscribe);
    assert_int_equal(request->reply.status, ENTAIL_OK);
    assert_int_equal(first_number(request->reply.answers[0].first),
                     first_number(request->reply.answers[1].first));
    for (int i = 0; i < 5; i++) {
        Push push;
        Delta *deltas[2];
        EVENTUALLY((mailbox_take(subscription_mailbox(request->reply.subscription), &push, deltas),
                    push.kind != PUSH_NONE))
        assert_int_equal(push.kind, PUSH_DELTA);
        assert_int_equal(first_number(deltas[0]), first_number(deltas[1]));
        delta_release(deltas[0]);
        delta_release(deltas[1]);
    }
    subscription_end(request->reply.subscription);
    request_free(request);
    program_free(program);
    end_lagging(&fixture, &writer, wide);
}

static void test_strings_are_reclaimed_beside_a_view_that_never_catches_up(void **state) {
    (void)state;
    Fixture fixture;
    Churn writer;
    Subscription *wide = NULL;
    begin_lagging(&fixture, &writer, &wide);
    size_t rows = 1;
    EVENTUALLY((next_push(wide, &rows), writer.commits > 3000)) /* 12 MB. */
    EVENTUALLY((next_push(wide, &rows), graph_stats(&fixture).bytes < 4000 * (size_t)writer.commits / 3))
    assert_int_equal(rows, 1);
    end_lagging(&fixture, &writer, wide);
}

static void test_a_rule_change_plans_only_the_views_that_read_it(void **state) {
    (void)state;
    enum { SHAPES = 100 };
    Fixture fixture;
    Subscription *subscriptions[SHAPES];
    fixture_open(&fixture, db_default_options());
    for (int i = 0; i < SHAPES; i++) SUBSCRIBE(&fixture, &subscriptions[i], "?r%d(X)", i);
    uint64_t allocations = sim_counts(fixture.sim).allocations;
    RUN(&fixture, "+base(1)\n+r7(X) <- base(X)");
    size_t rows = 0;
    EVENTUALLY((next_push(subscriptions[7], &rows), rows == 1))
    assert_in_range(sim_counts(fixture.sim).allocations - allocations, 1, 2 * SHAPES);
    for (int i = 0; i < SHAPES; i++) subscription_end(subscriptions[i]);
    fixture_close(&fixture);
}

static void test_a_view_of_the_time_moves_with_the_clock(void **state) {
    (void)state;
    Fixture fixture;
    Subscription *subscription = NULL;
    fixture_open(&fixture, db_default_options());
    sim_set_wall_clock(fixture.sim, 1000);
    RUN(&fixture, "+due(\"a\", 5000)\n+late(T) <- due(T, At), At < time_now()");
    size_t rows = SUBSCRIBE(&fixture, &subscription, "?late(T)");
    assert_int_equal(rows, 0);
    sim_set_wall_clock(fixture.sim, 6000);
    assert_int_equal(RUN(&fixture, "?late(T)"), 1);
    EVENTUALLY((sim_advance_clock(fixture.sim, 100000), next_push(subscription, &rows), rows == 1))
    subscription_end(subscription);
    fixture_close(&fixture);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_rules_are_warm_only_while_somebody_watches),
        cmocka_unit_test(test_a_watched_slice_of_a_closure_holds_only_that_slice),
        cmocka_unit_test(test_a_dear_query_that_keeps_coming_back_is_warmed_and_then_cools),
        cmocka_unit_test(test_strings_that_came_and_went_are_reclaimed_and_others_stay),
        cmocka_unit_test(test_a_view_that_grows_past_the_budget_fails_alone_and_recovers),
        cmocka_unit_test(test_a_newcomer_whose_constants_run_away_is_refused_alone),
        cmocka_unit_test(test_rows_that_are_not_yet_in_a_tree_count_against_the_budget),
        cmocka_unit_test(test_a_state_that_was_never_committed_fails_no_view),
        cmocka_unit_test(test_a_rule_too_large_to_keep_whole_is_sliced),
        cmocka_unit_test(test_an_overrun_behind_a_guard_keeps_the_rows),
        cmocka_unit_test(test_constants_that_begin_to_run_away_fail_alone),
        cmocka_unit_test(test_an_endless_view_holds_up_none_that_shares_its_rules),
        cmocka_unit_test(test_a_group_begins_and_moves_as_one_beside_a_view_that_never_catches_up),
        cmocka_unit_test(test_strings_are_reclaimed_beside_a_view_that_never_catches_up),
        cmocka_unit_test(test_a_rule_change_plans_only_the_views_that_read_it),
        cmocka_unit_test(test_a_view_of_the_time_moves_with_the_clock),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
