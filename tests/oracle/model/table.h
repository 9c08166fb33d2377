/* A set of rows, in the order of their arrival. It only grows; whoever wants fewer rows makes another. */
#pragma once

#include "model/cell.h"

typedef struct {
    Region *region;
    uint32_t arity;
    size_t count, capacity;
    Cell *cells;
    uint32_t *slots; /* A hash index of twice the capacity: row numbers from 1, or 0 where free. */
} Table;

#define NO_ROW SIZE_MAX

Table *table_new(Region *region, uint32_t arity);
Table *table_copy(Region *region, const Table *table);
/* The rows of `table` that are not in `unwanted`, which has the same arity. */
Table *table_without(Region *region, const Table *table, const Table *unwanted);
Table *table_on_wire(Region *region, const Table *table);

/* It stays valid while the table grows. */
static inline const Cell *table_row(const Table *table, size_t index) {
    return table->cells + index * table->arity;
}
size_t table_find(const Table *table, const Cell *row);
/* Gives the row's number, new or not. */
size_t table_add(Table *table, const Cell *row);
void table_add_all(Table *table, const Table *more);
/* Empty tables are equal, whatever their arity. */
bool table_equal(const Table *a, const Table *b);

void row_print(Text *out, const Cell *row, uint32_t arity);
void table_print(Text *out, const Table *table);
