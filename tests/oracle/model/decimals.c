#include "model/decimals.h"

#include <math.h>

static Cell result_of(Context *context, bool fits, Decimal result) {
    if (!fits) context_give_up(context, "a decimal that needs nearly all of its 38 digits");
    return fits ? cell_decimal(result) : cell_null();
}

/* A float that is too large for a decimal makes the result a float. */
static bool read_operands(Context *context, Cell a, Cell b, Decimal *x, Decimal *y) {
    if ((a.type != TYPE_DECIMAL && b.type != TYPE_DECIMAL) || !cell_is_number(a) || !cell_is_number(b))
        return false;
    if (cell_to_exact(a, x) && cell_to_exact(b, y)) return true;
    if (fabs(cell_as_num(a.type == TYPE_FLOAT ? a : b)) < 1)
        context_give_up(context, "a tiny float beside a decimal");
    return false;
}

bool decimals_operate(Context *context, Arithmetic operation, Cell a, Cell b, Cell *out) {
    Decimal x, y, result = {0};
    if (!read_operands(context, a, b, &x, &y)) return false;
    *out = cell_null();
    if ((operation == ARITHMETIC_DIVIDE || operation == ARITHMETIC_REMAINDER) && y.coefficient == 0)
        return true;
    bool fits = exact_arithmetic(operation, x, y, &result);
    *out = result_of(context, fits, result);
    return true;
}

static Cell whole_quotient(Context *context, Decimal a, Decimal b, Function rounding) {
    Decimal whole = {0};
    if (b.coefficient == 0) return cell_null();
    bool fits = exact_quotient(a, b, 0, rounding, &whole);
    return cell_on_wire(result_of(context, fits, whole));
}

static Cell with_places(Context *context, Decimal number, Cell places) {
    Decimal result = {0};
    if (places.type != TYPE_INT || places.integer < 0) return cell_null();
    bool fits = places.integer <= DECIMAL_DIGITS_MAX &&
                exact_quotient(number, (Decimal){1, 0}, (uint32_t)places.integer, FUNCTION_ROUND, &result);
    return result_of(context, fits, result);
}

static Cell converted(Context *context, Cell value) {
    Decimal number = {0};
    if (value.type == TYPE_STRING && strpbrk(value.content->data, "0123456789") != NULL) {
        if (exact_of_text(value.content->data, &number)) return cell_decimal(number);
        context_give_up(context, "text that may be a decimal in a rare form");
    }
    return cell_to_exact(value, &number) ? cell_decimal(number) : cell_null();
}

bool decimals_call(Context *context, Function function, const Cell *arguments, uint32_t count, Cell *out) {
    Decimal x, y;
    Cell a = arguments[0];
    switch (function) {
    case FUNCTION_TO_DECIMAL: *out = converted(context, a); return true;
    case FUNCTION_FLOOR:
    case FUNCTION_CEIL:
    case FUNCTION_TO_INT:
    case FUNCTION_ROUND:
        if (!read_operands(context, a, a, &x, &y)) return false;
        *out = count == 1 ? whole_quotient(context, x, (Decimal){1, 0}, function)
                          : with_places(context, x, arguments[1]);
        return true;
    case FUNCTION_DIV:
        if (!read_operands(context, a, arguments[1], &x, &y)) return false;
        *out = whole_quotient(context, x, y, FUNCTION_TO_INT);
        return true;
    case FUNCTION_MIN_VAL:
    case FUNCTION_MAX_VAL:
        if (!read_operands(context, a, arguments[1], &x, &y)) return false;
        *out = cell_decimal((exact_order(x, y) < 0) == (function == FUNCTION_MIN_VAL) ? x : y);
        return true;
    default: return false;
    }
}
