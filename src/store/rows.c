#include "store/rows.h"

#include "base/pool.h"
#include "store/cursor.h"

enum { KEPT_WORDS = 512, ROWS_BETWEEN_YIELDS = 1024, INSERTION_SORT_ROWS = 24, LOCAL_SCRATCH_WORDS = 512 };

void rows_free(Rows *rows) {
    if (rows->words != NULL) memory_free(rows->memory, rows->words, rows->capacity * sizeof(Word));
    rows->words = NULL;
    rows->count = rows->capacity = 0;
}

void rows_reset(Rows *rows, size_t width) {
    if (rows->capacity > KEPT_WORDS) rows_free(rows);
    rows->count = 0;
    rows->width = width;
}

bool rows_reserve(Rows *rows, size_t count) {
    size_t wanted = count * rows->width + 1; /* Rows of no columns have an address too. */
    return wanted <= rows->capacity || memory_grow(rows->memory, (void *)&rows->words, &rows->capacity,
                                                   rows->count * rows->width, wanted, sizeof(Word));
}

typedef struct {
    size_t width, key_width;
    Word *scratch; /* As large as the rows. */
} Sort;

static inline bool comes_before(const Word *a, const Word *b, size_t column, size_t key_width) {
    for (; column < key_width; column++)
        if (a[column] != b[column]) return a[column] < b[column];
    return false;
}

static void insertion_sort(const Sort *sort, Word *words, size_t count, size_t column) {
    size_t width = sort->width;
    for (Word *row = words + width; row < words + count * width; row += width) {
        if (!comes_before(row, row - width, column, sort->key_width)) continue;
        words_copy(sort->scratch, row, width);
        Word *hole = row;
        do {
            words_copy(hole, hole - width, width);
            hole -= width;
        } while (hole > words && comes_before(sort->scratch, hole - width, column, sort->key_width));
        words_copy(hole, sort->scratch, width);
    }
}

/* Partitions the rows by the highest `bits` of `varying`, and sets `ends` to where each partition ends. */
static void distribute(const Sort *sort, Word *words, size_t count, size_t column, Word varying,
                       unsigned bits, size_t *ends) {
    size_t width = sort->width;
    unsigned top = 64U - (unsigned)__builtin_clzll(varying);
    unsigned shift = top > bits ? top - bits : 0;
    size_t mask = ((size_t)1 << bits) - 1;
    memset(ends, 0, (mask + 1) * sizeof *ends);
    for (size_t i = 0; i < count; i++) ends[(words[i * width + column] >> shift) & mask]++;
    for (size_t digit = 0, start = 0; digit <= mask; digit++) {
        size_t size = ends[digit];
        ends[digit] = start;
        start += size;
    }
    for (const Word *row = words; row < words + count * width; row += width)
        words_copy(sort->scratch + ends[(row[column] >> shift) & mask]++ * width, row, width);
    memcpy(words, sort->scratch, count * width * sizeof(Word));
}

/* Radix sort from the most significant bit that varies. The rows agree before `column`. It calls itself for
 * all runs but the longest, so its depth is at most the logarithm of `count`. */
static void radix_sort(const Sort *sort, Word *words, size_t count, size_t column) {
    size_t width = sort->width;
    while (column < sort->key_width && count > INSERTION_SORT_ROWS) {
        if (count > ROWS_BETWEEN_YIELDS) pool_yield();
        Word varying = 0;
        for (size_t i = 1; i < count; i++) varying |= words[i * width + column] ^ words[column];
        if (varying == 0) {
            column++;
            continue;
        }
        size_t ends[256];
        unsigned bits = count < 128 ? 5 : 8;
        distribute(sort, words, count, column, varying, bits, ends);
        size_t longest_start = 0;
        size_t longest = 0;
        for (size_t digit = 0, start = 0; digit < (size_t)1 << bits; start = ends[digit++]) {
            size_t run_start = start;
            size_t run = ends[digit] - start;
            if (run > longest) {
                run_start = longest_start;
                run = longest;
                longest_start = start;
                longest = ends[digit] - start;
            }
            if (run > 1) radix_sort(sort, words + run_start * width, run, column);
        }
        words += longest_start * width;
        count = longest;
    }
    if (column < sort->key_width) insertion_sort(sort, words, count, column);
}

Status rows_sort(Rows *rows, size_t key_width) {
    ASSERT(key_width <= rows->width);
    size_t sorted = 1;
    while (sorted < rows->count &&
           !comes_before(rows_at(rows, sorted), rows_at(rows, sorted - 1), 0, key_width))
        sorted++;
    if (sorted >= rows->count) return ENTAIL_OK;

    Word local[LOCAL_SCRATCH_WORDS];
    size_t size = rows->count * rows->width * sizeof(Word);
    Sort sort = {rows->width, key_width, size <= sizeof local ? local : memory_alloc(rows->memory, size)};
    TRY_ALLOC(sort.scratch);
    radix_sort(&sort, rows->words, rows->count, 0);
    if (sort.scratch != local) memory_free(rows->memory, sort.scratch, size);
    return ENTAIL_OK;
}

Status rows_sort_distinct(Rows *rows) {
    TRY(rows_sort(rows, rows->width));
    size_t kept = 0;
    for (size_t i = 0; i < rows->count; i++)
        if (kept == 0 || !words_equal(rows_at(rows, i), rows_at(rows, kept - 1), rows->width))
            words_copy(rows_at(rows, kept++), rows_at(rows, i), rows->width);
    rows->count = kept;
    return ENTAIL_OK;
}

Status rows_sort_by(Rows *rows, RowCompareFn *compare, const void *context) {
    if (rows->count < 2) return ENTAIL_OK;
    Rows merged FREED_BY(rows_free) = rows_make(rows->memory, rows->width);
    TRY_ALLOC(rows_reserve(&merged, rows->count));
    merged.count = rows->count;
    for (size_t run = 1; run < rows->count; run *= 2) {
        pool_yield();
        for (size_t start = 0; start < rows->count; start += 2 * run) {
            size_t middle = start + run < rows->count ? start + run : rows->count;
            size_t end = middle + run < rows->count ? middle + run : rows->count;
            for (size_t left = start, right = middle, to = start; to < end; to++) {
                bool take_left = right == end || (left < middle && compare(context, rows_at(rows, left),
                                                                           rows_at(rows, right)) <= 0);
                words_copy(rows_at(&merged, to), rows_at(rows, take_left ? left++ : right++), rows->width);
            }
        }
        Rows swapped = *rows;
        *rows = merged;
        merged = swapped;
    }
    return ENTAIL_OK;
}
