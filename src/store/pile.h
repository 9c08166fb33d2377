/* Many rows, in small chunks. Unlike a flat array it never moves a row as it grows, and it can be sorted into
 * a tree with next to no extra memory, since it gives chunks back as fast as the tree takes nodes. */
#pragma once

#include "store/rows.h"

typedef struct {
    Memory *memory;
    size_t width, count;
    unsigned shift; /* A chunk has 2^shift rows. */
    LIST(Word *) chunks;
} Pile;

Pile pile_make(Memory *memory, size_t width);
/* It can be used again. */
void pile_free(Pile *pile);

static inline Word *pile_at(const Pile *pile, size_t index) {
    return pile->chunks.items[index >> pile->shift] +
           (index & (((size_t)1 << pile->shift) - 1)) * pile->width;
}

MUST_USE bool pile_add_chunk(Pile *pile);

/* A new last row for the caller to fill, or NULL when memory runs out. */
static inline Word *pile_add(Pile *pile) {
    if (pile->count >> pile->shift == pile->chunks.count && !pile_add_chunk(pile)) return NULL;
    return pile_at(pile, pile->count++);
}

/* Adds the first `width` words of each row. */
MUST_USE Status pile_add_all(Pile *pile, const Rows *rows);

typedef struct {
    size_t key_width;
    /* Gets the rows in rising pieces that fit the cache, and may change a piece. Rows with one key are in one
     * piece, unless there are too many of them. */
    Status (*take)(void *context, Rows *piece);
    /* Hears of the rows that were moved meanwhile, and may stop the sort. */
    Status (*pace)(void *context, size_t rows);
    void *context;
} Drain;

/* Leaves the pile empty, also after a failure. */
MUST_USE Status pile_drain_sorted(Pile *pile, const Drain *drain);
