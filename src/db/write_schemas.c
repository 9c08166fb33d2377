/* Schemas and types. */
#include "db/floats.h"
#include "db/indexes.h"
#include "db/write_keyed.h"
#include "store/cursor.h"

static Tree rows_of(const Transaction *transaction, const Relation *relation) {
    return graph_facts(transaction->graph, &transaction->ledger->roots, relation);
}

static bool is_restoring(const Transaction *transaction) {
    return transaction->run->session->overlay.restoring;
}

/* Rows go by position, so a name that moves would come to stand over another column's values. */
static Status check_names_stay(const Transaction *transaction, const Relation *relation,
                               const Statement *schema, Error *err) {
    if (relation == NULL || relation->schema == NULL || rows_of(transaction, relation).count == 0)
        return ENTAIL_OK;
    const Column *former = relation->schema->statement->columns;
    for (uint32_t i = 0; i < schema->arity; i++)
        for (uint32_t j = 0; j < relation->arity; j++)
            if (i != j && strcmp(schema->columns[i].name, former[j].name) == 0)
                return error_set(
                    err, ENTAIL_CONFLICT,
                    "The new schema of '%s' moves the name '%s' from column %u to column %u, but the stored "
                    "values would stay "
                    "where they are. Keep the order, or copy the rows into a new relation with insert",
                    schema->name, former[j].name, j + 1, i + 1);
    return ENTAIL_OK;
}

static Status set_schema(Transaction *transaction, Declaration *declaration, Error *err) {
    const Statement *schema = declaration->statement;
    Arena *arena = &transaction->run->arena;
    Guarded retyped = {arena_text(arena, bytes_of(schema->name)), transaction->statement};
    Relation *relation = NULL;
    TRY_ALLOC(retyped.name && ARENA_PUSH(arena, transaction->retyped, retyped));
    TRY(transaction_note(transaction, retyped.name, NOTED_ARITY));
    TRY(transaction_edit(transaction, schema->name, &relation));
    declaration_release(relation->schema);
    relation->schema = declaration_hold(declaration);
    relation->arity = schema->arity;
    TRY(expiry_check_schema(relation, err));
    TRY(indexes_check_schema(relation, err));
    return floats_convert_stored(transaction, relation, !is_restoring(transaction), &(uint64_t){0});
}

static Status check_schema(const Transaction *transaction, const Statement *schema, Error *err) {
    Scope scope = {.catalog = transaction->catalog};
    if (!is_restoring(transaction)) TRY(scope_check_type_names(&scope, schema, err));
    TRY(scope_check_schema(&scope, schema, err));
    return check_names_stay(transaction, catalog_find(transaction->catalog, schema->name), schema, err);
}

static Status declare_schema(Transaction *transaction, const Statement *schema, Declaration *declaration,
                             Error *err) {
    const Relation *relation = catalog_find(transaction->catalog, schema->name);
    if (relation == NULL || relation->schema == NULL ||
        !bytes_equal(relation->schema->text, declaration->text)) {
        TRY(check_schema(transaction, schema, err));
        TRY(set_schema(transaction, declaration, err));
    }
    return run_say(transaction->run, "Schema for '%s' registered with %u columns (persistent)", schema->name,
                   schema->arity);
}

/* Whether the column's type is `name`, or stands for it. */
static bool leads_to_type(const Catalog *catalog, const Column *column, const char *name) {
    while (column->type_name != NULL && strcmp(column->type_name, name) != 0) {
        const Declaration *type = declarations_find(&catalog->types, column->type_name);
        if (type == NULL) return false;
        column = type->statement->columns;
    }
    return column->type_name != NULL;
}

/* A schema holds what its types meant when it was read, so it is read again. */
static Status follow_type(Transaction *transaction, const Relation *relation, const char *type, Error *err) {
    bool uses_type = false;
    for (uint32_t i = 0; relation->schema != NULL && i < relation->arity; i++)
        uses_type |= leads_to_type(transaction->catalog, &relation->schema->statement->columns[i], type);
    if (!uses_type) return ENTAIL_OK;
    Declaration *again = NULL;
    TRY(declaration_parse(&transaction->graph->memory, transaction->catalog, relation->schema->text, &again,
                          err));
    Status status = set_schema(transaction, again, err);
    declaration_release(again);
    return status;
}

static Status set_type(Transaction *transaction, Declaration *declaration, Error *err) {
    const Statement *type = declaration->statement;
    if (leads_to_type(transaction->catalog, type->columns, type->name))
        return error_set(err, ENTAIL_VALIDATION, "The type '%s' cannot stand for itself", type->name);
    if (!is_restoring(transaction))
        TRY(scope_check_type_names(&(Scope){.catalog = transaction->catalog}, type, err));
    TRY(catalog_own(&transaction->catalog));
    Declarations *types = &transaction->catalog->types;
    size_t position = 0;
    while (position < types->count && strcmp(types->items[position]->statement->name, type->name) != 0)
        position++;
    if (position == TYPES_MAX)
        return error_set(err, ENTAIL_VALIDATION, "A graph may have at most %d types", TYPES_MAX);
    if (position == types->count) TRY_ALLOC(LIST_PUSH(transaction->catalog->memory, *types, NULL));
    declaration_release(types->items[position]);
    types->items[position] = declaration_hold(declaration);
    transaction->types_changed = true;
    for (size_t i = 0; i < transaction->catalog->relations.count; i++)
        TRY(follow_type(transaction, transaction->catalog->relations.items[i], type->name, err));
    return ENTAIL_OK;
}

static Status declare_type(Transaction *transaction, const Statement *type, Declaration *declaration,
                           Error *err) {
    const Declaration *former = declarations_find(&transaction->catalog->types, type->name);
    if (former == NULL || !bytes_equal(former->text, declaration->text))
        TRY(set_type(transaction, declaration, err));
    return run_say(transaction->run, "Type '%s' declared.", type->name);
}

Status write_schema(Transaction *transaction, const Statement *statement, Error *err) {
    Declaration *declaration = NULL;
    TRY(declaration_of(&transaction->graph->memory, transaction->catalog, statement, &declaration, err));
    Status status = (statement->kind == STATEMENT_TYPE ? declare_type : declare_schema)(
        transaction, statement, declaration, err);
    declaration_release(declaration);
    return status;
}

static Status refuse_row(const Transaction *transaction, const Relation *relation, const Word *row,
                         const Column *column, Error *err) {
    Buffer text = buffer_make(&transaction->run->db->memory);
    buffer_printf(
        &text, "The rows of '%s' do not fit its new schema: column '%s' takes %s, which it does not hold in ",
        relation->name, column->name, column->full_text);
    describe_row(&text, relation, row);
    buffer_text(&text, ". Update or delete such rows, before the schema or in its program");
    return fail_with_text(err, ENTAIL_CONFLICT, &text);
}

/* An int that is left in a float column is one that could not be converted without loss. */
static Status check_rows_fit(const Transaction *transaction, const Relation *relation, Error *err) {
    const Column *columns = relation->schema->statement->columns;
    Tree rows = rows_of(transaction, relation);
    Cursor cursor;
    for (const Word *row = cursor_first(&cursor, &rows); row != NULL; row = cursor_next(&cursor))
        for (uint32_t i = 0; i < relation->arity; i++)
            if (!column_takes(&columns[i], value_datum(row[i])) ||
                (columns[i].type == COLUMN_FLOAT && value_is_int(row[i])))
                return refuse_row(transaction, relation, row, &columns[i], err);
    return ENTAIL_OK;
}

Status check_retyped_rows(Transaction *transaction, Error *err) {
    for (size_t i = 0; i < transaction->retyped.count && !is_restoring(transaction); i++) {
        const Relation *relation = catalog_find(transaction->catalog, transaction->retyped.items[i].name);
        transaction->statement = transaction->retyped.items[i].statement;
        if (relation != NULL && relation->schema != NULL) TRY(check_rows_fit(transaction, relation, err));
    }
    return ENTAIL_OK;
}
