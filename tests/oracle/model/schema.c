#include "model/schema.h"

#include <inttypes.h>

#include "model/columns.h"
#include "model/scales.h"
#include "model/settings.h"
#include "model/versions.h"

const Types *schema_types(Region *region, const Statement *schema) {
    if (schema == NULL) return NULL;
    Types *types = NEW(region, Types, schema->arity);
    for (uint32_t i = 0; i < schema->arity; i++) types[i] = types_of_column(&schema->columns[i]);
    return types;
}

bool schema_has_decimals(const Statement *schema) {
    for (uint32_t i = 0; schema != NULL && i < schema->arity; i++)
        if (schema->columns[i].type == COLUMN_DECIMAL) return true;
    return false;
}

bool column_accepts(const Column *column, Cell cell) {
    if (!(types_of_column(column) & 1U << cell.type)) return false;
    if (cell.type == TYPE_NULL) return true;
    if (column->not_empty) return cell.content->length > 0;
    if (column->dimension != 0) return cell.content->length == column->dimension * sizeof(float);
    return column->least.type == TYPE_NULL ||
           (cell_test(cell_of(column->least), COMPARE_LESS_EQUAL, cell, WITH_LITERAL) &&
            cell_test(cell, COMPARE_LESS_EQUAL, cell_of(column->most), WITH_LITERAL));
}

bool schema_takes(const Statement *schema, const RowSet *rows) {
    for (size_t i = 0; rows != NULL && i < rows->count; i++)
        for (uint32_t column = 0; column < rows->arity; column++)
            if (!column_accepts(schema != NULL ? &schema->columns[column] : &(Column){.type = COLUMN_ANY},
                                rowset_row(rows, i)[column]))
                return false;
    return true;
}

/* A row stays as it is if converting it would round a value, or give it another row's key. */
static const RowSet *converted_facts(Context *context, const Relation *held) {
    Region *region = context->region;
    RowSet *after = rowset_new(region, held->facts->arity);
    Cell *row = NEW(region, Cell, after->arity);
    for (size_t i = 0; i < held->facts->count; i++) {
        const Cell *stored = rowset_row(held->facts, i);
        bool harmless = true;
        for (uint32_t j = 0; j < after->arity; j++) {
            row[j] = cell_in_column(held->schema, j, stored[j]);
            harmless &= cell_test(row[j], COMPARE_EQUAL, stored[j], WITH_LITERAL);
        }
        for (size_t j = 0; j < after->count + held->facts->count; j++) {
            const Cell *other =
                j < after->count ? rowset_row(after, j) : rowset_row(held->facts, j - after->count);
            if (other == stored || !same_key(held, row, other) ||
                memcmp(row, other, after->arity * sizeof *row) == 0)
                continue;
            bool becomes_it = true;
            for (uint32_t k = 0; k < after->arity; k++)
                becomes_it &= cell_same(row[k], cell_in_column(held->schema, k, other[k]));
            if (becomes_it)
                context_give_up(context, "two rows that become one, if converted in the right order");
            harmless = false;
        }
        rowset_add(after, harmless ? row : stored);
    }
    if (scales_merge(region, after, schema_types(region, held->schema))->count < after->count)
        context_give_up(context, "two rows that become equal decimals");
    return after;
}

static bool moves_a_name(const Statement *former, const Statement *schema) {
    for (uint32_t i = 0; i < schema->arity; i++)
        for (uint32_t j = 0; j < former->arity; j++)
            if (i != j && strcmp(schema->columns[i].name, former->columns[j].name) == 0) return true;
    return false;
}

static const Statement *type_named(const World *world, const char *name) {
    const DeclaredType *type = world->declared_types;
    while (type != NULL && strcmp(type->statement->name, name) != 0) type = type->earlier;
    return type != NULL ? type->statement : NULL;
}

/* Whether the column's type is `name`, or is defined through it. */
static bool rests_on(const World *world, const Column *column, const char *name) {
    return column->type_name != NULL &&
           (strcmp(column->type_name, name) == 0 ||
            rests_on(world, type_named(world, column->type_name)->columns, name));
}

Column schema_spell_out(const World *world, const Column *written) {
    if (written->type_name == NULL) return *written;
    Column column = schema_spell_out(world, type_named(world, written->type_name)->columns);
    column.name = written->name;
    column.nullable |= written->nullable;
    return column;
}

bool schema_knows_type(const World *world, const Column *written) {
    return written->type_name == NULL || type_named(world, written->type_name) != NULL;
}

Heading *schema_heading(Context *context, const Statement *schema) {
    Region *region = context->region;
    Heading *heading = NEW(region, Heading, 1);
    bool *nullable = NEW(region, bool, schema->arity);
    *heading = (Heading){schema->arity, NEW(region, const char *, schema->arity),
                         NEW(region, const char *, schema->arity), 0, nullable};
    for (uint32_t i = 0; i < schema->arity; i++) {
        heading->names[i] = schema->columns[i].name;
        heading->origins[i] = region_printf(region, "%" PRIu64, ++context->serial);
        nullable[i] = schema->columns[i].nullable;
    }
    return heading;
}

static Status set_schema(Context *context, World *world, unsigned relation, const Statement *written) {
    Relation *held = &world->relations[relation];
    Statement *schema = region_copy(context->region, written, sizeof *schema, sizeof *schema);
    schema->columns = NEW(context->region, Column, schema->arity);
    for (uint32_t i = 0; i < schema->arity; i++)
        schema->columns[i] = schema_spell_out(world, &written->columns[i]);
    if (held->expiry != 0 && !takes_times(&schema->columns[held->expiry - 1])) return ENTAIL_CONFLICT;
    if (held->version != 0 && (held->tombstones != NULL || held->departed != NULL) &&
        (schema_has_decimals(schema) || schema_has_decimals(held->schema)))
        context_give_up(context, "a new schema over tombstones that may hold decimals");
    held->schema = schema;
    held->written_schema = written;
    if (held->facts != NULL) held->facts = converted_facts(context, held);
    versions_follow_schema(context, held, world->now_ms);
    const Heading *former = held->heading;
    Heading *heading = schema_heading(context, schema);
    if (former != NULL) heading->alterations = former->alterations;
    if (former != NULL && headings_agree(former, heading)) heading->origins = former->origins;
    held->heading = heading;
    return columns_rewrite_rules(context, world, relation, former);
}

static Status declare_type(Context *context, World *world, const Statement *statement) {
    const Statement *former = type_named(world, statement->name);
    if (former != NULL && bytes_equal(former->source, statement->source)) return ENTAIL_OK;
    if (rests_on(world, statement->columns, statement->name)) return ENTAIL_VALIDATION;
    DeclaredType *type = NEW(context->region, DeclaredType, 1);
    *type = (DeclaredType){statement, world->declared_types};
    world->declared_types = type;
    for (unsigned relation = 0; relation < context->name_count; relation++) {
        const Statement *written = world->relations[relation].written_schema;
        bool uses_it = false;
        for (uint32_t i = 0; written != NULL && i < written->arity; i++)
            uses_it |= rests_on(world, &written->columns[i], statement->name);
        if (uses_it) TRY(set_schema(context, world, relation, written));
    }
    return ENTAIL_OK;
}

static bool are_written_alike(const Statement *a, const Statement *b) {
    bool alike = a->arity == b->arity;
    for (uint32_t i = 0; alike && i < a->arity; i++)
        alike = strcmp(a->columns[i].name, b->columns[i].name) == 0 &&
                strcmp(a->columns[i].full_text, b->columns[i].full_text) == 0;
    return alike;
}

Status schema_declare(Context *context, World *world, const Statement *statement) {
    if (statement->refusal != NULL) return ENTAIL_VALIDATION;
    for (const Column *column = statement->columns; column < statement->columns + statement->arity; column++)
        if (!schema_knows_type(world, column)) return ENTAIL_VALIDATION;
    if (statement->kind == STATEMENT_TYPE) return declare_type(context, world, statement);
    unsigned relation = context_relation(context, statement->name);
    Relation *held = &world->relations[relation];
    const Statement *former = held->schema;
    if (former != NULL && are_written_alike(held->written_schema, statement)) return ENTAIL_OK;
    if (held->key_count == 0 && held->expiry == 0 && (former == NULL || held->heading->alterations == 0))
        held->schema = NULL; /* Those fix the arity. */
    if (!world_allows_arity(world, relation, statement->arity)) return ENTAIL_VALIDATION;
    if (former != NULL && held->facts != NULL && held->facts->count > 0 && moves_a_name(former, statement))
        return ENTAIL_CONFLICT;
    return set_schema(context, world, relation, statement);
}
