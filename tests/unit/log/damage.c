/* Torn tails, changed bytes, and files that are missing or misplaced. */
#include "fixture.h"

static const char *const prefixes[] = {"[s]", "[s]a ", "[s]a b ", "[s]a b c ", "[s]a b c d "};

/* Checkpoint s; a and b in segment 2, which is sealed; c and d in segment 3. */
static void run_history(Fixture *fixture) {
    fixture_open(fixture, 7);
    assert_ok(finish_checkpoint(fixture, begin_checkpoint(fixture), "s"));
    assert_ok(commit(fixture, "a"));
    assert_ok(commit(fixture, "b"));
    checkpoint_abandon(begin_checkpoint(fixture));
    assert_ok(commit(fixture, "c"));
    assert_ok(commit(fixture, "d"));
}

static void start_with_history(Fixture *fixture) {
    run_history(fixture);
    close_log(fixture);
}

static size_t commits_before(size_t offset) { return (offset >= frame_at(1)) + (offset >= frame_at(2)); }

static void assert_goes_on_from(Fixture *fixture, const char *replayed) {
    char expected[64];
    (void)snprintf(expected, sizeof expected, "%snew ", replayed);
    assert_ok(commit(fixture, "new"));
    cut_power(fixture, 1);
    assert_reopens_with(fixture, expected);
    assert_int_equal(fixture->warnings.length, 0);
}

static void assert_does_not_open(Fixture *fixture, const char *message) {
    uint64_t bytes = sim_counts(fixture->sim).disk_bytes;
    assert_int_equal(read_log(fixture), ENTAIL_CORRUPT);
    assert_contains(fixture->err.message, message);
    assert_int_equal(open_log(fixture), ENTAIL_CORRUPT);
    assert_contains(fixture->err.message, message);
    assert_int_equal(sim_counts(fixture->sim).disk_bytes, bytes);
}

static void assert_repairs_to(Fixture *fixture, const char *replayed) {
    assert_ok(repair_log(fixture));
    assert_string_equal(text_of(&fixture->replayed), replayed);
}

static void assert_set_aside(Fixture *fixture, const char *segment, size_t offset, const char *replayed) {
    size_t start = offset < FILE_HEADER_BYTES ? 0 : frame_at(commits_before(offset));
    char place[64];
    char saved_name[64];
    (void)snprintf(place, sizeof place, "%s at offset %zu:", segment, start);
    (void)snprintf(saved_name, sizeof saved_name, "%s.from-%zu.1.corrupt", segment, start);
    Buffer damaged = load_file(fixture, segment);

    uint64_t changes = sim_counts(fixture->sim).changes;
    assert_int_equal(read_log(fixture), ENTAIL_CORRUPT);
    assert_contains(fixture->err.message, place);
    assert_int_equal(sim_counts(fixture->sim).changes, changes);

    assert_does_not_open(fixture, place);
    assert_contains(fixture->err.message, "entail check --repair");
    assert_repairs_to(fixture, replayed);
    assert_contains(text_of(&fixture->warnings), "DATA LOSS");
    assert_contains(text_of(&fixture->warnings), place);
    Buffer saved = load_file(fixture, saved_name);
    assert_true(bytes_equal(buffer_bytes(&saved), (Bytes){damaged.data + start, damaged.length - start}));
    buffer_free(&saved);
    buffer_free(&damaged);
    assert_goes_on_from(fixture, replayed);
}

/* A repair cannot help either. */
static void assert_refused(Fixture *fixture, const char *message) {
    assert_does_not_open(fixture, message);
    assert_int_equal(repair_log(fixture), ENTAIL_CORRUPT);
    assert_contains(fixture->err.message, message);
}

TEST(any_flipped_bit_or_cut_in_a_sealed_segment_is_damage) {
    for (size_t i = 0; i < 2 * (frame_at(2) + FRAME_HEADER_BYTES); i++) {
        size_t offset = i / 2;
        Fixture fixture;
        start_with_history(&fixture);
        (i % 2 == 0 ? flip_bit : cut_file)(&fixture, SEGMENT_2, offset);
        assert_set_aside(&fixture, SEGMENT_2, offset, prefixes[commits_before(offset)]);
        assert_true(has_file(&fixture, SEGMENT_3 ".from-0.1.corrupt"));
        fixture_finish(&fixture);
    }
}

TEST(any_flipped_bit_in_the_commits_of_a_closed_log_is_damage) {
    for (size_t offset = 0; offset < frame_at(2) + FRAME_HEADER_BYTES; offset++) {
        Fixture fixture;
        start_with_history(&fixture);
        flip_bit(&fixture, SEGMENT_3, offset);
        if (offset < frame_at(2))
            assert_set_aside(&fixture, SEGMENT_3, offset, prefixes[2 + commits_before(offset)]);
        else
            assert_reopens_with(&fixture, prefixes[4]);
        fixture_finish(&fixture);
    }
}

/* The process is killed after a commit, after a recovery, after a failed write, and after a seal. */
TEST(any_flipped_bit_in_the_last_commit_before_a_kill_is_damage) {
    for (size_t i = 4 * frame_at(1); i < 4 * frame_at(2); i++) {
        Fixture fixture;
        run_history(&fixture);
        if (i % 4 == 1) {
            kill_process(&fixture);
            cut_file(&fixture, SEGMENT_3, frame_at(2));
            assert_reopens_with(&fixture, prefixes[4]);
        } else if (i % 4 == 2) {
            sim_fail(fixture.sim, FAULT_IO, 1);
            assert_int_not_equal(commit(&fixture, "e"), ENTAIL_OK);
            sim_heal(fixture.sim);
        } else if (i % 4 == 3) {
            checkpoint_abandon(begin_checkpoint(&fixture));
        }
        kill_process(&fixture);
        flip_bit(&fixture, SEGMENT_3, i / 4);
        assert_set_aside(&fixture, SEGMENT_3, i / 4, prefixes[3]);
        fixture_finish(&fixture);
    }
}

TEST(a_closed_log_that_has_lost_its_end_is_damage) {
    for (size_t length = FILE_HEADER_BYTES; length < frame_at(2); length++) {
        Fixture fixture;
        start_with_history(&fixture);
        cut_file(&fixture, SEGMENT_3, length);
        assert_set_aside(&fixture, SEGMENT_3, length, prefixes[2 + commits_before(length)]);
        fixture_finish(&fixture);
    }
}

TEST(a_tail_cut_at_any_length_is_dropped) {
    for (size_t length = FILE_HEADER_BYTES; length < frame_at(2) + FRAME_HEADER_BYTES; length++) {
        Fixture fixture;
        run_history(&fixture);
        kill_process(&fixture);
        cut_file(&fixture, SEGMENT_3, length);
        const char *expected = prefixes[2 + commits_before(length)];
        assert_ok(read_log(&fixture));
        assert_int_equal(size_of_file(&fixture, SEGMENT_3), length);
        assert_reopens_with(&fixture, expected);
        assert_null(strstr(text_of(&fixture.warnings), "DATA LOSS"));
        assert_in_range(size_of_file(&fixture, SEGMENT_3) - frame_at(commits_before(length)), 0,
                        FRAME_HEADER_BYTES);
        assert_goes_on_from(&fixture, expected);
        fixture_finish(&fixture);
    }
}

TEST(any_flipped_bit_or_cut_in_a_checkpoint_stops_the_open) {
    for (size_t i = 0, size = 1; i < 2 * size; i++) {
        Fixture fixture;
        start_with_history(&fixture);
        size = size_of_file(&fixture, "checkpoint");
        (i % 2 == 0 ? flip_bit : cut_file)(&fixture, "checkpoint", i / 2);
        assert_refused(&fixture, DATA "/checkpoint at offset ");
        fixture_finish(&fixture);
    }
}

/* The same bytes are lost both times. Only the first time were they synced before the next frame. */
TEST(a_hole_is_damage_only_if_it_had_been_synced) {
    for (int synced = 1; synced >= 0; synced--) {
        Fixture fixture;
        fixture_open(&fixture, 1);
        assert_ok(commit(&fixture, "a"));
        assert_ok(commit_word(&fixture, "b", synced));
        assert_ok(commit_word(&fixture, "c", false));
        kill_process(&fixture);
        Buffer bytes = load_file(&fixture, SEGMENT_1);
        memset(bytes.data + frame_at(1), 0, frame_at(2) - frame_at(1));
        store_file(&fixture, SEGMENT_1, buffer_bytes(&bytes));
        buffer_free(&bytes);

        assert_int_equal(open_log(&fixture), synced ? ENTAIL_CORRUPT : ENTAIL_OK);
        if (synced) assert_repairs_to(&fixture, "a ");
        assert_contains(text_of(&fixture.warnings), synced ? "DATA LOSS" : "cut off an unfinished write");
        assert_ok(commit(&fixture, "B")); /* It ends just where the stale "c" began. */
        kill_process(&fixture);
        assert_reopens_with(&fixture, "a B ");
        fixture_finish(&fixture);
    }
}

TEST(a_frame_from_another_place_or_segment_does_not_pass) {
    for (int same_segment = 0; same_segment <= 1; same_segment++) {
        Fixture fixture;
        start_with_history(&fixture);
        Buffer source = load_file(&fixture, same_segment ? SEGMENT_3 : SEGMENT_2);
        Buffer bytes = load_file(&fixture, SEGMENT_3);
        memcpy(bytes.data + frame_at(1), source.data + frame_at(same_segment ? 0 : 1),
               frame_at(2) - frame_at(1));
        store_file(&fixture, SEGMENT_3, buffer_bytes(&bytes));
        buffer_free(&source);
        buffer_free(&bytes);
        assert_set_aside(&fixture, SEGMENT_3, frame_at(1), prefixes[3]);
        fixture_finish(&fixture);
    }
}

TEST(new_damage_keeps_an_earlier_corrupt_file) {
    Fixture fixture;
    fixture_open(&fixture, 1);
    for (int round = 0; round < 2; round++) {
        assert_ok(commit(&fixture, "a"));
        close_log(&fixture);
        flip_bit(&fixture, SEGMENT_1, frame_at(0));
        assert_repairs_to(&fixture, "");
    }
    assert_true(has_file(&fixture, SEGMENT_1 ".from-48.1.corrupt"));
    assert_true(has_file(&fixture, SEGMENT_1 ".from-48.2.corrupt"));
    fixture_finish(&fixture);
}

TEST(a_crash_while_setting_damage_aside_loses_none_of_it) {
    bool fired = true;
    for (uint64_t i = 0; fired; i++) {
        Fixture fixture;
        start_with_history(&fixture);
        assert_ok(open_log(&fixture));
        checkpoint_abandon(begin_checkpoint(&fixture));
        close_log(&fixture);
        flip_bit(&fixture, SEGMENT_2, frame_at(1));
        sim_fail(fixture.sim, FAULT_STOP, 1 + i / 8);
        fired = repair_log(&fixture) != ENTAIL_OK;
        cut_power(&fixture, i);
        assert_repairs_to(&fixture, prefixes[1]);
        assert_true(has_file(&fixture, SEGMENT_2 ".from-82.1.corrupt"));
        assert_true(has_file(&fixture, SEGMENT_3 ".from-0.1.corrupt"));
        assert_goes_on_from(&fixture, prefixes[1]);
        fixture_finish(&fixture);
    }
}

TEST(a_missing_file_stops_the_open) {
    static const char *const names[] = {"checkpoint", SEGMENT_2, SEGMENT_3};
    for (unsigned missing = 1; missing < 7; missing++) {
        Fixture fixture;
        start_with_history(&fixture);
        for (size_t i = 0; i < COUNT_OF(names); i++)
            if (missing & 1U << i) remove_file(&fixture, names[i]);
        char message[64];
        (void)snprintf(message, sizeof message, DATA "/%s is missing", names[__builtin_ctz(missing)]);
        assert_refused(&fixture, message);
        fixture_finish(&fixture);
    }
}

TEST(a_missing_first_segment_stops_the_open) {
    Fixture fixture;
    fixture_open(&fixture, 1);
    assert_ok(commit(&fixture, "a"));
    close_log(&fixture);
    remove_file(&fixture, SEGMENT_1);
    assert_refused(&fixture, SEGMENT_1 " is missing");
    fixture_finish(&fixture);
}

TEST(a_misplaced_file_stops_the_open) {
    static const struct {
        const char *from, *message;
    } cases[] = {{SEGMENT_2, "written under another name"}, {"checkpoint", "another kind of file"}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        Fixture fixture;
        start_with_history(&fixture);
        Buffer bytes = load_file(&fixture, cases[i].from);
        store_file(&fixture, SEGMENT_3, buffer_bytes(&bytes));
        assert_refused(&fixture, cases[i].message);
        buffer_free(&bytes);
        fixture_finish(&fixture);
    }
}

TEST(a_segment_of_another_directory_stops_the_open) {
    Fixture ours;
    Fixture theirs;
    fixture_open(&ours, 1);
    fixture_open(&theirs, 2);
    close_log(&ours);
    Buffer bytes = load_file(&theirs, SEGMENT_1);
    store_file(&ours, SEGMENT_1, buffer_bytes(&bytes));
    assert_refused(&ours, "from another data directory");
    buffer_free(&bytes);
    fixture_finish(&ours);
    fixture_finish(&theirs);
}

TEST(a_later_format_version_stops_the_open) {
    Fixture fixture;
    start_with_history(&fixture);
    Buffer bytes = load_file(&fixture, SEGMENT_3);
    bytes.data[8] = FORMAT_VERSION + 1;
    uint64_t checksum = frame_of_bytes(FRAME_COMMIT, (Bytes){bytes.data, 40}).digest;
    for (int i = 0; i < 8; i++) bytes.data[40 + i] = (char)(checksum >> 8 * i);
    store_file(&fixture, SEGMENT_3, buffer_bytes(&bytes));
    assert_refused(&fixture, SEGMENT_3 " at offset 0: it has format version 2");
    buffer_free(&bytes);
    fixture_finish(&fixture);
}

TEST(an_intact_record_that_is_not_understood_stops_the_open) {
    Fixture fixture;
    fixture_open(&fixture, 1);
    assert_ok(commit(&fixture, "a"));
    assert_ok(commit(&fixture, "gibberish"));
    close_log(&fixture);
    assert_refused(&fixture, DATA "/" SEGMENT_1 " at offset 82: not understood");
    fixture_finish(&fixture);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(any_flipped_bit_or_cut_in_a_sealed_segment_is_damage),
        cmocka_unit_test(any_flipped_bit_in_the_commits_of_a_closed_log_is_damage),
        cmocka_unit_test(any_flipped_bit_in_the_last_commit_before_a_kill_is_damage),
        cmocka_unit_test(a_closed_log_that_has_lost_its_end_is_damage),
        cmocka_unit_test(a_tail_cut_at_any_length_is_dropped),
        cmocka_unit_test(any_flipped_bit_or_cut_in_a_checkpoint_stops_the_open),
        cmocka_unit_test(a_hole_is_damage_only_if_it_had_been_synced),
        cmocka_unit_test(a_frame_from_another_place_or_segment_does_not_pass),
        cmocka_unit_test(new_damage_keeps_an_earlier_corrupt_file),
        cmocka_unit_test(a_crash_while_setting_damage_aside_loses_none_of_it),
        cmocka_unit_test(a_missing_file_stops_the_open),
        cmocka_unit_test(a_missing_first_segment_stops_the_open),
        cmocka_unit_test(a_misplaced_file_stops_the_open),
        cmocka_unit_test(a_segment_of_another_directory_stops_the_open),
        cmocka_unit_test(a_later_format_version_stops_the_open),
        cmocka_unit_test(an_intact_record_that_is_not_understood_stops_the_open),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
