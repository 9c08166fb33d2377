/* A growing, contiguous array of fixed-width rows, and the ways to sort it. */
#pragma once

#include "store/tree.h"

typedef struct {
    Memory *memory;
    Word *words;
    size_t count;
    size_t width;
    size_t capacity; /* In words, so that the array can be used again for another width. */
} Rows;

typedef Status RowsFn(void *context, Rows *rows);

static inline Rows rows_make(Memory *memory, size_t width) {
    return (Rows){.memory = memory, .width = width};
}
void rows_free(Rows *rows);
/* Empties the array, and keeps its allocation if that is small. */
void rows_reset(Rows *rows, size_t width);

MUST_USE bool rows_reserve(Rows *rows, size_t count);

static inline Word *rows_at(const Rows *rows, size_t index) { return rows->words + index * rows->width; }

/* A new last row for the caller to fill, or NULL when memory runs out. */
static inline Word *rows_add(Rows *rows) {
    if ((rows->count + 1) * rows->width >= rows->capacity && !rows_reserve(rows, rows->count + 1))
        return NULL;
    return rows_at(rows, rows->count++);
}

MUST_USE static inline Status rows_append(Rows *rows, const Word *row) {
    Word *copy = rows_add(rows);
    TRY_ALLOC(copy);
    words_copy(copy, row, rows->width);
    return ENTAIL_OK;
}

static inline bool words_precede(const Word *a, const Word *b, size_t length) {
    size_t i = 0;
    while (i < length && a[i] == b[i]) i++;
    return i < length && a[i] < b[i];
}

/* A binary search of rows that are in word order. */
static inline bool rows_contain(const Rows *sorted, const Word *row) {
    size_t low = 0;
    for (size_t high = sorted->count; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (words_precede(rows_at(sorted, middle), row, sorted->width))
            low = middle + 1;
        else
            high = middle;
    }
    return low < sorted->count && words_equal(rows_at(sorted, low), row, sorted->width);
}

/* Sorts by the first `key_width` columns, compared as words. */
MUST_USE Status rows_sort(Rows *rows, size_t key_width);
/* Sorts by all columns, compared as words, and removes duplicates. */
MUST_USE Status rows_sort_distinct(Rows *rows);
/* A stable sort with the caller's comparison. */
typedef int RowCompareFn(const void *context, const Word *a, const Word *b);
MUST_USE Status rows_sort_by(Rows *rows, RowCompareFn *compare, const void *context);
