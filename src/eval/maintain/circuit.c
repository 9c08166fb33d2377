/* The structure of a circuit: linking strata, and dropping those that nothing needs. */
#include "eval/join/rule.h"

void circuit_init(Circuit *circuit, CircuitKind kind, Store *store, Memory *memory, const Source *source) {
    *circuit = (Circuit){.kind = kind,
                         .borrows = kind == CIRCUIT_CATCH_UP,
                         .ranked = kind != CIRCUIT_ONCE,
                         .store = store,
                         .memory = memory,
                         .source = *source,
                         .warm = roots_make(),
                         .due_ms = INT64_MAX,
                         .tables = map_make(memory)};
    circuit->edit =
        (Edit){.memory = circuit_is_scratch(circuit) ? memory : &store->nodes, .stamp = store_stamp(store)};
    if (circuit_is_scratch(circuit)) circuit->edit.floor = circuit->edit.stamp - 1;
}

void circuit_close(Circuit *circuit) {
    const Stratum *left = stratum_dequeue(circuit); /* This frees those that were dropped while queued. */
    ASSERT(left == NULL && circuit->tables.count == 0);
    tree_clear(&circuit->edit, &circuit->warm);
    if (circuit_is_scratch(circuit)) edit_free_retired(&circuit->edit, NULL, circuit->edit.floor);
    store_retire(circuit->store, &circuit->edit);
    map_free(&circuit->tables);
    LIST_FREE(circuit->memory, circuit->queue);
}

bool source_has(void *source, Key key) {
    Root root;
    return roots_from(&((const Source *)source)->warm, key, 0, &root);
}

bool circuit_has(void *circuit, Key key) {
    Circuit *self = circuit;
    return map_get(&self->tables, key_bytes(&key)) != NULL ||
           (self->kind != CIRCUIT_FORK && source_has(&self->source, key));
}

void stratum_enqueue(Circuit *circuit, Stratum *stratum) {
    if (stratum->queued) return;
    stratum->queued = true;
    ASSERT(circuit->queue.count < circuit->queue.capacity);
    Stratum **heap = circuit->queue.items;
    size_t at = circuit->queue.count++;
    for (; at > 0 && heap[(at - 1) / 2]->sequence > stratum->sequence; at = (at - 1) / 2)
        heap[at] = heap[(at - 1) / 2];
    heap[at] = stratum;
}

static void free_stratum(Circuit *circuit, Stratum *stratum) {
    circuit->stratum_count--;
    logical_plan_release(stratum->logical);
    arena_free(&stratum->arena);
}

Stratum *stratum_dequeue(Circuit *circuit) {
    Stratum **heap = circuit->queue.items;
    while (circuit->queue.count > 0) {
        Stratum *least = heap[0];
        size_t count = --circuit->queue.count;
        size_t at = 0;
        for (size_t child = 1; child < count; child = 2 * at + 1) {
            child += child + 1 < count && heap[child + 1]->sequence < heap[child]->sequence;
            if (heap[child]->sequence > heap[count]->sequence) break;
            heap[at] = heap[child];
            at = child;
        }
        heap[at] = heap[count];
        least->queued = false;
        if (!least->dropped) return least;
        free_stratum(circuit, least);
    }
    return NULL;
}

static void mark_failed(Circuit *circuit, Stratum *stratum, Status failure, Stratum **pending) {
    if (stratum->failure != ENTAIL_OK) return;
    stratum->failure = failure;
    stratum->next = *pending;
    *pending = stratum;
    circuit->failed_strata++;
}

void stratum_fail(Circuit *circuit, Stratum *stratum, Status failure) {
    Stratum *pending = NULL;
    mark_failed(circuit, stratum, failure, &pending);
    while (pending != NULL) {
        stratum = pending;
        pending = stratum->next;
        for (size_t i = 0; i < stratum->spec.count; i++) {
            Table *table = stratum->tables[i];
            export_later(table);
            for (size_t j = 0; j < table->readers.count; j++)
                mark_failed(circuit, table->readers.items[j].stratum, failure, &pending);
        }
    }
}

static bool is_needed(const Table *table) { return table->holds > 0 || table->readers.count > 0; }

/* Frees a followed table that nothing needs, or adds such a stratum to `pending`. */
static void reconsider(Table *table, Stratum **pending) {
    Stratum *stratum = table->stratum;
    if (stratum == NULL) {
        if (!is_needed(table)) table_free(table);
        return;
    }
    for (size_t i = 0; i < stratum->spec.count && stratum->tables[i] != NULL; i++)
        if (is_needed(stratum->tables[i])) return;
    stratum->dropped = true;
    stratum->next = *pending;
    *pending = stratum;
}

static void stop_reading(Table *input, const Stratum *stratum, Stratum **pending) {
    size_t at = input->readers.count - 1;
    while (input->readers.items[at].stratum != stratum) at--;
    input->readers_are_sorted = false;
    input->readers.items[at] = input->readers.items[--input->readers.count];
    reconsider(input, pending);
}

/* A stratum here may be only partly linked. */
static void drop_strata(Circuit *circuit, Stratum *pending) {
    while (pending != NULL) {
        Stratum *stratum = pending;
        pending = stratum->next;
        for (size_t i = 0; i < stratum->rule_count; i++) rule_drop_plans(&stratum->rules[i]);
        EACH(rule, stratum->rules, stratum->rule_count, Rule)
            for (size_t goal = 0; goal < rule->clause->goals.count; goal++)
                if (rule->inputs[goal] != NULL && !rule_recurses_at(rule, goal))
                    stop_reading(rule->inputs[goal], stratum, &pending);
        if (stratum->failure != ENTAIL_OK && stratum->tables[0]->registered) circuit->failed_strata--;
        for (size_t i = 0; i < stratum->spec.count && stratum->tables[i] != NULL; i++)
            table_free(stratum->tables[i]);
        if (!stratum->queued) free_stratum(circuit, stratum);
    }
}

void table_release(Table *table) {
    if (table == NULL) return;
    Circuit *circuit = table->circuit;
    Stratum *pending = NULL;
    ASSERT(table->holds > table->loans);
    table->holds--;
    reconsider(table, &pending);
    drop_strata(circuit, pending);
}

void table_lend(Table *table) {
    table->holds++;
    table->loans++;
}

void table_end_loan(Table *table) {
    ASSERT(table->loans > 0);
    table->loans--;
    export_later(table);
    table_release(table);
}

static Status link_rule(Circuit *circuit, Stratum *stratum, Table *head, const Clause *clause) {
    Rule rule = {clause, head, ARENA_ARRAY(&stratum->arena, Table *, clause->goals.count),
                 ARENA_ARRAY(&stratum->arena, PreparedPlan *, clause->goals.count + OTHER_PLANS)};
    TRY_ALLOC(rule.inputs && rule.plans);
    stratum->rules[stratum->rule_count++] = rule;
    for (size_t goal = 0; goal < clause->goals.count; goal++) {
        if (!goal_reads_table(&clause->goals.items[goal])) continue;
        Table *input = NULL;
        TRY(table_find_or_follow(circuit, logical_table(stratum->logical, clause->goals.items[goal].table),
                                 &input));
        stratum->reads_clock |= input->is_clock;
        if (input->stratum != stratum && table_add_reader(input, stratum, clause, goal) != ENTAIL_OK) {
            if (input->stratum == NULL) reconsider(input, NULL);
            return ENTAIL_NO_MEMORY;
        }
        ASSERT(input->stratum == NULL || input->stratum->sequence <= stratum->sequence);
        rule.inputs[goal] = input;
    }
    return ENTAIL_OK;
}

static Status link_members(Circuit *circuit, Stratum *stratum) {
    const LogicalPlan *logical = stratum->logical;
    size_t clauses = 0;
    TRY_ALLOC(LIST_RESERVE(circuit->memory, circuit->queue, circuit->stratum_count));
    for (uint32_t i = 0; i < stratum->spec.count; i++) {
        const TableSpec *spec = logical_table(logical, logical->order.items[stratum->spec.first + i]);
        TRY(table_new(circuit, spec->key, spec->arity, &stratum->tables[i]));
        Table *table = stratum->tables[i];
        table->stratum = stratum;
        table->spec = spec;
        table->member = i;
        table_init_trees(table);
        stratum->recursive = spec->recursive || spec->rederives;
        clauses += spec->clauses.count;
    }
    TRY_ALLOC(stratum->rules = ARENA_ARRAY(&stratum->arena, Rule, clauses));
    for (uint32_t i = 0; i < stratum->spec.count; i++) {
        const Clauses *own = &stratum->tables[i]->spec->clauses;
        for (size_t j = 0; j < own->count; j++)
            TRY(link_rule(circuit, stratum, stratum->tables[i], &own->items[j]));
    }
    return ENTAIL_OK;
}

Status stratum_link(Circuit *circuit, LogicalPlan *logical, StratumSpec spec, Stratum **out) {
    Arena arena = arena_make(circuit->memory);
    Stratum *stratum = ARENA_NEW(&arena, Stratum);
    Table **tables = ARENA_ARRAY(&arena, Table *, spec.count);
    if (stratum == NULL || tables == NULL) {
        arena_free(&arena);
        return ENTAIL_NO_MEMORY;
    }
    *stratum = (Stratum){logical_plan_hold(logical),           spec,         arena, tables,
                         .sequence = ++circuit->last_sequence, .fresh = true};
    circuit->stratum_count++;
    Status status = link_members(circuit, stratum);
    if (status == ENTAIL_OK && circuit->kind == CIRCUIT_FORK) status = stratum_import(stratum);
    if (status != ENTAIL_OK) {
        stratum->dropped = true;
        drop_strata(circuit, stratum);
        return status;
    }
    tables[0]->holds++;
    stratum_enqueue(circuit, stratum);
    EACH(rule, stratum->rules, stratum->rule_count, const Rule) {
        for (size_t goal = 0; goal < rule->clause->goals.count; goal++) {
            const Stratum *below = rule->inputs[goal] != NULL ? rule->inputs[goal]->stratum : NULL;
            if (below != NULL && below->failure != ENTAIL_OK) stratum_fail(circuit, stratum, below->failure);
        }
    }
    *out = stratum;
    return ENTAIL_OK;
}

Status circuit_link_table(Circuit *circuit, LogicalPlan *logical, uint32_t index, Table **out) {
    const TableSpec *wanted = logical_table(logical, index);
    LIST(Stratum *) linked = {0};
    TRY_ALLOC(LIST_RESERVE(circuit->memory, linked, logical->strata.count));
    Status status = ENTAIL_OK;
    for (size_t i = 0; status == ENTAIL_OK && i <= wanted->stratum; i++) {
        const TableSpec *first = logical_table(logical, logical->order.items[logical->strata.items[i].first]);
        if (first->kind == TABLE_STORED || first->warm) continue;
        /* A trial may be of a plan that leaves warm tables unused. */
        if (circuit->is_trial ? map_get(&circuit->tables, key_bytes(&first->key)) != NULL
                              : circuit_has(circuit, first->key))
            continue;
        status = stratum_link(circuit, logical, logical->strata.items[i], &linked.items[linked.count]);
        linked.count += status == ENTAIL_OK;
    }
    if (status == ENTAIL_OK) status = table_find_or_follow(circuit, wanted, out);
    if (status == ENTAIL_OK) (*out)->holds++;
    while (linked.count > 0) table_release(linked.items[--linked.count]->tables[0]);
    LIST_FREE(circuit->memory, linked);
    return status;
}

Status circuit_link(Circuit *circuit, LogicalPlan *logical, Table **root) {
    return circuit_link_table(circuit, logical, ROOT_TABLE, root);
}
