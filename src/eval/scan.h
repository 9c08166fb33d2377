/* A skip scan: finds the rows of a tree whose leading columns each lie in a few ranges of words. A number in
 * an atom matches both an int and a float, so even a plain probe can have several ranges. The scan seeks past
 * the gaps between them. */
#pragma once

#include "eval/execution.h"
#include "plan/join/plan.h"
#include "store/cursor.h"

/* In rising order: small ints, floats, large ints or decimals. */
typedef struct {
    struct {
        Word low, high;
    } items[3];
    size_t count;
} Ranges;

/* Gives ranges that cover every value that the probe matches, and perhaps more. */
MUST_USE Status probe_ranges(Execution *exec, const Probe *probe, const Value *variables, Ranges *out);
/* Gives the values, at most 3, that equal `value` as numbers, other than decimals. Any other type gives only itself. */
MUST_USE Status equal_numbers(Execution *exec, Value value, Value *out, size_t *count);

/* The range of a decimal's scales, or of any other value alone. */
void ranges_of_scales(Value value, Ranges *out);

typedef struct {
    Cursor cursor;
    const Tree *tree;
    const Ranges *ranges; /* NULL: each column is exactly its word of `key`. */
    Word *key;
    size_t length;
} Scan;

/* The first row that the scan wants, from the one under its cursor on. */
const Word *scan_leap(Scan *scan, const Word *row);
const Word *scan_first(Scan *scan);

static inline const Word *scan_next(Scan *scan) {
    const Word *row = cursor_next(&scan->cursor);
    if (scan->ranges != NULL) return scan_leap(scan, row);
    return row != NULL && words_equal(row, scan->key, scan->length) ? row : NULL;
}
