/* Group commit, with real threads. Only the main thread may use cmocka's assertions. */
#include <pthread.h>
#include <stdlib.h>
#include <unistd.h>

#include "fixture.h"

enum { WRITERS = 6, COMMITS = 60 };

typedef struct {
    pthread_t thread;
    Log *log;
    int id;
    int acknowledged;
    Status status; /* Of its last commit. */
} Writer;

/* Commits the two records "<id>:<n>" and "+" for each n, and stops at a failure. */
static void *write_all(void *argument) {
    Writer *writer = argument;
    while (writer->acknowledged < COMMITS) {
        char word[32];
        (void)snprintf(word, sizeof word, "%d:%d", writer->id, writer->acknowledged);
        Bytes records[] = {bytes_of(word), bytes_of("+")};
        Error err = {0};
        writer->status = log_commit(writer->log, records, 2, true, &err);
        if (writer->status != ENTAIL_OK) break;
        writer->acknowledged++;
    }
    return NULL;
}

static void start_writers(Fixture *fixture, Writer writers[WRITERS]) {
    for (int i = 0; i < WRITERS; i++) {
        writers[i] = (Writer){.log = fixture->log, .id = i};
        assert_int_equal(pthread_create(&writers[i].thread, NULL, write_all, &writers[i]), 0);
    }
}

static void join_writers(Writer writers[WRITERS]) {
    for (int i = 0; i < WRITERS; i++) assert_int_equal(pthread_join(writers[i].thread, NULL), 0);
}

static void assert_survivors(Fixture *fixture, const Writer writers[WRITERS], uint64_t seed) {
    cut_power(fixture, seed);
    assert_ok(open_log(fixture));
    assert_null(strstr(text_of(&fixture->warnings), "DATA LOSS"));
    int found[WRITERS] = {0};
    (void)text_of(&fixture->replayed);
    for (char *rest = fixture->replayed.data; *rest != '\0'; rest += 3) {
        long id = strtol(rest, &rest, 10);
        assert_in_range(id, 0, WRITERS - 1);
        assert_int_equal(strtol(rest + 1, &rest, 10), found[id]++);
        assert_memory_equal(rest, " + ", 3);
    }
    for (int i = 0; i < WRITERS; i++) {
        int unknown = writers[i].status == ENTAIL_OUTCOME_UNKNOWN;
        assert_in_range(found[i], writers[i].acknowledged, writers[i].acknowledged + unknown);
    }
}

/* A sync that takes no time would leave nobody waiting. */
static void take_a_while(void *context, const char *name) {
    (void)context;
    (void)name;
    usleep(200);
}

TEST(callers_that_wait_share_a_write_and_a_sync) {
    Fixture fixture;
    fixture_open(&fixture, 1);
    sim_watch(fixture.sim, take_a_while, NULL);
    Writer writers[WRITERS];
    start_writers(&fixture, writers);
    join_writers(writers);
    for (int i = 0; i < WRITERS; i++) assert_int_equal(writers[i].acknowledged, COMMITS);
    SimCounts counts = sim_counts(fixture.sim);
    assert_in_range(counts.syncs, COMMITS, WRITERS * COMMITS - 1);
    assert_in_range(counts.writes, COMMITS, 2 * counts.syncs + 10);
    assert_survivors(&fixture, writers, 1);
    fixture_finish(&fixture);
}

TEST(each_caller_in_a_group_learns_its_outcome) {
    static const Fault faults[] = {FAULT_STOP, FAULT_IO, FAULT_SYNC, FAULT_DISK_FULL};
    for (uint64_t seed = 0; seed < 80; seed++) {
        Fixture fixture;
        fixture_open(&fixture, seed);
        sim_watch(fixture.sim, take_a_while, NULL);
        sim_fail(fixture.sim, faults[seed % COUNT_OF(faults)], 1 + seed / 2);
        Writer writers[WRITERS];
        start_writers(&fixture, writers);
        for (int i = 0; i < 3; i++) { /* Their lines fall among the commits. */
            Checkpoint *checkpoint;
            if (log_checkpoint_begin(fixture.log, &checkpoint, &fixture.err) == ENTAIL_OK)
                checkpoint_abandon(checkpoint);
        }
        join_writers(writers);
        assert_true(sim_fault_fired(fixture.sim));
        assert_survivors(&fixture, writers, seed);
        fixture_finish(&fixture);
    }
}

/* Stalls each sync of a checkpoint until another thread has got a commit through. */
static void commit_meanwhile(void *context, const char *name) {
    Writer *writer = context;
    if (strcmp(name, "checkpoint.tmp") != 0) return;
    writer->acknowledged = COMMITS - 1;
    ASSERT(pthread_create(&writer->thread, NULL, write_all, writer) == 0);
    ASSERT(pthread_join(writer->thread, NULL) == 0 && writer->acknowledged == COMMITS);
    writer->id++;
}

TEST(a_checkpoint_syncs_in_pieces_and_holds_up_no_commit) {
    Fixture fixture;
    fixture_open(&fixture, 1);
    Writer writer = {.log = fixture.log};
    sim_watch(fixture.sim, commit_meanwhile, &writer);
    Checkpoint *checkpoint = begin_checkpoint(&fixture);
    for (int i = 0; i < 512; i++) {
        char noise[4096];
        sim_env(fixture.sim)->random(sim_env(fixture.sim), noise, sizeof noise);
        assert_ok(checkpoint_append(checkpoint, (Bytes){noise, sizeof noise}, &fixture.err));
    }
    assert_ok(checkpoint_finish(checkpoint, &fixture.err));
    assert_in_range(writer.id, 16, 18);
    fixture_finish(&fixture);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(callers_that_wait_share_a_write_and_a_sync),
        cmocka_unit_test(each_caller_in_a_group_learns_its_outcome),
        cmocka_unit_test(a_checkpoint_syncs_in_pieces_and_holds_up_no_commit),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
