/* CSV and TSV to records, through libcsv. An empty line is a record with no cells.
 *
 * Spaces around a cell that has no quotes are dropped. In a file whose lines end in CRLF or CR, those within
 * a cell become LF, so that a file gives the same text however it was saved. */
#pragma once

#include "tabular/record.h"
#include "tabular/source.h"

typedef struct {
    char separator;
    bool quotes;         /* False: a quote is a character like any other. */
    uint64_t first_line; /* Those above it are not parsed. */
} Dialect;

MUST_USE Status delimited_read(Memory *memory, Source *source, Dialect dialect, RecordFn *visit,
                               void *context, Error *err);
/* The same for the start of a file. Unless it is the `whole` file, its unfinished last line is left out. */
MUST_USE Status delimited_parse(Memory *memory, Bytes text, bool whole, Dialect dialect, RecordFn *visit,
                                void *context, Error *err);
