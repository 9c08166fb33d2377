#include "plan/plan.h"

static bool is_among(const uint16_t *columns, size_t count, uint32_t column) {
    for (size_t i = 0; i < count; i++)
        if (columns[i] == column) return true;
    return false;
}

Order order_of(const uint16_t *leading, size_t count) {
    ASSERT(count <= ORDER_LEADING_MAX);
    for (; count > 0; count--) {
        uint32_t lowest_left = 0;
        while (is_among(leading, count - 1, lowest_left)) lowest_left++;
        if (leading[count - 1] != lowest_left) break;
    }
    Order order = 0;
    for (size_t i = 0; i < count; i++) order |= (Order)(leading[i] + 1U) << (8 * i);
    return order;
}

void order_expand(Order order, uint32_t arity, uint16_t *columns) {
    size_t leading = 0;
    for (; order != 0; order >>= 8) columns[leading++] = (uint16_t)((order & 0xFF) - 1);
    size_t position = leading;
    for (uint32_t column = 0; column < arity; column++)
        if (!is_among(columns, leading, column)) columns[position++] = (uint16_t)column;
}
