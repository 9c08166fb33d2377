/* The output buffer of a join. Each row is a derived head plus one word, which is either its weight (a signed
 * number of derivations) or its rank. */
#pragma once

#include "store/rows.h"

typedef struct Batch Batch;

/* Rows sorted in pieces of this size stay in the cache, and a cancel never waits long for a sort. */
enum { BATCH_PIECE_ROWS = 16384 };

struct Batch {
    Rows rows;
    bool ranks; /* Equal rows keep the least rank, in place of the sum of their weights. */
    size_t limit;
    /* If set, gets the unsorted rows first, and removes those that it has handled. */
    RowsFn *intercept;
    /* If set, gets the consolidated rows whenever the batch is full. The batch is then emptied. */
    RowsFn *drain;
    void *context;
};

Batch batch_make(Memory *memory, size_t width, bool ranks);
static inline void batch_free(Batch *batch) { rows_free(&batch->rows); }

/* The callback runs after each `every` rows, provided that it removes them all. */
void batch_intercept(Batch *batch, RowsFn *intercept, void *context, size_t every);

/* Merges equal rows of a sorted array, and drops those whose weights sum to zero. */
void rows_consolidate(Rows *rows, bool ranks);
/* Sorts the rows and merges equal ones. */
MUST_USE Status batch_consolidate(Batch *batch);
/* Runs `intercept`, consolidates what is left, and passes it to `drain` if that is set. */
MUST_USE Status batch_flush(Batch *batch);
/* Room for a row, to be filled before the next call. */
MUST_USE static inline Status batch_add(Batch *batch, Word **row) {
    if (batch->rows.count >= batch->limit) TRY(batch_flush(batch));
    TRY_ALLOC(*row = rows_add(&batch->rows));
    return ENTAIL_OK;
}
