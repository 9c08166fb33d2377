/* Rewrites a clause so that the planner can do more with it. Each rewrite depends on the clause alone, so two
 * views that share a table count its derivations alike. */
#include "plan/passes.h"

/* Larger clauses are left alone, so that rewriting them cannot pass a clause's limits. */
enum { GOALS_REWRITTEN_MAX = 256, TABLES_MAX = 1 << 16, INLININGS_MAX = 4 };

Status clause_add_variable(Arena *arena, Clause *clause, Expr *value) {
    Goal goal = {GOAL_BIND, .left = expr_variable((Variable)clause->variable_count++), .right = *value};
    *value = goal.left;
    TRY_ALLOC(ARENA_PUSH(arena, clause->goals, goal));
    return ENTAIL_OK;
}

static bool is_in_atom(const Clause *clause, Variable variable) {
    EACH_ITEM(goal, clause->goals, const Goal)
        if (atom_has_variable(goal, variable) ||
            ((goal->kind == GOAL_SEARCH || goal->kind == GOAL_ITEMS) && expr_uses(&goal->left, variable)))
            return true;
    return false;
}

static Status substitute(Arena *arena, Expr *expr, const Goal *binding) {
    if (expr->kind == EXPR_VARIABLE && expr->variable == binding->left.variable)
        return expr_copy(arena, &binding->right, expr);
    for (uint32_t i = 0; i < expr->operand_count; i++) TRY(substitute(arena, &expr->operands[i], binding));
    return ENTAIL_OK;
}

static bool is_arithmetic(const Expr *expr) {
    Arithmetic arithmetic = ARITHMETIC_ADD;
    const Expr *operand = NULL;
    return expr->kind == EXPR_NEGATE ||
           (expr_as_arithmetic(expr, &arithmetic, &operand, &operand) && arithmetic != ARITHMETIC_REMAINDER);
}

static Status inline_into(Arena *arena, const Clause *clause, Expr *side, bool *inlined) {
    size_t inlinings = 0;
    for (size_t i = 0; i < clause->goals.count && inlinings < INLININGS_MAX; i++) {
        const Goal *goal = &clause->goals.items[i];
        if (goal->kind != GOAL_BIND || !is_arithmetic(&goal->right) ||
            !expr_is_monotone(side, goal->left.variable) || is_in_atom(clause, goal->left.variable))
            continue;
        TRY(expr_copy(arena, side, side));
        TRY(substitute(arena, side, goal));
        inlinings++;
        *inlined = true;
        i = SIZE_MAX;
    }
    return ENTAIL_OK;
}

static void uncount(void *uses, Variable *variable) { ((uint32_t *)uses)[*variable]--; }

static Status drop_unused_bindings(Arena *arena, Clause *clause) {
    uint32_t *uses = ARENA_ARRAY(arena, uint32_t, clause->variable_count);
    TRY_ALLOC(uses);
    EACH_ITEM(variable, clause->head, const Variable) uses[*variable]++;
    EACH_ITEM(goal, clause->goals, const Goal) goal_count_variables(goal, uses);
    for (size_t i = 0; i < clause->goals.count; i++) {
        Goal *goal = &clause->goals.items[i];
        if (goal->kind != GOAL_BIND || uses[goal->left.variable] > 1) continue;
        goal_each_variable(goal, uncount, uses);
        memmove(goal, goal + 1, (--clause->goals.count - i) * sizeof *goal);
        i = SIZE_MAX;
    }
    return ENTAIL_OK;
}

Status inline_compared(Arena *arena, Clause *clause) {
    bool inlined = false;
    if (clause->goals.count > GOALS_REWRITTEN_MAX) return ENTAIL_OK;
    EACH_ITEM(goal, clause->goals, Goal) {
        if (!goal_compares_order(goal)) continue;
        TRY(inline_into(arena, clause, &goal->left, &inlined));
        TRY(inline_into(arena, clause, &goal->right, &inlined));
    }
    return inlined ? drop_unused_bindings(arena, clause) : ENTAIL_OK;
}

Status find_constants(Arena *arena, const Clause *clause, bool **out) {
    bool *flags = *out = ARENA_ARRAY(arena, bool, clause->variable_count);
    TRY_ALLOC(flags);
    for (bool grew = true; grew;) {
        grew = false;
        EACH_ITEM(goal, clause->goals, const Goal)
            if (goal->kind == GOAL_BIND && !flags[goal->left.variable] && expr_is_known(&goal->right, flags))
                grew = flags[goal->left.variable] = true;
    }
    return ENTAIL_OK;
}

/* Gives each constant call or sum a variable, which is then computed once and not for each row. */
static Status hoist_from(Arena *arena, Clause *clause, const bool *constants, Expr *expr) {
    if (expr->operand_count == 0 || clause->goals.count >= 2 * (size_t)GOALS_REWRITTEN_MAX) return ENTAIL_OK;
    if (expr_is_known(expr, constants)) return clause_add_variable(arena, clause, expr);

    for (uint32_t i = 0; i < expr->operand_count; i++)
        TRY(hoist_from(arena, clause, constants, &expr->operands[i]));
    return ENTAIL_OK;
}

static Status hoist_constants(Arena *arena, Clause *clause) {
    bool *constants = NULL;
    TRY(find_constants(arena, clause, &constants));
    for (size_t i = 0, count = clause->goals.count; i < count; i++) {
        Goal goal = clause->goals.items[i];
        bool is_constant = goal.kind == GOAL_BIND && expr_is_known(&goal.right, constants);
        if (goal.kind == GOAL_ATOM || goal.kind == GOAL_SEARCH || is_constant) continue;
        TRY(goal_copy(arena, &goal, &goal));
        for (uint32_t column = 0; goal.kind == GOAL_NEGATION && column < goal.arity; column++)
            TRY(hoist_from(arena, clause, constants, &goal.patterns[column].expr));
        TRY(hoist_from(arena, clause, constants, &goal.left));
        TRY(hoist_from(arena, clause, constants, &goal.right));
        clause->goals.items[i] = goal;
    }
    return ENTAIL_OK;
}

static bool computes(const Clause *clause) {
    EACH_ITEM(goal, clause->goals, const Goal) {
        if (goal->left.operand_count + goal->right.operand_count > 0) return true;
        for (uint32_t i = 0; goal->kind == GOAL_NEGATION && i < goal->arity; i++)
            if (goal->patterns[i].expr.operand_count > 0) return true;
    }
    return false;
}

static Status simplify_clause(LogicalPlan *logical, const LogicalOptions *options, const TableSpec *table,
                              Clause *clause) {
    Arena *arena = &logical->arena;
    if (clause->goals.count > GOALS_REWRITTEN_MAX || clause->goals.count < 2) return ENTAIL_OK;
    bool helps = method_is_on(logical->store, METHOD_HELPER_TABLES) && logical->tables.count < TABLES_MAX;
    TRY(clause_copy(arena, clause, clause));
    if (computes(clause)) TRY(inline_compared(arena, clause));
    if (helps) TRY(split_off_branches(logical, table, clause));
    if (!computes(clause)) return ENTAIL_OK;
    if (helps) TRY(add_computed_tables(logical, options, table, clause));
    return hoist_constants(arena, clause);
}

static Status simplify_table(LogicalPlan *logical, const LogicalOptions *options, const TableSpec *table) {
    for (size_t i = 0; !table->warm && i < table->clauses.count; i++)
        TRY(simplify_clause(logical, options, table, &table->clauses.items[i]));
    return ENTAIL_OK;
}

Status simplify_clauses(LogicalPlan *logical, const LogicalOptions *options) {
    size_t first_helper = logical->tables.count;
    for (size_t i = 0; i < logical->order.count; i++)
        TRY(simplify_table(logical, options, logical_table(logical, logical->order.items[i])));
    for (size_t i = first_helper; i < logical->tables.count; i++) {
        TableSpec *helper = logical_table(logical, i);
        if (helper->whole) continue; /* One of computed values, which is finished. */
        TRY(note_helper(logical, options, helper));
        TRY(simplify_table(logical, options, helper));
    }
    return ENTAIL_OK;
}

Status note_helper(LogicalPlan *logical, const LogicalOptions *options, TableSpec *helper) {
    find_warmth(logical, options, helper);
    TRY_ALLOC(ARENA_PUSH(&logical->arena, logical->warmth, (Warmth){helper->key, helper->warm}));
    return ENTAIL_OK;
}

Status add_helper(LogicalPlan *logical, const char *name, const Clause *definition, uint32_t *index) {
    TRY(table_add(logical, TABLE_UNION, name, (uint32_t)definition->head.count,
                  stored_key(logical->store, name, 0), index));
    TableSpec *helper = logical_table(logical, *index);
    helper->stratum = HELPER_STRATUM;
    TRY_ALLOC(ARENA_PUSH(&logical->arena, helper->clauses, *definition));
    return assign_key(logical, helper);
}
