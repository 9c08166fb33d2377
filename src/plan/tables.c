/* Resolves relation names to tables, and expands each into its facts and rules. */
#include "plan/passes.h"

typedef struct {
    Key label;
    uint32_t index;
} Named;

Status table_add(LogicalPlan *logical, TableKind kind, const char *name, uint32_t arity, Key label,
                 uint32_t *index) {
    TableSpec *table = ARENA_NEW(&logical->arena, TableSpec);
    TRY_ALLOC(table && name);
    *table = (TableSpec){.kind = kind, .name = name, .arity = arity, .label = label, .source = label};
    *index = table->original = (uint32_t)logical->tables.count;
    TRY_ALLOC(ARENA_PUSH(&logical->arena, logical->tables, table));
    return ENTAIL_OK;
}

bool table_is_multiset(const TableSpec *table) {
    if (table->kind != TABLE_AGGREGATE) return table->kind == TABLE_RANKING && !table->refills;
    EACH(output, table->outputs, table->arity, const Output)
        if (output->aggregated && aggregate_counts_repeats(output->aggregate)) return true;
    return false;
}

Status table_of_relation(LogicalPlan *logical, const char *name, uint32_t arity, uint32_t *index) {
    Key label = stored_key(logical->store, name, arity);
    Named *named = map_get(&logical->by_name, key_bytes(&label));
    if (named == NULL) {
        TRY_ALLOC(named = ARENA_NEW(&logical->arena, Named));
        named->label = label;
        TRY(table_add(logical, TABLE_STORED, arena_text(&logical->arena, bytes_of(name)), arity, label,
                      &named->index));
        TRY_ALLOC(ARENA_PUSH(&logical->arena, logical->unexpanded, named->index));
        TRY(map_put(&logical->by_name, key_bytes(&named->label), named));
    }
    *index = named->index;
    return ENTAIL_OK;
}

static Status give_value(LogicalPlan *logical, TableSpec *table, Datum datum) {
    Value value = 0;
    TRY(intern(logical->store->interner, datum, &value, NULL));
    TRY_ALLOC(ARENA_PUSH(&logical->arena, table->given, value));
    return ENTAIL_OK;
}

static Status give_facts(LogicalPlan *logical, TableSpec *table, const Definition *definition) {
    for (size_t i = 0; i < definition->given.count; i++) {
        const Facts *facts = &definition->given.items[i]->facts;
        for (size_t j = 0; j < facts->row_count * facts->arity; j++)
            TRY(give_value(logical, table, facts->values[j]));
    }
    return ENTAIL_OK;
}

/* The first `query_tables` are those that the query itself names. */
static Status expand_relation(LogicalPlan *logical, uint32_t index, size_t query_tables,
                              const LogicalOptions *options, Error *err) {
    Arena *arena = &logical->arena;
    TableSpec *table = logical_table(logical, index);
    TRY_ALLOC(ARENA_PUSH(arena, logical->sources, table->source));
    if (logical->watched) TRY_ALLOC(ARENA_PUSH(arena, logical->names, name_key(logical->store, table->name)));
    if (strcmp(table->name, CLOCK_RELATION) == 0) return ENTAIL_OK;

    Definition definition = {0};
    TRY(options->rulebook.describe(options->rulebook.context, arena, table->name, table->arity, &definition));
    if (definition.other_arity != 0 && logical->checks_arity && index < query_tables)
        return error_set(err, ENTAIL_VALIDATION,
                         "Arity mismatch for relation '%s': it now has %u column(s), and the query gives %u",
                         table->name, definition.other_arity, table->arity);
    table->key_columns = definition.key_columns;
    table->key_count = definition.clauses.count + definition.given.count == 0 ? definition.key_count : 0;
    if (definition.clauses.count == 0) return give_facts(logical, table, &definition);

    table->kind = TABLE_UNION;
    table->label = key_with(logical->store, table->source, TABLE_UNION);
    if (definition.has_facts || definition.given.count > 0) {
        uint32_t stored = 0;
        Clause clause;
        TRY(table_add(logical, TABLE_STORED, table->name, table->arity, table->source, &stored));
        TRY(give_facts(logical, logical_table(logical, stored), &definition));
        TRY(clause_of_table(arena, stored, table->arity, &clause));
        TRY_ALLOC(ARENA_PUSH(arena, table->clauses, clause));
    }
    return lower_rules(logical, &options->rulebook, &definition, index, err);
}

Status expand_relations(LogicalPlan *logical, const LogicalOptions *options, Error *err) {
    size_t query_tables = logical->tables.count;
    while (logical->unexpanded.count > 0)
        TRY(expand_relation(logical, logical->unexpanded.items[--logical->unexpanded.count], query_tables,
                            options, err));
    return ENTAIL_OK;
}
