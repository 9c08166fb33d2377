/* A follower when memory, the shared log or the disk fails, or a graph is slow. */
#include "pause.h"

#include "db/replica.h"
#include "log/format.h"
#include "log/remote.h"
#include "value/print.h"

static const char *const SCHEMA = "+stock(count: int, part: string)\n.key stock(part)\n+hold(part: string, "
                                  "until: int)\n.expire hold until\n"
                                  "+doc(id: int, v: vector)\n+edge(0, 1)\n+reach(X, Y) <- edge(X, "
                                  "Y)\n+reach(X, Z) <- reach(X, Y), edge(Y, Z)";

/* Between them they make every kind of record, and touch everything that a follower maintains by itself. */
static const char *const PROGRAMS[] = {
    "+stock[(1, \"bolt\"), (2, \"nut\"), (3, \"washer\")]",
    "+hold[(\"bolt\", 4102444800000), (\"nut\", 4102444800001)]",
    "+stock(4, \"bolt\")\n-stock(2, \"nut\")\n-hold(\"nut\", 4102444800001)",
    "+edge[(1, 2), (2, 3), (3, 4)]",
    "+doc[(1, [1.0, 0.0]), (2, [0.0, 1.0])]",
    ".index create near on doc(v) metric l2",
    "-doc(I, V) <- doc(I, V)\n+doc[(0, [1.0, 1.0, 1.0]), (3, [0.0, 0.0, 1.0])]",
    "-edge(2, 3)\n+reach(X, X) <- edge(X, _)",
    ".strict on",
    ".rel drop hold",
    ".kg create other",
    ".kg drop other",
};
static const char *const QUERIES[] = {"?stock(N, P)", "?hold(P, U)", "?doc(I, V)", "?reach(X, Y)"};

enum { BATCHES_MAX = 64, KEYED_ROWS = 300 };

/* What the leader wrote, and a digest of its data after each batch. */
typedef struct {
    Memory memory;
    Buffer checkpoint, batches[BATCHES_MAX];
    uint64_t digests[BATCHES_MAX + 1];
    size_t count;
} History;

/* One process's view of the shared log. */
typedef struct {
    RemoteLog log;
    History *history;
    size_t replayed;       /* How many batches it gets as it opens. */
    size_t failing_record; /* The one whose read fails, from 1; 0 is none. */
    bool is_recorded;      /* Or else its appends go nowhere. */
    atomic_bool leads;
} Remote;

static Remote *remote_of(RemoteLog *log) { return CONTAINER_OF(log, Remote, log); }

static Status replay_records(Remote *remote, const Buffer *records, bool from_checkpoint,
                             const LogOptions *options, Error *err) {
    for (Bytes rest = buffer_bytes(records), record; record_take(&rest, &record);) {
        if (remote->failing_record != 0 && --remote->failing_record == 0)
            return error_set(err, ENTAIL_IO, "the log cannot be read");
        TRY(options->replay(options->context, record, from_checkpoint, err));
    }
    return ENTAIL_OK;
}

static Status replay(RemoteLog *log, const LogOptions *options, Error *err) {
    Remote *remote = remote_of(log);
    TRY(replay_records(remote, &remote->history->checkpoint, true, options, err));
    for (size_t i = 0; i < remote->replayed; i++)
        TRY(replay_records(remote, &remote->history->batches[i], false, options, err));
    return ENTAIL_OK;
}

static bool is_leading(RemoteLog *log) { return remote_of(log)->leads; }

static Status append(RemoteLog *log, Bytes records, Error *err) {
    (void)err;
    History *history = remote_of(log)->history;
    if (!remote_of(log)->is_recorded) return ENTAIL_OK;
    ASSERT(history->count < BATCHES_MAX);
    Buffer *batch = &history->batches[history->count++];
    *batch = buffer_make(&history->memory);
    buffer_append(batch, records.data, records.length);
    return buffer_status(batch);
}

static Status succeed(RemoteLog *log, Error *err) {
    (void)log;
    (void)err;
    return ENTAIL_OK;
}

static Status append_to_checkpoint(RemoteLog *log, Bytes record, Error *err) {
    (void)err;
    Buffer *checkpoint = &remote_of(log)->history->checkpoint;
    char scratch[RECORD_PREFIX_MAX_BYTES];
    Bytes prefix = record_prefix(record.length, scratch);
    buffer_append(checkpoint, prefix.data, prefix.length);
    buffer_append(checkpoint, record.data, record.length);
    return buffer_status(checkpoint);
}

static Remote remote_make(History *history, size_t replayed) {
    return (Remote){.log = {.replay = replay,
                            .is_leading = is_leading,
                            .append = append,
                            .checkpoint_begin = succeed,
                            .checkpoint_append = append_to_checkpoint,
                            .checkpoint_finish = succeed},
                    .history = history,
                    .replayed = replayed};
}

static DbOptions options_on(Remote *remote) {
    DbOptions options = db_default_options();
    options.remote_log = &remote->log;
    return options;
}

/* Of the rows of all the queries, in any order. */
static uint64_t digest(Fixture *fixture) {
    uint64_t sum = 0;
    Buffer text = buffer_make(db_memory(fixture->db));
    for (size_t i = 0; i < COUNT_OF(QUERIES); i++) {
        Program *program = NULL;
        assert_int_equal(program_parse(text.memory, bytes_of(QUERIES[i]), NULL, &program), ENTAIL_OK);
        Request *request = request_new(fixture->session);
        request->program = program;
        request->restricted = true; /* So that a relation which was dropped is empty. */
        request_wait(request, request_execute);
        assert_string_equal(request->reply.status == ENTAIL_OK ? "" : request->reply.message, "");
        const Answer *answer = request->reply.answers;
        for (size_t row = 0; row < answer->row_count; row++) {
            buffer_clear(&text);
            for (size_t column = 0; column < answer->column_count; column++)
                print_literal(&text, answer_cell(answer, row, column));
            uint64_t hash = i + 1;
            for (size_t at = 0; at < text.length; at++)
                hash = (hash ^ (uint8_t)text.data[at]) * 1099511628211U;
            sum += hash;
        }
        request_free(request);
        program_free(program);
    }
    buffer_free(&text);
    return sum;
}

/* A program may first append a batch that only reserves revisions, and so changes no row. */
static void record_digests(History *history, size_t before, Fixture *leader) {
    for (size_t i = before + 1; i < history->count; i++) history->digests[i] = history->digests[before];
    history->digests[history->count] = digest(leader);
}

static int make_history(void **state) {
    static History history;
    *state = &history;
    Fixture leader;
    Error err = {{0}};
    memory_init(&history.memory, env_posix(), 0);
    history.checkpoint = buffer_make(&history.memory);
    Remote remote = remote_make(&history, 0);
    fixture_open(&leader, db_default_options());
    RUN(&leader, "%s", SCHEMA);
    history.digests[0] = digest(&leader);
    assert_int_equal(db_seed(leader.db, &remote.log, &err), ENTAIL_OK);
    fixture_close(&leader);

    remote.leads = remote.is_recorded = true;
    fixture_open(&leader, options_on(&remote));
    for (size_t i = 0; i < COUNT_OF(PROGRAMS); i++) {
        size_t before = history.count;
        RUN(&leader, "%s", PROGRAMS[i]);
        if (strcmp(session_graph(leader.session), "default") != 0) {
            RUN(&leader, "+note(1)");
            RUN(&leader, ".kg use default");
        }
        record_digests(&history, before, &leader);
    }
    /* Enough for the key's index to grow by several nodes within one commit. */
    size_t before = history.count;
    Buffer rows = buffer_make(db_memory(leader.db));
    buffer_text(&rows, "+stock[");
    for (int i = 0; i < KEYED_ROWS; i++) buffer_printf(&rows, "(%d, \"part %d\"),", i, i);
    buffer_byte(&rows, ']');
    run_text(&leader, &rows, ENTAIL_OK, NULL);
    record_digests(&history, before, &leader);

    Session *usual = leader.session;
    assert_int_equal(session_open_internal(leader.db, &leader.session, &err), ENTAIL_OK);
    before = history.count;
    RUN(&leader, "+account(\"ada\", 1)");
    session_close(leader.session);
    leader.session = usual;
    record_digests(&history, before, &leader);
    fixture_close(&leader);
    return 0;
}

static int free_history(void **state) {
    History *history = *state;
    buffer_free(&history->checkpoint);
    for (size_t i = 0; i < history->count; i++) buffer_free(&history->batches[i]);
    return 0;
}

static Status count_internal_rows(void *total, const InternalRow *rows, size_t count, Error *err) {
    (void)rows;
    (void)err;
    *(size_t *)total += count;
    return ENTAIL_OK;
}

/* Gives the number of batches that were applied before one failed. */
static size_t follow(Fixture *follower, const History *history, size_t *internal_rows) {
    for (size_t i = 0; i < history->count; i++) {
        Error err = {{0}};
        Status status = db_follow(follower->db, buffer_bytes(&history->batches[i]), i, count_internal_rows,
                                  internal_rows, &err);
        Status applied = db_await_followed(follower->db, NULL, &err);
        if (status == ENTAIL_OK) status = applied;
        if (status == ENTAIL_OK) continue;
        assert_int_equal(status, ENTAIL_NO_MEMORY);
        return i;
    }
    return history->count;
}

/* The key's index is not in the log, so only a write shows that the follower has kept it. */
static void check_that_it_can_lead(Fixture *follower, Remote *remote) {
    size_t rows = RUN(follower, "?stock(N, P)");
    db_prepare_to_lead(follower->db);
    remote->leads = true;
    assert_int_equal(RUN(follower, "+stock[(-1, \"bolt\"), (-2, \"part 199\")]\n?stock(N, P)"), rows);
}

static void test_a_batch_is_applied_whole_or_not_at_all_whichever_allocation_fails(void **state) {
    History *history = *state;
    static const Fault faults[] = {FAULT_ALLOCATION, FAULT_ALLOCATIONS};
    for (size_t i = 0; i < COUNT_OF(faults); i++) {
        bool fired = true;
        for (uint64_t nth = 1; fired; nth++) {
            Fixture follower;
            Subscription *subscription = NULL;
            size_t internal_rows = 0;
            Remote remote = remote_make(history, 0);
            fixture_open(&follower, options_on(&remote));
            SUBSCRIBE(&follower, &subscription, "?reach(0, Y)");
            sim_fail(follower.sim, faults[i], nth);
            size_t applied = follow(&follower, history, &internal_rows);
            fired = sim_fault_fired(follower.sim);
            sim_heal(follower.sim);
            assert_true(fired || (nth > 100 && applied == history->count));
            assert_int_equal(digest(&follower), history->digests[applied]);
            assert_int_equal(internal_rows, applied == history->count);
            if (applied == history->count) check_that_it_can_lead(&follower, &remote);
            subscription_end(subscription);
            fixture_close(&follower);
        }
    }
}

/* True if it opened, in which case it must have the leader's data. */
static bool try_to_open(Sim *sim, DbOptions options, const History *history) {
    Fixture fixture = {.sim = sim};
    Error err = {{0}};
    options.env = sim_env(sim);
    if (db_open(&options, &fixture.db, &err) != ENTAIL_OK) return false;
    sim_heal(sim);
    assert_int_equal(session_open(fixture.db, NULL, NULL, &fixture.session, &err), ENTAIL_OK);
    assert_int_equal(digest(&fixture), history->digests[history->count]);
    session_close(fixture.session);
    db_close(fixture.db);
    return true;
}

static void test_a_node_joins_with_everything_or_fails_whichever_allocation_fails(void **state) {
    History *history = *state;
    uint64_t allocations = 0;
    for (uint64_t nth = 0; nth <= allocations; nth++) {
        Sim *sim = sim_new(1);
        Remote remote = remote_make(history, history->count);
        if (nth > 0) sim_fail(sim, FAULT_ALLOCATION, nth);
        assert_true(try_to_open(sim, options_on(&remote), history) || sim_fault_fired(sim));
        if (nth == 0) allocations = sim_counts(sim).allocations;
        sim_free(sim);
    }
    assert_true(allocations > 100);
}

static void test_a_node_does_not_join_with_part_of_the_log(void **state) {
    History *history = *state;
    bool fired = true;
    for (size_t nth = 1; fired; nth++) {
        Sim *sim = sim_new(1);
        Remote remote = remote_make(history, history->count);
        remote.failing_record = nth;
        bool opened = try_to_open(sim, options_on(&remote), history);
        fired = remote.failing_record == 0;
        assert_true(fired || nth > history->count);
        assert_int_equal(opened, !fired);
        sim_free(sim);
    }
}

static void test_a_saved_copy_survives_a_power_cut_whichever_call_fails(void **state) {
    History *history = *state;
    static const Fault faults[] = {FAULT_ALLOCATION, FAULT_IO, FAULT_SYNC, FAULT_DISK_FULL};
    DbOptions saved = db_default_options();
    saved.data_dir = "saved";
    for (size_t i = 0; i < COUNT_OF(faults); i++) {
        bool fired = true;
        for (uint64_t nth = 1; fired; nth++) {
            Fixture follower;
            Error err = {{0}};
            Remote remote = remote_make(history, history->count);
            fixture_open(&follower, options_on(&remote));
            sim_fail(follower.sim, faults[i], nth);
            Status status = db_save(follower.db, saved.data_dir, &err);
            fired = sim_fault_fired(follower.sim);
            sim_heal(follower.sim);
            assert_true(fired || (nth > 1 && status == ENTAIL_OK));
            if (status != ENTAIL_OK) status = db_save(follower.db, saved.data_dir, &err);
            assert_string_equal(status == ENTAIL_OK ? "saved" : error_message(&err, status), "saved");
            Sim *restarted = sim_after_power_loss(follower.sim, nth);
            assert_true(try_to_open(restarted, saved, history));
            sim_free(restarted);
            fixture_close(&follower);
        }
    }
}

static void take_batch(Fixture *follower, const History *history, size_t index, size_t *internal_rows) {
    assert_int_equal(db_follow(follower->db, buffer_bytes(&history->batches[index]), index,
                               count_internal_rows, internal_rows, &(Error){0}),
                     ENTAIL_OK);
}

static atomic_bool has_caught_up;

static void note_caught_up(void *context, bool applied) {
    (void)context;
    has_caught_up = applied;
}

static void *save(void *db) { return db_save(db, "saved", &(Error){0}) == ENTAIL_OK ? db : NULL; }

/* While the default graph stands still, another is made, written and dropped, and rights change. */
static void test_a_slow_graph_holds_up_only_those_who_need_it(void **state) {
    History *history = *state;
    Fixture follower;
    size_t internal_rows = 0;
    Remote remote = remote_make(history, 0);
    fixture_open_pausable(&follower, options_on(&remote));
    writer_pause.is_armed = true;
    size_t next = 0;
    for (; db_applied_position(follower.db, next) == next; next++)
        take_batch(&follower, history, next, &internal_rows);
    size_t stalled = next - 1;
    await_paused_writer();
    for (; next < history->count; next++) take_batch(&follower, history, next, &internal_rows);
    assert_int_equal(internal_rows, 1);
    assert_int_equal(db_applied_position(follower.db, next), stalled);
    assert_int_equal(digest(&follower), history->digests[0]);

    pthread_t saver;
    void *saved = NULL;

    uint64_t file_calls = sim_counts(follower.sim).file_calls;
    assert_int_equal(pthread_create(&saver, NULL, save, follower.db), 0);
    EVENTUALLY(sim_counts(follower.sim).file_calls > file_calls);
    db_when_followed(follower.db, "default", note_caught_up, NULL);
    assert_int_equal(digest(&follower), history->digests[0]);
    assert_false(has_caught_up);
    resume_writer();
    EVENTUALLY(has_caught_up);
    assert_int_equal(digest(&follower), history->digests[history->count]);
    assert_int_equal(db_applied_position(follower.db, next), next);

    assert_int_equal(pthread_join(saver, &saved), 0);
    assert_non_null(saved);
    DbOptions options = db_default_options();
    options.data_dir = "saved";
    Sim *restarted = sim_after_power_loss(follower.sim, 1);
    assert_true(try_to_open(restarted, options, history));
    sim_free(restarted);
    fixture_close(&follower);
}

int main(void) {
    alarm(300); /* Turns a hang into a failure. */
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_a_batch_is_applied_whole_or_not_at_all_whichever_allocation_fails),
        cmocka_unit_test(test_a_node_joins_with_everything_or_fails_whichever_allocation_fails),
        cmocka_unit_test(test_a_node_does_not_join_with_part_of_the_log),
        cmocka_unit_test(test_a_saved_copy_survives_a_power_cut_whichever_call_fails),
        cmocka_unit_test(test_a_slow_graph_holds_up_only_those_who_need_it),
    };
    return cmocka_run_group_tests(tests, make_history, free_history);
}
