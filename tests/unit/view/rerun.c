/* Overlapping evaluations of a subscription that searches. The test is the writer, and stands in for the
 * evaluations too: each waits at a gate, and its answer is the one row [revision]. */
#include "view/views.h"

#include <stdio.h>

#include "lang/parse.h"
#include "plan/index_key.h"
#include "support/text_fixture.h"

enum { REVISIONS_MAX = 32, FIRST_REVISION = 1, US_PER_REVISION = 1000 };

typedef struct {
    Store store;
    WorkingRoots working;
    TableBudget budget;
    atomic_uint_fast64_t evaluations;
    Pool *pool;
    Views *views;
    uint64_t revision;
    Program *query;
    const Statement *statement;
    atomic_bool cancelled;
    Subscriber subscriber;
    Subscription *subscription;
    int64_t held; /* The row that the reader has. */

    pthread_mutex_t lock;
    pthread_cond_t changed;
    size_t holds; /* Evaluations that have been launched and have not landed. */
    struct {
        bool entered, open;
        Status outcome;
    } gates[REVISIONS_MAX];
} Rig;

#define WITH_LOCK(rig, action)                                                                               \
    do {                                                                                                     \
        pthread_mutex_lock(&(rig)->lock);                                                                    \
        action;                                                                                              \
        pthread_cond_broadcast(&(rig)->changed);                                                             \
        pthread_mutex_unlock(&(rig)->lock);                                                                  \
    } while (0)
#define AWAIT(rig, condition)                                                                                \
    WITH_LOCK(rig, while (!(condition)) pthread_cond_wait(&(rig)->changed, &(rig)->lock))

static void hold(void *owner) { WITH_LOCK((Rig *)owner, ((Rig *)owner)->holds++); }
static void release(void *owner) { WITH_LOCK((Rig *)owner, ((Rig *)owner)->holds--); }
static void ignore(void *context) { (void)context; }

static Status answer(void *owner, const Snapshot *snapshot, const Statement *query, Execution *exec,
                     Rows *rows, Error *err) {
    Rig *rig = owner;
    (void)query;
    WITH_LOCK(rig, rig->gates[snapshot->revision].entered = true);
    AWAIT(rig, rig->gates[snapshot->revision].open);
    Status outcome = rig->gates[snapshot->revision].outcome;
    if (outcome != ENTAIL_OK) return error_set(err, outcome, "failed at %d", (int)snapshot->revision);
    *rows = rows_make(exec->scratch, 1);
    Word *row = rows_add(rows);
    TRY_ALLOC(row);
    *row = value_of_small_int((int64_t)snapshot->revision);
    return ENTAIL_OK;
}

static Status describe_nothing(void *context, Arena *arena, const char *name, uint32_t arity,
                               Definition *out) {
    (void)context, (void)arena, (void)name, (void)arity, (void)out;
    return ENTAIL_OK;
}

static const Rulebook NO_RULES = {.describe = describe_nothing};

static Snapshot *publish(Rig *rig, Source source) {
    Snapshot *snapshot = snapshot_new(&rig->store);
    snapshot->source = source;
    snapshot->revision = rig->revision;
    snapshot_take(snapshot);
    working_freeze(&rig->working);
    store_publish(snapshot);
    return snapshot;
}

static void turn(Rig *rig) {
    Snapshot *before = store_pin(&rig->store);
    Source source = views_update(rig->views, before, true, NO_RULES, &(RuleChanges){0});
    store_retire(&rig->store, &rig->working.edit);
    views_publish(rig->views, publish(rig, source), (int64_t)rig->revision * US_PER_REVISION);
    snapshot_release(before);
}

static void commit_to(Rig *rig, Key table) {
    Word row[] = {value_of_small_int((int64_t)++rig->revision), VALUE_NULL};
    assert_int_equal(working_change(&rig->working, table, COUNT_OF(row), row, true), ENTAIL_OK);
    turn(rig);
}

static void commit(Rig *rig) { commit_to(rig, index_key(&rig->store, bytes_of("near"))); }

static void expect_in_flight(Rig *rig, size_t count) {
    size_t holds = 0;
    WITH_LOCK(rig, holds = rig->holds);
    assert_int_equal(holds, count);
}

/* Commits, and waits until the evaluation of that revision is at its gate. */
static void commit_and_start(Rig *rig) {
    commit(rig);
    AWAIT(rig, rig->gates[rig->revision].entered);
}

/* Lets one evaluation end; the writer has yet to hear of it. */
static void finish(Rig *rig, uint64_t revision, Status outcome) {
    size_t holds = 0;
    AWAIT(rig, rig->gates[revision].entered);
    WITH_LOCK(rig,
              (holds = rig->holds, rig->gates[revision].outcome = outcome, rig->gates[revision].open = true));
    AWAIT(rig, rig->holds < holds);
}

static void land(Rig *rig, uint64_t revision, Status outcome) {
    finish(rig, revision, outcome);
    turn(rig);
}

static void expect_row(const EncodedRows *texts, int64_t revision) {
    char row[32];
    (void)snprintf(row, sizeof row, "[%d]", (int)revision);
    assert_int_equal(texts->count, 1);
    assert_true(bytes_equal(texts->rows[0], bytes_of(row)));
}

static Push take(Rig *rig, PushKind kind, Delta **delta) {
    Push push;
    mailbox_take(subscription_mailbox(rig->subscription), &push, delta);
    assert_int_equal(push.kind, kind);
    return push;
}

static void expect_silence(Rig *rig) { take(rig, PUSH_NONE, &(Delta *){NULL}); }

/* `since` is the revision of the oldest write that the delta brings. */
static void expect_delta(Rig *rig, int64_t revision, int64_t since) {
    Delta *delta = NULL;
    Push push = take(rig, PUSH_DELTA, &delta);
    assert_int_equal(push.revision, revision);
    assert_int_equal(push.since_us, since * US_PER_REVISION);
    expect_row(&delta->retracted, rig->held);
    expect_row(&delta->inserted, rig->held = revision);
    delta_release(delta);
}

static void answered(Subscriber *subscriber, Status status) {
    Rig *rig = CONTAINER_OF(subscriber, Rig, subscriber);
    Delta *first = NULL;
    assert_int_equal(status, rig->cancelled ? ENTAIL_CANCELLED : ENTAIL_OK);
    if (status != ENTAIL_OK) return;
    rig->subscription = subscriber->subscription;
    assert_int_equal(subscription_first_answer(rig->subscription, 0, NULL, &first), ENTAIL_OK);
    expect_row(&first->inserted, rig->held = (int64_t)subscriber->revision);
    delta_release(first);
}

/* Leaves the first evaluation at its gate. */
static void rig_open(Rig *rig, size_t threads) {
    *rig = (Rig){
        .revision = FIRST_REVISION, .lock = PTHREAD_MUTEX_INITIALIZER, .changed = PTHREAD_COND_INITIALIZER};
    assert_int_equal(store_open(&rig->store, &test_memory, NULL), ENTAIL_OK);
    assert_int_equal(pool_open(&test_memory, "rerun", threads, &rig->pool), ENTAIL_OK);
    working_init(&rig->working, &rig->store);
    ViewOptions options = {.working = &rig->working,
                           .encoding = JSON_ROWS,
                           .memory = &test_memory,
                           .scratch_memory = &test_memory,
                           .shared_memory = &test_memory,
                           .budget = &rig->budget,
                           .evaluations = &rig->evaluations,
                           .rerunners = rig->pool,
                           .query_memory = &test_memory,
                           .answer = answer,
                           .hold = hold,
                           .release = release,
                           .want_turn = ignore,
                           .owner = rig};
    assert_int_equal(views_open(&options, &rig->views), ENTAIL_OK);
    publish(rig, (Source){rig->working.roots, roots_make()});
    Bytes text = bytes_of("?asks(_, Q), hnsw_nearest(\"near\", Q, 1, Id, D)");
    assert_int_equal(program_parse(&test_memory, text, NULL, &rig->query), ENTAIL_OK);
    rig->statement = rig->query->statements;
    rig->subscriber = (Subscriber){.queries = &rig->statement,
                                   .query_count = 1,
                                   .cancelled = &rig->cancelled,
                                   .wake = ignore,
                                   .answered = answered};
    assert_int_equal(views_subscribe(rig->views, &rig->subscriber, NO_RULES, &(Error){{0}}), ENTAIL_OK);
    turn(rig);
    AWAIT(rig, rig->gates[FIRST_REVISION].entered);
}

static void rig_open_live(Rig *rig) {
    rig_open(rig, 8);
    land(rig, FIRST_REVISION, ENTAIL_OK);
    assert_int_equal(rig->held, FIRST_REVISION);
}

static void rig_close(Rig *rig) {
    if (rig->subscription != NULL) views_unsubscribe(rig->views, rig->subscription);
    WITH_LOCK(rig, for (size_t i = 0; i < REVISIONS_MAX; i++) rig->gates[i].open = true);
    pool_close(rig->pool);
    turn(rig);
    views_close(rig->views);
    working_close(&rig->working);
    store_close(&rig->store);
    program_free(rig->query);
}

static void test_three_overlap_and_later_commits_wait_for_a_place(void **state) {
    (void)state;
    Rig rig;
    rig_open_live(&rig);
    for (int i = 0; i < 3; i++) commit_and_start(&rig);
    commit(&rig);
    commit(&rig);
    expect_in_flight(&rig, 3);
    expect_silence(&rig);
    for (int64_t revision = 2; revision <= 4; revision++) {
        land(&rig, (uint64_t)revision, ENTAIL_OK);
        expect_delta(&rig, revision, revision);
        AWAIT(&rig, rig.gates[6].entered);
    }
    land(&rig, 6, ENTAIL_OK);
    expect_delta(&rig, 6, 5);
    expect_in_flight(&rig, 0);
    assert_int_equal(rig.evaluations, 5);
    rig_close(&rig);
}

static void test_one_that_is_overtaken_is_dropped_whatever_its_outcome(void **state) {
    (void)state;
    Rig rig;
    rig_open_live(&rig);
    for (int i = 0; i < 3; i++) commit_and_start(&rig);
    land(&rig, 4, ENTAIL_OK);
    expect_delta(&rig, 4, 2);
    land(&rig, 3, ENTAIL_OK);
    land(&rig, 2, ENTAIL_VALIDATION);
    expect_silence(&rig);
    expect_in_flight(&rig, 0);
    rig_close(&rig);
}

static void test_those_that_land_together_end_at_the_newest(void **state) {
    (void)state;
    static const uint64_t orders[][3] = {{2, 3, 4}, {2, 4, 3}, {3, 2, 4}, {3, 4, 2}, {4, 2, 3}, {4, 3, 2}};
    for (size_t i = 0; i < COUNT_OF(orders); i++) {
        Rig rig;
        rig_open_live(&rig);
        for (int j = 0; j < 3; j++) commit_and_start(&rig);
        for (int j = 0; j < 3; j++) finish(&rig, orders[i][j], ENTAIL_OK);
        turn(&rig);
        expect_delta(&rig, 4, 2);
        expect_silence(&rig);
        rig_close(&rig);
    }
}

static void test_a_failure_keeps_the_answer_until_a_commit_mends_it(void **state) {
    (void)state;
    Rig rig;
    rig_open_live(&rig);
    for (int i = 0; i < 3; i++) commit_and_start(&rig);
    land(&rig, 2, ENTAIL_OK);
    land(&rig, 4, ENTAIL_VALIDATION);
    land(&rig, 3, ENTAIL_OK);
    expect_delta(&rig, 2, 2);
    Push push = take(&rig, PUSH_ERROR, &(Delta *){NULL});
    assert_string_equal(push.error.message, "failed at 4");
    expect_silence(&rig);
    expect_in_flight(&rig, 0);
    commit_and_start(&rig);
    land(&rig, 5, ENTAIL_OK);
    expect_delta(&rig, 5, 5);
    rig_close(&rig);
}

static void test_only_what_it_reads_starts_an_evaluation(void **state) {
    (void)state;
    Rig rig;
    rig_open_live(&rig);
    commit_to(&rig, stored_key(&rig.store, "other", 2));
    commit_to(&rig, index_key(&rig.store, bytes_of("far")));
    expect_in_flight(&rig, 0);
    commit_to(&rig, stored_key(&rig.store, "asks", 2));
    land(&rig, 4, ENTAIL_OK);
    expect_delta(&rig, 4, 4);
    rig_close(&rig);
}

static void test_commits_during_the_first_evaluation_arrive_and_share_one_that_is_queued(void **state) {
    (void)state;
    Rig rig;
    rig_open(&rig, 1);
    for (int i = 0; i < 5; i++) commit(&rig);
    expect_in_flight(&rig, 2);
    assert_null(rig.subscription);
    land(&rig, FIRST_REVISION, ENTAIL_OK);
    assert_int_equal(rig.held, FIRST_REVISION);
    land(&rig, 6, ENTAIL_OK);
    expect_delta(&rig, 6, 2);
    assert_int_equal(rig.evaluations, 2);
    rig_close(&rig);
}

static void test_it_can_end_with_evaluations_in_flight(void **state) {
    (void)state;
    Rig rig;
    rig_open(&rig, 8);
    rig.cancelled = true;
    turn(&rig);
    assert_int_equal(views_stats(rig.views).waiting, 0);
    rig_close(&rig);
    rig_open_live(&rig);
    for (int i = 0; i < 3; i++) commit_and_start(&rig);
    commit(&rig);
    rig_close(&rig);
    assert_int_equal(rig.evaluations, 4);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        TEXT_TEST(test_three_overlap_and_later_commits_wait_for_a_place),
        TEXT_TEST(test_one_that_is_overtaken_is_dropped_whatever_its_outcome),
        TEXT_TEST(test_those_that_land_together_end_at_the_newest),
        TEXT_TEST(test_a_failure_keeps_the_answer_until_a_commit_mends_it),
        TEXT_TEST(test_only_what_it_reads_starts_an_evaluation),
        TEXT_TEST(test_commits_during_the_first_evaluation_arrive_and_share_one_that_is_queued),
        TEXT_TEST(test_it_can_end_with_evaluations_in_flight),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
