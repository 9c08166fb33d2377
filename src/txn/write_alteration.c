/* .rel alter. A relation that gains or loses a column is dropped and made again, with its rows and settings. Its
 * tombstones stay, since a key and a version keep their columns. */
#include <inttypes.h>

#include "lang/suggest.h"
#include "lang/types.h"
#include "store/cursor.h"
#include "txn/writes.h"

typedef struct {
    Transaction *transaction;
    const Statement *command;
    uint32_t column; /* The position that is added, dropped or renamed. */
    Declaration *schema;
    Settings settings; /* Those from before. */
    Error *err;
} Altering;

static const Relation *subject(const Altering *altering) {
    return catalog_find(altering->transaction->catalog, altering->command->name);
}

static uint32_t position_of(const Statement *schema, const char *name) {
    uint32_t position = 0;
    while (position < schema->arity && strcmp(schema->columns[position].name, name) != 0) position++;
    return position;
}

static Status find_column(Altering *altering) {
    const Statement *command = altering->command;
    const Relation *relation = subject(altering);
    Error *err = altering->err;
    if (relation == NULL) return not_found(altering->transaction->catalog, "Relation", command->name, err);
    if (relation->schema == NULL)
        return error_set(err, ENTAIL_VALIDATION, "'%s' has no schema, so its columns have no names. Declare one first",
                         command->name);
    if (relation->clauses.count > 0 && command->alteration != ALTER_RENAME)
        return error_set(err, ENTAIL_VALIDATION,
                         "Rules derive '%s', so their heads decide its columns. Drop it, and declare it again",
                         command->name);
    const Statement *schema = relation->schema->statement;
    if (command->alteration != ALTER_DROP && position_of(schema, command->columns->name) < schema->arity)
        return error_set(err, ENTAIL_CONFLICT, "'%s' already has a column '%s'", command->name, command->columns->name);
    altering->column = command->alteration == ALTER_ADD ? schema->arity : position_of(schema, command->column.name);
    if (command->alteration == ALTER_ADD || altering->column < schema->arity) return ENTAIL_OK;
    Suggestion suggestion = {.wanted = command->column.name};
    for (uint32_t i = 0; i < schema->arity; i++) suggestion_offer(&suggestion, schema->columns[i].name);
    return error_set(err, ENTAIL_NOT_FOUND, "'%s' has no column '%s'%s", command->name, command->column.name,
                     suggestion_or(&suggestion, ""));
}

static Status check_may_drop(const Altering *altering) {
    static const char *const ROLES[] = {[SETTING_KEY] = "key", [SETTING_VERSION] = "key's version",
                                        [SETTING_EXPIRY] = "expiry", [SETTING_INDEX] = "vector index"};
    const Relation *relation = subject(altering);
    if (relation->arity == 1)
        return error_set(altering->err, ENTAIL_VALIDATION, "That is the only column of '%s'. Use .rel drop", relation->name);
    for (size_t i = 0; i < relation->settings.count; i++) {
        const Setting *setting = relation->settings.items[i];
        bool uses = setting->kind == SETTING_INDEX && altering->column == 0;
        for (uint32_t j = 0; j < setting->column_count; j++) uses |= setting->columns[j] == altering->column;
        if (uses && setting->kind < COUNT_OF(ROLES))
            return error_set(altering->err, ENTAIL_CONFLICT, "The %s of '%s' needs the column '%s'. Remove that first",
                             ROLES[setting->kind], relation->name, altering->command->column.name);
    }
    return ENTAIL_OK;
}

static Status make_schema(Altering *altering) {
    const Statement *command = altering->command;
    const Catalog *catalog = altering->transaction->catalog;
    Statement schema = *subject(altering)->schema->statement;
    if (command->alteration == ALTER_ADD && schema.arity == ARITY_MAX)
        return error_set(altering->err, ENTAIL_VALIDATION, "A relation may have at most %d columns", ARITY_MAX);
    Column *columns = ARENA_ARRAY(altering->transaction->arena, Column, schema.arity + 1);
    TRY_ALLOC(columns);
    memcpy(columns, schema.columns, schema.arity * sizeof *columns);
    Column *column = &columns[altering->column];
    if (command->alteration == ALTER_RENAME) column->name = command->columns->name;
    if (command->alteration == ALTER_DROP) memmove(column, column + 1, (--schema.arity - altering->column) * sizeof *column);
    if (command->alteration == ALTER_ADD) {
        TRY(scope_check_type_names(&(Scope){.catalog = catalog}, command, altering->err));
        columns[schema.arity++] = *command->columns;
    }
    schema.columns = columns;
    return declaration_of(catalog->memory, catalog, &schema, &altering->schema, altering->err);
}

static Status find_new_value(const Altering *altering, bool has_rows, Value *out) {
    const Statement *command = altering->command;
    const Statement *schema = altering->schema->statement;
    const Column *column = &schema->columns[altering->column];
    Datum value = command->facts.row_count > 0 ? command->facts.values[0] : datum_null();
    if (command->facts.row_count == 0 && has_rows && !column_takes(column, value))
        return error_set(altering->err, ENTAIL_VALIDATION,
                         "The rows of '%s' need a value for '%s'. End its type with '?' for null, or add = and a value",
                         command->name, column->name);
    if (command->facts.row_count > 0) TRY(schema_check_value(schema, 0, altering->column, value, altering->err));
    return intern(altering->transaction->working->store->interner, column_convert(column->type, value), out, NULL);
}

static Status copy_rows(const Altering *altering, Rows *rows) {
    Tree stored = transaction_rows(altering->transaction, subject(altering));
    uint32_t column = altering->column;
    bool adds = altering->command->alteration == ALTER_ADD;
    Value value = VALUE_NULL;
    if (adds) TRY(find_new_value(altering, stored.count > 0, &value));
    TRY_ALLOC(rows_reserve(rows, stored.count));
    EACH_ROW(row, &stored) {
        Word *copy = rows_at(rows, rows->count++);
        words_copy(copy, row, column);
        if (adds) copy[column] = value;
        if (!adds) words_copy(copy + column, row + column + 1, rows->width - column);
    }
    return ENTAIL_OK;
}

static Status store_rows(const Altering *altering, Rows *rows) {
    uint64_t before = rows->count, after = 0;
    StoredRelation stored;
    TRY(convert_numbers(altering->transaction, subject(altering), rows, true));
    TRY(transaction_open(altering->transaction, subject(altering), &stored, altering->err));
    Status status = stored_apply(&stored, rows, true, &after);
    stored_close(&stored);
    if (status != ENTAIL_OK || after == before) return status;
    return error_set(altering->err, ENTAIL_CONFLICT,
                     "Without '%s', %" PRIu64 " row(s) of '%s' would equal others, and be lost. Delete them first",
                     altering->command->column.name, before - after, altering->command->name);
}

static Status put_setting(const Altering *altering, const Setting *setting) {
    return transaction_set(altering->transaction, altering->command->name, setting, false, &(bool){false}, altering->err);
}

static Status restore_settings(const Altering *altering) {
    bool drops = altering->command->alteration == ALTER_DROP;
    for (size_t i = 0; i < altering->settings.count; i++) {
        Setting setting = *altering->settings.items[i];
        uint32_t columns[ARITY_MAX];
        if (drops && setting.kind == SETTING_ORIGIN && setting.columns[0] == altering->column) continue;
        for (uint32_t j = 0; j < setting.column_count; j++)
            columns[j] = setting.columns[j] - (drops && setting.columns[j] > altering->column);
        setting.columns = columns;
        TRY(put_setting(altering, &setting));
    }
    return ENTAIL_OK;
}

static Status set_schema(const Altering *altering, bool has_facts) {
    Relation *relation = NULL;
    TRY(transaction_edit(altering->transaction, altering->command->name, &relation));
    declaration_release(relation->schema);
    relation->schema = declaration_hold(altering->schema);
    relation->arity = altering->schema->statement->arity;
    relation->has_facts = has_facts;
    return ENTAIL_OK;
}

static Status make_again(Altering *altering) {
    Transaction *transaction = altering->transaction;
    bool has_facts = subject(altering)->has_facts;
    Rows rows FREED_BY(rows_free) = rows_make(transaction_memory(transaction), altering->schema->statement->arity);
    TRY(copy_rows(altering, &rows));
    TRY(transaction_drop(transaction, altering->command->name));
    TRY(set_schema(altering, has_facts));
    if (rows.count > 0) TRY(store_rows(altering, &rows));
    return restore_settings(altering);
}

/* Subscribers know a column by its origin: the name that it had first or, if it came later, a mark that no other has. */
static Status note_history(const Altering *altering) {
    const Statement *command = altering->command;
    const Setting *before = settings_find(&altering->settings, SETTING_ALTERED, NULL);
    uint64_t now_ms = (uint64_t)transaction_now_ms(altering->transaction);
    uint64_t numbers[ALTERED_NUMBERS] = {1 + (before != NULL ? before->numbers[ALTERED_COUNT] : 0),
                                         before != NULL ? before->numbers[ALTERED_DROP_MS] : 0};
    if (command->alteration == ALTER_DROP) numbers[ALTERED_DROP_MS] = now_ms;
    TRY(put_setting(altering, &(Setting){SETTING_ALTERED, .numbers = numbers, .number_count = ALTERED_NUMBERS}));
    const char *origin = NULL;
    if (command->alteration == ALTER_RENAME) {
        const Setting *known = relation_origin(subject(altering), altering->column);
        TRY_ALLOC(origin = arena_text(altering->transaction->arena, bytes_of(known != NULL ? known->name : command->column.name)));
    } else if (command->alteration == ALTER_ADD) {
        TRY_ALLOC(origin = arena_printf(altering->transaction->arena, "#%" PRIu64, numbers[ALTERED_COUNT]));
    }
    if (origin == NULL) return ENTAIL_OK;
    if (strlen(origin) > SETTING_NAME_BYTES_MAX)
        return error_set(altering->err, ENTAIL_VALIDATION, "Only a name of at most %d bytes can be changed", SETTING_NAME_BYTES_MAX);
    return put_setting(altering, &(Setting){SETTING_ORIGIN, origin, &altering->column, 1, &now_ms, 1});
}

static Status alter(Altering *altering) {
    Transaction *transaction = altering->transaction;
    const Statement *command = altering->command;
    TRY(find_column(altering));
    if (command->alteration == ALTER_DROP) TRY(check_may_drop(altering));
    TRY(make_schema(altering));
    TRY(settings_share(transaction->catalog->memory, &altering->settings, &subject(altering)->settings));
    TRY(command->alteration == ALTER_RENAME ? set_schema(altering, subject(altering)->has_facts) : make_again(altering));
    TRY(note_history(altering));
    TRY(rules_follow_columns(transaction, command->name, command, altering->column, altering->err));
    transaction->rules_changed = true;
    return transaction_notice(transaction, CHANGE_SCHEMA, "altered", command->name);
}

Status write_alteration(Transaction *transaction, const Statement *command, Error *err) {
    Altering altering = {transaction, command, .err = err};
    Status status = alter(&altering);
    declaration_release(altering.schema);
    settings_free(transaction->catalog->memory, &altering.settings);
    return status;
}
