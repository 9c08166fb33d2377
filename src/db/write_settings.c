/* The commands that declare and list keys, expiry and strict mode. */
#include <inttypes.h>
#include <stdio.h>

#include "db/tombstones.h"
#include "db/write_keyed.h"
#include "lang/number.h"
#include "lang/suggest.h"
#include "store/cursor.h"
#include "value/print.h"

enum { SHOWN_ROWS_MAX = 8, SHOWN_ROW_BYTES_MAX = 240, PLAIN_NAME_BYTES = 16 };

static const char *column_name(const Relation *relation, uint32_t column, char plain[PLAIN_NAME_BYTES]) {
    if (relation->schema != NULL) return relation->schema->statement->columns[column].name;
    (void)snprintf(plain, PLAIN_NAME_BYTES, "col%u", column);
    return plain;
}

void describe_column(Buffer *out, const Relation *relation, uint32_t column) {
    char plain[PLAIN_NAME_BYTES];
    buffer_text(out, column_name(relation, column, plain));
}

void describe_row(Buffer *out, const Relation *relation, const Word *row) {
    buffer_printf(out, "%s(", relation->name);
    size_t end = out->length + SHOWN_ROW_BYTES_MAX;
    for (uint32_t i = 0; i < relation->arity && out->length <= end; i++) {
        if (i > 0) buffer_text(out, ", ");
        print_literal(out, value_datum(row[i]));
    }
    if (out->length > end) {
        while (((unsigned char)out->data[end] & 0xC0) == 0x80) end--; /* Not inside a character. */
        out->length = end;
        buffer_text(out, "...");
    }
    buffer_byte(out, ')');
}

int compare_rows(const Relation *relation, const Word *a, const Word *b) {
    int order = 0;
    for (uint32_t i = 0; order == 0 && i < relation->arity; i++) order = value_compare(a[i], b[i]);
    return order;
}

Status fail_with_text(Error *err, Status status, Buffer *text) {
    if (!text->failed) error_set(err, status, "%.*s", BYTES_ARG(buffer_bytes(text)));
    buffer_free(text);
    return status;
}

/* As the command that declares it has it, after its first word. */
static void describe_key(Buffer *out, const Relation *relation) {
    const Setting *key = relation_setting(relation, SETTING_KEY);
    const Setting *version = relation_setting(relation, SETTING_VERSION);
    buffer_text(out, relation->name);
    for (uint32_t i = 0; i < key->column_count; i++) {
        buffer_text(out, i > 0 ? ", " : "(");
        describe_column(out, relation, key->columns[i]);
    }
    buffer_text(out, version != NULL ? ") version " : ")");
    if (version != NULL) describe_column(out, relation, version->columns[0]);
    if (version == NULL || version->number_count == 0) return;
    buffer_text(out, " keep ");
    print_duration(out, version->numbers[0]);
}

static void describe_expiry(Buffer *out, const Relation *relation) {
    buffer_printf(out, "%s ", relation->name);
    describe_column(out, relation, relation_setting(relation, SETTING_EXPIRY)->columns[0]);
}

static Status say_strict(Run *run, const Catalog *catalog) {
    return run_say(run, "Strict mode is %s.", catalog_is_strict(catalog) ? "on" : "off");
}

Status list_settings(Run *run, const Catalog *catalog, StatementKind kind) {
    if (kind == COMMAND_STRICT_SHOW) return say_strict(run, catalog);
    bool keys = kind == COMMAND_KEY_LIST;
    size_t listed = 0;
    for (size_t i = 0; i < catalog->relations.count; i++) {
        const Relation *relation = catalog->relations.items[i];
        if (relation_setting(relation, keys ? SETTING_KEY : SETTING_EXPIRY) == NULL ||
            relation_is_hidden(relation))
            continue;
        if (listed++ == 0) TRY(run_say(run, "%s", keys ? "Keys:" : "Expiring relations:"));
        Buffer text = buffer_make(&run->db->memory);
        buffer_text(&text, "  ");
        (keys ? describe_key : describe_expiry)(&text, relation);
        TRY(run_say_text(run, &text));
    }
    return listed > 0 ? ENTAIL_OK : run_say(run, "%s", keys ? "No keys." : "No expiring relations.");
}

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
    if (suggestion.best != NULL)
        return error_set(err, ENTAIL_VALIDATION, "Relation '%s' has no column '%s'. Did you mean '%s'?",
                         relation->name, wanted.name, suggestion.best);
    return error_set(err, ENTAIL_VALIDATION, "Relation '%s' has no column '%s'. %s", relation->name,
                     wanted.name,
                     relation->schema != NULL ? "Give a name from its schema, or a position from 1."
                                              : "It has no schema: declare one, or give a position from 1.");
}

/* An edit of the catalog may move the relation, so it is looked up again after each. */
static const Relation *subject(const Transaction *transaction, const Statement *command) {
    const Relation *relation = catalog_find(transaction->catalog, command->name);
    ASSERT(relation != NULL);
    return relation;
}

/* NULL removes the setting of that kind. The orders follow. */
static Status apply(Transaction *transaction, const Statement *command, SettingKind kind,
                    const Setting *setting, bool *changed) {
    *changed = !setting_equal(relation_setting(subject(transaction, command), kind), setting);
    TRY(setting != NULL ? transaction_set(transaction, command->name, setting)
                        : transaction_unset(transaction, command->name, kind, NULL));
    if (!*changed || kind == SETTING_VERSION) return ENTAIL_OK;
    return orders_build(transaction->ledger, subject(transaction, command), &transaction->run->scratch);
}

static Root stored_rows(const Transaction *transaction, const Relation *relation) {
    return (Root){.tree = graph_facts(transaction->graph, &transaction->ledger->roots, relation)};
}

static int compare_by_key(const void *relation, const Word *a, const Word *b) {
    const Setting *key = relation_setting(relation, SETTING_KEY);
    int order = 0;
    for (uint32_t i = 0; order == 0 && i < key->column_count; i++)
        order = value_compare(a[key->columns[i]], b[key->columns[i]]);
    return order != 0 ? order : compare_rows(relation, a, b);
}

static Status check_for_clashes(Transaction *transaction, const Relation *relation, Rows *shown, Error *err) {
    TRY_ALLOC(rows_reserve(shown, SHOWN_ROWS_MAX));
    Root stored = stored_rows(transaction, relation);
    Orders orders;
    TRY(orders_open(&orders, transaction->ledger, relation, &stored));
    uint64_t shared = orders_find_clashes(&orders, shown, SHOWN_ROWS_MAX);
    orders_close(&orders);
    if (shared == 0) return ENTAIL_OK;
    TRY(rows_sort_by(shown, compare_by_key, relation));
    Buffer text = buffer_make(&transaction->run->db->memory);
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
    Rows shown = rows_make(&transaction->run->scratch, relation->arity);
    Status status = check_for_clashes(transaction, relation, &shown, err);
    rows_free(&shown);
    return status;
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

static Status declare_key(Transaction *transaction, const Statement *command, Error *err) {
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
    const Setting *former = relation_setting(subject(transaction, command), SETTING_VERSION);
    bool version_stays = versioned && former != NULL && former->columns[0] == version.columns[0];
    bool changed = false;
    TRY(apply(transaction, command, SETTING_VERSION, versioned ? &version : NULL, &changed));
    TRY(apply(transaction, command, SETTING_KEY, &key, &changed));
    if (changed || !version_stays || (command->has_keep && command->keep_ms == 0))
        TRY(tombstones_forget(transaction, command->name));
    if (changed) TRY(check_key_holds(transaction, subject(transaction, command), err));
    Buffer text = buffer_make(&transaction->run->db->memory);
    buffer_text(&text, "Key declared: ");
    describe_key(&text, subject(transaction, command));
    buffer_byte(&text, '.');
    return run_say_text(transaction->run, &text);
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
    Root stored = stored_rows(transaction, relation);
    Cursor cursor;
    const Word *row = cursor_first(&cursor, &stored.tree);
    while (row != NULL && value_is_expiry(row[column]) && !expiry_is_in_seconds(row[column]))
        row = cursor_next(&cursor);
    if (row == NULL) return ENTAIL_OK;
    Buffer text = buffer_make(&transaction->run->db->memory);
    buffer_printf(&text, "Rows of '%s' cannot expire by column '", relation->name);
    describe_column(&text, relation, column);
    buffer_text(&text, "': it must hold an int of milliseconds since 1970, and does not in ");
    describe_row(&text, relation, row);
    if (value_is_int(row[column])) buffer_text(&text, ", which has seconds. Multiply such times by 1000");
    return fail_with_text(err, ENTAIL_CONFLICT, &text);
}

static Status declare_expiry(Transaction *transaction, const Statement *command, Error *err) {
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
    TRY(apply(transaction, command, SETTING_EXPIRY,
              &(Setting){SETTING_EXPIRY, .columns = &column, .column_count = 1}, &changed));
    relation = subject(transaction, command);
    Written written = {0};
    if (changed) {
        TRY(check_stored_times(transaction, relation, column, err));
        TRY(delete_expired(transaction, relation, db_wall_ms(transaction->run->db), UINT64_MAX, &written));
        transaction_expect_expiry(transaction, relation_next_expiry(transaction->ledger, relation));
    }
    Buffer text = buffer_make(&transaction->run->db->memory);
    buffer_text(&text, "Expiry declared: ");
    describe_expiry(&text, relation);
    buffer_byte(&text, '.');
    if (written.deleted > 0) buffer_printf(&text, " Deleted %" PRIu64 " expired fact(s).", written.deleted);
    return run_say_text(transaction->run, &text);
}

static Status remove_setting(Transaction *transaction, const Statement *command) {
    bool of_key = command->kind == COMMAND_KEY;
    bool changed = false;
    if (of_key) TRY(tombstones_forget(transaction, command->name));
    if (of_key) TRY(apply(transaction, command, SETTING_VERSION, NULL, &changed));
    TRY(apply(transaction, command, of_key ? SETTING_KEY : SETTING_EXPIRY, NULL, &changed));
    return run_say(transaction->run, "Relation '%s' %s %s.", command->name,
                   changed ? "no longer has" : "has no",
                   of_key ? (changed ? "a key" : "key") : (changed ? "an expiry" : "expiry"));
}

Status write_setting(Transaction *transaction, const Statement *command, Error *err) {
    if (command->kind == COMMAND_STRICT) {
        TRY(command->off ? transaction_unset(transaction, NULL, SETTING_STRICT, NULL)
                         : transaction_set(transaction, NULL, &(Setting){.kind = SETTING_STRICT}));
        return say_strict(transaction->run, transaction->catalog);
    }
    const Relation *relation = catalog_find(transaction->catalog, command->name);
    if (relation == NULL) {
        Error unknown;
        not_found(transaction->catalog, "Relation", command->name, &unknown);
        return error_set(err, ENTAIL_NOT_FOUND, "%s%s", unknown.message,
                         command->off ? "" : " Its schema, or a fact, must come before this.");
    }
    if (command->off) return remove_setting(transaction, command);
    if (!relation->has_facts && relation->schema == NULL)
        return error_set(err, ENTAIL_VALIDATION,
                         "'%s' is a rule, and only stored rows have keys or expire. Declare this for a "
                         "relation that it reads.",
                         command->name);
    return (command->kind == COMMAND_KEY ? declare_key : declare_expiry)(transaction, command, err);
}
