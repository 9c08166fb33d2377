/* A set of rows, in the order of their arrival. It only grows; whoever wants fewer rows makes another. */
#pragma once

#include "model/cell.h"

typedef struct {
    Region *region;
    uint32_t arity;
    size_t count, capacity;
    size_t left_out;          /* Of a page: the rows of its query that are not on it. */
    uint64_t decimal_columns; /* Of an answer: a bit for each column that may hold decimals. */
    Cell *cells;
    uint32_t *slots; /* A hash index of twice the capacity: row numbers from 1, or 0 where free. */
} RowSet;

#define NO_ROW SIZE_MAX

RowSet *rowset_new(Region *region, uint32_t arity);
RowSet *rowset_copy(Region *region, const RowSet *set);
/* The rows of `set` that are not in `unwanted`, which has the same arity. */
RowSet *rowset_without(Region *region, const RowSet *set, const RowSet *unwanted);
RowSet *rowset_on_wire(Region *region, const RowSet *set);

/* It stays valid while the set grows. */
static inline const Cell *rowset_row(const RowSet *set, size_t index) {
    return set->cells + index * set->arity;
}
size_t rowset_find(const RowSet *set, const Cell *row);
/* Gives the row's number, new or not. */
size_t rowset_add(RowSet *set, const Cell *row);
void rowset_add_all(RowSet *set, const RowSet *more);
/* Empty sets are equal, whatever their arity. */
bool rowset_equal(const RowSet *a, const RowSet *b);

void row_print(Text *out, const Cell *row, uint32_t arity);
void rowset_print(Text *out, const RowSet *set);
