/* Chooses the clock that a view reads.
 *
 * If the time is only compared with other values, the answer stands still between the moments when a
 * comparison flips. Such a view reads the exact clock, and is woken at those moments. Each comparison gets an
 * atom of its own, so that each is one bound that moves. Any other use of the time may change the answer
 * every millisecond, so the whole view then reads the clock that ticks. */
#include "plan/passes.h"

static const Goal *clock_atom(const Clause *clause) {
    EACH_ITEM(goal, clause->goals, const Goal)
        if (goal->reads_clock) return goal;
    return NULL;
}

static bool compares_once(const Goal *goal, Variable time) {
    return goal_compares_order(goal) && (expr_uses(&goal->left, time) ? expr_is_monotone(&goal->left, time) &&
                                                                            !expr_uses(&goal->right, time)
                                                                      : expr_is_monotone(&goal->right, time));
}

typedef struct {
    Variable from, to;
} Renaming;

static void rename_variable(void *context, Variable *variable) {
    const Renaming *renaming = context;
    if (*variable == renaming->from) *variable = renaming->to;
}

static Status split_clock(LogicalPlan *logical, Clause *clause) {
    Arena *arena = &logical->arena;
    TRY(clause_copy(arena, clause, clause));
    TRY(inline_compared(arena, clause));
    Goal clock = *clock_atom(clause);
    Variable time = clock.arguments[0];
    uint32_t *uses = ARENA_ARRAY(arena, uint32_t, clause->variable_count);
    TRY_ALLOC(uses);
    EACH_ITEM(variable, clause->head, const Variable) uses[*variable]++;
    EACH_ITEM(goal, clause->goals, const Goal) goal_count_variables(goal, uses);
    uint32_t compared = 0;
    for (size_t i = 0, count = clause->goals.count; i < count && clause->goals.count < CLAUSE_GOALS_MAX;
         i++) {
        Goal *goal = &clause->goals.items[i];
        if (!compares_once(goal, time) || compared++ == 0) continue;
        Renaming renaming = {time, (Variable)clause->variable_count++};
        TRY(goal_copy(arena, goal, goal));
        goal_each_variable(goal, rename_variable, &renaming);
        TRY_ALLOC(clock.arguments = arena_copy(arena, &renaming.to, sizeof renaming.to));
        TRY_ALLOC(ARENA_PUSH(arena, clause->goals, clock));
    }
    logical->ticks |= uses[time] != compared + 1;
    return ENTAIL_OK;
}

Status choose_clock(LogicalPlan *logical) {
    TableSpec *clock = NULL;
    logical->ticks |= !method_is_on(logical->store, METHOD_MOVING_BOUNDS);
    for (size_t i = 0; i < logical->order.count; i++) {
        EACH_ITEM(clause, logical_table(logical, logical->order.items[i])->clauses, Clause) {
            if (clock_atom(clause) == NULL) continue;
            clock = logical_table(logical, clock_atom(clause)->table);
            TRY(split_clock(logical, clause));
        }
    }
    if (clock == NULL) return ENTAIL_OK;
    clock->source = clock_key(logical->store, logical->ticks);
    clock->is_exact_clock = !logical->ticks;
    return ENTAIL_OK;
}
