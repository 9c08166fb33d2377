/* A connection to Postgres, through libpq, whose waits can be interrupted. libpq is loaded on first use.
 *
 * A failure's status says what might help:
 *
 *   ENTAIL_IO          trying again
 *   ENTAIL_VALIDATION  a change by the user
 *   SOURCE_CHANGED     a new copy of the tables
 *
 * Invariants  No message holds the URL or any part of its password.
 * Threads     One at a time for a connection. */
#pragma once

#include <postgresql/libpq-fe.h>

#include "base/arena.h"
#include "source/lsn.h"

#define SOURCE_CHANGED ENTAIL_PRECONDITION_FAILED

/* clang-format off */
#define LIBPQ_FUNCTIONS(X) \
    X(connectStartParams) X(connectPoll) X(status) X(finish) X(socket) X(errorMessage) X(hostaddr) \
    X(serverVersion) X(setNoticeProcessor) X(conninfoParse) X(conninfoFree) X(sendQuery) X(sendQueryParams) \
    X(consumeInput) X(isBusy) X(getResult) X(resultStatus) X(resultErrorField) X(clear) X(ntuples) \
    X(getvalue) X(getCopyData) X(putCopyData) X(flush) X(freemem) X(getCancel) X(cancel) X(freeCancel)
/* clang-format on */
#define LIBPQ_POINTER(name) __typeof__(PQ##name) *(name);

/* Valid once postgres_connect or postgres_address has succeeded. */
extern struct Libpq { LIBPQ_FUNCTIONS(LIBPQ_POINTER) } pq;

/* When a wait gives up. */
typedef struct {
    Env *env;
    const atomic_bool *stop; /* May be NULL. */
    int64_t deadline_us;     /* 0 is none. */
} WaitLimit;

MUST_USE Status wait_limit_check(const WaitLimit *limit);

/* Start it zeroed, but for `limit`. */
typedef struct {
    WaitLimit limit;
    PGconn *connection;
    PGresult *result; /* Of the last statement. */
    bool is_running;  /* A statement has not been answered. */
    char sqlstate[6]; /* Of the last failure, or empty. */
} Postgres;

/* Checks the URL, and gives its user, host, port and database as a text. */
MUST_USE Status postgres_address(Arena *arena, const char *url, const char **out, Error *err);

/* Also fixes the settings on which the text of a value depends. */
MUST_USE Status postgres_connect(Postgres *postgres, const char *url, bool replication, Error *err);
/* Cancels a statement that is running. It can be connected again. */
void postgres_close(Postgres *postgres);

/* Each runs SQL and keeps its last result, or returns once a COPY has begun. The first takes one statement,
 * whose parameters end with NULL, and does not work on a replication connection. */
MUST_USE Status postgres_query(Postgres *postgres, const char *sql, const char *const *parameters,
                               Error *err);
MUST_USE Status postgres_run(Postgres *postgres, Error *err, const char *format, ...) PRINTF_LIKE(3, 4);

static inline int postgres_rows(const Postgres *postgres) { return pq.ntuples(postgres->result); }
/* Empty for null. It lasts until the next statement. */
static inline const char *postgres_text(const Postgres *postgres, int row, int column) {
    return pq.getvalue(postgres->result, row, column);
}
static inline bool postgres_is_true(const Postgres *postgres, int row, int column) {
    return postgres_text(postgres, row, column)[0] == 't';
}
int64_t postgres_number(const Postgres *postgres, int row, int column);
/* 0 for null. */
Lsn postgres_lsn(const Postgres *postgres, int row, int column);

/* One message of a COPY. `data` is NULL if there is none. */
typedef struct {
    char *data;
    size_t length;
    bool is_end;
} CopyMessage;

/* It does not wait. */
MUST_USE Status postgres_receive(Postgres *postgres, CopyMessage *out, Error *err);
void copy_message_free(CopyMessage *message);
MUST_USE Status postgres_send(Postgres *postgres, Bytes message, Error *err);
/* Waits a short while at most for more to read. */
MUST_USE Status postgres_await(Postgres *postgres);
