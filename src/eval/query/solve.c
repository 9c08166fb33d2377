#include "eval/query/solve.h"

#include <inttypes.h>

#include "base/threshold.h"
#include "eval/join/rule.h"
#include "eval/query/laggard.h"
#include "eval/query/watched_slices.h"
#include "plan/plan_cache.h"

static Status plan_anew(const Solver *solver, Memory *memory, const Statement *statement, const Form *form,
                        const LogicalOptions *options, LogicalPlan **out, Error *err) {
    TRY(logical_plan_begin_form(memory, solver->store, statement, form, out, err));
    (*out)->pages = solver->page != NULL;
    return logical_plan_finish(*out, options, err);
}

/* Release `*out` even after a failure. */
static Status find_plan(const Solver *solver, const Statement *statement, bool is_cold, Value *parameters,
                        LogicalPlan **out, Error *err) {
    LogicalOptions options = {solver->rulebook, is_cold ? NULL : source_has,
                              .warm_context = (void *)solver->source};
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
    Solver solver; /* Its source may become the overlay's. */
    const Statement *statement;
    Value parameters[FORM_CONSTANTS_MAX];
    int64_t given_ms;
    LogicalPlan *logical;
    Circuit circuit;
    Table *root;
    WarmOverlay overlay;
    Laggards laggards; /* They keep alive what the forks share with them. */
    Fork *forks;
    Error *err;
} Solving;

static Status try_cold(void *context, uint64_t steps) {
    Solving *solving = context;
    Value parameters[FORM_CONSTANTS_MAX];
    LogicalPlan *logical = NULL;
    Status status =
        find_plan(&solving->solver, solving->statement, true, parameters, &logical, &(Error){{0}});
    if (status == ENTAIL_OK) status = circuit_try(&solving->circuit, logical, steps, solving->solver.exec);
    logical_plan_release(logical);
    return status;
}

static Status plan(Solving *solving) {
    Execution *exec = solving->solver.exec;
    Env *env = exec->scratch->env;
    int64_t started_us = exec->profile != NULL ? env->monotonic_us(env) : 0;
    logical_plan_release(solving->logical);
    solving->logical = NULL;
    TRY(find_plan(&solving->solver, solving->statement, false, solving->parameters, &solving->logical,
                  solving->err));
    ASSERT(solving->logical != NULL);
    if (exec->profile != NULL) exec->profile->plan_us += env->monotonic_us(env) - started_us;
    if (solving->logical->reads_clock && exec->now_ms == 0) exec->now_ms = env->wall_ms(env);
    exec->parameters = solving->parameters;
    return exec_spend(exec, solving->logical->order.count * STEPS_PER_TABLE);
}

/* Plans the statement, for an empty circuit. solving_end must follow, even after a failure. */
static Status solving_begin(Solving *solving, const Solver *solver, const Statement *statement, Error *err) {
    solving->solver = *solver;
    solving->statement = statement;
    solving->given_ms = solver->exec->now_ms;
    solving->logical = NULL;
    solving->root = NULL;
    solving->laggards = (Laggards){0};
    solving->forks = NULL;
    solving->err = err;
    Circuit *circuit = &solving->circuit;
    circuit_init(circuit, CIRCUIT_ONCE, solver->store, solver->exec->scratch, solver->source);
    circuit->page = solver->page;
    circuit->try_cold = method_is_on(solver->store, METHOD_DEMAND) ? try_cold : NULL;
    circuit->cold_context = solving;
    TRY(plan(solving));
    solver->exec->read_rules = solving->logical->reads_rules;
    return ENTAIL_OK;
}

static void solving_end(Solving *solving) {
    solving->solver.exec->parameters = NULL;
    solving->solver.exec->now_ms = solving->given_ms;
    table_release(solving->root);
    circuit_close(&solving->circuit);
    logical_plan_release(solving->logical);
    if (solving->solver.source == &solving->overlay.source) warm_overlay_free(&solving->overlay);
    forks_free(solving->forks);
    laggards_release(&solving->laggards);
}

static WarmOverlay *overlay_of(Solving *solving) {
    Solver *solver = &solving->solver;
    if (solver->source != &solving->overlay.source)
        solving->overlay = warm_overlay_make(solver->store, solver->exec->scratch, solver->source);
    solver->source = &solving->overlay.source;
    return &solving->overlay;
}

/* Gives up after so many steps, with `*finished` false. */
static Status finish_within(Solving *solving, const Laggards *laggards, uint64_t steps, bool *finished) {
    Execution *exec = solving->solver.exec;
    uint64_t spend_until = exec->spend_until;
    uint64_t left = exec_left(exec);
    bool is_limited = steps != 0 && (left == 0 || steps < left);
    if (is_limited) exec_allow(exec, steps);
    Status status = laggards_finish(laggards, solving->logical, exec, overlay_of(solving), &solving->forks);
    exec->spend_until = spend_until;
    solving->circuit.source = solving->overlay.source;
    *finished = status == ENTAIL_OK;
    return is_limited && status == STATUS_OVER_BUDGET ? ENTAIL_OK : status;
}

/* No estimate tells whether a slice costs less than the backlog of the whole, so the two take turns, each
 * time with twice the steps. STATUS_RIVAL_WON means that the answer is there. */
static Status race_backlog(Solving *solving, const Laggards *laggards, LagUse use) {
    enum { FIRST_STEPS = THRESHOLD(2000, 10) };
    Execution *exec = solving->solver.exec;
    bool finished = false;
    if (use == LAG_IS_NEEDED) TRY(finish_within(solving, laggards, 0, &finished));
    for (uint64_t steps = FIRST_STEPS; !finished; steps *= 4) {
        uint64_t spent = exec->spent;
        Status status = circuit_try(&solving->circuit, solving->logical, steps, exec);
        solving->solver.store->steps += exec->spent - spent;
        TRY(status);
        TRY(finish_within(solving, laggards, 2 * steps, &finished));
    }
    return ENTAIL_OK;
}

static Status finish_lagging_tables(Solving *solving, const Laggards *laggards) {
    Execution *exec = solving->solver.exec;
    LagUse use = laggards_use(laggards, solving->logical);
    if (use == LAG_IS_UNRELATED) return ENTAIL_OK;
    bool may_wait = exec->patience != 0 && laggards_are_catching_up(laggards, solving->logical);
    uint64_t left = exec_left(exec);
    if (may_wait) exec_allow(exec, exec->patience);
    Status status = race_backlog(solving, laggards, use);
    if (may_wait) exec_allow(exec, left);
    if (may_wait && status == STATUS_OVER_BUDGET) return STATUS_POSTPONED;
    return status == ENTAIL_OK ? plan(solving) : status;
}

static Status find_shortcuts(Solving *solving) {
    Execution *exec = solving->solver.exec;
    if (exec->laggards != NULL) return finish_lagging_tables(solving, exec->laggards);
    if (solving->logical->warmth.count == 0 || solving->solver.store->laggard_count == 0) return ENTAIL_OK;
    solving->laggards = laggards_hold(solving->solver.store, exec->scratch);
    return finish_lagging_tables(solving, &solving->laggards);
}

static Status evaluate(Solving *solving, Rows *out) {
    Circuit *circuit = &solving->circuit;
    Execution *exec = solving->solver.exec;
    circuit->rival_answer = out;
    TRY(find_shortcuts(solving));
    LogicalPlan *logical = solving->logical;
    TRY(logical->may_read_slices
            ? link_over_watched_slices(circuit, logical, exec, overlay_of(solving), &solving->root)
            : circuit_link(circuit, logical, &solving->root));
    Status status = circuit_advance(circuit, solving->solver.source, exec, (Advance){0});
    if (status == ENTAIL_OK) return table_copy_rows(solving->root, out);
    /* Without demand, the rules may be too large or never end. */
    if (logical->rival == NULL || !failure_may_spare_rival(status)) return status;
    circuit_empty(circuit);
    return circuit_try(circuit, logical->rival, 0, exec);
}

Status solve(const Solver *solver, const Statement *statement, Rows *out, Error *err) {
    Solving solving;
    *out = rows_make(solver->exec->scratch, 0);
    Status status = solving_begin(&solving, solver, statement, err);
    if (status == ENTAIL_OK) status = exec_explain(evaluate(&solving, out), err);
    solving_end(&solving);
    return status == STATUS_RIVAL_WON ? ENTAIL_OK : status;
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

static Status write_strata(const Solver *solver, Table *root, Buffer *out) {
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
    Solving solving;
    Status status = solving_begin(&solving, solver, query, err);
    if (status == ENTAIL_OK) status = circuit_link(&solving.circuit, solving.logical, &solving.root);
    if (status == ENTAIL_OK) status = write_strata(solver, solving.root, out);
    solving_end(&solving);
    return status;
}
