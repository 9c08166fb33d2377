#include "source/postgres.h"

#include <poll.h>
#include <stdio.h>
#include <stdlib.h>

#include "lang/text.h"
#include "net/ip.h"
#include "pack/library.h"

enum { WAIT_SLICE_MS = 50, CONNECT_SECS = 30 };

#define SYMBOL(name) {"PQ" #name, (void *)&pq.name},

struct Libpq pq;
static const Symbol SYMBOLS[] = {LIBPQ_FUNCTIONS(SYMBOL)};
static Library libpq = {"libpq.so.5", "libpq5", SYMBOLS, .symbol_count = COUNT_OF(SYMBOLS)};

/* A role or a database may have other defaults for any of these. */
static const char SETTINGS[] =
    "SET client_encoding = 'UTF8'; SET DateStyle = 'ISO, YMD'; SET TimeZone = 'UTC';"
    "SET IntervalStyle = 'iso_8601'; SET extra_float_digits = 3; SET bytea_output = 'hex';"
    "SET search_path = pg_catalog; SET standard_conforming_strings = on; SET row_security = off;"
    "SET default_transaction_isolation = 'read committed'; SET jit = off;"
    "SELECT set_config(name, '0', false) FROM pg_settings WHERE name IN ('statement_timeout', 'lock_timeout',"
    " 'idle_in_transaction_session_timeout', 'idle_session_timeout', 'transaction_timeout')";

Status wait_limit_check(const WaitLimit *limit) {
    if (limit->stop != NULL && atomic_load(limit->stop)) return ENTAIL_CANCELLED;
    bool is_late = limit->deadline_us != 0 && limit->env->monotonic_us(limit->env) >= limit->deadline_us;
    return is_late ? ENTAIL_DEADLINE_EXCEEDED : ENTAIL_OK;
}

static bool is_ready(const Postgres *postgres, short events) {
    return poll(&(struct pollfd){pq.socket(postgres->connection), events, 0}, 1, WAIT_SLICE_MS) > 0;
}

Status postgres_await(Postgres *postgres) {
    (void)is_ready(postgres, POLLIN);
    return wait_limit_check(&postgres->limit);
}

/* The message may have several lines. Until the encoding is set, it is in the server's own. */
static Status fail_with_message(Error *err, Status status, const char *message) {
    error_set(err, status, "Postgres: %.*s", (int)strcspn(message, "\n"), message);
    for (const char *bad; (bad = find_invalid_utf8(bytes_of(err->message))) != NULL;)
        err->message[bad - err->message] = '?';
    return status;
}

static Status fail_with_connection(const Postgres *postgres, Error *err) {
    return fail_with_message(err, ENTAIL_IO, pq.errorMessage(postgres->connection));
}

static const char *option_value(const PQconninfoOption *options, const char *keyword) {
    while (options->keyword != NULL && strcmp(options->keyword, keyword) != 0) options++;
    return options->keyword != NULL && options->val != NULL ? options->val : "";
}

/* A '@' or a '/' in a password would put the rest of it into the host or the database, which messages show.
 */
static bool splits_password(const char *url) {
    if (!bytes_start_with(bytes_of(url), "postgres://") && !bytes_start_with(bytes_of(url), "postgresql://"))
        return false;
    const char *rest = strstr(url, "://") + 3;
    rest += strcspn(rest, "@/");
    return strchr(rest + (*rest == '@'), '@') != NULL;
}

/* libpq's own message would quote the text. */
static Status parse_url(const char *url, PQconninfoOption **out, Error *err) {
    TRY(library_load(&libpq, err));
    *out = splits_password(url) ? NULL : pq.conninfoParse(url, NULL);
    if (*out != NULL) return ENTAIL_OK;
    error_set(err, ENTAIL_VALIDATION,
              "That is no URL of Postgres, such as postgres://user:password@host:5432/database. In a "
              "user or a password, write @ as %%40, / as %%2F and %% as %%25");
    return ENTAIL_VALIDATION;
}

Status postgres_address(Arena *arena, const char *url, const char **out, Error *err) {
    PQconninfoOption *options = NULL;
    TRY(parse_url(url, &options, err));
    const char *user = option_value(options, "user"), *port = option_value(options, "port");
    *out =
        arena_printf(arena, "%s%s%s%s%s/%s", user, user[0] != '\0' ? "@" : "", option_value(options, "host"),
                     port[0] != '\0' ? ":" : "", port, option_value(options, "dbname"));
    pq.conninfoFree(options);
    return *out != NULL ? ENTAIL_OK : ENTAIL_NO_MEMORY;
}

/* By default libpq checks no certificate, and goes on in plain text if it is told to. */
static Status check_encryption(const Postgres *postgres, Error *err) {
    Ip address;
    if (!ip_parse(bytes_of(pq.hostaddr(postgres->connection)), &address) || !ip_is_public(&address))
        return ENTAIL_OK;
    return error_set(
        err, ENTAIL_VALIDATION,
        "Postgres is on the internet, so the URL must say how to encrypt: add ?sslmode=verify-full");
}

static Status finish_connecting(Postgres *postgres, bool names_encryption, Error *err) {
    Env *env = postgres->limit.env;
    int64_t until_us = env->monotonic_us(env) + CONNECT_SECS * INT64_C(1000000);
    for (PostgresPollingStatusType wanted = PGRES_POLLING_WRITING; wanted != PGRES_POLLING_OK;) {
        if (pq.status(postgres->connection) == CONNECTION_BAD) return fail_with_connection(postgres, err);
        if (!names_encryption) TRY(check_encryption(postgres, err));
        TRY(wait_limit_check(&postgres->limit));
        if (env->monotonic_us(env) > until_us)
            return error_set(err, ENTAIL_IO, "Postgres has not answered for %d s", CONNECT_SECS);
        if (is_ready(postgres, wanted == PGRES_POLLING_READING ? POLLIN : POLLOUT))
            wanted = pq.connectPoll(postgres->connection);
    }
    return ENTAIL_OK;
}

static void ignore_notice(void *context, const char *message) {
    (void)context;
    (void)message;
}

Status postgres_connect(Postgres *postgres, const char *url, bool replication, Error *err) {
    /* The URL overrides those that come before it. */
    static const char *const KEYWORDS[] = {
        "application_name",     "keepalives_idle", "keepalives_interval", "tcp_user_timeout",
        "target_session_attrs", "dbname",          "replication",         NULL};
    const char *const values[] = {
        "entail", "5", "2", "15000", "primary", url, replication ? "database" : "false", NULL};
    PQconninfoOption *options = NULL;
    TRY(parse_url(url, &options, err));
    bool names_encryption = option_value(options, "sslmode")[0] != '\0';
    pq.conninfoFree(options);
    TRY_ALLOC(postgres->connection = pq.connectStartParams(KEYWORDS, values, true));
    pq.setNoticeProcessor(postgres->connection, ignore_notice, NULL);
    TRY(finish_connecting(postgres, names_encryption, err));
    return postgres_run(postgres, err, "%s", SETTINGS);
}

static void keep_result(Postgres *postgres, PGresult *result) {
    pq.clear(postgres->result);
    postgres->result = result;
}

/* A backend that waits for a lock does not notice that its client has gone. */
void postgres_close(Postgres *postgres) {
    if (postgres->connection == NULL) return;
    PGcancel *cancel = postgres->is_running ? pq.getCancel(postgres->connection) : NULL;
    char ignored[256];
    if (cancel != NULL) (void)pq.cancel(cancel, ignored, sizeof ignored);
    pq.freeCancel(cancel);
    keep_result(postgres, NULL);
    pq.finish(postgres->connection);
    *postgres = (Postgres){.limit = postgres->limit};
}

static Status fail_with_result(Postgres *postgres, Error *err) {
    const char *state = pq.resultErrorField(postgres->result, PG_DIAG_SQLSTATE);
    const char *message = pq.resultErrorField(postgres->result, PG_DIAG_MESSAGE_PRIMARY);
    if (state == NULL || message == NULL) return fail_with_connection(postgres, err);
    (void)snprintf(postgres->sqlstate, sizeof postgres->sqlstate, "%s", state);
    /* The classes of bad data, and of missing objects and rights. */
    bool needs_user = strncmp(state, "22", 2) == 0 || strncmp(state, "42", 2) == 0;
    return fail_with_message(err, needs_user ? ENTAIL_VALIDATION : ENTAIL_IO, message);
}

static Status await_result(Postgres *postgres, Error *err) {
    while (pq.isBusy(postgres->connection)) {
        TRY(postgres_await(postgres));
        if (!pq.consumeInput(postgres->connection)) return fail_with_connection(postgres, err);
    }
    return ENTAIL_OK;
}

static Status collect_results(Postgres *postgres, Error *err) {
    Status status = ENTAIL_OK;
    postgres->is_running = true;
    postgres->sqlstate[0] = '\0';
    for (;;) {
        TRY(await_result(postgres, err));
        PGresult *result = pq.getResult(postgres->connection);
        if (result == NULL) break;
        keep_result(postgres, result);
        ExecStatusType kind = pq.resultStatus(result);
        if (kind == PGRES_COPY_OUT || kind == PGRES_COPY_BOTH) break;
        if (kind == PGRES_FATAL_ERROR && status == ENTAIL_OK) status = fail_with_result(postgres, err);
    }
    postgres->is_running = false;
    return status;
}

Status postgres_query(Postgres *postgres, const char *sql, const char *const *parameters, Error *err) {
    int count = 0;
    while (parameters[count] != NULL) count++;
    if (!pq.sendQueryParams(postgres->connection, sql, count, NULL, parameters, NULL, NULL, 0))
        return fail_with_connection(postgres, err);
    return collect_results(postgres, err);
}

Status postgres_run(Postgres *postgres, Error *err, const char *format, ...) {
    char *sql = NULL;
    va_list arguments;
    va_start(arguments, format);
    int length = vasprintf(&sql, format, arguments);
    va_end(arguments);
    TRY_ALLOC(length >= 0);
    bool is_sent = pq.sendQuery(postgres->connection, sql);
    free(sql);
    return is_sent ? collect_results(postgres, err) : fail_with_connection(postgres, err);
}

int64_t postgres_number(const Postgres *postgres, int row, int column) {
    return strtoll(postgres_text(postgres, row, column), NULL, 10);
}

Lsn postgres_lsn(const Postgres *postgres, int row, int column) {
    Lsn lsn = 0;
    (void)lsn_parse(bytes_of(postgres_text(postgres, row, column)), &lsn);
    return lsn;
}

Status postgres_receive(Postgres *postgres, CopyMessage *out, Error *err) {
    *out = (CopyMessage){0};
    int length = pq.getCopyData(postgres->connection, &out->data, true);
    if (length == 0)
        length = pq.consumeInput(postgres->connection)
                     ? pq.getCopyData(postgres->connection, &out->data, true)
                     : -2;
    if (length < -1) return fail_with_connection(postgres, err);
    out->is_end = length == -1;
    out->length = out->is_end ? 0 : (size_t)length;
    return out->is_end ? collect_results(postgres, err) : ENTAIL_OK;
}

void copy_message_free(CopyMessage *message) { pq.freemem(message->data); }

Status postgres_send(Postgres *postgres, Bytes message, Error *err) {
    bool is_sent = pq.putCopyData(postgres->connection, message.data, (int)message.length) == 1 &&
                   pq.flush(postgres->connection) == 0;
    return is_sent ? ENTAIL_OK : fail_with_connection(postgres, err);
}
