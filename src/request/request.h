/* Sessions, and the requests that run in them.
 *
 * Ownership   A request borrows what its caller fills in until it is freed, and keeps its session alive.
 * Threads     Any. Requests of one session may overlap only if all are reads or programs of nothing but
 *             queries; any other must run alone. */
#pragma once

#include "base/buffer.h"
#include "db/db.h"
#include "eval/profile.h"
#include "lang/parse.h"
#include "value/value.h"
#include "view/mailbox.h"

struct Catalog;
typedef struct Session Session;
typedef struct Load Load;

/* `graph` NULL is the default one. `origin` comes back in each Change that the session causes, even after it
 * has closed. It does not wait, unless auto_create_graphs makes the graph. */
MUST_USE Status session_open(Db *db, const char *graph, void *origin, Session **out, Error *err);
MUST_USE Status session_open_internal(Db *db, Session **out, Error *err);
/* Requests that are running go on; cancel them to stop them. Accepts NULL. */
void session_close(Session *session);
/* The current graph. Not to be called while a request that may switch it runs. */
const char *session_graph(const Session *session);

/* Encodes the session's graph, schemas, rules and perhaps facts, for a request that is being forwarded. */
void session_export(const Session *session, bool with_facts, Buffer *out);
/* Makes the session like the one that was exported. ENTAIL_NOT_FOUND if that graph has been dropped. No
 * request of the session runs. */
MUST_USE Status session_import(Session *session, Bytes exported, Error *err);

/* The rows of one query, or the messages of a program as the one column "message". */
typedef struct {
    const char *const *columns;
    size_t column_count;
    const Value *values; /* row_count rows of column_count values; NULL if the next is used. */
    const Bytes *messages;
    size_t row_count;
    uint64_t total_count;
    bool truncated;        /* By the query's own limit, or by max_result_rows. */
    bool capped;           /* max_result_rows cut rows that the query asked for. */
    const bool *ephemeral; /* Whether each row needs session data; NULL if that is not known. */
    /* For a subscription, in place of `values`: its answer as inserted rows, or NULL if it is empty. */
    Delta *first;
    const bool *decimals; /* Whether each column may hold them, where `values` cannot tell; or NULL. */
} Answer;

/* A cell of an answer that is not a subscription's. */
static inline Datum answer_cell(const Answer *answer, size_t row, size_t column) {
    if (answer->values == NULL) return datum_string(answer->messages[row]);
    return value_datum(answer->values[row * answer->column_count + column]);
}

typedef struct {
    size_t index;
    Status status;
    const char *message;
} StatementError;

typedef struct {
    size_t index;
    const char *kind; /* "insert", "delete" or "update". */
    uint64_t inserted, deleted;
} StatementCounts;

/* Lasts until the request is freed, and pins a snapshot until then. */
typedef struct {
    /* If not ENTAIL_OK, the whole request failed, and only these four fields are valid. */
    Status status;
    const char *message;
    size_t failed_query; /* Of a read or a subscription; SIZE_MAX if the failure is no one query's. */

    uint64_t failed_row; /* Of an insert or a load, from 1; 0 if the failure is no one row's. */

    Answer *answers; /* One for a program; one for each query of a read or a subscription. */
    size_t answer_count;
    LIST(StatementError) errors;
    LIST(StatementCounts) statements;
    Names warnings;
    LIST(const char *) session_sources; /* The relations whose session facts or rules took part. */
    /* Of a what-if: the relations for its commit's precondition. None: the whole graph. */
    LIST(const char *) scope;
    bool has_revision;
    uint64_t revision;
    bool replayed;              /* An earlier request with its idempotency key made the writes. */
    const char *switched_graph; /* Or NULL. */
    Bytes proof_trees;          /* A JSON array; empty unless a proof was made. */
    Profile profile;

    Subscription *subscription; /* The caller's to end, whether or not it still wants it. */
} Reply;

/* The writes commit only if nothing in scope changed after `revision`. */
typedef struct {
    bool given;
    uint64_t revision;
    const char *const *relations; /* None: the whole graph. */
    size_t relation_count;
    bool of_definitions; /* No relations then means no rows, and not the whole graph. */
} Precondition;

/* A precondition on definitions lets `.rel drop` be one of its writes. */
static inline bool program_is_transaction(const Program *program, const Precondition *precondition) {
    return program_has_writes(program) || (precondition->of_definitions && program->count > 0 &&
                                           program->statements->kind == COMMAND_REL_DROP);
}

/* The names that a caller gives a relation's columns. */
typedef struct {
    const char *relation;
    Names names;
} ExpectedColumns;

/* Of programs that write and have one key, only the first to commit is applied. Both texts are digests. */
typedef struct {
    const char *key; /* NULL if there is none. */
    const char
        *fingerprint; /* Of the request. A later one that has the key and another of these is refused. */
} Idempotency;

typedef struct Request Request;

/* The caller fills in what it needs; the rest starts zeroed. */
struct Request {
    const Program *program;          /* For request_execute. It has no parse errors. */
    const Statement *const *queries; /* For request_read and request_subscribe. */
    size_t query_count;
    Load *load;          /* For request_load (request/load.h). */
    int64_t deadline_us; /* On the Env's monotonic clock; 0 is none. */
    Precondition precondition;
    Idempotency idempotency;
    /* The request fails if a stored schema has one of these names in another position. */
    const ExpectedColumns *expected_columns;
    size_t expected_columns_count;
    /* The caller may know only the rows that its queries match. A relation that is missing or has another
     * arity is then empty, with no error or warning, and rows are sorted, since their stored order tells of
     * other rows. */
    bool restricted;
    bool times_rules;  /* For the reply's profile. */
    const void *payer; /* If not NULL, all requests that name it have one share of the threads. */
    size_t max_bytes;  /* If not 0, it takes the place of the database's max_query_bytes. */
    /* The statements were put together by the server, and no user wrote them as a program. `.rel drop` may
     * then join a transaction, a precondition may name unknown relations, and no answer is capped. */
    bool composed;

    /* For a restricted caller: whether it may ask a query, now that its columns are known. Called on any
     * thread. */
    bool (*may_read)(Request *request, const struct Catalog *catalog, const Statement *query);
    /* The same for a write. */
    bool (*may_write)(void *context, const struct Catalog *catalog, const Statement *write);
    /* For a caller that is no admin: which graphs listings show. Called on any thread. */
    bool (*may_see_graph)(Request *request, const char *graph);
    /* Called after the program made or dropped a graph and before it goes on, on a thread that may wait for
     * requests that write. */
    void (*graph_changed)(Request *request, const char *graph, bool created);

    /* Called once, on any thread, perhaps before the call that started the request returns. A reply of many
     * rows comes on a thread that may take its time; with few, it must be quick. It may free the request. */
    void (*done)(Request *request);
    void *context;

    /* For request_subscribe: the mailbox has something. Called on the graph's writer with the mailbox locked,
     * so it must only signal. Not called before the first mailbox_take that gives PUSH_NONE. */
    void (*wake)(void *wake_context);
    void *wake_context;

    Reply reply;
};

/* NULL when memory runs out. */
MUST_USE Request *request_new(Session *session);
/* Not while it runs. Accepts NULL. */
void request_free(Request *request);

/* None of the next three blocks: cheap reads finish on the calling thread, and all else on the database's. */

/* Runs a program. Commands about users, keys, grants and subscriptions are the caller's, and are refused. */
void request_execute(Request *request);
/* Answers the queries from one snapshot of the persistent data, and names its revision. */
void request_read(Request *request);
/* As a read, and then keeps the answers up to date as one group. It stays on the graph that it began on. */
void request_subscribe(Request *request);
/* Starts it with one of the three above and waits, in place of `done`. Not for the threads that call `done`,
 * `wake` or a listener. */
void request_wait(Request *request, void (*start)(Request *request));

/* True if the request will fail and apply nothing; false if it is done or has begun to commit. It may be
 * called at any time before request_free. */
bool request_cancel(Request *request);
/* Ends the request at once if it waits in a queue and is past its deadline or max_wait_ms, or cancelled. The
 * database has no timer for that, so a caller that does not use request_wait calls this when the time has
 * come, and now and then until the request is done. Like request_cancel, it may call `done`. */
void request_end_if_overdue(Request *request);

/* After a read that succeeded: the catalog (catalog/catalog.h) of its snapshot. It lasts as long as the
 * reply. */
const struct Catalog *request_catalog(Request *request);

/* Once this returns, `wake` is not running and is never called again. It does not wait for the writer. */
void subscription_end(Subscription *subscription);
