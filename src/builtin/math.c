/* Math and conversion. */
#include <math.h>

#include "builtin/family.h"

Datum whole_float_result(double whole) {
    if (whole >= -0x1p63 && whole < 0x1p63) return datum_int((int64_t)whole);
    return isfinite(whole) ? datum_float(whole) : datum_null();
}

Datum round_quotient(Function function, int64_t dividend, int64_t divisor) {
    if (divisor == 0) return datum_null();
    Wide quotient = (Wide)dividend / divisor;
    Wide rest = (Wide)dividend % divisor;
    int sign = (dividend < 0) == (divisor < 0) ? 1 : -1;
    bool away_from_zero = false;
    if (function == FUNCTION_FLOOR) away_from_zero = rest != 0 && sign < 0;
    if (function == FUNCTION_CEIL) away_from_zero = rest != 0 && sign > 0;
    if (function == FUNCTION_ROUND) away_from_zero = 2 * rest / divisor != 0;
    return whole_result(away_from_zero ? quotient + sign : quotient);
}

static Datum divide_whole(Datum a, Datum b) {
    if (a.type == TYPE_INT && b.type == TYPE_INT)
        return round_quotient(FUNCTION_TO_INT, a.integer, b.integer);
    /* Taking off what % gives keeps the two in step where the quotient would round up to a whole number. */
    double x = datum_to_float(a);
    double y = datum_to_float(b);
    return whole_float_result(round((x - fmod(x, y)) / y));
}

static Datum extreme(Datum a, Datum b, bool least) {
    if (a.type == TYPE_STRING && b.type == TYPE_STRING)
        return (bytes_compare(a.text, b.text) < 0) == least ? a : b;
    if (a.type == TYPE_INT && b.type == TYPE_INT) return (a.integer < b.integer) == least ? a : b;
    if (!datum_is_number(a) || !datum_is_number(b)) return datum_null();
    double x = datum_to_float(a);
    double y = datum_to_float(b);
    if (isnan(x) || isnan(y)) return datum_null();
    return datum_float((x < y) == least ? x : y);
}

Datum call_math(Function function, const Datum *arguments) {
    Datum first = arguments[0];
    if (function >= FUNCTION_MIN_VAL) return extreme(first, arguments[1], function == FUNCTION_MIN_VAL);
    bool is_int = first.type == TYPE_INT;
    double x = datum_to_float(first);
    switch (function) {
    case FUNCTION_ABS:
    case FUNCTION_ABS_INT64:
        return is_int ? whole_result(first.integer < 0 ? -(Wide)first.integer : first.integer)
                      : float_result(fabs(x));
    case FUNCTION_ABS_FLOAT64: return float_result(fabs(x));
    case FUNCTION_SQRT: return float_result(sqrt(x));
    case FUNCTION_POW:
        return x == 0 && datum_to_float(arguments[1]) < 0
                   ? datum_null()
                   : float_result(pow(x, datum_to_float(arguments[1])));
    case FUNCTION_LOG: return x == 0 ? datum_null() : float_result(log(x));
    case FUNCTION_EXP: return float_result(exp(x));
    case FUNCTION_SIN: return float_result(sin(x));
    case FUNCTION_COS: return float_result(cos(x));
    case FUNCTION_TAN: return float_result(tan(x));
    case FUNCTION_FLOOR: return is_int ? first : whole_float_result(floor(x));
    case FUNCTION_CEIL: return is_int ? first : whole_float_result(ceil(x));
    case FUNCTION_SIGN: return isnan(x) ? datum_null() : datum_int((x > 0) - (x < 0));
    case FUNCTION_TO_FLOAT: return datum_float(x);
    case FUNCTION_TO_INT: return is_int ? first : whole_float_result(trunc(x));
    default: return divide_whole(first, arguments[1]);
    }
}
