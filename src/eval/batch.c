#include "eval/batch.h"

#include "store/cursor.h"

Batch batch_make(Memory *memory, size_t width, bool ranks) {
    return (Batch){.rows = rows_make(memory, width + 1), .ranks = ranks, .limit = BATCH_PIECE_ROWS};
}

Status batch_settle(Batch *batch) {
    Rows *rows = &batch->rows;
    size_t width = rows->width - 1;
    TRY(rows_sort(rows, width));
    size_t kept = 0;
    for (size_t i = 0; i < rows->count;) {
        const Word *row = rows_at(rows, i++);
        Word last = row[width];
        for (; i < rows->count && words_equal(rows_at(rows, i), row, width); i++) {
            Word other = rows_at(rows, i)[width];
            if (!batch->ranks)
                last += other;
            else if (other < last)
                last = other;
        }
        if (last == 0 && !batch->ranks) continue;
        Word *settled = rows_at(rows, kept++);
        words_copy(settled, row, width);
        settled[width] = last;
    }
    rows->count = kept;
    return ENTAIL_OK;
}

Status batch_flush(Batch *batch) {
    TRY(batch_settle(batch));
    if (batch->drain != NULL) {
        TRY(batch->drain(batch->context, &batch->rows));
        batch->rows.count = 0;
    }
    batch->limit = batch->rows.count * 2 + BATCH_PIECE_ROWS;
    return ENTAIL_OK;
}
