/* A large array of rows, stored in small chunks. Rows never move as it grows. Sorting it into a tree takes
 * almost no extra memory, because it frees chunks as fast as the tree allocates nodes. */
#pragma once

#include "store/rows.h"

typedef struct {
    Memory *memory;
    size_t width, count;
    unsigned shift; /* A chunk has 2^shift rows. */
    LIST(Word *) chunks;
} RowBuffer;

RowBuffer row_buffer_make(Memory *memory, size_t width);
/* Leaves the buffer empty and ready for use. */
void row_buffer_free(RowBuffer *buffer);

static inline Word *row_buffer_at(const RowBuffer *buffer, size_t index) {
    return buffer->chunks.items[index >> buffer->shift] +
           (index & (((size_t)1 << buffer->shift) - 1)) * buffer->width;
}

MUST_USE bool row_buffer_add_chunk(RowBuffer *buffer);

/* A new last row for the caller to fill, or NULL when memory runs out. */
static inline Word *row_buffer_add(RowBuffer *buffer) {
    if (buffer->count >> buffer->shift == buffer->chunks.count && !row_buffer_add_chunk(buffer)) return NULL;
    return row_buffer_at(buffer, buffer->count++);
}

/* Adds the first `width` words of each row. */
MUST_USE Status row_buffer_add_all(RowBuffer *buffer, const Rows *rows);

typedef struct {
    size_t key_width;
    /* Receives the sorted rows in pieces that fit the CPU cache, and may modify them. Rows with equal keys
     * come in one piece, unless there are too many of them. */
    RowsFn *take;
    void *context;
    /* Is told how many rows the sort has just moved, and may stop it by failing. */
    Status (*progress)(void *context, size_t rows);
    void *progress_context;
} SortedSink;

/* Sorts the rows by radix partitioning and passes them to the sink. It always leaves the buffer empty. */
MUST_USE Status row_buffer_drain_sorted(RowBuffer *buffer, const SortedSink *sink);
