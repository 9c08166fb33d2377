/* Writes one answer, whose rows are JSON arrays as the server sends them. Every format but the table streams.
 * On a terminal no format lets a control character through. */
#pragma once

#include <stdio.h>

#include "tabular/options.h"
#include "text/json.h"

typedef enum {
    FORMAT_TABLE,
    FORMAT_CSV = FILE_CSV,
    FORMAT_TSV = FILE_TSV,
    FORMAT_JSON = FILE_JSON,
    FORMAT_JSONL = FILE_JSONL
} RowFormat;

#define ROW_FORMATS "table, json, jsonl, csv or tsv"

bool row_format_parse(Bytes name, RowFormat *out);

/* Fill in the first part, and zero the rest. */
typedef struct {
    FILE *out;
    RowFormat format;
    /* Unless set, CSV and TSV put a ' before text that a spreadsheet would run as a formula. */
    bool raw_cells;
    bool no_header; /* Of CSV and TSV. */

    uint64_t row_count;

    Buffer names;         /* A JSON array of the columns' names, all different. */
    JsonDocument columns; /* Of `names`. */
    Buffer text;          /* Not written yet. */
} RowWriter;

/* `columns` is a JSON array of names. Call rows_end whatever happens after this. */
void rows_begin(RowWriter *writer, const Json *columns);
/* Writes an array of rows, in any format but the table. ENTAIL_IO if the output fails. */
MUST_USE Status rows_write(RowWriter *writer, const Json *rows, Error *err);
/* Flushes, and frees. `status` is the outcome so far, and is passed on if it is a failure: the output is then
 * left unfinished, so that it cannot be taken for a whole answer. */
MUST_USE Status rows_end(RowWriter *writer, Status status, Error *err);
/* All three steps, for a whole answer in any format. */
MUST_USE Status rows_print(RowWriter *writer, const Json *columns, const Json *rows, Error *err);
/* The first cell of each row as a line of text, for an answer that is messages. */
void rows_print_lines(FILE *out, const Json *rows);
