#include "model/scales.h"

#include "model/versions.h"

static bool sorts_after(const Cell *a, const Cell *b, uint32_t arity) {
    int order = 0;
    for (uint32_t i = 0; order == 0 && i < arity; i++) order = cell_order(a[i], b[i]);
    return order > 0;
}

RowSet *scales_merge(Region *region, const RowSet *rows, const Types *columns) {
    RowSet *values = rowset_new(region, rows->arity), *merged = rowset_new(region, rows->arity);
    const Cell **kept = NEW(region, const Cell *, rows->count);
    Cell *value = NEW(region, Cell, rows->arity);
    for (size_t i = 0; i < rows->count; i++) {
        const Cell *row = rowset_row(rows, i);
        for (uint32_t j = 0; j < rows->arity; j++)
            value[j] = columns[j] & MAY_DECIMAL ? cell_trimmed(cell_as_decimal(row[j])) : row[j];
        const Cell **held = &kept[rowset_add(values, value)];
        if (*held == NULL || sorts_after(row, *held, rows->arity)) *held = row;
    }
    for (size_t i = 0; i < values->count; i++) rowset_add(merged, kept[i]);
    return merged;
}

static void adopt_key(const Relation *relation, const Cell *like, Cell *row) {
    for (uint32_t i = 0; i < relation->key_count && same_key(relation, like, row); i++)
        row[relation->key[i] - 1] = like[relation->key[i] - 1];
}

static void adopt_from(const Relation *relation, const RowSet *rows, Cell *row) {
    for (size_t i = 0; rows != NULL && i < rows->count; i++) {
        const Cell *like = rowset_row(rows, i);
        uint32_t same = 0;
        while (same < rows->arity && cell_same(like[same], row[same])) same++;
        if (same == rows->arity) memcpy(row, like, rows->arity * sizeof *row);
        adopt_key(relation, like, row);
    }
}

void scales_adopt(const Relation *relation, const RowSet *earlier, Cell *row) {
    adopt_from(relation, earlier, row);
    for (const Tombstone *tombstone = relation->tombstones; tombstone != NULL; tombstone = tombstone->earlier)
        adopt_key(relation, tombstone->row, row);
    adopt_from(relation, relation->facts, row);
}
