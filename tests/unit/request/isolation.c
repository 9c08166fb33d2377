/* Who waits for whom. The simulated clock all but stands still, so endless work ends only when cancelled. */
#include <stdio.h>

#include "pause.h"

#define ENDLESS "n(A, _), n(B, _), n(C, _), n(D, _), n(E, _), abs(A * B - C * D + E) < 0"
/* It changes what it reads, so only the writer can solve it. */
#define ENDLESS_WRITE "+n(-7, -7)\n-n(A, A) <- " ENDLESS
#define LONG_READ "?n(A, _), n(B, _), abs(A - B) > 1000"

static const int64_t HOUR_US = INT64_C(3600000000);

/* A request that runs while the test goes on. */
typedef struct {
    Program *program;
    Request *request;
    atomic_bool is_done;
} Call;

static void note_done(Request *request) { ((Call *)request->context)->is_done = true; }

static void start(Call *call, Fixture *client, const char *text, int64_t timeout_us) {
    Env *env = sim_env(client->sim);
    *call = (Call){.request = request_new(client->session)};
    assert_int_equal(program_parse(db_memory(client->db), bytes_of(text), NULL, &call->program), ENTAIL_OK);
    call->request->program = call->program;
    call->request->deadline_us = timeout_us != 0 ? env->monotonic_us(env) + timeout_us : 0;
    call->request->done = note_done;
    call->request->context = call;
    request_execute(call->request);
}

static void finish(Call *call, Status expected) {
    EVENTUALLY(call->is_done);
    assert_int_equal(call->request->reply.status, expected);
    request_free(call->request);
    program_free(call->program);
}

static void cancel_all(Call *calls, size_t count) {
    EACH(call, calls, count, Call) assert_true(request_cancel(call->request));
    EACH(call, calls, count, Call) finish(call, ENTAIL_CANCELLED);
}

/* Another session, on a graph that is made and filled at its first use. */
static Fixture connect_to(const Fixture *fixture, size_t graph) {
    char name[32];
    Fixture client = *fixture;
    (void)snprintf(name, sizeof name, "g%zu", graph);
    bool is_new = !db_has_graph(fixture->db, name);
    assert_int_equal(session_open(fixture->db, name, NULL, &client.session, &(Error){0}), ENTAIL_OK);
    if (is_new) insert_pairs(&client, "n", 0, 200, 200);
    return client;
}

static DbOptions make_options(void) {
    DbOptions options = db_default_options();
    options.auto_create_graphs = true;
    options.threads = 1;
    return options;
}

static void check_others_go_on(const char *endless, size_t graphs, size_t each) {
    enum { SESSIONS = 24 };
    Fixture fixture, clients[SESSIONS];
    Call calls[SESSIONS * 6], other;
    fixture_open(&fixture, make_options());
    for (size_t i = 0; i < SESSIONS; i++) clients[i] = connect_to(&fixture, i % graphs);
    for (size_t i = 0; i < SESSIONS * each; i++) start(&calls[i], &clients[i % SESSIONS], endless, 0);
    Fixture neighbour = connect_to(&fixture, 0), stranger = connect_to(&fixture, graphs);
    RUN(&neighbour, LONG_READ);
    RUN(&stranger, LONG_READ);
    start(&other, &stranger, "+x(1)", 0);
    finish(&other, ENTAIL_OK);
    cancel_all(calls, SESSIONS * each);
    for (size_t i = 0; i < SESSIONS; i++) session_close(clients[i].session);
    session_close(neighbour.session);
    session_close(stranger.session);
    fixture_close(&fixture);
}

static void test_endless_reads_of_one_graph_hold_up_no_other_session(void **state) {
    (void)state;
    check_others_go_on("?" ENDLESS, 1, 6);
}

static void test_endless_writes_of_many_graphs_hold_up_no_other_graph(void **state) {
    (void)state;
    check_others_go_on(ENDLESS_WRITE, 24, 1);
}

static void test_a_full_queue_refuses_only_those_who_fill_it(void **state) {
    (void)state;
    enum { QUEUE = 1024, FLOOD = QUEUE + 16 };
    static Call calls[FLOOD];
    DbOptions options = make_options();
    options.max_queued_reads = options.max_queued_writes = QUEUE;
    Fixture fixture;
    fixture_open(&fixture, options);
    Fixture flooder = connect_to(&fixture, 0), other = connect_to(&fixture, 1);
    for (int writes = 0; writes < 2; writes++) {
        for (size_t i = 0; i < FLOOD; i++)
            start(&calls[i], &flooder, writes ? ENDLESS_WRITE : "?" ENDLESS, 0);
        RUN(&other, writes ? "+x(1)" : LONG_READ);
        size_t refused = 0;
        for (size_t i = FLOOD; i-- > 0;) {
            bool was_refused = !request_cancel(calls[i].request);
            finish(&calls[i], was_refused ? ENTAIL_OVERLOADED : ENTAIL_CANCELLED);
            refused += was_refused;
        }
        assert_in_range(refused, 1, FLOOD - QUEUE);
    }
    session_close(flooder.session);
    session_close(other.session);
    fixture_close(&fixture);
}

static void test_ten_thousand_writes_outlast_a_stall(void **state) {
    (void)state;
    enum { WRITES = 10000 };
    static Call calls[WRITES];
    Call stall;
    Fixture fixture;
    fixture_open(&fixture, make_options());
    Fixture client = connect_to(&fixture, 0);
    start(&stall, &client, ENDLESS_WRITE, 0);
    for (size_t i = 0; i < WRITES; i++) start(&calls[i], &client, "+x(1)", 0);
    assert_true(request_cancel(stall.request));
    finish(&stall, ENTAIL_CANCELLED);
    for (size_t i = 0; i < WRITES; i++) finish(&calls[i], ENTAIL_OK);
    session_close(client.session);
    fixture_close(&fixture);
}

/* `blockers` endless requests keep the next ones of their session or graph in a queue. */
static void check_queue_is_left(const char *endless, size_t blockers, const char *queued) {
    Fixture fixture;
    Call running[4], timed, cancelled, patient;
    DbOptions options = make_options();
    options.max_wait_ms = 2 * HOUR_US / 1000;
    fixture_open(&fixture, options);
    Fixture client = connect_to(&fixture, 0);
    for (size_t i = 0; i < blockers; i++) start(&running[i], &client, endless, 0);
    start(&timed, &client, queued, HOUR_US);
    start(&cancelled, &client, queued, 0);
    start(&patient, &client, queued, 0);
    Fixture other = connect_to(&fixture, 1);
    RUN(&other, LONG_READ);

    request_end_if_overdue(timed.request);
    assert_false(timed.is_done);
    cancel_all(&cancelled, 1);
    sim_advance_clock(fixture.sim, HOUR_US);
    request_end_if_overdue(timed.request);
    finish(&timed, ENTAIL_DEADLINE_EXCEEDED);
    sim_advance_clock(fixture.sim, HOUR_US);
    request_end_if_overdue(patient.request);
    finish(&patient, ENTAIL_OVERLOADED);

    EACH(call, running, blockers, Call) (void)request_cancel(call->request);
    EACH(call, running, blockers, Call) finish(call, ENTAIL_CANCELLED);
    assert_int_equal(RUN(&client, "+n(0, 0)\n?n(A, _)"), 200);
    session_close(client.session);
    session_close(other.session);
    fixture_close(&fixture);
}

static void test_a_queued_request_ends_at_its_deadline_or_cancel_and_applies_nothing(void **state) {
    (void)state;
    check_queue_is_left(ENDLESS_WRITE, 1, "+n(-1, -1)");
    check_queue_is_left("?" ENDLESS, 4, LONG_READ);
}

static atomic_bool pauses_after_sync;

static void arm_pause(void *context, const char *name) {
    (void)context, (void)name;
    if (atomic_exchange(&pauses_after_sync, false)) writer_pause.is_armed = true;
}

static uint64_t bytes_in_log(Db *db) {
    DbStats stats;
    db_stats(db, &stats, NULL, NULL);
    return stats.log_bytes;
}

static void test_a_commit_that_holds_up_a_checkpoint_holds_up_no_other_graph(void **state) {
    (void)state;
    Fixture fixture;
    Call write, checkpoint;
    Subscription *subscription = NULL;
    DbOptions options = make_options();
    options.data_dir = "data";
    options.backup_dir = "backups";
    fixture_open_pausable(&fixture, options);
    Fixture admin = connect_to(&fixture, 0), other = connect_to(&fixture, 1);
    RUN(&fixture, "+a(0)\n+b(X) <- a(X)");
    SUBSCRIBE(&fixture, &subscription, "?b(X)");
    sim_watch(fixture.sim, arm_pause, NULL);
    pauses_after_sync = true;
    start(&write, &fixture, "+a(1)", 0);
    await_paused_writer();
    assert_int_equal(RUN(&other, ".kg use default\n?a(X)"), 1); /* It is logged, and not published. */

    start(&checkpoint, &admin, ".compact", 0);
    EVENTUALLY(bytes_in_log(fixture.db) == 0);
    RUN(&other, ".kg create made");
    RUN(&other, "+x(1)");
    RUN(&other, ".backup");
    assert_false(checkpoint.is_done);
    resume_writer();
    finish(&write, ENTAIL_OK);
    finish(&checkpoint, ENTAIL_OK);

    subscription_end(subscription);
    session_close(admin.session);
    session_close(other.session);
    restart_at(&fixture, options, 0);
    assert_int_equal(RUN(&fixture, "?a(X)"), 2);
    assert_int_equal(RUN(&fixture, ".kg use made\n?x(X)"), 1);
    fixture_close(&fixture);
}

int main(void) {
    alarm(300); /* Turns a hang into a failure. */
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_endless_reads_of_one_graph_hold_up_no_other_session),
        cmocka_unit_test(test_endless_writes_of_many_graphs_hold_up_no_other_graph),
        cmocka_unit_test(test_ten_thousand_writes_outlast_a_stall),
        cmocka_unit_test(test_a_full_queue_refuses_only_those_who_fill_it),
        cmocka_unit_test(test_a_queued_request_ends_at_its_deadline_or_cancel_and_applies_nothing),
        cmocka_unit_test(test_a_commit_that_holds_up_a_checkpoint_holds_up_no_other_graph),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
