/* A `decimal` column holds decimals, and no two rows or keys differ only in their scales. So a row that is
 * written first takes the scales of its like, and is then told from others by its words, as any row is. */
#include "eval/scan.h"
#include "txn/tombstones.h"
#include "txn/writes.h"

/* The columns that make two rows alike, in the order of the trees that start with them. */
typedef struct {
    uint8_t columns[ARITY_MAX];
    uint32_t count;
} Likeness;

static void take_scales(const Likeness *likeness, const Word *like, Word *row) {
    for (uint32_t i = 0; i < likeness->count; i++) row[likeness->columns[i]] = like[i];
}

static void match_stored(const Likeness *likeness, const Tree *tree, Rows *rows) {
    Ranges ranges[ARITY_MAX];
    Word key[ARITY_MAX];
    for (size_t i = 0; tree->count > 0 && i < rows->count; i++) {
        Word *row = rows_at(rows, i);
        for (uint32_t j = 0; j < likeness->count; j++)
            ranges_of_scales(row[likeness->columns[j]], &ranges[j]);
        const Word *like =
            scan_first(&(Scan){.tree = tree, .ranges = ranges, .key = key, .length = likeness->count});
        if (like != NULL) take_scales(likeness, like, row);
    }
}

static bool mixes_scales(const Likeness *likeness, const Rows *rows) {
    for (uint32_t j = 0; j < likeness->count; j++) {
        uint64_t scales = 0;
        for (size_t i = 0; i < rows->count; i++) {
            Value value = rows_at(rows, i)[likeness->columns[j]];
            if (value_is_decimal(value)) scales |= UINT64_C(1) << (value & VALUE_SCALE_MASK);
        }
        if (__builtin_popcountll(scales) > 1) return true;
    }
    return false;
}

static Status match_earlier(const Likeness *likeness, Rows *rows) {
    if (!mixes_scales(likeness, rows)) return ENTAIL_OK;
    Rows values FREED_BY(rows_free) = rows_make(rows->memory, likeness->count + 1);
    TRY_ALLOC(rows_reserve(&values, rows->count));
    for (; values.count < rows->count; values.count++) {
        Word *entry = rows_at(&values, values.count);
        for (uint32_t j = 0; j < likeness->count; j++)
            entry[j] = value_trim(rows_at(rows, values.count)[likeness->columns[j]]);
        entry[likeness->count] = values.count;
    }
    TRY(rows_sort(&values, values.width));
    for (size_t i = 1; i < values.count; i++) {
        const Word *entry = rows_at(&values, i);
        const Word *before = rows_at(&values, i - 1);
        for (uint32_t j = 0; j < likeness->count && words_equal(entry, before, likeness->count); j++)
            rows_at(rows, entry[likeness->count])[likeness->columns[j]] =
                rows_at(rows, before[likeness->count])[likeness->columns[j]];
    }
    return ENTAIL_OK;
}

static Status match_keys(Transaction *transaction, const Relation *relation, const Setting *key, Rows *rows) {
    Likeness likeness = {.count = key->column_count};
    bool has_decimal = false;
    Tree by_key = stored_by_key(transaction->working, relation, likeness.columns);
    Tree tombstones = tombstones_of(transaction, relation);
    for (uint32_t i = 0; i < likeness.count; i++)
        has_decimal |= relation_column_type(relation, likeness.columns[i]) == COLUMN_DECIMAL;
    if (!has_decimal) return ENTAIL_OK;
    TRY(match_earlier(&likeness, rows));
    match_stored(&likeness, &tombstones, rows);
    match_stored(&likeness, &by_key, rows);
    return ENTAIL_OK;
}

Status find_equal_keys(Transaction *transaction, const Relation *relation, Rows *shown, size_t most,
                       uint64_t *count) {
    Likeness likeness = {.count = relation_setting(relation, SETTING_KEY)->column_count};
    Tree stored = transaction_rows(transaction, relation);
    Rows rows FREED_BY(rows_free) = rows_make(transaction_memory(transaction), relation->arity);
    stored_by_key(transaction->working, relation, likeness.columns);
    EACH_ROW(row, &stored) TRY(rows_append(&rows, row));
    TRY(match_earlier(&likeness, &rows));
    size_t next = 0;
    EACH_ROW(row, &stored) {
        if (words_equal(row, rows_at(&rows, next++), rows.width)) continue;
        ++*count;
        if (shown->count < most) TRY(rows_append(shown, row));
    }
    return ENTAIL_OK;
}

Status match_scales(Transaction *transaction, const Relation *relation, Rows *rows) {
    const Setting *key = relation_setting(relation, SETTING_KEY);
    Likeness likeness = {.count = relation->arity};
    Tree stored = transaction_rows(transaction, relation);
    for (uint32_t i = 0; i < likeness.count; i++) likeness.columns[i] = (uint8_t)i;
    TRY(match_earlier(&likeness, rows));
    match_stored(&likeness, &stored, rows);
    return key != NULL ? match_keys(transaction, relation, key, rows) : ENTAIL_OK;
}
