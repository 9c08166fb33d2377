/* Subscriptions and loads. */
#include <poll.h>

#include "fixture.h"

static void expect_event(entail_session *session, Text *events, const char *wanted) {
    events->text[0] = '\0';
    SUCCEEDS(entail_dispatch(session, PATIENCE_MS));
    assert_string_equal(events->text, wanted);
}

static bool is_readable(int descriptor, int timeout_ms) {
    return poll(&(struct pollfd){.fd = descriptor, .events = POLLIN}, 1, timeout_ms) == 1;
}

static void test_a_subscription_gets_net_deltas_through_its_descriptor(void **state) {
    (void)state;
    Embedded it = embedded_open(NULL, NULL);
    entail_session *session = it.session;
    entail_subscription *subscription = NULL;
    Text events = {{0}};
    int descriptor = -1;
    SUCCEEDS(entail_dispatch_fd(session, &descriptor));
    FAILS(entail_subscribe(session, "+n(1)", record_event, &events, NULL), ENTAIL_VALIDATION, "single query");
    entail_bind_int(session, "least", 1);
    SUCCEEDS(entail_subscribe(session, "?n(X), X > $least", record_event, &events, &subscription));
    assert_string_equal(events.text, "[snapshot]");
    FAILS(entail_dispatch(session, 0), ENTAIL_DEADLINE_EXCEEDED, "");
    assert_false(is_readable(descriptor, 0));

    SUCCEEDS(entail_execute(session, "+n[1, 2]", NULL));
    assert_true(is_readable(descriptor, PATIENCE_MS));
    expect_event(session, &events, "[delta+(2)]");
    /* The last write changes nothing, and returns only once the deltas before it are posted. */
    static const char *const writes[] = {"+n(3)", "-n(3)", "-n(2)", "+n(4)", "+n(4)"};
    for (size_t i = 0; i < COUNT_OF(writes); i++) SUCCEEDS(entail_execute(session, writes[i], NULL));
    assert_true(entail_subscription_lag_ms(subscription) > 0);
    expect_event(session, &events, "[delta-(2)+(4)]");
    assert_int_equal(entail_subscription_lag_ms(subscription), 0);

    SUCCEEDS(entail_execute(session, "+n(5)", NULL));
    entail_unsubscribe(subscription);
    FAILS(entail_dispatch(session, 0), ENTAIL_DEADLINE_EXCEEDED, "");
    assert_false(is_readable(descriptor, 0));
    embedded_close(it);
}

static void test_a_subscriber_gets_the_values_that_json_cannot_hold(void **state) {
    (void)state;
    Embedded it = embedded_open(NULL, NULL);
    Text events = {{0}};
    SUCCEEDS(entail_execute(it.session,
                            "+v(X) <- given(X)\n+v(Y) <- n(X), Y = X * 1e308 * 10.0\n+given(null)", NULL));
    SUCCEEDS(entail_subscribe(it.session, "?v(X)", record_event, &events, NULL));
    assert_string_equal(events.text, "[snapshot+(null)]");
    SUCCEEDS(entail_execute(it.session, "+n(1.0)", NULL));
    expect_event(it.session, &events, "[delta+(inff)]");
    SUCCEEDS(entail_execute(it.session, "+v(V) <- n(X), V = vec_scale([1e38, 0.0], X * 1e38)", NULL));
    expect_event(it.session, &events, "[delta+(v:inf:0)]");
    SUCCEEDS(
        entail_execute(it.session, "+v(V) <- n(X), V = vec_scale(vec_scale([1e38], 1e38), X - X)", NULL));
    events.text[0] = '\0';
    SUCCEEDS(entail_dispatch(it.session, PATIENCE_MS));
    assert_non_null(strstr(events.text, "nan")); /* Its sign depends on the processor. */
    SUCCEEDS(entail_execute(it.session, "-given(null)", NULL));
    expect_event(it.session, &events, "[delta-(null)]");
    embedded_close(it);
}

static void test_errors_pass_and_a_reset_is_the_last_event(void **state) {
    (void)state;
    entail_options *options = NULL;
    SUCCEEDS(entail_options_new(&options));
    SUCCEEDS(entail_options_set(options, "max_result_rows", "2"));
    Embedded it = embedded_open(NULL, options);
    entail_options_free(options);
    Text events = {{0}};
    SUCCEEDS(entail_execute(it.session, ".kg create shop", NULL));
    entail_subscription *subscription = NULL;
    SUCCEEDS(entail_subscribe(it.session, "?n(X)", record_event, &events, &subscription));
    SUCCEEDS(entail_execute(it.session, "+n[1, 2, 3]", NULL));
    expect_event(it.session, &events,
                 "[error The answer has more rows than max_result_rows allows. Narrow the query.]");
    assert_true(entail_subscription_lag_ms(subscription) > 0);
    SUCCEEDS(entail_execute(it.session, "-n(3)", NULL));
    expect_event(it.session, &events, "[delta+(1)+(2)]");
    SUCCEEDS(entail_execute(it.session, ".kg use default", NULL));
    SUCCEEDS(entail_execute(it.session, ".kg drop shop", NULL));
    expect_event(it.session, &events, "[reset The knowledge graph was dropped]");
    assert_true(entail_subscription_lag_ms(subscription) == UINT64_MAX);
    FAILS(entail_dispatch(it.session, 0), ENTAIL_DEADLINE_EXCEEDED, "");
    embedded_close(it);
}

typedef struct {
    entail_session *session;
    entail_subscription *own, *other;
    int64_t last;
} Counter;

static void count_on(void *context, entail_event *event) {
    Counter *counter = context;
    entail_rows *rows = entail_event_inserted(event);
    assert_true(entail_rows_next(rows));
    assert_int_equal(entail_rows_int(rows, 0), ++counter->last);
    FAILS(entail_dispatch(counter->session, 0), ENTAIL_INVALID_REQUEST, "inside a callback");
    FAILS(entail_session_close(counter->session), ENTAIL_CONFLICT, "inside");
    SUCCEEDS(entail_execute(counter->session, "-n(X), +n(X + 1) <- n(X)", NULL));
    if (counter->last < 5) return;
    entail_unsubscribe(counter->other);
    entail_unsubscribe(counter->own);
    assert_string_equal(entail_rows_column_name(rows, 0), "X");
}

static void test_a_callback_may_write_and_unsubscribe(void **state) {
    (void)state;
    Embedded it = embedded_open(NULL, NULL);
    Counter counter = {.session = it.session};
    Text events = {{0}};
    SUCCEEDS(entail_execute(it.session, "+n(1)", NULL));
    SUCCEEDS(entail_subscribe(it.session, "?n(X)", count_on, &counter, &counter.own));
    SUCCEEDS(entail_subscribe(it.session, "?n(Y)", record_event, &events, &counter.other));
    while (counter.last < 5) SUCCEEDS(entail_dispatch(it.session, PATIENCE_MS));
    FAILS(entail_dispatch(it.session, 5), ENTAIL_DEADLINE_EXCEEDED, "");
    expect_rows(it.session, "?n(X)", "(6)");
    embedded_close(it);
}

enum { WRITERS = 3, WRITES = 200 };

typedef struct {
    entail_db *db;
    int64_t number;
    pthread_t thread;
    Status status;
} Writer;

static void *write_rows(void *context) {
    Writer *writer = context;
    entail_session *session = NULL;
    writer->status = entail_session_open(writer->db, NULL, &session);
    for (int i = 1; writer->status == ENTAIL_OK && i <= WRITES; i++) {
        entail_bind_int(session, "writer", writer->number);
        entail_bind_int(session, "i", i);
        writer->status = entail_execute(session, "-at($writer, $i - 1)\n+at($writer, $i)", NULL);
    }
    entail_session_close(session);
    return NULL;
}

typedef struct {
    int64_t at[WRITERS], total;
    uint64_t revision;
} Progress;

static void follow(void *context, entail_event *event) {
    Progress *progress = context;
    assert_true(entail_event_revision(event) > progress->revision);
    progress->revision = entail_event_revision(event);
    for (entail_rows *rows = entail_event_retracted(event); entail_rows_next(rows);) {
        assert_int_equal(progress->at[entail_rows_int(rows, 0)], entail_rows_int(rows, 1));
        progress->total -= entail_rows_int(rows, 1);
    }
    for (entail_rows *rows = entail_event_inserted(event); entail_rows_next(rows);)
        progress->total += progress->at[entail_rows_int(rows, 0)] = entail_rows_int(rows, 1);
}

static void test_no_change_of_other_threads_is_missed(void **state) {
    (void)state;
    Embedded it = embedded_open(NULL, NULL);
    Progress progress = {0};
    Writer writers[WRITERS];
    SUCCEEDS(entail_execute(it.session, "+at(writer: int, step: int)", NULL));
    SUCCEEDS(entail_subscribe(it.session, "?at(W, I)", follow, &progress, NULL));
    for (int i = 0; i < WRITERS; i++) {
        writers[i] = (Writer){.db = it.db, .number = i};
        assert_int_equal(pthread_create(&writers[i].thread, NULL, write_rows, &writers[i]), 0);
    }
    while (progress.total < WRITERS * WRITES) SUCCEEDS(entail_dispatch(it.session, PATIENCE_MS));
    for (int i = 0; i < WRITERS; i++) {
        pthread_join(writers[i].thread, NULL);
        assert_int_equal(writers[i].status, ENTAIL_OK);
    }
    embedded_close(it);
}

static void stage(entail_session *session, uint32_t flags, int64_t first, int64_t last) {
    SUCCEEDS(entail_load_begin(session, "item", flags));
    for (int64_t id = first; id <= last; id++) {
        char name[64];
        (void)snprintf(name, sizeof name, "the item with the number %" PRId64, id);
        entail_load_int(session, id);
        entail_load_string(session, name, ENTAIL_TERMINATED);
        name[0] = '?'; /* The cell was copied. */
        SUCCEEDS(entail_load_end_row(session));
    }
}

static void expect_commit(entail_session *session, const char *declarations, uint64_t inserted,
                          uint64_t deleted) {
    entail_result *result = NULL;
    SUCCEEDS(entail_load_commit(session, declarations, &result));
    assert_int_equal(entail_result_inserted(result), inserted);
    assert_int_equal(entail_result_deleted(result), deleted);
    entail_result_free(result);
}

static void test_a_load_is_one_commit_and_a_replacement_only_its_difference(void **state) {
    (void)state;
    enum { ROWS = 20000 };
    Embedded it = embedded_open(NULL, NULL);
    Text events = {{0}};
    stage(it.session, 0, 1, ROWS);
    expect_commit(it.session, "+item(id: int, name: string)", ROWS, 0);
    SUCCEEDS(entail_subscribe(it.session, "?item(Id, _), Id % 10000 = 1", record_event, &events, NULL));
    stage(it.session, ENTAIL_LOAD_REPLACE | ENTAIL_LOAD_DRY_RUN, 1, 1);
    expect_commit(it.session, NULL, 0, ROWS - 1);
    stage(it.session, ENTAIL_LOAD_REPLACE, 2, ROWS + 1);
    expect_commit(it.session, NULL, 1, 1);
    expect_event(it.session, &events,
                 "[delta-(1,the item with the number 1)+(20001,the item with the number 20001)]");

    SUCCEEDS(entail_load_begin(it.session, "mixed", 0));
    entail_load_null(it.session);
    entail_load_bool(it.session, true);
    entail_load_float(it.session, 0.5);
    entail_load_vector(it.session, (const float[]){1, 2}, 2);
    entail_load_end_row(it.session);
    expect_commit(it.session, NULL, 1, 0);
    expect_rows(it.session, "?mixed(A, B, C, D)", "(null,true,0.5f,v:1:2)");
    embedded_close(it);
}

static void test_a_bad_load_names_its_row_and_applies_nothing(void **state) {
    (void)state;
    Embedded it = embedded_open(NULL, NULL);
    entail_session *session = it.session;
    FAILS(entail_load_int(session, 1), ENTAIL_INVALID_REQUEST, "entail_load_begin");
    FAILS(entail_load_commit(session, NULL, NULL), ENTAIL_INVALID_REQUEST, "entail_load_begin");
    FAILS(entail_load_begin(session, "Item", 0), ENTAIL_VALIDATION, "'Item'");
    FAILS(entail_load_begin(session, "item", 4), ENTAIL_UNSUPPORTED, "0x4");

    stage(session, 0, 1, 2);
    FAILS(entail_load_begin(session, "other", 0), ENTAIL_CONFLICT, "already");
    entail_load_int(session, 3);
    FAILS(entail_load_commit(session, NULL, NULL), ENTAIL_INVALID_REQUEST, "row 3: it lacks");
    stage(session, 0, 1, 2);
    entail_load_int(session, 3);
    entail_load_end_row(session);
    FAILS(entail_load_commit(session, NULL, NULL), ENTAIL_VALIDATION, "row 3: it has 1 value(s)");
    stage(session, 0, 1, 2);
    entail_load_int(session, 3);
    entail_load_string(session, "\xc3", 1);
    FAILS(entail_load_commit(session, NULL, NULL), ENTAIL_VALIDATION,
          "row 3: column 2: the string is not valid");
    stage(session, 0, 1, 0);
    for (int i = 0; i <= ARITY_MAX; i++) entail_load_int(session, i);
    FAILS(entail_load_commit(session, NULL, NULL), ENTAIL_VALIDATION, "1 to 255 values");
    stage(session, 0, 1, 2);
    entail_load_int(session, 0);
    entail_load_int(session, 0);
    entail_load_end_row(session);
    FAILS(entail_load_commit(session, "+item(id: int, name: string)", NULL), ENTAIL_VALIDATION, "row 3");
    stage(session, 0, 1, 2);
    entail_load_abort(session);
    expect_rows(session, "?item(Id, Name)", "");
    stage(session, 0, 1, 2); /* Closing drops it. */
    embedded_close(it);
}

typedef struct {
    entail_db *db;
    atomic_bool stop;
} Beside;

/* The load's own strings make a collection due, and the writes beside it start one before they are stored. */
static void *keep_writing(void *context) {
    Beside *writer = context;
    entail_session *session = NULL;
    bool failed = entail_session_open(writer->db, NULL, &session);
    while (!failed && !atomic_load(&writer->stop))
        failed = entail_execute(session, "+beat(1)\n-beat(1)", NULL);
    return entail_session_close(session) || failed ? writer : NULL;
}

static void test_a_collection_during_a_load_spares_its_strings(void **state) {
    (void)state;
    enum { ROWS = 40000 };
    Embedded it = embedded_open(NULL, NULL);
    stage(it.session, 0, 1, ROWS);
    Beside writer = {.db = it.db};
    pthread_t thread;
    assert_int_equal(pthread_create(&thread, NULL, keep_writing, &writer), 0);
    expect_commit(it.session, NULL, ROWS, 0);
    atomic_store(&writer.stop, true);
    void *failed = NULL;
    pthread_join(thread, &failed);
    assert_null(failed);
    nanosleep(&(struct timespec){.tv_nsec = 200000000}, NULL); /* Some rounds of upkeep, for the sweep. */
    stage(it.session, ENTAIL_LOAD_REPLACE, 1, ROWS);
    expect_commit(it.session, NULL, 0, 0);
    embedded_close(it);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_a_subscription_gets_net_deltas_through_its_descriptor),
        cmocka_unit_test(test_a_subscriber_gets_the_values_that_json_cannot_hold),
        cmocka_unit_test(test_errors_pass_and_a_reset_is_the_last_event),
        cmocka_unit_test(test_a_callback_may_write_and_unsubscribe),
        cmocka_unit_test(test_no_change_of_other_threads_is_missed),
        cmocka_unit_test(test_a_load_is_one_commit_and_a_replacement_only_its_difference),
        cmocka_unit_test(test_a_collection_during_a_load_spares_its_strings),
        cmocka_unit_test(test_a_bad_load_names_its_row_and_applies_nothing),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
