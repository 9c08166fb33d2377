#include <ftw.h>
#include <math.h>
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

#include "fixture.h"
#include "support/sim.h"

static void test_each_type_comes_back_as_it_was_bound_in_answers_and_events(void **state) {
    (void)state;
    static const char tricky[] = "a\0\"\\\n\t\r\b\f\x1f,]é\")+x(1)";
    static const float items[] = {0.1F, -0.0F, 3e38F, 1e-45F};
    static const char row[] =
        "(null,true,false,-9223372036854775808,0f,2f,0.10000000000000001f,1.0000000000000001e+300f,"
        "a<0>\"\\<10><9><13><8><12><31>,]é\")+x(1),v:0.100000001:0:3.00000001e+38:1.40129846e-45,,v,q:127:-"
        "127)";
    Embedded it = embedded_open(NULL, NULL);
    entail_session *session = it.session;
    entail_bind_null(session, "a");
    entail_bind_bool(session, "b", true);
    entail_bind_bool(session, "c", false);
    entail_bind_int(session, "d", INT64_MIN);
    entail_bind_float(session, "e", -0.0);
    entail_bind_float(session, "f", 2);
    entail_bind_float(session, "g", 0.1);
    entail_bind_float(session, "h", 1e300);
    entail_bind_string(session, "i", tricky, sizeof tricky - 1);
    entail_bind_vector(session, "j", items, COUNT_OF(items));
    entail_bind_string(session, "k", NULL, 0);
    entail_bind_vector(session, "l", NULL, 0);
    SUCCEEDS(entail_execute(
        session, "+r($a, $b, $c, $d, $e, $f, $g, $h, $i, $j, $k, $l, quantize_symmetric([1, -1]))", NULL));
    static const char query[] = "?r(A, B, C, D, E, F, G, H, I, J, K, L, M)";
    expect_rows(session, query, row);
    Text events = {{0}}, wanted = {{0}};
    SUCCEEDS(entail_subscribe(session, query, record_event, &events, NULL));
    say(&wanted, "[snapshot+%s]", row);
    assert_string_equal(events.text, wanted.text);
    embedded_close(it);
}

static void test_a_result_tells_what_happened_and_outlasts_its_session(void **state) {
    (void)state;
    Embedded it = embedded_open(NULL, NULL);
    entail_result *result = NULL;
    SUCCEEDS(
        entail_execute(it.session, "+n(value: int)\n+n[1, 2, 3, 3]\n-n(1)\n?n(X:desc), limit(1)", &result));
    SUCCEEDS(entail_session_close(it.session));
    FAILS(entail_close(it.db), ENTAIL_CONFLICT, "in use by 1");
    assert_int_equal(entail_result_inserted(result), 3);
    assert_int_equal(entail_result_deleted(result), 1);
    assert_int_equal(entail_result_total_count(result), 2);
    assert_true(entail_result_revision(result) > 0);
    assert_null(entail_result_proofs(result));

    entail_rows *rows = entail_result_rows(result);
    assert_int_equal(entail_rows_count(rows), 1);
    assert_string_equal(entail_rows_column_name(rows, 0), "value");
    assert_null(entail_rows_column_name(rows, 1));
    assert_int_equal(entail_rows_type(rows, 0), ENTAIL_NULL);
    assert_true(entail_rows_next(rows));
    assert_true(entail_rows_float(rows, 0) == 3.0);
    assert_null(entail_rows_string(rows, 0, NULL));
    assert_int_equal(entail_rows_int(rows, 1), 0);
    assert_false(entail_rows_next(rows));
    assert_int_equal(entail_rows_int(rows, 0), 0);
    entail_result_free(result);

    SUCCEEDS(entail_session_open(it.db, NULL, &it.session));
    SUCCEEDS(entail_execute(it.session, "?m(X)", &result));
    assert_non_null(strstr(entail_result_warning(result, 0), "'m'"));
    assert_null(entail_result_warning(result, 1));
    entail_result_free(result);
    SUCCEEDS(entail_execute(it.session, ".why ?n(2)", &result));
    assert_int_equal(entail_result_proofs(result)[0], '[');
    entail_result_free(result);
    expect_rows(it.session, "", "");
    embedded_close(it);
}

static void test_a_decimal_keeps_its_digits(void **state) {
    (void)state;
    Embedded it = embedded_open(NULL, NULL);
    entail_bind_decimal(it.session, "a", "10.50");
    SUCCEEDS(entail_execute(it.session, "+price(amount: decimal)\n+price($a)", NULL));
    SUCCEEDS(entail_load_begin(it.session, "price", 0));
    entail_load_decimal(it.session, "123456789012345678901234567890");
    entail_load_end_row(it.session);
    SUCCEEDS(entail_load_commit(it.session, NULL, NULL));
    expect_rows(it.session, "?(sum<A>) <- price(A)", "(123456789012345678901234567900.50d=1.23457e+29)");
    FAILS(entail_bind_decimal(it.session, "a", "1) +x(2"), ENTAIL_VALIDATION, "JSON number");
    embedded_close(it);
}

static void test_a_failure_names_its_cause_and_applies_nothing(void **state) {
    (void)state;
    Embedded it = embedded_open(NULL, NULL);
    entail_session *session = it.session, *other = session;
    SUCCEEDS(entail_execute(session, "+n(value: int)", NULL));
    FAILS(entail_execute(session, "+n(1)\n?n(X), X == 1", NULL), ENTAIL_VALIDATION, "line 2, column 10");
    FAILS(entail_execute(session, "+n(1)\n+n(\"two\")", NULL), ENTAIL_VALIDATION, "rolled back");
    FAILS(entail_execute(session, ".user list", NULL), ENTAIL_UNSUPPORTED, "");
    FAILS(entail_execute(session, ".subscribe s ?n(X)", NULL), ENTAIL_UNSUPPORTED, "");
    FAILS(entail_session_open(it.db, "_internal", &other), ENTAIL_ACCESS_DENIED, "reserved");
    FAILS(entail_session_open(it.db, "missing", &other), ENTAIL_NOT_FOUND, "'missing'");
    assert_null(other);

    FAILS(entail_bind_string(session, "s", "ab\xff", ENTAIL_TERMINATED), ENTAIL_VALIDATION, "'s'");
    FAILS(entail_bind_int(session, "fine", 1), ENTAIL_VALIDATION, "'s'");
    FAILS(entail_execute(session, "+n(1)", NULL), ENTAIL_VALIDATION, "UTF-8 at byte 3");
    entail_bind_float(session, "x", NAN);
    FAILS(entail_execute(session, "+n($x)", NULL), ENTAIL_VALIDATION, "not finite");
    entail_bind_int(session, "$x", 1);
    FAILS(entail_execute(session, "+n($x)", NULL), ENTAIL_INVALID_REQUEST, "no $");
    entail_bind_string(session, "x", NULL, ENTAIL_TERMINATED);
    FAILS(entail_execute(session, "+n($x)", NULL), ENTAIL_INVALID_REQUEST, "NULL");
    entail_bind_int(session, "x", 1);
    entail_bind_int(session, "x", 2);
    FAILS(entail_execute(session, "+n($x)", NULL), ENTAIL_INVALID_REQUEST, "twice");
    FAILS(entail_execute(session, "+n($x)", NULL), ENTAIL_VALIDATION, "was not given");
    expect_rows(session, "?n(X)", "");
    embedded_close(it);
}

static const char ENDLESS[] = "+up(X) <- start(X)\n+up(Y) <- up(X), Y = X + 1\n+start(0)";

static void test_a_commit_whose_query_fails_is_not_taken_for_a_failed_write(void **state) {
    (void)state;
    entail_options *options = NULL;
    SUCCEEDS(entail_options_new(&options));
    FAILS(entail_options_set(options, "max_rounds", "9"), ENTAIL_NOT_FOUND, "'max_rounds'");
    FAILS(entail_options_set(options, "num_threads", "1025"), ENTAIL_VALIDATION, "0 to 1024");
    FAILS(entail_options_set(options, "max_result_rows", "-1"), ENTAIL_VALIDATION, "whole number");
    FAILS(entail_options_set(options, "durability_mode", "never"), ENTAIL_VALIDATION, "immediate");
    SUCCEEDS(entail_options_set(options, "max_recursion_iterations", "9"));
    SUCCEEDS(entail_options_set(options, "default_knowledge_graph", "shop"));
    Embedded it = embedded_open(NULL, options);
    entail_options_free(options);
    SUCCEEDS(entail_execute(it.session, ENDLESS, NULL));
    FAILS(entail_execute(it.session, "+n(1)\n?up(X)", NULL), ENTAIL_UNANSWERED, "max_recursion_iterations");
    SUCCEEDS(entail_session_close(it.session));
    SUCCEEDS(entail_session_open(it.db, "shop", &it.session));
    expect_rows(it.session, "?n(X)", "(1)");
    embedded_close(it);
}

static void *cancel_once(void *session) {
    while (!entail_cancel(session)) usleep(1000);
    return NULL;
}

static void test_another_thread_or_a_timeout_stops_a_call(void **state) {
    (void)state;
    Embedded it = embedded_open(NULL, NULL);
    Text events = {{0}};
    SUCCEEDS(entail_execute(it.session, ENDLESS, NULL));
    assert_false(entail_cancel(it.session));
    for (int call = 0; call < 4; call++) {
        pthread_t thread;
        assert_int_equal(pthread_create(&thread, NULL, cancel_once, it.session), 0);
        FAILS(call == 0   ? entail_execute(it.session, "?up(X)", NULL)
              : call == 1 ? entail_execute(it.session, "insert n(X) <- up(X)", NULL)
              : call == 2 ? entail_subscribe(it.session, "?up(X)", record_event, &events, NULL)
                          : entail_dispatch(it.session, -1),
              ENTAIL_CANCELLED, "cancel");
        pthread_join(thread, NULL);
    }
    expect_rows(it.session, "?n(X)", "");
    entail_set_timeout(it.session, 20);
    FAILS(entail_execute(it.session, "?up(X)", NULL), ENTAIL_DEADLINE_EXCEEDED, "");
    FAILS(entail_dispatch(it.session, 1), ENTAIL_DEADLINE_EXCEEDED, "No event");
    assert_string_equal(events.text, "");
    embedded_close(it);
}

static int remove_entry(const char *path, const struct stat *facts, int kind, struct FTW *place) {
    (void)facts, (void)kind, (void)place;
    return remove(path);
}

static void test_a_directory_keeps_its_data_and_has_one_user(void **state) {
    (void)state;
    char directory[] = "/tmp/entail-api-XXXXXX";
    assert_non_null(mkdtemp(directory));
    Embedded it = embedded_open(directory, NULL);
    SUCCEEDS(entail_execute(it.session, "+n(7)\n+twice(Y) <- n(X), Y = X * 2", NULL));
    entail_db *second = it.db;
    FAILS(entail_open(directory, NULL, &second), ENTAIL_CONFLICT, directory);
    assert_null(second);
    embedded_close(it);
    it = embedded_open(directory, NULL);
    expect_rows(it.session, "?twice(X)", "(14)");
    embedded_close(it);
    FAILS(entail_open("", NULL, &second), ENTAIL_INVALID_REQUEST, "pass NULL");
    assert_int_equal(nftw(directory, remove_entry, 8, FTW_DEPTH | FTW_PHYS), 0);
}

/* A thread of the library that took the signal would end the process. */
static void test_signals_are_left_to_the_program(void **state) {
    (void)state;
    Embedded it = embedded_open(NULL, NULL);
    sigset_t wanted;
    sigemptyset(&wanted);
    sigaddset(&wanted, SIGUSR1);
    pthread_sigmask(SIG_BLOCK, &wanted, NULL);
    assert_int_equal(kill(getpid(), SIGUSR1), 0);
    int taken = 0;
    assert_int_equal(sigwait(&wanted, &taken), 0);
    assert_int_equal(taken, SIGUSR1);
    embedded_close(it);
}

static Status use_everything(entail_session *session, Text *events) {
    entail_result *result = NULL;
    entail_bind_string(session, "name", "ann", ENTAIL_TERMINATED);
    TRY(entail_execute(session, "+person($name)\n?person(P)", &result));
    entail_result_free(result);
    TRY(entail_subscribe(session, "?person(P)", record_event, events, NULL));
    TRY(entail_load_begin(session, "person", 0));
    entail_load_string(session, "ben", 3);
    entail_load_end_row(session);
    TRY(entail_load_commit(session, NULL, &result));
    entail_result_free(result);
    return entail_dispatch(session, PATIENCE_MS);
}

static void test_any_allocation_may_fail_and_none_leaks(void **state) {
    (void)state;
    uint64_t nth = 0;
    for (bool fired = true; fired;) {
        Sim *sim = sim_new(1);
        DbOptions options = db_default_options();
        options.env = sim_env(sim);
        Embedded it = {0};
        Text events = {{0}};
        SUCCEEDS(api_open(&options, &it.db));
        sim_fail(sim, FAULT_ALLOCATION, ++nth);
        Status status = entail_session_open(it.db, NULL, &it.session);
        if (status == ENTAIL_OK) status = use_everything(it.session, &events);
        fired = sim_fault_fired(sim);
        sim_heal(sim);
        if (status != ENTAIL_OK)
            FAILS(status, status == ENTAIL_UNANSWERED ? status : ENTAIL_NO_MEMORY, "memory");
        if (status == ENTAIL_OK && strstr(events.text, "memory") == NULL)
            assert_string_equal(events.text, "[snapshot+(ann)][delta+(ben)]");
        embedded_close(it);
        sim_free(sim);
    }
    assert_true(nth > 20);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_each_type_comes_back_as_it_was_bound_in_answers_and_events),
        cmocka_unit_test(test_a_result_tells_what_happened_and_outlasts_its_session),
        cmocka_unit_test(test_a_decimal_keeps_its_digits),
        cmocka_unit_test(test_a_failure_names_its_cause_and_applies_nothing),
        cmocka_unit_test(test_a_commit_whose_query_fails_is_not_taken_for_a_failed_write),
        cmocka_unit_test(test_another_thread_or_a_timeout_stops_a_call),
        cmocka_unit_test(test_a_directory_keeps_its_data_and_has_one_user),
        cmocka_unit_test(test_signals_are_left_to_the_program),
        cmocka_unit_test(test_any_allocation_may_fail_and_none_leaks),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
