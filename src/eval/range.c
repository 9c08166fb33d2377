#include "eval/range.h"

#include <math.h>

#include "eval/expr.h"

/* More than the relative and the absolute error of one operation on floats or decimals. */
#define ROUNDING 0x1p-50
#define UNDERFLOW 1e-37
/* The functions of time clamp their results not far beyond this. */
#define LARGEST_UNCLAMPED 0x1p62

/* Values that `<` can compare have the same family. Families are numbered in value order. */
static int family_of(Datum datum) {
    if (datum_is_number(datum)) return datum.type == TYPE_FLOAT && isnan(datum.real) ? TYPE_FLOAT : TYPE_INT;
    return (int)datum.type;
}

static int limit_side(const Limit *limit, Value value) {
    int order = 0;
    if (value_is_small_int(value) && value_is_small_int(limit->word)) {
        order = (value > limit->word) - (value < limit->word);
    } else if (limit->kind == LIMIT_SORTED) {
        order = value_compare_sorted(value, limit->word);
    } else {
        Datum datum = value_datum(value);
        int family = family_of(datum) - family_of(limit->value);
        if (family != 0) return family < 0 ? -1 : 1;
        if (limit->kind == LIMIT_PREFIX && datum.text.length > limit->value.text.length)
            datum.text.length = limit->value.text.length;
        order = datum.type == TYPE_STRING ? bytes_compare(datum.text, limit->value.text)
                                          : datum_compare_numbers(datum, limit->value);
    }
    return (order == 0 ? limit->open : (order < 0) == (limit->outside < 0)) ? limit->outside : 0;
}

int range_side(const Range *range, Value value) {
    int side = 0;
    EACH(limit, range->limits, range->count, const Limit) {
        int own = limit_side(limit, value);
        if (own < 0) return own;
        side |= own;
    }
    return side;
}

static void add_float(Range *range, int outside, double real) {
    range_add(range, (Limit){LIMIT_COMPARED, outside, false, datum_float(real), VALUE_NULL});
}

/* An inequality on the way to being solved for its variable: the variable is on this side of `at`, give or
 * take `error`. */
typedef struct {
    double at, error;
    int outside;
    bool is_vague; /* Nothing can be said. */
} Solution;

static void undo_operation(Solution *solution, Arithmetic arithmetic, double operand, bool variable_is_left) {
    double before = solution->at;
    if (arithmetic == ARITHMETIC_MULTIPLY || arithmetic == ARITHMETIC_DIVIDE) {
        bool divides = arithmetic == ARITHMETIC_MULTIPLY;
        solution->is_vague |= operand == 0 || !isfinite(operand);
        if (solution->is_vague) return;
        double error = solution->error + fabs(before) * ROUNDING + UNDERFLOW;
        solution->at = divides ? before / operand : before * operand;
        solution->error =
            fabs(divides ? error / operand : error * operand) + fabs(solution->at) * ROUNDING + UNDERFLOW;
        if (operand < 0) solution->outside = -solution->outside;
        return;
    }
    if (arithmetic == ARITHMETIC_ADD)
        solution->at = before - operand;
    else
        solution->at = variable_is_left ? before + operand : operand - before;
    if (arithmetic == ARITHMETIC_SUBTRACT && !variable_is_left) solution->outside = -solution->outside;
    solution->error += (fabs(before) + fabs(operand)) * ROUNDING * 2;
}

/* Undoes the arithmetic around the variable, from the outside in. */
static Status add_solved(Range *range, const Bound *bound, Solution solution, const Value *variables,
                         Margin margin, Execution *exec) {
    bool needs_int = bound->match == MATCH_INTS;
    for (const Expr *expr = bound->side; expr->kind != EXPR_VARIABLE;) {
        Arithmetic arithmetic = ARITHMETIC_SUBTRACT;
        const Expr *left = NULL;
        const Expr *right = expr->operands;
        Value operand = value_of_small_int(0);
        bool is_binary = expr_as_arithmetic(expr, &arithmetic, &left, &right);
        bool is_left = is_binary && expr_uses(left, bound->variable);
        if (is_binary) TRY(expr_value(exec, is_left ? right : left, variables, &operand));
        range->is_empty |= expr->kind == EXPR_CALL ? !value_is_int(operand) : !value_is_number(operand);
        if (range->is_empty) return ENTAIL_OK;
        /* Where an int is needed, the type of a result matters, and that may change with the operand. */
        solution.is_vague |= expr->kind == EXPR_CALL ? !(fabs(solution.at) < LARGEST_UNCLAMPED)
                                                     : needs_int && margin == RANGE_INNER;
        needs_int |= expr->kind == EXPR_CALL;
        undo_operation(&solution, arithmetic, number_as_float(operand), is_left);
        expr = is_left ? left : right;
    }
    double limit = solution.at + solution.error * solution.outside * margin;
    if (!solution.is_vague && isfinite(limit))
        add_float(range, solution.outside, limit);
    else if (margin == RANGE_OUTER)
        add_float(range, -1, -INFINITY);
    else
        range->is_empty = true;
    return ENTAIL_OK;
}

Status range_add_bound(Range *range, const Bound *bound, const Value *variables, Margin margin,
                       Execution *exec) {
    Limit limit = {LIMIT_COMPARED, bound->comparison >= COMPARE_GREATER ? -1 : 1,
                   .open = bound->comparison == COMPARE_LESS || bound->comparison == COMPARE_GREATER};
    TRY(expr_value(exec, bound->other, variables, &limit.word));
    limit.value = value_datum(limit.word);
    bool is_direct = bound->side->kind == EXPR_VARIABLE;
    if (bound->match == MATCH_SORTED)
        limit.kind = LIMIT_SORTED;
    else if (bound->kind != BOUND_COMPARISON)
        range->is_empty |= limit.value.type != TYPE_STRING;
    else if (bound->match == MATCH_INTS)
        range->is_empty |= limit.value.type != TYPE_INT;
    else
        range->is_empty |=
            family_of(limit.value) != TYPE_INT && !(is_direct && limit.value.type == TYPE_STRING);
    if (range->is_empty) return ENTAIL_OK;
    if (!is_direct) {
        double at = number_as_float(limit.word);
        return add_solved(range, bound, (Solution){at, fabs(at) * ROUNDING + UNDERFLOW, limit.outside, false},
                          variables, margin, exec);
    }
    if (bound->kind == BOUND_STARTS_WITH) {
        limit.kind = LIMIT_PREFIX;
        range_add(range, (Limit){LIMIT_COMPARED, -1, false, limit.value, limit.word});
    }
    range_add(range, limit);
    return ENTAIL_OK;
}

/* The class of an interval of numbers is the least power of 4 that is above its length. */
enum { SHORTEST_CLASS = -32, LONGEST_CLASS = 500, FIRST_TEXT_CLASS = 1000, TEXT_CLASSES = 64 };
#define CLASS_OF_ANY_LENGTH VALUE_TRUE
#define CLASS_WITHOUT_END VALUE_NULL

size_t common_prefix(Bytes a, Bytes b) {
    size_t length = 0;
    while (length < a.length && length < b.length && a.data[length] == b.data[length]) length++;
    return length;
}

Word span_class(Value start, Value end) {
    Datum first = value_datum(start);
    Datum last = value_datum(end);
    if (family_of(last) != TYPE_INT && last.type != TYPE_STRING) return CLASS_WITHOUT_END;
    if (family_of(first) != family_of(last)) return CLASS_OF_ANY_LENGTH;
    if (last.type == TYPE_STRING) {
        size_t shared = common_prefix(first.text, last.text);
        return value_of_small_int(FIRST_TEXT_CLASS +
                                  (int64_t)(shared < TEXT_CLASSES ? shared : TEXT_CLASSES));
    }
    double length = number_as_float(end) - number_as_float(start);
    if (!(length < ldexp(1, 2 * LONGEST_CLASS))) return CLASS_OF_ANY_LENGTH;
    if (length < ldexp(1, 2 * SHORTEST_CLASS)) return value_of_small_int(SHORTEST_CLASS);
    return value_of_small_int((ilogb(length) - 2 * SHORTEST_CLASS) / 2 + SHORTEST_CLASS + 1);
}

void range_add_span(Range *starts, Word class, const Range *ends) {
    starts->is_empty |= ends->is_empty || class == CLASS_WITHOUT_END;
    if (starts->is_empty || class == CLASS_OF_ANY_LENGTH) return;
    int64_t number = value_small_int(class);
    EACH(end, ends->limits, ends->count, const Limit) {
        if (end->outside > 0) continue;
        starts->is_empty |= (end->value.type == TYPE_STRING) != (number >= FIRST_TEXT_CLASS);
        if (starts->is_empty) return;
        if (end->value.type == TYPE_STRING) {
            Bytes shared = end->value.text;
            if (shared.length > (size_t)(number - FIRST_TEXT_CLASS))
                shared.length = (size_t)(number - FIRST_TEXT_CLASS);
            range_add(starts, (Limit){LIMIT_COMPARED, -1, false, datum_string(shared), VALUE_NULL});
            continue;
        }
        double at = datum_to_float(end->value);
        double length = ldexp(1, 2 * (int)number);
        if (isfinite(at)) add_float(starts, -1, at - length - (fabs(at) + length) * ROUNDING * 4);
    }
}
