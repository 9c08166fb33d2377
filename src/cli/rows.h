/* Writes one answer, whose rows are JSON arrays as the server sends them. Every format but the table streams.
 * On a terminal no format lets a control character through. */
#pragma once

#include <stdio.h>

#include "base/arena.h"
#include "base/buffer.h"
#include "tabular/options.h"

typedef enum {
    FORMAT_TABLE,
    FORMAT_CSV = FILE_CSV,
    FORMAT_TSV = FILE_TSV,
    FORMAT_JSON = FILE_JSON,
    FORMAT_JSONL = FILE_JSONL
} RowFormat;

#define ROW_FORMATS "table, json, jsonl, csv or tsv"

bool row_format_parse(const char *name, RowFormat *out);

/* Fill in the first part, and zero the rest. */
typedef struct {
    FILE *out;
    RowFormat format;
    /* In CSV and TSV, text that a spreadsheet would run as a formula gets a ' in front, unless this is set.
     */
    bool raw_cells;
    bool no_header; /* Of CSV and TSV. */

    uint64_t row_count;
    Arena arena;
    LIST(Bytes) columns; /* JSON strings, all different. */
    Buffer text;         /* Not written yet. For a table, the rows. */
} RowWriter;

/* `columns` is a JSON array of names. Call rows_end whatever happens after this. */
void rows_begin(RowWriter *writer, Bytes columns);
/* Writes a JSON array of rows. ENTAIL_IO if the output fails. */
MUST_USE Status rows_write(RowWriter *writer, Bytes rows, Error *err);
/* Flushes, and frees. `status` is the outcome so far, and is passed on if it is a failure: the output is then
 * left unfinished, so that it cannot be taken for a whole answer. */
MUST_USE Status rows_end(RowWriter *writer, Status status, Error *err);
