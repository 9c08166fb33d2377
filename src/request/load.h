/* A staged load: any number of rows, gathered piece by piece and then written as one transaction. It has one
 * or more parts, each for one relation, which are applied in order. Until then it touches no graph and pins
 * nothing. Its rows count toward max_total_query_bytes.
 *
 *   load_begin -> load_add or load_next_part ... -> load_finish -> request_load -> load_free
 *
 * Threads     One at a time, for a load and for a batch. */
#pragma once

#include "base/buffer.h"
#include "request/request.h"
#include "store/rows.h"

enum { LOAD_PARTS_MAX = 100000 };
#define LOAD_TOO_LARGE "Out of memory: the load does not fit in max_total_query_memory_bytes"

/* Rows that are packed apart from their load, so that another thread can do it. They are packed as the log
 * would hold them, which is compact and belongs to no graph. */
typedef struct {
    Buffer packed;
    uint64_t count;
    size_t arity;
} LoadBatch;

/* These numbers pass between nodes, and so never change. */
typedef enum {
    LOAD_INSERT,
    LOAD_REPLACE, /* The relation ends with exactly the part's rows, and only the difference is committed. */
    LOAD_DELETE,
} LoadMode;

typedef struct {
    const char *relation;
    LoadMode mode;
    LIST(LoadBatch) batches;
    uint64_t count;
    size_t arity;

    Rows rows; /* While its request runs. */
    bool sorted;
    bool has_digits;         /* Some number was read by its column's type, */
    const Statement *schema; /* which was that of this. It may be NULL. */
} LoadPart;

struct Load {
    Db *db;
    Arena arena;
    LIST(LoadPart) parts;
    uint64_t count;        /* Of the rows of all parts. */
    Program *declarations; /* Or NULL. */
    bool dry_run;
};

LoadBatch load_batch_make(Db *db);
/* Copies the row. ENTAIL_VALIDATION if it has another length than the first; the message names no row. */
MUST_USE Status load_batch_add(LoadBatch *batch, const Datum *values, size_t count, Error *err);
void load_batch_free(LoadBatch *batch);

/* With its first part, unless `relation.data` is NULL. It needs a part before rows or load_finish. */
MUST_USE Status load_begin(Db *db, Bytes relation, LoadMode mode, Load **out, Error *err);
/* The rows that are added from now on belong to a new part. */
MUST_USE Status load_next_part(Load *load, Bytes relation, LoadMode mode, Error *err);
/* Not before its request is freed. Accepts NULL. */
void load_free(Load *load);
void load_part_free_batches(LoadPart *part);

/* Takes the batch's rows, and leaves it empty. On failure, the fault is in its first row. */
MUST_USE Status load_add(Load *load, LoadBatch *batch, Error *err);

/* `declarations`, which may be empty, are schemas, keys and expiries of its relations, as IQL. They join the
 * transaction, before the rows. A dry run checks and counts all, and commits nothing. */
MUST_USE Status load_finish(Load *load, Bytes declarations, bool dry_run, Error *err);

/* So that it can be written in another process: all but what load_finish takes. */
void load_export(const Load *load, Buffer *out);
MUST_USE Status load_import(Db *db, Bytes exported, Load **out, Error *err);

/* Writes `request->load`. Any failure is the whole request's, with `failed_row`, which counts through all
 * parts, if one row is at fault. The reply's statements have the counts of each part. */
void request_load(Request *request);
