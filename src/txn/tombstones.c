#include "txn/tombstones.h"

#include <math.h>
#include <stdio.h>

#include "eval/expr.h"
#include "lang/types.h"
#include "store/cursor.h"
#include "txn/version_order.h"
#include "txn/writes.h"

typedef struct {
    char text[RELATION_NAME_BYTES_MAX + 2];
} HiddenName;

static HiddenName hidden_name(const char *name) {
    HiddenName hidden;
    (void)snprintf(hidden.text, sizeof hidden.text, "%s%c", name, HIDDEN_MARK);
    return hidden;
}

Tree tombstones_of(const Transaction *transaction, const Relation *relation) {
    const Relation *hidden = catalog_find(transaction->catalog, hidden_name(relation->name).text);
    return hidden != NULL ? transaction_rows(transaction, hidden) : (Tree){0};
}

bool tombstone_find(const Tree *tombstones, const Word *key, int64_t now_ms, Value *version) {
    if (tombstones->count == 0) return false;
    size_t key_width = tombstones->layout.width - TOMBSTONE_EXTRA_COLUMNS;
    const Word *found = tree_first_with(tombstones, key, key_width);
    if (found != NULL) *version = found[key_width];
    return found != NULL && expiry_time(found[key_width + 1]) > now_ms;
}

static RemovedKeys *removed_keys_of(const Transaction *transaction, const char *name) {
    for (size_t i = transaction->removed_keys.count; i-- > 0;)
        if (strcmp(transaction->removed_keys.items[i].name, name) == 0)
            return &transaction->removed_keys.items[i];
    return NULL;
}

static uint64_t keep_ms(const Relation *relation) {
    const Setting *version = relation_setting(relation, SETTING_VERSION);
    return version->number_count > 0 ? version->numbers[0] : TOMBSTONE_KEEP_MS;
}

Status tombstones_note(Transaction *transaction, const Relation *relation, const Word *key, Value version) {
    Arena *arena = transaction->arena;
    uint32_t key_width = relation_setting(relation, SETTING_KEY)->column_count;
    if (key_width + TOMBSTONE_EXTRA_COLUMNS > ARITY_MAX)
        return ENTAIL_OK; /* No such key can be declared any more. */
    if (removed_keys_of(transaction, relation->name) == NULL) {
        RemovedKeys first = {.name = arena_text(arena, bytes_of(relation->name))};
        TRY_ALLOC(first.name && ARENA_PUSH(arena, transaction->removed_keys, first));
    }
    RemovedKeys *removed_keys = removed_keys_of(transaction, relation->name);
    for (uint32_t i = 0; i <= key_width; i++)
        TRY_ALLOC(ARENA_PUSH(arena, removed_keys->entries, i < key_width ? key[i] : version));
    return ENTAIL_OK;
}

Status tombstones_forget(Transaction *transaction, const char *name) {
    HiddenName hidden = hidden_name(name);
    RemovedKeys *removed_keys = removed_keys_of(transaction, name);
    if (removed_keys != NULL) removed_keys->entries.count = 0;
    return catalog_find(transaction->catalog, hidden.text) != NULL
               ? transaction_drop(transaction, hidden.text)
               : ENTAIL_OK;
}

Status declare_hidden(Transaction *transaction, const char *name, uint32_t key_width, Error *err) {
    uint32_t columns[ARITY_MAX];
    Relation *hidden = NULL;
    TRY(transaction_edit(transaction, name, &hidden));
    hidden->arity = key_width + TOMBSTONE_EXTRA_COLUMNS;
    hidden->has_facts = true;
    for (uint32_t i = 0; i < hidden->arity; i++) columns[i] = i;
    bool changed = false;
    TRY(transaction_set(transaction, name,
                        &(Setting){SETTING_KEY, .columns = columns, .column_count = key_width}, false,
                        &changed, err));
    return transaction_set(transaction, name,
                           &(Setting){SETTING_EXPIRY, .columns = &columns[key_width + 1], .column_count = 1},
                           false, &changed, err);
}

/* `entry` is a key and a version. */
static Status settle_key(StoredRelation *tombstones, const Word *entry, bool is_alive, int64_t now_ms,
                         int64_t until_ms) {
    size_t key_width = tombstones->key->column_count;
    Word row[ARITY_MAX];
    Word former[ARITY_MAX];
    if (stored_find(tombstones, entry, former)) {
        bool outranks = version_compare(former[key_width], entry[key_width]) >= 0 &&
                        expiry_time(former[key_width + 1]) > now_ms;
        if (!is_alive && outranks) return ENTAIL_OK;
        TRY(stored_apply_row(tombstones, former, false, &(uint64_t){0}));
    }
    if (is_alive || until_ms <= now_ms) return ENTAIL_OK;
    words_copy(row, entry, key_width + 1);
    row[key_width + 1] = value_of_small_int(until_ms);
    return stored_apply_row(tombstones, row, true, &(uint64_t){0});
}

/* The schema's columns for a tombstone's key and version, or none if there is no schema. */
typedef struct {
    const Column *columns[ARITY_MAX];
    uint32_t key_width;
    bool has_schema;
} Shape;

static Shape shape_of(const Relation *relation) {
    const Setting *key = relation_setting(relation, SETTING_KEY);
    Shape shape = {.key_width = key->column_count, .has_schema = relation->schema != NULL};
    if (!shape.has_schema) return shape;
    const Column *columns = relation->schema->statement->columns;
    for (uint32_t i = 0; i < key->column_count; i++) {
        uint32_t position = 0;
        for (uint32_t j = 0; j < key->column_count; j++) position += key->columns[j] < key->columns[i];
        shape.columns[position] = &columns[key->columns[i]];
    }
    shape.columns[shape.key_width] = &columns[relation_setting(relation, SETTING_VERSION)->columns[0]];
    return shape;
}

/* The first column whose values cannot be compared with the entry's, or NULL. */
static const Column *find_misfit(const Shape *shape, const Word *entry) {
    for (uint32_t i = 0; shape->has_schema && i <= shape->key_width; i++) {
        TypeSet type =
            value_is_number(entry[i]) ? TYPES_NUMERIC : (TypeSet)(1U << value_datum(entry[i]).type);
        if (entry[i] != VALUE_NULL && (type & column_types(shape->columns[i])) == 0) return shape->columns[i];
    }
    return NULL;
}

/* Gives the numbers of a key and its version their columns' types, as a row would have them. */
static Status convert_key(Transaction *transaction, const Shape *shape, Word *key) {
    for (uint32_t i = 0; shape->has_schema && i <= shape->key_width; i++) {
        ColumnType type = shape->columns[i]->type;
        TRY(convert_number(transaction, type, &key[i]));
        if ((type != COLUMN_INT && type != COLUMN_TIMESTAMP) || !value_is_float(key[i])) continue;
        double real = value_float(key[i]);
        if (real == trunc(real) && real >= -0x1p63 && real < 0x1p63)
            TRY(intern(transaction->working->store->interner, datum_int((int64_t)real), &key[i], NULL));
    }
    return ENTAIL_OK;
}

/* Makes the hidden relation if it is missing. Its owner then counts as having had facts. */
static Status ensure_hidden(Transaction *transaction, const char *owner, Error *err) {
    HiddenName name = hidden_name(owner);
    if (catalog_find(transaction->catalog, name.text) != NULL) return ENTAIL_OK;
    const Relation *relation = catalog_find(transaction->catalog, owner);
    uint32_t key_width = relation_setting(relation, SETTING_KEY)->column_count;
    if (!relation->has_facts) {
        Relation *edited = NULL;
        TRY(transaction_edit(transaction, owner, &edited));
        edited->has_facts = true;
    }
    return declare_hidden(transaction, name.text, key_width, err);
}

/* A key may have been noted under an earlier schema, so it is settled as it was and as it would now be. */
static Status settle_entry(Transaction *transaction, const Shape *shape, const StoredRelation *rows,
                           StoredRelation *tombstones, const Word *entry, int64_t now_ms) {
    if (find_misfit(shape, entry) != NULL) return ENTAIL_OK;
    int64_t until_ms = now_ms + (int64_t)keep_ms(rows->relation);
    Word converted[ARITY_MAX], row[ARITY_MAX];
    words_copy(converted, entry, shape->key_width + 1);
    TRY(convert_key(transaction, shape, converted));
    TRY(settle_key(tombstones, entry, stored_find(rows, entry, row), now_ms, until_ms));
    if (words_equal(converted, entry, shape->key_width + 1)) return ENTAIL_OK;
    return settle_key(tombstones, converted, stored_find(rows, converted, row), now_ms, until_ms);
}

static Status settle_relation(Transaction *transaction, const RemovedKeys *removed_keys, Error *err) {
    TRY(ensure_hidden(transaction, removed_keys->name, err));
    const Relation *relation = catalog_find(transaction->catalog, removed_keys->name);
    const Relation *hidden = catalog_find(transaction->catalog, hidden_name(removed_keys->name).text);
    int64_t now_ms = transaction_now_ms(transaction);
    Shape shape = shape_of(relation);

    StoredRelation rows; /* Only read, so it need not be closed after a failure. */
    StoredRelation tombstones;
    TRY(stored_open(&rows, transaction->working, relation, err));
    TRY(transaction_open(transaction, hidden, &tombstones, err));
    Status status = ENTAIL_OK;
    for (size_t i = 0; status == ENTAIL_OK && i < removed_keys->entries.count; i += shape.key_width + 1)
        status =
            settle_entry(transaction, &shape, &rows, &tombstones, removed_keys->entries.items + i, now_ms);
    stored_close(&tombstones);
    stored_close(&rows);
    transaction_expect_expiry(transaction, relation_next_expiry(transaction->working, hidden));
    return status;
}

Status tombstones_settle(Transaction *transaction, Error *err) {
    for (size_t i = 0; i < transaction->removed_keys.count; i++)
        if (transaction->removed_keys.items[i].entries.count > 0)
            TRY(settle_relation(transaction, &transaction->removed_keys.items[i], err));
    return ENTAIL_OK;
}

/* They bind at once. Each is noted too, since a row may have its key. */
static Status store_now(Transaction *transaction, const Relation *relation, const Rows *rows, Error *err) {
    const Relation *hidden = catalog_find(transaction->catalog, hidden_name(relation->name).text);
    int64_t now_ms = transaction_now_ms(transaction);
    StoredRelation tombstones;
    TRY(transaction_open(transaction, hidden, &tombstones, err));
    size_t key_width = tombstones.key->column_count;
    Status status = ENTAIL_OK;
    for (size_t i = 0; status == ENTAIL_OK && i < rows->count; i++) {
        const Word *row = rows_at(rows, i);
        int64_t until_ms = expiry_time(row[key_width + 1]);
        if (until_ms <= now_ms) continue;
        status = settle_key(&tombstones, row, false, now_ms, until_ms);
        if (status == ENTAIL_OK) status = tombstones_note(transaction, relation, row, row[key_width]);
    }
    stored_close(&tombstones);
    return status;
}

Status tombstones_restore(Transaction *transaction, const char *hidden, Rows *rows, Error *err) {
    const Relation *relation = NULL;
    if (rows->count == 0) return ENTAIL_OK;
    TRY(check_tombstones(transaction->catalog, hidden, (uint32_t)rows->width, &relation, err));
    const char *name = arena_text(transaction->arena, bytes_of(relation->name));
    TRY_ALLOC(name);
    Shape shape = shape_of(relation);
    for (size_t i = 0; i < rows->count; i++) {
        Word *row = rows_at(rows, i);
        const Column *misfit = find_misfit(&shape, row);
        if (misfit != NULL)
            return error_set(err, ENTAIL_VALIDATION, "Tombstone %zu does not fit '%s': column '%s' takes %s",
                             i + 1, name, misfit->name, misfit->full_text);
        if (!value_is_small_int(row[rows->width - 1]) || expiry_fault(row[rows->width - 1]) != NULL)
            return error_set(
                err, ENTAIL_VALIDATION,
                "Tombstone %zu of '%s' must end in the time until which it is kept, as an int of "
                "milliseconds since 1970",
                i + 1, name);
        TRY(convert_key(transaction, &shape, row));
    }
    TRY(ensure_hidden(transaction, name, err));
    return store_now(transaction, catalog_find(transaction->catalog, name), rows, err);
}

Status tombstones_follow_schema(Transaction *transaction, const Relation *relation, Error *err) {
    Tree tombstones = tombstones_of(transaction, relation);
    if (tombstones.count == 0) return ENTAIL_OK;
    Shape shape = shape_of(relation);
    Word copy[ARITY_MAX] = {0};
    Rows copies FREED_BY(rows_free) = rows_make(transaction_memory(transaction), tombstones.layout.width);
    EACH_ROW(row, &tombstones) {
        words_copy(copy, row, copies.width);
        TRY(convert_key(transaction, &shape, copy));
        /* Even if it is unchanged, since a converted row may now have its key. */
        TRY(rows_append(&copies, copy));
    }
    return store_now(transaction, relation, &copies, err);
}

static bool is_in_force(const Tree *tombstones, const Word *row, int64_t now_ms) {
    return expiry_time(row[tombstones->layout.width - 1]) > now_ms;
}

Status tombstones_check_schema(const Transaction *transaction, const Relation *relation, Error *err) {
    Tree tombstones = tombstones_of(transaction, relation);
    if (tombstones.count == 0) return ENTAIL_OK;
    Shape shape = shape_of(relation);
    int64_t now_ms = transaction_now_ms(transaction);
    StoredRelation rows; /* Only read, so it need not be closed. */
    Word successor[ARITY_MAX];
    TRY(stored_open(&rows, transaction->working, relation, err));
    EACH_ROW(row, &tombstones) {
        const Column *misfit = is_in_force(&tombstones, row, now_ms) ? find_misfit(&shape, row) : NULL;
        if (misfit != NULL && !stored_find(&rows, row, successor))
            return error_set(
                err, ENTAIL_CONFLICT,
                "The tombstones of '%s' do not fit its new schema, in which column '%s' takes %s, "
                "so they could not tell late events from new ones. To forget them, put .key %s off "
                "before the schema, and the key after it",
                relation->name, misfit->name, misfit->full_text, relation->name);
    }
    return ENTAIL_OK;
}

bool tombstones_exist(const Transaction *transaction, const Relation *relation) {
    Tree tombstones = tombstones_of(transaction, relation);
    if (tombstones.count == 0) return false;
    int64_t now_ms = transaction_now_ms(transaction);
    EACH_ROW(row, &tombstones)
        if (is_in_force(&tombstones, row, now_ms)) return true;
    return false;
}
