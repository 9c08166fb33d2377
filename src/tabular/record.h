/* A row as a file has it, before any cell is given a type. */
#pragma once

#include "base/bytes.h"
#include "base/status.h"

enum {
    RECORD_BYTES_MAX = 16 * 1024 * 1024,
    RECORD_CELLS_MAX = 16384, /* As many as a spreadsheet has. */
};

typedef enum {
    CELL_EMPTY,
    CELL_TEXT,   /* Of CSV or TSV, which may spell anything. */
    CELL_STRING, /* A JSON string, decoded; or a cell that is marked as text, as in ="007". */
    CELL_JSON,   /* Any other JSON value but null, with no white space. */
} CellKind;

typedef struct {
    Bytes text;
    CellKind kind;
    bool is_absent;   /* The row ends before it, or its object has no such key. It is then empty. */
    bool is_quoted;   /* Or it has an escape. It is known only for a word such as NULL. */
    bool may_be_null; /* Such as NULL with no quotes, which could also be text. */
    /* Whether it passes scan_plain_int or scan_plain_decimal, if the statistics have found that it does. */
    bool is_plain_int : 1, is_plain_decimal : 1;
} Cell;

typedef struct {
    Cell *cells;
    size_t count;
    uint64_t line; /* Where it starts, from 1. */
} Record;

/* The record lasts for the call, which may change its cells. */
typedef Status RecordFn(void *context, Record *record, Error *err);

static inline Cell record_cell(const Record *record, size_t index) {
    return index < record->count ? record->cells[index] : (Cell){{"", 0}, CELL_EMPTY, .is_absent = true};
}

/* How many cells there are up to the last that has text. */
static inline size_t record_extent(const Record *record) {
    size_t extent = record->count;
    while (extent > 0 && record->cells[extent - 1].text.length == 0) extent--;
    return extent;
}
