/* Finds the next time at which a stratum that reads the exact clock may change.
 *
 * Each atom of the clock has one test, which flips at most once for a row as time passes. The atom's own plan
 * is run as far as that test. If the test bounds a range, only the rows at the edge of the range reach it. */
#include "base/threshold.h"
#include "eval/join/join.h"

/* Every update of the stratum pays this, so past it the clock that ticks is cheaper. */
enum { FORECAST_STEPS_MAX = THRESHOLD(4000, 60) };
#define END_OF_TIME_MS (INT64_C(1) << 50)

static Status holds_at(Join *join, int64_t time_ms, bool *holds) {
    Value *variables = join->prepared->variables;
    variables[join->forecast->time] = value_of_small_int(time_ms);
    return run_scalar_step(join->exec, join->forecast->test, variables, holds);
}

Status forecast_flip(Join *join, bool *holds) {
    Forecast *forecast = join->forecast;
    int64_t same_ms = forecast->now_ms;
    int64_t other_ms = forecast->due_ms;
    bool later = false;
    TRY(exec_spend(join->exec, 1));
    TRY(holds_at(join, other_ms, &later));
    TRY(holds_at(join, same_ms, holds));
    if (later == *holds) return ENTAIL_OK;
    while (other_ms - same_ms > 1) {
        int64_t middle_ms = same_ms + (other_ms - same_ms) / 2;
        TRY(holds_at(join, middle_ms, &later));
        *(later == *holds ? &same_ms : &other_ms) = middle_ms;
    }
    forecast->due_ms = other_ms;
    return holds_at(join, forecast->now_ms, holds);
}

static Status forecast_goal(Rule *rule, size_t goal, Execution *exec, Forecast *forecast) {
    const Word *clock = tree_first_with(&rule->inputs[goal]->primary.now, NULL, 0);
    Join join;
    TRY(join_begin(&join, rule, (int)goal, exec, NULL));
    forecast->time = rule->clause->goals.items[goal].arguments[0];
    forecast->test = NULL;
    EACH_ITEM(step, join.prepared->plan.steps, const Step)
        if (step->kind == STEP_TEST &&
            (expr_uses(&step->goal.left, forecast->time) || expr_uses(&step->goal.right, forecast->time)))
            forecast->test = step;
    if (clock == NULL || forecast->test == NULL) return ENTAIL_OK;
    forecast->now_ms = value_small_int(clock[0]);
    join.forecast = forecast;
    join.keep = 0;
    return join_from(&join, clock, 1, 0);
}

Status stratum_forecast(Stratum *stratum, Execution *exec) {
    Circuit *circuit = stratum->tables[0]->circuit;
    Forecast forecast = {.due_ms = END_OF_TIME_MS, .steps_left = FORECAST_STEPS_MAX};
    EACH(rule, stratum->rules, stratum->rule_count, Rule)
        for (size_t goal = 0; goal < rule->clause->goals.count; goal++)
            if (rule->inputs[goal] != NULL && rule->inputs[goal]->is_clock)
                TRY(forecast_goal(rule, goal, exec, &forecast));
    stratum->needs_ticks = forecast.steps_left == 0;
    circuit->needs_ticks |= stratum->needs_ticks;
    stratum->due_ms = forecast.due_ms < END_OF_TIME_MS ? forecast.due_ms : INT64_MAX;
    if (stratum->needs_ticks) stratum->due_ms = forecast.now_ms + 1;
    if (stratum->due_ms < circuit->due_ms) circuit->due_ms = stratum->due_ms;
    return ENTAIL_OK;
}
