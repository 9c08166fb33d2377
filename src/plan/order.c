/* An Order has a field for each leading column, lowest first: the column's number plus 1, and a bit for its
 * direction. Its top byte has the rest of the shape. */
#include "plan/order.h"

#include "base/status.h"

enum { SPLIT_SHIFT = 56, NARROW_SHIFT = 60, KIND_SHIFT = 61 };

static unsigned field_bits(uint32_t arity) { return SPLIT_SHIFT / order_capacity(arity); }

static bool is_among(const uint16_t *columns, size_t count, uint32_t column) {
    for (size_t i = 0; i < count; i++)
        if (columns[i] == column) return true;
    return false;
}

/* Whether the last leading column would stand in its place anyway. */
static bool ends_needlessly(const IndexShape *shape) {
    if (shape->count == 0 || shape->narrow || shape_has_tag(shape)) return false;
    uint32_t last = shape->count - 1;
    uint32_t lowest_left = 0;
    while (is_among(shape->leading, last, lowest_left)) lowest_left++;
    return shape->leading[last] == lowest_left && !shape_descends(shape, last);
}

Order order_of(IndexShape shape, uint32_t arity) {
    ASSERT(shape.count <= order_capacity(arity));
    while (ends_needlessly(&shape)) shape.count--;
    Order order = (Order)shape.kind << KIND_SHIFT | (Order)shape.narrow << NARROW_SHIFT;
    if (shape.kind != INDEX_PLAIN) order |= (Order)shape.split << SPLIT_SHIFT;
    for (uint32_t i = 0; i < shape.count; i++)
        order |= (Order)((shape.leading[i] + 1U) << 1 | (shape.descending >> i & 1U))
                 << (field_bits(arity) * i);
    return order;
}

IndexShape order_shape(Order order, uint32_t arity) {
    IndexShape shape = {.kind = (IndexKind)(order >> KIND_SHIFT),
                        .split = order >> SPLIT_SHIFT & 0xF,
                        .narrow = (order >> NARROW_SHIFT & 1) != 0};
    if (shape.kind == INDEX_PLAIN) shape.split = arity;
    unsigned bits = field_bits(arity);
    for (Order fields = order & (((Order)1 << SPLIT_SHIFT) - 1); fields != 0; fields >>= bits) {
        shape.descending |= (uint16_t)((fields & 1) << shape.count);
        shape.leading[shape.count++] = (uint16_t)(((fields & ((1U << bits) - 1)) >> 1) - 1);
    }
    return shape;
}

uint32_t shape_columns(const IndexShape *shape, uint32_t arity, uint16_t *columns) {
    uint32_t width = 0;
    for (uint32_t i = 0; i < shape->count; i++) {
        if (shape_has_tag(shape) && i == shape->split) columns[width++] = COLUMN_TAG;
        columns[width++] = shape->leading[i];
    }
    for (uint32_t column = 0; !shape->narrow && column < arity; column++)
        if (!is_among(shape->leading, shape->count, column)) columns[width++] = (uint16_t)column;
    return width;
}
