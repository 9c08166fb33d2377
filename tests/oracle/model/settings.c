#include "model/settings.h"

#include "model/versions.h"

/* From 10^9 to 10^11, an int can only be meant as seconds. */
static bool is_time(Cell cell) {
    return cell.type == TYPE_NULL ||
           (cell.type == TYPE_INT && (cell.integer < 1000000000 || cell.integer > 100000000000) &&
            (cell.integer < 1000000000000000 || cell.integer > 4000000000000000) &&
            (cell.integer < 1000000000000000000 || cell.integer > 4000000000000000000));
}

static bool holds_times(const RowSet *rows, uint32_t column) {
    for (size_t i = 0; column != 0 && rows != NULL && i < rows->count; i++)
        if (!is_time(rowset_row(rows, i)[column - 1])) return false;
    return true;
}

/* The others depart. */
static const RowSet *unexpired(Region *region, Relation *relation, const RowSet *rows, int64_t now_ms) {
    if (relation->expiry == 0 || rows == NULL) return rows;
    RowSet *due = rowset_new(region, rows->arity);
    for (size_t i = 0; i < rows->count; i++) {
        Cell time = rowset_row(rows, i)[relation->expiry - 1];
        if (time.type == TYPE_INT && time.integer <= now_ms) rowset_add(due, rowset_row(rows, i));
    }
    versions_depart(region, relation, due);
    return due->count > 0 ? rowset_without(region, rows, due) : rows;
}

static void delete_expired(Context *context, World *world, unsigned relation) {
    Relation *held = &world->relations[relation];
    const RowSet *kept = unexpired(context->region, held, held->facts, world->now_ms);
    if (kept != held->facts) world_set_facts(world, relation, kept);
}

void settings_set_clock(Context *context, World *world, int64_t now_ms) {
    context->now_ms = world->now_ms = now_ms;
    for (unsigned i = 0; i < context->name_count; i++) delete_expired(context, world, i);
    versions_settle(context, world);
}

typedef struct {
    Context *context;
    const Relation *relation;
    int64_t now_ms;
} Inserting;

static bool is_accepted(const Inserting *inserting, const RowSet *facts, const Cell *row) {
    const Relation *relation = inserting->relation;
    for (size_t i = 0; relation->version != 0 && i < facts->count; i++)
        if (same_key(relation, rowset_row(facts, i), row))
            return is_newer(inserting->context, relation, row, rowset_row(facts, i));
    return !is_late(inserting->context, relation, row, inserting->now_ms);
}

static const RowSet *with_row(const Inserting *inserting, const RowSet *facts, const Cell *row) {
    if (!is_accepted(inserting, facts, row)) return facts;
    RowSet *after = rowset_new(inserting->context->region, facts->arity);
    for (size_t i = 0; i < facts->count; i++)
        if (!same_key(inserting->relation, rowset_row(facts, i), row))
            rowset_add(after, rowset_row(facts, i));
    rowset_add(after, row);
    return after;
}

/* Whether the outcome would depend on the order in which the solutions were taken. */
static bool is_ambiguous(const Inserting *inserting, const RowSet *facts, const RowSet *rows) {
    const Relation *relation = inserting->relation;
    for (size_t i = 0; i < rows->count; i++) {
        const Cell *row = rowset_row(rows, i);
        bool beaten = !is_accepted(inserting, facts, row), tied = false;
        for (size_t j = 0; j < rows->count; j++) {
            if (j == i || !same_key(relation, row, rowset_row(rows, j))) continue;
            beaten |= is_newer(inserting->context, relation, rowset_row(rows, j), row);
            tied |= !is_newer(inserting->context, relation, row, rowset_row(rows, j));
        }
        if (tied && !beaten) return true;
    }
    return false;
}

Status settings_insert(Context *context, World *world, unsigned relation, const RowSet *rows,
                       const RowList *listed, Effect *effect) {
    Region *region = context->region;
    Relation *held = &world->relations[relation];
    Inserting inserting = {context, held, world->now_ms};
    const RowSet *before = held->facts != NULL ? held->facts : rowset_new(region, rows->arity);
    if (!holds_times(rows, held->expiry)) return ENTAIL_VALIDATION;
    if (listed == NULL && is_ambiguous(&inserting, before, rows)) return ENTAIL_CONFLICT;
    const RowSet *after = before;
    for (size_t i = 0; i < (listed != NULL ? listed->count : rows->count); i++)
        after = with_row(&inserting, after, listed != NULL ? listed->items[i] : rowset_row(rows, i));
    after = unexpired(region, held, after, world->now_ms);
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
    if (held->version != 0 && !versioned) return ENTAIL_CONFLICT;
    held->keep_ms = command->has_keep ? (int64_t)command->keep_ms : DEFAULT_KEEP_MS;
    bool differs = held->key_count != command->key_count ||
                   memcmp(held->key, columns, (command->key_count + 1) * sizeof *columns) != 0;
    if (differs && held->keep_ms != 0 && has_tombstones(held, world->now_ms, false)) return ENTAIL_CONFLICT;
    if (differs || held->keep_ms == 0) versions_forget(held);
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
    delete_expired(context, world, relation);
    return ENTAIL_OK;
}

Status settings_declare(Context *context, World *world, const Statement *command) {
    unsigned relation = context_relation(context, command->name);
    Relation *held = &world->relations[relation];
    bool of_key = command->kind == COMMAND_KEY;
    if (!world_knows(world, relation)) return ENTAIL_NOT_FOUND;
    if (command->off) {
        if (of_key) versions_forget(held);
        if (of_key)
            held->key_count = held->version = 0;
        else
            held->expiry = 0;
        return ENTAIL_OK;
    }
    if (held->facts == NULL && held->schema == NULL) return ENTAIL_VALIDATION;
    return (of_key ? declare_key : declare_expiry)(context, world, relation, command);
}
