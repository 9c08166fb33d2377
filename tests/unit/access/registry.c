#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <semaphore.h>
#include <stdio.h>
#include <stdlib.h>

#include "access/command.h"
#include "access/login.h"
#include "access/principal.h"
#include "access/stored.h"
#include "support/sim.h"

#define ADMIN_KEY "the-key-of-the-admin"
#define START_MS INT64_C(1800000000000)
#define SECOND_US INT64_C(1000000)

static Sim *sim;
static Memory scratch;
static Db *db;
static Access *registry;
static Credential *admin;
static atomic_int endings;
static sem_t finished;
static char answer[4096]; /* The last command's cells, each followed by '|'. */

static void count_ending(void *context) {
    (void)context;
    endings++;
}

static void open_all(void) {
    Error err = {0};
    DbOptions options = db_default_options();
    options.env = sim_env(sim);
    options.data_dir = "data";
    options.sync_each_commit = true;
    if (db_open(&options, &db, &err) != ENTAIL_OK) fail_msg("%s", err.message);
    AccessOptions secrets = {.admin_password = {"the-admin-password", "password"},
                             .api_key = {ADMIN_KEY, "key"},
                             .listener.credentials_ended = count_ending};
    if (access_open(db, &secrets, &registry, &err) != ENTAIL_OK) fail_msg("%s", err.message);
    admin = login_with_key(registry, bytes_of(ADMIN_KEY)).credential;
    assert_non_null(admin);
    endings = 0;
}

static void close_all(void) {
    credential_release(admin);
    access_close(registry);
    db_close(db);
}

static void cut_power_and_reopen(void) {
    Sim *next = sim_after_power_loss(sim, 1);
    close_all();
    sim_free(sim);
    sim = next;
    open_all();
}

static int set_up(void **state) {
    (void)state;
    memory_init(&scratch, env_posix(), 0);
    sem_init(&finished, 0, 0);
    sim = sim_new(1);
    sim_set_wall_clock(sim, START_MS);
    open_all();
    return 0;
}

static int tear_down(void **state) {
    (void)state;
    close_all();
    sim_free(sim);
    return sem_destroy(&finished);
}

static Program *parse(const char *text) {
    Program *program;
    assert_int_equal(program_parse(&scratch, bytes_of(text), NULL, &program), ENTAIL_OK);
    return program;
}

static void note_cell(Datum cell) {
    size_t used = strlen(answer);
    if (cell.type == TYPE_STRING)
        (void)snprintf(answer + used, sizeof answer - used, "%.*s|", BYTES_ARG(cell.text));
    else
        (void)snprintf(answer + used, sizeof answer - used, "%lld|",
                       cell.type == TYPE_INT ? (long long)cell.integer : -1);
}

static void command_done(AccessCommand *command) {
    (void)command;
    sem_post(&finished);
}

static Status try_command(const char *text) {
    Program *program = parse(text);
    assert_int_equal(program->error_count, 0);
    AccessCommand command = {
        .statement = program->statements, .credential = admin, .graph = "default", .done = command_done};
    access_command_start(&command);
    sem_wait(&finished);
    answer[0] = '\0';
    for (size_t i = 0; i < command.row_count * command.column_count; i++) note_cell(command.cells[i]);
    access_command_free(&command);
    program_free(program);
    return command.status;
}

#define COMMAND(text) assert_int_equal(try_command(text), ENTAIL_OK)

/* On the engine alone: the registry is not told of graphs that come and go. */
static void execute(bool internal, const char *text) {
    Error err = {0};
    Session *session;
    assert_int_equal(internal ? session_open_internal(db, &session, &err)
                              : session_open(db, NULL, NULL, &session, &err),
                     ENTAIL_OK);
    Program *program = parse(text);
    Request *request = request_new(session);
    assert_non_null(request);
    request->program = program;
    request_wait(request, request_execute);
    assert_int_equal(request->reply.status, ENTAIL_OK);
    assert_int_equal(request->reply.errors.count, 0);
    const Answer *rows = request->reply.answers;
    answer[0] = '\0';
    for (size_t row = 0; row < rows->row_count; row++)
        for (size_t column = 0; column < rows->column_count; column++)
            note_cell(answer_cell(rows, row, column));
    request_free(request);
    program_free(program);
    session_close(session);
}

static void login_done(Login *login) {
    (void)login;
    sem_post(&finished);
}

static Credential *log_in(const char *user, const char *password) {
    Login login = {.username = bytes_of(user),
                   .password = bytes_of(password),
                   .address = bytes_of(user),
                   .done = login_done};
    login_with_password(registry, &login);
    sem_wait(&finished);
    return login.result.credential;
}

static Credential *new_key(const char *command) {
    COMMAND(command);
    return login_with_key(registry, (Bytes){strchr(answer, '|') + 1, SECRET_DIGITS}).credential;
}

static const char *verdict(Principal *principal, const char *graph, const char *text) {
    static Error err;
    Program *program = parse(text);
    Status status = principal_authorize(principal, graph, program, &err);
    program_free(program);
    return status == ENTAIL_OK ? "allowed" : err.message;
}

static void test_programs_are_authorized_whole(void **state) {
    (void)state;
    static const struct {
        const char *graph, *program, *want;
    } CASES[] = {
        {"seen", "?r(X)\ns(X) <- r(X)\n.rel\n.status", "allowed"},
        {"seen", "r(1)",
         "Permission denied: a session fact needs the role 'writer' or 'decider' on 'seen', and yours is "
         "'viewer'."},
        {"seen", ".index LIST", "allowed"},
        {"seen", ".idx drop i", "Permission denied"},
        {"voted", "+a(1)\n-b(X) <- z(X)\n-a(X), +b(X) <- z(X)\nz(1)", "allowed"},
        {"voted", "+a(1)\n+z(1)",
         "Permission denied: the relation 'z' is not among those that you may write on 'voted'."},
        {"voted", "-a(X), +b(X), +ab(X) <- a(X)", "Permission denied: the relation 'ab'"},
        {"voted", "-a", "Permission denied: changing rules"},
        {"owned", ".rel drop r\n.kg use seen\n?r(X)\n.kg drop owned", "allowed"},
        {"owned", ".kg use seen\n.kg use owned\n.rel drop r", "Permission denied"},
        {"owned", ".kg use voted\n.kg use owned\n+z(1)", "Permission denied: the relation 'z'"},
        {"owned", ".kg create new\n.rel drop r", "allowed"},
        {"owned", ".kg create default\n.kg drop default", "Access denied"},
        {"owned", ".kg drop seen", "Permission denied"},
        {"owned", ".kg acl grant seen ann owner", "Permission denied"},
        {"seen", ".kg acl grant owned admin viewer", "allowed"},
        {"owned", ".compact",
         "Permission denied: .compact needs the global role 'admin', and yours is 'editor'."},
        {"owned", "?r(", "allowed"},
        {"default", "?r(", "Access denied: you have no access to the graph 'default'."},
        {"default", ".kg list\n.kg use seen", "allowed"},
        {"default", ".kg use seen\n?r(X)", "Access denied"},
        {"default", ".unsubscribe s", "allowed"},
        {"owned", ".kg create _internal", "Access denied"},
    };
    execute(false, ".kg create seen\n.kg create voted\n.kg create owned");
    COMMAND(".user create ann password editor");
    COMMAND(".kg acl grant seen ann viewer");
    COMMAND(".kg acl grant voted ann decider relations b, a");
    COMMAND(".kg acl grant owned ann owner");
    Principal ann = principal_make(log_in("ann", "password"));
    for (size_t i = 0; i < COUNT_OF(CASES); i++) {
        const char *got = verdict(&ann, CASES[i].graph, CASES[i].program);
        if (strncmp(got, CASES[i].want, strlen(CASES[i].want)) != 0)
            fail_msg("%s\ngave: %s", CASES[i].program, got);
    }
    principal_free(&ann);
}

static void test_unchanged_rights_are_checked_without_the_lock(void **state) {
    (void)state;
    Principal key = principal_make(new_key(".apikey create k role writer on default relations a"));
    assert_true(principal_may_read(&key, "default"));

    /* A check that took the lock would hang here. */
    pthread_mutex_lock(&registry->registry.lock);
    bool allowed = credential_state(key.credential) == CREDENTIAL_ALIVE &&
                   principal_may_read(&key, "default") && !principal_is_admin(&key) &&
                   strcmp(verdict(&key, "default", "+a(1)\n?b(X)"), "allowed") == 0;
    pthread_mutex_unlock(&registry->registry.lock);
    assert_true(allowed);

    COMMAND(".apikey revoke k");
    assert_int_equal(endings, 1);
    assert_false(principal_may_read(&key, "default"));
    principal_free(&key);
}

static void test_key_dies_at_its_instant_and_is_told_of_once(void **state) {
    (void)state;
    Credential *soon = new_key(".apikey create soon 1h"), *later = new_key(".apikey create later 2h");
    for (int told = 0; told < 2; told++) {
        Credential *next = told == 0 ? soon : later;
        int64_t end_ms = next->ends_at_ms;
        sim_set_wall_clock(sim, end_ms - SECOND_US / 1000);
        access_tick(registry);
        assert_int_equal(credential_state(next), CREDENTIAL_ALIVE);
        assert_int_equal(endings, told);
        sim_set_wall_clock(sim, end_ms);
        assert_int_equal(credential_state(next), CREDENTIAL_EXPIRED);
        access_tick(registry);
        access_tick(registry);
        assert_int_equal(endings, told + 1);
        credential_release(next);
    }
}

/* In whole seconds since the start; -1 if none is stored. */
static int64_t saved_use_after_tick(void) {
    access_tick(registry);
    COMMAND(".user list"); /* It queues behind the save. */
    execute(true, "?api_key_used(Label, At)");
    return answer[0] == '\0' ? -1 : (strtoll(answer + strlen("bootstrap|"), NULL, 10) - START_MS) / 1000;
}

static void test_last_use_is_saved_each_minute(void **state) {
    (void)state;
    for (int minute = 0; minute < 2; minute++) {
        sim_advance_clock(sim, 59 * SECOND_US);
        credential_release(login_with_key(registry, bytes_of(ADMIN_KEY)).credential);
        assert_int_equal(saved_use_after_tick(), minute * 60 - 1);
        sim_advance_clock(sim, SECOND_US);
        assert_int_equal(saved_use_after_tick(), minute * 60 + 59);
    }
}

/* These rows stand for a directory of an earlier release. Add to them, but never change them. */
static void test_stored_format_is_read_and_written(void **state) {
    (void)state;
    execute(
        true,
        "+user(\"ann\", \"editor\", "
        "\"$argon2id$v=19$m=19456,t=2,p=1$rI54w9KWRsX2LdldV0e3yQ$Qm+9mrdA3jHp55O8mWeJpMZQtKXQI4/"
        "6sZrH3AjNsxA\")\n"
        "+grant(\"default\", \"ann\", \"writer\", \"a,b\")\n"
        "+api_key(\"k\", \"ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad\", \"ann\", 5, 0,"
        " \"default\", \"decider\", \"b,c\")\n"
        "+api_key_used(\"k\", 7)");
    cut_power_and_reopen();
    COMMAND(".apikey list");
    assert_non_null(strstr(answer, "|k|ann|5|-1|7|active|decider on default (relations b, c)|"));
    Principal ann = principal_make(log_in("ann", "pw")),
              key = principal_make(login_with_key(registry, bytes_of("abc")).credential);
    assert_string_equal(verdict(&ann, "default", "+a(1)"), "allowed");
    assert_string_equal(verdict(&key, "default", "+b(1)"), "allowed");
    assert_string_not_equal(verdict(&key, "default", "+c(1)"), "allowed");
    principal_free(&ann);
    principal_free(&key);

    COMMAND(".user drop ann"); /* It deletes by value, so it must spell each row as above. */
    static const char *const QUERIES[] = {"?user(\"ann\", _, _)", "?grant(_, _, _, _)",
                                          "?api_key_used(\"k\", _)", "?api_key(\"k\", _, _, _, _, _, _, _)"};
    for (size_t i = 0; i < COUNT_OF(QUERIES); i++) {
        execute(true, QUERIES[i]);
        assert_string_equal(answer, "");
    }
}

static void test_start_forgets_what_a_dropped_graph_left(void **state) {
    (void)state;
    execute(false, ".kg create gone");
    COMMAND(".kg acl grant gone admin viewer");
    COMMAND(".kg acl grant default admin viewer");
    COMMAND(".apikey create orphan role viewer on gone");
    execute(false, ".kg drop gone");
    cut_power_and_reopen();
    execute(false, ".kg create gone");
    cut_power_and_reopen();
    execute(true, "?grant(Graph, User, Role, Relations)");
    assert_string_equal(answer, "default|admin|viewer||");
    assert_int_equal(try_command(".apikey revoke orphan"), ENTAIL_NOT_FOUND);
}

static void test_unknown_outcome_fails_closed(void **state) {
    static const struct {
        const char *command;
        bool password_lives, may_read, key_lives;
    } CASES[] = {
        {".user password ann other-one", false, false, true},
        {".user role ann editor", false, false, true},
        {".user drop ann", false, false, true},
        {".kg acl revoke default ann", true, false, true},
        {".kg acl grant default ann owner", true, false, true},
        {".apikey revoke k", true, true, false},
        {".apikey expire k 0s", true, true, false},
    };
    for (size_t i = 0; i < COUNT_OF(CASES); i++) {
        COMMAND(".user create ann password viewer");
        COMMAND(".kg acl grant default ann viewer");
        Principal ann = principal_make(log_in("ann", "password"));
        Credential *key = new_key(".apikey create k");
        assert_true(principal_may_read(&ann, "default"));

        sim_fail(sim, FAULT_SYNC, 1);
        assert_int_equal(try_command(CASES[i].command), ENTAIL_OUTCOME_UNKNOWN);
        assert_int_equal(credential_state(ann.credential) == CREDENTIAL_ALIVE, CASES[i].password_lives);
        assert_int_equal(principal_may_read(&ann, "default"), CASES[i].may_read);
        assert_int_equal(credential_state(key) == CREDENTIAL_ALIVE, CASES[i].key_lives);
        Credential *again = log_in("ann", "password");
        assert_int_equal(again != NULL, CASES[i].password_lives);
        credential_release(again);
        credential_release(key);
        principal_free(&ann);
        tear_down(state);
        set_up(state);
    }
}

static void describe(char *out, size_t size) {
    size_t used = 0;
    static const char *const LISTINGS[] = {".user list", ".kg acl list", ".apikey list"};
    for (size_t i = 0; i < COUNT_OF(LISTINGS); i++) {
        COMMAND(LISTINGS[i]);
        used += (size_t)snprintf(out + used, size - used, "%s", answer);
    }
}

static void test_failed_allocation_changes_nothing(void **state) {
    (void)state;
    static const char *const COMMANDS[] = {".kg acl grant default ann writer relations a, b",
                                           ".kg acl grant default ann viewer",
                                           ".apikey create k 1d role decider on default relations a",
                                           ".apikey expire k 1h",
                                           ".apikey revoke k",
                                           ".user role ann editor",
                                           ".user drop ann"};
    COMMAND(".user create ann password viewer");
    for (size_t i = 0; i < COUNT_OF(COMMANDS); i++) {
        char before[1024], after[1024];
        describe(before, sizeof before);
        for (uint64_t nth = 1;; nth++) {
            sim_fail(sim, FAULT_ALLOCATION, nth);
            Status status = try_command(COMMANDS[i]);
            sim_heal(sim);
            describe(after, sizeof after);
            if (status == ENTAIL_OK) {
                assert_true(nth > 1);
                assert_string_not_equal(after, before);
                break;
            }
            assert_int_equal(status, ENTAIL_NO_MEMORY);
            assert_string_equal(after, before);
        }
    }
    cut_power_and_reopen();
    COMMAND(".user list");
    assert_string_equal(answer, "admin|admin|");
}

static sem_t gate;

static void hold_the_login_thread(Login *login) {
    login_done(login);
    sem_wait(&gate);
}

static void test_full_queue_refuses_and_abandoned_logins_are_not_hashed(void **state) {
    (void)state;
    static Login logins[1 + LOGIN_QUEUE_MAX + 1];
    sem_init(&gate, 0, 0);
    for (size_t i = 0; i < COUNT_OF(logins); i++) {
        logins[i] = (Login){.username = bytes_of("ann"),
                            .password = bytes_of("password"),
                            .address = bytes_of("here"),
                            .done = i == 0 ? hold_the_login_thread : login_done,
                            .abandoned = true};
        login_with_password(registry, &logins[i]);
        if (i == 0) sem_wait(&finished);
    }
    sem_wait(&finished);
    assert_int_equal(logins[LOGIN_QUEUE_MAX + 1].result.outcome, LOGIN_BUSY);
    sem_post(&gate);
    for (size_t i = 0; i < LOGIN_QUEUE_MAX; i++) sem_wait(&finished);
    assert_int_equal(access_stats(registry).logins_busy, 1);
    assert_int_equal(access_stats(registry).password_failures, 0);
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST(test_programs_are_authorized_whole),
        TEST(test_unchanged_rights_are_checked_without_the_lock),
        TEST(test_key_dies_at_its_instant_and_is_told_of_once),
        TEST(test_last_use_is_saved_each_minute),
        TEST(test_stored_format_is_read_and_written),
        TEST(test_start_forgets_what_a_dropped_graph_left),
        TEST(test_unknown_outcome_fails_closed),
        TEST(test_failed_allocation_changes_nothing),
        TEST(test_full_queue_refuses_and_abandoned_logins_are_not_hashed),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
