#include "relation/vector_entries.h"

#include <inttypes.h>

#include "builtin/metric.h"
#include "store/cursor.h"
#include "value/print.h"

Tree index_entries(const Store *store, const Tree *roots, const Setting *index) {
    Root root;
    return roots_get(roots, index_key(store, bytes_of(index->name)), 0, &root) ? root.tree
                                                                               : tree_make(ENTRY_WIDTH, 0);
}

size_t entries_dimension(const Tree *entries) {
    Cursor cursor;
    const Word *entry = cursor_first(&cursor, entries);
    return entry != NULL ? value_datum(entry[ENTRY_VECTOR]).vector.count : 0;
}

Status index_check_entry(VectorIndex index, Datum id, Datum vector, size_t *dimension, Error *err) {
    const char *name = index.setting->name;
    if (id.type != TYPE_INT)
        return error_set(
            err, ENTAIL_VALIDATION,
            "Index error: '%s' takes the first column of '%s' as the id, which must be an int, not %s", name,
            index.relation->name, type_name(id.type));
    const char *objection =
        vector.type != TYPE_VECTOR
            ? "is no vector"
            : metric_objection(index_metric(index.setting), vector.vector.items, vector.vector.count);
    if (objection != NULL)
        return error_set(err, ENTAIL_VALIDATION,
                         "Index error: the value for '%s' in the row of '%s' with id %" PRId64 " %s", name,
                         index.relation->name, id.integer, objection);
    if (*dimension == 0) *dimension = vector.vector.count;
    if (*dimension == vector.vector.count) return ENTAIL_OK;
    return error_set(err, ENTAIL_VALIDATION,
                     "Index error: '%s' has dimension %zu, but the vector in the row of '%s' with id %" PRId64
                     " has dimension %zu",
                     name, *dimension, index.relation->name, id.integer, vector.vector.count);
}

/* Null is none. */
static Value vector_of(const Tree *entries, Value id) {
    const Word *entry = tree_first_with(entries, &id, 1);
    return entry != NULL ? entry[ENTRY_VECTOR] : VALUE_NULL;
}

const Word *index_chosen_row(const Store *store, const Tree *roots, const Setting *index, const Tree *rows,
                             Value id) {
    Tree entries = index_entries(store, roots, index);
    Value vector = vector_of(&entries, id);
    const Word *chosen = NULL;
    size_t count = 0;
    Cursor cursor;
    for (const Word *row = cursor_seek(&cursor, rows, &id, 1); row != NULL && row[0] == id;
         row = cursor_next(&cursor), count++)
        if (row[index->columns[0]] == vector) chosen = row;
    return count > 1 && vector != VALUE_NULL ? chosen : NULL;
}

/* The same vector if another row has it, or else the greatest that remains. */
static Value successor(const Tree *rows, uint32_t column, Value id, Value old) {
    Value best = VALUE_NULL;
    Cursor cursor;
    for (const Word *row = cursor_seek(&cursor, rows, &id, 1); row != NULL && row[0] == id;
         row = cursor_next(&cursor)) {
        if (row[column] == old) return old;
        if (value_compare(row[column], best) > 0) best = row[column];
    }
    return best;
}

static Status change_entries(Edit *edit, Tree *entries, VectorIndex index, EntryChange *change, Error *err) {
    uint32_t column = index.setting->columns[0];
    Value id = change->row[0];
    Value old = vector_of(entries, id);
    Value vector = change->row[column];
    if (change->inserted) {
        size_t dimension = entries_dimension(entries);
        TRY(index_check_entry(index, value_datum(id), value_datum(vector), &dimension, err));
        if (change->is_together && value_compare(vector, old) < 0) vector = old;
    } else {
        vector = vector == old ? successor(change->rows, column, id, old) : old;
    }
    change->shares_id |= old != VALUE_NULL && vector != VALUE_NULL;
    bool changed = false;
    if (old == vector) return ENTAIL_OK;
    if (old != VALUE_NULL) TRY(tree_erase(edit, entries, (Word[]){id, old}, &changed));
    return vector != VALUE_NULL ? tree_insert(edit, entries, (Word[]){id, vector}, &changed) : ENTAIL_OK;
}

Status index_change_entry(WorkingRoots *working, VectorIndex index, EntryChange *change, Error *err) {
    if (change->row[index.setting->columns[0]] == VALUE_NULL) return ENTAIL_OK;
    Root root;
    TRY(working_open_table(working, index_key(working->store, bytes_of(index.setting->name)), ENTRY_WIDTH,
                           &root));
    Status status = change_entries(&working->edit, &root.tree, index, change, err);
    working_close_table(working, &root);
    return status;
}
