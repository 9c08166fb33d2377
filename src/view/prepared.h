/* The deltas between two states of a view, written ahead by a catch-up task, so that the writer has only to
 * route them. For this folder only.
 *
 * Threads     One at a time. */
#pragma once

#include "view/views.h"

/* What changed under one set of constants. */
typedef struct {
    const Word *parameters; /* In one of the two trees. */
    uint64_t growth;        /* Rows in, less rows out. */
    Delta *delta;           /* NULL if it was too large to end within the cap. */
} PreparedDelta;

typedef struct {
    LIST(PreparedDelta) list;
    size_t rows;
    const Node *from; /* The root of the earlier state. */
    bool whole;
    const atomic_bool *cancelled; /* For the caller to set before they are written. */
} PreparedDeltas;

/* If memory runs out, or they are cancelled, they are left empty, and not `whole`.  */
void prepared_write(PreparedDeltas *prepared, const ViewOptions *options, const Tree *from, const Tree *to,
                    size_t parameter_count);
/* They can be used again. */
void prepared_free(PreparedDeltas *prepared, Memory *memory);

/* Whether a change of so many rows cannot start and end within the cap. */
static inline bool is_past_cap(size_t changed_rows, size_t max_rows) {
    return max_rows != 0 && changed_rows / 2 > max_rows;
}
