/* Finds what narrows the rows of an atom: equal columns, the bounds of a range, and an order to stop in. */
#include <math.h>

#include "plan/join/planner.h"

static bool is_variable(const Expr *expr, Variable variable) {
    return expr->kind == EXPR_VARIABLE && expr->variable == variable;
}

/* Whether `side = other` narrows the variable to a few ranges. */
static bool solve(const Planner *planner, const Expr *side, const Expr *other, Match match, Variable variable,
                  Probe *probe) {
    if (!expr_is_known(other, planner->known)) return false;
    *probe = (Probe){.match = match, .value = other};
    if (is_variable(side, variable)) return true;
    if (side->kind != EXPR_ARITHMETIC || match_is_exact(match) ||
        (side->arithmetic != ARITHMETIC_ADD && side->arithmetic != ARITHMETIC_SUBTRACT))
        return false;
    bool first = is_variable(&side->operands[0], variable);
    if (!first && !is_variable(&side->operands[1], variable)) return false;
    probe->match = MATCH_CLOSE;
    probe->offset = &side->operands[first ? 1 : 0];
    if (side->arithmetic == ARITHMETIC_SUBTRACT)
        probe->offset_role = first ? OFFSET_SUBTRACTED : OFFSET_MINUEND;
    return expr_is_known(probe->offset, planner->known);
}

static bool probe_for_variable(const Planner *planner, Variable variable, Probe *probe) {
    *probe = (Probe){.match = MATCH_IDENTICAL, .value = &planner->variables[variable]};
    if (planner->known[variable]) return true;
    for (size_t i = 0; i < planner->equations.count; i++) {
        const Goal *goal = &planner->expanded.goals.items[planner->equations.items[i]];
        if (planner->done[planner->equations.items[i]]) continue;
        Match match = goal->kind == GOAL_TEST ? goal->match : MATCH_NUMERIC;
        if (solve(planner, &goal->left, &goal->right, match, variable, probe) ||
            solve(planner, &goal->right, &goal->left, match, variable, probe))
            return true;
    }
    return false;
}

static bool is_joined(const Planner *planner, const Expr *expr) {
    return expr != NULL && !expr_is_known(expr, planner->fixed);
}

static void find_probes(Planner *planner, const Goal *goal, Narrowing *out) {
    for (uint32_t i = 0; i < goal->arity; i++) {
        Probe *probe = &planner->probes[i];
        if (goal->kind == GOAL_NEGATION)
            *probe = (Probe){.match = goal->patterns[i].match, .value = &goal->patterns[i].expr};
        planner->probed[i] = goal->kind == GOAL_NEGATION
                                 ? probe->match != MATCH_ANY
                                 : probe_for_variable(planner, goal->arguments[i], probe);
        if (!planner->probed[i]) continue;
        out->equalities++;
        out->joined |= is_joined(planner, probe->value) || is_joined(planner, probe->offset);
    }
}

bool is_prefix_test(const Goal *goal) {
    return goal->kind == GOAL_TEST && goal->comparison == COMPARE_EQUAL && goal->left.kind == EXPR_CALL &&
           goal->left.function == FUNCTION_STARTS_WITH && goal->right.kind == EXPR_CONSTANT &&
           goal->right.constant == VALUE_TRUE;
}

/* Whether the expression uses a flagged variable, or with `flag` false one that is not, besides `variable`.
 */
static bool uses_other(const Expr *expr, Variable variable, const bool *flags, bool flag) {
    if (expr->kind == EXPR_VARIABLE) return expr->variable != variable && flags[expr->variable] == flag;
    for (uint32_t i = 0; i < expr->operand_count; i++)
        if (uses_other(&expr->operands[i], variable, flags, flag)) return true;
    return false;
}

static bool bound_uses(const Bound *bound, const bool *flags, bool flag) {
    return flags != NULL && (uses_other(bound->side, bound->variable, flags, flag) ||
                             uses_other(bound->other, bound->variable, flags, flag));
}

static bool as_bound(const Planner *planner, const Goal *test, Variable variable, Bound *out) {
    static const Comparison MIRRORED[] = {[COMPARE_LESS] = COMPARE_GREATER,
                                          [COMPARE_LESS_EQUAL] = COMPARE_GREATER_EQUAL,
                                          [COMPARE_GREATER] = COMPARE_LESS,
                                          [COMPARE_GREATER_EQUAL] = COMPARE_LESS_EQUAL};
    bool compares = !is_prefix_test(test);
    const Expr *left = compares ? &test->left : &test->left.operands[0];
    const Expr *right = compares ? &test->right : &test->left.operands[1];
    bool on_left = expr_uses(left, variable);
    *out = (Bound){.variable = variable,
                   .side = on_left ? left : right,
                   .other = on_left ? right : left,
                   .comparison = on_left ? test->comparison : MIRRORED[test->comparison],
                   .match = test->match};
    if (!compares) out->kind = on_left ? BOUND_STARTS_WITH : BOUND_BEGINS;
    if (!(compares ? expr_is_monotone(out->side, variable) : is_variable(out->side, variable)) ||
        !expr_is_known(out->other, planner->known) || bound_uses(out, planner->known, false))
        return false;
    out->moves = bound_uses(out, planner->moving, true);
    return true;
}

/* What is known of a column's bounds. */
enum { FROM_BELOW = 1, FROM_ABOVE = 2, BOTH_SIDES = 3, JOINED = 4, MOVES = 8, TIMED = 16, SORTED = 32 };

/* Factors are taken to be positive, which can only spoil the choice of an index. */
static bool rises(const Expr *expr, Variable variable) {
    Arithmetic arithmetic = ARITHMETIC_ADD;
    const Expr *left = NULL;
    const Expr *right = NULL;
    if (expr->kind == EXPR_NEGATE) return !rises(expr->operands, variable);
    if (!expr_as_arithmetic(expr, &arithmetic, &left, &right)) return true;
    if (expr_uses(left, variable)) return rises(left, variable);
    return rises(right, variable) != (arithmetic == ARITHMETIC_SUBTRACT);
}

static unsigned find_bounds(const Planner *planner, Variable variable, Bounds *out) {
    unsigned traits = 0;
    out->count = 0;
    for (size_t i = 0; i < planner->inequalities.count && out->count < BOUNDS_MAX; i++) {
        size_t goal = planner->inequalities.items[i];
        Bound *bound = &out->items[out->count];
        if (planner->done[goal] || !as_bound(planner, &planner->expanded.goals.items[goal], variable, bound))
            continue;
        out->count++;
        if (bound->kind != BOUND_COMPARISON)
            traits |= BOTH_SIDES;
        else
            traits |= (bound->comparison >= COMPARE_GREATER) == rises(bound->side, variable) ? FROM_BELOW
                                                                                             : FROM_ABOVE;
        if (bound_uses(bound, planner->fixed, false)) traits |= JOINED;
        if (bound->match == MATCH_SORTED) traits |= SORTED;
        if (bound->moves) traits |= planner->awaits_clock_test != NULL ? MOVES | TIMED : MOVES;
    }
    return traits;
}

static unsigned merit_of(unsigned traits) {
    /* The clock always moves, whereas most other rows only come and go. */
    unsigned sides = (traits & BOTH_SIDES) == BOTH_SIDES ? 4 : traits != 0;
    return sides + ((traits & JOINED) != 0) + ((traits & MOVES) != 0) + 8U * ((traits & TIMED) != 0);
}

/* Two columns of which one is bounded from above and the other from below, in the same way, are taken for the
 * start and the end of an interval. */
static bool find_span(const Planner *planner, const Goal *goal, unsigned manner, Narrowing *out) {
    uint32_t ends[BOTH_SIDES] = {NO_COLUMN, NO_COLUMN, NO_COLUMN};
    for (uint32_t i = 0; i < goal->arity && i < ORDER_COLUMN_LIMIT; i++) {
        unsigned traits = planner->probed[i] ? 0 : find_bounds(planner, goal->arguments[i], &out->bounds);
        if (traits == (manner | FROM_BELOW) || traits == (manner | FROM_ABOVE)) ends[traits & BOTH_SIDES] = i;
    }
    if (ends[FROM_ABOVE] == NO_COLUMN || ends[FROM_BELOW] == NO_COLUMN) return false;
    out->ranged = ends[FROM_ABOVE];
    out->span_end = ends[FROM_BELOW];
    find_bounds(planner, goal->arguments[out->span_end], &out->end_bounds);
    return true;
}

/* Chooses the column whose range is likely to be the narrowest. */
static void find_range(const Planner *planner, const Goal *goal, Narrowing *out) {
    unsigned best = 0;
    for (uint32_t i = 0; i < goal->arity && i < ORDER_COLUMN_LIMIT; i++) {
        unsigned traits = planner->probed[i] ? 0 : find_bounds(planner, goal->arguments[i], &out->bounds);
        if (merit_of(traits) <= merit_of(best)) continue;
        best = traits;
        out->ranged = i;
    }
    out->joined |= (best & JOINED) != 0;
    out->is_narrow_range = (best & BOTH_SIDES) == BOTH_SIDES ||
                           (best != 0 && (best & SORTED) == 0 && find_span(planner, goal, best & ~(unsigned)BOTH_SIDES, out));
    out->is_timed = (best & TIMED) != 0;
    out->is_narrow_range |= out->is_timed;
    out->bounds.count = 0;
}

static uint32_t column_of(const Goal *goal, Variable variable) {
    for (uint32_t i = 0; i < goal->arity && i < ORDER_COLUMN_LIMIT; i++)
        if (goal->arguments[i] == variable) return i;
    return NO_COLUMN;
}

/* Whether the variable has one value for each run of rows that the probes find. */
static bool is_settled(const Planner *planner, const Goal *goal, Variable variable) {
    uint32_t column = column_of(goal, variable);
    return planner->known[variable] || (column != NO_COLUMN && planner->probed[column]);
}

static void find_keys(const Planner *planner, const Goal *goal, Narrowing *out) {
    const Top *top = planner->options->top;
    const Variable *head = planner->clause->head.items;
    for (uint32_t i = 0; i < top->group_width; i++)
        if (!is_settled(planner, goal, head[i])) return;
    EACH_ITEM(key, top->keys, const SortKey) {
        uint32_t column = column_of(goal, head[key->column]);
        bool repeats = is_settled(planner, goal, head[key->column]);
        for (uint32_t i = 0; i < out->key_count; i++) repeats |= out->keys[i].column == column;
        if (repeats) continue;
        if (column == NO_COLUMN || out->key_count == ORDER_LEADING_MAX) return;
        out->has_first_key |= key == top->keys.items;
        out->keys[out->key_count++] = (SortKey){column, key->descending};
    }
    out->has_all_keys = true;
}

void find_narrowing(Planner *planner, const Goal *goal, Narrowing *out) {
    out->equalities = out->key_count = out->bounds.count = out->end_bounds.count = 0;
    out->joined = out->is_timed = out->is_narrow_range = out->has_all_keys = out->has_first_key = false;
    out->ranged = out->span_end = NO_COLUMN;
    find_probes(planner, goal, out);
    out->is_equijoined = out->joined;
    if (goal->kind != GOAL_ATOM) return;
    if (planner->inequalities.count > 0) find_range(planner, goal, out);
    if (planner->options->top != NULL && !planner->stops_early) find_keys(planner, goal, out);
    if (out->is_narrow_range &&
        (out->span_end != NO_COLUMN || (out->key_count > 0 && out->keys[0].column != out->ranged)))
        out->key_count = 0;
    if (out->key_count > 0) out->ranged = out->keys[0].column;
    if (out->ranged != NO_COLUMN) find_bounds(planner, goal->arguments[out->ranged], &out->bounds);
}

double narrowed_rows(const Planner *planner, const Narrowing *narrowing, double rows) {
    enum { ONE_SIDED_SHARE = 3, ROWS_PER_SOLUTION = 2 };
    if (narrowing->is_timed) return fmin(rows, 2);
    if (narrowing->is_narrow_range)
        rows = sqrt(rows);
    else if (narrowing->bounds.count > 0)
        rows /= ONE_SIDED_SHARE;
    return narrowing->key_count > 0 ? fmin(rows, (double)planner->options->top->count * ROWS_PER_SOLUTION)
                                    : rows;
}
