/* The forms of a language for tables cost what they change, as plain rules do. */
#include "costs.h"

/* Adds a row, and takes it away again. */
static uint64_t steps_of_change(Fixture *fixture, const char *query, const char *row) {
    Subscription *subscription = NULL;
    SUBSCRIBE(fixture, &subscription, "%s", query);
    Result added = ASK(fixture, "+%s", row);
    uint64_t steps = added.steps + ASK(fixture, "-%s", row).steps;
    subscription_end(subscription);
    return steps;
}

static void add_items(Fixture *fixture) {
    RUN(fixture, "+item(id: int, price: decimal, note: string?)\n.key item(id)\n"
                 "insert item{id: I, price: P} <- n(I, _), P = to_decimal(I) * 0.25");
}

static uint64_t change_under_a_percentile(Fixture *fixture, int size) {
    (void)size;
    return steps_of_change(fixture, "?(percentile<0, I>, median<I>) <- n(I, _)", "n(-1, 0)");
}

static uint64_t change_under_or_and_optional(Fixture *fixture, int size) {
    (void)size;
    add_items(fixture);
    return steps_of_change(fixture, "?(count<I>) <- n(I, G), (G = 5 or I < 0), optional item{id: I, note: N}, N = null", "n(-1, 0)");
}

static uint64_t change_under_a_join_of_decimals(Fixture *fixture, int size) {
    (void)size;
    add_items(fixture);
    RUN(fixture, "+offer(price: decimal)");
    return steps_of_change(fixture, "?(P, sum<P>) <- offer(P), item{price: P}", "offer(2.5)");
}

static uint64_t change_under_distinct_decimals(Fixture *fixture, int size) {
    (void)size;
    add_items(fixture);
    return steps_of_change(fixture, "?item{price: P}", "item(-1, 2.500, null)");
}

static uint64_t page_of_some_columns(Fixture *fixture, int size) {
    Result page = {0};
    add_items(fixture);
    for (int i = 0; i < 6; i++) page = ASK(fixture, "?item{id: I:asc, price: P}, I >= 10, limit(2)");
    ASSERT_ROWS(page, "[10,2.50] [11,2.75]");
    assert_int_equal(page.total, size - 10);
    return page.steps;
}

int main(void) {
    const struct CMUnitTest tests[] = {
        IS_FLAT(change_under_a_percentile, 1000),       IS_FLAT(change_under_or_and_optional, 1000),
        IS_FLAT(change_under_a_join_of_decimals, 1000), IS_FLAT(change_under_distinct_decimals, 1000),
        IS_FLAT(page_of_some_columns, 1000),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
