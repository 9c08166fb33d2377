#include "model/settings.h"

#include <math.h>

static bool same_key(const Relation *relation, const Cell *a, const Cell *b) {
    for (uint32_t i = 0; i < relation->key_count; i++)
        if (!cell_identical(a[relation->key[i] - 1], b[relation->key[i] - 1])) return false;
    return relation->key_count > 0;
}

static long double exactly(Cell number) {
    return number.type == TYPE_INT ? (long double)number.integer : number.real;
}

static bool is_newer(const Relation *relation, const Cell *row, const Cell *other) {
    if (relation->version == 0) return false;
    Cell a = row[relation->version - 1], b = other[relation->version - 1];
    bool numbers = cell_is_number(a) && cell_is_number(b) && !isnan(exactly(a)) && !isnan(exactly(b));
    return numbers ? exactly(a) > exactly(b) : cell_order(a, b) > 0;
}

static bool holds_times(const RowSet *rows, uint32_t column) {
    for (size_t i = 0; column != 0 && rows != NULL && i < rows->count; i++)
        if (rowset_row(rows, i)[column - 1].type != TYPE_INT &&
            rowset_row(rows, i)[column - 1].type != TYPE_NULL)
            return false;
    return true;
}

static const RowSet *unexpired(Region *region, const RowSet *rows, uint32_t column, int64_t now_ms) {
    if (column == 0 || rows == NULL) return rows;
    RowSet *kept = rowset_new(region, rows->arity);
    for (size_t i = 0; i < rows->count; i++) {
        Cell time = rowset_row(rows, i)[column - 1];
        if (time.type != TYPE_INT || time.integer > now_ms) rowset_add(kept, rowset_row(rows, i));
    }
    return kept->count < rows->count ? kept : rows;
}

void settings_set_clock(Context *context, World *world, int64_t now_ms) {
    world->now_ms = now_ms;
    for (unsigned i = 0; i < context->name_count; i++) {
        const Relation *held = &world->relations[i];
        const RowSet *kept = unexpired(context->region, held->facts, held->expiry, now_ms);
        if (kept != held->facts) world_set_facts(world, i, kept);
    }
}

static bool is_accepted(const Relation *relation, const RowSet *facts, const Cell *row) {
    for (size_t i = 0; relation->version != 0 && i < facts->count; i++)
        if (same_key(relation, rowset_row(facts, i), row) && !is_newer(relation, row, rowset_row(facts, i)))
            return false;
    return true;
}

static const RowSet *with_row(Region *region, const Relation *relation, const RowSet *facts,
                              const Cell *row) {
    if (!is_accepted(relation, facts, row)) return facts;
    RowSet *after = rowset_new(region, facts->arity);
    for (size_t i = 0; i < facts->count; i++)
        if (!same_key(relation, rowset_row(facts, i), row)) rowset_add(after, rowset_row(facts, i));
    rowset_add(after, row);
    return after;
}

/* Whether the outcome would depend on the order in which the solutions were taken. */
static bool is_ambiguous(const Relation *relation, const RowSet *facts, const RowSet *rows) {
    for (size_t i = 0; i < rows->count; i++) {
        const Cell *row = rowset_row(rows, i);
        bool beaten = !is_accepted(relation, facts, row), tied = false;
        for (size_t j = 0; j < rows->count; j++) {
            if (j == i || !same_key(relation, row, rowset_row(rows, j))) continue;
            beaten |= is_newer(relation, rowset_row(rows, j), row);
            tied |= !is_newer(relation, row, rowset_row(rows, j));
        }
        if (tied && !beaten) return true;
    }
    return false;
}

Status settings_insert(Context *context, World *world, unsigned relation, const RowSet *rows,
                       const Facts *listed, Effect *effect) {
    Region *region = context->region;
    const Relation *held = &world->relations[relation];
    const RowSet *before = held->facts != NULL ? held->facts : rowset_new(region, rows->arity);
    if (!holds_times(rows, held->expiry)) return ENTAIL_VALIDATION;
    if (listed == NULL && is_ambiguous(held, before, rows)) return ENTAIL_CONFLICT;
    const RowSet *after = before;
    Cell *row = NEW(region, Cell, rows->arity);
    for (size_t i = 0; i < (listed != NULL ? listed->row_count : rows->count); i++) {
        for (uint32_t j = 0; j < rows->arity; j++)
            row[j] = listed != NULL ? cell_of(listed->values[i * rows->arity + j]) : rowset_row(rows, i)[j];
        after = with_row(region, held, after, row);
    }
    after = unexpired(region, after, held->expiry, world->now_ms);
    effect->inserted += rowset_without(region, after, before)->count;
    effect->deleted += rowset_without(region, before, after)->count;
    world_set_facts(world, relation, after);
    return ENTAIL_OK;
}

/* From 1, or 0 if there is no such column. */
static uint32_t column_of(Context *context, const World *world, unsigned relation, ColumnName wanted) {
    const Statement *schema = world->relations[relation].schema;
    for (uint32_t i = 0; i < (uint32_t)world_arity(world, relation); i++) {
        const char *name =
            schema != NULL ? schema->columns[i].name : region_printf(context->region, "col%u", i);
        if (wanted.name != NULL ? strcmp(wanted.name, name) == 0 : wanted.position == i + 1) return i + 1;
    }
    return 0;
}

static Status declare_key(Context *context, World *world, unsigned relation, const Statement *command) {
    Relation *held = &world->relations[relation];
    bool versioned = command->column.name != NULL || command->column.position != 0;
    uint32_t *columns = NEW(context->region, uint32_t, command->key_count + 1);
    for (uint32_t i = 0; i < command->key_count + versioned; i++) {
        columns[i] =
            column_of(context, world, relation, i < command->key_count ? command->key[i] : command->column);
        if (columns[i] == 0) return ENTAIL_VALIDATION;
        for (uint32_t j = 0; j < i; j++)
            if (columns[j] == columns[i]) return ENTAIL_VALIDATION;
    }
    if (held->clause_count > 0) return ENTAIL_VALIDATION;
    held->key = columns;
    held->key_count = command->key_count;
    held->version = columns[command->key_count];
    for (size_t i = 0; held->facts != NULL && i < held->facts->count; i++)
        for (size_t j = 0; j < i; j++)
            if (same_key(held, rowset_row(held->facts, i), rowset_row(held->facts, j)))
                return ENTAIL_CONFLICT;
    return ENTAIL_OK;
}

bool takes_times(const Column *column) {
    return column->type == COLUMN_ANY || column->type == COLUMN_INT || column->type == COLUMN_TIMESTAMP;
}

static Status declare_expiry(Context *context, World *world, unsigned relation, const Statement *command) {
    Relation *held = &world->relations[relation];
    held->expiry = column_of(context, world, relation, command->column);
    if (held->expiry == 0 || held->clause_count > 0) return ENTAIL_VALIDATION;
    if (held->schema != NULL && !takes_times(&held->schema->columns[held->expiry - 1]))
        return ENTAIL_VALIDATION;
    if (!holds_times(held->facts, held->expiry)) return ENTAIL_CONFLICT;
    settings_set_clock(context, world, world->now_ms);
    return ENTAIL_OK;
}

Status settings_declare(Context *context, World *world, const Statement *command) {
    unsigned relation = context_relation(context, command->name);
    Relation *held = &world->relations[relation];
    bool of_key = command->kind == COMMAND_KEY;
    if (world_arity(world, relation) == NO_ARITY && !held->cleared) return ENTAIL_NOT_FOUND;
    if (command->off) {
        if (of_key)
            held->key_count = held->version = 0;
        else
            held->expiry = 0;
        return ENTAIL_OK;
    }
    if (held->facts == NULL && held->schema == NULL) return ENTAIL_VALIDATION;
    return (of_key ? declare_key : declare_expiry)(context, world, relation, command);
}
