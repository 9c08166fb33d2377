/* JSON and JSON Lines to records, one row in memory at a time.
 *
 * A row is an object, an array of cells or a lone value. The rows stand in an array, or one after another, or
 * in an array that is a member of one object around them. */
#pragma once

#include "base/arena.h"
#include "base/map.h"
#include "tabular/record.h"
#include "tabular/source.h"

typedef struct {
    bool one_per_line; /* So an array of plain values is a row, and not a list of rows. */
    Bytes member;      /* Of the object around the rows; no data if there is none. */
    /* The rows' keys as first seen, which is the order of a record's cells. They grow during a read. */
    Arena *arena;
    LIST(Bytes) keys;
    Map positions;
    bool has_objects, has_arrays;
} JsonRows;

/* If the file is one object, sets `member` to that which is an array of objects or of arrays. */
MUST_USE Status json_rows_find_member(JsonRows *rows, Source *source, Error *err);
MUST_USE Status json_rows_read(JsonRows *rows, Source *source, RecordFn *visit, void *context, Error *err);
