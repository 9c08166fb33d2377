/* Rows on their way from Postgres into one commit: a copy of all the tables, or the changes of some whole
 * transactions. They are converted and interned as they arrive, and count toward the memory of requests. The
 * writer frees them as it stores them, so a large batch does not need room for its rows twice.
 *
 * Invariants  The source's position is stored in the same commit, and only if it was still `from`.
 * Threads     The source's, except between batch_start and batch_await. */
#pragma once

#include "source/worker.h"
#include "store/row_buffer.h"

/* The first word of a change. The row follows. */
typedef enum {
    ROW_INSERT,
    ROW_OLD_KEY, /* Of the update that follows. Only its key's columns count, as for a delete. */
    ROW_UPDATE,
    ROW_DELETE,
    ROW_TRUNCATE,
} RowOperation;

/* In an update, for a large value that Postgres has not sent again. No real value has this word. */
#define VALUE_UNCHANGED (VALUE_TRUE + 1)

typedef struct {
    SourceWrite write;
    const Worker *worker;
    SchemaPlan *schema;
    const SourceDefinition *copied; /* For a copy, the definition that is stored with it. Otherwise NULL. */
    Lsn from, to;
    RowBuffer *rows; /* One for each table. */
    uint64_t count;
    bool adds;
    Snapshot *pin; /* Keeps the values from being collected before they are stored. */
    Buffer scratch;

    /* Strings are interned several at a time, so that their cache misses overlap. Until then they lie here,
     * one after another. */
    Buffer texts;
    struct {
        size_t length;
        Word *cell;
    } waiting[INTERN_ALL_MAX];
    size_t waiting_count;
} Batch;

/* It borrows the attempt. Free it even after a failure. */
MUST_USE Status batch_init(Batch *batch, Attempt *attempt, const SourceDefinition *copied);
/* Waits for it if it has started. Accepts one that is zeroed. */
void batch_free(Batch *batch);

/* A new row of the nth table, all null, for the caller to fill. NULL when memory runs out. */
Word *batch_add(Batch *batch, size_t table, RowOperation operation);
/* Fills the cell by the time the batch starts. A failure names the table and the column. */
MUST_USE Status batch_convert(Batch *batch, const SourceTable *table, const SourceColumn *column, Bytes text,
                              Word *out, Error *err);

MUST_USE Status batch_start(Batch *batch, Lsn from, Lsn to);
/* Waits for the commit, and leaves the batch empty. SOURCE_CHANGED if a change did not fit the stored rows.
 */
MUST_USE Status batch_await(Batch *batch, Error *err);

/* batch_apply.c */
WriteSteps batch_apply;
