/* Which rows of an answer need the session's data: those that the same query lacks without it. */
#include "eval/query/solve.h"
#include "request/run.h"

/* Without the session's facts a query may be far slower, or endless. Provenance is then unknown. */
enum { STEPS_PER_ANSWER_STEP = 4, LEAST_STEPS = 1000 };

static Status mark_rows(Run *run, const Statement *query, Execution *exec, Answer *answer) {
    Scope scope = {.catalog = run->snapshot->catalog, .exec = exec};
    Solver solver = run_solver(run, &scope, &run->snapshot->source, exec);
    bool *ephemeral = ARENA_ARRAY(&run->arena, bool, answer->row_count);
    TRY_ALLOC(ephemeral);
    Rows persistent FREED_BY(rows_free) = {0};
    TRY(solve(&solver, query, &persistent, &(Error){{0}}));
    TRY(rows_sort(&persistent, persistent.width));
    for (size_t i = 0; i < answer->row_count; i++)
        ephemeral[i] = !rows_contain(&persistent, answer->values + i * answer->column_count);
    answer->ephemeral = ephemeral;
    return ENTAIL_OK;
}

Status provenance_find(Run *run, const Statement *query, Execution *exec, Answer *answer) {
    uint64_t allowed = LEAST_STEPS + exec->spent * STEPS_PER_ANSWER_STEP, left = exec_left(exec);
    bool has_small_budget = left != 0 && left < allowed;
    if (!has_small_budget) exec_allow(exec, allowed);
    Status status = mark_rows(run, query, exec, answer);
    return has_small_budget && status == STATUS_OVER_BUDGET ? status : ENTAIL_OK;
}
