/* Makes a source's relations fit its tables. Columns change by `.rel alter`, so that stored rules and open
 * subscriptions follow them.
 *
 * Threads     One at a time. */
#pragma once

#include "source/stored.h"
#include "source/tables.h"

/* Start it zeroed. */
typedef struct {
    const SourceDefinition *source;
    const SourceTables *tables;
    Bytes statements; /* Empty if all relations fit. */
    /* For SourceDefinition.columns. Each has a line of its table's oid, its number and its alias, by which
     * the next plan knows a renamed one. */
    const char *columns;
    Program *program; /* The statements, once they have run. */
} SchemaPlan;

/* Compares the tables with the graph's newest snapshot, and orders their columns as their relations will. */
MUST_USE Status schema_plan(Graph *graph, Arena *arena, const SourceDefinition *source, SourceTables *tables,
                            SchemaPlan *out);
void schema_plan_free(SchemaPlan *plan);

/* For the steps of a SourceWrite. It empties the relations that it declares anew, and lets go of those whose
 * tables are no longer listed. */
MUST_USE Status schema_apply(SchemaPlan *plan, Transaction *transaction, Error *err);
/* Whether that would succeed, which is worth knowing before a long copy. */
MUST_USE Status schema_try(Graph *graph, SchemaPlan *plan, Error *err);
