/* What a graph stores of its sources. It is in the graph's own relations, so that it commits with the rows,
 * and reaches checkpoints, backups and followers. No program can spell the hidden ones. docs/records.md has
 * their columns.
 *
 * Threads     Any may read a snapshot. The others are for the steps of a SourceWrite. */
#pragma once

#include "source/health.h"
#include "source/postgres.h"
#include "source/write.h"

#define STATUS_RELATION "source_status"

enum { SOURCE_NAME_BYTES_MAX = 32 };

/* No text is NULL. */
typedef struct {
    const char *name, *url;
    const char *slot, *publication; /* Both need no quotes. */
    const char *tables;             /* See source/table_list.h. */
    /* The database, its timeline and the fingerprint of its catalog at the last copy. Empty if one is wanted.
     */
    const char *lineage;
    const char *columns; /* What the last copy called each: see source/schema.h. */
    bool may_replace;    /* The next copy may take over relations that have rows. */
} SourceDefinition;

static inline bool source_owns_publication(const SourceDefinition *source) {
    return strcmp(source->publication, source->slot) == 0;
}

/* One state of a graph's stored relations. */
typedef struct {
    const Store *store;
    const Tree *roots;
    const Catalog *catalog;
} StoredSources;

static inline StoredSources sources_in_snapshot(const Snapshot *snapshot) {
    return (StoredSources){snapshot->store, &snapshot->source.facts, snapshot->catalog};
}
static inline StoredSources sources_in_transaction(const Transaction *transaction) {
    return (StoredSources){transaction->working->store, &transaction->working->roots, transaction->catalog};
}

/* A row for each source, which starts with its name. */
Tree stored_definitions(StoredSources stored);
/* False if there is no such source. The position is 0 until the first copy. */
bool stored_position(StoredSources stored, const char *name, Lsn *out);
bool stored_health(StoredSources stored, const char *name, SourceHealth *out);

/* These read the graph's newest snapshot. The first gives ENTAIL_NOT_FOUND if there is no such source. */
MUST_USE Status source_read_definition(Graph *graph, const char *name, Arena *arena, SourceDefinition *out,
                                       Error *err);
bool source_read_position(Graph *graph, const char *name, Lsn *out);

MUST_USE Status store_definition(Transaction *transaction, const SourceDefinition *source, Error *err);
MUST_USE Status store_position(Transaction *transaction, const char *name, Lsn position, Error *err);
MUST_USE Status store_health(Transaction *transaction, const char *name, SourceHealth health, Error *err);

/* All three for a new source. Free `*program` after the transaction. */
MUST_USE Status store_new_source(Transaction *transaction, const SourceDefinition *source, Program **program,
                                 Error *err);
/* Its relations stay, as ordinary ones. */
MUST_USE Status store_no_source(Transaction *transaction, const char *name, Error *err);
