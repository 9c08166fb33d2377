/* Advances a circuit to a new state of the facts. It visits only strata with a changed input, in topological
 * order, and rolls back those that fail. */
#include "eval/maintain/methods.h"

enum {
    /* The budget grows with the commit, so that a group of many small writes is not by itself an overrun. */
    STEPS_PER_CHANGED_ROW = 64,
    BUDGET_PER_ROW_ALLOWED = 8,
    /* About what it costs to hand a stratum to the background. */
    BUDGET_PER_CHEAP_STRATUM = 32,
    /* Finding a changed row counts as one step, and the changes of one write may take this many budgets. */
    STEPS_PER_INDEX_CHANGE = 4,
    BUDGETS_FOR_CHANGES = 4,
};

static Status follow_facts(void *context, const Root *before, const Root *after) {
    (void)before;
    Table *table = map_get(&((Circuit *)context)->tables, key_bytes(&after->key));
    if (table == NULL) return ENTAIL_OK;
    table_touch(table);
    table->primary.now = after->tree;
    return ENTAIL_OK;
}

static Index *first_borrowable(Table *table) { return table->stored ? table->primary.next : &table->primary; }

/* An index that the source no longer has becomes the circuit's own. The ranks in that of a derived table
 * could not be kept right, which matters if it may go back to the writer. */
static Status keep_lost_index(Table *table, Index *index, bool may_copy) {
    Circuit *circuit = table->circuit;
    if (index->order == 0) return STATUS_INPUT_GONE;
    if (index->users == 0) {
        table_drop_index(table, index);
        return ENTAIL_OK;
    }
    if (!circuit_is_scratch(circuit)) {
        if (!table->stored) return STATUS_INPUT_GONE;
        if (!may_copy) return STATUS_OVER_BUDGET;
        if (tree_copy(&circuit->edit, &index->now) != ENTAIL_OK) return STATUS_INPUT_GONE;
    }
    index->old = index->now;
    index->borrowed = false;
    return ENTAIL_OK;
}

/* Makes sure that the source has every tree that is still borrowed afterwards. */
static Status check_loans(Circuit *circuit, const Source *source, bool may_copy) {
    MAP_EACH(table, &circuit->tables, Table) {
        for (Index *index = first_borrowable(table), *next; index != NULL; index = next) {
            Root root;
            next = index->next;
            if (index->borrowed && !roots_get(&source->warm, table->key, index->order, &root))
                TRY(keep_lost_index(table, index, may_copy));
        }
    }
    return ENTAIL_OK;
}

static void follow_warm(Circuit *circuit, const Source *source) {
    MAP_EACH(table, &circuit->tables, Table) {
        for (Index *index = first_borrowable(table); index != NULL; index = index->next) {
            Root root;
            if (!index->borrowed || !roots_get(&source->warm, table->key, index->order, &root) ||
                root.tree.root == index->now.root)
                continue;
            table_touch(table);
            index->now = root.tree;
        }
    }
}

static void fail_readers(Circuit *circuit, Table *table, Status failure) {
    for (size_t i = 0; i < table->readers.count; i++) {
        Stratum *reader = table->readers.items[i].stratum;
        stratum_fail(circuit, reader, failure);
        for (size_t j = 0; j < reader->rule_count; j++) rule_drop_plans(&reader->rules[j]);
    }
    if (failure == STATUS_OVER_BUDGET) table_set_indexes_aside(table);
    for (Index *index = table->primary.next, *next; index != NULL; index = next) {
        next = index->next;
        if (!index->borrowed) table_drop_index(table, index);
    }
}

/* Over the memory limit, a large table may not grow. Small tables get a margin, so that the table that caused
 * the shortage fails first. */
static Status check_size(const Circuit *circuit, const Stratum *stratum, const Execution *exec) {
    enum { LARGE_SHARE = 64, MARGIN_SHARE = 4 };
    const TableBudget *budget = circuit->budget;
    for (size_t i = 0; i < stratum->spec.count; i++) {
        Table *table = stratum->tables[i];
        size_t bytes = table_bytes(table);
        size_t limit =
            budget->limit + (bytes >= budget->limit / LARGE_SHARE ? 0 : budget->limit / MARGIN_SHARE);
        while (limit != 0 && bytes > table->charged_bytes &&
               budget->used + (bytes - table->charged_bytes) > limit)
            if (exec->claim == NULL || !claim_evict(exec->claim, exec)) return ENTAIL_NO_MEMORY;
        table_charge(table);
    }
    return ENTAIL_OK;
}

static Status prepare_stratum(Stratum *stratum, Execution *exec) {
    /* Plan now, so that the first change to an input does not wait for an index. A stratum that has just
     * caught up brings its indexes along, and planning it must not cause another overrun. */
    uint64_t left = exec_left(exec);
    if (!stratum->fresh) exec_allow(exec, 0);
    for (size_t i = 0; i < stratum->rule_count; i++) TRY(rule_prepare_all(&stratum->rules[i], exec));
    if (!stratum->fresh) exec_allow(exec, left);
    stratum->prepared = true;
    return ENTAIL_OK;
}

/* It counts as doubled each time that its number of rows passes a power of two. */
static bool an_input_has_doubled(const Rule *rule) {
    for (size_t goal = 0; goal < rule->clause->goals.count; goal++) {
        const Table *input = rule->inputs[goal];
        if (input != NULL &&
            (input->primary.now.count & ~input->primary.old.count) > input->primary.old.count)
            return true;
    }
    return false;
}

static Status update_stratum(Race *race, Stratum *stratum) {
    Circuit *circuit = race->circuit;
    Execution *exec = race->exec;
    for (size_t i = 0; i < stratum->spec.count; i++) table_touch(stratum->tables[i]);
    TRY(race_update(race, stratum));
    if (circuit_is_scratch(circuit)) return ENTAIL_OK;
    TRY(check_size(circuit, stratum, exec));
    if (!stratum->prepared) TRY(prepare_stratum(stratum, exec));
    EACH(rule, stratum->rules, stratum->rule_count, Rule)
        if (an_input_has_doubled(rule)) TRY(rule_review_plans(rule, exec));
    if (!stratum->reads_clock) return ENTAIL_OK;
    /* A forecast has a limit of its own. An overrun would recur each time that the stratum had caught up. */
    uint64_t left = exec_left(exec);
    exec_allow(exec, 0);
    Status status = stratum_forecast(stratum, exec);
    probe_indexes_end(circuit);
    exec_allow(exec, left);
    return status;
}

/* A slice is named for its relation, and then "[bf]" and so on. The planner's own tables start with '$'. */
static Bytes head_of(const Table *table) {
    return (Bytes){table->spec->name, strcspn(table->spec->name, "[$")};
}

static RuleTime *find_rule_time(Profile *profile, Bytes head) {
    for (size_t i = 0; i < profile->rules.count; i++)
        if (bytes_equal(bytes_of(profile->rules.items[i].head), head)) return &profile->rules.items[i];
    if (profile->rules.count == PROFILE_RULES_MAX) return NULL;
    RuleTime rule = {.head = arena_text(profile->arena, head)};
    if (rule.head == NULL || !ARENA_PUSH(profile->arena, profile->rules, rule)) return NULL;
    return &profile->rules.items[profile->rules.count - 1];
}

/* Adds the time to each relation that the stratum derives. */
static void profile_note(Profile *profile, const Stratum *stratum, int64_t us) {
    bool noted[PROFILE_RULES_MAX] = {0};
    for (size_t i = 0; i < stratum->spec.count; i++) {
        Bytes head = head_of(stratum->tables[i]);
        RuleTime *rule = head.length > 0 ? find_rule_time(profile, head) : NULL;
        if (rule == NULL || noted[rule - profile->rules.items]) continue;
        noted[rule - profile->rules.items] = true;
        rule->us += us;
        rule->recursive |= stratum->recursive;
    }
}

static Status update_and_meter(Race *race, Stratum *stratum) {
    bool is_large = race->circuit->kind == CIRCUIT_CATCH_UP;
    uint64_t spent = race->exec->spent;
    uint64_t started_ns = meter_start(&stratum->meter, is_large);
    Status status = update_stratum(race, stratum);
    meter_stop(&stratum->meter, started_ns, is_large, race->exec->spent - spent);
    return status;
}

static Status update_and_time(Race *race, Stratum *stratum) {
    Execution *exec = race->exec;
    if (!circuit_is_scratch(race->circuit)) return update_and_meter(race, stratum);
    if (exec->profile == NULL || exec->profile->arena == NULL) return update_stratum(race, stratum);
    Env *env = exec->scratch->env;
    int64_t started_us = env->monotonic_us(env);
    Status status = update_stratum(race, stratum);
    profile_note(exec->profile, stratum, env->monotonic_us(env) - started_us);
    return status;
}

/* Up to a limit, past which a write is no reason to keep the next one waiting. */
static uint64_t with_allowance(uint64_t budget, uint64_t changed_rows) {
    uint64_t most = budget / BUDGET_PER_ROW_ALLOWED;
    return budget + (changed_rows < most ? changed_rows : most) * STEPS_PER_CHANGED_ROW;
}

/* What is left after a stratum. One that overran leaves half, so that it does not take the budget from all
 * that follow it. The whole then costs at most twice the budget. */
static uint64_t left_after(uint64_t left, uint64_t spent, Status status) {
    if (status == STATUS_OVER_BUDGET) return left / 2;
    return spent < left ? left - spent : 0;
}

static Status run_strata(Circuit *circuit, Execution *exec, Advance advance, uint64_t changed_rows) {
    Status first_failure = ENTAIL_OK;
    Race race = {circuit, .exec = exec};
    uint64_t left = with_allowance(advance.budget, changed_rows);
    for (Stratum *stratum; (stratum = stratum_dequeue(circuit)) != NULL;) {
        if (stratum->failure != ENTAIL_OK) continue;
        const Node *retired = circuit->edit.retired;
        if (advance.budget != 0 && !advance.all_or_none)
            exec_allow(exec, left + advance.budget / BUDGET_PER_CHEAP_STRATUM + 1);
        if (advance.stratum_budget != 0)
            exec_allow(exec, stratum->unbudgeted
                                 ? 0
                                 : advance.stratum_budget + changed_rows * STEPS_PER_CHANGED_ROW);
        uint64_t spent = exec->spent;
        Status status = update_and_time(&race, stratum);
        left = left_after(left, exec->spent - spent, status);
        if (!stratum->fresh) stratum->upkeep_steps += exec->spent - spent;
        if (status == ENTAIL_OK) {
            stratum->last_step = circuit->step;
            for (size_t i = 0; i < stratum->spec.count; i++) table_enqueue_readers(stratum->tables[i]);
            continue;
        }
        if (advance.all_or_none) return status;
        if (first_failure == ENTAIL_OK) first_failure = status;
        for (size_t i = 0; i < stratum->spec.count; i++) table_revert(stratum->tables[i], false);
        exec->interned_bytes = 0; /* Do not charge the next stratum for this one's garbage. */
        edit_roll_back(&circuit->edit, retired, circuit->edit.stamp - 1);
        stratum_fail(circuit, stratum, status);
        if (circuit_is_scratch(circuit)) break;
    }
    return first_failure;
}

static uint64_t steps_per_change(const Table *table) {
    uint64_t steps = 1;
    for (const Index *index = table->primary.next; index != NULL; index = index->next)
        steps += index->borrowed ? 0 : STEPS_PER_INDEX_CHANGE;
    return steps;
}

static Status take_in_changes(Circuit *circuit, Execution *exec, Advance advance, uint64_t *changed_rows) {
    Status first_failure = ENTAIL_OK;
    uint64_t left = advance.budget * BUDGETS_FOR_CHANGES;
    for (Table *table = circuit->touched; table != NULL; table = table->next_touched) {
        uint64_t steps = steps_per_change(table);
        uint64_t allowed = left + advance.budget / BUDGET_PER_CHEAP_STRATUM;
        Status status = table_find_changes(table, advance.budget != 0 ? allowed / steps : UINT64_MAX);
        left = left_after(left, table->delta.count * steps, status);
        /* The writer is attaching a catch-up task, whose backlog must fit in the fixed budget. */
        if (status == ENTAIL_OK && advance.all_or_none) status = exec_spend(exec, table->delta.count);
        if (status == ENTAIL_OK) status = table_update_indexes(table, exec);
        if (status == ENTAIL_OK) {
            *changed_rows += table->delta.count;
            table_enqueue_readers(table);
            continue;
        }
        if (advance.all_or_none) return status;
        first_failure = status;
        fail_readers(circuit, table, status);
    }
    return first_failure;
}

static void roll_back_all(Circuit *circuit, const Node *retired) {
    while (stratum_dequeue(circuit) != NULL) continue;
    for (Table *table = circuit->touched; table != NULL; table = table->next_touched) {
        table_revert(table, false);
        /* A forecast, or the passing over of the readers that were not due, may have been for the later
         * state. */
        if (table->stratum != NULL && table->stratum->reads_clock)
            table->stratum->due_ms = circuit->due_ms = 0;
        if (table->is_clock) circuit->due_ms = 0;
    }
    edit_roll_back(&circuit->edit, retired, circuit->edit.stamp - 1);
}

static void end_step(Circuit *circuit) {
    while (circuit->touched != NULL) {
        Table *table = circuit->touched;
        circuit->touched = table->next_touched;
        table->touched = false;
        bool fresh = table->stratum != NULL && table->stratum->fresh;
        if (table->stratum != NULL && table->stratum->failure == ENTAIL_OK) table->stratum->fresh = false;
        if (table->watcher != NULL && (fresh || table->primary.now.root != table->primary.old.root))
            circuit->changed(table);
        if (table->stratum != NULL || table->primary.next != NULL) export_later(table);
        table_commit(table);
    }
}

Status circuit_advance(Circuit *circuit, const Source *source, Execution *exec, Advance advance) {
    ASSERT(circuit->touched == NULL);
    if (circuit->borrows) {
        TRY(check_loans(circuit, source, !advance.all_or_none));
        follow_warm(circuit, source);
    }
    Status status = roots_diff(&circuit->source.facts, &source->facts, follow_facts, circuit);
    ASSERT(status == ENTAIL_OK);
    Source former = circuit->source;
    circuit->source = *source;
    if (circuit->kind != CIRCUIT_ONCE) circuit->edit.stamp = store_stamp(circuit->store);
    if (circuit->touched == NULL && circuit->queue.count == 0) return ENTAIL_OK;

    circuit->step++;
    uint64_t spent = exec->spent;
    const Node *retired = circuit->edit.retired;
    exec_count_nodes(exec, &circuit->edit);
    if (circuit->budget != NULL && exec->claim == NULL) exec->max_bytes = budget_room(circuit->budget);
    if (advance.max_growth != 0 && (exec->max_bytes == 0 || advance.max_growth < exec->max_bytes))
        exec->max_bytes = advance.max_growth;
    if (advance.all_or_none) exec_allow(exec, advance.budget);
    uint64_t changed_rows = 0;
    status = take_in_changes(circuit, exec, advance, &changed_rows);
    if (status == ENTAIL_OK || !advance.all_or_none) {
        Status later = run_strata(circuit, exec, advance, changed_rows);
        if (status == ENTAIL_OK) status = later;
    }
    if (status != ENTAIL_OK && advance.all_or_none) {
        roll_back_all(circuit, retired);
        circuit->source = former;
    }
    end_step(circuit);
    exec_count_nodes(exec, NULL);
    if (!circuit->is_trial)
        atomic_fetch_add_explicit(&circuit->store->steps, exec->spent - spent, memory_order_relaxed);
    return status;
}
