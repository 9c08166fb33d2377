#include "catalog/vector_index.h"

#include <stdio.h>

#include "lang/suggest.h"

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
    return error_set(err, ENTAIL_NOT_FOUND, "Index error: Index '%s' not found%s", wanted,
                     suggestion_or(&suggestion, ". See .index list"));
}

bool relation_is_indexed(const Relation *relation) {
    for (size_t i = 0; relation != NULL && i < relation->settings.count; i++)
        if (relation->settings.items[i]->kind == SETTING_INDEX) return true;
    return false;
}
