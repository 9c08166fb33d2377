/* Arithmetic and functions where some operand is a decimal. */
#include "builtin/family.h"

static const Decimal ONE = {1, 0};

/* A float with more places than a decimal has is rounded. One that is too large stays a float. */
static bool read_operand(Datum number, Decimal *out) {
    if (datum_to_decimal(number, out)) return true;
    if (number.type != TYPE_FLOAT || !(__builtin_fabs(number.real) < 1)) return false;
    *out = (Decimal){(Wide)__builtin_round(number.real * 1e38), DECIMAL_DIGITS_MAX};
    return true;
}

static bool read_operands(Datum left, Datum right, Decimal *a, Decimal *b) {
    return read_operand(left, a) && read_operand(right, b);
}

bool are_decimal_operands(Datum left, Datum right) {
    Decimal a, b;
    return (left.type == TYPE_DECIMAL || right.type == TYPE_DECIMAL) && read_operands(left, right, &a, &b);
}

Status decimal_arithmetic(Arithmetic arithmetic, Datum left, Datum right, Datum *out) {
    Decimal a = {0}, b = {0}, result = {0};
    bool fits = read_operands(left, right, &a, &b);
    *out = datum_null();
    if (arithmetic >= ARITHMETIC_DIVIDE && b.coefficient == 0) return ENTAIL_OK;
    switch (arithmetic) {
    case ARITHMETIC_ADD: fits &= decimal_add(a, b, &result); break;
    case ARITHMETIC_SUBTRACT: fits &= decimal_add(a, (Decimal){-b.coefficient, b.scale}, &result); break;
    case ARITHMETIC_MULTIPLY: fits &= decimal_multiply(a, b, &result); break;
    case ARITHMETIC_DIVIDE: fits &= decimal_divide(a, b, &result); break;
    default: result = decimal_remainder(a, b);
    }
    if (!fits) return STATUS_DECIMAL_OVERFLOW;
    *out = datum_decimal(result);
    return ENTAIL_OK;
}

static Status whole_quotient(Decimal a, Decimal b, Rounding rounding, Datum *out) {
    Decimal whole;
    if (b.coefficient == 0) return ENTAIL_OK;
    if (!decimal_divide_to(a, b, 0, rounding, &whole)) return STATUS_DECIMAL_OVERFLOW;
    *out = whole.coefficient == (int64_t)whole.coefficient ? datum_int((int64_t)whole.coefficient) : datum_decimal(whole);
    return ENTAIL_OK;
}

static Status round_to_places(Decimal decimal, int64_t places, Datum *out) {
    if (places < 0) return ENTAIL_OK;
    if (!decimal_divide_to(decimal, ONE, places < DECIMAL_DIGITS_MAX ? (uint32_t)places : DECIMAL_DIGITS_MAX, ROUND_NEAREST, &decimal))
        return STATUS_DECIMAL_OVERFLOW;
    *out = datum_decimal(decimal);
    return ENTAIL_OK;
}

bool is_decimal_call(Function function, const Datum *arguments, size_t count) {
    switch (function) {
    case FUNCTION_ABS:
    case FUNCTION_FLOOR:
    case FUNCTION_CEIL:
    case FUNCTION_TO_INT:
    case FUNCTION_ROUND:
    case FUNCTION_DIV:
    case FUNCTION_MIN_VAL:
    case FUNCTION_MAX_VAL: return are_decimal_operands(arguments[0], arguments[count - 1]);
    default: return false;
    }
}

Status call_decimal(Function function, const Datum *arguments, size_t count, Datum *out) {
    Decimal a = {0}, b = {0};
    read_operands(arguments[0], arguments[count - 1], &a, &b);
    switch (function) {
    case FUNCTION_FLOOR: return whole_quotient(a, ONE, ROUND_DOWN, out);
    case FUNCTION_CEIL: return whole_quotient(a, ONE, ROUND_UP, out);
    case FUNCTION_TO_INT: return whole_quotient(a, ONE, ROUND_TOWARD_ZERO, out);
    case FUNCTION_DIV: return whole_quotient(a, b, ROUND_TOWARD_ZERO, out);
    case FUNCTION_ROUND:
        return count == 1 ? whole_quotient(a, ONE, ROUND_NEAREST, out) : round_to_places(a, arguments[1].integer, out);
    case FUNCTION_ABS: a.coefficient = a.coefficient < 0 ? -a.coefficient : a.coefficient; break;
    default: a = (decimal_compare(a, b) < 0) == (function == FUNCTION_MIN_VAL) ? a : b;
    }
    *out = datum_decimal(a);
    return ENTAIL_OK;
}
