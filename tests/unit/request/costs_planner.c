/* Ordinary rules meet no trap in the planner, in demand or in deletion. */
#include "base/threshold.h"
#include "costs.h"
#include "plan/method.h"

static uint64_t a_test_of_existence_on_a_crowded_key(Fixture *fixture, int size) {
    RUN(fixture, "insert guest(I, \"hall\"), alarm(\"hall\", I) <- n(I, _)\n+warned(G) <- guest(G, Room), "
                 "alarm(Room, _)");
    Result result = first_answer(fixture, "?warned(G)");
    assert_int_equal(result.rows, size);
    return result.steps;
}

static void add_activity(Fixture *fixture) {
    RUN(fixture, "+shop[1, 2]\ninsert sale(1, I), visit(1, I), review(1, I), sale(2, I) <- n(I, _)");
}

static uint64_t three_tests_of_existence(Fixture *fixture, int size) {
    (void)size;
    add_activity(fixture);
    RUN(fixture, "+lively(S) <- shop(S), sale(S, _), visit(S, _), review(S, Stars), Stars > 2");
    Result result = first_answer(fixture, "?lively(S)");
    ASSERT_ROWS(result, "[1]");
    return result.steps;
}

static uint64_t one_more_witness(Fixture *fixture, int size) {
    (void)size;
    Subscription *lively = NULL;
    add_activity(fixture);
    RUN(fixture, "+lively(S) <- shop(S), sale(S, _), visit(S, _)");
    WATCH(fixture, &lively, "?lively(S)");
    Result another = WRITE(fixture, lively, "+visit(1, -1)"), first = WRITE(fixture, lively, "+visit(2, -1)");
    assert_int_equal(another.rows, 0);
    ASSERT_ROWS(first, "+[2]");
    subscription_end(lively);
    return another.steps + first.steps;
}

static uint64_t a_chain_of_existence(Fixture *fixture, int size) {
    RUN(fixture, "insert owns(I, 0), uses(0, I), flaw(I, 1), flaw(I, 2) <- n(I, _)\n"
                 "+exposed(U) <- owns(U, App), uses(App, Library), flaw(Library, _)");
    Result result = first_answer(fixture, "?exposed(U)");
    assert_int_equal(result.rows, size);
    return result.steps;
}

static uint64_t a_count_of_a_product(Fixture *fixture, int size) {
    add_activity(fixture);
    RUN(fixture, "+pairs(S, count<_>) <- sale(S, _), visit(S, _)");
    Result result = first_answer(fixture, "?pairs(S, N)");
    ASSERT_ROWS(result, "[1,%d]", size * size);
    return result.steps;
}

static void add_addresses(Fixture *fixture) {
    RUN(fixture, "insert staff(concat(\"Pat\", I), I), badge(concat(\"PAT\", I)) <- n(I, _)\n"
                 "+admitted(I) <- staff(Name, I), badge(Printed), upper(Name) = upper(Printed)");
}

static uint64_t a_join_on_computed_values(Fixture *fixture, int size) {
    add_addresses(fixture);
    Result asked = ASK(fixture, "?admitted(I)"), watched = first_answer(fixture, "?admitted(I)");
    assert_int_equal(asked.rows, size);
    assert_int_equal(watched.rows, size);
    return asked.steps + watched.steps;
}

static uint64_t a_write_under_a_join_on_computed_values(Fixture *fixture, int size) {
    (void)size;
    Subscription *admitted = NULL;
    add_addresses(fixture);
    WATCH(fixture, &admitted, "?admitted(I)");
    Result result = WRITE(fixture, admitted, "-badge(\"PAT7\")\n+staff(\"pat8\", -8)");
    ASSERT_ROWS(result, "-[7] +[-8]");
    subscription_end(admitted);
    return result.steps;
}

/* Matching a pattern is counted by the length of its text. */
static void test_a_call_of_constants_is_made_once(void **state) {
    (void)state;
    Fixture fixture;
    open_with_numbers(&fixture, db_default_options(), 3000);
    Result plain = ASK(&fixture, "?n(I, Z), is_null(I) != true");
    Result called = ASK(&fixture, "?n(I, Z), is_null(I) != regex_match(\"%02000d\", \"^[0-9]*$\")", 0);
    assert_int_equal(plain.rows, 3000);
    assert_int_equal(called.rows, 3000);
    assert_in_range(called.steps, 1, 2 * plain.steps + RESTART_STEPS);
    fixture_close(&fixture);
}

static void test_a_narrower_filter_costs_no_more(void **state) {
    (void)state;
    Fixture fixture;
    open_with_numbers(&fixture, db_default_options(), 40000);
    RUN(&fixture,
        "insert trip(I, I %% 2000, div(I, 2000)) <- n(I, _)\ninsert driver(I, I %% 200) <- n(I, _), I < "
        "2000\n"
        "+mean(D, avg<Km>) <- trip(_, D, Km)\n"
        "+one_city(count<T>) <- driver(D, 3), trip(T, D, Km), mean(D, Mean), Km > Mean\n"
        "+cities(count<T>) <- driver(D, City), City < 20, trip(T, D, Km), mean(D, Mean), Km > Mean");
    Result narrow = ASK(&fixture, "?one_city(N)"), wide = ASK(&fixture, "?cities(N)");
    ASSERT_ROWS(narrow, "[100]");
    ASSERT_ROWS(wide, "[2000]");
    assert_in_range(narrow.steps, 1, wide.steps * 5 / 4);
    fixture_close(&fixture);
}

static uint64_t a_filter_before_a_join(Fixture *fixture, int size) {
    RUN(fixture,
        "insert person(I, 0), office(0, I) <- n(I, _)\n"
        "+may_visit(P, O) <- office(Firm, O), person(P, Firm), P %% %d = 5",
        size);
    Result result = first_answer(fixture, "?may_visit(P, O)");
    assert_int_equal(result.rows, size);
    return result.steps;
}

/* Planning takes no steps, but it allocates for each clause that it looks at. So a cache line counts as one.
 */
static uint64_t work_so_far(Fixture *fixture) {
    uint64_t steps = settled_stats(fixture).steps;
    return steps + sim_counts(fixture->sim).allocated_bytes / 64;
}

static void add_alerts(Fixture *fixture, int clauses) {
    Buffer text = buffer_make(db_memory(fixture->db));
    for (int i = 0; i < clauses; i++)
        buffer_printf(&text, "+alert(H, %d) <- metric(H, \"m%d\", V), V > %d\n", i, i, i);
    run_text(fixture, &text, ENTAIL_OK, NULL);
    RUN(fixture, "+metric[(1, \"m3\", 5), (2, \"m4\", 1), (3, \"new\", 9)]");
}

static uint64_t a_write_under_many_clauses(Fixture *fixture, int size) {
    Subscription *alerts = NULL;
    add_alerts(fixture, size);
    WATCH(fixture, &alerts, "?alert(H, Rule)");
    Result result = WRITE(fixture, alerts, "+metric(4, \"m7\", 8)");
    ASSERT_ROWS(result, "+[4,7]");
    subscription_end(alerts);
    return result.steps;
}

static uint64_t a_write_under_many_rules(Fixture *fixture, int size) {
    Subscription **feeds = test_calloc((size_t)size, sizeof(Subscription *));
    RUN(fixture, "+story(id: int, desk: int)");
    for (int i = 0; i < size; i++) {
        RUN(fixture, "+feed%d(S) <- story(S, %d)", i, i);
        SUBSCRIBE(fixture, &feeds[i], "?feed%d(S)", i);
    }
    Result result = WRITE(fixture, feeds[7], "+story(1, 7)");
    ASSERT_ROWS(result, "+[1]");
    for (int i = 0; i < size; i++) subscription_end(feeds[i]);
    test_free((void *)feeds);
    return result.steps;
}

/* The relation is evaluated again, but its other clauses are only rows of constants, and get no plans. */
static void test_one_more_clause_costs_a_few_steps_for_each_other(void **state) {
    (void)state;
    /* With tiny batches the work depends on the order of the strings' addresses, by up to a half. */
    enum { CLAUSES = 1600, WORK_PER_CLAUSE = THRESHOLD(25, 36) };
    Fixture fixture;
    Subscription *alerts = NULL;
    open_with_numbers(&fixture, db_default_options(), 1);
    add_alerts(&fixture, CLAUSES);
    WATCH(&fixture, &alerts, "?alert(H, Rule)");
    uint64_t before = work_so_far(&fixture);
    Result result = WRITE(&fixture, alerts, "+alert(H, -1) <- metric(H, \"new\", V), V > 0");
    assert_in_range(work_so_far(&fixture) - before, 1, CLAUSES * WORK_PER_CLAUSE);
    ASSERT_ROWS(result, "+[3,-1]");
    subscription_end(alerts);
    fixture_close(&fixture);
}

static uint64_t a_query_of_many_warm_clauses(Fixture *fixture, int size) {
    Subscription *alerts = NULL;
    add_alerts(fixture, size);
    WATCH(fixture, &alerts, "?alert(H, Rule)");
    assert_int_equal(REPEAT(fixture, "?alert(2, Rule)").rows, 0);
    uint64_t before = work_so_far(fixture);
    Result result = ASK(fixture, "?alert(1, Rule)");
    uint64_t work = work_so_far(fixture) - before;
    ASSERT_ROWS(result, "[1,3]");
    subscription_end(alerts);
    return work;
}

/* Teams nest three deep and folders five, and the top team may open the top folder. */
static void add_permissions(Fixture *fixture) {
    RUN(fixture, "insert joined(I + 1000, I %% 64 + 9) <- n(I, _), I < 500\n"
                 "insert joined(I, div(I - 1, 8)) <- n(I, _), I > 0, I < 73\n"
                 "insert filed(I, div(I - 1, 8)) <- n(I, _), I > 0\n+shared(0, 0)\n+barred(1, 2)\n"
                 "+opens(W, R) <- shared(W, R)\n+opens(W, R) <- joined(W, T), opens(T, R)\n"
                 "+opens(W, R) <- filed(R, F), opens(W, F)\n"
                 "+shut(W, R) <- barred(W, R)\n+shut(W, R) <- joined(W, T), shut(T, R)\n"
                 "+shut(W, R) <- filed(R, F), shut(W, F)\n+allowed(W, R) <- opens(W, R), !shut(W, R)");
}

static uint64_t a_check_of_a_permission(Fixture *fixture, int size) {
    add_permissions(fixture);
    assert_int_equal(REPEAT(fixture, "?allowed(1000, 17)").rows, 0);
    Result result = ASK(fixture, "?allowed(1063, %d)", size - 1);
    ASSERT_ROWS(result, "[1063,%d]", size - 1);
    assert_in_range(settled_stats(fixture).warm_rows, 0,
                    4 * size); /* All that is allowed is 573 times the size. */
    return result.steps;
}

/* Pointers flow around one cycle, and through loads and stores. */
static void add_points_to(Fixture *fixture, int size) {
    RUN(fixture,
        "insert copy(I, (I + 1) %% %d), copy(I, I * 7 %% %d) <- n(I, _)\n"
        "insert address(I, I * 3 %% %d) <- n(I, _), I %% 4 = 0\n"
        "insert load(I, I * 5 %% %d), store(I + 1, I * 11 %% %d) <- n(I, _), I %% 8 = 0\n"
        "+points(A, B) <- address(A, B)\n+points(A, B) <- copy(A, C), points(C, B)\n"
        "+points(A, B) <- load(A, C), points(C, D), points(D, B)\n"
        "+points(A, B) <- store(C, D), points(C, A), points(D, B)",
        size, size, size, size, size);
}

static uint64_t who_points_to_one_object(Fixture *fixture, int size) {
    add_points_to(fixture, size);
    Result result = ASK(fixture, "?points(A, 12)");
    assert_int_equal(result.rows, size);
    return result.steps;
}

static void test_demand_costs_at_most_twice_none(void **state) {
    (void)state;
    DbOptions without = db_default_options();
    without.methods_off = METHOD_DEMAND;
    assert_in_range(cost_at(who_points_to_one_object, db_default_options(), 200), 1,
                    2 * cost_at(who_points_to_one_object, without, 200));
}

static void add_path(Fixture *fixture, int size) {
    (void)size;
    RUN(fixture, "insert next(I, I + 1) <- n(I, _)\n+after(A, B) <- next(A, B)\n+after(A, B) <- after(A, C), "
                 "after(C, B)");
}

static void test_a_delete_costs_about_one_evaluation_at_most(void **state) {
    (void)state;
    enum { SIZE = 160 };
    static const struct {
        void (*add)(Fixture *fixture, int size);
        const char *query, *delete;
    } cases[] = {
        {add_points_to, "?points(A, B)", "-address(A, _) <- A > 20"},
        {add_points_to, "?points(A, B)", "-copy(A, _) <- A % 10 = 0"},
        {add_points_to, "?points(0, B)", "-copy(0, 1)"},
        {add_points_to, "?points(0, B)", "-copy(A, _) <- A % 10 = 0"},
        {add_path, "?after(A, B)", "-next(80, 81)"},
        {add_path, "?after(A, B)", "-next(A, _) <- A % 10 = 0"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        Fixture fixture;
        Subscription *subscription = NULL;
        open_with_numbers(&fixture, db_default_options(), SIZE);
        cases[i].add(&fixture, SIZE);
        Result fresh = WATCH(&fixture, &subscription, "%s", cases[i].query);
        Result deleted = WRITE(&fixture, subscription, "%s", cases[i].delete);
        subscription_end(subscription);
        Result left = ASK(&fixture, "%s", cases[i].query);
        assert_int_equal(fresh.rows - deleted.rows, left.rows);
        assert_int_equal(fresh.sum + deleted.sum, left.sum);
        if (deleted.steps > fresh.steps * 3 / 2 + RESTART_STEPS)
            fail_msg("%s costs %" PRIu64 " under %s, which costs %" PRIu64, cases[i].delete, deleted.steps,
                     cases[i].query, fresh.steps);
        fixture_close(&fixture);
    }
}

static void test_a_query_costs_no_more_over_warm_rules(void **state) {
    (void)state;
    static const char *const watched[] = {"?above(A, B)", "?sees(W, R)"};
    for (size_t i = 0; i < COUNT_OF(watched); i++) {
        Fixture fixture;
        Subscription *subscription = NULL;
        open_with_numbers(&fixture, db_default_options(), 8000);
        RUN(&fixture,
            "insert boss(I, div(I - 1, 4)) <- n(I, _), I > 0\ninsert wrote(I + 10000, I) <- n(I, _)\n"
            "+above(A, B) <- boss(B, A)\n+above(A, B) <- boss(B, C), above(A, C)\n"
            "+sees(W, R) <- wrote(R, Author), above(W, Author)");
        Result cold = ASK(&fixture, "?sees(W:asc, 10100)");
        WATCH(&fixture, &subscription, "%s", watched[i]);
        Result warm = ASK(&fixture, "?sees(W:asc, 10100)");
        ASSERT_ROWS(cold, "[0,10100] [1,10100] [5,10100] [24,10100]");
        assert_string_equal(warm.text, cold.text);
        assert_in_range(warm.steps, 1, 3 * cold.steps + 5000);
        subscription_end(subscription);
        fixture_close(&fixture);
    }
}

static uint64_t many_clauses_that_count(Fixture *fixture, int size) {
    RUN(fixture, "insert item(I, I %% %d) <- n(I, _)", size / 40);
    for (int kind = 0; kind < size / 40; kind++)
        RUN(fixture, "+stock(%d, count<I>) <- item(I, %d)", kind, kind);
    Result result = first_answer(fixture, "?stock(Kind, Count)");
    assert_int_equal(result.sum, size);
    return result.steps;
}

int main(void) {
    const struct CMUnitTest tests[] = {
        IS_LINEAR(a_test_of_existence_on_a_crowded_key, 400),
        IS_LINEAR(three_tests_of_existence, 25),
        IS_FLAT(one_more_witness, 200),
        IS_LINEAR(a_chain_of_existence, 300),
        IS_LINEAR(a_count_of_a_product, 400),
        IS_LINEAR(a_join_on_computed_values, 200),
        IS_FLAT(a_write_under_a_join_on_computed_values, 200),
        cmocka_unit_test(test_a_call_of_constants_is_made_once),
        cmocka_unit_test(test_a_narrower_filter_costs_no_more),
        IS_LINEAR(a_filter_before_a_join, 400),
        IS_FLAT(a_write_under_many_clauses, 200),
        IS_FLAT(a_write_under_many_rules, 100),
        IS_LINEAR(many_clauses_that_count, 1600),
        cmocka_unit_test(test_one_more_clause_costs_a_few_steps_for_each_other),
        IS_FLAT(a_query_of_many_warm_clauses, 200),
        IS_FLAT(a_check_of_a_permission, 4000),
        cmocka_unit_test(test_demand_costs_at_most_twice_none),
        cmocka_unit_test(test_a_delete_costs_about_one_evaluation_at_most),
        cmocka_unit_test(test_a_query_costs_no_more_over_warm_rules),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
