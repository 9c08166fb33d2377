/* The tables that a source follows, as Postgres's catalog describes them.
 *
 * Threads     One at a time. Once schema_plan has run, nothing changes it, and any thread may read it. */
#pragma once

#include "source/convert.h"
#include "source/postgres.h"
#include "source/table_list.h"

typedef struct {
    const char *name, *quoted; /* In Postgres. */
    const char *alias;         /* In the relation. */
    uint32_t number, type;     /* Postgres's. A rename keeps the number. */
    Conversion conversion;
    bool is_nullable, is_key;
} SourceColumn;

typedef struct {
    uint32_t oid;
    const char *quoted; /* With its schema. */
    const char *relation;
    bool is_partitioned;
    LIST(SourceColumn) columns; /* Those that are followed. schema_plan puts them in the relation's order. */
    bool is_redeclared;         /* Set by schema_plan. */
} SourceTable;

typedef LIST(uint32_t) Oids;

typedef struct {
    LIST(SourceTable) tables;
    Oids partitions, types; /* Of all the tables. The types are those that are no domain or array. */
} SourceTables;

/* Refuses a table that cannot be followed, or whose own writes would fail once it is published. */
MUST_USE Status tables_describe(Postgres *postgres, Arena *arena, const char *list, SourceTables *out,
                                Error *err);
