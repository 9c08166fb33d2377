/* The internal state of a request. Only this folder includes it. */
#pragma once

#include <semaphore.h>

#include "catalog/lint.h"
#include "db/graph.h"
#include "eval/query/laggard.h"
#include "eval/query/solve.h"
#include "request/request.h"
#include "store/rows.h"
#include "txn/receipts.h"

/* Reference-counted: its owner and each of its requests hold one reference. */
struct Session {
    Db *db;
    Graph *graph;
    void *origin;
    atomic_size_t holders;
    Overlay overlay;
    size_t counted_facts, counted_rules; /* What it has added to the database's totals. */
};

/* Only an open request can be cancelled, and only one of cancelling and committing wins. */
typedef enum { PHASE_OPEN, PHASE_CANCELLED, PHASE_COMMITTED } Phase;

typedef struct Run Run;
typedef struct GraphProfile GraphProfile;

struct Run {
    Request request;
    Db *db;
    Session *session;
    Graph *graph; /* A reference to the session's current graph. */
    _Atomic Phase phase;
    atomic_bool cancelled;
    _Atomic(Graph *) subscribing_to;
    /* Where it may be waiting, for other threads that would take it out. */
    _Atomic(Graph *) queued_on;
    atomic_bool is_read_in_pool;
    Graph *first_graph; /* Held once it has switched to another, so that `queued_on` stays valid. */
    Arena arena;        /* For the reply. */
    Memory scratch;     /* For evaluation, within the limits of a query. */
    void (*start)(Request *request);
    Task task;
    WriteOp op; /* A queued read also records its start in `queued_us`. */
    IndexWaiter index_waiter;
    sem_t *waiter; /* Not NULL while a thread blocks in request_wait. */

    /* The state of a running program. */
    LIST(Bytes) messages;
    Answer answer;
    Overlay local;
    size_t next_statement;
    bool may_wait; /* It is on a thread that may block. */
    bool writes; /* It is one transaction. Otherwise the writer gets only the command at `next_statement`. */
    size_t query_index; /* SIZE_MAX if it has none. */
    Findings findings;
    StatementError first_error; /* Reserved, so that a failed statement is reported even with no memory. */
    Program *made_query;        /* The query that `.rel r` or `.rule r` expands to. */

    /* The state of its transaction. */
    size_t failed_index;    /* The statement at fault, or SIZE_MAX for the whole request. */
    size_t messages_before; /* A rollback discards the messages after these. */
    LIST(SolvedBody) solved;
    Receipt receipt; /* If it has an idempotency key. In a replay, the note has what is still to be said. */

    Snapshot *load_pin; /* Keeps the values of a load from being collected before they are stored. */
    Laggards laggards;  /* For a query that must read `snapshot`, and no later one. */
    Snapshot *snapshot;
    Rows *rows; /* One for each answer. */
    size_t row_lists;
    Subscriber subscriber;
    GraphProfile *profile; /* In the arena. */
};

static inline Run *run_of(Request *request) { return CONTAINER_OF(request, Run, request); }

/* The most rows that a reply may have; 0 is any number. */
static inline size_t reply_row_cap(const Run *run) {
    return run->graph->internal || run->request.composed ? 0 : run->db->options.max_result_rows;
}

/* Threads are shared among graphs, and then among sessions. */
static inline Payer run_payer(const Run *run) {
    return (Payer){run->graph, run->request.payer != NULL ? run->request.payer : run->session};
}

static inline Solver run_solver(Run *run, Scope *scope, const Source *source, Execution *exec) {
    return (Solver){&run->graph->store, source, scope_rulebook(scope), .exec = exec};
}

/* session.c */

void session_release(Session *session);
/* Updates the database's totals after the overlay has changed. */
void session_recount(Session *session);
/* Takes over the caller's reference to the graph. */
void session_switch(Session *session, Graph *graph);
/* The graph that a session may use under this name, held. With `may_create` it may wait for the log. */
MUST_USE Status session_find_graph(Db *db, const char *name, void *origin, bool may_create, Graph **out,
                                   Error *err);

/* request.c */

/* False if its graph has to be loaded first. `start` is then called again, on another thread, or it fails. */
MUST_USE bool run_begin(Run *run, void (*start)(Request *request));
/* Makes the request impossible to cancel. False if it was cancelled first. */
bool run_commit(Run *run);
/* Whether it is past its deadline, or cancelled, or its graph is gone. */
MUST_USE Status run_check(const Run *run, Error *err);
/* Call it once as the request leaves a queue. Like run_check, but it also fails if the wait was too long. */
MUST_USE Status run_check_wait(Run *run, Error *err);
void run_execution(Run *run, Execution *exec);
/* Both end the request by calling its `done`. */
void run_finish(Run *run);
void run_fail(Run *run, Status status, const char *message);
/* Queues it for the graph's writer, or fails it if too many wait. */
void run_on_writer(Run *run, Status (*apply)(WriteOp *op, Group *group, Error *err),
                   void (*done)(WriteOp *op, Snapshot *snapshot));
/* Queues it for the reader pool. False if the queue is full. `exec` begins with run_check_wait, and if
 * that is going to fail, may be called on any thread. */
MUST_USE bool run_on_reader(Run *run, void (*exec)(Task *task));
#define TOO_MANY_QUERIES "Too many queries are waiting (interactive.max_queued). Try again later."
/* The text, in the reply's arena. It never fails: with no memory it gives the status's usual words. */
const char *run_message(Run *run, Status status, const Error *err);
/* Adds a row to the messages, cut to the length of an error message. */
MUST_USE Status run_say(Run *run, const char *format, ...) PRINTF_LIKE(2, 3);
/* Adds a row of any length. The text is in the run's arena, or NULL if memory ran out. */
MUST_USE Status run_say_text(Run *run, const char *text);

/* write.c */

/* The run as the caller of a transaction. */
WriteCaller run_as_caller(Run *run);
/* Executes these statements of its program, says what each did, and finishes the transaction. */
MUST_USE Status run_writes(Run *run, Transaction *transaction, size_t first, size_t end, Error *err);
/* For an operation's `apply`: runs `steps` as one transaction of the group, and with `keep` commits it. */
MUST_USE Status run_transaction(Run *run, Group *group,
                                Status (*steps)(Run *run, Transaction *transaction, Error *err), bool keep,
                                Error *err);
/* For an operation's `done`: puts the outcome into the reply. */
void run_take_outcome(Run *run);
/* Queues the program's writes, or the one command at `next_statement`; program_after_writer follows. */
void program_write(Run *run);

void run_forget_solved(Run *run);

/* messages.c: says what a write did. */
MUST_USE Status say_effect(Run *run, const Statement *statement, size_t index, const Effect *effect);

/* idempotency.c */

/* At the start of a transaction. Sets the reply's `replayed` if the writes were made before. */
MUST_USE Status idempotency_check(Run *run, Transaction *transaction, Error *err);
/* In place of running a write again, says what it did then. */
MUST_USE Status idempotency_replay(Run *run, const Statement *statement, size_t index);
/* After the last statement: has the transaction keep a receipt. */
MUST_USE Status idempotency_keep(Run *run, Transaction *transaction);

/* precondition.c */
MUST_USE Status check_precondition(const Group *group, Run *run, Error *err);
/* Before a transaction, with no `query`; or for one of the request's queries. */
MUST_USE Status check_expected_columns(const Run *run, const Catalog *catalog, const Statement *query,
                                       Error *err);

/* lint.c */

/* A query, or a session's rule that is a program by itself. */
MUST_USE Status lint_alone(Run *run, Scope *scope, const Statement *statement, Error *err);
/* A session's schema, against the stored one and the clauses that derive its relation. */
MUST_USE Status lint_session_schema(Run *run, Scope *scope, const Statement *schema, Error *err);
/* A session's fact or rule that may have just made its name known. */
MUST_USE Status lint_session_name(Run *run, Scope *scope, const Statement *statement, Error *err);
/* The session rules and facts of a program of several statements, once all of those have run. `*at_fault`
 * gets the index of one that fails. */
MUST_USE Status lint_session_data(Run *run, const Catalog *catalog, size_t *at_fault, Error *err);

/* program.c */

void program_after_writer(Run *run);
/* Notes a statement's failure, in the form that suits the program's length. */
void program_note_failure(Run *run, size_t index, Status status, const char *message);
void program_finish(Run *run);
/* Runs session data or a query. It changes only the program's overlay, unless it stands alone. */
MUST_USE Status run_local_statement(Run *run, const Catalog *catalog, size_t index, Error *err);

/* query.c */

/* Answers a read or a program's last query on `snapshot`, or the newest, and finishes the request. */
void query_answer(Run *run);
/* Finishes a read or a program, given the status of its query or other `statement`. */
void query_conclude(Run *run, size_t statement, Status status, Error *err);
/* Cuts the rows to the query's page and the reply's cap, and makes them the answer's rows. */
MUST_USE Status query_page(Run *run, const Statement *query, const PageRequest *page, bool always_sorted,
                           Rows *rows, Execution *exec, Answer *answer);
/* Replaces the query by its resolution (catalog/scope.h), if the caller may read that. */
MUST_USE Status query_resolve(Run *run, const Scope *scope, bool is_watched, const Statement **query,
                              Error *err);
/* Checks a resolved query, names the answer's columns, and lints it (catalog/lint.h). */
MUST_USE Status query_describe(Run *run, Scope *scope, const Statement *query, Answer *answer, Error *err);

/* proofs.c */

/* Whether the program's query is a proof. */
bool run_proves(const Run *run);
/* On `snapshot`. In a program that writes, the rows stay the messages. */
MUST_USE Status proof_answer(Run *run, Execution *exec, Error *err);

/* inventory.c: answers .catalog, on `snapshot`. */

MUST_USE Status inventory_answer(Run *run, Execution *exec);

/* whatif.c: runs the whole program, and finishes the request. */

void whatif_answer(Run *run);

/* provenance.c */

/* Fills in `answer->ephemeral` if it can. It fails only with STATUS_OVER_BUDGET, when the work belongs on
 * another thread, and leaves the work fit for nothing else. */
MUST_USE Status provenance_find(Run *run, const Statement *query, Execution *exec, Answer *answer);

/* commands.c */

MUST_USE Status run_command(Run *run, const Statement *command, Error *err);

/* listings.c: commands that only describe. */

MUST_USE Status list_graphs(Run *run);
MUST_USE Status list_relations(Run *run, const Snapshot *snapshot);
MUST_USE Status list_types(Run *run, const Catalog *catalog);
MUST_USE Status list_rules(Run *run, const Catalog *catalog);
MUST_USE Status list_clauses(Run *run, const Catalog *catalog, const char *name, Error *err);
MUST_USE Status list_session(Run *run);
MUST_USE Status list_status(Run *run);
MUST_USE Status list_backup(Run *run);
/* .key, .expire and .strict, with no arguments. */
MUST_USE Status list_settings(Run *run, const Catalog *catalog, StatementKind kind);
MUST_USE Status describe_indexes(Run *run, const Snapshot *snapshot, const Statement *command, Error *err);

/* profile.c */

/* Ends the request. */
void profile_answer(Run *run);
