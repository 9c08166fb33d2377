#include "db/floats.h"

#include "db/orders.h"
#include "eval/expr.h"
#include "store/cursor.h"

void floats_convert_rows(const Transaction *transaction, const char *name, uint32_t arity, const Rows *rows,
                         size_t first_column, bool inserts) {
    const Relation *relation = catalog_find(transaction->catalog, name);
    if (relation == NULL || relation->schema == NULL || relation->arity != arity) return;
    const Column *columns = relation->schema->statement->columns;
    bool has_floats = false;
    for (uint32_t i = 0; i < arity; i++) has_floats |= columns[i].type == COLUMN_FLOAT;
    for (size_t i = 0; has_floats && i < rows->count; i++) {
        Word *row = rows_at(rows, i) + first_column;
        bool is_settled = inserts;
        for (uint32_t j = 0; j < arity; j++) {
            if (columns[j].type != COLUMN_FLOAT || !value_is_int(row[j])) continue;
            if (!is_settled) {
                Tree stored = graph_facts(transaction->graph, &transaction->ledger->roots, relation);
                if (tree_find(&stored, row) != NULL) break;
                is_settled = true;
            }
            row[j] = value_as_float(row[j]);
        }
    }
}

const Statement *floats_convert_fact(Arena *arena, const Statement *schema, const Statement *fact) {
    if (schema == NULL || schema->arity != fact->facts.arity) return fact;
    Statement *copy = arena_copy(arena, fact, sizeof *fact);
    Datum *values = arena_copy(arena, fact->facts.values, schema->arity * sizeof *values);
    if (copy == NULL || values == NULL) return NULL;
    for (uint32_t i = 0; i < schema->arity; i++)
        if (schema->columns[i].type == COLUMN_FLOAT && values[i].type == TYPE_INT)
            values[i] = datum_float((double)values[i].integer);
    copy->facts.values = values;
    return copy;
}

static bool is_float_column(const Relation *relation, uint32_t column) {
    return relation->schema != NULL && relation->schema->statement->columns[column].type == COLUMN_FLOAT;
}

bool floats_row_is_unconverted(const Relation *relation, const Word *row) {
    for (uint32_t i = 0; i < relation->arity; i++) {
        bool is_vector = (row[i] & ~VALUE_ADDRESS_MASK) == VALUE_TAG_VECTOR;
        if (row[i] == value_of_float(-0.0) || (is_vector && datum_has_negative_zero(value_datum(row[i]))))
            return true;
        if (value_is_int(row[i]) && is_float_column(relation, i)) return true;
    }
    return false;
}

static Status convert_row(Orders *orders, const Relation *relation, const Word *row, bool exactly,
                          uint64_t *left) {
    Word converted[ARITY_MAX];
    Word key[ARITY_MAX];
    Word holder[ARITY_MAX];
    bool may_convert = true;
    for (uint32_t i = 0; i < relation->arity; i++) {
        Value value = is_float_column(relation, i) ? value_as_float(row[i]) : row[i];
        may_convert &= !exactly || value == row[i] || values_match(MATCH_NUMERIC, value, row[i]);
        TRY(intern(orders->ledger->store->interner, value_datum(value), &converted[i], NULL));
    }
    if (orders->key != NULL) orders_key_of(orders, converted, key);
    if (orders->key != NULL && orders_find(orders, key, holder))
        may_convert &=
            words_equal(holder, row, relation->arity) || words_equal(holder, converted, relation->arity);
    *left += !may_convert;
    if (!may_convert) return ENTAIL_OK;
    TRY(orders_erase(orders, row, &(uint64_t){0}));
    return orders_insert(orders, converted, &(uint64_t){0});
}

static Status convert_listed(Transaction *transaction, const Relation *relation, const Rows *rows,
                             bool exactly, uint64_t *left) {
    Root stored;
    Orders orders;
    TRY(transaction_open_table(transaction, relation->name, relation->arity, &stored));
    TRY(orders_open(&orders, transaction->ledger, relation, &stored));
    Status status = ENTAIL_OK;
    for (size_t i = 0; status == ENTAIL_OK && i < rows->count; i++)
        status = convert_row(&orders, relation, rows_at(rows, i), exactly, left);
    orders_close(&orders);
    ledger_close_table(transaction->ledger, &stored);
    return status;
}

Status floats_convert_stored(Transaction *transaction, const Relation *relation, bool exactly,
                             uint64_t *left) {
    Tree stored = graph_facts(transaction->graph, &transaction->ledger->roots, relation);
    Rows rows = rows_make(&transaction->run->db->memory, relation->arity);
    Status status = ENTAIL_OK;
    Cursor cursor;
    for (const Word *row = cursor_first(&cursor, &stored); status == ENTAIL_OK && row != NULL;
         row = cursor_next(&cursor))
        if (floats_row_is_unconverted(relation, row)) status = rows_append(&rows, row);
    if (status == ENTAIL_OK && rows.count > 0)
        status = convert_listed(transaction, relation, &rows, exactly, left);
    rows_free(&rows);
    return status;
}
