/* Inserts, deletes and updates. */
#include "store/cursor.h"
#include "txn/tombstones.h"
#include "txn/writes.h"

/* Above LONE_INSERT_ROWS_MAX, keeping the new rows costs more memory than the saved diff is worth. */
enum { ROWS_AHEAD = 16, LONE_INSERT_ROWS_MAX = 65536 };

static Status check_values(Transaction *transaction, const Statement *schema, const Rows *rows, Error *err) {
    bool numbered = rows->count > 1 || transaction->statement == NULL;
    for (size_t i = 0; schema != NULL && i < rows->count; i++) {
        const Word *row = rows_at(rows, i);
        if (i + ROWS_AHEAD < rows->count) values_prefetch(row + ROWS_AHEAD * rows->width, rows->width);
        for (uint32_t j = 0; j < rows->width; j++) {
            Status status = schema_check_value(schema, numbered ? i + 1 : 0, j, value_datum(row[j]), err);
            if (status == ENTAIL_OK) continue;
            transaction->failed_row = i + 1;
            return status;
        }
    }
    return ENTAIL_OK;
}

static Status check_session_schema(Transaction *transaction, const char *name, const Rows *rows, Error *err) {
    const Statement *schema =
        scope_schema(&(Scope){.catalog = transaction->catalog, .overlay = transaction->caller.session}, name);
    const Relation *relation = catalog_find(transaction->catalog, name);
    if (schema == NULL ||
        (relation != NULL && relation->schema != NULL && relation->schema->statement == schema))
        return ENTAIL_OK;
    if (schema->arity == rows->width) return check_values(transaction, schema, rows, err);
    return error_set(err, ENTAIL_VALIDATION,
                     "Arity mismatch for relation '%s': its session schema has %u columns, not %zu", name,
                     schema->arity, rows->width);
}

static Status refuse_decimals(const char *name, const Rows *rows, Error *err) {
    for (size_t i = 0; i < rows->count * rows->width; i++)
        if (value_is_decimal(rows->words[i]))
            return error_set(err, ENTAIL_VALIDATION,
                             "Insert rejected for '%s': value %zu is a decimal, which only a column of that "
                             "type can store. "
                             "Declare a schema, or convert it with to_float or to_string",
                             name, i % rows->width + 1);
    return ENTAIL_OK;
}

Status transaction_admit(Transaction *transaction, const char *name, Rows *rows, Error *err) {
    const Relation *relation = catalog_find(transaction->catalog, name);
    if (relation != NULL && relation->clauses.count > 0)
        return error_set(err, ENTAIL_VALIDATION,
                         "Insert rejected for '%s': rules derive it. Store the facts in another relation, "
                         "and add a clause that reads them.",
                         name);
    if (rows->width == 0)
        return error_set(err, ENTAIL_VALIDATION, "Insert rejected for '%s': a fact needs at least one value",
                         name);
    if (relation != NULL && relation_has_arity(relation) && relation->arity != rows->width)
        return scope_check_arity(&(Scope){.catalog = transaction->catalog}, name, (uint32_t)rows->width, err);
    const Statement *schema =
        relation != NULL && relation->schema != NULL ? relation->schema->statement : NULL;
    TRY(schema != NULL ? convert_numbers(transaction, relation, rows, true)
                       : refuse_decimals(name, rows, err));
    TRY(check_values(transaction, schema, rows, err));
    if (overlay_has_schemas(transaction->caller.session))
        TRY(check_session_schema(transaction, name, rows, err));
    if (schema == NULL && catalog_is_strict(transaction->catalog))
        TRY(transaction_check_later(transaction, CHECK_STRICT_INSERT, name));
    if (relation != NULL && relation->has_facts) return ENTAIL_OK;
    if (schema == NULL) TRY(transaction_check_later(transaction, CHECK_ARITY, name));
    if (schema == NULL) TRY(transaction_check_later(transaction, CHECK_FIRST_FACT, name));
    Relation *edited = NULL;
    TRY(transaction_edit(transaction, name, &edited));
    edited->arity = (uint32_t)rows->width;
    edited->has_facts = true;
    return ENTAIL_OK;
}

static Status apply(Transaction *transaction, const Relation *relation, Rows *rows, bool insert,
                    uint64_t *count, Error *err) {
    StoredRelation stored;
    TRY(transaction_open(transaction, relation, &stored, err));
    Status status = stored_apply(&stored, rows, insert, count);
    stored_close(&stored);
    return status;
}

Status transaction_insert(Transaction *transaction, const char *name, Rows *rows, RowOrder order,
                          Effect *effect, Error *err) {
    const Relation *relation = catalog_find(transaction->catalog, name);
    ASSERT(relation != NULL && relation->has_facts && relation->arity == rows->width);
    if (relation_has_key_or_expiry(relation))
        return keyed_insert(transaction, relation, rows, order, effect, err);
    size_t touched = transaction->tables.count;
    TRY(apply(transaction, relation, rows, true, &effect->inserted, err));
    if (transaction->tables.count == touched || rows->count > LONE_INSERT_ROWS_MAX) return ENTAIL_OK;
    transaction->lone_insert = *rows;
    *rows = rows_make(rows->memory, rows->width);
    return ENTAIL_OK;
}

static Status delete_rows(Transaction *transaction, const char *name, Rows *rows, Effect *effect,
                          Error *err) {
    const Relation *relation = catalog_find(transaction->catalog, name);
    if (rows->count == 0 || relation == NULL || relation->arity != rows->width) return ENTAIL_OK;
    if (relation->schema != NULL) TRY(convert_numbers(transaction, relation, rows, false));
    if (relation_setting(relation, SETTING_VERSION) != NULL)
        return keyed_delete(transaction, relation, rows, effect, err);
    return relation->has_facts ? apply(transaction, relation, rows, false, &effect->deleted, err) : ENTAIL_OK;
}

Status transaction_delete_loaded(Transaction *transaction, const char *name, Rows *rows, Effect *effect,
                                 Error *err) {
    TRY(delete_rows(transaction, name, rows, effect, err));
    if (effect->deleted > 0 || rows->count == 0) return ENTAIL_OK;
    Datum values[ARITY_MAX];
    for (size_t i = 0; i < rows->width; i++) values[i] = value_datum(rows->words[i]);
    Statement sample = {STATEMENT_DELETE, .name = name,
                        .facts = {.values = values, .row_count = 1, .arity = (uint32_t)rows->width}};
    return lint_idle_delete(&(Lint){transaction->caller.findings, &(Scope){.catalog = transaction->catalog},
                                    &sample, LINT_NEW, err});
}

/* Adds the stored rows that `kept`, which is sorted, lacks. */
static Status find_lost(const Tree *stored, const Rows *kept, Rows *lost) {
    size_t next = 0;
    EACH_ROW(row, stored) {
        while (next < kept->count && words_precede(rows_at(kept, next), row, lost->width)) next++;
        if (next == kept->count || !words_equal(rows_at(kept, next), row, lost->width))
            TRY(rows_append(lost, row));
    }
    return ENTAIL_OK;
}

Status transaction_delete_others(Transaction *transaction, const char *name, const Rows *kept, Effect *effect,
                                 Error *err) {
    TRY(tombstones_forget(transaction, name));
    const Relation *relation = catalog_find(transaction->catalog, name);
    if (relation == NULL || !relation->has_facts) return ENTAIL_OK;
    Tree stored = transaction_rows(transaction, relation);
    Rows lost FREED_BY(rows_free) = rows_make(kept->memory, relation->arity);
    TRY(find_lost(&stored, kept, &lost));
    if (lost.count > 0) TRY(apply(transaction, relation, &lost, false, &effect->deleted, err));
    return ENTAIL_OK;
}

static Status write_rows(Transaction *transaction, const char *name, Rows *rows, bool insert, RowOrder order,
                         Effect *effect, Error *err) {
    if (!insert || rows->count == 0) return delete_rows(transaction, name, rows, effect, err);
    TRY(transaction_admit(transaction, name, rows, err));
    return transaction_insert(transaction, name, rows, order, effect, err);
}

static Status intern_facts(Transaction *transaction, const Statement *statement, Rows *rows, Error *err) {
    const Facts *facts = &statement->facts;
    const Statement *schema = catalog_schema(transaction->catalog, statement->name, facts->arity);
    TRY_ALLOC(rows_reserve(rows, facts->row_count));
    for (size_t i = 0; i < facts->row_count * facts->arity; i++) {
        Datum value = facts->values[i];
        if (datum_has_digits(value))
            TRY(datum_for_column(schema, facts->row_count > 1 ? i / facts->arity + 1 : 0,
                                 (uint32_t)(i % facts->arity), &value, err));
        TRY(intern(transaction->working->store->interner, value, &rows->words[i], NULL));
    }
    rows->count = facts->row_count;
    return facts->computed.count > 0 ? compute_values(transaction, facts, schema, rows->words, err)
                                     : ENTAIL_OK;
}

Status write_facts(Transaction *transaction, const Statement *statement, Effect *effect, Error *err) {
    const Facts *facts = &statement->facts;
    if (facts->uneven_row != 0)
        return error_set(err, ENTAIL_VALIDATION,
                         "Arity mismatch for relation '%s': row %zu has %u value(s), but row 1 has %u",
                         statement->name, facts->uneven_row, facts->uneven_arity, facts->arity);
    Rows rows FREED_BY(rows_free) = rows_make(transaction_memory(transaction), facts->arity);
    TRY(intern_facts(transaction, statement, &rows, err));
    if (statement->kind == STATEMENT_TOMBSTONES)
        return tombstones_restore(transaction, statement->name, &rows, err);
    return write_rows(transaction, statement->name, &rows, statement->kind == STATEMENT_INSERT, ROWS_LISTED,
                      effect, err);
}

/* A solution has the columns of all targets, side by side. */
static Status write_target(Transaction *transaction, const Target *target, const Rows *solutions,
                           size_t column, Effect *effect, Error *err) {
    Rows rows FREED_BY(rows_free) = rows_make(solutions->memory, target->atom.term_count);
    TRY_ALLOC(rows_reserve(&rows, solutions->count));
    for (; rows.count < solutions->count; rows.count++)
        words_copy(rows_at(&rows, rows.count), rows_at(solutions, rows.count) + column, rows.width);
    return write_rows(transaction, target->atom.relation, &rows, target->inserts, ROWS_UNORDERED, effect,
                      err);
}

static Status apply_solutions(Transaction *transaction, const Statement *statement, Rows *solutions,
                              Effect *effect, Error *err) {
    if (statement->kind == STATEMENT_DELETE_IF)
        return delete_rows(transaction, statement->name, solutions, effect, err);
    /* A guard fails the whole request, as expect_revision does, so that clients handle both alike. */
    if (is_guard(statement) && solutions->count == 0) {
        transaction->index = SIZE_MAX;
        return error_set(err, ENTAIL_PRECONDITION_FAILED,
                         "Precondition failed: nothing matches the guard: %.*s",
                         BYTES_ARG(statement->source));
    }
    for (int insert = 0; insert < 2 && solutions->count > 0; insert++) {
        size_t column = 0;
        for (uint32_t i = 0; i < statement->target_count; column += statement->targets[i++].atom.term_count)
            if (statement->targets[i].inserts == insert)
                TRY(write_target(transaction, &statement->targets[i], solutions, column, effect, err));
    }
    return ENTAIL_OK;
}

Status write_solutions(Transaction *transaction, const Statement *statement, Effect *effect, Error *err) {
    if (transaction->caller.may_write == NULL)
        TRY(scope_check_body(&(Scope){.catalog = transaction->catalog}, statement, err));
    Rows rows FREED_BY(rows_free) = {0};
    TRY(solve_body(transaction, statement, &rows, err));
    return apply_solutions(transaction, statement, &rows, effect, err);
}

Status clear_prefix(Transaction *transaction, const char *prefix, Effect *effect, Error *err) {
    for (size_t i = 0; i < transaction->catalog->relations.count; i++) {
        const Relation *relation = transaction->catalog->relations.items[i];
        if (!relation->has_facts || relation_is_hidden(relation) ||
            strncmp(relation->name, prefix, strlen(prefix)) != 0)
            continue;
        Affected cleared = {arena_text(transaction->arena, bytes_of(relation->name)),
                            transaction_rows(transaction, relation).count};
        TRY_ALLOC(cleared.name && ARENA_PUSH(transaction->arena, effect->affected, cleared));
        effect->deleted += cleared.rows;
        StoredRelation stored;
        TRY(transaction_open(transaction, relation, &stored, err));
        Status status = stored_clear(&stored);
        stored_close(&stored);
        TRY(status);
        TRY(tombstones_forget(transaction, cleared.name)); /* Those are listed after it. */
    }
    return ENTAIL_OK;
}
