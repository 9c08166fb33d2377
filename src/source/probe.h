/* One cheap query that tells whether the stream can still be trusted.
 *
 * Much DDL changes what a table holds and sends no rows, so the rows that follow it would add up to a state
 * that Postgres never had. A source therefore probes before each commit. If the fingerprint of the catalog is
 * as it was at the copy, in a snapshot that sees all the transactions to be committed, then no such DDL came
 * before them.
 *
 * Threads     One at a time for a connection. */
#pragma once

#include "source/stored.h"
#include "source/tables.h"

/* Postgres would then hold the application's commits until Entail has confirmed them. */
#define MAY_BE_SYNCHRONOUS_SQL                                                                               \
    "regexp_split_to_array(lower(current_setting('synchronous_standby_names')), '[ ,()\"]+') && ARRAY['*', " \
    "lower(current_setting('application_name'))]"
#define MAY_BE_SYNCHRONOUS                                                                                   \
    "By synchronous_standby_names, commits in Postgres could wait for Entail. Name only the real standbys "  \
    "there"

typedef LIST(uint32_t) TransactionIds;

typedef struct {
    int64_t fingerprint;
    bool sees_all;          /* Postgres sends a transaction a moment before its own queries can see it. */
    Lsn flushed;            /* The end of its log. */
    int64_t clock_us;       /* Its own, since the year 2000. */
    int64_t retained_bytes; /* Of its log, for the slot. */
} ProbeResult;

/* Once for a connection. */
MUST_USE Status probe_prepare(Postgres *postgres, Memory *memory, const SourceDefinition *source,
                              const SourceTables *tables, Error *err);
MUST_USE Status probe_run(Postgres *postgres, const TransactionIds *transactions, ProbeResult *out,
                          Error *err);
