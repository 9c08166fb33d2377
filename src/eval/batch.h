/* Where a join puts the heads that it derives. Each row ends in one more word: its weight, which is a signed
 * number of derivations, or its rank. */
#pragma once

#include "store/rows.h"

typedef struct Batch Batch;
typedef Status RowsFn(void *context, Rows *rows);

/* Rows sorted in pieces of this size stay in the cache, and a cancel never waits long for a sort. */
enum { BATCH_PIECE_ROWS = 16384 };

struct Batch {
    Rows rows;
    bool ranks; /* Equal rows keep the least rank, in place of the sum of their weights. */
    size_t limit;
    /* If set, sees the rows first, as they came, and removes those that it has dealt with. */
    RowsFn *sift;
    /* If set, takes the rows, settled, whenever there is a piece of them; the batch is emptied afterwards. */
    RowsFn *drain;
    void *context;
};

Batch batch_make(Memory *memory, size_t width, bool ranks);
static inline void batch_free(Batch *batch) { rows_free(&batch->rows); }

/* It sees them `every` so many, as long as it removes them all. */
void batch_sift_by(Batch *batch, RowsFn *sift, void *context, size_t every);

/* Merges sorted rows that are equal, and drops those that weigh nothing. */
void rows_combine(Rows *rows, bool ranks);
/* Sorts and combines. */
MUST_USE Status batch_settle(Batch *batch);
/* Sifts, settles, and drains if it can. */
MUST_USE Status batch_flush(Batch *batch);
/* Room for a row, to be filled before the next call. */
MUST_USE static inline Status batch_add(Batch *batch, Word **row) {
    if (batch->rows.count >= batch->limit) TRY(batch_flush(batch));
    TRY_ALLOC(*row = rows_add(&batch->rows));
    return ENTAIL_OK;
}
