/* Schemas and types. */
#include <inttypes.h>

#include "lang/resolve.h"
#include "store/cursor.h"
#include "txn/tombstones.h"
#include "txn/writes.h"

static bool is_restoring(const Transaction *transaction) { return transaction->caller.findings->lenient; }

/* Values are stored by position, so a name that moved would label another column's values. */
static Status check_names_stay(const Transaction *transaction, const Relation *relation,
                               const Statement *schema, Error *err) {
    if (relation == NULL || relation->schema == NULL || transaction_rows(transaction, relation).count == 0)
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
    Relation *relation = NULL;
    const Relation *former = catalog_find(transaction->catalog, schema->name);
    TRY(transaction_check_later(transaction, CHECK_ROWS_FIT, schema->name));
    transaction->checks.items[transaction->checks.count - 1].had_rows =
        former != NULL && transaction_rows(transaction, former).count > 0;
    TRY(transaction_check_later(transaction, CHECK_ARITY, schema->name));
    transaction->rules_changed = true;
    TRY(transaction_edit(transaction, schema->name, &relation));
    declaration_release(relation->schema);
    relation->schema = declaration_hold(declaration);
    relation->arity = schema->arity;
    TRY(expiry_check_schema(relation, err));
    TRY(indexes_check_schema(relation, err));
    TRY(tombstones_follow_schema(transaction, relation, err));
    return is_restoring(transaction)
               ? ENTAIL_OK
               : transaction_convert_numbers(transaction, relation, true, &(uint64_t){0}, err);
}

/* A column that a new schema gives another name is a new one to those who know it by name. */
static Status renew_origins(Transaction *transaction, const Statement *schema, Error *err) {
    const Relation *relation = catalog_find(transaction->catalog, schema->name);
    if (relation == NULL || relation->schema == NULL || relation->arity != schema->arity) return ENTAIL_OK;
    const Column *former = relation->schema->statement->columns;
    uint64_t now_ms = (uint64_t)transaction_now_ms(transaction);
    for (uint32_t i = 0; i < schema->arity; i++) {
        if (strcmp(schema->columns[i].name, former[i].name) == 0) continue;
        const Setting *origin = relation_origin(catalog_find(transaction->catalog, schema->name), i);
        const char *mark = arena_printf(transaction->arena, LATER_COLUMN "%" PRIu64 ".%u", now_ms, i);
        TRY_ALLOC(mark);
        if (origin != NULL)
            TRY(transaction_set(transaction, schema->name, origin, true, &(bool){false}, err));
        TRY(transaction_set(transaction, schema->name, &(Setting){SETTING_ORIGIN, mark, &i, 1, &now_ms, 1},
                            false, &(bool){false}, err));
    }
    return ENTAIL_OK;
}

static Status declare_schema(Transaction *transaction, const Statement *schema, Declaration *declaration,
                             Error *err) {
    const Relation *relation = catalog_find(transaction->catalog, schema->name);
    if (relation != NULL && relation->schema != NULL &&
        bytes_equal(relation->schema->text, declaration->text))
        return ENTAIL_OK;
    Scope scope = {.catalog = transaction->catalog};
    if (!is_restoring(transaction)) TRY(scope_check_type_names(&scope, schema, err));
    TRY(scope_check_schema(&scope, schema, err));
    TRY(check_names_stay(transaction, relation, schema, err));
    TRY(renew_origins(transaction, schema, err));
    TRY(layout_note_schema(transaction, schema));
    TRY(set_schema(transaction, declaration, err));
    return rules_follow_columns(transaction, schema->name, NULL, 0, err);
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
    TRY(declaration_parse(transaction->catalog->memory, transaction->catalog, relation->schema->text, &again,
                          err));
    Status status = set_schema(transaction, again, err);
    declaration_release(again);
    return status;
}

static Status declare_type(Transaction *transaction, Declaration *declaration, Error *err) {
    const Statement *type = declaration->statement;
    const Declaration *former = declarations_find(&transaction->catalog->types, type->name);
    if (former != NULL && bytes_equal(former->text, declaration->text)) return ENTAIL_OK;
    if (leads_to_type(transaction->catalog, type->columns, type->name))
        return error_set(err, ENTAIL_VALIDATION, "The type '%s' cannot stand for itself", type->name);
    if (!is_restoring(transaction))
        TRY(scope_check_type_names(&(Scope){.catalog = transaction->catalog}, type, err));
    if (former == NULL && transaction->catalog->types.count == TYPES_MAX)
        return error_set(err, ENTAIL_VALIDATION, "A graph may have at most %d types", TYPES_MAX);
    TRY(catalog_own(&transaction->catalog));
    TRY(declarations_put(transaction->catalog->memory, &transaction->catalog->types, declaration));
    transaction->types_changed = true;
    for (size_t i = 0; i < transaction->catalog->relations.count; i++)
        TRY(follow_type(transaction, transaction->catalog->relations.items[i], type->name, err));
    return ENTAIL_OK;
}

Status write_schema(Transaction *transaction, const Statement *statement, Error *err) {
    Declaration *declaration = NULL;
    TRY(declaration_of(transaction->catalog->memory, transaction->catalog, statement, &declaration, err));
    Status status = statement->kind == STATEMENT_TYPE
                        ? declare_type(transaction, declaration, err)
                        : declare_schema(transaction, statement, declaration, err);
    declaration_release(declaration);
    return status;
}

static Status refuse_row(const Transaction *transaction, const Relation *relation, const Word *row,
                         const Column *column, Error *err) {
    Buffer text = buffer_make(transaction_memory(transaction));
    buffer_printf(
        &text, "The rows of '%s' do not fit its new schema: column '%s' takes %s, which it does not hold in ",
        relation->name, column->name, column->full_text);
    describe_row(&text, relation, row);
    buffer_text(&text, ". Update or delete such rows, before the schema or in its program");
    return fail_with_text(err, ENTAIL_CONFLICT, &text);
}

/* A number that is left with another type than its column's is one that could not be converted without loss.
 */
Status check_rows_fit(Transaction *transaction, const LateCheck *check, Error *err) {
    const Relation *relation = catalog_find(transaction->catalog, check->name);
    if (relation == NULL || relation->schema == NULL) return ENTAIL_OK;
    /* A dump's key follows its schema, and decides which ints must stay. */
    if (is_restoring(transaction))
        return transaction_convert_numbers(transaction, relation, false, &(uint64_t){0}, err);
    if (!check->had_rows) return tombstones_check_schema(transaction, relation, err);
    const Column *columns = relation->schema->statement->columns;
    Tree rows = transaction_rows(transaction, relation);
    EACH_ROW(row, &rows)
        for (uint32_t i = 0; i < relation->arity; i++)
            if (!column_takes(&columns[i], value_datum(row[i])) ||
                value_needs_converting(columns[i].type, row[i]))
                return refuse_row(transaction, relation, row, &columns[i], err);
    return tombstones_check_schema(transaction, relation, err);
}
