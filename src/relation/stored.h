/* A relation's stored rows, with the indexes that follow them: by key, by time of expiry, and the entries of
 * vector indexes. All changes to rows go through here, whether a transaction makes them or a log's record.
 *
 * The indexes are tables beside the rows, so they roll back and fork with them. They are not logged.
 *
 * Invariants  The key index holds exactly a closed relation's rows, and the expiry index those that have a
 *             time. After a failure they may disagree, and the roots must be rolled back.
 * Threads     The one that edits the roots. */
#pragma once

#include "catalog/catalog.h"
#include "store/rows.h"
#include "store/working_roots.h"

#define EXPIRES_NEVER INT64_MAX

typedef LIST(Value) Values;

/* One relation, open for change. */
typedef struct {
    WorkingRoots *working;
    const Relation *relation;
    Error *err;                  /* For a row that a vector index cannot take. */
    const Setting *key, *expiry; /* Either may be NULL. */
    uint32_t arity;
    bool key_leads;               /* The rows are in key order already, so there is no key index. */
    uint8_t key_first[ARITY_MAX]; /* The columns, in the order by key. */
    Root rows, by_key, by_time;

    bool has_vectors;
    Value last_inserted_id;
    /* If not NULL, this gets each id that several rows have a vector for. */
    Values *shared_ids;
    Arena *arena;
} StoredRelation;

/* Whether a `float` or `decimal` column would give the value another type. */
static inline bool value_needs_converting(ColumnType type, Value value) {
    return (type == COLUMN_FLOAT || type == COLUMN_DECIMAL) && value_is_number(value) &&
           !(type == COLUMN_FLOAT ? value_is_float(value) : value_is_decimal(value));
}

/* The rows of a relation that has a key, with its columns first. `columns` gets the order of them all. */
Tree stored_by_key(const WorkingRoots *working, const Relation *relation, uint8_t *columns);
/* The relation's rows, among these roots. */
Tree stored_rows(const Store *store, const Tree *roots, const Relation *relation);

typedef struct {
    Tree by_key, by_time; /* Empty where the relation needs none. */
} StoredIndexes;

StoredIndexes stored_indexes(const Store *store, const Tree *roots, const Relation *relation);

/* After a success it must be closed, whatever else fails. */
MUST_USE Status stored_open(StoredRelation *stored, WorkingRoots *working, const Relation *relation,
                            Error *err);
void stored_close(StoredRelation *stored);

/* Inserts or deletes the rows, and adds those that made a change to `*count`. It looks at neither the key nor
 * the clock. It may reorder `rows`, and leaves in it only those that were new, if it inserts. */
MUST_USE Status stored_apply(StoredRelation *stored, Rows *rows, bool insert, uint64_t *count);
/* The same for one row, which is not in a tree. */
MUST_USE Status stored_apply_row(StoredRelation *stored, const Word *row, bool insert, uint64_t *count);
/* Makes a row that is there the one whose vector the index holds for its id. */
MUST_USE Status stored_choose_row(StoredRelation *stored, const Setting *index, const Word *row);
MUST_USE Status stored_clear(StoredRelation *stored);

/* The key's values, in the order in which the rows are kept. */
void stored_key_of(const StoredRelation *stored, const Word *row, Word *key);
/* Copies out the row that has this key. */
bool stored_find(const StoredRelation *stored, const Word *key, Word *row);
/* Counts the keys that have several rows, and adds up to `most` such rows to `examples`. */
uint64_t stored_find_clashes(const StoredRelation *stored, Rows *examples, size_t most);

/* When a row with this value expires. A non-integer, or a time over 70,000 years ahead, is never. */
int64_t expiry_time(Value value);
/* The time of the row that expires first. It is copied out, unless that is EXPIRES_NEVER. */
int64_t stored_soonest(const StoredRelation *stored, Word *row);
/* The same time, for a relation that is not open. */
int64_t relation_next_expiry(const WorkingRoots *working, const Relation *relation);

/* After the relation's settings have changed from `former`: drops and builds indexes to match. `scratch` is
 * for sorting. */
MUST_USE Status stored_follow_settings(WorkingRoots *working, const Relation *relation,
                                       const Settings *former, Memory *scratch, Error *err);
/* Removes the rows and all indexes. The relation still has its settings. */
MUST_USE Status stored_drop(WorkingRoots *working, const Relation *relation);

/* Whether a row has an int in a float column, as it may from before its schema; or -0.0, which version 0.1
 * stored. */
bool row_is_unconverted(const Relation *relation, const Word *row);
