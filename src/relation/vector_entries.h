/* What each vector index holds: a table of entries, each an id and its one vector.
 *
 * The table lies among the stored ones, so snapshots, forks and rollbacks carry it as they carry facts. It is
 * not logged. The graph that makes searches quick is search/indexer.h.
 *
 * Invariants  An id has the vector of the row that was inserted last. Among rows that are
 *             inserted together, or that remain when that row is deleted, the greatest vector counts.
 * Threads     Those that may read the catalog and the roots, or edit them. */
#pragma once

#include "catalog/vector_index.h"
#include "plan/index_key.h"
#include "store/working_roots.h"

Tree index_entries(const Store *store, const Tree *roots, const Setting *index);
/* 0 if there are no entries. */
size_t entries_dimension(const Tree *entries);
static inline int64_t entry_id(const Word *entry) { return value_datum(entry[ENTRY_ID]).integer; }

/* That the index can take this id and vector, which is not null. `*dimension` is set if it is 0. */
MUST_USE Status index_check_entry(VectorIndex index, Datum id, Datum vector, size_t *dimension, Error *err);

/* If several of `rows` have this id, the one whose vector is indexed; else NULL. A log names it, so that
 * replay agrees. */
const Word *index_chosen_row(const Store *store, const Tree *roots, const Setting *index, const Tree *rows,
                             Value id);

/* For relation/stored.c. */
typedef struct {
    const Tree *rows; /* After the change. */
    const Word *row;
    bool inserted;
    bool is_together; /* With the row inserted before it, which has the same id. */
    bool shares_id;   /* Set if another row has a vector for the id. */
} EntryChange;

MUST_USE Status index_change_entry(WorkingRoots *working, VectorIndex index, EntryChange *change, Error *err);
