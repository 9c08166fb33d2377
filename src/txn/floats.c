/* A `float` column holds floats: an int that is written to it is converted. */
#include "eval/expr.h"
#include "relation/stored.h"
#include "store/cursor.h"
#include "txn/writes.h"

void convert_floats(const Transaction *transaction, const Relation *relation, Rows *rows, bool inserts) {
    if (!relation_has_float_columns(relation)) return;
    Tree stored = transaction_rows(transaction, relation);
    for (size_t i = 0; i < rows->count; i++) {
        Word *row = rows_at(rows, i);
        if (!inserts && tree_find(&stored, row) != NULL) continue;
        for (uint32_t j = 0; j < relation->arity; j++)
            if (relation_has_float_column(relation, j)) row[j] = value_as_float(row[j]);
    }
}

static Status convert_row(StoredRelation *stored, const Relation *relation, const Word *row, bool exactly,
                          uint64_t *left) {
    Word converted[ARITY_MAX] = {0};
    Word key[ARITY_MAX];
    Word holder[ARITY_MAX];
    bool may_convert = true;
    for (uint32_t i = 0; i < relation->arity; i++) {
        Value value = relation_has_float_column(relation, i) ? value_as_float(row[i]) : row[i];
        may_convert &= !exactly || value == row[i] || values_match(MATCH_NUMERIC, value, row[i]);
        TRY(intern(stored->working->store->interner, value_datum(value), &converted[i], NULL));
    }
    if (stored->key != NULL) stored_key_of(stored, converted, key);
    if (stored->key != NULL && stored_find(stored, key, holder))
        may_convert &=
            words_equal(holder, row, relation->arity) || words_equal(holder, converted, relation->arity);
    *left += !may_convert;
    if (!may_convert) return ENTAIL_OK;
    TRY(stored_apply_row(stored, row, false, &(uint64_t){0}));
    return stored_apply_row(stored, converted, true, &(uint64_t){0});
}

static Status convert_listed(Transaction *transaction, const Relation *relation, const Rows *rows,
                             bool exactly, uint64_t *left, Error *err) {
    StoredRelation stored;
    TRY(transaction_open(transaction, relation, &stored, err));
    Status status = ENTAIL_OK;
    for (size_t i = 0; status == ENTAIL_OK && i < rows->count; i++)
        status = convert_row(&stored, relation, rows_at(rows, i), exactly, left);
    stored_close(&stored);
    return status;
}

Status transaction_convert_floats(Transaction *transaction, const Relation *relation, bool exactly,
                                  uint64_t *left, Error *err) {
    Tree stored = transaction_rows(transaction, relation);
    Rows rows FREED_BY(rows_free) = rows_make(transaction_memory(transaction), relation->arity);
    EACH_ROW(row, &stored)
        if (row_is_unconverted(relation, row)) TRY(rows_append(&rows, row));
    if (rows.count > 0) TRY(convert_listed(transaction, relation, &rows, exactly, left, err));
    return ENTAIL_OK;
}
