/* The rows that entered and left an answer. Each row is encoded once, in the RowEncoding that the database's
 * owner chose, by the thread that found the change. All who subscribe to the same query share the result.
 *
 * Ownership   Counted. It holds copies of its values, so it pins nothing.
 * Threads     Any; it never changes. */
#pragma once

#include "value/print.h"

/* In byte order. */
typedef struct {
    const Bytes *rows;
    size_t count;
    size_t bytes; /* Of all rows together. */
} EncodedRows;

typedef struct {
    EncodedRows inserted, retracted;
    Memory *memory;
    size_t size;
    atomic_size_t holders;
} Delta;

/* Both accept NULL. */
Delta *delta_hold(Delta *delta);
void delta_release(Delta *delta);

/* Copies rows that are already in byte order. */
MUST_USE Status delta_make(Memory *memory, const Bytes *inserted, size_t inserted_count,
                           const Bytes *retracted, size_t retracted_count, Delta **out);
/* The net effect of one and then the other. Either may be NULL, for no change, and so may the result. */
MUST_USE Status delta_combine(Delta *first, Delta *second, Delta **out);

static inline size_t delta_rows(const Delta *delta) {
    return delta == NULL ? 0 : delta->inserted.count + delta->retracted.count;
}
