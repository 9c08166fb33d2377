/* Plans a rule's joins, and binds the plans to indexes. */
#include "eval/join/rule.h"

#include "base/threshold.h"

/* Keeps the growth of tiny tables from causing constant replanning. */
enum { GROWTH_SLACK_ROWS = 3 };

typedef struct {
    const Rule *rule;
    Execution *exec;
} Inputs;

static uint64_t input_size(void *context, uint32_t goal) {
    return ((Inputs *)context)->rule->inputs[goal]->primary.now.count;
}

static Status input_rows_per_key(void *context, uint32_t goal, const bool *known, double *rows) {
    const Inputs *inputs = context;
    return table_rows_per_key(inputs->rule->inputs[goal], known, inputs->exec, rows);
}

static Status input_share_within(void *context, uint32_t goal, uint32_t column, const Bounds *bounds,
                                 double *share) {
    const Inputs *inputs = context;
    return table_share_within(inputs->rule->inputs[goal], column, bounds, inputs->exec, share);
}

static bool input_index(void *context, uint32_t goal, size_t nth, Order *order) {
    return table_nth_order(((Inputs *)context)->rule->inputs[goal], nth, order);
}

static bool input_recurses(void *context, uint32_t goal) {
    return rule_recurses_at(((Inputs *)context)->rule, goal);
}

static bool input_is_numeric(void *context, uint32_t goal, uint32_t column) {
    const Tree *tree = &((Inputs *)context)->rule->inputs[goal]->primary.now;
    if (tree->root == NULL) return true;
    Value first = tree_first_with(tree, NULL, 0)[column];
    Value last = tree_last_with(tree, NULL, 0)[column];
    return (value_is_small_int(first) && value_is_small_int(last)) ||
           (value_is_float(first) && value_is_float(last));
}

static Status find_head_uses(const Rule *rule, int which, Arena *arena, const HeadUse **out) {
    const TableSpec *spec = rule->head->spec;
    *out = NULL;
    if (spec->kind != TABLE_AGGREGATE && which != PLAN_COUNT) return ENTAIL_OK;
    HeadUse *uses = ARENA_ARRAY(arena, HeadUse, rule->clause->head.count);
    TRY_ALLOC(*out = uses);
    for (uint32_t i = 0; which != PLAN_COUNT && i < spec->arity; i++) {
        const Output *output = &spec->outputs[i];
        if (!output->aggregated || output->aggregate != AGGREGATE_COUNT)
            uses[output->input] = USE_VALUE;
        else if (output->skips_null && uses[output->input] == USE_NONE)
            uses[output->input] = USE_IF_NULL;
    }
    return ENTAIL_OK;
}

bool rule_recurses(const Rule *rule) {
    for (size_t i = 0; i < rule->clause->goals.count; i++)
        if (rule_recurses_at(rule, i)) return true;
    return false;
}

Status rule_plan(Rule *rule, int which, Execution *exec, Arena *arena, Plan *out) {
    const Table *head = rule->head;
    const TableSpec *spec = head->spec;
    Inputs inputs = {rule, exec};
    PlanOptions options = {
        .start = which == PLAN_CHECK || which == PLAN_REGROUP ? START_HEAD : START_EMPTY,
        .is_multiset = which == PLAN_COUNT || table_is_multiset(spec),
        .once = which == PLAN_WHOLE || which == PLAN_COUNT,
        .methods = ~head->circuit->store->methods_off,
        .top = spec->top.keys.count > 0 && which != PLAN_CHECK && which != PLAN_COUNT ? &spec->top : NULL,
        .size = input_size,
        .rows_per_key = input_rows_per_key,
        .share_within = input_share_within,
        .index = input_index,
        .in_own_stratum = input_recurses,
        .is_numeric = input_is_numeric,
        .context = &inputs,
    };
    options.counts = options.is_multiset ||
                     (head->circuit->kind != CIRCUIT_ONCE && !head->stratum->recursive && !spec->refills);
    if (which == PLAN_REGROUP) {
        options.free_from = spec->refills ? spec->group_width : spec->best_column;
        options.free_to = spec->refills ? UINT32_MAX : spec->best_column + 1;
    }
    if (which >= 0) {
        options.start = START_GOAL;
        options.start_goal = (uint32_t)which;
    }
    TRY(find_head_uses(rule, which, arena, &options.head_uses));
    return plan_clause(arena, rule->clause, &options, out);
}

static Status plan_kept_index(const Rule *rule, Arena *arena, Plan *out) {
    Step step = {STEP_JOIN, rule->clause->goals.items[0], .order = rule->head->stratum->logical->kept_order};
    TRY_ALLOC(ARENA_PUSH(arena, out->steps, step));
    return ENTAIL_OK;
}

static Status use_index(Table *table, Order order, Execution *exec, Index **out) {
    *out = table_index(table, order);
    if (*out == NULL) TRY(table_build_index(table, order, exec, out));
    (*out)->users++;
    return ENTAIL_OK;
}

static void release_index(Table *table, Index *index) {
    if (index != NULL && --index->users == 0 && index->order != 0) export_later(table);
}

static void prepared_free(const Rule *rule, PreparedPlan *prepared) {
    for (size_t i = 0; prepared->accesses != NULL && i < prepared->plan.steps.count; i++)
        if (prepared->accesses[i].index != NULL)
            release_index(rule->inputs[prepared->plan.steps.items[i].goal_index],
                          prepared->accesses[i].index);
    release_index(prepared->start, prepared->neighbours);
    arena_free(&prepared->arena);
}

static Status bind_step(const Rule *rule, const Step *step, Arena *arena, Execution *exec, Access *access) {
    if (step->kind == STEP_SEARCH) {
        access->searched_for = VALUE_NULL;
        TRY_ALLOC(access->hits = ARENA_ARRAY(
                      arena, Hit, (size_t)value_small_int(step->goal.right.operands[SEARCH_K].constant)));
    }
    if (!goal_reads_table(&step->goal)) return ENTAIL_OK;
    Table *table = rule->inputs[step->goal_index];
    access->ranked = rule_recurses_at(rule, step->goal_index) && table->circuit->ranked;
    if (step->exact && step->probe_count > 0 && step->kind != STEP_FLIPPED && step->reading == NULL)
        access->cache.clock =
            rule_recurses_at(rule, step->goal_index) ? &table->circuit->edits : &table->circuit->strata_run;
    TRY_ALLOC(access->key = ARENA_ARRAY(arena, Word, step->probe_count + step->intersects_next));
    if (!step->exact) TRY_ALLOC(access->ranges = ARENA_ARRAY(arena, Ranges, step->probe_count));
    if (step->kind != STEP_JOIN) TRY_ALLOC(access->patterns = ARENA_ARRAY(arena, Value, table->arity));
    return use_index(table, step->order, exec, &access->index);
}

static bool find_position(const Move *moves, size_t count, const Expr *value, uint16_t *position) {
    for (size_t i = 0; i < count; i++) {
        *position = moves[i].position;
        if (value->kind == EXPR_VARIABLE && moves[i].variable == value->variable) return true;
    }
    return false;
}

static bool calls_with(const Expr *expr, Variable variable) {
    for (uint32_t i = 0; expr->kind != EXPR_CALL && i < expr->operand_count; i++)
        if (calls_with(&expr->operands[i], variable)) return true;
    return expr->kind == EXPR_CALL && expr_uses(expr, variable);
}

/* Only the tests that follow the step at once are sure to read each row's value. */
static const Move *move_read_by_call(const Plan *plan, const Step *outer) {
    for (const Step *next = outer + 1;
         next < plan->steps.items + plan->steps.count && next->kind != STEP_JOIN; next++)
        EACH_ITEM(move, outer->moves, const Move)
            if (calls_with(&next->goal.left, move->variable) || calls_with(&next->goal.right, move->variable))
                return move;
    return NULL;
}

static Status find_prefetchable_steps(PreparedPlan *prepared) {
    const Plan *plan = &prepared->plan;
    const Move *moves = plan->entry.items;
    size_t count = plan->entry.count;
    for (size_t i = 0; i < plan->steps.count; i++) {
        const Step *step = &plan->steps.items[i];
        Access *access = &prepared->accesses[i];
        if (count == 0 && step->kind == STEP_JOIN && step->probe_count == 0 && step->reading == NULL) {
            access->is_outer = step->moves.count > 0;
            access->text = move_read_by_call(plan, step);
            moves = step->moves.items;
            count = step->moves.count;
        }
        if (access->cache.clock == NULL || step->probe_count > ORDER_LEADING_MAX) continue;
        uint16_t positions[ORDER_LEADING_MAX];
        size_t found = 0;
        while (found < step->probe_count &&
               find_position(moves, count, step->probes[found].value, &positions[found]))
            found++;
        if (found == step->probe_count)
            TRY_ALLOC(access->outer_positions =
                          arena_copy(&prepared->arena, positions, found * sizeof *positions));
    }
    return ENTAIL_OK;
}

static bool joins_smaller_table(const Rule *rule, const Table *table) {
    enum { TIMES_SMALLER = 8 };
    for (size_t goal = 0; goal < rule->clause->goals.count; goal++)
        if (rule->inputs[goal] != NULL && rule->clause->goals.items[goal].kind == GOAL_ATOM &&
            rule->inputs[goal]->primary.now.count * TIMES_SMALLER < table->primary.now.count)
            return true;
    return false;
}

/* A warm table saves evaluating its rules, but demand might have found the few rows wanted for less than a
 * scan. */
static Status try_without_warmth(const Rule *rule, const Step *step, Execution *exec) {
    enum { ROWS_WORTH_TRYING = THRESHOLD(500, 2) };
    Circuit *circuit = rule->head->circuit;
    const Table *table = goal_reads_table(&step->goal) ? rule->inputs[step->goal_index] : NULL;
    if (circuit->try_cold == NULL || table == NULL || table->stored || table->stratum != NULL ||
        table->primary.now.count < ROWS_WORTH_TRYING)
        return ENTAIL_OK;
    const Step *wanted = table_index(table, step->order) == NULL ? step : step->better;
    bool is_missed = wanted != NULL && wanted->probe_count > 0 && (wanted == step || step->probe_count == 0);
    if (!is_missed && !(step->probe_count == 0 && step->reading == NULL && joins_smaller_table(rule, table)))
        return ENTAIL_OK;
    Status status = circuit->try_cold(circuit->cold_context, table->primary.now.count / 2);
    circuit->try_cold = NULL;
    if (status == STATUS_RIVAL_WON && is_missed)
        rule_note_index(rule, step, wanted->order, table->primary.now.count, exec);
    return status;
}

void rule_note_index(const Rule *rule, const Step *step, Order order, uint64_t steps, Execution *exec) {
    const Table *table = rule->inputs[step->goal_index];
    const char *name = logical_table(rule->head->stratum->logical, step->goal.table)->name;
    if (exec->note_index != NULL && table->primary.borrowed && strpbrk(name, "$[") == NULL)
        exec->note_index(exec->index_context, name, table->arity, order, steps);
}

static Status prepare(Rule *rule, int which, Execution *exec, PreparedPlan *prepared) {
    Arena *arena = &prepared->arena;
    if (which == PLAN_KEEP)
        TRY(plan_kept_index(rule, arena, &prepared->plan));
    else
        TRY(rule_find_plan(rule, which, exec, prepared));
    TRY_ALLOC(prepared->variables = ARENA_ARRAY(arena, Value, prepared->plan.variable_count));
    TRY_ALLOC(prepared->sizes = ARENA_ARRAY(arena, uint64_t, rule->clause->goals.count));
    TRY_ALLOC(prepared->accesses = ARENA_ARRAY(arena, Access, prepared->plan.steps.count));
    for (size_t i = 0; i < rule->clause->goals.count; i++)
        if (rule->inputs[i] != NULL) prepared->sizes[i] = rule->inputs[i]->primary.now.count;
    for (size_t i = 0; i < prepared->plan.steps.count; i++)
        TRY(try_without_warmth(rule, &prepared->plan.steps.items[i], exec));
    for (size_t i = 0; i < prepared->plan.steps.count; i++)
        TRY(bind_step(rule, &prepared->plan.steps.items[i], arena, exec, &prepared->accesses[i]));
    if (prepared->plan.neighbours.length > 0) {
        prepared->start = rule->inputs[which];
        ASSERT(prepared->start != NULL);
        TRY_ALLOC(prepared->neighbour = ARENA_ARRAY(arena, Word, prepared->start->arity));
        TRY(use_index(prepared->start, prepared->plan.neighbours.order, exec, &prepared->neighbours));
    }
    return find_prefetchable_steps(prepared);
}

static bool is_outgrown(const Rule *rule, const PreparedPlan *prepared) {
    size_t joins = 0;
    bool doubled = false;
    EACH_ITEM(step, prepared->plan.steps, const Step) {
        if (step->kind != STEP_JOIN && !step->is_tentative) continue;
        joins += 1U + step->is_tentative;
        doubled |= rule->inputs[step->goal_index]->primary.now.count >
                   2 * prepared->sizes[step->goal_index] + GROWTH_SLACK_ROWS;
    }
    return doubled && joins > 1;
}

Status rule_prepare(Rule *rule, int which, Execution *exec, PreparedPlan **out) {
    PreparedPlan **slot = &rule->plans[which + OTHER_PLANS];
    if (*slot == NULL || is_outgrown(rule, *slot)) {
        Arena arena = arena_make(rule->head->circuit->memory);
        PreparedPlan *prepared = ARENA_NEW(&arena, PreparedPlan);
        TRY_ALLOC(prepared);
        prepared->arena = arena;
        Status status = prepare(rule, which, exec, prepared);
        if (status != ENTAIL_OK) {
            prepared_free(rule, prepared);
            return status;
        }
        rule_drop_plan(rule, which);
        *slot = prepared;
    }
    *out = *slot;
    return ENTAIL_OK;
}

Status rule_improve_step(const Rule *rule, PreparedPlan *prepared, size_t at, Execution *exec) {
    Plan *plan = &prepared->plan;
    if (prepared->is_shared) {
        Step *steps = arena_copy(&prepared->arena, plan->steps.items, plan->steps.count * sizeof(Step));
        TRY_ALLOC(steps);
        plan->steps.items = steps;
        prepared->is_shared = false;
    }
    Step *step = &plan->steps.items[at];
    Access access = {.wasted = prepared->accesses[at].wasted};
    TRY(bind_step(rule, step->better, &prepared->arena, exec, &access));
    release_index(rule->inputs[step->goal_index], prepared->accesses[at].index);
    prepared->accesses[at] = access;
    uint32_t enough_at = step->enough_at;
    *step = *step->better;
    step->enough_at = enough_at;
    /* Later steps find their keys by their positions in an outer row, which may have changed. */
    EACH(later, prepared->accesses, prepared->plan.steps.count, Access) later->outer_positions = NULL;
    return ENTAIL_OK;
}

Status rule_review_plans(Rule *rule, Execution *exec) {
    for (size_t i = 0; i < rule->clause->goals.count; i++) {
        PreparedPlan *prepared = rule->plans[OTHER_PLANS + i];
        bool is_tentative = false;
        for (size_t at = 0; prepared != NULL && at < prepared->plan.steps.count; at++)
            is_tentative |= prepared->plan.steps.items[at].is_tentative;
        if (is_tentative) TRY(rule_prepare(rule, (int)i, exec, &prepared));
    }
    return ENTAIL_OK;
}

Status rule_prepare_all(Rule *rule, Execution *exec) {
    PreparedPlan *prepared = NULL;
    for (size_t i = 0; i < rule->clause->goals.count; i++)
        if (rule->inputs[i] != NULL) TRY(rule_prepare(rule, (int)i, exec, &prepared));
    const TableSpec *spec = rule->head->spec;
    const LogicalPlan *logical = rule->head->stratum->logical;
    if (logical->kept_order != 0 && spec == logical_table(logical, ROOT_TABLE))
        TRY(rule_prepare(rule, PLAN_KEEP, exec, &prepared));
    if (rule->head->stratum->recursive || spec->refills) TRY(rule_prepare(rule, PLAN_CHECK, exec, &prepared));
    return spec->keeps_best || spec->refills ? rule_prepare(rule, PLAN_REGROUP, exec, &prepared) : ENTAIL_OK;
}

void rule_drop_plan(Rule *rule, int which) {
    PreparedPlan **slot = &rule->plans[which + OTHER_PLANS];
    if (*slot != NULL) prepared_free(rule, *slot);
    *slot = NULL;
}

void rule_drop_plans(Rule *rule) {
    for (int which = -OTHER_PLANS; which < (int)rule->clause->goals.count; which++)
        rule_drop_plan(rule, which);
}
