#include "eval/scan.h"

#include <math.h>

#include "eval/expr.h"

static void add_range(Ranges *ranges, Word low, Word high) {
    size_t at = ranges->count++;
    for (; at > 0 && ranges->items[at - 1].low > low; at--) ranges->items[at] = ranges->items[at - 1];
    ranges->items[at].low = low;
    ranges->items[at].high = high;
}

static void add_floats(Ranges *ranges, double low, double high) {
    add_range(ranges, value_of_float(low), value_of_float(high == 0 ? 0.0 : high));
}

static void add_ints(Ranges *ranges, double low, double high) {
    double first = fmax(ceil(low), (double)VALUE_SMALL_INT_MIN);
    double last = fmin(floor(high), (double)VALUE_SMALL_INT_MAX);
    if (first <= last)
        add_range(ranges, value_of_small_int((int64_t)first), value_of_small_int((int64_t)last));
    /* Large ints lie in the order of their addresses. */
    if (low < (double)VALUE_SMALL_INT_MIN || high > (double)VALUE_SMALL_INT_MAX)
        add_range(ranges, VALUE_TAG_LARGE_INT, VALUE_TAG_LARGE_INT | VALUE_ADDRESS_MASK);
}

Status equal_numbers(Execution *exec, Value value, Value *out, size_t *count) {
    *count = 0;
    if (!value_is_number(value)) out[(*count)++] = value;
    if (!value_is_number(value) || value == VALUE_NAN) return ENTAIL_OK;
    double real = number_as_float(value);
    Decimal whole = value_is_decimal(value) ? decimal_trim(decimal_in(value_datum(value))) : (Decimal){0};
    if (value_is_int(value))
        out[(*count)++] = value;
    else if (value_is_decimal(value) && whole.scale == 0 && whole.coefficient == (int64_t)whole.coefficient)
        TRY(exec_intern(exec, datum_int((int64_t)whole.coefficient), &out[(*count)++]));
    else if (value_is_float(value) && real == floor(real) && real >= -0x1p63 && real < 0x1p63)
        TRY(exec_intern(exec, datum_int((int64_t)real), &out[(*count)++]));
    if (values_match(MATCH_NUMERIC, value, value_of_float(real))) out[(*count)++] = value_of_float(real);

    return ENTAIL_OK;
}

static void add_scales(Ranges *ranges, Value decimal) {
    add_range(ranges, decimal & ~VALUE_SCALE_MASK, decimal | VALUE_SCALE_MASK);
}

/* Decimals are looked for if the value is one, or if `is_exact`. */
static Status add_equals(Execution *exec, Value value, bool is_exact, Ranges *out) {
    Value equal[3];
    size_t count = 0;
    TRY(equal_numbers(exec, value, equal, &count));
    for (size_t i = 0; i < count; i++) add_range(out, equal[i], equal[i]);
    if (is_exact) TRY(value_as_decimal(exec, value, &value));
    if (value_is_decimal(value)) add_scales(out, value);
    return ENTAIL_OK;
}

/* Such a sum may have been rounded, and undoing it may overflow. */
static bool is_near_decimal_limit(Value number) {
    Decimal decimal = {0};
    Wide limit = decimal_power(DECIMAL_DIGITS_MAX - 1);
    return !datum_to_decimal(value_datum(number), &decimal) || decimal.scale == DECIMAL_DIGITS_MAX ||
           decimal.coefficient >= limit || decimal.coefficient <= -limit;
}

/* The values that, combined with `offset` as the probe says, come within the tolerance of `target`. */
static Status add_solutions(Execution *exec, const Probe *probe, Value target, Value offset, Ranges *out) {
    Expr operands[2] = {expr_constant(target), expr_constant(offset)};
    if (probe->offset_role == OFFSET_MINUEND) {
        operands[0].constant = offset;
        operands[1].constant = target;
    }
    Expr inverse = {.kind = EXPR_ARITHMETIC, .operand_count = 2, .operands = operands};
    inverse.arithmetic = probe->offset_role == OFFSET_SUBTRACTED ? ARITHMETIC_ADD : ARITHMETIC_SUBTRACT;
    Value solution = 0;
    bool is_exact = value_is_decimal(target) || value_is_decimal(offset);
    if (is_exact && (is_near_decimal_limit(target) || is_near_decimal_limit(offset))) {
        add_range(out, 0, UINT64_MAX);
        return ENTAIL_OK;
    }
    TRY(expr_compute(exec, &inverse, NULL, &solution));
    if (is_exact) return add_equals(exec, solution, true, out);
    double slack =
        2 * CLOSE_TOLERANCE + (fabs(number_as_float(target)) + fabs(number_as_float(offset))) * 0x1p-50;
    if (!value_is_number(solution) || !isfinite(slack)) {
        add_range(out, 0, UINT64_MAX);
        return ENTAIL_OK;
    }
    double center = number_as_float(solution);
    add_floats(out, center - slack, center + slack);
    /* Near the ends of the ints, other sums overflow into a float that is close to the target. */
    if (value_is_int(solution) && fabs(number_as_float(target)) < 0x1p63)
        add_range(out, solution, solution);
    else
        add_ints(out, center - slack, center + slack);
    return ENTAIL_OK;
}

void ranges_of_scales(Value value, Ranges *out) {
    out->count = 0;
    if (value_is_decimal(value))
        add_scales(out, value);
    else
        add_range(out, value, value);
}

Status probe_ranges(Execution *exec, const Probe *probe, const Value *variables, Ranges *out) {
    Value value = 0;
    Value offset = value_of_small_int(0);
    out->count = 0;
    if (probe->match == MATCH_ANY) {
        add_range(out, 0, UINT64_MAX);
        return ENTAIL_OK;
    }
    TRY(expr_value(exec, probe->value, variables, &value));
    if (probe->offset != NULL) {
        TRY(expr_value(exec, probe->offset, variables, &offset));
        if (value == VALUE_NULL) add_range(out, 0, UINT64_MAX); /* Any value may have failed to add up. */
        if (!value_is_number(value) || !value_is_number(offset)) return ENTAIL_OK;
    }
    if (probe->match == MATCH_CLOSE && value_is_number(value))
        return add_solutions(exec, probe, value, offset, out);
    if (probe->match != MATCH_IDENTICAL) return add_equals(exec, value, match_is_exact(probe->match), out);
    add_range(out, value, value);
    return ENTAIL_OK;
}

/* Seeks the lowest key that agrees with `key` before `column`. */
static const Word *seek_from(Scan *scan, size_t column) {
    for (; column < scan->length; column++) scan->key[column] = scan->ranges[column].items[0].low;
    return cursor_seek(&scan->cursor, scan->tree, scan->key, scan->length);
}

const Word *scan_leap(Scan *scan, const Word *row) {
    if (scan->ranges == NULL) return row != NULL && words_equal(row, scan->key, scan->length) ? row : NULL;
    for (size_t column = 0; row != NULL && column < scan->length;) {
        const Ranges *ranges = &scan->ranges[column];
        size_t next = 0;
        while (next < ranges->count && ranges->items[next].high < row[column]) next++;
        if (next < ranges->count && ranges->items[next].low <= row[column]) {
            column++;
            continue;
        }
        if (next < ranges->count) {
            words_copy(scan->key, row, column);
            scan->key[column] = ranges->items[next].low;
            row = seek_from(scan, column + 1);
        } else {
            while (column > 0 &&
                   row[column - 1] == scan->ranges[column - 1].items[scan->ranges[column - 1].count - 1].high)
                column--;
            row = column == 0 ? NULL : cursor_seek_past(&scan->cursor, scan->tree, row, column);
        }
        column = 0;
    }
    return row;
}

const Word *scan_first(Scan *scan) {
    if (scan->ranges == NULL) {
        const Word *row = cursor_seek(&scan->cursor, scan->tree, scan->key, scan->length);
        return row != NULL && words_equal(row, scan->key, scan->length) ? row : NULL;
    }
    for (size_t column = 0; column < scan->length; column++)
        if (scan->ranges[column].count == 0) return NULL;
    return scan_leap(scan, seek_from(scan, 0));
}
