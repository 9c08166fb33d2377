/* The thread that follows one source. It makes one attempt after another, and each begins from what the graph
 * has stored:
 *
 *   connect -> check the set-up -> describe the tables -> copy them, if the slot cannot be trusted -> stream
 *
 * So a restart, a new leader and a broken connection all take the same path.
 *
 * Threads     The owner starts and stops it. Any thread may read its progress. */
#pragma once

#include "source/probe.h"
#include "source/schema.h"
#include "source/sources.h"

typedef struct {
    SourceState state;
    Error detail;           /* What it is doing, or why it cannot. */
    int64_t retained_bytes; /* Of Postgres's log, for its slot. */
    uint64_t copies;        /* In this process. */
} WorkerProgress;

typedef struct {
    Graph *graph; /* Borrowed. */
    char name[SOURCE_NAME_BYTES_MAX + 1];
    const SourcesListener *listener;

    pthread_t thread;
    bool has_thread;
    atomic_bool stop, has_ended;
    int wake_fd;
    atomic_bool is_awaited; /* A request waits for its position to move. */

    /* All that Postgres had committed by this time, on our monotonic clock, has been applied. */
    atomic_int_least64_t current_as_of_us;
    pthread_mutex_t lock; /* For `progress`. */
    WorkerProgress progress;

    Error copy_reason; /* The thread's. Not empty if the stream cannot go on from the stored position. */
} Worker;

/* Its first three fields are filled in, and the rest is zeroed. */
MUST_USE Status worker_init(Worker *worker);
/* Also stops it. */
void worker_free(Worker *worker);

MUST_USE Status worker_start(Worker *worker);
/* It ends soon, and sets `has_ended`. If its graph was dropped, it drops its slot first. */
void worker_interrupt(Worker *worker);
/* Interrupts it if it runs, and waits for that. */
void worker_stop(Worker *worker);
/* Has it store its position as soon as that moves. */
void worker_hurry(Worker *worker);
WorkerProgress worker_progress(Worker *worker);

/* The rest is for the worker's own thread. */

void worker_report(Worker *worker, SourceState state, const char *format, ...) PRINTF_LIKE(3, 4);

typedef struct {
    Worker *worker;
    Arena arena;
    SourceDefinition source;
    Lsn position; /* The stored one. */
    Postgres sql, replication;
    SourceTables tables;
    SchemaPlan schema;
    int64_t fingerprint;
    bool has_followed; /* It got as far as being up to date. */
} Attempt;

static inline int64_t attempt_now_us(const Attempt *attempt) { return db_now_us(attempt->worker->graph->db); }
/* SOURCE_CHANGED if the tables are no longer as they were described. */
MUST_USE Status attempt_probe(Attempt *attempt, const TransactionIds *transactions, ProbeResult *out,
                              Error *err);

/* copy.c: makes the slot, which does not exist, and commits its snapshot of the tables. */
MUST_USE Status copy_tables(Attempt *attempt, const char *lineage, Error *err);
/* stream.c: returns only with a failure. */
MUST_USE Status stream_follow(Attempt *attempt, Error *err);
