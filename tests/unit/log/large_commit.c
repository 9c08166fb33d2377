/* Commits that are written aside. Here any word of five letters is large. */
#include "fixture.h"

static void open_with_large_commits(Fixture *fixture, uint64_t seed) {
    fixture_start(fixture, sim_new(seed));
    fixture->large_commit_bytes = 5;
    assert_ok(open_log(fixture));
}

static void commit_meanwhile(void *context, const char *name) {
    static bool has_committed;
    if (strcmp(name, "commit.tmp") != 0 || has_committed) return;
    has_committed = true;
    assert_ok(commit(context, "b"));
}

TEST(others_commit_while_a_large_one_is_synced) {
    Fixture fixture;
    open_with_large_commits(&fixture, 1);
    assert_ok(commit(&fixture, "a"));
    sim_watch(fixture.sim, commit_meanwhile, &fixture);
    assert_ok(commit(&fixture, "large"));
    assert_ok(commit(&fixture, "c"));
    assert_int_equal(log_bytes(fixture.log), 5 * FRAME_HEADER_BYTES + 3 * 2 + 6);
    cut_power(&fixture, 1);
    assert_reopens_with(&fixture, "a b large c ");
    fixture_finish(&fixture);
}

TEST(a_checkpoint_keeps_the_large_commits_after_it_and_drops_those_before) {
    Fixture fixture;
    open_with_large_commits(&fixture, 1);
    assert_ok(commit(&fixture, "early"));
    Checkpoint *checkpoint = begin_checkpoint(&fixture);
    assert_ok(commit(&fixture, "later"));
    assert_ok(finish_checkpoint(&fixture, checkpoint, "all"));
    assert_false(has_file(&fixture, SEGMENT_2));
    cut_power(&fixture, 1);
    assert_reopens_with(&fixture, "[all]later ");
    fixture_finish(&fixture);
}

/* Whether the fault came. What was acknowledged survives, and nothing else but a commit in doubt. */
static bool check_fault(Fault fault, uint64_t nth, uint64_t seed) {
    static const char *const words[] = {"large", "a", "again", "third", "b"};
    Fixture fixture;
    char sure[64] = "", with_doubtful[64] = "";
    size_t length = 0;
    open_with_large_commits(&fixture, seed);
    sim_fail(fixture.sim, fault, nth);
    for (size_t i = 0; i < COUNT_OF(words); i++) {
        Status status = commit(&fixture, words[i]);
        if (status == ENTAIL_OUTCOME_UNKNOWN)
            (void)snprintf(with_doubtful, sizeof with_doubtful, "%.40s%s ", sure, words[i]);
        if (status == ENTAIL_OK)
            length += (size_t)snprintf(sure + length, sizeof sure - length, "%s ", words[i]);
    }
    bool fired = sim_fault_fired(fixture.sim);
    if (seed % 2 == 0) {
        kill_process(&fixture);
        assert_ok(open_log(&fixture));
    }
    cut_power(&fixture, seed);
    if (open_log(&fixture) != ENTAIL_OK) fail_msg("%s", fixture.err.message);
    const char *replayed = text_of(&fixture.replayed);
    if (with_doubtful[0] == '\0' || strcmp(replayed, with_doubtful) != 0) assert_string_equal(replayed, sure);
    assert_false(has_file(&fixture, "commit.tmp"));
    fixture_finish(&fixture);
    return fired;
}

TEST(a_fault_at_any_call_loses_nothing_that_was_acknowledged) {
    static const Fault faults[] = {FAULT_STOP, FAULT_IO, FAULT_DISK_FULL, FAULT_ALLOCATION};
    for (size_t i = 0; i < COUNT_OF(faults); i++) {
        for (uint64_t seed = 1; seed <= 4; seed++) {
            uint64_t nth = 1;
            while (check_fault(faults[i], nth, seed * 1001 + nth)) nth++;
            assert_true(nth > 3);
        }
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(others_commit_while_a_large_one_is_synced),
        cmocka_unit_test(a_checkpoint_keeps_the_large_commits_after_it_and_drops_those_before),
        cmocka_unit_test(a_fault_at_any_call_loses_nothing_that_was_acknowledged),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
