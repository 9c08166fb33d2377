/* What the files of the public API (entail.h) share. */
#pragma once

#include <pthread.h>

#include "base/list.h"
#include "base/map.h"
#include "request/request.h"

struct entail_db {
    Db *db;
    Env *env;
    atomic_size_t handles; /* Sessions and results. */
};

/* The first failure among calls whose statuses need no check. */
typedef struct {
    Status status;
    Error error;
} Failure;

/* The parameters of the next program. */
typedef struct {
    Arena arena;
    LIST(Parameter) list;
    Map by_name;
    Failure failure;
} Bindings;

struct entail_session {
    entail_db *owner;
    Memory *memory;
    Session *session;
    uint32_t timeout_ms;
    Bindings bindings;
    struct OpenLoad *load;
    List subscriptions;
    size_t callbacks; /* That are running, one inside another. */

    pthread_mutex_t cancel_lock; /* For the next three. */
    Request *running;
    bool waiting, wait_cancelled; /* In entail_dispatch. */

    pthread_mutex_t ready_lock; /* For the next two. Taken with a mailbox locked. */
    List ready;
    size_t ready_count;
    int ready_fd; /* An eventfd, or -1 until it is wanted. */
};

/* Both keep the words for entail_last_error, and return `status`. The first passes ENTAIL_OK by, and its
 * `err` may be NULL. */
Status api_report(Status status, const Error *err);
Status api_fail(Status status, const char *format, ...) PRINTF_LIKE(2, 3);

/* entail_open, for any Env. */
MUST_USE Status api_open(const DbOptions *options, entail_db **out);

/* Checks a caller's value, and gives a datum that borrows its bytes. */
MUST_USE Status api_string(const char *text, size_t length, Datum *out, Error *err);
MUST_USE Status api_decimal(const char *digits, Datum *out, Error *err);
MUST_USE Status api_float(double value, Datum *out, Error *err);
MUST_USE Status api_vector(const float *items, size_t count, Datum *out, Error *err);

/* Uses up the bindings. A program with errors is a failure, and is reported. */
MUST_USE Status bindings_parse(entail_session *session, const char *text, Program **out);
void bindings_clear(Bindings *bindings, Memory *memory);

/* A request with the session's deadline. NULL when memory runs out. */
MUST_USE Request *call_new(entail_session *session);
/* Waits for it, within reach of entail_cancel. */
void call_run(entail_session *session, Request *request, void (*start)(Request *request));

/* A request that is done, and what it borrowed. */
typedef struct {
    Request *request;
    Program *program; /* One of this and the next is NULL. */
    Load *load;
    bool writes; /* For good: not as a what-if or a dry run. */
} Finished;

/* Takes over all of `finished`. Reports its failure, or gives its result if `out` is not NULL. */
MUST_USE Status result_take(entail_session *session, Finished finished, entail_result **out);

/* Makes `ready_fd`, which is open, readable. */
void subscriptions_wake(entail_session *session);
void subscriptions_close(entail_session *session);
