/* What each vector index holds, as part of a graph's state. For this folder only.
 *
 * An index is a setting of its relation, and a table of entries: an id and its one vector. The table lies
 * among the stored ones and follows the relation after each statement, so snapshots, forks and rollbacks
 * carry it as they carry facts. It is not logged. The graph that makes searches quick is db/indexer.h.
 *
 * Threads     Those that may read the catalog and the roots, or edit the ledger. */
#pragma once

#include "db/catalog.h"
#include "lang/index.h"
#include "plan/index_key.h"
#include "store/ledger.h"

/* Both are the catalog's. */
typedef struct {
    const Relation *relation;
    const Setting *setting;
} VectorIndex;

static inline Metric index_metric(const Setting *index) { return (Metric)index->numbers[INDEX_METRIC]; }

typedef struct {
    size_t relation, setting;
} IndexPosition;

/* Start `*position` zeroed. False at the end. */
bool index_next(const Catalog *catalog, IndexPosition *position, VectorIndex *out);
/* ENTAIL_NOT_FOUND, in words, if there is none. */
MUST_USE Status index_find(const Catalog *catalog, Bytes name, VectorIndex *out, Error *err);
/* Accepts NULL. */
bool relation_is_indexed(const Relation *relation);

Tree index_entries(const Store *store, const Tree *roots, const Setting *index);
/* 0 if there are no entries. */
size_t entries_dimension(const Tree *entries);
static inline int64_t entry_id(const Word *entry) { return value_datum(entry[ENTRY_ID]).integer; }

/* That the index can take this id and vector, which is not null. `*dimension` is set if it is 0. */
MUST_USE Status index_check_entry(VectorIndex index, Datum id, Datum vector, size_t *dimension, Error *err);

/* Brings the entries from one state of the relation's rows, which is frozen, to that in the ledger. A new
 * index starts from NULL. */
MUST_USE Status index_follow(Ledger *ledger, VectorIndex index, const Tree *before, Error *err);
