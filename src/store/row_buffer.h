/* Many rows, in small chunks. Unlike a flat array it never moves a row as it grows, and it can be sorted into
 * a tree with next to no extra memory, since it gives chunks back as fast as the tree takes nodes. */
#pragma once

#include "store/rows.h"

typedef struct {
    Memory *memory;
    size_t width, count;
    unsigned shift; /* A chunk has 2^shift rows. */
    LIST(Word *) chunks;
} RowBuffer;

RowBuffer row_buffer_make(Memory *memory, size_t width);
/* It can be used again. */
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
    /* Gets the rows in rising pieces that fit the cache, and may change a piece. Rows with one key are in one
     * piece, unless there are too many of them. */
    Status (*take)(void *context, Rows *piece);
    /* Hears of the rows that were moved meanwhile, and may stop the sort. */
    Status (*pace)(void *context, size_t rows);
    void *context;
} Drain;

/* Leaves the row buffer empty, also after a failure. */
MUST_USE Status row_buffer_drain_sorted(RowBuffer *buffer, const Drain *drain);
