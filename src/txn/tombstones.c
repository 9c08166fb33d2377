#include "txn/tombstones.h"

#include <stdio.h>

#include "base/scan.h"
#include "builtin/calendar.h"
#include "eval/expr.h"

#include "store/cursor.h"
#include "txn/writes.h"

typedef struct {
    char text[RELATION_NAME_BYTES_MAX + 2];
} HiddenName;

static HiddenName hidden_name(const char *name) {
    HiddenName hidden;
    (void)snprintf(hidden.text, sizeof hidden.text, "%s%c", name, HIDDEN_MARK);
    return hidden;
}

/* The digits without their leading zeros, or false if the value is not a text of digits. */
static bool read_digits(Datum datum, Bytes *digits) {
    if (datum.type != TYPE_STRING) return false;
    *digits = datum.text;
    while (digits->length > 1 && digits->data[0] == '0') take_bytes(digits, 1);
    return leading_digits(*digits) == digits->length;
}

int version_compare(Value a, Value b) {
    Datum left = value_datum(a);
    Datum right = value_datum(b);
    int order = 0;
    if (datum_is_number(left) && datum_is_number(right) && a != VALUE_NAN && b != VALUE_NAN)
        return datum_compare_numbers(left, right);
    if (left.type == TYPE_STRING && right.type == TYPE_STRING && compare_times(left.text, right.text, &order))
        return order;
    Bytes x, y;
    if (read_digits(left, &x) && read_digits(right, &y))
        return x.length != y.length ? (x.length < y.length ? -1 : 1) : bytes_compare(x, y);
    return value_compare(a, b);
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

static Status declare_hidden(Transaction *transaction, const char *name, uint32_t key_width, Error *err) {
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

static Status settle_relation(Transaction *transaction, const RemovedKeys *removed_keys, Error *err) {
    HiddenName name = hidden_name(removed_keys->name);
    uint32_t key_width =
        relation_setting(catalog_find(transaction->catalog, removed_keys->name), SETTING_KEY)->column_count;
    if (catalog_find(transaction->catalog, name.text) == NULL)
        TRY(declare_hidden(transaction, name.text, key_width, err));
    const Relation *relation = catalog_find(transaction->catalog, removed_keys->name);
    const Relation *hidden = catalog_find(transaction->catalog, name.text);
    int64_t now_ms = transaction_now_ms(transaction);

    StoredRelation rows;
    StoredRelation tombstones;
    TRY(stored_open(&rows, transaction->working, relation,
                    err)); /* Only read, so it need not be closed after a failure. */
    TRY(transaction_open(transaction, hidden, &tombstones, err));
    Status status = ENTAIL_OK;
    for (size_t i = 0; status == ENTAIL_OK && i < removed_keys->entries.count; i += key_width + 1) {
        const Word *entry = removed_keys->entries.items + i;
        Word row[ARITY_MAX];
        status = settle_key(&tombstones, entry, stored_find(&rows, entry, row), now_ms,
                            now_ms + (int64_t)keep_ms(relation));
    }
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

/* Whether that changes the key, whose values are in the order of their columns. */
static bool convert_key(const Relation *relation, Word *values) {
    const Setting *key = relation_setting(relation, SETTING_KEY);
    bool changed = false;
    for (uint32_t i = 0; i < key->column_count; i++) {
        if (!relation_has_float_column(relation, key->columns[i])) continue;
        uint32_t position = 0;
        for (uint32_t j = 0; j < key->column_count; j++) position += key->columns[j] < key->columns[i];
        changed |= values[position] != value_as_float(values[position]);
        values[position] = value_as_float(values[position]);
    }
    return changed;
}

/* The copies bind at once, as their originals did. Each is noted too, since a row may have its key. */
static Status store_copies(Transaction *transaction, const Relation *relation, const Rows *copies,
                           Error *err) {
    const Relation *hidden = catalog_find(transaction->catalog, hidden_name(relation->name).text);
    int64_t now_ms = transaction_now_ms(transaction);
    StoredRelation tombstones;
    TRY(transaction_open(transaction, hidden, &tombstones, err));
    size_t key_width = tombstones.key->column_count;
    Status status = ENTAIL_OK;
    for (size_t i = 0; status == ENTAIL_OK && i < copies->count; i++) {
        const Word *copy = rows_at(copies, i);
        int64_t until_ms = expiry_time(copy[key_width + 1]);
        if (until_ms <= now_ms) continue;
        status = settle_key(&tombstones, copy, false, now_ms, until_ms);
        if (status == ENTAIL_OK) status = tombstones_note(transaction, relation, copy, copy[key_width]);
    }
    stored_close(&tombstones);
    return status;
}

Status tombstones_convert_floats(Transaction *transaction, const Relation *relation, Error *err) {
    if (relation_setting(relation, SETTING_VERSION) == NULL) return ENTAIL_OK;
    size_t key_width = relation_setting(relation, SETTING_KEY)->column_count;
    Word copy[ARITY_MAX] = {0};
    const RemovedKeys *removed_keys = removed_keys_of(transaction, relation->name);
    for (size_t i = 0, end = removed_keys != NULL ? removed_keys->entries.count : 0; i < end;
         i += key_width + 1) {
        words_copy(copy, removed_keys->entries.items + i, key_width + 1);
        if (convert_key(relation, copy)) TRY(tombstones_note(transaction, relation, copy, copy[key_width]));
    }
    Tree tombstones = tombstones_of(transaction, relation);
    Rows copies FREED_BY(rows_free) = rows_make(transaction_memory(transaction), tombstones.layout.width);
    EACH_ROW(row, &tombstones) {
        words_copy(copy, row, tombstones.layout.width);
        if (convert_key(relation, copy)) TRY(rows_append(&copies, copy));
    }
    if (copies.count > 0) TRY(store_copies(transaction, relation, &copies, err));
    return ENTAIL_OK;
}
