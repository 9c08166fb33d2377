/* What log_commit promises, on a disk that works and on one that fails. */
#include "fixture.h"

enum { SEEDS = 60 };

TEST(a_synced_commit_survives_power_loss) {
    for (uint64_t seed = 0; seed < SEEDS; seed++) {
        Fixture fixture;
        fixture_open(&fixture, seed);
        assert_ok(commit(&fixture, "a"));
        assert_ok(commit_word(&fixture, "b", false));
        assert_ok(log_sync(fixture.log, &fixture.err));
        assert_ok(commit(&fixture, "c"));
        cut_power(&fixture, seed);
        assert_reopens_with(&fixture, "a b c ");
        fixture_finish(&fixture);
    }
}

TEST(closing_syncs) {
    for (uint64_t seed = 0; seed < SEEDS; seed++) {
        Fixture fixture;
        fixture_open(&fixture, seed);
        assert_ok(commit_word(&fixture, "a", false));
        close_log(&fixture);
        cut_power(&fixture, seed);
        assert_reopens_with(&fixture, "a ");
        fixture_finish(&fixture);
    }
}

TEST(a_commit_is_two_writes_one_sync_and_no_allocation) {
    Fixture fixture;
    fixture_open(&fixture, 1);
    assert_ok(commit(&fixture, "first"));
    SimCounts before = sim_counts(fixture.sim);
    for (int i = 0; i < 20; i++) assert_ok(commit(&fixture, "next"));
    assert_ok(log_sync(fixture.log, &fixture.err));
    SimCounts after = sim_counts(fixture.sim);
    assert_int_equal(after.file_calls - before.file_calls, 60); /* The second write vouches for the first. */
    assert_int_equal(after.syncs - before.syncs, 20);
    assert_int_equal(after.allocations, before.allocations);
    assert_int_equal(after.disk_bytes, before.disk_bytes); /* It went over zeros. */
    assert_in_range(after.disk_bytes, 1, 10000);
    assert_int_equal(log_bytes(fixture.log), 21 * FRAME_HEADER_BYTES + 6 + 20 * 5);
    fixture_finish(&fixture);
}

TEST(records_of_any_size_survive_short_and_interrupted_calls) {
    static const size_t sizes[] = {1, 127, 128, 16384, 128 * 1024, 256 * 1024 - 35, 256 * 1024, 1500000};
    Fixture fixture;
    fixture_start(&fixture, sim_new(2));
    sim_set_quirks(fixture.sim, (SimQuirks){.short_transfers = true});
    assert_ok(open_log(&fixture));
    Buffer noise = buffer_make(&fixture.real);
    Buffer expected = buffer_make(&fixture.real);
    size_t largest = sizes[COUNT_OF(sizes) - 1];
    sim_env(fixture.sim)->random(sim_env(fixture.sim), buffer_reserve(&noise, largest), largest);

    Checkpoint *checkpoint = begin_checkpoint(&fixture);
    for (size_t i = 0; i < COUNT_OF(sizes); i++) {
        assert_ok(checkpoint_append(checkpoint, (Bytes){noise.data, sizes[i]}, &fixture.err));
        buffer_byte(&expected, '[');
        buffer_append(&expected, noise.data, sizes[i]);
        buffer_byte(&expected, ']');
    }
    assert_ok(checkpoint_finish(checkpoint, &fixture.err));
    for (size_t i = 0; i < COUNT_OF(sizes); i++) {
        Bytes records[] = {{noise.data, sizes[i]}, bytes_of("x")};
        assert_ok(log_commit(fixture.log, records, 2, true, &fixture.err));
        buffer_append(&expected, noise.data, sizes[i]);
        buffer_text(&expected, " x ");
    }
    assert_ok(open_log(&fixture));
    assert_true(bytes_equal(buffer_bytes(&fixture.replayed), buffer_bytes(&expected)));
    buffer_free(&noise);
    buffer_free(&expected);
    fixture_finish(&fixture);
}

TEST(a_failed_append_is_never_replayed) {
    for (uint64_t seed = 0; seed < SEEDS; seed++) {
        Fixture fixture;
        fixture_open(&fixture, seed);
        assert_ok(commit(&fixture, "a"));
        sim_fail(fixture.sim, FAULT_IO, 1);
        assert_int_equal(commit(&fixture, "refused"), ENTAIL_IO);
        assert_contains(fixture.err.message, "cannot write " DATA "/" SEGMENT_1);
        bool goes_on = seed % 2 == 0;
        if (goes_on) assert_ok(commit(&fixture, "b"));
        cut_power(&fixture, seed);
        assert_reopens_with(&fixture, goes_on ? "a b " : "a ");
        assert_int_equal(fixture.warnings.length, 0);
        fixture_finish(&fixture);
    }
}

TEST(an_append_that_cannot_be_cut_back_has_an_unknown_outcome) {
    Fixture fixture;
    fixture_open(&fixture, 1);
    sim_fail(fixture.sim, FAULT_STOP, 1);
    assert_int_equal(commit(&fixture, "a"), ENTAIL_OUTCOME_UNKNOWN);
    sim_heal(fixture.sim);
    assert_int_equal(commit(&fixture, "b"), ENTAIL_READ_ONLY);
    fixture_finish(&fixture);
}

TEST(a_full_disk_fails_writes_until_there_is_room) {
    Fixture fixture;
    fixture_open(&fixture, 1);
    assert_ok(commit(&fixture, "a"));
    sim_fail(fixture.sim, FAULT_DISK_FULL, 1);
    char large[20000] = {0};
    memset(large, 'x', sizeof large - 1);
    assert_int_equal(commit(&fixture, large), ENTAIL_NO_SPACE);
    assert_int_equal(commit(&fixture, large), ENTAIL_NO_SPACE);
    assert_false(log_is_read_only(fixture.log));
    assert_ok(commit(&fixture, "b")); /* It fits, though the zeros after it do not. */
    sim_heal(fixture.sim);
    assert_ok(commit(&fixture, "c"));
    close_log(&fixture);
    sim_fail(fixture.sim, FAULT_DISK_FULL, 1);
    assert_reopens_with(&fixture, "a b c ");
    fixture_finish(&fixture);
}

TEST(a_failed_sync_is_never_retried) {
    Fixture fixture;
    fixture_open(&fixture, 1);
    sim_fail(fixture.sim, FAULT_SYNC, 1);
    assert_int_equal(commit(&fixture, "a"), ENTAIL_OUTCOME_UNKNOWN);
    assert_contains(text_of(&fixture.warnings), "cannot sync " DATA "/" SEGMENT_1);
    assert_true(log_is_read_only(fixture.log));
    uint64_t calls = sim_counts(fixture.sim).file_calls;
    Checkpoint *checkpoint;
    assert_int_equal(commit(&fixture, "b"), ENTAIL_READ_ONLY);
    assert_int_equal(log_sync(fixture.log, &fixture.err), ENTAIL_READ_ONLY);
    assert_int_equal(log_checkpoint_begin(fixture.log, &checkpoint, &fixture.err), ENTAIL_READ_ONLY);
    close_log(&fixture);
    assert_int_equal(sim_counts(fixture.sim).file_calls, calls);
    fixture_finish(&fixture);
}

/* After the failed sync, "b" can be read but may be only in the system's cache. */
TEST(what_a_restart_replays_is_durable) {
    for (uint64_t seed = 0; seed < SEEDS; seed++) {
        Fixture fixture;
        fixture_open(&fixture, seed);
        assert_ok(commit(&fixture, "a"));
        sim_fail(fixture.sim, FAULT_SYNC, 1);
        assert_int_equal(commit_word(&fixture, "b", seed % 2), seed % 2 ? ENTAIL_OUTCOME_UNKNOWN : ENTAIL_OK);
        kill_process(&fixture);
        assert_reopens_with(&fixture, "a b ");
        cut_power(&fixture, seed);
        assert_reopens_with(&fixture, "a b ");
        fixture_finish(&fixture);
    }
}

TEST(a_second_opener_is_refused_and_changes_nothing) {
    Fixture fixture;
    fixture_open(&fixture, 1);
    uint64_t changes = sim_counts(fixture.sim).changes;
    LogOptions options = fresh_options(&fixture);
    Log *second;
    assert_int_equal(log_open(&fixture.memory, &options, &second, &fixture.err), ENTAIL_CONFLICT);
    assert_string_equal(fixture.err.message,
                        "the data directory " DATA " is in use by the process with pid 4242");
    assert_int_equal(read_log(&fixture), ENTAIL_CONFLICT);
    assert_int_equal(sim_counts(fixture.sim).changes, changes);

    options.directory = "/var/other";
    assert_ok(log_open(&fixture.memory, &options, &second, &fixture.err));
    log_close(second);
    kill_process(&fixture);
    assert_reopens_with(&fixture, "");
    fixture_finish(&fixture);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_synced_commit_survives_power_loss),
        cmocka_unit_test(closing_syncs),
        cmocka_unit_test(a_commit_is_two_writes_one_sync_and_no_allocation),
        cmocka_unit_test(records_of_any_size_survive_short_and_interrupted_calls),
        cmocka_unit_test(a_failed_append_is_never_replayed),
        cmocka_unit_test(an_append_that_cannot_be_cut_back_has_an_unknown_outcome),
        cmocka_unit_test(a_full_disk_fails_writes_until_there_is_room),
        cmocka_unit_test(a_failed_sync_is_never_retried),
        cmocka_unit_test(what_a_restart_replays_is_durable),
        cmocka_unit_test(a_second_opener_is_refused_and_changes_nothing),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
