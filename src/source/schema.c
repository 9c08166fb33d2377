#include "source/schema.h"

#include <stdio.h>

#include "lang/ast.h"

#define COLUMN_LINE "\n%" PRIu32 " %" PRIu32 " %s\n"

enum { COLUMN_LINE_BYTES = 512 };

typedef struct {
    const SourceDefinition *source;
    SourceTable *table;
    const Relation *relation; /* May be NULL. */
    const Statement *schema;  /* Likewise. */
    Buffer text;
} Planning;

static bool schema_has(const Statement *schema, const char *name) {
    for (uint32_t i = 0; i < schema->arity; i++)
        if (strcmp(schema->columns[i].name, name) == 0) return true;
    return false;
}

static bool was_called(const Planning *planning, const SourceColumn *column, const char *name) {
    char line[COLUMN_LINE_BYTES];
    (void)snprintf(line, sizeof line, COLUMN_LINE, planning->table->oid, column->number, name);
    return strstr(planning->source->columns, line) != NULL && !schema_has(planning->schema, column->alias);
}

/* The table's column, from `first` on, that has this name or else had it. The count if there is none. */
static size_t find_column(const Planning *planning, size_t first, const char *name) {
    const SourceColumn *columns = planning->table->columns.items;
    size_t count = planning->table->columns.count;
    for (size_t i = first; i < count; i++)
        if (strcmp(columns[i].alias, name) == 0) return i;
    while (first < count && !was_called(planning, &columns[first], name)) first++;
    return first;
}

static void print_type(const SourceColumn *column, Buffer *out) {
    conversion_print_type(column->conversion, out);
    if (column->is_nullable) buffer_byte(out, '?');
}

/* Columns that stay keep their order, and new ones come last. Drops come after that, since a relation cannot
 * lose its only column. */
static void plan_columns(Planning *planning) {
    SourceTable *table = planning->table;
    SourceColumn *columns = table->columns.items;
    Buffer *out = &planning->text;
    bool is_dropped[ARITY_MAX] = {false};
    size_t placed = 0;
    for (uint32_t i = 0; i < planning->schema->arity; i++) {
        const char *name = planning->schema->columns[i].name;
        size_t found = find_column(planning, placed, name);
        is_dropped[i] = found == table->columns.count;
        if (is_dropped[i]) continue;
        SourceColumn column = columns[found];
        memmove(&columns[placed + 1], &columns[placed], (found - placed) * sizeof column);
        columns[placed++] = column;
        if (strcmp(column.alias, name) != 0)
            buffer_printf(out, ".rel alter %s rename %s %s\n", table->relation, name, column.alias);
    }
    for (; placed < table->columns.count; placed++) {
        buffer_printf(out, ".rel alter %s add %s: ", table->relation, columns[placed].alias);
        print_type(&columns[placed], out);
        buffer_byte(out, '\n');
    }
    for (uint32_t i = 0; i < planning->schema->arity; i++)
        if (is_dropped[i])
            buffer_printf(out, ".rel alter %s drop %s\n", table->relation, planning->schema->columns[i].name);
}

static void print_schema(const SourceTable *table, Buffer *out) {
    buffer_text(out, table->relation);
    EACH_ITEM(column, table->columns, const SourceColumn) {
        buffer_printf(out, "%s%s: ", column == table->columns.items ? "(" : ", ", column->alias);
        print_type(column, out);
    }
    buffer_byte(out, ')');
}

static bool has_same_key(const Planning *planning) {
    const Setting *key = relation_setting(planning->relation, SETTING_KEY);
    uint32_t count = 0;
    for (uint32_t i = 0; key != NULL && i < planning->table->columns.count; i++)
        if (planning->table->columns.items[i].is_key &&
            (count == key->column_count || key->columns[count++] != i))
            return false;
    return key != NULL && count == key->column_count;
}

static Status plan_table(Planning *planning, Buffer *out) {
    SourceTable *table = planning->table;
    Buffer *text = &planning->text;
    buffer_clear(text);
    if (planning->schema != NULL) {
        buffer_printf(text, ".key %s off\n.expire %s off\n", table->relation, table->relation);
        plan_columns(planning);
    }
    buffer_byte(text, '+');
    size_t start = text->length;
    print_schema(table, text);
    TRY(buffer_status(text));
    const char *owner = relation_source(planning->relation);
    table->is_redeclared =
        owner == NULL || strcmp(owner, planning->source->name) != 0 || !has_same_key(planning) ||
        !bytes_equal(planning->relation->schema->text, (Bytes){text->data + start, text->length - start});
    if (!table->is_redeclared) return ENTAIL_OK;
    buffer_printf(out, "%.*s\n.key %s", BYTES_ARG(buffer_bytes(text)), table->relation);
    const char *separator = "(";
    for (size_t i = 0; i < table->columns.count; i++) {
        if (!table->columns.items[i].is_key) continue;
        buffer_printf(out, "%s%zu", separator, i + 1);
        separator = ", ";
    }
    buffer_text(out, ")\n");
    return ENTAIL_OK;
}

static Status plan_tables(const Catalog *catalog, Arena *arena, SourceTables *tables, SchemaPlan *out) {
    Buffer statements FREED_BY(buffer_free) = buffer_make(arena->memory);
    Buffer columns FREED_BY(buffer_free) = buffer_make(arena->memory);
    EACH_ITEM(table, tables->tables, SourceTable) {
        const Relation *relation = catalog_find(catalog, table->relation);
        Planning planning = {out->source, table, relation,
                             relation != NULL && relation->schema != NULL ? relation->schema->statement
                                                                          : NULL,
                             buffer_make(arena->memory)};
        Status status = plan_table(&planning, &statements);
        buffer_free(&planning.text);
        TRY(status);
        EACH_ITEM(column, table->columns, const SourceColumn)
            buffer_printf(&columns, COLUMN_LINE, table->oid, column->number, column->alias);
    }
    out->statements = buffer_move(&statements, arena);
    out->columns = buffer_move(&columns, arena).data;
    return out->statements.data != NULL && out->columns != NULL ? ENTAIL_OK : ENTAIL_NO_MEMORY;
}

Status schema_plan(Graph *graph, Arena *arena, const SourceDefinition *source, SourceTables *tables,
                   SchemaPlan *out) {
    *out = (SchemaPlan){source, .tables = tables};
    Snapshot *snapshot = store_pin(&graph->store);
    Status status = plan_tables(snapshot->catalog, arena, tables, out);
    snapshot_release(snapshot);
    return status;
}

void schema_plan_free(SchemaPlan *plan) {
    program_free(plan->program);
    plan->program = NULL;
}

static Status empty_relation(const SourceDefinition *source, const SourceTable *table,
                             Transaction *transaction, Error *err) {
    const Relation *relation = catalog_find(transaction->catalog, table->relation);
    const char *owner = relation_source(relation);
    if (relation == NULL) return ENTAIL_OK;
    if (relation->is_rule || (owner != NULL && strcmp(owner, source->name) != 0))
        return error_set(err, ENTAIL_CONFLICT, "'%s' %s. After the table %s, write 'as' and another name",
                         table->relation, relation->is_rule ? "is a rule" : "belongs to another source",
                         table->quoted);
    if (!relation->has_facts) return ENTAIL_OK;
    StoredRelation stored;
    TRY(mirror_open(transaction, table->relation, relation->arity, &stored, err));
    Status status =
        owner != NULL || source->may_replace || stored.rows.tree.count == 0
            ? stored_clear(&stored)
            : error_set(err, ENTAIL_CONFLICT,
                        "'%s' has rows of its own. After the table %s, write 'as' and another name, or "
                        "end the command with 'replace'",
                        table->relation, table->quoted);
    stored_close(&stored);
    return status;
}

static bool is_listed(const SourceTables *tables, const char *relation) {
    EACH_ITEM(table, tables->tables, const SourceTable)
        if (strcmp(table->relation, relation) == 0) return true;
    return false;
}

/* Somebody may have declared a relation since the plan was made. */
static Status check_fit(const SourceTable *table, const Transaction *transaction, Error *err) {
    const Statement *schema = catalog_schema(transaction->catalog, table->relation, table->columns.count);
    for (uint32_t i = 0; schema != NULL && i < schema->arity; i++)
        if (strcmp(schema->columns[i].name, table->columns.items[i].alias) != 0) schema = NULL;
    return schema != NULL ? ENTAIL_OK : error_set(err, SOURCE_CHANGED, "'%s' has changed", table->relation);
}

Status schema_apply(SchemaPlan *plan, Transaction *transaction, Error *err) {
    const char *name = plan->source->name;
    schema_plan_free(plan);
    EACH_ITEM(table, plan->tables->tables, const SourceTable)
        if (table->is_redeclared) TRY(empty_relation(plan->source, table, transaction, err));
    TRY(source_declare(transaction, plan->statements, &plan->program, err));
    EACH_ITEM(table, plan->tables->tables, const SourceTable) {
        TRY(check_fit(table, transaction, err));
        TRY(mirror_assign(transaction, table->relation, name, err));
    }
    const Catalog *before = transaction->target.catalog;
    for (size_t i = 0; i < before->relations.count; i++) {
        const Relation *relation = before->relations.items[i];
        const char *owner = relation_source(relation);
        if (owner != NULL && strcmp(owner, name) == 0 && !is_listed(plan->tables, relation->name))
            TRY(mirror_assign(transaction, relation->name, NULL, err));
    }
    return ENTAIL_OK;
}

static Status apply_alone(void *plan, Transaction *transaction, Error *err) {
    return schema_apply(plan, transaction, err);
}

Status schema_try(Graph *graph, SchemaPlan *plan, Error *err) {
    if (plan->statements.length == 0) return ENTAIL_OK;
    return source_write((SourceWrite){graph, apply_alone, plan, .is_trial = true}, err);
}
