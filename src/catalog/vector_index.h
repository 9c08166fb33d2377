/* The vector indexes that a catalog declares. Each is a setting of its relation. */
#pragma once

#include "catalog/catalog.h"
#include "lang/index.h"

/* Both are the catalog's. */
typedef struct {
    const Relation *relation;
    const Setting *setting;
} VectorIndex;

static inline Metric index_metric(const Setting *index) { return (Metric)index->numbers[INDEX_METRIC]; }

static inline const char *index_column_name(VectorIndex index) {
    const Declaration *schema = index.relation->schema;
    return schema != NULL ? schema->statement->columns[index.setting->columns[0]].name : "_";
}

typedef struct {
    size_t relation, setting;
} IndexPosition;

/* Start `*position` zeroed. False at the end. */
bool index_next(const Catalog *catalog, IndexPosition *position, VectorIndex *out);
/* ENTAIL_NOT_FOUND, with a message, if there is none. */
MUST_USE Status index_find(const Catalog *catalog, Bytes name, VectorIndex *out, Error *err);
/* Accepts NULL. */
bool relation_is_indexed(const Relation *relation);
