/* The deltas between two states of a view, written ahead by a catch-up task, so that the writer has only to
 * route them. For this folder only.
 *
 * Threads     One at a time. */
#pragma once

#include "store/tree.h"
#include "view/delta.h"

/* What changed under one set of constants. */
typedef struct {
    const Word *parameters; /* In one of the two trees. */
    uint64_t growth;        /* Rows in, less rows out. */
    Delta *delta;           /* NULL if it was too large to end within the cap. */
} Parcel;

typedef struct {
    LIST(Parcel) list;
    size_t rows;
    const Node *from; /* The root of the earlier state. */
    bool whole;
    const atomic_bool *cancelled; /* For the caller to set before they are written. */
} Parcels;

/* If memory runs out, or they are cancelled, they are left empty, and not `whole`. `max_rows` 0 is no cap. */
void parcels_write(Parcels *parcels, Memory *memory, const Tree *from, const Tree *to, size_t parameter_count,
                   size_t max_rows);
/* They can be used again. */
void parcels_free(Parcels *parcels, Memory *memory);

/* Whether a change of so many rows cannot start and end within the cap. */
static inline bool is_past_cap(size_t changed_rows, size_t max_rows) {
    return max_rows != 0 && changed_rows / 2 > max_rows;
}
