#include "model/compute.h"

#include <math.h>

#include "model/dates.h"
#include "model/decimals.h"
#include "model/json.h"

__extension__ typedef __int128 Int128;

enum { ARGUMENTS_MAX = 16 };

static Cell whole(Int128 exact) {
    return exact < INT64_MIN || exact > INT64_MAX ? cell_float((double)exact) : cell_int((int64_t)exact);
}

static Int128 magnitude(Int128 integer) { return integer < 0 ? -integer : integer; }

/* Rounded once: the division keeps 62 bits or more, and a last one that stands for all that was cut off. */
static Cell quotient_of_ints(Int128 i, Int128 j) {
    if (j == 0) return cell_null();
    if (i == 0) return cell_float(0);
    Int128 scaled = magnitude(i);
    int shift = 0;
    for (; scaled >> 125 == 0; shift++) scaled <<= 1;
    double size = ldexp((double)(scaled / magnitude(j) | (scaled % j != 0)), -shift);
    return cell_float((i < 0) == (j < 0) ? size : -size);
}

static Cell clamped(long double time) {
    return cell_int(time <= INT64_MIN ? INT64_MIN : time >= INT64_MAX ? INT64_MAX : (int64_t)time);
}

static Cell arithmetic(Arithmetic operation, Cell a, Cell b) {
    if (!cell_is_number(a) || !cell_is_number(b)) return cell_null();
    bool ints = a.type == TYPE_INT && b.type == TYPE_INT;
    Int128 i = a.integer, j = b.integer;
    double x = cell_as_num(a), y = cell_as_num(b);
    switch (operation) {
    case ARITHMETIC_ADD: return ints ? whole(i + j) : cell_float(x + y);
    case ARITHMETIC_SUBTRACT: return ints ? whole(i - j) : cell_float(x - y);
    case ARITHMETIC_MULTIPLY: return ints ? whole(i * j) : cell_float(x * y);
    case ARITHMETIC_DIVIDE: return ints ? quotient_of_ints(i, j) : y == 0 ? cell_null() : cell_float(x / y);
    default:
        if (!ints) return y == 0 ? cell_null() : cell_float(fmod(x, y));
        return j == 0 ? cell_null() : whole(i % j);
    }
}

static Cell negated(Cell a) {
    Decimal exact;
    if (a.type == TYPE_DECIMAL && cell_to_exact(a, &exact))
        return cell_decimal((Decimal){-exact.coefficient, exact.scale});
    if (a.type == TYPE_INT) return whole(-(Int128)a.integer);
    return a.type == TYPE_FLOAT ? cell_float(-a.real) : cell_null();
}

static Cell rounded(Function function, Cell a) {
    if (a.type == TYPE_INT) return a;
    if (a.type != TYPE_FLOAT || isinf(a.real)) return cell_null();
    double near = (function == FUNCTION_FLOOR   ? floor
                   : function == FUNCTION_CEIL  ? ceil
                   : function == FUNCTION_ROUND ? round
                                                : trunc)(a.real);
    return fabs(near) > 0x1p64 ? cell_float(near) : whole((Int128)near);
}

static Cell rounded_quotient(Function function, Cell a, Cell b) {
    if (a.type != TYPE_INT || b.type != TYPE_INT || b.integer == 0)
        return rounded(function, arithmetic(ARITHMETIC_DIVIDE, a, b));
    bool negative = (a.integer < 0) != (b.integer < 0);
    Int128 i = magnitude(a.integer), j = magnitude(b.integer);
    Int128 size = function == FUNCTION_ROUND                                ? (2 * i + j) / (2 * j)
                  : function == (negative ? FUNCTION_FLOOR : FUNCTION_CEIL) ? (i + j - 1) / j
                                                                            : i / j;
    return whole(negative ? -size : size);
}

/* What is left when the remainder is taken off, so that it agrees with %. */
static Cell whole_division(Cell a, Cell b) {
    if (a.type == TYPE_INT && b.type == TYPE_INT) return rounded_quotient(FUNCTION_TO_INT, a, b);
    Cell multiple = arithmetic(ARITHMETIC_SUBTRACT, a, arithmetic(ARITHMETIC_REMAINDER, a, b));
    return rounded_quotient(FUNCTION_ROUND, multiple, b);
}

static Cell extreme(Cell a, Cell b, bool least) {
    bool alike = a.type == b.type && (a.type == TYPE_INT || a.type == TYPE_STRING);
    if (alike) return (cell_order(a, b) < 0) == least ? a : b;
    if (!cell_is_number(a) || !cell_is_number(b)) return cell_null();
    return cell_float((least ? fmin : fmax)(cell_as_num(a), cell_as_num(b)));
}

static Cell of_number(Function function, Cell a) {
    double x = cell_as_num(a);
    if (!cell_is_number(a)) return cell_null();
    switch (function) {
    case FUNCTION_ABS: return x < 0 ? negated(a) : a;
    case FUNCTION_SQRT: return cell_float(sqrt(x));
    case FUNCTION_SIGN: return cell_int(x > 0 ? 1 : x == 0 ? 0 : -1);
    default: return cell_float(x);
    }
}

static Cell power(Cell a, Cell b) {
    double x = cell_as_num(a), y = cell_as_num(b);
    return cell_is_number(a) && cell_is_number(b) && (x != 0 || y >= 0) ? cell_float(pow(x, y)) : cell_null();
}

static bool starts_character(char byte) { return ((unsigned char)byte & 0xC0) != 0x80; }

static Cell length_of(Cell text) {
    if (text.type != TYPE_STRING) return cell_null();
    int64_t count = 0;
    for (size_t i = 0; i < text.content->length; i++) count += starts_character(text.content->data[i]);
    return cell_int(count);
}

static Cell substring(Context *context, Cell text, Cell start, Cell length) {
    if (text.type != TYPE_STRING || start.type != TYPE_INT || length.type != TYPE_INT) return cell_null();
    char *part = NEW(context->region, char, text.content->length);
    size_t size = 0;
    int64_t character = -1;
    for (size_t i = 0; start.integer >= 0 && i < text.content->length; i++) {
        character += starts_character(text.content->data[i]);
        if (character >= start.integer && character - start.integer < length.integer)
            part[size++] = text.content->data[i];
    }
    return cell_of(datum_string((Bytes){part, size}));
}

static Cell concatenated(Context *context, const Cell *parts, uint32_t count) {
    for (uint32_t i = 0; i < count; i++)
        if (parts[i].type == TYPE_NULL) return cell_null();
    Text text = text_make(context->region);
    for (uint32_t i = 0; i < count; i++) {
        if (parts[i].type == TYPE_INT || parts[i].type == TYPE_DECIMAL || parts[i].type == TYPE_BOOL)
            cell_print(&text, parts[i]);
        else if (parts[i].type == TYPE_STRING && strlen(parts[i].content->data) == parts[i].content->length)
            text_add(&text, "%s", parts[i].content->data);
        else
            context_give_up(context, "concat of what is not plain text, an int, a decimal or a bool");
    }
    context_spend(context, text.length);
    return cell_of(datum_string(bytes_of(text.data)));
}

/* Of ASCII, and of the letters of Latin-1 that have one partner in it. */
static Cell in_case(Context *context, Cell text, bool upper) {
    if (text.type != TYPE_STRING) return cell_null();
    size_t length = text.content->length;
    unsigned char *bytes = (unsigned char *)region_text(context->region, text.content->data, length);
    for (size_t i = 0; i < length; i++) {
        bool is_letter = (bytes[i] | 0x20) >= 'a' && (bytes[i] | 0x20) <= 'z';
        if (bytes[i] >= 0x80) {
            is_letter = bytes[i] == 0xC3 && (bytes[i + 1] | 0x20) != 0xB7 && (bytes[i + 1] | 0x20) != 0xBF;
            if (!is_letter) context_give_up(context, "the case of this character");
            i++;
        }
        if (is_letter) bytes[i] = (unsigned char)(upper ? bytes[i] & ~0x20 : bytes[i] | 0x20);
    }
    return cell_of(datum_string((Bytes){(const char *)bytes, length}));
}

/* Of ASCII and a few letters, each of which may be one character or a letter and its accent. */
static Cell normalized(Context *context, Cell text, bool keeps_accents) {
    static const char *const LETTERS[][3] = {
        {"é", "e\u0301", "e"}, {"É", "E\u0301", "E"}, {"ê", "e\u0302", "e"}, {"å", "a\u030A", "a"},
        {"Å", "A\u030A", "A"}, {"ø", "ø", "o"},       {"ß", "ß", "ss"},
    };
    if (text.type != TYPE_STRING) return cell_null();
    Text out = text_make(context->region);
    for (const char *at = text.content->data; at < text.content->data + text.content->length;) {
        size_t form = 0;
        while (form < 2 * COUNT_OF(LETTERS) &&
               strncmp(at, LETTERS[form / 2][form % 2], strlen(LETTERS[form / 2][form % 2])) != 0)
            form++;
        if (form < 2 * COUNT_OF(LETTERS)) {
            text_add(&out, "%s", LETTERS[form / 2][keeps_accents ? 0 : 2]);
            at += strlen(LETTERS[form / 2][form % 2]);
            continue;
        }
        if (*at == '\0' || (unsigned char)*at >= 0x80)
            context_give_up(context, "the accents of this character");
        text_add(&out, "%c", *at++);
    }
    return cell_of(datum_string(bytes_of(out.data)));
}

static Cell first_known(const Cell *choices, uint32_t count) {
    for (uint32_t i = 0; i < count; i++)
        if (choices[i].type != TYPE_NULL) return choices[i];
    return cell_null();
}

static Cell holds_text(Function function, Cell text, Cell part) {
    if (text.type != TYPE_STRING || part.type != TYPE_STRING) return cell_null();
    size_t length = part.content->length;
    for (size_t at = 0; at + length <= text.content->length; at++) {
        bool placed = function == FUNCTION_CONTAINS ||
                      at == (function == FUNCTION_STARTS_WITH ? 0 : text.content->length - length);
        if (placed && bytes_equal((Bytes){text.content->data + at, length}, *part.content))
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
    case FUNCTION_WITHIN_LAST: return cell_bool(t[0] <= t[1] && clamped(t[1] - t[0]).integer <= t[2]);
    case FUNCTION_INTERVALS_OVERLAP: return cell_bool(!(t[1] < t[2] || t[3] < t[0]));
    case FUNCTION_INTERVAL_CONTAINS: return cell_bool(t[2] >= t[0] && t[3] <= t[1]);
    default: return cell_bool(t[1] <= t[0] && t[0] <= t[2]);
    }
}

/* `value` is that of its first argument. */
static Cell rounded_term(Context *context, const Term *term, Cell value, Variables variables) {
    const Term *argument = term->operands;
    if (term->operand_count > 1) context_give_up(context, "rounding to places");
    if (argument->kind != TERM_ARITHMETIC || argument->arithmetic != ARITHMETIC_DIVIDE)
        return rounded(term->function, value);
    return rounded_quotient(term->function, compute(context, &argument->operands[0], variables),
                            compute(context, &argument->operands[1], variables));
}

/* The types that a term's operands meet: each other's and, for arithmetic or a term that just passes one on,
 * `other`. */
static Types types_met(const Term *term, Types other, Variables variables) {
    Function function = term->kind == TERM_CALL ? term->function : FUNCTION_COUNT;
    bool picks = function == FUNCTION_IF || function == FUNCTION_COALESCE;
    if (function == FUNCTION_TO_DECIMAL) return MAY_DECIMAL;
    if (term->kind == TERM_CALL && !picks && function != FUNCTION_DIV && function != FUNCTION_MIN_VAL &&
        function != FUNCTION_MAX_VAL)
        return 0;
    Types met = picks || term->kind != TERM_CALL ? other : 0;
    EACH(operand, term->operands, term->operand_count, const Term)
        if (function != FUNCTION_IF || operand > term->operands)
            met |= types_of_term(operand, variables.types);
    return met;
}

static Cell operate(Context *context, const Term *term, Types met, Variables variables) {
    Cell a = compute_beside(context, &term->operands[0], met, variables);
    Cell b = compute_beside(context, &term->operands[1], met, variables), result;
    if ((met & MAY_DECIMAL) && (types_of_term(term, variables.types) & MAY_FLOAT)) a = cell_as_decimal(a);
    if (decimals_operate(context, term->arithmetic, a, b, &result)) return result;
    result = arithmetic(term->arithmetic, a, b);
    if (result.type == TYPE_FLOAT && cell_as_decimal(result).type == TYPE_DECIMAL &&
        (types_of_term(term, variables.types) & MAY_NUMERIC) == MAY_DECIMAL)
        context_give_up(context, "a small float that came from a decimal and a float too large for one");
    return result;
}

static Cell call(Context *context, const Term *term, Types met, Variables variables) {
    Cell arguments[ARGUMENTS_MAX] = {{0}};
    if (term->operand_count > ARGUMENTS_MAX) {
        context_give_up(context, "so many arguments");
        return cell_null();
    }
    for (uint32_t i = 0; i < term->operand_count; i++)
        arguments[i] = compute_beside(context, &term->operands[i], met, variables);
    if ((term->function == FUNCTION_MIN_VAL || term->function == FUNCTION_MAX_VAL) && (met & MAY_DECIMAL) &&
        (types_of_term(term, variables.types) & MAY_FLOAT))
        arguments[0] = cell_as_decimal(arguments[0]);
    Cell a = arguments[0], result;
    if (decimals_call(context, term->function, arguments, term->operand_count, &result)) return result;
    switch (term->function) {
    case FUNCTION_ABS:
    case FUNCTION_SQRT:
    case FUNCTION_SIGN:
    case FUNCTION_TO_FLOAT: return of_number(term->function, a);
    case FUNCTION_POW: return power(a, arguments[1]);
    case FUNCTION_FLOOR:
    case FUNCTION_CEIL:
    case FUNCTION_TO_INT:
    case FUNCTION_ROUND: return rounded_term(context, term, a, variables);
    case FUNCTION_DIV: return whole_division(a, arguments[1]);
    case FUNCTION_MIN_VAL: return extreme(a, arguments[1], true);
    case FUNCTION_MAX_VAL: return extreme(a, arguments[1], false);
    case FUNCTION_LEN: return length_of(a);
    case FUNCTION_SUBSTR: return substring(context, a, arguments[1], arguments[2]);
    case FUNCTION_CONCAT: return concatenated(context, arguments, term->operand_count);
    case FUNCTION_LOWER:
    case FUNCTION_UPPER: return in_case(context, a, term->function == FUNCTION_UPPER);
    case FUNCTION_NFC:
    case FUNCTION_UNACCENT: return normalized(context, a, term->function == FUNCTION_NFC);
    case FUNCTION_JSON_GET: return json_text_get(context, a, arguments + 1, term->operand_count - 1);
    case FUNCTION_DATE_TRUNC:
    case FUNCTION_DATE_PART:
    case FUNCTION_FORMAT_TIME: return date_call(context, term->function, arguments, term->operand_count);
    case FUNCTION_IF: return arguments[cell_is_true(a) ? 1 : 2];
    case FUNCTION_IS_NULL: return cell_bool(a.type == TYPE_NULL);
    case FUNCTION_COALESCE: return first_known(arguments, term->operand_count);
    case FUNCTION_STARTS_WITH:
    case FUNCTION_ENDS_WITH:
    case FUNCTION_CONTAINS: return holds_text(term->function, a, arguments[1]);
    case FUNCTION_TO_STRING: return a.type == TYPE_STRING ? a : concatenated(context, arguments, 1);
    case FUNCTION_TIME_NOW: return cell_int(context->now_ms);
    case FUNCTION_TIME_ADD:
    case FUNCTION_TIME_SUB:
    case FUNCTION_TIME_DIFF:
    case FUNCTION_TIME_BEFORE:
    case FUNCTION_TIME_AFTER:
    case FUNCTION_WITHIN_LAST:
    case FUNCTION_INTERVALS_OVERLAP:
    case FUNCTION_INTERVAL_CONTAINS:
    case FUNCTION_POINT_IN_INTERVAL:
    case FUNCTION_TIME_BETWEEN: return time_call(term->function, arguments, term->operand_count);
    default:
        if (context->unmodelled == NULL)
            context_give_up(context,
                            region_printf(context->region, "the function %s", function_name(term->function)));
        return cell_null();
    }
}

/* A cursor that went through JSON may have 5 for the 5.0 of a float column. */
static Cell sort_value(Context *context, const Term *term, const Term *other, Variables variables) {
    Types others = other->kind == TERM_VARIABLE ? variables.types[other->variable] : 0;
    Cell value = compute_beside(context, term, others, variables);
    if (term->kind != TERM_VARIABLE && (others & MAY_DECIMAL)) return cell_as_decimal(value);
    bool meets_floats = term->kind != TERM_VARIABLE && (others & (SAID_FLOAT | MAY_INT)) == SAID_FLOAT;
    return meets_floats && cell_is_number(value) ? cell_float(cell_as_num(value)) : value;
}

int compute_order(Context *context, const Term *left, const Term *right, Variables variables) {
    Cell a = sort_value(context, left, right, variables), b = sort_value(context, right, left, variables);
    bool has_decimal = a.type == TYPE_DECIMAL || b.type == TYPE_DECIMAL;
    return has_decimal && cell_test(a, COMPARE_EQUAL, b, WITH_LITERAL) ? 0 : cell_order(a, b);
}

bool compute_test(Context *context, const Term *left, Comparison comparison, const Term *right,
                  Variables variables) {
    if (left->kind == TERM_ROW) {
        int order = 0;
        for (uint32_t i = 0; order == 0 && i < left->operand_count; i++)
            order = compute_order(context, &left->operands[i], &right->operands[i], variables);
        return cell_test(cell_int(order), comparison, cell_int(0), WITH_LITERAL);
    }
    Cell value = compute_beside(context, left, types_of_term(right, variables.types), variables);
    if (right->kind != TERM_ITEMS)
        return cell_test(value, comparison,
                         compute_beside(context, right, types_of_term(left, variables.types), variables),
                         mode_between(left, right, variables.types));
    const RowSet *items = json_text_items(context, compute(context, right->operands, variables));
    bool is_among = false;
    for (size_t i = 0; i < items->count; i++)
        is_among |= cell_test(value, COMPARE_EQUAL, *rowset_row(items, i), WITH_LITERAL);
    return is_among == (comparison == COMPARE_EQUAL);
}

static uint32_t count_true(Context *context, const Term *term, Variables variables) {
    uint32_t count = 0;
    EACH(operand, term->operands, term->operand_count, const Term)
        count += cell_is_true(compute(context, operand, variables));
    return count;
}

Cell compute(Context *context, const Term *term, Variables variables) {
    return compute_beside(context, term, 0, variables);
}

Cell compute_beside(Context *context, const Term *term, Types other, Variables variables) {
    switch (term->kind) {
    case TERM_CONSTANT:
        return ((other | variables.met) & MAY_DECIMAL) && term->constant.type == TYPE_FLOAT
                   ? cell_of_digits(term->constant)
                   : cell_of(term->constant);
    case TERM_ARITHMETIC: return operate(context, term, types_met(term, other, variables), variables);
    case TERM_NEGATE:
        return negated(compute_beside(context, term->operands, types_met(term, other, variables), variables));
    case TERM_CALL: return call(context, term, types_met(term, other, variables), variables);
    case TERM_TEST:
        return cell_bool(
            compute_test(context, &term->operands[0], term->comparison, &term->operands[1], variables));
    case TERM_ALL: return cell_bool(count_true(context, term, variables) == term->operand_count);
    case TERM_ANY: return cell_bool(count_true(context, term, variables) > 0);
    default: ASSERT(term->kind != TERM_AGGREGATE); return variables.values[term->variable];
    }
}
