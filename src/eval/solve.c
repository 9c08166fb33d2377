#include "eval/solve.h"

#include "store/cursor.h"

/* Planning is work too, and a thread with a small budget must not take on a great many rules. */
enum { STEPS_PER_TABLE = 8 };

Status solver_with_circuit(const Solver *solver, const Statement *statement, CircuitFn *use, void *context,
                           Error *err) {
    Memory *memory = solver->exec->scratch;
    Profile *profile = solver->exec->profile;
    int64_t started_us = profile != NULL ? memory->env->monotonic_us(memory->env) : 0;
    LogicalPlan *logical = NULL;
    TRY(logical_plan_begin(memory, solver->store, statement, PLAN_ONCE, &logical, err));
    Circuit circuit;
    circuit_init(&circuit, CIRCUIT_ONCE, solver->store, memory, solver->source);
    LogicalOptions options = {solver->rulebook, circuit_has, &circuit, solver->demand,
                              solver->exec->now_ms != 0 ? solver->exec->now_ms
                                                        : memory->env->wall_ms(memory->env)};
    Table *root = NULL;
    Status status = logical_plan_finish(logical, &options, err);
    if (status == ENTAIL_OK) status = exec_spend(solver->exec, logical->order.count * STEPS_PER_TABLE);
    if (status == ENTAIL_OK) status = circuit_link(&circuit, logical, &root);
    if (profile != NULL) profile->plan_us += memory->env->monotonic_us(memory->env) - started_us;
    if (status == ENTAIL_OK) status = exec_explain(use(solver, root, context), err);
    table_release(root);
    circuit_close(&circuit);
    logical_plan_release(logical);
    return status;
}

static Status evaluate(const Solver *solver, Table *root, void *context) {
    Rows *out = context;
    TRY(circuit_advance(root->circuit, solver->source, solver->exec, (Advance){0}));
    out->width = root->arity;
    TRY_ALLOC(rows_reserve(out, root->primary.now.count));
    Cursor cursor;
    for (const Word *row = cursor_first(&cursor, &root->primary.now); row != NULL; row = cursor_next(&cursor))
        words_copy(rows_add(out), row, root->arity);
    return ENTAIL_OK;
}

Status solve(const Solver *solver, const Statement *statement, Rows *out, Error *err) {
    *out = rows_make(solver->exec->scratch, 0);
    return solver_with_circuit(solver, statement, evaluate, out, err);
}
