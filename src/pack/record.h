/* What a graph records of its packs, and the transactions that change that. For this folder only.
 *
 * A change is worked out from one snapshot, and commits only if neither the record nor any rule has changed
 * since. So racing commands need no lock, and the one that loses starts again.
 *
 * Threads     Any that may wait for requests. */
#pragma once

#include "base/map.h"
#include "db/catalog.h"
#include "db/request.h"
#include "pack/pack.h"

typedef enum {
    RECORD_META,   /* pack_meta(name, version, digest) */
    RECORD_ITEM,   /* pack_item(pack, kind, item) */
    RECORD_CLAUSE, /* pack_clause(pack, rule, clause): which clauses of a rule are whose. */
    RECORD_TABLES
} RecordTable;

enum { RECORD_ARITY = 3 };

/* Anyone who may write facts can write these rows, so they may hold anything. */
typedef struct {
    Bytes cells[RECORD_ARITY];
} RecordRow;

typedef LIST(RecordRow) RecordRows;

typedef struct {
    Arena arena;
    Program *statements; /* For each table its schema, and then for each its query. */
    Request *read;       /* Pins all that the rest points to. */
    const Catalog *catalog;
    RecordRows rows[RECORD_TABLES]; /* Those of three strings, in order. */
} Record;

/* A transaction in the making. It borrows the statements that are added. */
typedef struct {
    Record *record;
    LIST(Statement) statements;
    LIST(const char *) files; /* For each statement, where in the pack it stands; or NULL. */
} Amendment;

bool record_reserves(const char *relation);

/* Call record_free in either case. */
MUST_USE Status record_read(Record *record, Memory *memory, Session *session, int64_t deadline_us,
                            Error *err);
void record_free(Record *record);
/* NULL if that pack is not installed. */
const RecordRow *record_pin(const Record *record, const char *name);

MUST_USE Status amendment_add(Amendment *amendment, const Statement *statement, const char *file);
/* Leaves the pack with just these rows in the table. */
MUST_USE Status amendment_set_rows(Amendment *amendment, RecordTable table, const char *name,
                                   const RecordRows *rows);
/* Gives the revision and the warnings to `reply`, in `arena`. ENTAIL_PRECONDITION_FAILED is a lost race. */
MUST_USE Status amendment_commit(Amendment *amendment, Session *session, int64_t deadline_us, Arena *arena,
                                 Reply *reply, Error *err);
