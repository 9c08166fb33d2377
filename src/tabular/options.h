/* The flags that describe a file to import (docs/files.md). A member that is zero was not given, and is then
 * inferred from the file. */
#pragma once

#include "base/arena.h"
#include "tabular/dates.h"

typedef enum { FILE_UNKNOWN, FILE_CSV, FILE_TSV, FILE_JSON, FILE_JSONL } FileFormat;
typedef enum { HEADER_UNKNOWN, HEADER_PRESENT, HEADER_ABSENT } HeaderChoice;
typedef enum { UNIT_UNKNOWN, UNIT_SECONDS, UNIT_MS, UNIT_US, UNIT_NS, UNIT_SERIAL, UNIT_YYYYMMDD } TimeUnit;

typedef struct {
    FileFormat format;
    const char *encoding, *member;
    char separator, escape;
    bool no_quotes, short_rows, raw_cells, keep_totals;
    HeaderChoice header;
    bool has_skip, has_skip_first, has_skip_last;
    uint64_t skip_lines, skip_first_rows, skip_last_rows;

    char decimal;
    DateOrder date_order;
    uint64_t first_year; /* A two-digit year falls in the hundred years from this one. */
    TimeUnit time_unit;
    const char *time_zone;
    Names nulls, ignored, cents, erased;
    Names columns; /* NAME=HEADING */
    Names types;   /* NAME=TYPE */

    bool distinct, repeated_keys, has_first_number;
    const char *number_column;
    int64_t first_number;

    /* Called with each choice that was made for the user. */
    void (*note)(const char *format, ...) PRINTF_LIKE(1, 2);
} FileOptions;
