/* A transaction that a source gives to its graph's writer.
 *
 * Threads     One starts it and finishes it. `steps` runs on the writer. */
#pragma once

#include <semaphore.h>

#include "db/graph.h"
#include "txn/mirror.h"

typedef struct SourceWrite SourceWrite;
typedef Status WriteSteps(void *context, Transaction *transaction, Error *err);

struct SourceWrite {
    /* The caller fills in these, and zeroes the rest. */
    Graph *graph; /* Borrowed. */
    WriteSteps *steps;
    void *context;
    bool is_trial;      /* Nothing is committed. */
    bool may_serve;     /* As for writer_enqueue. */
    const int *wake_fd; /* An eventfd that is signalled at the end, or NULL. */

    bool is_started; /* And not yet finished. */
    atomic_bool has_ended;
    WriteOp op;
    Arena arena;
    sem_t ended;
};

void source_write_start(SourceWrite *write);
/* Waits for it, which takes no time once `has_ended`. It can then be started again. */
MUST_USE Status source_write_finish(SourceWrite *write, Error *err);
/* Both in one. */
MUST_USE Status source_write(SourceWrite write, Error *err);

/* For `steps`: runs declarations and commands. Free `*program` only after the transaction. */
MUST_USE Status source_declare(Transaction *transaction, Bytes text, Program **program, Error *err);
