#include "model/rowset.h"

static void allocate(RowSet *set, size_t capacity) {
    size_t row_bytes = set->arity * sizeof(Cell);
    set->cells = region_copy(set->region, set->cells, set->count * row_bytes, capacity * row_bytes);
    set->slots = NEW(set->region, uint32_t, 2 * capacity);
    set->capacity = capacity;
}

RowSet *rowset_new(Region *region, uint32_t arity) {
    RowSet *set = NEW(region, RowSet, 1);
    *set = (RowSet){.region = region, .arity = arity};
    allocate(set, 8);
    return set;
}

static uint32_t *slot_of(const RowSet *set, const Cell *row) {
    uint64_t hash = 0;
    for (uint32_t i = 0; i < set->arity; i++) {
        hash = (hash + (uint64_t)row[i].integer + (row[i].type << 20)) * UINT64_C(0x9E3779B97F4A7C15);
        hash ^= hash >> 32;
    }
    for (;; hash++) {
        uint32_t *slot = &set->slots[hash & (2 * set->capacity - 1)];
        if (*slot == 0) return slot;
        const Cell *held = rowset_row(set, *slot - 1);
        uint32_t same = 0;
        while (same < set->arity && cell_identical(held[same], row[same])) same++;
        if (same == set->arity) return slot;
    }
}

size_t rowset_find(const RowSet *set, const Cell *row) {
    uint32_t number = *slot_of(set, row);
    return number == 0 ? NO_ROW : number - 1;
}

size_t rowset_add(RowSet *set, const Cell *row) {
    uint32_t *slot = slot_of(set, row);
    if (*slot != 0) return *slot - 1;
    if (set->count == set->capacity) {
        allocate(set, 2 * set->capacity);
        for (uint32_t i = 0; i < set->count; i++) *slot_of(set, rowset_row(set, i)) = i + 1;
        slot = slot_of(set, row);
    }
    for (uint32_t i = 0; i < set->arity; i++) set->cells[set->count * set->arity + i] = row[i];
    *slot = (uint32_t)set->count + 1;
    return set->count++;
}

void rowset_add_all(RowSet *set, const RowSet *more) {
    for (size_t i = 0; i < more->count; i++) rowset_add(set, rowset_row(more, i));
}

RowSet *rowset_copy(Region *region, const RowSet *set) {
    RowSet *copy = rowset_new(region, set->arity);
    rowset_add_all(copy, set);
    return copy;
}

RowSet *rowset_without(Region *region, const RowSet *set, const RowSet *unwanted) {
    RowSet *rest = rowset_new(region, set->arity);
    for (size_t i = 0; i < set->count; i++)
        if (rowset_find(unwanted, rowset_row(set, i)) == NO_ROW) rowset_add(rest, rowset_row(set, i));
    return rest;
}

RowSet *rowset_on_wire(Region *region, const RowSet *set) {
    RowSet *seen = rowset_new(region, set->arity);
    Cell *row = NEW(region, Cell, set->arity);
    for (size_t i = 0; i < set->count; i++) {
        for (uint32_t column = 0; column < set->arity; column++)
            row[column] = cell_on_wire(rowset_row(set, i)[column]);
        rowset_add(seen, row);
    }
    return seen;
}

bool rowset_equal(const RowSet *a, const RowSet *b) {
    if (a->count != b->count || (a->count > 0 && a->arity != b->arity)) return false;
    for (size_t i = 0; i < a->count; i++)
        if (rowset_find(b, rowset_row(a, i)) == NO_ROW) return false;
    return true;
}

void row_print(Text *out, const Cell *row, uint32_t arity) {
    text_add(out, "(");
    for (uint32_t i = 0; i < arity; i++) {
        if (i > 0) text_add(out, ", ");
        cell_print(out, row[i]);
    }
    text_add(out, ")");
}

void rowset_print(Text *out, const RowSet *set) {
    if (set->count == 0) text_add(out, "no rows");
    for (size_t i = 0; i < set->count; i++) {
        if (i > 0) text_add(out, " ");
        row_print(out, rowset_row(set, i), set->arity);
    }
}
