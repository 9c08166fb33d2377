/* Math and conversion. */
#include <math.h>

#include "builtin/family.h"

int64_t clamp_to_int(double real) {
    if (isnan(real)) return 0;
    if (real >= 0x1p63) return INT64_MAX;
    return real <= -0x1p63 ? INT64_MIN : (int64_t)real;
}

static Datum int_magnitude(int64_t integer) {
    if (integer == INT64_MIN) return datum_int(INT64_MAX);
    return datum_int(integer < 0 ? -integer : integer);
}

static Datum extreme(Datum a, Datum b, bool least) {
    if (a.type == TYPE_STRING && b.type == TYPE_STRING)
        return (bytes_compare(a.text, b.text) < 0) == least ? a : b;
    if (a.type == TYPE_INT && b.type == TYPE_INT) return (a.integer < b.integer) == least ? a : b;
    if (!datum_is_number(a) || !datum_is_number(b)) return datum_null();
    double x = builtin_number(a);
    double y = builtin_number(b);
    if (isnan(x) || isnan(y)) return datum_float(isnan(x) ? y : x);
    /* fmin may give either zero. */
    bool less = x < y || (x == y && signbit(x));
    return datum_float(less == least ? x : y);
}

static Datum convert_to_int(Datum value) {
    if (value.type == TYPE_INT) return value;
    return value.type == TYPE_FLOAT && isfinite(value.real) ? datum_int(clamp_to_int(value.real))
                                                            : datum_null();
}

Datum call_math(Function function, const Datum *arguments) {
    Datum first = arguments[0];
    bool is_int = first.type == TYPE_INT;
    double x = builtin_number(first);
    switch (function) {
    case FUNCTION_ABS: return is_int ? int_magnitude(first.integer) : datum_float(fabs(x));
    case FUNCTION_ABS_INT64: return is_int ? int_magnitude(first.integer) : datum_null();
    case FUNCTION_ABS_FLOAT64: return datum_float(fabs(x));
    case FUNCTION_SQRT: return x < 0 ? datum_null() : datum_float(sqrt(x));
    case FUNCTION_POW: return datum_float(pow(x, builtin_number(arguments[1])));
    case FUNCTION_LOG: return x <= 0 ? datum_null() : datum_float(log(x));
    case FUNCTION_EXP: return datum_float(exp(x));
    case FUNCTION_SIN: return datum_float(sin(x));
    case FUNCTION_COS: return datum_float(cos(x));
    case FUNCTION_TAN: return datum_float(tan(x));
    case FUNCTION_FLOOR: return is_int ? first : datum_int(clamp_to_int(floor(x)));
    case FUNCTION_CEIL: return is_int ? first : datum_int(clamp_to_int(ceil(x)));
    case FUNCTION_SIGN: return datum_int(isnan(x) ? -1 : (x > 0) - (x < 0));
    case FUNCTION_TO_FLOAT: return datum_is_number(first) ? datum_float(x) : datum_null();
    case FUNCTION_TO_INT: return convert_to_int(first);
    default: return extreme(first, arguments[1], function == FUNCTION_MIN_VAL);
    }
}
