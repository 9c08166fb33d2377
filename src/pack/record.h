/* What a graph records of its packs, and the transactions that change that.
 *
 * A change is worked out from one snapshot, and commits only if neither the record nor any rule has changed
 * since. So racing commands need no lock, and the one that loses starts again.
 *
 * Threads     Any that may wait for requests. */
#pragma once

#include "base/map.h"
#include "catalog/catalog.h"
#include "pack/pack.h"
#include "request/request.h"

typedef enum {
    RECORD_META,   /* pack_meta(name, version, digest) */
    RECORD_ITEM,   /* pack_item(pack, kind, item) */
    RECORD_CLAUSE, /* pack_clause(pack, rule, clause): which clauses of a rule are whose. */
    RECORD_FACT,   /* pack_fact(pack, relation, fact): which rows of a relation are whose. */
    RECORD_TABLES
} RecordTable;

enum { RECORD_ARITY = 3 };

/* Anyone who may write facts can write these rows, so they may hold anything. */
typedef struct {
    Bytes cells[RECORD_ARITY];
} RecordRow;

typedef LIST(RecordRow) RecordRows;

/* A program that lasts as long as the record, and its answer if it is a query. */
typedef struct {
    Program *program;
    Request *read;
} Scan;

typedef struct {
    Arena arena;
    Session *session;
    int64_t deadline_us;
    Program *statements; /* For each table its schema, and then for each its query. */
    Request *read;       /* Pins all that the rest points to. */
    const Catalog *catalog;
    RecordRows rows[RECORD_TABLES]; /* Those of three strings, in order. */
    LIST(Scan) scans;
} Record;

/* A transaction that is being built. It borrows the statements that are added. */
typedef struct {
    Record *record;
    LIST(Statement) statements;
    LIST(const char *) files; /* For each statement, where in the pack it stands; or NULL. */
    LIST(const char *) scope; /* The relations that must not have changed since the record was read. */
} PackTransaction;

bool record_reserves(const char *relation);

static inline bool relation_is_stored(const Relation *relation) {
    return relation != NULL && (relation->has_facts || relation->schema != NULL);
}

/* Call record_free in either case. */
MUST_USE Status record_read(Record *record, Memory *memory, Session *session, int64_t deadline_us,
                            Error *err);
void record_free(Record *record);
/* All rows of a stored relation, from a later snapshot than the record's. They last as long as the record. */
MUST_USE Status record_read_facts(Record *record, const Relation *relation, Facts *out, Error *err);
/* NULL if that pack is not installed. */
const RecordRow *record_pin(const Record *record, const char *name);

MUST_USE Status pack_transaction_add(PackTransaction *transaction, const Statement *statement,
                                     const char *file);
/* Adds a relation to the scope. */
MUST_USE Status pack_transaction_expect(PackTransaction *transaction, const char *relation);
/* Leaves the pack with just these rows in the table. */
MUST_USE Status pack_transaction_set_rows(PackTransaction *transaction, RecordTable table, const char *name,
                                          const RecordRows *rows);
/* Returns the revision and the warnings to `reply`, in `arena`. ENTAIL_PRECONDITION_FAILED is a lost race. */
MUST_USE Status pack_transaction_commit(PackTransaction *transaction, Session *session, int64_t deadline_us,
                                        Arena *arena, Reply *reply, Error *err);
