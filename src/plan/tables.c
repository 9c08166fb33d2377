/* From the names of relations to tables. */
#include "plan/passes.h"

typedef struct {
    Key label;
    uint32_t index;
} Named;

Status table_add(Blueprint *blueprint, TableKind kind, const char *name, uint32_t arity, Key label,
                 uint32_t *index) {
    TableSpec *table = ARENA_NEW(&blueprint->arena, TableSpec);
    TRY_ALLOC(table && name);
    *table = (TableSpec){.kind = kind, .name = name, .arity = arity, .label = label, .source = label};
    *index = table->original = (uint32_t)blueprint->tables.count;
    TRY_ALLOC(ARENA_PUSH(&blueprint->arena, blueprint->tables, table));
    return ENTAIL_OK;
}

Status table_of_relation(Blueprint *blueprint, const char *name, uint32_t arity, uint32_t *index) {
    Key label = stored_key(blueprint->store, name, arity);
    Named *named = map_get(&blueprint->by_name, key_bytes(&label));
    if (named == NULL) {
        TRY_ALLOC(named = ARENA_NEW(&blueprint->arena, Named));
        named->label = label;
        TRY(table_add(blueprint, TABLE_STORED, arena_text(&blueprint->arena, bytes_of(name)), arity, label,
                      &named->index));
        TRY_ALLOC(ARENA_PUSH(&blueprint->arena, blueprint->unexpanded, named->index));
        TRY(map_put(&blueprint->by_name, key_bytes(&named->label), named));
    }
    *index = named->index;
    return ENTAIL_OK;
}

static Status give_value(Blueprint *blueprint, TableSpec *table, Datum datum) {
    Value value = 0;
    TRY(intern(blueprint->store->interner, datum, &value, NULL));
    TRY_ALLOC(ARENA_PUSH(&blueprint->arena, table->given, value));
    return ENTAIL_OK;
}

static Status give_facts(Blueprint *blueprint, TableSpec *table, const Definition *definition) {
    for (size_t i = 0; i < definition->given.count; i++) {
        const Facts *facts = &definition->given.items[i]->facts;
        for (size_t j = 0; j < facts->row_count * facts->arity; j++)
            TRY(give_value(blueprint, table, facts->values[j]));
    }
    return ENTAIL_OK;
}

static Status expand_clock(Blueprint *blueprint, TableSpec *table, const BlueprintOptions *options) {
    blueprint->reads_clock = true;
    if (blueprint->watched) return ENTAIL_OK;
    table->source = key_with(blueprint->store, table->label, 0); /* Not the time that views have reached. */
    return give_value(blueprint, table, datum_int(options->now_ms));
}

/* The first `query_tables` are those that the query itself names. */
static Status expand_relation(Blueprint *blueprint, uint32_t index, size_t query_tables,
                              const BlueprintOptions *options, Error *err) {
    Arena *arena = &blueprint->arena;
    TableSpec *table = blueprint_table(blueprint, index);
    TRY_ALLOC(ARENA_PUSH(arena, blueprint->sources, table->source));
    if (blueprint->watched)
        TRY_ALLOC(ARENA_PUSH(arena, blueprint->names, name_key(blueprint->store, table->name)));
    if (strcmp(table->name, CLOCK_RELATION) == 0) return expand_clock(blueprint, table, options);

    Definition definition = {0};
    TRY(options->rulebook.describe(options->rulebook.context, arena, table->name, table->arity, &definition));
    if (definition.other_arity != 0 && blueprint->checks_arity && index < query_tables)
        return error_set(err, ENTAIL_VALIDATION,
                         "Arity mismatch for relation '%s': it now has %u column(s), and the query gives %u",
                         table->name, definition.other_arity, table->arity);
    if (definition.clauses.count == 0) return give_facts(blueprint, table, &definition);

    table->kind = TABLE_UNION;
    table->label = key_with(blueprint->store, table->source, TABLE_UNION);
    if (definition.has_facts || definition.given.count > 0) {
        uint32_t stored = 0;
        Clause clause;
        TRY(table_add(blueprint, TABLE_STORED, table->name, table->arity, table->source, &stored));
        TRY(give_facts(blueprint, blueprint_table(blueprint, stored), &definition));
        TRY(clause_of_table(arena, stored, table->arity, &clause));
        TRY_ALLOC(ARENA_PUSH(arena, table->clauses, clause));
    }
    return lower_rules(blueprint, &options->rulebook, &definition, index, err);
}

Status expand_relations(Blueprint *blueprint, const BlueprintOptions *options, Error *err) {
    size_t query_tables = blueprint->tables.count;
    while (blueprint->unexpanded.count > 0)
        TRY(expand_relation(blueprint, blueprint->unexpanded.items[--blueprint->unexpanded.count],
                            query_tables, options, err));
    return ENTAIL_OK;
}
