/* Checkpoints and exports, and a fault at each step of them. */
#include "fixture.h"

enum { SEEDS = 12 };

TEST(a_checkpoint_replaces_the_log_before_its_line_only) {
    Fixture fixture;
    fixture_open(&fixture, 1);
    assert_ok(commit(&fixture, "a"));
    Checkpoint *checkpoint = begin_checkpoint(&fixture);
    assert_int_equal(log_bytes(fixture.log), 0);
    assert_ok(commit(&fixture, "b"));
    assert_ok(finish_checkpoint(&fixture, checkpoint, "A"));
    assert_ok(commit(&fixture, "c"));
    assert_false(has_file(&fixture, SEGMENT_1));
    assert_int_equal(log_checkpoint_bytes(fixture.log), size_of_file(&fixture, "checkpoint"));
    uint64_t bytes = log_bytes(fixture.log);
    kill_process(&fixture);
    assert_reopens_with(&fixture, "[A]b c ");
    assert_int_equal(log_bytes(fixture.log), bytes + FRAME_HEADER_BYTES); /* With a FRAME_CLOSE. */
    assert_int_equal(log_checkpoint_bytes(fixture.log), size_of_file(&fixture, "checkpoint"));
    fixture_finish(&fixture);
}

TEST(disk_use_follows_the_data_and_not_its_history) {
    Fixture fixture;
    fixture_open(&fixture, 1);
    for (int round = 0; round < 50; round++) {
        for (int i = 0; i < 20; i++) assert_ok(commit(&fixture, "change"));
        if (round % 3 == 0) checkpoint_abandon(begin_checkpoint(&fixture));
        assert_ok(finish_checkpoint(&fixture, begin_checkpoint(&fixture), "state"));
        assert_in_range(sim_counts(fixture.sim).disk_bytes, 1, 300);
    }
    fixture_finish(&fixture);
}

TEST(a_checkpoint_never_gets_ahead_of_the_durable_log) {
    for (uint64_t seed = 0; seed < SEEDS; seed++) {
        Fixture fixture;
        fixture_open(&fixture, seed);
        Checkpoint *checkpoint = begin_checkpoint(&fixture);
        assert_ok(commit_word(&fixture, "a", false));
        assert_ok(finish_checkpoint(&fixture, checkpoint, "A"));
        cut_power(&fixture, seed);
        assert_reopens_with(&fixture, "[A]a ");
        fixture_finish(&fixture);
    }
}

TEST(a_checkpoint_that_lost_a_record_cannot_be_finished) {
    Fixture fixture;
    fixture_open(&fixture, 1);
    assert_ok(commit(&fixture, "a"));
    Checkpoint *checkpoint = begin_checkpoint(&fixture);
    sim_fail(fixture.sim, FAULT_ALLOCATION, 1);
    assert_int_equal(checkpoint_append(checkpoint, bytes_of("A"), &fixture.err), ENTAIL_NO_MEMORY);
    assert_int_equal(checkpoint_finish(checkpoint, &fixture.err), ENTAIL_NO_MEMORY);
    assert_false(has_file(&fixture, "checkpoint.tmp"));
    assert_reopens_with(&fixture, "a ");
    fixture_finish(&fixture);
}

static const Fault faults[] = {FAULT_STOP, FAULT_IO, FAULT_DISK_FULL, FAULT_ALLOCATION};

/* Runs `attempt` with each fault at each step, until it says that its fault did not fire. */
static void sweep(bool (*attempt)(Fault fault, uint64_t nth, uint64_t seed)) {
    for (size_t i = 0; i < COUNT_OF(faults); i++) {
        uint64_t nth = 1;
        for (bool fired = true; fired; nth++)
            for (uint64_t seed = 0; seed < SEEDS; seed++) fired = attempt(faults[i], nth, nth * SEEDS + seed);
        assert_true(nth > 2);
    }
}

/* With an odd seed the process restarts first, and so meets what the system had not yet written. */
static void crash(Fixture *fixture, uint64_t seed) {
    kill_process(fixture);
    if (seed % 2 == 1) {
        assert_ok(open_log(fixture));
        assert_ok(commit(fixture, "z"));
    }
    cut_power(fixture, seed);
    if (seed % 2 == 0) {
        assert_ok(open_log(fixture));
        assert_null(strstr(text_of(&fixture->warnings), "DATA LOSS"));
        assert_ok(commit(fixture, "z"));
    }
    assert_ok(open_log(fixture));
    assert_null(strstr(text_of(&fixture->warnings), "DATA LOSS"));
}

static bool attempt_checkpoint(Fault fault, uint64_t nth, uint64_t seed) {
    Fixture fixture;
    fixture_open(&fixture, seed);
    assert_ok(finish_checkpoint(&fixture, begin_checkpoint(&fixture), "old"));
    assert_ok(commit(&fixture, "a"));
    sim_fail(fixture.sim, fault, nth);
    Checkpoint *checkpoint;
    Status status = log_checkpoint_begin(fixture.log, &checkpoint, &fixture.err);
    Status committed = commit(&fixture, "b");
    if (status == ENTAIL_OK) status = finish_checkpoint(&fixture, checkpoint, "new");
    bool fired = sim_fault_fired(fixture.sim);
    assert_true(fired || status == ENTAIL_OK);

    crash(&fixture, seed);
    const char *rest = text_of(&fixture.replayed);
    bool is_new = strncmp(rest, "[new]", 5) == 0;
    assert_true(is_new || (status != ENTAIL_OK && strncmp(rest, "[old]a ", 7) == 0));
    rest += is_new ? 5 : 7;
    bool has_commit = committed == ENTAIL_OUTCOME_UNKNOWN ? rest[0] == 'b' : committed == ENTAIL_OK;
    assert_string_equal(rest, has_commit ? "b z " : "z ");
    assert_int_equal(has_file(&fixture, SEGMENT_2), !is_new);
    assert_false(has_file(&fixture, "checkpoint.tmp"));
    fixture_finish(&fixture);
    return fired;
}

TEST(a_fault_in_a_checkpoint_loses_nothing) { sweep(attempt_checkpoint); }

static bool attempt_first_open(Fault fault, uint64_t nth, uint64_t seed) {
    Fixture fixture;
    fixture_start(&fixture, sim_new(seed));
    sim_fail(fixture.sim, fault, nth);
    Status status = open_log(&fixture);
    bool fired = sim_fault_fired(fixture.sim);
    assert_true(fired || status == ENTAIL_OK);
    crash(&fixture, seed);
    assert_string_equal(text_of(&fixture.replayed), "z ");
    fixture_finish(&fixture);
    return fired;
}

TEST(a_fault_in_the_first_open_blocks_no_later_one) { sweep(attempt_first_open); }

static Status export(Fixture *fixture) {
    Checkpoint *checkpoint;
    TRY(checkpoint_begin_export(&fixture->memory, fixture->directory, false, &checkpoint, &fixture->err));
    return finish_checkpoint(fixture, checkpoint, "all");
}

static bool attempt_export(Fault fault, uint64_t nth, uint64_t seed) {
    Fixture fixture;
    fixture_start(&fixture, sim_new(seed));
    sim_fail(fixture.sim, fault, nth);
    Status status = export(&fixture);
    bool fired = sim_fault_fired(fixture.sim);
    assert_true(fired || status == ENTAIL_OK);
    sim_heal(fixture.sim);
    if (status != ENTAIL_OK && fault != FAULT_STOP) { /* It left nothing in the way. */
        status = export(&fixture);
        assert_ok(status);
    }
    cut_power(&fixture, seed);
    if (read_log(&fixture) == ENTAIL_OK)
        assert_string_equal(text_of(&fixture.replayed), "[all]");
    else
        assert_int_not_equal(status, ENTAIL_OK);
    fixture_finish(&fixture);
    return fired;
}

TEST(an_export_is_whole_or_fails_to_verify) { sweep(attempt_export); }

TEST(an_export_is_a_data_directory_and_is_never_overwritten) {
    Fixture fixture;
    fixture_start(&fixture, sim_new(1));
    assert_int_equal(read_log(&fixture), ENTAIL_NOT_FOUND);
    assert_ok(export(&fixture));
    assert_int_equal(export(&fixture), ENTAIL_CONFLICT);
    assert_reopens_with(&fixture, "[all]");
    assert_ok(commit(&fixture, "a"));
    assert_reopens_with(&fixture, "[all]a ");
    fixture_finish(&fixture);
}

TEST(an_abandoned_export_leaves_the_empty_directory_that_it_found) {
    Fixture fixture;
    fixture_start(&fixture, sim_new(1));
    Dir dir;
    Checkpoint *checkpoint;
    assert_ok(dir_create(sim_env(fixture.sim), DATA, true, &dir, &fixture.err));
    dir_close(&dir);
    assert_ok(checkpoint_begin_export(&fixture.memory, DATA, true, &checkpoint, &fixture.err));
    checkpoint_abandon(checkpoint);
    assert_int_equal(export(&fixture), ENTAIL_CONFLICT);
    assert_ok(checkpoint_begin_export(&fixture.memory, DATA, true, &checkpoint, &fixture.err));
    assert_ok(finish_checkpoint(&fixture, checkpoint, "all"));
    assert_reopens_with(&fixture, "[all]");
    fixture_finish(&fixture);
}

TEST(an_unfinished_export_does_not_open_as_empty) {
    Fixture fixture;
    fixture_start(&fixture, sim_new(1));
    Checkpoint *checkpoint;
    assert_ok(checkpoint_begin_export(&fixture.memory, DATA, false, &checkpoint, &fixture.err));
    sim_fail(fixture.sim, FAULT_STOP, 1);
    checkpoint_abandon(checkpoint);
    cut_power(&fixture, 1);
    assert_int_equal(open_log(&fixture), ENTAIL_CORRUPT);
    fixture_finish(&fixture);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_checkpoint_replaces_the_log_before_its_line_only),
        cmocka_unit_test(disk_use_follows_the_data_and_not_its_history),
        cmocka_unit_test(a_checkpoint_never_gets_ahead_of_the_durable_log),
        cmocka_unit_test(a_checkpoint_that_lost_a_record_cannot_be_finished),
        cmocka_unit_test(a_fault_in_a_checkpoint_loses_nothing),
        cmocka_unit_test(a_fault_in_the_first_open_blocks_no_later_one),
        cmocka_unit_test(an_export_is_whole_or_fails_to_verify),
        cmocka_unit_test(an_export_is_a_data_directory_and_is_never_overwritten),
        cmocka_unit_test(an_abandoned_export_leaves_the_empty_directory_that_it_found),
        cmocka_unit_test(an_unfinished_export_does_not_open_as_empty),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
