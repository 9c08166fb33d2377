/* The commands that declare keys, expiry and strict mode. */

#include <inttypes.h>

#include "lang/suggest.h"
#include "store/cursor.h"
#include "txn/tombstones.h"
#include "txn/writes.h"

enum { SHOWN_ROWS_MAX = 8 };

static Status find_column(const Relation *relation, ColumnName wanted, uint32_t *out, Error *err) {
    if (wanted.position > relation->arity)
        return error_set(err, ENTAIL_VALIDATION, "Relation '%s' has %u column(s), so there is no column %u",
                         relation->name, relation->arity, wanted.position);
    *out = wanted.position - 1;
    if (wanted.name == NULL) return ENTAIL_OK;
    Suggestion suggestion = {.wanted = wanted.name};
    for (*out = 0; *out < relation->arity; ++*out) {
        char plain[PLAIN_NAME_BYTES];
        if (strcmp(column_name(relation, *out, plain), wanted.name) == 0) return ENTAIL_OK;
        if (relation->schema != NULL)
            suggestion_offer(&suggestion, relation->schema->statement->columns[*out].name);
    }
    const char *advice = relation->schema != NULL
                             ? ". Give a name from its schema, or a position from 1."
                             : ". It has no schema: declare one, or give a position from 1.";
    return error_set(err, ENTAIL_VALIDATION, "Relation '%s' has no column '%s'%s", relation->name,
                     wanted.name, suggestion_or(&suggestion, advice));
}

/* An edit of the catalog may move the relation, so it is looked up again after each. */
static const Relation *subject(const Transaction *transaction, const Statement *command) {
    const Relation *relation = catalog_find(transaction->catalog, command->name);
    ASSERT(relation != NULL);
    return relation;
}

static Status apply(Transaction *transaction, const Statement *command, const Setting *setting, bool off,
                    bool *changed, Error *err) {
    TRY(transaction_set(transaction, command->name, setting, off, changed, err));
    transaction->rules_changed |= *changed;
    return ENTAIL_OK;
}

static int compare_by_key(const void *relation, const Word *a, const Word *b) {
    const Setting *key = relation_setting(relation, SETTING_KEY);
    int order = 0;
    for (uint32_t i = 0; order == 0 && i < key->column_count; i++)
        order = value_compare(a[key->columns[i]], b[key->columns[i]]);
    return order != 0 ? order : values_compare(a, b, ((const Relation *)relation)->arity);
}

static Status check_for_clashes(Transaction *transaction, const Relation *relation, Rows *shown, Error *err) {
    TRY_ALLOC(rows_reserve(shown, SHOWN_ROWS_MAX));
    StoredRelation stored;
    TRY(stored_open(&stored, transaction->working, relation, err));
    uint64_t shared = stored_find_clashes(&stored, shown, SHOWN_ROWS_MAX);
    stored_close(&stored);
    if (shared == 0 && relation_has_columns_of(relation, COLUMN_DECIMAL))
        TRY(find_equal_keys(transaction, relation, shown, SHOWN_ROWS_MAX, &shared));
    if (shared == 0) return ENTAIL_OK;
    TRY(rows_sort_by(shown, compare_by_key, relation));
    Buffer text = buffer_make(transaction_memory(transaction));
    buffer_text(&text, "Cannot declare the key ");
    describe_key(&text, relation);
    buffer_printf(&text, ": %" PRIu64 " key(s) have several rows. Delete all but one of each, as among",
                  shared);
    for (size_t i = 0; i < shown->count && (i < 2 || text.length < ERROR_MESSAGE_BYTES / 2); i++) {
        buffer_text(&text, i > 0 ? ", " : " ");
        describe_row(&text, relation, rows_at(shown, i));
    }
    return fail_with_text(err, ENTAIL_CONFLICT, &text);
}

static Status check_key_holds(Transaction *transaction, const Relation *relation, Error *err) {
    Rows shown FREED_BY(rows_free) = rows_make(transaction_scratch(transaction), relation->arity);
    return check_for_clashes(transaction, relation, &shown, err);
}

/* The version's column, if there is one, comes after the key's. */
static Status find_key_columns(const Relation *relation, const Statement *command, uint32_t count,
                               uint32_t *columns, Error *err) {
    bool taken[ARITY_MAX] = {false};
    for (uint32_t i = 0; i < count; i++) {
        char plain[PLAIN_NAME_BYTES];
        bool of_key = i < command->key_count;
        TRY(find_column(relation, of_key ? command->key[i] : command->column, &columns[i], err));
        if (taken[columns[i]])
            return error_set(err, ENTAIL_VALIDATION, "Column '%s' is in the key of '%s' already%s",
                             column_name(relation, columns[i], plain), relation->name,
                             of_key ? "" : ", so it cannot be the version");
        taken[columns[i]] = true;
    }
    return ENTAIL_OK;
}

static bool keeps_version(const Relation *relation, const Setting *key, const Setting *version) {
    const Setting *former = relation_setting(relation, SETTING_VERSION);
    return former != NULL && version != NULL && former->columns[0] == version->columns[0] &&
           setting_equal(relation_setting(relation, SETTING_KEY), key);
}

static Status refuse_other_key(const Transaction *transaction, const Relation *relation, const char *loss,
                               Error *err) {
    Buffer text = buffer_make(transaction_memory(transaction));
    buffer_text(&text, "The key ");
    describe_key(&text, relation);
    buffer_printf(
        &text,
        " is declared already. This one %s, so a late event could bring back an old row. If that is "
        "meant, run .key %s off first",
        loss, relation->name);
    return fail_with_text(err, ENTAIL_CONFLICT, &text);
}

static Status declare_key(Transaction *transaction, const Statement *command, Effect *effect, Error *err) {
    if (subject(transaction, command)->clauses.count > 0)
        return error_set(err, ENTAIL_VALIDATION,
                         "Cannot declare a key for '%s': rules derive it, and a key governs stored rows",
                         command->name);
    uint32_t columns[ARITY_MAX + 1] = {0};
    bool versioned = command->column.name != NULL || command->column.position != 0;
    TRY(find_key_columns(subject(transaction, command), command, command->key_count + versioned, columns,
                         err));
    Setting key = {SETTING_KEY, .columns = columns, .column_count = command->key_count};
    Setting version = {SETTING_VERSION, .columns = columns + command->key_count, .column_count = 1,
                       .numbers = &command->keep_ms, .number_count = command->has_keep};
    if (versioned && command->key_count + TOMBSTONE_EXTRA_COLUMNS > ARITY_MAX)
        return error_set(err, ENTAIL_VALIDATION, "A key with a version may have at most %d columns",
                         ARITY_MAX - TOMBSTONE_EXTRA_COLUMNS);
    const Relation *relation = subject(transaction, command);
    bool keeps_none = command->has_keep && command->keep_ms == 0;
    bool version_stays = keeps_version(relation, &key, versioned ? &version : NULL);
    if (!versioned && relation_setting(relation, SETTING_VERSION) != NULL)
        return refuse_other_key(transaction, relation, "has no version", err);
    if (!version_stays && !keeps_none && tombstones_exist(transaction, relation))
        return refuse_other_key(transaction, relation, "would forget its tombstones", err);
    bool changed = false;
    TRY(apply(transaction, command, &version, !versioned, &changed, err));
    TRY(apply(transaction, command, &key, false, &changed, err));
    if (!version_stays || keeps_none) TRY(tombstones_forget(transaction, command->name));
    if (changed) TRY(check_key_holds(transaction, subject(transaction, command), err));
    Buffer text = buffer_make(transaction_memory(transaction));
    describe_key(&text, subject(transaction, command));
    effect->description = buffer_move(&text, transaction->arena).data;
    return effect->description != NULL ? ENTAIL_OK : ENTAIL_NO_MEMORY;
}

static Status check_time_type(const Relation *relation, uint32_t column, Error *err) {
    const Column *declared = relation->schema != NULL ? &relation->schema->statement->columns[column] : NULL;
    if (declared == NULL || declared->type == COLUMN_ANY || declared->type == COLUMN_INT ||
        declared->type == COLUMN_TIMESTAMP)
        return ENTAIL_OK;
    return error_set(err, ENTAIL_VALIDATION,
                     "Rows of '%s' cannot expire by column '%s': it takes %s, not an int of milliseconds "
                     "since 1970",
                     relation->name, declared->name, declared->type_text);
}

Status expiry_check_schema(const Relation *relation, Error *err) {
    const Setting *expiry = relation_setting(relation, SETTING_EXPIRY);
    Error cause;
    if (expiry == NULL || check_time_type(relation, expiry->columns[0], &cause) == ENTAIL_OK)
        return ENTAIL_OK;
    return error_set(err, ENTAIL_CONFLICT, "%s. Put .expire %s off before this schema.", cause.message,
                     relation->name);
}

static Status check_stored_times(const Transaction *transaction, const Relation *relation, uint32_t column,
                                 Error *err) {
    Tree stored = transaction_rows(transaction, relation);
    Cursor cursor;
    const Word *row = cursor_first(&cursor, &stored);
    while (row != NULL && expiry_fault(row[column]) == NULL) row = cursor_next(&cursor);
    if (row == NULL) return ENTAIL_OK;
    Buffer text = buffer_make(transaction_memory(transaction));
    buffer_printf(&text, "Rows of '%s' cannot expire by column '", relation->name);
    describe_column(&text, relation, column);
    buffer_text(&text, "': it must hold an int of milliseconds since 1970, and does not in ");
    describe_row(&text, relation, row);
    buffer_text(&text, expiry_fault(row[column]));
    return fail_with_text(err, ENTAIL_CONFLICT, &text);
}

static Status declare_expiry(Transaction *transaction, const Statement *command, Effect *effect, Error *err) {
    const Relation *relation = subject(transaction, command);
    if (relation->clauses.count > 0)
        return error_set(err, ENTAIL_VALIDATION,
                         "Cannot declare an expiry for '%s': rules derive it, and only stored rows expire. "
                         "Declare this for a relation that it reads.",
                         command->name);
    uint32_t column = 0;
    TRY(find_column(relation, command->column, &column, err));
    TRY(check_time_type(relation, column, err));
    bool changed = false;
    TRY(apply(transaction, command, &(Setting){SETTING_EXPIRY, .columns = &column, .column_count = 1}, false,
              &changed, err));
    relation = subject(transaction, command);
    if (changed) {
        TRY(check_stored_times(transaction, relation, column, err));
        TRY(delete_expired(transaction, relation, transaction_now_ms(transaction), UINT64_MAX, effect, err));
        transaction_expect_expiry(transaction, relation_next_expiry(transaction->working, relation));
    }
    Buffer text = buffer_make(transaction_memory(transaction));
    describe_expiry(&text, relation);
    effect->description = buffer_move(&text, transaction->arena).data;
    return effect->description != NULL ? ENTAIL_OK : ENTAIL_NO_MEMORY;
}

static Status remove_setting(Transaction *transaction, const Statement *command, Effect *effect, Error *err) {
    if (command->kind == COMMAND_EXPIRE)
        return apply(transaction, command, &(Setting){.kind = SETTING_EXPIRY}, true, &effect->removed, err);
    TRY(tombstones_forget(transaction, command->name));
    TRY(apply(transaction, command, &(Setting){.kind = SETTING_VERSION}, true, &effect->removed, err));
    return apply(transaction, command, &(Setting){.kind = SETTING_KEY}, true, &effect->removed, err);
}

Status write_setting(Transaction *transaction, const Statement *command, Effect *effect, Error *err) {
    if (command->kind == COMMAND_STRICT)
        return transaction_set(transaction, NULL, &(Setting){.kind = SETTING_STRICT}, command->off,
                               &(bool){false}, err);
    const Relation *relation = catalog_find(transaction->catalog, command->name);
    if (relation == NULL) {
        Error unknown;
        not_found(transaction->catalog, "Relation", command->name, &unknown);
        return error_set(err, ENTAIL_NOT_FOUND, "%s%s", unknown.message,
                         command->off ? "" : " Its schema, or a fact, must come before this.");
    }
    if (command->off) return remove_setting(transaction, command, effect, err);
    if (!relation->has_facts && relation->schema == NULL)
        return error_set(err, ENTAIL_VALIDATION,
                         "'%s' is a rule, and only stored rows have keys or expire. Declare this for a "
                         "relation that it reads.",
                         command->name);
    return (command->kind == COMMAND_KEY ? declare_key : declare_expiry)(transaction, command, effect, err);
}
