#include "model/table.h"

static void allocate(Table *table, size_t capacity) {
    size_t row_bytes = table->arity * sizeof(Cell);
    table->cells = region_copy(table->region, table->cells, table->count * row_bytes, capacity * row_bytes);
    table->slots = NEW(table->region, uint32_t, 2 * capacity);
    table->capacity = capacity;
}

Table *table_new(Region *region, uint32_t arity) {
    Table *table = NEW(region, Table, 1);
    *table = (Table){.region = region, .arity = arity};
    allocate(table, 8);
    return table;
}

static uint32_t *slot_of(const Table *table, const Cell *row) {
    uint64_t hash = 0;
    for (uint32_t i = 0; i < table->arity; i++) {
        hash = (hash + (uint64_t)row[i].integer + (row[i].type << 20)) * UINT64_C(0x9E3779B97F4A7C15);
        hash ^= hash >> 32;
    }
    for (;; hash++) {
        uint32_t *slot = &table->slots[hash & (2 * table->capacity - 1)];
        if (*slot == 0) return slot;
        const Cell *held = table_row(table, *slot - 1);
        uint32_t same = 0;
        while (same < table->arity && cell_identical(held[same], row[same])) same++;
        if (same == table->arity) return slot;
    }
}

size_t table_find(const Table *table, const Cell *row) {
    uint32_t number = *slot_of(table, row);
    return number == 0 ? NO_ROW : number - 1;
}

size_t table_add(Table *table, const Cell *row) {
    uint32_t *slot = slot_of(table, row);
    if (*slot != 0) return *slot - 1;
    if (table->count == table->capacity) {
        allocate(table, 2 * table->capacity);
        for (uint32_t i = 0; i < table->count; i++) *slot_of(table, table_row(table, i)) = i + 1;
        slot = slot_of(table, row);
    }
    for (uint32_t i = 0; i < table->arity; i++) table->cells[table->count * table->arity + i] = row[i];
    *slot = (uint32_t)table->count + 1;
    return table->count++;
}

void table_add_all(Table *table, const Table *more) {
    for (size_t i = 0; i < more->count; i++) table_add(table, table_row(more, i));
}

Table *table_copy(Region *region, const Table *table) {
    Table *copy = table_new(region, table->arity);
    table_add_all(copy, table);
    return copy;
}

Table *table_without(Region *region, const Table *table, const Table *unwanted) {
    Table *rest = table_new(region, table->arity);
    for (size_t i = 0; i < table->count; i++)
        if (table_find(unwanted, table_row(table, i)) == NO_ROW) table_add(rest, table_row(table, i));
    return rest;
}

Table *table_on_wire(Region *region, const Table *table) {
    Table *seen = table_new(region, table->arity);
    Cell *row = NEW(region, Cell, table->arity);
    for (size_t i = 0; i < table->count; i++) {
        for (uint32_t column = 0; column < table->arity; column++)
            row[column] = cell_on_wire(table_row(table, i)[column]);
        table_add(seen, row);
    }
    return seen;
}

bool table_equal(const Table *a, const Table *b) {
    if (a->count != b->count || (a->count > 0 && a->arity != b->arity)) return false;
    for (size_t i = 0; i < a->count; i++)
        if (table_find(b, table_row(a, i)) == NO_ROW) return false;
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

void table_print(Text *out, const Table *table) {
    if (table->count == 0) text_add(out, "no rows");
    for (size_t i = 0; i < table->count; i++) {
        if (i > 0) text_add(out, " ");
        row_print(out, table_row(table, i), table->arity);
    }
}
