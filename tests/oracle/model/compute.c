#include "model/compute.h"

#include <math.h>

__extension__ typedef __int128 Int128;

enum { ARGUMENTS_MAX = 16 };

static Cell int_or_null(Int128 exact) {
    return exact < INT64_MIN || exact > INT64_MAX ? cell_null() : cell_int((int64_t)exact);
}

static Cell clamped(long double whole) {
    return cell_int(whole <= INT64_MIN ? INT64_MIN : whole >= INT64_MAX ? INT64_MAX : (int64_t)whole);
}

static Cell arithmetic(Arithmetic operation, Cell a, Cell b) {
    if (!cell_is_number(a) || !cell_is_number(b)) return cell_null();
    bool ints = a.type == TYPE_INT && b.type == TYPE_INT;
    Int128 i = a.integer, j = b.integer;
    double x = cell_as_num(a), y = cell_as_num(b);
    switch (operation) {
    case ARITHMETIC_ADD: return ints ? int_or_null(i + j) : cell_float(x + y);
    case ARITHMETIC_SUBTRACT: return ints ? int_or_null(i - j) : cell_float(x - y);
    case ARITHMETIC_MULTIPLY: return ints ? int_or_null(i * j) : cell_float(x * y);
    case ARITHMETIC_DIVIDE: return y == 0 ? cell_null() : cell_float(x / y);
    default:
        if (!ints) return y == 0 ? cell_null() : cell_float(fmod(x, y));
        return j == 0 || (i == INT64_MIN && j == -1) ? cell_null() : int_or_null(i % j);
    }
}

static Cell negated(Cell a) {
    if (a.type == TYPE_INT) return int_or_null(-(Int128)a.integer);
    return a.type == TYPE_FLOAT ? cell_float(-a.real) : cell_null();
}

static Cell rounded(Cell a, double (*direction)(double)) {
    if (a.type == TYPE_INT) return a;
    return isnan(cell_as_num(a)) ? cell_int(0) : clamped(direction(cell_as_num(a)));
}

static Cell extreme(Context *context, Cell a, Cell b, bool least) {
    bool alike = a.type == b.type && (a.type == TYPE_INT || a.type == TYPE_STRING);
    if (alike) return (cell_order(a, b) < 0) == least ? a : b;
    if (!cell_is_number(a) || !cell_is_number(b)) return cell_null();
    double x = cell_as_num(a), y = cell_as_num(b);
    if (x == y && !signbit(x) != !signbit(y)) context_give_up(context, "min_val or max_val of 0.0 and -0.0");
    return cell_float(least ? fmin(x, y) : fmax(x, y));
}

static Cell concatenated(Context *context, const Cell *parts, uint32_t count) {
    Text text = text_make(context->region);
    for (uint32_t i = 0; i < count; i++) {
        if (parts[i].type == TYPE_INT || parts[i].type == TYPE_BOOL)
            cell_print(&text, parts[i]);
        else if (parts[i].type == TYPE_STRING && strlen(parts[i].content->data) == parts[i].content->length)
            text_add(&text, "%s", parts[i].content->data);
        else
            context_give_up(context, "concat of what is not plain text, an int or a bool");
    }
    context_spend(context, text.length);
    return cell_of(datum_string(bytes_of(text.data)));
}

static Cell first_known(const Cell *choices, uint32_t count) {
    for (uint32_t i = 0; i < count; i++)
        if (choices[i].type != TYPE_NULL) return choices[i];
    return cell_null();
}

static Cell holds_text(Function function, Cell whole, Cell part) {
    if (whole.type != TYPE_STRING || part.type != TYPE_STRING) return cell_null();
    size_t length = part.content->length;
    for (size_t at = 0; at + length <= whole.content->length; at++) {
        bool placed = function == FUNCTION_CONTAINS ||
                      at == (function == FUNCTION_STARTS_WITH ? 0 : whole.content->length - length);
        if (placed && bytes_equal((Bytes){whole.content->data + at, length}, *part.content))
            return cell_bool(true);
    }
    return cell_bool(false);
}

static Cell time_call(Function function, const Cell *arguments, uint32_t count) {
    long double t[FUNCTION_ARGUMENTS_MAX] = {0};
    for (uint32_t i = 0; i < count; i++) {
        if (arguments[i].type != TYPE_INT) return cell_null();
        t[i] = (long double)arguments[i].integer;
    }
    switch (function) {
    case FUNCTION_TIME_ADD: return clamped(t[0] + t[1]);
    case FUNCTION_TIME_DIFF:
    case FUNCTION_TIME_SUB: return clamped(t[0] - t[1]);
    case FUNCTION_TIME_BEFORE: return cell_bool(t[0] < t[1]);
    case FUNCTION_TIME_AFTER: return cell_bool(t[0] > t[1]);
    default: return cell_bool(t[1] <= t[0] && t[0] <= t[2]);
    }
}

static Cell call(Context *context, const Term *term, const Cell *slots) {
    Cell arguments[ARGUMENTS_MAX] = {{0}};
    if (term->operand_count > ARGUMENTS_MAX) {
        context_give_up(context, "so many arguments");
        return cell_null();
    }
    for (uint32_t i = 0; i < term->operand_count; i++)
        arguments[i] = compute(context, &term->operands[i], slots);
    Cell a = arguments[0];
    double x = cell_as_num(a);
    switch (term->function) {
    case FUNCTION_ABS:
        return a.type == TYPE_INT ? clamped(fabsl((long double)a.integer)) : cell_float(fabs(x));
    case FUNCTION_SQRT: return x < 0 ? cell_null() : cell_float(sqrt(x));
    case FUNCTION_POW: return cell_float(pow(x, cell_as_num(arguments[1])));
    case FUNCTION_FLOOR: return rounded(a, floor);
    case FUNCTION_CEIL: return rounded(a, ceil);
    case FUNCTION_SIGN: return cell_int(x > 0 ? 1 : x == 0 ? 0 : -1);
    case FUNCTION_TO_FLOAT: return cell_is_number(a) ? cell_float(x) : cell_null();
    case FUNCTION_TO_INT: return cell_is_number(a) && isfinite(x) ? rounded(a, trunc) : cell_null();
    case FUNCTION_MIN_VAL: return extreme(context, a, arguments[1], true);
    case FUNCTION_MAX_VAL: return extreme(context, a, arguments[1], false);
    case FUNCTION_LEN: return a.type == TYPE_STRING ? cell_int((int64_t)a.content->length) : cell_null();
    case FUNCTION_CONCAT: return concatenated(context, arguments, term->operand_count);
    case FUNCTION_IS_NULL: return cell_bool(a.type == TYPE_NULL);
    case FUNCTION_COALESCE: return first_known(arguments, term->operand_count);
    case FUNCTION_STARTS_WITH:
    case FUNCTION_ENDS_WITH:
    case FUNCTION_CONTAINS: return holds_text(term->function, a, arguments[1]);
    case FUNCTION_TO_STRING:
        return a.type == TYPE_NULL || a.type == TYPE_STRING ? a : concatenated(context, arguments, 1);
    case FUNCTION_ROUND:
        if (term->operand_count > 1) context_give_up(context, "rounding to places");
        return cell_is_number(a) && isfinite(x) ? rounded(a, round) : cell_null();
    case FUNCTION_TIME_ADD:
    case FUNCTION_TIME_SUB:
    case FUNCTION_TIME_DIFF:
    case FUNCTION_TIME_BEFORE:
    case FUNCTION_TIME_AFTER:
    case FUNCTION_TIME_BETWEEN: return time_call(term->function, arguments, term->operand_count);
    default:
        if (context->unmodelled == NULL)
            context_give_up(context,
                            region_printf(context->region, "the function %s", function_name(term->function)));
        return cell_null();
    }
}

Cell compute(Context *context, const Term *term, const Cell *slots) {
    switch (term->kind) {
    case TERM_CONSTANT: return cell_of(term->constant);
    case TERM_ARITHMETIC:
        return arithmetic(term->arithmetic, compute(context, &term->operands[0], slots),
                          compute(context, &term->operands[1], slots));
    case TERM_NEGATE: return negated(compute(context, &term->operands[0], slots));
    case TERM_CALL: return call(context, term, slots);
    default: ASSERT(term->kind != TERM_AGGREGATE); return slots[term->variable];
    }
}
