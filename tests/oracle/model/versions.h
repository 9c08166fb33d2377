/* The order of versions, and the tombstones that rows of a versioned key leave behind. */
#pragma once

#include "model/world.h"

#define DEFAULT_KEEP_MS (INT64_C(30) * 86400000)

bool same_key(const Relation *relation, const Cell *a, const Cell *b);
/* False if the relation has no version. */
bool is_newer(Context *context, const Relation *relation, const Cell *row, const Cell *other);
/* Whether a tombstone from an earlier transaction keeps the row out. */
bool is_late(Context *context, const Relation *relation, const Cell *row, int64_t now_ms);

/* The rows have been deleted, or have expired. */
void versions_depart(Region *region, Relation *relation, const RowSet *rows);
void versions_forget(Relation *relation);
/* Whether any is in force; with `only_misfits`, any whose key or version is not of the schema's type. */
bool has_tombstones(const Relation *relation, int64_t now_ms, bool only_misfits);
/* After a new schema: each key that has left also counts as its columns would now hold its numbers. */
void versions_follow_schema(Context *context, Relation *relation, int64_t now_ms);
/* Call it when a transaction ends. */
void versions_settle(Context *context, World *world);
