/* Entail: a live rules engine, as a library. Link with `pkg-config --cflags --libs entail`.
 *
 * Growth      A program built against one release runs with every later one. All types are opaque. Later
 *             releases may add functions, options, flags, and members to each enum.
 * Errors      A call that can fail returns a status, and leaves its words for entail_last_error(). A call
 *             that fails sets its `out` to NULL. Running out of memory is a status like any other.
 * Ownership   The library copies what it keeps of its arguments. What it hands out is freed only by the
 *             function named for that, which accepts NULL. No other pointer may be NULL unless its function
 *             says so. All text is UTF-8.
 * Threads     A database serves any number of threads. Each other handle is for one thread at a time, and a
 *             subscription counts as part of its session; entail_cancel is the exception. Callbacks of
 *             subscriptions run only on the thread that asks for them. The library's own threads take no
 *             signals. No function may be called from a signal handler, and no handle crosses a fork(). */
#ifndef ENTAIL_H
#define ENTAIL_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define ENTAIL_VERSION "0.1.0"

#ifdef __cplusplus
extern "C" {
#endif
#pragma GCC visibility push(default)

/* The outcome of a call. The numbers never change; later versions may add more. */
typedef enum entail_status {
    ENTAIL_OK = 0,
    ENTAIL_INVALID_REQUEST = 1,     /* The call is malformed, whatever its program says. */
    ENTAIL_VALIDATION = 2,          /* Bad syntax, an unsafe rule, a bad value or a size limit. */
    ENTAIL_NOT_FOUND = 3,           /* No such graph, relation or rule. */
    ENTAIL_CONFLICT = 4,            /* It exists already, or is in use. */
    ENTAIL_UNSUPPORTED = 5,         /* Not available, or not in this place. */
    ENTAIL_ACCESS_DENIED = 6,       /* The caller lacks the right. */
    ENTAIL_DEADLINE_EXCEEDED = 7,   /* Stopped by its deadline; nothing was applied. */
    ENTAIL_CANCELLED = 8,           /* Stopped by its caller; nothing was applied. */
    ENTAIL_PRECONDITION_FAILED = 9, /* Something in scope changed after the expected revision. */
    ENTAIL_RESOURCE_EXHAUSTED = 10, /* Past a limit on rows, graphs or subscriptions. */
    ENTAIL_NO_MEMORY = 11,          /* Past a memory limit, or the system has none left. */
    ENTAIL_NO_SPACE = 12,           /* The disk is full; nothing was applied. */
    ENTAIL_OVERLOADED = 13,         /* A queue is full; try again later. */
    ENTAIL_OUTCOME_UNKNOWN = 14,    /* The commit failed part-way and may survive a restart. */
    ENTAIL_READ_ONLY = 15,          /* Writes are refused until a restart has recovered. */
    ENTAIL_IO = 16,                 /* A file call failed; nothing was applied. */
    ENTAIL_CORRUPT = 17,            /* Stored data is damaged or not understood. */
    ENTAIL_INTERNAL = 18,           /* A fault of ours. */
    ENTAIL_UNANSWERED = 19          /* The program's writes were committed, and then its query failed. */
} entail_status;

typedef struct entail_options entail_options;
typedef struct entail_db entail_db;
typedef struct entail_session entail_session;
typedef struct entail_result entail_result;
typedef struct entail_rows entail_rows;
typedef struct entail_subscription entail_subscription;
typedef struct entail_event entail_event;

/* The version of the library that is running, which may be later than ENTAIL_VERSION. */
const char *entail_version(void);
/* The words for this thread's latest failure. They last until its next one. */
const char *entail_last_error(void);

/* ---- Databases ---- */

entail_status entail_options_new(entail_options **out);
void entail_options_free(entail_options *options);
/* Sets an option such as "durability_mode" or "max_query_memory_bytes"; docs/embedding.md lists them. An
 * unknown name is ENTAIL_NOT_FOUND. */
entail_status entail_options_set(entail_options *options, const char *name, const char *value);
/* For what an operator must know, such as a failed checkpoint. It may be called on any thread, on several at
 * once, from entail_open until entail_close returns. It must be quick, and must not call the library. */
void entail_options_on_warning(entail_options *options, void (*callback)(void *context, const char *message),
                               void *context);

/* Opens the data directory, making it if need be, or with NULL a database in memory. The format is the
 * server's, and one database or server at a time may use a directory. `options` may be NULL. */
entail_status entail_open(const char *directory, const entail_options *options, entail_db **out);
/* While any session is open or any result is not freed, it gives ENTAIL_CONFLICT and does nothing. */
entail_status entail_close(entail_db *db);

/* ---- Sessions ---- */

/* A session is what a connection is to the server: it has a current graph, session facts and subscriptions.
 * `graph` NULL is the default one. Sessions are cheap; give each thread its own. */
entail_status entail_session_open(entail_db *db, const char *graph, entail_session **out);
/* Ends its subscriptions and drops its load. Its results stay valid. Inside one of its callbacks it gives
 * ENTAIL_CONFLICT and does nothing. */
entail_status entail_session_close(entail_session *session);
/* The time allowed to each later entail_execute, entail_subscribe and entail_load_commit. At first it is 0,
 * for no limit. */
void entail_set_timeout(entail_session *session, uint32_t timeout_ms);

/* Stops the session's entail_execute, entail_subscribe or entail_load_commit, or the wait of its
 * entail_dispatch. It is for any thread, as long as the session is open. If true, that call gives
 * ENTAIL_CANCELLED and applies nothing. If false, there was no such call, or it had begun to commit. */
bool entail_cancel(entail_session *session);

/* ---- Programs ---- */

/* Each gives `$name` a value, which is never read as syntax, for the session's next entail_execute or
 * entail_subscribe. That call uses up the values, whatever its outcome. If one of these fails, so does that
 * call, so their statuses need no check. Leave the $ out of `name`. Floats must be finite. */
entail_status entail_bind_null(entail_session *session, const char *name);
entail_status entail_bind_bool(entail_session *session, const char *name, bool value);
entail_status entail_bind_int(entail_session *session, const char *name, int64_t value);
entail_status entail_bind_float(entail_session *session, const char *name, double value);
/* `digits` is a JSON number, such as "10.50". It is exact wherever it meets a decimal. */
entail_status entail_bind_decimal(entail_session *session, const char *name, const char *digits);
entail_status entail_bind_string(entail_session *session, const char *name, const char *text, size_t length);
entail_status entail_bind_vector(entail_session *session, const char *name, const float *items, size_t count);

/* As the `length` of a string that ends at its first zero byte. */
#define ENTAIL_TERMINATED SIZE_MAX

/* Runs a program of IQL, and waits until its writes are committed and its last query is answered. If any
 * statement fails, the status is that of the first. A program that writes is one transaction, and a
 * failure other than ENTAIL_UNANSWERED and ENTAIL_OUTCOME_UNKNOWN has applied none of it. `out` may be
 * NULL. */
entail_status entail_execute(entail_session *session, const char *program, entail_result **out);

/* A result keeps one version of the graph in memory, so free it soon. What it hands out lasts until then. */
void entail_result_free(entail_result *result);
/* The answer of the last query or, with no query, the program's messages in the one column "message". */
entail_rows *entail_result_rows(entail_result *result);
/* How many rows the answer has before `limit` and the option max_result_rows. */
uint64_t entail_result_total_count(const entail_result *result);
/* After a write, that of the state in which its changes are visible. Otherwise it may be 0. */
uint64_t entail_result_revision(const entail_result *result);
/* The stored facts that really changed, over all statements. */
uint64_t entail_result_inserted(const entail_result *result);
uint64_t entail_result_deleted(const entail_result *result);
/* Likely mistakes in the program, from 0. NULL past the last. */
const char *entail_result_warning(const entail_result *result, size_t index);
/* The trees of .why or .why_not as a JSON array, or NULL. */
const char *entail_result_proofs(const entail_result *result);

/* ---- Rows ---- */

typedef enum entail_type {
    ENTAIL_NULL = 0,
    ENTAIL_BOOL = 1,
    ENTAIL_INT = 2, /* Timestamps too, as milliseconds since 1970. */
    ENTAIL_FLOAT = 3,
    ENTAIL_STRING = 4,
    ENTAIL_VECTOR = 5,
    ENTAIL_QVECTOR = 6,
    ENTAIL_DECIMAL = 7
} entail_type;

uint64_t entail_rows_count(const entail_rows *rows);
size_t entail_rows_column_count(const entail_rows *rows);
/* Columns count from 0. NULL past the last. */
const char *entail_rows_column_name(const entail_rows *rows, size_t column);
/* Moves to the next row, at first to the first. False after the last; it cannot fail. */
bool entail_rows_next(entail_rows *rows);

/* The cells of the current row. With no such row or column, the type is ENTAIL_NULL. A cell of another type
 * than is asked for gives false, 0 or NULL, except that entail_rows_float converts any number, and entail_rows_string gives a decimal's digits. Pointers last
 * until the next entail_rows_next. A string may hold zeros, and has one after it. `length` and `count` may be
 * NULL. */
entail_type entail_rows_type(const entail_rows *rows, size_t column);
bool entail_rows_bool(const entail_rows *rows, size_t column);
int64_t entail_rows_int(const entail_rows *rows, size_t column);
double entail_rows_float(const entail_rows *rows, size_t column);
const char *entail_rows_string(const entail_rows *rows, size_t column, size_t *length);
const float *entail_rows_vector(const entail_rows *rows, size_t column, size_t *count);
const int8_t *entail_rows_qvector(const entail_rows *rows, size_t column, size_t *count);

/* ---- Bulk insert ---- */

/* The relation ends with just the load's rows, and only the difference is committed. */
#define ENTAIL_LOAD_REPLACE 1u
/* All is checked and counted, and nothing is committed. */
#define ENTAIL_LOAD_DRY_RUN 2u

/* Begins to stage rows for one relation of the current graph. They are one commit, however many. A session
 * has one load at a time, which lasts until it is committed or aborted. `flags` is 0, or some of the
 * above. */
entail_status entail_load_begin(entail_session *session, const char *relation, uint32_t flags);
/* Each adds a cell to the row, and entail_load_end_row ends it. After a failure, all of these and
 * entail_load_commit fail in the same way, so only the last needs a check. */
entail_status entail_load_null(entail_session *session);
entail_status entail_load_bool(entail_session *session, bool value);
entail_status entail_load_int(entail_session *session, int64_t value);
entail_status entail_load_float(entail_session *session, double value);
entail_status entail_load_decimal(entail_session *session, const char *digits);
entail_status entail_load_string(entail_session *session, const char *text, size_t length);
entail_status entail_load_vector(entail_session *session, const float *items, size_t count);
entail_status entail_load_end_row(entail_session *session);
/* Applies all rows or none, and ends the load either way. `declarations` are the relation's schema, key and
 * expiry as IQL, and join the transaction before the rows. It and `out` may be NULL. */
entail_status entail_load_commit(entail_session *session, const char *declarations, entail_result **out);
/* Does nothing if there is no load. */
void entail_load_abort(entail_session *session);

/* ---- Subscriptions ---- */

typedef enum entail_event_kind {
    ENTAIL_EVENT_SNAPSHOT = 1, /* The first answer, perhaps empty, as inserted rows. */
    ENTAIL_EVENT_DELTA = 2,    /* The rows that entered and left since the last snapshot or delta. */
    ENTAIL_EVENT_ERROR = 3,    /* The answer is stale for now. A later delta brings it up to date. */
    ENTAIL_EVENT_RESET = 4     /* The rows are void, and no event follows. Unsubscribe. */
} entail_event_kind;

/* The event, and what it hands out, last for the call. The callback may use its session: execute, subscribe,
 * and end any subscription, its own too. It must return, and not throw or longjmp. */
typedef void entail_callback(void *context, entail_event *event);

/* Watches one query, such as "?low(Item, N)", over the stored facts of the current graph. The callback gets
 * the snapshot before this returns, and after `*out` is set; all later events come from entail_dispatch.
 * `out` may be NULL, for a subscription that ends with its session. */
entail_status entail_subscribe(entail_session *session, const char *query, entail_callback *callback,
                               void *context, entail_subscription **out);
/* For how many milliseconds, rounded up, the rows that its callback has been given have lacked a commit; 0 if
 * they are current. They lack one while a delta waits for entail_dispatch, while the view catches up in the
 * background, and from an error until it has passed. After a reset it is UINT64_MAX. */
uint64_t entail_subscription_lag_ms(entail_subscription *subscription);
/* Frees it. Its callback is not called again. */
void entail_unsubscribe(entail_subscription *subscription);

/* Waits until a subscription of the session has an event, and calls back once for each that has. It gives
 * ENTAIL_DEADLINE_EXCEEDED if there is none within `timeout_ms`, where 0 does not wait and a negative number
 * waits for ever. A delta may come a moment after its write has returned. Changes that wait are combined into
 * one net delta, so a session that is slow to dispatch holds up no writer. Not for use inside a callback. */
entail_status entail_dispatch(entail_session *session, int32_t timeout_ms);
/* For an event loop: a descriptor that is readable whenever entail_dispatch has an event, and at times when
 * it has none. Only poll it. It lasts as long as the session. */
entail_status entail_dispatch_fd(entail_session *session, int *out);

entail_event_kind entail_event_get_kind(const entail_event *event);
/* Of a snapshot or a delta: the answer is now exact at this revision. Otherwise 0. */
uint64_t entail_event_revision(const entail_event *event);
/* Never NULL. The values are those that a query gives, NaN and the infinities included. */
entail_rows *entail_event_inserted(entail_event *event);
entail_rows *entail_event_retracted(entail_event *event);
/* The cause of an error or a reset. Otherwise ENTAIL_OK and "". */
entail_status entail_event_status(const entail_event *event);
const char *entail_event_message(const entail_event *event);

#pragma GCC visibility pop
#ifdef __cplusplus
}
#endif

#endif
