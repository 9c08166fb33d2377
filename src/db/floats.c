#include "db/floats.h"

#include "eval/expr.h"

void floats_convert_rows(const Transaction *transaction, const char *name, uint32_t arity, const Rows *rows,
                         size_t first_column, bool inserts) {
    if (!catalog_is_strict(transaction->catalog)) return;
    const Relation *relation = catalog_find(transaction->catalog, name);
    if (relation == NULL || relation->schema == NULL || relation->arity != arity) return;
    const Column *columns = relation->schema->statement->columns;
    for (size_t i = 0; i < rows->count; i++) {
        Word *row = rows_at(rows, i) + first_column;
        bool is_settled = inserts;
        for (uint32_t j = 0; j < arity; j++) {
            if (columns[j].type != COLUMN_FLOAT || !value_is_int(row[j])) continue;
            if (!is_settled) {
                Tree stored = graph_facts(transaction->graph, &transaction->ledger->roots, relation);
                if (tree_find(&stored, row) != NULL) break;
                is_settled = true;
            }
            row[j] = value_of_float(number_as_float(row[j]));
        }
    }
}

const Statement *floats_convert_fact(Arena *arena, const Catalog *catalog, const Statement *schema,
                                     const Statement *fact) {
    if (!catalog_is_strict(catalog) || schema == NULL || schema->arity != fact->facts.arity) return fact;
    Statement *copy = arena_copy(arena, fact, sizeof *fact);
    Datum *values = arena_copy(arena, fact->facts.values, schema->arity * sizeof *values);
    if (copy == NULL || values == NULL) return NULL;
    for (uint32_t i = 0; i < schema->arity; i++)
        if (schema->columns[i].type == COLUMN_FLOAT && values[i].type == TYPE_INT)
            values[i] = datum_float((double)values[i].integer);
    copy->facts.values = values;
    return copy;
}
