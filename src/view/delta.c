#include "view/delta.h"

Delta *delta_hold(Delta *delta) {
    if (delta != NULL) atomic_fetch_add_explicit(&delta->holders, 1, memory_order_relaxed);
    return delta;
}

void delta_release(Delta *delta) {
    if (delta != NULL && atomic_fetch_sub(&delta->holders, 1) == 1)
        memory_free(delta->memory, delta, delta->size);
}

static size_t total_bytes(const Bytes *rows, size_t count) {
    size_t bytes = 0;
    for (size_t i = 0; i < count; i++) bytes += rows[i].length;
    return bytes;
}

static EncodedRows copy_rows(const Bytes *rows, size_t count, Bytes *copies, char *text) {
    EncodedRows texts = {copies, count, 0};
    for (size_t i = 0; i < count; i++) {
        copies[i] = (Bytes){memcpy(text + texts.bytes, rows[i].data, rows[i].length), rows[i].length};
        texts.bytes += rows[i].length;
    }
    return texts;
}

Status delta_make(Memory *memory, const Bytes *inserted, size_t inserted_count, const Bytes *retracted,
                  size_t retracted_count, Delta **out) {
    size_t count = inserted_count + retracted_count;
    size_t size = sizeof(Delta) + count * sizeof(Bytes) + total_bytes(inserted, inserted_count) +
                  total_bytes(retracted, retracted_count);
    Delta *delta = memory_alloc(memory, size);
    TRY_ALLOC(delta);
    Bytes *rows = (Bytes *)(delta + 1);
    char *text = (char *)(rows + count);
    *delta = (Delta){.inserted = copy_rows(inserted, inserted_count, rows, text),
                     .memory = memory,
                     .size = size,
                     .holders = 1};
    delta->retracted =
        copy_rows(retracted, retracted_count, rows + inserted_count, text + delta->inserted.bytes);
    *out = delta;
    return ENTAIL_OK;
}

/* Gives the rows of a list that another lacks. */
typedef struct {
    const EncodedRows *rows, *undone;
    size_t at, undone_at;
} Survivors;

static const Bytes *peek_survivor(Survivors *survivors) {
    while (survivors->at < survivors->rows->count) {
        const Bytes *row = &survivors->rows->rows[survivors->at];
        int order = survivors->undone_at < survivors->undone->count
                        ? bytes_compare(*row, survivors->undone->rows[survivors->undone_at])
                        : -1;
        if (order < 0) return row;
        survivors->at += order == 0;
        survivors->undone_at++;
    }
    return NULL;
}

static size_t merge_survivors(Survivors a, Survivors b, Bytes *out) {
    for (size_t count = 0;; count++) {
        const Bytes *left = peek_survivor(&a);
        const Bytes *right = peek_survivor(&b);
        if (left == NULL && right == NULL) return count;
        bool take_left = right == NULL || (left != NULL && bytes_compare(*left, *right) < 0);
        out[count] = take_left ? *left : *right;
        (take_left ? &a : &b)->at++;
    }
}

Status delta_combine(Delta *first, Delta *second, Delta **out) {
    *out = NULL;
    if (first == NULL || second == NULL) {
        *out = delta_hold(first != NULL ? first : second);
        return ENTAIL_OK;
    }
    size_t size = (delta_rows(first) + delta_rows(second)) * sizeof(Bytes);
    Bytes *rows = memory_alloc(first->memory, size);
    TRY_ALLOC(rows);
    size_t inserted = merge_survivors((Survivors){&first->inserted, &second->retracted, 0, 0},
                                      (Survivors){&second->inserted, &first->retracted, 0, 0}, rows);
    size_t retracted =
        merge_survivors((Survivors){&first->retracted, &second->inserted, 0, 0},
                        (Survivors){&second->retracted, &first->inserted, 0, 0}, rows + inserted);
    Status status = inserted + retracted == 0
                        ? ENTAIL_OK
                        : delta_make(first->memory, rows, inserted, rows + inserted, retracted, out);
    memory_free(first->memory, rows, size);
    return status;
}
