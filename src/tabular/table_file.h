/* Reads a file of any supported format as headings and rows. Titles, empty lines and repeated headers are
 * left out. The file can be read many times.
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
} TableFile;

static inline bool table_file_is_json(const TableFile *table) {
    return table->format == FILE_JSON || table->format == FILE_JSONL;
}

/* By its extension, which .gz may follow. */
FileFormat format_of_name(const char *name);

/* Call table_file_close in either case. */
MUST_USE Status table_file_open(TableFile *table, Arena *arena, const char *path, const FileOptions *options,
                                Error *err);
void table_file_close(TableFile *table);

MUST_USE Status table_file_read(TableFile *table, RecordFn *visit, void *context, Error *err);
/* After a read: tells the user how the file was taken. */
void table_file_describe(const TableFile *table);
