/* A staged load: any number of rows for one relation, gathered piece by piece and then written as one
 * transaction. Until then it touches no graph and pins nothing. Its rows count toward max_total_query_bytes.
 *
 *   load_begin -> load_add ... -> load_finish -> request_load -> load_free
 *
 * Threads     One at a time, for a load and for a batch. */
#pragma once

#include "base/buffer.h"
#include "db/request.h"

/* Rows that are packed apart from their load, so that another thread can do it. */
typedef struct {
    Buffer packed;
    uint64_t count;
    size_t arity;
} LoadBatch;

LoadBatch load_batch_make(Db *db);
/* Copies the row. ENTAIL_VALIDATION if it has another length than the first; the message names no row. */
MUST_USE Status load_batch_add(LoadBatch *batch, const Datum *values, size_t count, Error *err);
void load_batch_free(LoadBatch *batch);

/* With `replace`, the relation ends with exactly the load's rows, and only the difference is committed. */
MUST_USE Status load_begin(Db *db, Bytes relation, bool replace, Load **out, Error *err);
/* Not before its request is freed. Accepts NULL. */
void load_free(Load *load);

/* Takes the batch's rows, and leaves it empty. On failure, the fault is in its first row. */
MUST_USE Status load_add(Load *load, LoadBatch *batch, Error *err);
uint64_t load_count(const Load *load);

/* `declarations`, which may be empty, are the relation's schema, key and expiry as IQL. They join the
 * transaction, before the rows. A dry run checks and counts all, and commits nothing. */
MUST_USE Status load_finish(Load *load, Bytes declarations, bool dry_run, Error *err);
/* What the load amounts to, for a check of rights: its declarations, if it has them yet, and an insert. */
const Program *load_program(const Load *load);

/* So that it can be written in another process: all but what load_finish takes. */
void load_export(const Load *load, Buffer *out);
MUST_USE Status load_import(Db *db, Bytes exported, Load **out, Error *err);

/* Writes `request->load`, as request_execute runs a program. Any failure is the whole request's, with
 * `failed_row` if one row is at fault. The last of the reply's statements has the counts. */
void request_load(Request *request);
