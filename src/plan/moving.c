/* Finds the variables of a changed row that act only as bounds, such as the time or a threshold. */
#include "plan/planner.h"

static bool test_moves(const Goal *goal, const bool *moving) {
    return expr_touches(&goal->left, moving) || expr_touches(&goal->right, moving);
}

Status find_moving_variables(Planner *planner) {
    if (planner->inequalities.count == 0 || !planner_may(planner, METHOD_MOVING_BOUNDS)) return ENTAIL_OK;
    uint32_t *compared = ARENA_ARRAY(planner->arena, uint32_t, planner->plan->variable_count);
    bool *moving = ARENA_ARRAY(planner->arena, bool, planner->plan->variable_count);
    TRY_ALLOC(compared && moving);
    EACH_ITEM(goal, planner->expanded.goals, const Goal)
        if (goal_compares_order(goal)) goal_count_variables(goal, compared);
    EACH_ITEM(move, planner->plan->entry, const Move) {
        Variable variable = move->variable;
        moving[variable] = planner->head_use[variable] == USE_NONE && compared[variable] > 0 &&
                           compared[variable] + 1 == planner->uses[variable];
        if (moving[variable]) planner->moving = moving;
    }
    return ENTAIL_OK;
}

static size_t moving_bounds(const Step *step) {
    size_t count = 0;
    if (step->reading == NULL || step->reading->end_bounds.count > 0) return 0;
    EACH(bound, step->reading->bounds.items, step->reading->bounds.count, const Bound) {
        if (bound->kind == BOUND_BEGINS) return 0;
        count += bound->moves;
    }
    return count;
}

void find_moving_step(Planner *planner) {
    Plan *plan = planner->plan;
    size_t tests = 0;
    if (planner->moving == NULL) return;
    EACH_ITEM(goal, planner->expanded.goals, const Goal)
        tests += goal_compares_order(goal) && test_moves(goal, planner->moving);
    for (size_t i = 0; i < plan->steps.count; i++) {
        const Step *step = &plan->steps.items[i];
        if (moving_bounds(step->better != NULL ? step->better : step) != tests) continue;
        plan->moving = planner->moving;
        plan->moving_step = i;
    }
}
