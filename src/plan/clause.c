#include "plan/clause.h"

static void expr_each_variable(const Expr *expr, VariableFn *visit, void *context) {
    if (expr->kind == EXPR_VARIABLE) visit(context, (Variable *)&expr->variable);
    for (uint32_t i = 0; i < expr->operand_count; i++) expr_each_variable(&expr->operands[i], visit, context);
}

void goal_each_variable(const Goal *goal, VariableFn *visit, void *context) {
    if (goal->kind == GOAL_ATOM) {
        for (uint32_t i = 0; i < goal->arity; i++) visit(context, &goal->arguments[i]);
    } else if (goal->kind == GOAL_NEGATION) {
        for (uint32_t i = 0; i < goal->arity; i++)
            expr_each_variable(&goal->patterns[i].expr, visit, context);
    } else {
        expr_each_variable(&goal->left, visit, context);
        expr_each_variable(&goal->right, visit, context);
    }
}

static void set_flag(void *flags, Variable *variable) { ((bool *)flags)[*variable] = true; }

void goal_mark_variables(const Goal *goal, bool *flags) { goal_each_variable(goal, set_flag, flags); }

bool expr_is_known(const Expr *expr, const bool *known) {
    if (expr->kind == EXPR_VARIABLE) return known[expr->variable];
    for (uint32_t i = 0; i < expr->operand_count; i++)
        if (!expr_is_known(&expr->operands[i], known)) return false;
    return true;
}

bool expr_touches(const Expr *expr, const bool *flags) {
    if (expr->kind == EXPR_VARIABLE) return flags[expr->variable];
    for (uint32_t i = 0; i < expr->operand_count; i++)
        if (expr_touches(&expr->operands[i], flags)) return true;
    return false;
}

bool atom_has_variable(const Goal *goal, Variable variable) {
    for (uint32_t i = 0; goal->kind == GOAL_ATOM && i < goal->arity; i++)
        if (goal->arguments[i] == variable) return true;
    return false;
}

bool expr_uses(const Expr *expr, Variable variable) {
    if (expr->kind == EXPR_VARIABLE) return expr->variable == variable;
    for (uint32_t i = 0; i < expr->operand_count; i++)
        if (expr_uses(&expr->operands[i], variable)) return true;
    return false;
}

bool expr_as_arithmetic(const Expr *expr, Arithmetic *arithmetic, const Expr **left, const Expr **right) {
    bool is_call = expr->kind == EXPR_CALL;
    bool swaps = is_call && expr->function == FUNCTION_INTERVAL_DURATION;
    if (expr->kind == EXPR_ARITHMETIC)
        *arithmetic = expr->arithmetic;
    else if (is_call && expr->function == FUNCTION_TIME_ADD)
        *arithmetic = ARITHMETIC_ADD;
    else if (swaps ||
             (is_call && (expr->function == FUNCTION_TIME_SUB || expr->function == FUNCTION_TIME_DIFF)))
        *arithmetic = ARITHMETIC_SUBTRACT;
    else
        return false;
    *left = &expr->operands[swaps];
    *right = &expr->operands[!swaps];
    return true;
}

bool expr_is_monotone(const Expr *expr, Variable variable) {
    Arithmetic arithmetic = ARITHMETIC_ADD;
    const Expr *left = NULL;
    const Expr *right = NULL;
    if (expr->kind == EXPR_NEGATE) return expr_is_monotone(expr->operands, variable);
    if (!expr_as_arithmetic(expr, &arithmetic, &left, &right))
        return expr->kind == EXPR_VARIABLE && expr->variable == variable;
    if (arithmetic == ARITHMETIC_REMAINDER) return false;
    if (!expr_uses(right, variable)) return expr_is_monotone(left, variable);
    return arithmetic != ARITHMETIC_DIVIDE && !expr_uses(left, variable) && expr_is_monotone(right, variable);
}

static void count_use(void *counts, Variable *variable) { ((uint32_t *)counts)[*variable]++; }

void goal_count_variables(const Goal *goal, uint32_t *counts) { goal_each_variable(goal, count_use, counts); }

Status clause_copy(Arena *arena, const Clause *clause, Clause *out) {
    /* It leaves out the shared plans, which other threads may be adding to. */
    *out = (Clause){clause->goals, clause->head, clause->variable_count, .rule = clause->rule,
                    .written = clause->written, .reads_solutions = clause->reads_solutions};
    out->goals.capacity = clause->goals.count;
    out->head.capacity = clause->head.count;
    TRY_ALLOC(out->goals.items = arena_copy(arena, clause->goals.items, clause->goals.count * sizeof(Goal)));
    TRY_ALLOC(out->head.items = arena_copy(arena, clause->head.items, clause->head.count * sizeof(Variable)));
    return ENTAIL_OK;
}

Status clause_of_table(Arena *arena, uint32_t table, uint32_t arity, Clause *out) {
    *out = (Clause){.variable_count = arity};
    Variable *arguments = ARENA_ARRAY(arena, Variable, arity);
    TRY_ALLOC(arguments);
    for (uint32_t i = 0; i < arity; i++) {
        arguments[i] = (Variable)i;
        TRY_ALLOC(ARENA_PUSH(arena, out->head, (Variable)i));
    }
    TRY_ALLOC(ARENA_PUSH(arena, out->goals, (Goal){GOAL_ATOM, table, arity, .arguments = arguments}));
    return ENTAIL_OK;
}

Status expr_copy(Arena *arena, const Expr *expr, Expr *out) {
    const Expr *operands = expr->operands;
    *out = *expr;
    if (out->operand_count > 0) TRY_ALLOC(out->operands = ARENA_ARRAY(arena, Expr, out->operand_count));
    for (uint32_t i = 0; i < out->operand_count; i++) TRY(expr_copy(arena, &operands[i], &out->operands[i]));
    return ENTAIL_OK;
}

Status goal_copy(Arena *arena, const Goal *goal, Goal *out) {
    *out = *goal;
    if (goal->kind == GOAL_ATOM)
        TRY_ALLOC(out->arguments = arena_copy(arena, out->arguments, out->arity * sizeof(Variable)));
    if (goal->kind == GOAL_NEGATION)
        TRY_ALLOC(out->patterns = arena_copy(arena, out->patterns, out->arity * sizeof(Pattern)));
    for (uint32_t i = 0; goal->kind == GOAL_NEGATION && i < goal->arity; i++)
        TRY(expr_copy(arena, &out->patterns[i].expr, &out->patterns[i].expr));
    TRY(expr_copy(arena, &out->left, &out->left));
    return expr_copy(arena, &out->right, &out->right);
}

Status clause_leave_out(Arena *arena, uint32_t table, Clause *clause) {
    Goal goal = {GOAL_NEGATION, table, .arity = (uint32_t)clause->head.count};
    TRY_ALLOC(goal.patterns = ARENA_ARRAY(arena, Pattern, goal.arity));
    for (uint32_t i = 0; i < goal.arity; i++)
        goal.patterns[i] = (Pattern){MATCH_IDENTICAL, expr_variable(clause->head.items[i])};
    TRY_ALLOC(ARENA_PUSH(arena, clause->goals, goal));
    return ENTAIL_OK;
}
