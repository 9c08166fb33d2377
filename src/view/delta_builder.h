/* Writes rows of values into a delta. For this folder only. */
#pragma once

#include "store/rows.h"
#include "store/tree.h"
#include "view/delta.h"

typedef struct {
    size_t start, length;
    bool inserted;
} BuiltRow;

typedef struct {
    RowEncoding encoding;
    Buffer text;
    LIST(BuiltRow) rows;
} DeltaBuilder;

static inline DeltaBuilder builder_make(Memory *memory, RowEncoding encoding) {
    return (DeltaBuilder){encoding, .text = buffer_make(memory)};
}
void builder_free(DeltaBuilder *builder);

void builder_add(DeltaBuilder *builder, const Value *row, size_t width, bool inserted);
/* Adds what follows the prefix in each of the tree's rows that begin with it. */
void builder_add_all(DeltaBuilder *builder, const Tree *tree, const Value *prefix, size_t length,
                     bool inserted);
/* Gives NULL for no rows. The builder is empty afterwards. */
MUST_USE Status builder_finish(DeltaBuilder *builder, Delta **out);

/* A delta that inserts these rows. With `in_order` it keeps their order, and cannot be combined. */
MUST_USE Status delta_of_rows(Memory *memory, RowEncoding encoding, const Rows *rows, bool in_order,
                              Delta **out);
