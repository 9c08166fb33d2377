/* Evaluates arithmetic, calls and comparisons. An undefined result is null. Only resource limits and a
 * decimal's size are errors. */
#pragma once

#include "eval/execution.h"
#include "plan/clause.h"

#define CLOSE_TOLERANCE 1e-10

MUST_USE Status expr_compute(Execution *exec, const Expr *expr, const Value *variables, Value *out);

MUST_USE static inline Status expr_value(Execution *exec, const Expr *expr, const Value *variables,
                                         Value *out) {
    if (expr->kind > EXPR_VARIABLE) return expr_compute(exec, expr, variables, out);
    *out = expr->kind == EXPR_VARIABLE ? variables[expr->variable] : expr->constant;
    return ENTAIL_OK;
}

/* Maps values with the same JSON to one value: NaN and infinities are all null, and empty vectors are
 * equal. */
MUST_USE Status value_as_sent(Execution *exec, Value value, Value *out);

/* Whether `value` improves on `best` for a min or a max. Both ignore null. */
static inline bool value_beats(AggregateKind kind, Value value, Value best) {
    if (value == VALUE_NULL || best == VALUE_NULL) return value != VALUE_NULL;
    int order = value_is_small_int(value) && value_is_small_int(best) ? (value > best) - (value < best)
                                                                      : value_compare(value, best);
    return kind == AGGREGATE_MIN ? order < 0 : order > 0;
}

bool values_match(Match match, Value a, Value b);
bool comparison_holds_of_any(Comparison comparison, Match match, Value a, Value b);

static inline bool comparison_holds(Comparison comparison, Match match, Value a, Value b) {
    /* By comparison, a bit for each of below, equal and above. */
    static const uint8_t PASSES[] = {
        [COMPARE_EQUAL] = 2,      [COMPARE_NOT_EQUAL] = 5, [COMPARE_LESS] = 1,
        [COMPARE_LESS_EQUAL] = 3, [COMPARE_GREATER] = 4,   [COMPARE_GREATER_EQUAL] = 6};
    if (!value_is_small_int(a) || !value_is_small_int(b) || match == MATCH_ANY || match == MATCH_WORDS)
        return comparison_holds_of_any(comparison, match, a, b);
    return (PASSES[comparison] >> ((a >= b) + (a > b)) & 1) != 0;
}

double number_as_float(Value number);
/* Converts a value for a `float` column: a number becomes the nearest float, and others are unchanged. */
static inline Value value_as_float(Value value) {
    return !value_is_float(value) && value_is_number(value) ? value_of_float(number_as_float(value)) : value;
}
/* The same for a `decimal` column. A float that no decimal equals is unchanged too. */
MUST_USE Status value_as_decimal(Execution *exec, Value value, Value *out);
