/* What an index holds, and in which order. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef enum {
    INDEX_PLAIN,  /* All columns compare as words, which is fastest and serves only equality. */
    INDEX_SORTED, /* The columns from `split` on compare as users see them. */
    /* These two are sorted too, and have a computed word at `split`, the tag. */
    INDEX_OF_SPANS, /* The tag is the length class of the interval that the next two columns span. */
    INDEX_OF_NULLS, /* The tag is null if the last leading column is, and true otherwise. */
} IndexKind;

enum { ORDER_LEADING_MAX = 8, ORDER_COLUMN_LIMIT = 255, COLUMN_TAG = UINT16_MAX };

typedef struct {
    IndexKind kind;
    uint16_t leading[ORDER_LEADING_MAX]; /* The other columns follow in table order. */
    uint32_t count, split;
    uint16_t descending; /* A bit for each leading column. */
    /* It holds only the leading columns, and then a count of the table's rows that have those values. */
    bool narrow;
} IndexShape;

/* A shape in one word. Equal indexes have equal words, 0 is the table's own order, and the top bit is never
 * set. */
typedef uint64_t Order;

/* How many leading columns a shape may have. */
static inline uint32_t order_capacity(uint32_t arity) { return arity < 64 ? ORDER_LEADING_MAX : 6; }
Order order_of(IndexShape shape, uint32_t arity);
IndexShape order_shape(Order order, uint32_t arity);

static inline bool shape_has_tag(const IndexShape *shape) { return shape->kind >= INDEX_OF_SPANS; }
/* Fills in the column at each position of the index's key, and gives their number: at most `arity` + 1. */
uint32_t shape_columns(const IndexShape *shape, uint32_t arity, uint16_t *columns);

static inline bool shape_descends(const IndexShape *shape, uint32_t position) {
    uint32_t nth = position - (shape_has_tag(shape) && position > shape->split);
    return nth < shape->count && (shape->descending >> nth & 1) != 0;
}
