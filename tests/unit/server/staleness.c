/* When rows count as stale, on a clock that the test sets. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>

#include "server/staleness.h"

enum { MS = 1000, START = 5000 * MS };

static void test_rows_are_stale_after_a_second_and_caught_up_when_current(void **state) {
    (void)state;
    Staleness it = {0};
    assert_false(staleness_update(&it, START, START + 999 * MS));
    assert_int_equal(staleness_due_us(&it), START + 1000 * MS);
    assert_true(staleness_update(&it, START, START + 1000 * MS) && it.is_stale);
    assert_int_equal(staleness_due_us(&it), INT64_MAX);
    assert_true(staleness_update(&it, 0, START + 1001 * MS) && !it.is_stale);
    assert_int_equal(staleness_due_us(&it), INT64_MAX);
}

static void test_a_lag_that_only_dips_under_a_second_stays_stale(void **state) {
    (void)state;
    Staleness it = {.is_stale = true};
    for (int64_t now_us = START; now_us < START + 5000 * MS; now_us += 600 * MS) {
        assert_false(staleness_update(&it, now_us - 600 * MS, now_us));
        assert_int_equal(staleness_due_us(&it), now_us + 400 * MS);
        assert_false(staleness_update(&it, now_us - 600 * MS, now_us + 400 * MS));
    }
}

static void test_a_short_lag_that_never_ends_counts_as_caught_up_after_a_second(void **state) {
    (void)state;
    Staleness it = {.is_stale = true};
    for (int64_t now_us = START; now_us < START + 1000 * MS; now_us += 100 * MS)
        assert_false(staleness_update(&it, now_us - 100 * MS, now_us));
    assert_int_equal(staleness_due_us(&it), START + 1000 * MS);
    assert_true(staleness_update(&it, START + 800 * MS, START + 1000 * MS) && !it.is_stale);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_rows_are_stale_after_a_second_and_caught_up_when_current),
        cmocka_unit_test(test_a_lag_that_only_dips_under_a_second_stays_stale),
        cmocka_unit_test(test_a_short_lag_that_never_ends_counts_as_caught_up_after_a_second),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
