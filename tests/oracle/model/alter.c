#include "model/alter.h"

#include "model/columns.h"
#include "model/scales.h"
#include "model/schema.h"

typedef struct {
    Region *region;
    const Statement *command;
    uint32_t column; /* The position that is added, dropped or renamed. */
    uint32_t arity;  /* From before. */
} Altering;

static uint32_t arity_after(const Altering *altering) {
    Alteration alteration = altering->command->alteration;
    return altering->arity + (alteration == ALTER_ADD) - (alteration == ALTER_DROP);
}

/* A copy of an array that has an item for each column. `added` is the item for a new one. */
static void *reshaped(const Altering *altering, const void *items, size_t size, const void *added) {
    char *copy = region_copy(altering->region, items, altering->arity * size, (altering->arity + 1) * size);
    char *item = copy + altering->column * size;
    if (altering->command->alteration == ALTER_ADD) memcpy(item, added, size);
    if (altering->command->alteration == ALTER_DROP)
        memmove(item, item + size, (altering->arity - altering->column) * size);
    return copy;
}

static const RowSet *reshaped_rows(const Altering *altering, const RowSet *rows, Cell value) {
    if (rows == NULL) return NULL;
    RowSet *after = rowset_new(altering->region, arity_after(altering));
    for (size_t i = 0; i < rows->count; i++)
        rowset_add(after, reshaped(altering, rowset_row(rows, i), sizeof value, &value));
    return after;
}

static const Tombstone *reshaped_tombstones(const Altering *altering, const Tombstone *former, Cell value) {
    if (former == NULL) return NULL;
    Tombstone *tombstone = NEW(altering->region, Tombstone, 1);
    *tombstone = (Tombstone){reshaped(altering, former->row, sizeof value, &value), former->until_ms,
                             reshaped_tombstones(altering, former->earlier, value)};
    return tombstone;
}

static const Statement *reshaped_schema(const Altering *altering, const Statement *former, Column added) {
    Statement *schema = NEW(altering->region, Statement, 1);
    *schema = (Statement){former->kind, .name = former->name, .arity = arity_after(altering),
                          .columns = reshaped(altering, former->columns, sizeof added, &added)};
    if (altering->command->alteration == ALTER_RENAME) schema->columns[altering->column].name = added.name;
    return schema;
}

/* False if a setting needs the column. Each counts its columns from 1. */
static bool free_column(const Altering *altering, Relation *held) {
    uint32_t *key = NEW(altering->region, uint32_t, held->key_count + 1);
    for (uint32_t i = 0; i < held->key_count; i++) {
        if (held->key[i] == altering->column + 1) return false;
        key[i] = held->key[i] - (held->key[i] > altering->column);
    }
    if (held->version == altering->column + 1 || held->expiry == altering->column + 1) return false;
    held->version -= held->version > altering->column;
    held->expiry -= held->expiry > altering->column;
    key[held->key_count] = held->version;
    held->key = key;
    return true;
}

static Status reshape(Context *context, World *world, unsigned relation, const Altering *altering) {
    const Statement *command = altering->command;
    Relation *held = &world->relations[relation];
    const Relation before = *held;
    Column added = schema_spell_out(world, command->columns);
    bool has_value = command->facts.row_count > 0;
    held->written_schema = reshaped_schema(altering, before.written_schema, *command->columns);
    held->schema = reshaped_schema(altering, before.schema, added);
    Datum given = has_value ? *command->facts.values : datum_null();
    Cell value = added.type == COLUMN_DECIMAL ? cell_of_digits(given) : cell_of(given);
    if (has_value) value = cell_in_column(held->schema, altering->column, value);
    bool needs_value = command->alteration == ALTER_ADD && before.facts != NULL && before.facts->count > 0;
    if ((has_value || needs_value) && !column_accepts(&added, value)) return ENTAIL_VALIDATION;
    held->facts = reshaped_rows(altering, before.facts, value);
    held->departed = reshaped_rows(altering, before.departed, value);
    held->tombstones = reshaped_tombstones(altering, before.tombstones, value);
    if (before.facts != NULL &&
        scales_merge(context->region, held->facts, schema_types(context->region, held->schema))->count <
            before.facts->count)
        return ENTAIL_CONFLICT;

    Heading *heading = schema_heading(context, held->schema);
    heading->origins =
        (const char **)reshaped(altering, (const void *)before.heading->origins, sizeof(char *),
                                (const void *)&heading->origins[heading->count - 1]);
    heading->alterations = ++context->serial;
    held->heading = heading;
    return columns_rewrite_rules(context, world, relation, before.heading);
}

Status alter_relation(Context *context, World *world, const Statement *command) {
    unsigned relation = context_relation(context, command->name);
    Relation *held = &world->relations[relation];
    const Heading *heading = held->heading;
    if (!world_knows(world, relation)) return ENTAIL_NOT_FOUND;
    if (heading == NULL || (held->clause_count > 0 && command->alteration != ALTER_RENAME))
        return ENTAIL_VALIDATION;
    if (command->alteration != ALTER_DROP &&
        position_among(heading->names, heading->count, command->columns->name) < heading->count)
        return ENTAIL_CONFLICT;
    Altering altering = {context->region, command, heading->count, heading->count};
    if (command->alteration != ALTER_ADD) {
        altering.column = position_among(heading->names, heading->count, command->column.name);
        if (altering.column == heading->count) return ENTAIL_NOT_FOUND;
    }
    if (arity_after(&altering) == 0 || !schema_knows_type(world, command->columns)) return ENTAIL_VALIDATION;
    if (command->alteration == ALTER_DROP && !free_column(&altering, held)) return ENTAIL_CONFLICT;
    return reshape(context, world, relation, &altering);
}
