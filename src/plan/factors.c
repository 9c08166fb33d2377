/* A min or max recursion is right only if a better row gives a better result. A product keeps that direction
 * only while its other factor is not negative, which depends on the data. So each such factor is checked. */
#include "plan/passes.h"

typedef struct {
    LogicalPlan *logical;
    bool **columns; /* For each table of the stratum: which columns depend on a best value. */
    bool grew;
} Drift;

static Status find_drifting(Drift *drift, const Clause *clause, bool *columns, bool **out) {
    bool *drifts = *out = ARENA_ARRAY(&drift->logical->arena, bool, clause->variable_count);
    TRY_ALLOC(drifts);
    EACH_ITEM(goal, clause->goals, const Goal)
        for (uint32_t i = 0;
             goal->kind == GOAL_ATOM && drift->columns[goal->table] != NULL && i < goal->arity; i++)
            drifts[goal->arguments[i]] |= drift->columns[goal->table][i];
    for (bool grew = true; grew;) {
        grew = false;
        EACH_ITEM(goal, clause->goals, const Goal)
            if (goal->kind == GOAL_BIND && !drifts[goal->left.variable] && expr_touches(&goal->right, drifts))
                grew = drifts[goal->left.variable] = true;
    }
    for (size_t i = 0; i < clause->head.count; i++) {
        drift->grew |= drifts[clause->head.items[i]] && !columns[i];
        columns[i] |= drifts[clause->head.items[i]];
    }
    return ENTAIL_OK;
}

static Status check_factors(Arena *arena, Clause *clause, const bool *drifts, Expr expr) {
    bool divides = (expr.kind == EXPR_ARITHMETIC && expr.arithmetic == ARITHMETIC_DIVIDE) ||
                   (expr.kind == EXPR_CALL && expr.function == FUNCTION_DIV);
    bool scales = divides || (expr.kind == EXPR_ARITHMETIC && expr.arithmetic == ARITHMETIC_MULTIPLY);
    for (uint32_t i = 0; i < expr.operand_count; i++) {
        const Expr *operand = &expr.operands[i];
        TRY(check_factors(arena, clause, drifts, *operand));
        if (!scales || operand->kind == EXPR_CONSTANT ||
            !(expr_touches(&expr.operands[1 - i], drifts) ||
              (divides && i == 1 && expr_touches(operand, drifts))))
            continue;
        Goal goal = {GOAL_FACTOR, .comparison = COMPARE_LESS, .left = *operand,
                     .right = expr_constant(value_of_small_int(0))};
        TRY_ALLOC(ARENA_PUSH(arena, clause->goals, goal));
    }
    return ENTAIL_OK;
}

static Status visit_clauses(Drift *drift, bool checks) {
    LogicalPlan *logical = drift->logical;
    for (size_t i = 0; i < logical->tables.count; i++) {
        if (drift->columns[i] == NULL) continue;
        EACH_ITEM(clause, logical_table(logical, i)->clauses, Clause) {
            bool *drifts = NULL;
            TRY(find_drifting(drift, clause, drift->columns[i], &drifts));
            if (checks) TRY(clause_copy(&logical->arena, clause, clause));
            for (size_t goal = 0, count = clause->goals.count; checks && goal < count; goal++) {
                TRY(check_factors(&logical->arena, clause, drifts, clause->goals.items[goal].left));
                TRY(check_factors(&logical->arena, clause, drifts, clause->goals.items[goal].right));
            }
        }
    }
    return ENTAIL_OK;
}

Status guard_factors(LogicalPlan *logical) {
    for (uint32_t stratum = 0; stratum < logical->strata.count; stratum++) {
        const uint32_t *members = logical->order.items + logical->strata.items[stratum].first;
        uint32_t count = logical->strata.items[stratum].count;
        Drift drift = {logical, NULL, false};
        for (uint32_t i = 0; i < count; i++) drift.grew |= logical_table(logical, members[i])->keeps_best;
        if (!drift.grew) continue;
        TRY_ALLOC(drift.columns = ARENA_ARRAY(&logical->arena, bool *, logical->tables.count));
        for (uint32_t i = 0; i < count; i++) {
            const TableSpec *table = logical_table(logical, members[i]);
            TRY_ALLOC(drift.columns[members[i]] = ARENA_ARRAY(&logical->arena, bool, table->arity));
            if (table->keeps_best) drift.columns[members[i]][table->best_column] = true;
        }
        while (drift.grew) {
            drift.grew = false;
            TRY(visit_clauses(&drift, false));
        }
        TRY(visit_clauses(&drift, true));
    }
    return ENTAIL_OK;
}
