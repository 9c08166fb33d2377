/* A `float` column holds floats and a `decimal` column decimals: another number that is written to one is
 * converted. */
#include "eval/expr.h"
#include "lang/types.h"
#include "relation/stored.h"
#include "store/cursor.h"
#include "txn/writes.h"

Status convert_number(const Transaction *transaction, ColumnType type, Value *value) {
    if (!value_needs_converting(type, *value)) return ENTAIL_OK;
    return intern(transaction->working->store->interner, column_convert(type, value_datum(*value)), value,
                  NULL);
}

Status convert_numbers(Transaction *transaction, const Relation *relation, Rows *rows, bool inserts) {
    bool has_decimals = relation_has_columns_of(relation, COLUMN_DECIMAL);
    if (!has_decimals && !relation_has_columns_of(relation, COLUMN_FLOAT)) return ENTAIL_OK;
    Tree stored = transaction_rows(transaction, relation);
    for (size_t i = 0; i < rows->count; i++) {
        Word *row = rows_at(rows, i);
        if (!inserts && tree_find(&stored, row) != NULL) continue;
        for (uint32_t j = 0; j < relation->arity; j++)
            TRY(convert_number(transaction, relation_column_type(relation, j), &row[j]));
    }
    return has_decimals ? match_scales(transaction, relation, rows) : ENTAIL_OK;
}

Status datum_for_column(const Statement *schema, size_t row, uint32_t column, Datum *value, Error *err) {
    if (schema == NULL || schema->columns[column].type != COLUMN_DECIMAL)
        return datum_is_long_whole(*value)
                   ? error_set(err, ENTAIL_VALIDATION, "%.64s: " LONG_WHOLE_MESSAGE, value->digits)
                   : ENTAIL_OK;
    *value = column_convert(COLUMN_DECIMAL, *value);
    return value->type == TYPE_FLOAT ? schema_check_value(schema, row, column, *value, err) : ENTAIL_OK;
}

static Status replace_row(StoredRelation *stored, const Word *row, const Word *converted, bool exactly,
                          uint64_t *left) {
    const Relation *relation = stored->relation;
    Word key[ARITY_MAX];
    Word holder[ARITY_MAX];
    bool may_convert = true;
    for (uint32_t i = 0; i < relation->arity; i++)
        may_convert &=
            !exactly || converted[i] == row[i] || values_match(MATCH_NUMERIC, converted[i], row[i]);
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
    Rows converted FREED_BY(rows_free) = rows_make(rows->memory, rows->width);
    for (size_t i = 0; i < rows->count; i++) {
        TRY(rows_append(&converted, rows_at(rows, i)));
        /* Interning also takes the sign off a -0.0, which stored data may have in any column or vector. */
        for (uint32_t j = 0; j < relation->arity; j++) {
            Datum value = column_convert(relation_column_type(relation, j), value_datum(rows_at(rows, i)[j]));
            TRY(intern(transaction->working->store->interner, value, &rows_at(&converted, i)[j], NULL));
        }
    }
    if (relation_has_columns_of(relation, COLUMN_DECIMAL))
        TRY(match_scales(transaction, relation, &converted));
    StoredRelation stored;
    TRY(transaction_open(transaction, relation, &stored, err));
    Status status = ENTAIL_OK;
    for (size_t i = 0; status == ENTAIL_OK && i < rows->count; i++)
        status = replace_row(&stored, rows_at(rows, i), rows_at(&converted, i), exactly, left);
    stored_close(&stored);
    return status;
}

Status transaction_convert_numbers(Transaction *transaction, const Relation *relation, bool exactly,
                                   uint64_t *left, Error *err) {
    Tree stored = transaction_rows(transaction, relation);
    Rows rows FREED_BY(rows_free) = rows_make(transaction_memory(transaction), relation->arity);
    EACH_ROW(row, &stored)
        if (row_is_unconverted(relation, row)) TRY(rows_append(&rows, row));
    if (rows.count > 0) TRY(convert_listed(transaction, relation, &rows, exactly, left, err));
    return ENTAIL_OK;
}
