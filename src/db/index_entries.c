#include "db/index_entries.h"

#include <inttypes.h>
#include <stdio.h>

#include "builtin/metric.h"
#include "lang/suggest.h"
#include "store/cursor.h"
#include "value/print.h"

bool index_next(const Catalog *catalog, IndexPosition *position, VectorIndex *out) {
    for (; position->relation < catalog->relations.count; position->relation++, position->setting = 0) {
        const Relation *relation = catalog->relations.items[position->relation];
        while (position->setting < relation->settings.count) {
            *out = (VectorIndex){relation, relation->settings.items[position->setting++]};
            if (out->setting->kind == SETTING_INDEX) return true;
        }
    }
    return false;
}

Status index_find(const Catalog *catalog, Bytes name, VectorIndex *out, Error *err) {
    for (IndexPosition at = {0}; index_next(catalog, &at, out);)
        if (bytes_equal(bytes_of(out->setting->name), name)) return ENTAIL_OK;
    if (name.length > INDEX_NAME_BYTES_MAX)
        return error_set(err, ENTAIL_NOT_FOUND, "Index error: No index has a name of over %d bytes.",
                         INDEX_NAME_BYTES_MAX);
    char wanted[INDEX_NAME_BYTES_MAX + 1];
    (void)snprintf(wanted, sizeof wanted, "%.*s", BYTES_ARG(name));
    Suggestion suggestion = {.wanted = wanted};
    for (IndexPosition at = {0}; index_next(catalog, &at, out);)
        suggestion_offer(&suggestion, out->setting->name);
    if (suggestion.best == NULL)
        return error_set(err, ENTAIL_NOT_FOUND, "Index error: Index '%s' not found. See .index list", wanted);
    return error_set(err, ENTAIL_NOT_FOUND, "Index error: Index '%s' not found. Did you mean '%s'?", wanted,
                     suggestion.best);
}

bool relation_is_indexed(const Relation *relation) {
    for (size_t i = 0; relation != NULL && i < relation->settings.count; i++)
        if (relation->settings.items[i]->kind == SETTING_INDEX) return true;
    return false;
}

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

/* The rows of one id come together. */
typedef struct {
    VectorIndex index;
    Edit *edit;
    Tree *entries;
    Tree rows;
    size_t dimension;
    Value last_inserted_id;
    Error *err;
} Following;

/* Null is none. */
static Value vector_of(const Following *following, Value id) {
    const Word *entry = tree_first_with(following->entries, &id, 1);
    return entry != NULL ? entry[ENTRY_VECTOR] : VALUE_NULL;
}

static Status replace_vector(Following *following, Value id, Value old, Value new) {
    bool changed = false;
    if (old == new) return ENTAIL_OK;
    if (old != VALUE_NULL) TRY(tree_erase(following->edit, following->entries, (Word[]){id, old}, &changed));
    return new != VALUE_NULL ? tree_insert(following->edit, following->entries, (Word[]){id, new}, &changed)
                             : ENTAIL_OK;
}

/* The same vector if another row has it, or else the greatest that remains. */
static Value successor(const Following *following, Value id, Value old) {
    Value best = VALUE_NULL;
    Cursor cursor;
    for (const Word *row = cursor_seek(&cursor, &following->rows, &id, 1); row != NULL && row[0] == id;
         row = cursor_next(&cursor)) {
        Value vector = row[following->index.setting->columns[0]];
        if (vector == old) return old;
        if (value_compare(vector, best) > 0) best = vector;
    }
    return best;
}

static Status follow_row(void *context, const Word *before, const Word *after) {
    Following *following = context;
    const Word *row = after != NULL ? after : before;
    Value id = row[0];
    Value vector = row[following->index.setting->columns[0]];
    if (vector == VALUE_NULL) return ENTAIL_OK;
    Value old = vector_of(following, id);
    if (after == NULL)
        return vector == old ? replace_vector(following, id, old, successor(following, id, old)) : ENTAIL_OK;
    TRY(index_check_entry(following->index, value_datum(id), value_datum(vector), &following->dimension,
                          following->err));
    /* Rows that come together have no latest, and their order here is that of their addresses. */
    if (id == following->last_inserted_id && value_compare(vector, old) < 0) return ENTAIL_OK;
    following->last_inserted_id = id;
    return replace_vector(following, id, old, vector);
}

Status index_follow(Ledger *ledger, VectorIndex index, const Tree *before, Error *err) {
    Tree none = tree_make(index.relation->arity, 0);
    Root rows;
    if (!roots_get(&ledger->roots, stored_key(ledger->store, index.relation->name, index.relation->arity), 0,
                   &rows))
        rows.tree = none;
    Root root;
    TRY(ledger_open_table(ledger, index_key(ledger->store, bytes_of(index.setting->name)), ENTRY_WIDTH,
                          &root));
    Following following = {
        index, &ledger->edit, &root.tree, rows.tree, entries_dimension(&root.tree), VALUE_NULL, err};
    Status status = tree_diff(before != NULL ? before : &none, &rows.tree, false, follow_row, &following);
    root.revision = 1; /* So that even an empty table differs from none. */
    ledger_close_table(ledger, &root);
    return status;
}
