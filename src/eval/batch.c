#include "eval/batch.h"

Batch batch_make(Memory *memory, size_t width, bool ranks) {
    return (Batch){.rows = rows_make(memory, width + 1), .ranks = ranks, .limit = BATCH_PIECE_ROWS};
}

void batch_intercept(Batch *batch, RowsFn *intercept, void *context, size_t every) {
    batch->intercept = intercept;
    batch->context = context;
    batch->limit = every;
}

void rows_consolidate(Rows *rows, bool ranks) {
    size_t width = rows->width - 1;
    size_t kept = 0;
    for (size_t i = 0; i < rows->count;) {
        const Word *row = rows_at(rows, i++);
        Word last = row[width];
        for (; i < rows->count && words_equal(rows_at(rows, i), row, width); i++) {
            Word other = rows_at(rows, i)[width];
            if (!ranks)
                last += other;
            else if (other < last)
                last = other;
        }
        if (last == 0 && !ranks) continue;
        Word *settled = rows_at(rows, kept++);
        if (settled != row) words_copy(settled, row, width);
        settled[width] = last;
    }
    rows->count = kept;
}

Status batch_consolidate(Batch *batch) {
    TRY(rows_sort(&batch->rows, batch->rows.width - 1));
    rows_consolidate(&batch->rows, batch->ranks);
    return ENTAIL_OK;
}

Status batch_flush(Batch *batch) {
    if (batch->intercept != NULL) TRY(batch->intercept(batch->context, &batch->rows));
    if (batch->rows.count == 0) return ENTAIL_OK;
    TRY(batch_consolidate(batch));
    if (batch->drain != NULL) {
        TRY(batch->drain(batch->context, &batch->rows));
        batch->rows.count = 0;
    }
    batch->limit = batch->rows.count * 2 + BATCH_PIECE_ROWS;
    return ENTAIL_OK;
}
