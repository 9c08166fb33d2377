/* A file of any format as headings and rows, with all that is not a row left out: titles, empty lines,
 * headers that are repeated. It can be read many times.
 *
 * Ownership   It borrows the options and the arena, which holds the headings.
 * Threads     One at a time. */
#pragma once

#include "tabular/json_rows.h"
#include "tabular/layout.h"

typedef struct {
    Arena *arena;
    const FileOptions *options;
    Source *source;
    FileFormat format;
    Layout layout;
    JsonRows json;

    /* Known after a read, as far as that went. */
    LIST(Bytes) headings; /* None if the file has no header. */
    uint64_t row_count, repeated_headers, short_rows, unguarded_cells;
    uint64_t rows_wanted; /* Those after them are counted, but not visited. */
} Sheet;

static inline bool sheet_is_json(const Sheet *sheet) {
    return sheet->format == FILE_JSON || sheet->format == FILE_JSONL;
}

/* By its extension, which .gz may follow. */
FileFormat format_of_name(const char *name);

/* Call sheet_close in either case. */
MUST_USE Status sheet_open(Sheet *sheet, Arena *arena, const char *path, const FileOptions *options,
                           Error *err);
void sheet_close(Sheet *sheet);

MUST_USE Status sheet_read(Sheet *sheet, RecordFn *visit, void *context, Error *err);
/* After a read: tells the user how the file was taken. */
void sheet_describe(const Sheet *sheet);
