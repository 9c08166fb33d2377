/* Decides which column of a file fills which column of a relation. */
#pragma once

#include "tabular/column_stats.h"
#include "tabular/convert.h"
#include "tabular/table_file.h"

typedef LIST(ColumnStats) FileStats;

/* The relation as it is. */
typedef struct {
    const char *name;
    size_t arity;              /* 0 if it does not exist. */
    const Column *columns;     /* NULL if it has no schema. */
    const char *key, *version; /* Columns as `.key` names them, with commas between; or NULL. */
    bool has_rows;
    LIST(Column) types; /* The graph's named types, each as a column of that name. */
} Destination;

/* NULL if the graph has no type of that name. */
const Column *destination_type(const Destination *relation, const char *name);

/* Gives the converter its fields, with no `type_text` where the type is still to be chosen. There are
 * statistics for each of the table's columns. */
MUST_USE Status mapping_make(const TableFile *table, const FileStats *all_stats, const Destination *relation,
                             Converter *out, Error *err);
/* Parses "name: type, ..." into the arena. */
MUST_USE Status columns_parse(Arena *arena, const char *text, Column **out, size_t *count, Error *err);
