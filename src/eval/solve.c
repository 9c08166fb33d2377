#include "eval/solve.h"

#include <inttypes.h>

#include "eval/rule.h"

typedef Status CircuitFn(const Solver *solver, Table *root, void *context);

/* Links the statement's logical plan into a new circuit, calls `use`, and frees both. */
static Status with_circuit(const Solver *solver, const Statement *statement, CircuitFn *use, void *context,
                           Error *err) {
    Memory *memory = solver->exec->scratch;
    Profile *profile = solver->exec->profile;
    int64_t started_us = profile != NULL ? memory->env->monotonic_us(memory->env) : 0;
    LogicalPlan *logical = NULL;
    TRY(logical_plan_begin(memory, solver->store, statement, USED_ONCE, &logical, err));
    Circuit circuit;
    circuit_init(&circuit, CIRCUIT_ONCE, solver->store, memory, solver->source);
    LogicalOptions options = {solver->rulebook, circuit_has, &circuit,
                              solver->exec->now_ms != 0 ? solver->exec->now_ms
                                                        : memory->env->wall_ms(memory->env)};
    Table *root = NULL;
    circuit.page = solver->page;
    logical->pages = solver->page != NULL;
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
    EACH_ROW(row, &root->primary.now) words_copy(rows_add(out), row, root->arity);
    return ENTAIL_OK;
}

Status solve(const Solver *solver, const Statement *statement, Rows *out, Error *err) {
    *out = rows_make(solver->exec->scratch, 0);
    return with_circuit(solver, statement, evaluate, out, err);
}

static const char *method_of(const TableSpec *spec) {
    if (spec->keeps_best)
        return "semi-naive inserts and rank-checked deletes, keeping the best of each group";
    if (spec->recursive) return "semi-naive inserts and rank-checked deletes";
    if (spec->kind == TABLE_AGGREGATE) return "state for each group";
    return spec->kind == TABLE_RANKING ? "an ordered group, refilled from below" : "counting derivations";
}

static const char *name_of_input(const Rule *rule, size_t goal) {
    return logical_table(rule->head->stratum->logical, rule->clause->goals.items[goal].table)->name;
}

static void write_access(const Rule *rule, const Step *step, Buffer *out) {
    const Table *table = rule->inputs[step->goal_index];
    const char *verb = step->probe_count == 0 ? "scan" : "probe";
    buffer_printf(out, "      %s %s", step->kind == STEP_JOIN ? verb : "require no",
                  name_of_input(rule, step->goal_index));
    for (uint32_t i = 0; i < step->probe_count; i++)
        buffer_printf(out, "%s%u", i == 0 ? " by column " : ", ", step->columns[i] + 1U);
    if (step->order != 0)
        buffer_text(out, table_index(table, step->order) != NULL ? " (index)" : " (new index)");
    if (table->stratum == NULL)
        buffer_printf(out, ", %s, %" PRIu64 " rows", table->stored ? "stored" : "warm",
                      table->primary.now.count);
    buffer_byte(out, '\n');
}

static Status write_plan(Rule *rule, int which, Execution *exec, Buffer *out) {
    Arena arena FREED_BY(arena_free) = arena_make(exec->scratch);
    Plan plan;
    TRY(rule_plan(rule, which, exec, &arena, &plan));
    if (which >= 0)
        buffer_printf(out, "      start from the new rows of %s\n", name_of_input(rule, (size_t)which));
    for (size_t i = 0; i < plan.steps.count; i++) {
        if (goal_reads_table(&plan.steps.items[i].goal)) write_access(rule, &plan.steps.items[i], out);
        if (plan.steps.items[i].kind == STEP_SEARCH)
            buffer_text(out, "      search a vector index, anew for each answer\n");
    }
    return ENTAIL_OK;
}

static Status write_table(const Table *table, Execution *exec, Buffer *out) {
    const Stratum *stratum = table->stratum;
    buffer_printf(out, "  %s, maintained by %s\n",
                  table->spec->name[0] == '$' ? "the answer" : table->spec->name, method_of(table->spec));
    size_t number = 0;
    EACH(rule, stratum->rules, stratum->rule_count, Rule) {
        if (rule->head != table) continue;
        buffer_printf(out, "    clause %zu\n", ++number);
        if (!rule_recurses(rule)) TRY(write_plan(rule, PLAN_WHOLE, exec, out));
        for (size_t goal = 0; goal < rule->clause->goals.count; goal++)
            if (rule_recurses_at(rule, goal)) TRY(write_plan(rule, (int)goal, exec, out));
    }
    return ENTAIL_OK;
}

static Status write_strata(const Solver *solver, Table *root, void *context) {
    Buffer *out = context;
    size_t number = 0;
    for (const Stratum *stratum; (stratum = stratum_dequeue(root->circuit)) != NULL;) {
        buffer_printf(out, "stratum %zu%s\n", ++number, stratum->recursive ? " (recursive)" : "");
        for (size_t i = 0; i < stratum->spec.count; i++)
            TRY(write_table(stratum->tables[i], solver->exec, out));
    }
    if (out->length > 0) out->length--;
    return buffer_status(out);
}

Status explain(const Solver *solver, const Statement *query, Buffer *out, Error *err) {
    return with_circuit(solver, query, write_strata, out, err);
}
