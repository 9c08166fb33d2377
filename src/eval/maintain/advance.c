/* Advances a circuit to a new state of the facts. It visits only strata with a changed input, in topological
 * order, and rolls back those that fail. */
#include "eval/maintain/methods.h"

/* The budget grows with the size of the commit, so that a large commit is not by itself an overrun. */
enum { STEPS_PER_CHANGED_ROW = 32 };

static Status follow_facts(void *context, const Root *before, const Root *after) {
    (void)before;
    Table *table = map_get(&((Circuit *)context)->tables, key_bytes(&after->key));
    if (table == NULL) return ENTAIL_OK;
    table_touch(table);
    table->primary.now = after->tree;
    return ENTAIL_OK;
}

/* Returns whether the source still has every borrowed tree. With `apply`, it also switches to them. */
static bool follow_warm(Circuit *circuit, const Source *source, bool apply) {
    MAP_EACH(table, &circuit->tables, Table) {
        for (Index *index = table->stored ? table->primary.next : &table->primary; index != NULL;
             index = index->next) {
            Root root;
            if (!index->borrowed) continue;
            if (!roots_get(&source->warm, table->key, index->order, &root)) return false;
            if (!apply || root.tree.root == index->now.root) continue;
            table_touch(table);
            index->now = root.tree;
        }
    }
    return true;
}

static void fail_readers(Circuit *circuit, Table *table, Status failure) {
    for (size_t i = 0; i < table->readers.count; i++) {
        Stratum *reader = table->readers.items[i].stratum;
        stratum_fail(circuit, reader, failure);
        for (size_t j = 0; j < reader->rule_count; j++) rule_drop_plans(&reader->rules[j]);
    }
    for (Index *index = table->primary.next, *next; index != NULL; index = next) {
        next = index->next;
        if (!index->borrowed) table_drop_index(table, index);
    }
}

/* Over the memory limit, a large table may not grow. Small tables get a margin, so that the table that caused
 * the shortage fails first. */
static Status check_size(const Circuit *circuit, const Stratum *stratum) {
    enum { LARGE_SHARE = 64, MARGIN_SHARE = 4 };
    const TableBudget *budget = circuit->budget;
    for (size_t i = 0; i < stratum->spec.count; i++) {
        Table *table = stratum->tables[i];
        size_t bytes = table_bytes(table);
        size_t limit =
            budget->limit + (bytes >= budget->limit / LARGE_SHARE ? 0 : budget->limit / MARGIN_SHARE);
        if (limit != 0 && bytes > table->charged_bytes &&
            budget->used + (bytes - table->charged_bytes) > limit)
            return ENTAIL_NO_MEMORY;
        table_charge(table);
    }
    return ENTAIL_OK;
}

/* How many bytes one advance may add. */
static size_t room_in(const TableBudget *budget) {
    enum { LEAST_SHARE = 8 };
    size_t used = budget->used;
    size_t least = budget->limit / LEAST_SHARE + (budget->limit != 0);
    return used + least < budget->limit ? budget->limit - used : least;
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
    TRY(check_size(circuit, stratum));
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

static Status update_and_time(Race *race, Stratum *stratum) {
    Execution *exec = race->exec;
    if (exec->profile == NULL || exec->profile->arena == NULL) return update_stratum(race, stratum);
    Env *env = exec->scratch->env;
    int64_t started_us = env->monotonic_us(env);
    Status status = update_stratum(race, stratum);
    profile_note(exec->profile, stratum, env->monotonic_us(env) - started_us);
    return status;
}

static Status run_strata(Circuit *circuit, Execution *exec, Advance advance) {
    Status first_failure = ENTAIL_OK;
    Race race = {circuit, .exec = exec};
    for (Stratum *stratum; (stratum = stratum_dequeue(circuit)) != NULL;) {
        if (stratum->failure != ENTAIL_OK) continue;
        const Node *retired = circuit->edit.retired;
        if (advance.budget != 0 && !advance.all_or_none)
            exec_allow(exec, stratum->unbudgeted ? 0 : advance.budget);
        Status status = update_and_time(&race, stratum);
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

static Status take_in_changes(Circuit *circuit, Execution *exec, Advance *advance) {
    Status first_failure = ENTAIL_OK;
    uint64_t changed_rows = 0;
    for (Table *table = circuit->touched; table != NULL; table = table->next_touched) {
        Status status = table_find_changes(table);
        /* The writer is attaching a catch-up task, whose backlog must fit in the fixed budget. */
        if (status == ENTAIL_OK && advance->all_or_none) status = exec_spend(exec, table->delta.count);
        if (status == ENTAIL_OK) status = table_update_indexes(table);
        changed_rows += table->delta.count;
        table_enqueue_readers(table);
        if (status == ENTAIL_OK) continue;
        if (advance->all_or_none) return status;
        first_failure = status;
        fail_readers(circuit, table, status);
    }
    if (advance->budget != 0) advance->budget += changed_rows * STEPS_PER_CHANGED_ROW;
    return first_failure;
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
    bool borrows = circuit->kind == CIRCUIT_CATCH_UP;
    if (borrows && !follow_warm(circuit, source, false)) return STATUS_INPUT_GONE;
    if (borrows) follow_warm(circuit, source, true);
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
    if (circuit->budget != NULL) exec->max_bytes = room_in(circuit->budget);
    if (advance.max_growth != 0 && (exec->max_bytes == 0 || advance.max_growth < exec->max_bytes))
        exec->max_bytes = advance.max_growth;
    if (advance.all_or_none) exec_allow(exec, advance.budget);
    status = take_in_changes(circuit, exec, &advance);
    if (status == ENTAIL_OK || !advance.all_or_none) {
        Status later = run_strata(circuit, exec, advance);
        if (status == ENTAIL_OK) status = later;
    }
    if (status != ENTAIL_OK && advance.all_or_none) {
        while (stratum_dequeue(circuit) != NULL) {
        }
        for (Table *table = circuit->touched; table != NULL; table = table->next_touched) {
            table_revert(table, false);
            if (table->stratum != NULL) table->stratum->due_ms = 0;
        }
        circuit->due_ms = 0;
        edit_roll_back(&circuit->edit, retired, circuit->edit.stamp - 1);
        circuit->source = former;
    }
    end_step(circuit);
    exec_count_nodes(exec, NULL);
    if (!circuit->is_trial)
        atomic_fetch_add_explicit(&circuit->store->steps, exec->spent - spent, memory_order_relaxed);
    return status;
}
