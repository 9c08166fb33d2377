/* Finds the variables of a changed row that act only as bounds, such as the time or a threshold. */
#include "plan/join/planner.h"

static bool test_moves(const Goal *goal, const bool *moving) {
    return expr_touches(&goal->left, moving) || expr_touches(&goal->right, moving);
}

/* Whether the head has the variable only as the value of a min or max. */
static bool is_picked(const Planner *planner, Variable variable) {
    const Top *top = planner->options->top;
    const Variable *head = planner->clause->head.items;
    if (top == NULL || !top->skips_null || head[top->group_width] != variable) return false;
    for (uint32_t i = 0; i < top->group_width; i++)
        if (head[i] == variable) return false;
    return true;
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
        moving[variable] = (planner->head_use[variable] == USE_NONE || is_picked(planner, variable)) &&
                           compared[variable] > 0 && compared[variable] + 1 == planner->uses[variable];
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

static bool leads_with(const IndexShape *index, const IndexShape *wanted, uint32_t arity) {
    uint16_t columns[ORDER_COLUMN_LIMIT + 1];
    uint32_t last = wanted->count - 1;
    if (shape_has_tag(index) || shape_columns(index, arity, columns) < wanted->count ||
        shape_descends(index, last))
        return false;
    uint32_t found = 0;
    for (uint32_t i = 0; i < last; i++)
        for (uint32_t j = 0; j < last; j++) found += columns[i] == wanted->leading[j];
    return found == last && columns[last] == wanted->leading[last];
}

static void find_neighbours(Planner *planner, const Move *own) {
    const PlanOptions *options = planner->options;
    Plan *plan = planner->plan;
    uint32_t arity = planner->clause->goals.items[options->start_goal].arity;
    IndexShape wanted = {INDEX_SORTED, .split = (uint32_t)plan->entry.count - 1,
                         .narrow = 2 * plan->entry.count <= arity};
    EACH_ITEM(move, plan->entry, const Move)
        if (move != own) wanted.leading[wanted.count++] = move->position;
    wanted.leading[wanted.count++] = own->position;
    Neighbours *neighbours = &plan->neighbours;
    *neighbours = (Neighbours){wanted.count, order_of(wanted, arity),
                               .must_be_better = is_picked(planner, own->variable)};
    Order order = 0;
    for (size_t nth = 0; options->index(options->context, options->start_goal, nth, &order); nth++) {
        IndexShape shape = order_shape(order, arity);
        if (leads_with(&shape, &wanted, arity) &&
            (shape.kind != INDEX_PLAIN ||
             options->is_numeric(options->context, options->start_goal, own->position)))
            neighbours->order = order;
    }
    EACH_ITEM(test, planner->expanded.goals, const Goal)
        if (goal_compares_order(test) &&
            (expr_uses(&test->left, own->variable) || expr_uses(&test->right, own->variable)))
            neighbours->looks_up =
                (test->comparison >= COMPARE_GREATER) == expr_uses(&test->left, own->variable);
    if (neighbours->must_be_better) neighbours->looks_up = options->top->keys.items[0].descending;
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
    const Goal *start = &planner->clause->goals.items[planner->options->start_goal];
    const Move *own = NULL;
    size_t count = 0;
    bool picks = false;
    for (size_t i = 0; plan->moving != NULL && i < plan->entry.count; i++) {
        if (!plan->moving[plan->entry.items[i].variable]) continue;
        own = &plan->entry.items[i];
        picks |= is_picked(planner, own->variable);
        count++;
    }
    if (count == 1 && !planner->options->counts && !start->reads_clock &&
        start->arity <= ORDER_COLUMN_LIMIT && plan->entry.count <= order_capacity(start->arity) &&
        !planner->options->in_own_stratum(planner->options->context, planner->options->start_goal))
        find_neighbours(planner, own);
    else if (picks)
        plan->moving = NULL;
}
