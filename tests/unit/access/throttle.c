#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include <stdio.h>

#include "access/throttle.h"

#define SECOND INT64_C(1000000)
#define MINUTE (60 * SECOND)
#define DAY (MINUTE * 60 * 24)

static Memory memory;
static Throttle throttle;
static int64_t now;

static int set_up(void **state) {
    (void)state;
    memory_init(&memory, env_posix(), 0);
    throttle = throttle_make(&memory);
    now = 1;
    return 0;
}

static int tear_down(void **state) {
    (void)state;
    throttle_free(&throttle);
    return memory_used(&memory) == 0 ? 0 : -1;
}

static int64_t wait_for(const char *user, const char *address) {
    Attempt attempt = attempt_make(bytes_of(user), bytes_of(address));
    return throttle_wait_us(&throttle, &attempt, now);
}

static void guess(const char *user, const char *address, int times) {
    Attempt attempt = attempt_make(bytes_of(user), bytes_of(address));
    for (int i = 0; i < times; i++) throttle_failed(&throttle, &attempt, now);
}

static void log_in(const char *user, const char *address) {
    Attempt attempt = attempt_make(bytes_of(user), bytes_of(address));
    throttle_succeeded(&throttle, &attempt, now);
}

static void test_delay_starts_after_five_and_doubles_to_fifteen_minutes(void **state) {
    (void)state;
    static const int64_t SECONDS_AFTER[] = {0, 0, 0, 0, 1, 2, 4, 8, 16, 32, 64, 128, 256, 512, 900};
    for (size_t i = 0; i < COUNT_OF(SECONDS_AFTER); i++) {
        guess("ann", "here", 1);
        assert_int_equal(wait_for("ann", "here"), SECONDS_AFTER[i] * SECOND);
        if (SECONDS_AFTER[i] == 0) continue;
        now += SECONDS_AFTER[i] * SECOND - 1;
        assert_int_equal(wait_for("ann", "here"), 1);
        now++;
        assert_int_equal(wait_for("ann", "here"), 0);
    }
    guess("ann", "here", 200);
    assert_int_equal(wait_for("ann", "here"), 15 * MINUTE);
}

static void test_address_and_user_are_counted_apart(void **state) {
    (void)state;
    guess("ann", "here", 5);
    assert_int_equal(wait_for("bob", "here"), SECOND);
    assert_int_equal(wait_for("ann", "there"), SECOND);
    assert_int_equal(wait_for("bob", "there"), 0);
    assert_int_equal(wait_for("here", "ann"), 0);
}

static void test_counts_lapse_fifteen_minutes_after_the_last_failure(void **state) {
    (void)state;
    guess("ann", "here", 4);
    guess("bob", "there", 4);
    now += 15 * MINUTE - 1;
    guess("bob", "there", 1);
    assert_int_equal(wait_for("bob", "there"), SECOND);
    now++;
    guess("ann", "here", 4);
    assert_int_equal(wait_for("ann", "here"), 0);
}

static void test_success_clears_the_user_but_not_the_address(void **state) {
    (void)state;
    guess("ann", "here", 4);
    log_in("ann", "here");
    assert_int_equal(wait_for("bob", "here"), 0);
    guess("ann", "here", 1);
    assert_int_equal(wait_for("ann", "there"), 0);
    assert_int_equal(wait_for("bob", "here"), SECOND);
}

static void test_stranger_cannot_lock_a_user_out_for_thirty_days(void **state) {
    (void)state;
    log_in("ann", "home");
    now += 30 * DAY - 1;
    guess("ann", "afar", 20);
    assert_int_equal(wait_for("ann", "home"), 0);
    assert_int_equal(wait_for("ann", "cafe"), 15 * MINUTE);
    now++;
    assert_int_equal(wait_for("ann", "home"), 15 * MINUTE - 1);
}

static void test_tables_are_bounded_and_drop_the_oldest(void **state) {
    (void)state;
    guess("first", "here", 5);
    for (int i = 0; i < THROTTLE_ENTRIES_MAX; i++) {
        char name[16];
        (void)snprintf(name, sizeof name, "u%d", i);
        guess(name, "here", 1);
    }
    assert_int_equal(throttle.by_user.entries.count, THROTTLE_ENTRIES_MAX);
    assert_int_equal(wait_for("first", "there"), 0);
    assert_int_equal(wait_for("bob", "here"), 15 * MINUTE);
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST(test_delay_starts_after_five_and_doubles_to_fifteen_minutes),
        TEST(test_address_and_user_are_counted_apart),
        TEST(test_counts_lapse_fifteen_minutes_after_the_last_failure),
        TEST(test_success_clears_the_user_but_not_the_address),
        TEST(test_stranger_cannot_lock_a_user_out_for_thirty_days),
        TEST(test_tables_are_bounded_and_drop_the_oldest),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
