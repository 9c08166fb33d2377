/* Ordered access: ranges, prefixes, pages, extremes and joins by comparison cost their rows. */
#include "costs.h"

/* Times fall as ids rise, so no one order serves both. Titles rise with the times. */
static void add_posts(Fixture *fixture, int size) {
    RUN(fixture, "insert post(I, I %% 4, At, concat(\"t\", 1000000 + At)) <- n(I, _), At = 10 * (%d - I)",
        size - 1);
}

static uint64_t a_range_of_ids(Fixture *fixture, int size) {
    RUN(fixture, "insert score(I, 2 * I) <- n(I, _)");
    Result result = ASK(fixture, "?score(I:asc, S), I > %d, I <= %d", size / 2, size / 2 + 20);
    assert_int_equal(result.rows, 20);
    assert_int_equal(result.sum, 20 * size + 420);
    return result.steps;
}

/* The test must hold for the posts at times 100, 110 and 120 alone. */
static uint64_t three_posts(Fixture *fixture, int size, const char *test) {
    add_posts(fixture, size);
    Result result = REPEAT(fixture, "?post(I, _, At:asc, T), %s", test);
    assert_int_equal(result.rows, 3);
    assert_non_null(strstr(result.text, ",100,\"t1000100\""));
    assert_non_null(strstr(result.text, ",120,\"t1000120\""));
    return result.steps;
}

static uint64_t a_range_of_a_later_column(Fixture *fixture, int size) {
    return three_posts(fixture, size, "At >= 100, At < 130");
}

static uint64_t a_range_with_float_bounds(Fixture *fixture, int size) {
    return three_posts(fixture, size, "99.5 < At, At <= 120.0");
}

static uint64_t a_range_behind_arithmetic(Fixture *fixture, int size) {
    return three_posts(fixture, size, "At - 100 >= 0, -At * 2 > -250");
}

static uint64_t a_range_of_strings(Fixture *fixture, int size) {
    return three_posts(fixture, size, "T >= \"t1000100\", T < \"t100013\"");
}

static uint64_t a_time_between_two(Fixture *fixture, int size) {
    return three_posts(fixture, size, "time_between(At, 100, 120)");
}

static uint64_t a_time_within_the_last(Fixture *fixture, int size) {
    return three_posts(fixture, size, "within_last(At, 125, 30)");
}

static uint64_t a_time_after_one_and_before_another(Fixture *fixture, int size) {
    return three_posts(fixture, size,
                       "time_after(At, 90), time_before(At, parse_time(\"1970-01-01T00:00:00.130Z\"))");
}

static uint64_t a_prefix(Fixture *fixture, int size) {
    add_posts(fixture, size);
    Result result = REPEAT(fixture, "?post(_, _, At, T:asc), starts_with(T, \"t10001\") = true");
    assert_int_equal(result.rows, 10);
    assert_non_null(strstr(result.text, ",190,\"t1000190\"]"));
    return result.steps;
}

static uint64_t one_value_of_a_later_column(Fixture *fixture, int size) {
    add_posts(fixture, size);
    Result result = REPEAT(fixture, "?post(I, K, 30, T)");
    ASSERT_ROWS(result, "[%d,0,30,\"t1000030\"]", size - 4);
    return result.steps;
}

static void add_mail(Fixture *fixture, int size) {
    RUN(fixture, "insert mail(I %% 2, I, %d - I) <- n(I, _)", size);
}

static uint64_t a_page_after_a_cursor(Fixture *fixture, int size) {
    RUN(fixture, "insert score(I, 2 * I) <- n(I, _)");
    Result result = ASK(fixture, "?score(I:asc, S), I > 99, limit(3)");
    ASSERT_ROWS(result, "[100,200] [101,202] [102,204]");
    assert_int_equal(result.total, size - 100);
    return result.steps;
}

static uint64_t the_newest_rows(Fixture *fixture, int size) {
    add_mail(fixture, size);
    Result result = REPEAT(fixture, "?mail(U, I, At:desc), limit(2)");
    ASSERT_ROWS(result, "[0,0,%d] [1,1,%d]", size, size - 1);
    assert_int_equal(result.total, size);
    return result.steps;
}

static uint64_t a_page_of_one_key(Fixture *fixture, int size) {
    add_mail(fixture, size);
    Result result = REPEAT(fixture, "?mail(1, I, At:asc), At > 2, limit(2)");
    ASSERT_ROWS(result, "[1,%d,3] [1,%d,5]", size - 3, size - 5);
    assert_int_equal(result.total, size / 2 - 1);
    return result.steps;
}

static uint64_t a_page_of_a_common_value_beside_a_page_of_all(Fixture *fixture, int size) {
    add_posts(fixture, size);
    assert_int_equal(REPEAT(fixture, "?post(I, Kind, At:asc, _), limit(2)").total, size);
    Result result = REPEAT(fixture, "?post(I, 3, At:asc, _), limit(2)");
    assert_int_equal(result.total, size / 4);
    return result.steps;
}

static uint64_t a_page_far_into_the_rows(Fixture *fixture, int size) {
    add_mail(fixture, size);
    Result result = REPEAT(fixture, "?mail(U, I, At:asc), limit(1, %d)", size - 10);
    ASSERT_ROWS(result, "[1,9,%d]", size - 9);
    assert_int_equal(result.total, size);
    return result.steps;
}

static uint64_t a_page_in_the_order_of_strings(Fixture *fixture, int size) {
    add_posts(fixture, size);
    Result result = REPEAT(fixture, "?post(I, K, At, T:asc), limit(2)");
    ASSERT_ROWS(result, "[%d,3,0,\"t1000000\"] [%d,2,10,\"t1000010\"]", size - 1, size - 2);
    assert_int_equal(result.total, size);
    return result.steps;
}

/* The bound is another at each try, so only an index can help. */
static Result over_a_range(Fixture *fixture, int size, const char *aggregate, const char *test) {
    RUN(fixture, "insert reading(10 * I, I) <- n(I, _)");
    Result result = {0};
    for (int bound = 5 * size - 40; bound <= 5 * size; bound += 10) {
        result = ASK(fixture, "found(%s) <- reading(At, _), At %s %d\n?found(X)", aggregate, test, bound);
        RUN(fixture, "+unrelated(%d)", bound);
    }
    return result;
}

static uint64_t the_greatest_below_a_bound(Fixture *fixture, int size) {
    Result result = over_a_range(fixture, size, "max<At>", "<");
    ASSERT_ROWS(result, "[%d]", 5 * size - 10);
    return result.steps;
}

static uint64_t the_least_above_a_bound(Fixture *fixture, int size) {
    Result result = over_a_range(fixture, size, "min<At>", ">");
    ASSERT_ROWS(result, "[%d]", 5 * size + 10);
    return result.steps;
}

static uint64_t a_count_over_a_range(Fixture *fixture, int size) {
    Result result = over_a_range(fixture, size, "count<_>", ">=");
    ASSERT_ROWS(result, "[%d]", size / 2);
    return result.steps;
}

static uint64_t a_guard_by_range(Fixture *fixture, int size) {
    add_posts(fixture, size);
    uint64_t steps = REPEAT(fixture, "require post(_, _, At, _), At > 5, At < 15\n+passed(1)").steps;
    assert_int_equal(RUN(fixture, "?passed(1)"), 1);
    return steps;
}

static uint64_t a_delete_by_range(Fixture *fixture, int size) {
    RUN(fixture, "insert score(I, 2 * I) <- n(I, _)");
    uint64_t steps = ASK(fixture, "-score(I, _) <- I >= 50, I < 60").steps;
    assert_int_equal(ASK(fixture, "?score(I, S)").rows, size - 10);
    return steps;
}

/* Shift I covers the times from 10 I to 10 I + 7, and one more covers them all. */
static void add_shifts(Fixture *fixture, int size) {
    RUN(fixture, "insert shift(10 * I, 10 * I + 7, I) <- n(I, _)\n+shift(0, %d, -1)", 10 * size);
}

static uint64_t the_intervals_around_a_point(Fixture *fixture, int size) {
    add_shifts(fixture, size);
    Result result = REPEAT(fixture, "?shift(From, To, I), From <= %d, To >= %d", 5 * size + 2, 5 * size + 2);
    assert_int_equal(result.rows, 2);
    assert_int_equal(result.sum, size / 2 - 1);
    return result.steps;
}

static uint64_t points_joined_to_intervals(Fixture *fixture, int size) {
    add_shifts(fixture, size);
    RUN(fixture, "insert call(10 * I + 5) <- n(I, _)\n+taken(At, I) <- call(At), shift(From, To, I), At >= "
                 "From, At <= To");
    Result asked = ASK(fixture, "?taken(At, I)"), watched = first_answer(fixture, "?taken(At, I)");
    assert_int_equal(asked.rows, 2 * size);
    assert_int_equal(watched.sum, (int64_t)size * (size - 1) / 2 - size);
    return asked.steps + watched.steps;
}

static uint64_t a_point_or_an_interval_under_their_join(Fixture *fixture, int size) {
    Subscription *taken = NULL;
    add_shifts(fixture, size);
    RUN(fixture, "insert call(10 * I + 5) <- n(I, _)\n+taken(At, I) <- call(At), shift(From, To, I), "
                 "point_in_interval(At, From, To), I != 0");
    WATCH(fixture, &taken, "?taken(At, I)");
    Result point = WRITE(fixture, taken, "+call(%d)", 5 * size + 1);
    ASSERT_ROWS(point, "+[%d,-1] +[%d,%d]", 5 * size + 1, 5 * size + 1, size / 2);
    Result interval = WRITE(fixture, taken, "+shift(101, 119, -2)");
    ASSERT_ROWS(interval, "+[105,-2] +[115,-2]");
    subscription_end(taken);
    return point.steps + interval.steps;
}

static uint64_t intervals_that_overlap(Fixture *fixture, int size) {
    add_shifts(fixture, size);
    RUN(fixture,
        "insert outage(10 * I + 6, 10 * I + 11) <- n(I, _)\n"
        "+hit(count<I>) <- outage(Start, End), shift(From, To, I), intervals_overlap(Start, End, From, To)");
    Result result = first_answer(fixture, "?hit(N)");
    ASSERT_ROWS(result, "[%d]", 3 * size - 1);
    return result.steps;
}

static uint64_t names_joined_to_prefixes(Fixture *fixture, int size) {
    RUN(fixture,
        "insert file(concat(\"/d\", I, \"/notes\"), I), folder(concat(\"/d\", I, \"/\")) <- n(I, _)\n"
        "+filed(sum<I>) <- file(Path, I), folder(Start), starts_with(Path, Start) = true");
    Result result = first_answer(fixture, "?filed(N)");
    assert_int_equal(result.sum, (int64_t)size * (size - 1) / 2);
    return result.steps;
}

static const char RATE_RULE[] =
    "+rate_of(P, max<Since>) <- payment(P, C, At), rate(C, Since, _), Since <= At";

static uint64_t the_latest_row_before_a_new_time(Fixture *fixture, int size) {
    Subscription *rates = NULL;
    RUN(fixture, "insert rate(\"eur\", 10 * I, I) <- n(I, _)\n+payment(0, \"eur\", 3)\n%s", RATE_RULE);
    WATCH(fixture, &rates, "?rate_of(P, Since)");
    Result paid = WRITE(fixture, rates, "+payment(1, \"eur\", %d)", 9 * size + 4);
    ASSERT_ROWS(paid, "+[1,%d]", 9 * size);
    Result withdrawn = WRITE(fixture, rates, "-rate(\"eur\", %d, %d)", 9 * size, 9 * size / 10);
    ASSERT_ROWS(withdrawn, "-[1,%d] +[1,%d]", 9 * size, 9 * size - 10);
    subscription_end(rates);
    return paid.steps + withdrawn.steps;
}

static uint64_t the_latest_row_before_each_time(Fixture *fixture, int size) {
    RUN(fixture, "insert rate(\"eur\", 10 * I, I), payment(I, \"eur\", 10 * I + 4) <- n(I, _)\n%s",
        RATE_RULE);
    Result result = first_answer(fixture, "?rate_of(P, Since)");
    assert_int_equal(result.rows, size);
    assert_int_equal(result.sum, (int64_t)5 * size * (size - 1));
    return result.steps;
}

static uint64_t the_rank_of_every_row(Fixture *fixture, int size) {
    RUN(fixture, "insert lap(I, 7 * I) <- n(I, _)\n+place(R, count<Other>) <- lap(R, Ms), lap(Other, Less), "
                 "Less <= Ms");
    Result result = first_answer(fixture, "?place(R, Place)");
    assert_int_equal(result.rows, size);
    assert_int_equal(result.sum, (int64_t)size * (size + 1) / 2);
    return result.steps;
}

int main(void) {
    const struct CMUnitTest tests[] = {
        IS_FLAT(a_range_of_ids, 4000),
        IS_FLAT(a_range_of_a_later_column, 4000),
        IS_FLAT(a_range_with_float_bounds, 4000),
        IS_FLAT(a_range_behind_arithmetic, 4000),
        IS_FLAT(a_range_of_strings, 4000),
        IS_FLAT(a_time_between_two, 4000),
        IS_FLAT(a_time_within_the_last, 4000),
        IS_FLAT(a_time_after_one_and_before_another, 4000),
        IS_FLAT(a_prefix, 4000),
        IS_FLAT(one_value_of_a_later_column, 4000),
        IS_FLAT(a_page_after_a_cursor, 4000),
        IS_FLAT(the_newest_rows, 4000),
        IS_FLAT(a_page_of_one_key, 4000),
        IS_FLAT(a_page_of_a_common_value_beside_a_page_of_all, 30000),
        IS_FLAT(a_page_far_into_the_rows, 4000),
        IS_FLAT(a_page_in_the_order_of_strings, 4000),
        IS_FLAT(the_greatest_below_a_bound, 4000),
        IS_FLAT(the_least_above_a_bound, 4000),
        IS_FLAT(a_count_over_a_range, 4000),
        IS_FLAT(a_guard_by_range, 4000),
        IS_FLAT(a_delete_by_range, 4000),
        IS_FLAT(the_intervals_around_a_point, 4000),
        IS_FLAT(a_point_or_an_interval_under_their_join, 500),
        IS_FLAT(the_latest_row_before_a_new_time, 1000),
        IS_LINEAR(points_joined_to_intervals, 400),
        IS_LINEAR(intervals_that_overlap, 400),
        IS_LINEAR(names_joined_to_prefixes, 400),
        IS_LINEAR(the_latest_row_before_each_time, 400),
        IS_LINEAR(the_rank_of_every_row, 400),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
