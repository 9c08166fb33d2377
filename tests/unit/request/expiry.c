/* Time, on the simulated clock: rows that expire, and subscriptions that read time_now(). */
#include <inttypes.h>

#include "fixture.h"

/* The clock creeps as it is read, so the times that matter lie far apart. */
#define HOUR INT64_C(3600000)

typedef struct {
    atomic_uint_least64_t commits, deleted, largest, warnings;
    atomic_uint_least64_t deleted_before_small;
} Heard;

static void hear_change(void *context, const Change *change) {
    Heard *heard = context;
    if (change->kind != CHANGE_FACTS || strcmp(change->operation, "delete") != 0) return;
    if (strcmp(change->subject, "small") == 0) heard->deleted_before_small = heard->deleted;
    if (change->count > heard->largest) heard->largest = change->count;
    heard->deleted += change->count;
}

static void hear_commits(void *context, size_t commits, int64_t total_us, int64_t log_us) {
    (void)total_us;
    (void)log_us;
    ((Heard *)context)->commits += commits;
}

static void hear_warning(void *context, const char *message) {
    ((Heard *)context)->warnings += strstr(message, "Expired rows of 'default' stay") != NULL;
}

static DbOptions on_disk(Heard *heard) {
    DbOptions options = db_default_options();
    options.data_dir = "data";
    options.listener = (DbListener){hear_change, hear_commits, hear_warning, .context = heard};
    return options;
}

static void open_at_zero(Fixture *fixture, DbOptions options) {
    fixture_open(fixture, options);
    sim_set_wall_clock(fixture->sim, 0);
    RUN(fixture, "+lease(job: int, until: timestamp)\n.expire lease until");
}

/* Gives the revision of a delta that was waiting, or 0, and adds its rows to `*rows`. */
static uint64_t take_delta(Subscription *subscription, size_t *rows) {
    Push push;
    Delta *delta = NULL;
    mailbox_take(subscription_mailbox(subscription), &push, &delta);
    if (push.kind != PUSH_DELTA) return 0;
    *rows += delta->inserted.count - delta->retracted.count;
    delta_release(delta);
    return push.revision;
}

static void test_conclusions_follow_with_no_write_to_prompt_them(void **state) {
    (void)state;
    Fixture fixture;
    Heard heard = {0};
    Subscription *subscription = NULL;
    open_at_zero(&fixture, on_disk(&heard));
    RUN(&fixture, "+job[(1), (2), (3)]\n+free(J) <- job(J), !lease(J, _)");
    RUN(&fixture, "+lease[(1, %" PRId64 "), (2, %" PRId64 "), (3, 9223372036854775807)]", HOUR, 2 * HOUR);
    size_t rows = SUBSCRIBE(&fixture, &subscription, "?free(J)");
    assert_int_equal(rows, 0);
    for (size_t hour = 1; hour <= 2; hour++) {
        sim_set_wall_clock(fixture.sim, (int64_t)hour * HOUR - 1000);
        assert_int_equal(graph_stats(&fixture).facts, 7 - hour);
        sim_set_wall_clock(fixture.sim, (int64_t)hour * HOUR);
        EVENTUALLY(take_delta(subscription, &rows) != 0)
        assert_int_equal(rows, hour);
    }
    EVENTUALLY(heard.deleted == 2)
    subscription_end(subscription);

    /* They were logged, so they do not come back with the clock. */
    restart_at(&fixture, on_disk(&heard), 0);
    assert_int_equal(RUN(&fixture, "?lease(J, T)"), 1);
    fixture_close(&fixture);
}

static void test_a_write_never_meets_a_row_whose_time_came_before_it(void **state) {
    (void)state;
    Fixture fixture;
    open_at_zero(&fixture, db_default_options());
    for (int64_t hour = 1; hour <= 200; hour++) {
        assert_int_equal(RUN(&fixture, "insert lease(1, %" PRId64 ") <- !lease(1, _)\n?lease(1, %" PRId64 ")",
                             hour * HOUR, hour * HOUR),
                         1);
        sim_set_wall_clock(fixture.sim, hour * HOUR);
    }
    fixture_close(&fixture);
}

static void test_a_renewed_deleted_or_released_row_is_not_swept(void **state) {
    (void)state;
    Fixture fixture;
    open_at_zero(&fixture, db_default_options());
    RUN(&fixture, ".key lease(job)\n+lease[(1, %" PRId64 "), (2, %" PRId64 ")]", HOUR, HOUR);
    RUN(&fixture, "+lease(1, %" PRId64 ")", 3 * HOUR);
    RUN_AS(&fixture, ENTAIL_VALIDATION, NULL, "-lease(2, T), +lease(2, \"never\") <- lease(2, T)");
    sim_set_wall_clock(fixture.sim, 2 * HOUR);
    assert_int_equal(graph_stats(&fixture).facts, 1);
    assert_int_equal(RUN(&fixture, "?lease(1, T)"), 1);
    RUN(&fixture, ".expire lease off");
    sim_set_wall_clock(fixture.sim, 4 * HOUR);
    assert_int_equal(graph_stats(&fixture).facts, 1);
    assert_int_equal(RUN(&fixture, ".expire lease until\n?lease(J, T)"), 0);
    fixture_close(&fixture);
}

static void test_what_expired_while_down_is_gone_before_it_opens(void **state) {
    (void)state;
    for (int compacts = 0; compacts < 2; compacts++) {
        Fixture fixture;
        Heard heard = {0};
        open_at_zero(&fixture, on_disk(&heard));
        insert_pairs(&fixture, "job", 0, 6000, 3);
        RUN(&fixture, "insert lease(J, (H + 1) * %" PRId64 ") <- job(J, H)", HOUR);
        if (compacts) RUN(&fixture, ".compact");
        restart_at(&fixture, on_disk(&heard), 2 * HOUR);
        assert_int_equal(RUN(&fixture, "?lease(J, T)"), 2000);
        restart_at(&fixture, on_disk(&heard), 0);
        assert_int_equal(RUN(&fixture, "?lease(J, T)"), 2000);
        sim_set_wall_clock(fixture.sim, 3 * HOUR);
        EVENTUALLY(RUN(&fixture, "?lease(J, T)") == 0)
        fixture_close(&fixture);
    }
}

static void test_a_flood_goes_in_small_commits_and_delays_no_other_relation(void **state) {
    (void)state;
    enum { FLOOD = 30000 };
    Fixture fixture;
    Heard heard = {0};
    open_at_zero(&fixture, on_disk(&heard));
    insert_pairs(&fixture, "job", 0, FLOOD, 1);
    RUN(&fixture, "insert lease(J, %" PRId64 ") <- job(J, _)\n+small(%" PRId64 ")\n.expire small 1", HOUR,
        2 * HOUR);
    sim_set_wall_clock(fixture.sim, 2 * HOUR);
    EVENTUALLY(heard.deleted == FLOOD + 1)
    assert_in_range(heard.largest, 1000, 3000);
    assert_in_range(heard.deleted_before_small, 0, 3000);
    fixture_close(&fixture);
}

static void test_closing_or_dropping_in_a_flood_leaks_nothing(void **state) {
    (void)state;
    for (int drops = 0; drops < 2; drops++) {
        Fixture fixture;
        open_at_zero(&fixture, db_default_options());
        RUN(&fixture, ".kg create other");
        insert_pairs(&fixture, "job", 0, 20000, 1);
        RUN(&fixture, "insert lease(J, %" PRId64 ") <- job(J, _)\n.expire lease 2", HOUR);
        sim_set_wall_clock(fixture.sim, HOUR);
        assert_in_range(RUN(&fixture, "+nothing[]\n?lease(J, T)"), 0, 19999);
        if (drops) RUN(&fixture, ".kg use default\n.kg drop other");
        fixture_close(&fixture);
    }
}

static void test_a_sweep_that_cannot_be_logged_is_tried_again(void **state) {
    (void)state;
    Fixture fixture;
    Heard heard = {0};
    open_at_zero(&fixture, on_disk(&heard));
    RUN(&fixture, "+lease(1, %" PRId64 ")", HOUR);
    sim_fail(fixture.sim, FAULT_IO, 1);
    sim_set_wall_clock(fixture.sim, HOUR);
    EVENTUALLY(heard.warnings == 1)
    assert_int_equal(RUN(&fixture, "?lease(J, T)"), 1);
    sim_heal(fixture.sim);
    sim_set_wall_clock(fixture.sim, HOUR + 10000);
    EVENTUALLY(RUN(&fixture, "?lease(J, T)") == 0)
    fixture_close(&fixture);
}

static void test_each_tick_is_a_logged_commit_and_none_comes_unwatched(void **state) {
    (void)state;
    enum { TICK_US = 60000000, ROUNDS_US = 150000 };
    Fixture fixture;
    Heard heard = {0};
    DbOptions options = on_disk(&heard);
    options.clock_tick_ms = TICK_US / 1000;
    open_at_zero(&fixture, options);
    RUN(&fixture, "+one(1)");
    Subscription *subscription = NULL;
    size_t rows = SUBSCRIBE(&fixture, &subscription, "?one(X), T = time_now()");
    usleep(ROUNDS_US);
    uint64_t revision = 0;
    for (int tick = 0; tick < 3; tick++) {
        DbStats before;
        DbStats after;
        uint64_t former = revision;
        db_stats(fixture.db, &before, NULL, NULL);
        EVENTUALLY((revision = take_delta(subscription, &rows)) != 0 ||
                   (sim_advance_clock(fixture.sim, TICK_US / 100), false))
        db_stats(fixture.db, &after, NULL, NULL);
        assert_true(revision > former);
        assert_true(after.log_bytes > before.log_bytes);
        assert_int_equal(rows, 1);
    }
    subscription_end(subscription);
    (void)graph_stats(&fixture);
    usleep(ROUNDS_US);
    (void)graph_stats(&fixture);
    uint64_t commits = heard.commits;
    sim_advance_clock(fixture.sim, 10 * (int64_t)TICK_US);
    usleep(ROUNDS_US);
    assert_int_equal(heard.commits, commits);
    fixture_close(&fixture);
}

static void test_a_tombstone_binds_for_thirty_days_and_then_takes_no_room(void **state) {
    (void)state;
    enum { SEATS = 20000 };
    Heard heard = {0};
    Fixture fixture;
    open_at_zero(&fixture, on_disk(&heard));
    RUN(&fixture, "+seat(id: int, ver: int)\n.key seat(id) version ver");
    insert_pairs(&fixture, "seat", 0, SEATS, 1);
    RUN(&fixture, "-seat(Id, Ver) <- seat(Id, Ver)");

    restart_at(&fixture, on_disk(&heard), (30 * 24 - 1) * HOUR);
    assert_int_equal(RUN(&fixture, "+seat(1, 0)\n?seat(Id, Ver)"), 0);
    size_t bytes = graph_stats(&fixture).bytes;
    sim_set_wall_clock(fixture.sim, (30 * 24 + 1) * HOUR);
    assert_int_equal(RUN(&fixture, "+seat(1, 0)\n?seat(Id, Ver)"), 1);
    EVENTUALLY(graph_stats(&fixture).bytes < bytes / 2);
    assert_int_equal(heard.deleted, SEATS); /* Nobody hears of the tombstones' end. */
    fixture_close(&fixture);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_conclusions_follow_with_no_write_to_prompt_them),
        cmocka_unit_test(test_a_write_never_meets_a_row_whose_time_came_before_it),
        cmocka_unit_test(test_a_renewed_deleted_or_released_row_is_not_swept),
        cmocka_unit_test(test_what_expired_while_down_is_gone_before_it_opens),
        cmocka_unit_test(test_a_flood_goes_in_small_commits_and_delays_no_other_relation),
        cmocka_unit_test(test_closing_or_dropping_in_a_flood_leaks_nothing),
        cmocka_unit_test(test_a_sweep_that_cannot_be_logged_is_tried_again),
        cmocka_unit_test(test_a_tombstone_binds_for_thirty_days_and_then_takes_no_room),
        cmocka_unit_test(test_each_tick_is_a_logged_commit_and_none_comes_unwatched),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
