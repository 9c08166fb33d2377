#include "eval/query/solve.h"

#include <inttypes.h>

#include "eval/join/rule.h"
#include "plan/plan_cache.h"

typedef Status CircuitFn(const Solver *solver, Table *root, void *context);

static Status plan_anew(const Solver *solver, Memory *memory, const Statement *statement, const Form *form,
                        const LogicalOptions *options, LogicalPlan **out, Error *err) {
    TRY(logical_plan_begin_form(memory, solver->store, statement, form, out, err));
    (*out)->pages = solver->page != NULL;
    return logical_plan_finish(*out, options, err);
}

/* Release `*out` even after a failure. */
static Status find_plan(const Solver *solver, const Statement *statement, bool is_cold, Value *parameters,
                        LogicalPlan **out, Error *err) {
    LogicalOptions options = {solver->rulebook, is_cold ? NULL : source_has, (void *)solver->source};
    PlanCache *cache = solver->rulebook.plans;
    Form form;
    if (cache == NULL || !method_is_on(solver->store, METHOD_PLAN_CACHE) ||
        !form_of(solver->store->key_seed, statement, &form))
        return plan_anew(solver, solver->exec->scratch, statement, NULL, &options, out, err);
    /* The planner takes a page's size for a hint, so sizes within a factor of two share a plan. */
    Key key = form.key;
    key.high += solver->page != NULL ? 1U + (unsigned)__builtin_clzll(solver->page->limit | 1) : 0;
    key.low += is_cold;
    uint64_t generation = 0;
    TRY(form_values(&form, solver->store->interner, parameters));
    if ((*out = plan_cache_get(cache, key, &options, &generation)) != NULL) return ENTAIL_OK;
    TRY(plan_anew(solver, cache->memory, statement, &form, &options, out, err));
    if ((*out)->searches.count == 0) plan_cache_put(cache, key, *out, generation);
    return ENTAIL_OK;
}

typedef struct {
    const Solver *solver;
    const Statement *statement;
    Circuit *circuit;
} Solving;

static Status try_cold(void *context, uint64_t steps) {
    const Solving *solving = context;
    Value parameters[FORM_CONSTANTS_MAX];
    LogicalPlan *logical = NULL;
    Status status = find_plan(solving->solver, solving->statement, true, parameters, &logical, &(Error){{0}});
    if (status == ENTAIL_OK) status = circuit_try(solving->circuit, logical, steps, solving->solver->exec);
    logical_plan_release(logical);
    return status;
}

/* Links the statement's logical plan into a new circuit, calls `use`, and frees both. */
static Status with_circuit(const Solver *solver, const Statement *statement, CircuitFn *use, void *context,
                           Error *err) {
    Execution *exec = solver->exec;
    Env *env = exec->scratch->env;
    int64_t started_us = exec->profile != NULL ? env->monotonic_us(env) : 0;
    int64_t given_ms = exec->now_ms;
    Value parameters[FORM_CONSTANTS_MAX];
    LogicalPlan *logical = NULL;
    Table *root = NULL;
    Circuit circuit;
    circuit_init(&circuit, CIRCUIT_ONCE, solver->store, exec->scratch, solver->source);
    Solving solving = {solver, statement, &circuit};
    circuit.page = solver->page;
    circuit.try_cold = method_is_on(solver->store, METHOD_DEMAND) ? try_cold : NULL;
    circuit.cold_context = &solving;
    Status status = find_plan(solver, statement, false, parameters, &logical, err);
    if (status == ENTAIL_OK) status = exec_spend(exec, logical->order.count * STEPS_PER_TABLE);
    if (status == ENTAIL_OK) status = circuit_link(&circuit, logical, &root);
    if (exec->profile != NULL) exec->profile->plan_us += env->monotonic_us(env) - started_us;
    if (status == ENTAIL_OK) {
        if (logical->reads_clock && given_ms == 0) exec->now_ms = env->wall_ms(env);
        exec->parameters = parameters;
        exec->read_rules = logical->reads_rules;
        status = exec_explain(use(solver, root, context), err);
        exec->parameters = NULL;
        exec->now_ms = given_ms;
    }
    table_release(root);
    circuit_close(&circuit);
    logical_plan_release(logical);
    return status;
}

static Status evaluate(const Solver *solver, Table *root, void *context) {
    Circuit *circuit = root->circuit;
    LogicalPlan *rival = root->stratum != NULL ? root->stratum->logical->rival : NULL;
    circuit->rival_answer = context;
    Status status = circuit_advance(circuit, solver->source, solver->exec, (Advance){0});
    if (status == ENTAIL_OK) return table_copy_rows(root, context);
    /* Without demand, the rules may be too large or never end. */
    if (rival != NULL && failure_may_spare_rival(status)) {
        circuit_empty(circuit);
        status = circuit_try(circuit, rival, 0, solver->exec);
    }
    return status == STATUS_RIVAL_WON ? ENTAIL_OK : status;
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
    const Reading *reading = step->reading;
    bool ranges = reading != NULL && reading->bounds.count + reading->sorted_keys > 0;
    const char *verb = step->probe_count == 0 && !ranges ? "scan" : "probe";
    buffer_printf(out, "      %s %s", step->kind == STEP_JOIN ? verb : "require no",
                  name_of_input(rule, step->goal_index));
    for (uint32_t i = 0; i < step->probe_count && step->columns[i] != COLUMN_TAG; i++)
        buffer_printf(out, "%s%u", i == 0 ? " by column " : ", ", step->columns[i] + 1U);
    if (ranges)
        buffer_printf(out, " %s column %u", reading->sorted_keys > 0 ? "in the order of" : "in a range of",
                      step->columns[step->probe_count] + 1U);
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
    buffer_printf(out, "  %s, maintained by %s\n", table->spec->is_body ? "the answer" : table->spec->name,
                  method_of(table->spec));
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
