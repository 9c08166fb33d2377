#include "eval/usage.h"

static TreeUsage usage_of(const Table *table) {
    TreeUsage usage = {.key = table->key, .arity = table->arity, .is_stored = table->stratum == NULL};
    /* The bound is for helpers inside a recursion, which may read each other. */
    for (int steps = 0; steps < 64 && table->spec != NULL; steps++) {
        if (table->spec->name[0] != '$') {
            usage.rule = table->spec->name;
            break;
        }
        usage.watcher = table->watcher;
        if (table->watcher != NULL || table->readers.count == 0) break;
        const Stratum *reader = table->readers.items[0].stratum;
        table = reader->tables[reader == table->stratum ? (table->member + 1) % reader->spec.count : 0];
    }
    return usage;
}

static Status add_table(const Table *table, TreeUsages *out) {
    Memory *memory = table->circuit->memory;
    TreeUsage usage = usage_of(table);
    if (table->stratum != NULL) {
        usage.tree = table->primary.now;
        usage.cpu_ns = meter_ns(&table->stratum->meter) / table->stratum->spec.count;
        TRY_ALLOC(LIST_PUSH(memory, *out, usage));
    }
    usage.role = TREE_OF_GROUPS;
    usage.cpu_ns = 0;
    for (size_t i = 0; table->stratum != NULL && i < TABLE_STATES; i++) {
        usage.tree = table->state[i];
        if (usage.tree.count > 0) TRY_ALLOC(LIST_PUSH(memory, *out, usage));
    }
    usage.role = TREE_OF_INDEX;
    for (const Index *index = table->primary.next; index != NULL; index = index->next) {
        usage.order = index->order;
        usage.tree = index->now;
        usage.cpu_ns = meter_ns(&index->meter);
        if (!index->borrowed) TRY_ALLOC(LIST_PUSH(memory, *out, usage));
    }
    return ENTAIL_OK;
}

Status circuit_usage(const Circuit *circuit, TreeUsages *out) {
    out->count = 0;
    MAP_EACH(table, &circuit->tables, const Table) TRY(add_table(table, out));
    return ENTAIL_OK;
}
