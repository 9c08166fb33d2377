/* CSV and TSV to records, through libcsv. An empty line is a record with no cells.
 *
 * Spaces around a cell that has no quotes are dropped. A line break in quotes is kept as it is. */
#pragma once

#include "tabular/record.h"
#include "tabular/source.h"

typedef struct {
    char separator;
    bool quotes;         /* False: a quote is a character like any other. */
    char escape;         /* Makes text of the quote, separator, line break or escape that follows it. Or 0. */
    uint64_t first_line; /* Those above it are not parsed. */
} Dialect;

MUST_USE Status delimited_read(Memory *memory, Source *source, Dialect dialect, RecordFn *visit,
                               void *context, Error *err);
/* The same for the start of a file. Unless it is the `whole` file, its unfinished last line is left out. */
MUST_USE Status delimited_parse(Memory *memory, Bytes text, bool whole, Dialect dialect, RecordFn *visit,
                                void *context, Error *err);
