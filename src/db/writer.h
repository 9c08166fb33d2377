/* A graph's writer: a queue of write operations, served by one thread at a time. Programs, loads, expiry,
 * ticks of the clock and a leader's commits are all such operations. In each turn the writer takes those that
 * wait, one by one and up to a limit, and commits them as one group:
 *
 *   apply each -> append and sync, once -> update the views -> publish -> finish each -> send deltas
 *
 * Invariants  Nothing of a group can be seen, and no operation is finished, before all of it is durable.
 * Threads     Any thread may call writer_*. Only an operation's `apply` may call group_*. */
#pragma once

#include "base/list.h"
#include "txn/transaction.h"
#include "view/views.h"

typedef struct Graph Graph;
typedef struct WriteOp WriteOp;

/* The state that a turn has reached, none of it durable yet. */
typedef struct {
    Graph *graph;
    Catalog *catalog;
    uint64_t revision;
    List ops;
    bool has_transactions;
    bool is_complete;         /* No operation follows the one that is being applied. */
    LIST(size_t) record_ends; /* In the graph's buffer. */
    Arena arena;
    Changes changes;
} Group;

struct WriteOp {
    /* Its owner fills in these. */

    /* After a failure, the group is as it was. After STATUS_POSTPONED, it is called again in a later turn. */
    Status (*apply)(WriteOp *op, Group *group, Error *err);
    /* `snapshot` is the one that was published, or NULL if there is none. It may free the operation. */
    void (*done)(WriteOp *op, Snapshot *snapshot);
    Arena *arena; /* For `failure`. If NULL, that is the status's usual words. */
    /* Set for a subscribe: `apply` runs once the group is durable, and `done` is called only if it fails. */
    bool after_log;
    bool is_counted; /* Among the database's queued_writes. */
    int64_t queued_us;

    /* The outcome, which the failure of the group's append changes. */
    Status status;
    const char *failure;
    bool logged;
    uint64_t revision;  /* The group's, just after this operation. */
    Snapshot *snapshot; /* `apply` may leave one here, which is released if the append fails. */

    /* Once it has been postponed: when it first and last was, and the views' `rounds` at those times. */
    int64_t first_postponed_us, postponed_us;
    uint64_t first_rounds, rounds;

    size_t changes_end; /* Among the group's. */
    ListLink link;
};

typedef struct {
    pthread_mutex_t lock; /* For all of this. */
    Task turn;
    bool turn_is_scheduled;
    bool turn_is_wanted; /* Even if no operation waits. */
    List queue, after_log, postponed;
    atomic_bool has_postponed;
    atomic_size_t counted; /* Of those in all three. It may be read without the lock. */
    List ended;            /* Subscriptions that are to be freed. */
    WriteOp tick;
    bool tick_is_wanted;
} Writer;

void writer_init(Graph *graph);
/* With `may_serve`, a caller that would only wait takes the turn of an idle writer itself. */
void writer_enqueue(Graph *graph, WriteOp *op, bool may_serve);
/* If the operation still waits and `check` fails, it is finished with that failure, on this thread. `check`
 * is called with the writer locked. An operation that does not wait here is not touched. */
void writer_withdraw(Graph *graph, WriteOp *op, Status (*check)(WriteOp *op, Error *err));
void writer_want_turn(Graph *graph);
void writer_want_tick(Graph *graph);
/* On the writer, for its own tick or the leader's. */
MUST_USE Status writer_take_tick(Graph *graph);
void writer_end_subscription(Graph *graph, Subscription *subscription);

/* The graph as a transaction on `working` and `catalog` sees it, with no derived tables and no limit. */
WriteTarget graph_as_target(Graph *graph, WorkingRoots *working, Catalog *catalog);

/* Each refuses a write that this process may not make now. */
MUST_USE Status group_check_leads(const Group *group, Error *err);
MUST_USE Status group_check_log(const Group *group, Error *err);

/* For Execution.patience, if the operation can be applied more than once. */
uint64_t group_patience(const Group *group, const WriteOp *op);

/* Begins a transaction on the group's state. group_end must follow. */
void group_begin(Group *group, Transaction *transaction, const WriteCaller *caller);
/* After transaction_finish: writes its record, if it changed anything. `origin` comes back in each Change. */
MUST_USE Status group_record(Group *group, WriteOp *op, Transaction *transaction, void *origin, Error *err);
/* Keeps the transaction if it succeeded and has a record, or else rolls it back. Returns `status`. */
Status group_end(Group *group, WriteOp *op, Transaction *transaction, Status status);
/* Fills in and takes a snapshot of the state so far. */
void group_snapshot(Group *group, Snapshot *snapshot);
