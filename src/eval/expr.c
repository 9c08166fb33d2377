#include "eval/expr.h"

#include <math.h>

#include "builtin/call.h"
#include "eval/items.h"
#include "lang/types.h"

static int64_t int_of(Value integer) {
    return value_is_small_int(integer) ? value_small_int(integer) : value_datum(integer).integer;
}

double number_as_float(Value number) {
    return value_is_float(number)       ? value_float(number)
           : value_is_small_int(number) ? (double)value_small_int(number)
                                        : datum_to_float(value_datum(number));
}

static inline bool int_result(Arithmetic arithmetic, int64_t a, int64_t b, int64_t *result) {
    switch (arithmetic) {
    case ARITHMETIC_ADD: return !__builtin_add_overflow(a, b, result);
    case ARITHMETIC_SUBTRACT: return !__builtin_sub_overflow(a, b, result);
    case ARITHMETIC_MULTIPLY: return !__builtin_mul_overflow(a, b, result);
    default:
        if (b == 0 || (a == INT64_MIN && b == -1)) return false;
        *result = a % b;
        return true;
    }
}

static Datum int_quotient(int64_t a, int64_t b) {
    if (int_is_small(a) && int_is_small(b)) return datum_float((double)a / (double)b);
    /* Converting the operands first would round twice. */
    return datum_float(
        exact_sum_round(&(ExactSum){.integers = b < 0 ? -(Wide)a : a}, b < 0 ? -(uint64_t)b : (uint64_t)b));
}

static Datum int_arithmetic(Arithmetic arithmetic, int64_t a, int64_t b) {
    switch (arithmetic) {
    case ARITHMETIC_ADD: return whole_result((Wide)a + b);
    case ARITHMETIC_SUBTRACT: return whole_result((Wide)a - b);
    case ARITHMETIC_MULTIPLY: return whole_result((Wide)a * b);
    case ARITHMETIC_DIVIDE: return b == 0 ? datum_null() : int_quotient(a, b);
    default: return b == 0 ? datum_null() : whole_result((Wide)a % b);
    }
}

static Datum arithmetic_of(Arithmetic arithmetic, Datum left, Datum right) {
    if (!datum_is_number(left) || !datum_is_number(right)) return datum_null();
    if (left.type == TYPE_INT && right.type == TYPE_INT)
        return int_arithmetic(arithmetic, left.integer, right.integer);
    double a = datum_to_float(left);
    double b = datum_to_float(right);
    switch (arithmetic) {
    case ARITHMETIC_ADD: return float_result(a + b);
    case ARITHMETIC_SUBTRACT: return float_result(a - b);
    case ARITHMETIC_MULTIPLY: return float_result(a * b);
    case ARITHMETIC_DIVIDE: return b == 0 ? datum_null() : float_result(a / b);
    default: return float_result(fmod(a, b));
    }
}

static Status operate(Arithmetic arithmetic, Datum left, Datum right, Datum *out) {
    if ((left.type == TYPE_DECIMAL || right.type == TYPE_DECIMAL) && are_decimal_operands(left, right))
        return decimal_arithmetic(arithmetic, left, right, out);
    *out = arithmetic_of(arithmetic, left, right);
    return ENTAIL_OK;
}

static Datum negative_of(Datum value) {
    if (value.type == TYPE_DECIMAL)
        return datum_decimal((Decimal){-decimal_in(value).coefficient, value.scale});
    if (value.type == TYPE_FLOAT) return datum_float(-value.real);
    return value.type == TYPE_INT ? int_arithmetic(ARITHMETIC_SUBTRACT, 0, value.integer) : datum_null();
}

/* Intermediate results stay as datums, so that they are never interned. */
static Status compute_number(Execution *exec, const Expr *expr, const Value *variables, Datum *out) {
    if (expr->kind != EXPR_ARITHMETIC && expr->kind != EXPR_NEGATE) {
        Value value = 0;
        TRY(expr_value(exec, expr, variables, &value));
        *out = value_datum(value);
        return ENTAIL_OK;
    }
    Datum left;
    Datum right = datum_null();
    TRY(compute_number(exec, &expr->operands[0], variables, &left));
    if (expr->kind == EXPR_NEGATE) {
        *out = negative_of(left);
        return ENTAIL_OK;
    }
    TRY(compute_number(exec, &expr->operands[1], variables, &right));
    return operate(expr->arithmetic, left, right, out);
}

/* The fast path for small ints. It returns false, with no side effect, on anything else. */
static bool compute_int(const Expr *expr, const Value *variables, int64_t *out) {
    int64_t operands[2];
    if (expr->kind != EXPR_ARITHMETIC || expr->arithmetic == ARITHMETIC_DIVIDE) return false;
    for (size_t i = 0; i < COUNT_OF(operands); i++) {
        const Expr *operand = &expr->operands[i];
        if (operand->kind > EXPR_VARIABLE) {
            if (!compute_int(operand, variables, &operands[i])) return false;
            continue;
        }
        Value value = operand->kind == EXPR_VARIABLE ? variables[operand->variable] : operand->constant;
        if (!value_is_small_int(value)) return false;
        operands[i] = value_small_int(value);
    }
    return int_result(expr->arithmetic, operands[0], operands[1], out);
}

/* A decimal whose coefficient has 64 bits, or a small int. */
typedef struct {
    int64_t coefficient;
    uint32_t scale;
    bool is_decimal;
} Narrow;

static inline bool raise_scale(Narrow *number, uint32_t scale) {
    uint32_t places = scale - number->scale;
    number->scale = scale;
    return scale <= NARROW_DIGITS &&
           !__builtin_mul_overflow(number->coefficient, POWERS_OF_TEN[places], &number->coefficient);
}

static inline bool read_narrow(Value value, Narrow *out) {
    if (value_is_small_int(value)) {
        *out = (Narrow){value_small_int(value), 0, false};
        return true;
    }
    *out = (Narrow){short_coefficient(value), short_scale(value), true};
    return value_is_short_decimal(value) && raise_scale(out, value & VALUE_SCALE_MASK);
}

/* The fast path for sums and products of short decimals. It returns false on anything else. */
static bool compute_narrow(const Expr *expr, const Value *variables, Narrow *out) {
    Narrow sides[2];
    if (expr->kind != EXPR_ARITHMETIC || expr->arithmetic >= ARITHMETIC_DIVIDE) return false;
    for (size_t i = 0; i < COUNT_OF(sides); i++) {
        const Expr *operand = &expr->operands[i];
        if (!(operand->kind > EXPR_VARIABLE
                  ? compute_narrow(operand, variables, &sides[i])
                  : read_narrow(operand->kind == EXPR_VARIABLE ? variables[operand->variable]
                                                               : operand->constant,
                                &sides[i])))
            return false;
    }
    out->is_decimal = sides[0].is_decimal || sides[1].is_decimal;
    out->scale = sides[0].scale + sides[1].scale;
    if (expr->arithmetic != ARITHMETIC_MULTIPLY) {
        out->scale = sides[0].scale > sides[1].scale ? sides[0].scale : sides[1].scale;
        if (!raise_scale(&sides[0], out->scale) || !raise_scale(&sides[1], out->scale)) return false;
    }
    return out->scale <= NARROW_DIGITS &&
           int_result(expr->arithmetic, sides[0].coefficient, sides[1].coefficient, &out->coefficient);
}

static Status call(Execution *exec, const Expr *expr, const Value *variables, bool as_decimal, Value *out);

static Status call_with(Execution *exec, const Expr *expr, const Value *variables, Datum *arguments,
                        bool as_decimal, Value *out) {
    Datum result;
    size_t bytes = 0;
    for (uint32_t i = 0; i < expr->operand_count; i++) {
        Value operand = 0;
        /* The digits of a number in JSON would not survive as a float. */
        bool is_exact = expr->function == FUNCTION_TO_DECIMAL && expr->operands->kind == EXPR_CALL;
        TRY(is_exact ? call(exec, expr->operands, variables, true, &operand)
                     : expr_value(exec, &expr->operands[i], variables, &operand));
        arguments[i] = value_datum(operand);
        bytes += datum_content(arguments[i]).length;
    }
    /* Charge first, so that an expensive call never starts on a thread that cannot afford it. */
    TRY(exec_spend(exec, builtin_extra_steps(expr->function, arguments)));
    TRY(builtin_call(expr->function, arguments, expr->operand_count, &exec->text, &result));
    TRY(exec_intern(exec, as_decimal ? column_convert(COLUMN_DECIMAL, result) : result, out));
    return exec_spend(exec, 1 + (bytes + datum_content(result).length) / CALL_BYTES_PER_STEP);
}

static bool rounds_quotient(const Expr *call) {
    return function_rounds(call->function) && call->operand_count == 1 &&
           call->operands->kind == EXPR_ARITHMETIC && call->operands->arithmetic == ARITHMETIC_DIVIDE;
}

static Status compute_rounded_quotient(Execution *exec, const Expr *call, const Value *variables,
                                       Value *out) {
    Datum left;
    Datum right;
    Datum result;
    TRY(compute_number(exec, &call->operands->operands[0], variables, &left));
    TRY(compute_number(exec, &call->operands->operands[1], variables, &right));
    if (left.type == TYPE_INT && right.type == TYPE_INT)
        return exec_intern(exec, round_quotient(call->function, left.integer, right.integer), out);
    Datum quotient;
    TRY(operate(ARITHMETIC_DIVIDE, left, right, &quotient));
    TRY(builtin_call(call->function, &quotient, 1, &exec->text, &result));
    return exec_intern(exec, result, out);
}

static Status call(Execution *exec, const Expr *expr, const Value *variables, bool as_decimal, Value *out) {
    if (expr->function == FUNCTION_IF) {
        TRY(expr_value(exec, expr->operands, variables, out));
        return expr_value(exec, &expr->operands[*out == VALUE_TRUE ? 1 : 2], variables, out);
    }
    if (rounds_quotient(expr)) return compute_rounded_quotient(exec, expr, variables, out);
    Datum few[FUNCTION_ARGUMENTS_MAX];
    if (expr->operand_count <= COUNT_OF(few)) return call_with(exec, expr, variables, few, as_decimal, out);
    size_t size = expr->operand_count * sizeof(Datum);
    Datum *many = memory_alloc(exec->scratch, size);
    TRY_ALLOC(many);
    Status status = call_with(exec, expr, variables, many, as_decimal, out);
    memory_free(exec->scratch, many, size);
    return status == ENTAIL_OK ? exec_spend(exec, expr->operand_count) : status;
}

Status value_as_decimal(Execution *exec, Value value, Value *out) {
    *out = value;
    if (!value_is_number(value) || value_is_decimal(value)) return ENTAIL_OK;
    return exec_intern(exec, column_convert(COLUMN_DECIMAL, value_datum(value)), out);
}

Status value_as_sent(Execution *exec, Value value, Value *out) {
    *out = value_is_float(value) && !isfinite(value_float(value)) ? VALUE_NULL : value;
    if (value < VALUE_TAG_VECTOR || value_is_decimal(value)) return ENTAIL_OK;
    Datum datum = value_datum(value);
    if (datum.type == TYPE_QVECTOR)
        return datum.qvector.count == 0 ? exec_intern(exec, datum_vector(NULL, 0), out) : ENTAIL_OK;
    size_t finite = 0;
    while (finite < datum.vector.count && isfinite(datum.vector.items[finite])) finite++;
    if (finite == datum.vector.count) return ENTAIL_OK;
    buffer_clear(&exec->text);
    float *items = (void *)buffer_reserve(&exec->text, datum.vector.count * sizeof(float));
    TRY_ALLOC(items);
    for (size_t i = 0; i < datum.vector.count; i++)
        items[i] = isfinite(datum.vector.items[i]) ? datum.vector.items[i] : NAN;
    return exec_intern(exec, datum_vector(items, datum.vector.count), out);
}

static Status compute_test(Execution *exec, const Expr *expr, const Value *variables, bool *holds) {
    Value left = 0;
    Value right = 0;
    if (expr->kind == EXPR_ALL || expr->kind == EXPR_ANY) {
        *holds = expr->kind == EXPR_ALL;
        for (uint32_t i = 0; i < expr->operand_count && *holds == (expr->kind == EXPR_ALL); i++) {
            TRY(expr_value(exec, &expr->operands[i], variables, &left));
            *holds = left == VALUE_TRUE;
        }
        return ENTAIL_OK;
    }
    TRY(expr_value(exec, &expr->operands[0], variables, &left));
    TRY(expr_value(exec, &expr->operands[1], variables, &right));
    if (expr->kind == EXPR_TEST) {
        *holds = comparison_holds(expr->test.comparison, expr->test.match, left, right);
        return ENTAIL_OK;
    }
    Rows items FREED_BY(rows_free) = rows_make(exec->scratch, 1);
    TRY(items_list(exec, right, value_is_decimal(left), &items));
    bool is_among = false;
    for (size_t i = 0; i < items.count; i++) is_among |= values_match(MATCH_NUMERIC, left, items.words[i]);
    *holds = is_among == (expr->test.comparison == COMPARE_EQUAL);
    return ENTAIL_OK;
}

Status expr_compute(Execution *exec, const Expr *expr, const Value *variables, Value *out) {
    int64_t integer = 0;
    if (compute_int(expr, variables, &integer) && int_is_small(integer)) {
        *out = value_of_small_int(integer);
        return ENTAIL_OK;
    }
    Narrow narrow;
    if (compute_narrow(expr, variables, &narrow) && narrow.is_decimal)
        return value_of_narrow_decimal(narrow.coefficient, narrow.scale, out)
                   ? ENTAIL_OK
                   : exec_intern(exec, datum_decimal((Decimal){narrow.coefficient, narrow.scale}), out);
    if (expr->kind == EXPR_NOW) return exec_intern(exec, datum_int(exec->now_ms), out);
    if (expr->kind == EXPR_PARAMETER) {
        *out = exec->parameters[expr->parameter];
        return ENTAIL_OK;
    }
    if (expr->kind == EXPR_CALL) return call(exec, expr, variables, false, out);
    if (expr->kind == EXPR_ARITHMETIC || expr->kind == EXPR_NEGATE) {
        Datum number;
        TRY(compute_number(exec, expr, variables, &number));
        return exec_intern(exec, number, out);
    }
    if (expr->kind >= EXPR_TEST) {
        bool holds = false;
        TRY(compute_test(exec, expr, variables, &holds));
        *out = value_of_bool(holds);
        return ENTAIL_OK;
    }
    Value operand = 0;
    TRY(expr_value(exec, expr->operands, variables, &operand));
    if (expr->kind == EXPR_AS_SENT) return value_as_sent(exec, operand, out);
    if (expr->kind != EXPR_AS_FLOAT) TRY(value_as_decimal(exec, operand, &operand));
    *out = expr->kind == EXPR_AS_FLOAT  ? value_as_float(operand)
           : expr->kind == EXPR_TRIMMED ? value_trim(operand)
                                        : operand;
    return ENTAIL_OK;
}

/* A short decimal has so few digits that its nearest float is shown with just those. So it compares with any
 * float, or any small int, as that float does. */
static inline bool read_as_float(Value number, double *out) {
    *out = value_is_short_decimal(number)
               ? (double)short_coefficient(number) / (double)POWERS_OF_TEN[short_scale(number)]
           : value_is_small_int(number) ? (double)value_small_int(number)
                                        : value_float(number);
    return !value_is_interned(number);
}

/* Neither is NaN. */
static int compare_numbers(Value a, Value b) {
    double left, right;
    if (read_as_float(a, &left) && read_as_float(b, &right)) return (left > right) - (left < right);
    if (value_is_decimal(a) || value_is_decimal(b))
        return datum_compare_numbers(value_datum(a), value_datum(b));
    if (value_is_int(a) && value_is_int(b)) return (int_of(a) > int_of(b)) - (int_of(a) < int_of(b));
    if (value_is_int(a)) return compare_int_with_float(int_of(a), value_float(b));
    return -compare_int_with_float(int_of(b), value_float(a));
}

bool values_match(Match match, Value a, Value b) {
    if (match == MATCH_ANY) return true;
    if (match == MATCH_IDENTICAL) return a == b;
    if (!value_is_number(a) || !value_is_number(b))
        return a == b && (!match_refuses_null(match) || a != VALUE_NULL);
    if (value_is_int(a) && value_is_int(b)) return a == b;
    if (value_is_decimal(a) && value_is_decimal(b)) return values_differ_in_scale_at_most(a, b);
    if (match == MATCH_CLOSE && !value_is_decimal(a) && !value_is_decimal(b))
        return fabs(number_as_float(a) - number_as_float(b)) < CLOSE_TOLERANCE;
    return a != VALUE_NAN && b != VALUE_NAN && compare_numbers(a, b) == 0;
}

bool comparison_holds_of_any(Comparison comparison, Match match, Value a, Value b) {
    if (comparison == COMPARE_EQUAL) return values_match(match, a, b);
    if (comparison == COMPARE_NOT_EQUAL)
        return !values_match(match, a, b) &&
               (!match_refuses_null(match) || (a != VALUE_NULL && b != VALUE_NULL));
    int order = 0;
    if (match == MATCH_WORDS) return a > b;
    if (match == MATCH_INTS && !(value_is_int(a) && value_is_int(b))) return false;
    if (match != MATCH_SORTED && value_is_number(a) && value_is_number(b) && a != VALUE_NAN && b != VALUE_NAN)
        order = compare_numbers(a, b);
    else if (match == MATCH_SORTED ||
             ((a & ~VALUE_ADDRESS_MASK) == VALUE_TAG_STRING && (b & ~VALUE_ADDRESS_MASK) == VALUE_TAG_STRING))
        order = value_compare_sorted(a, b);
    else
        return false;
    switch (comparison) {
    case COMPARE_LESS: return order < 0;
    case COMPARE_LESS_EQUAL: return order <= 0;
    case COMPARE_GREATER: return order > 0;
    default: return order >= 0;
    }
}
