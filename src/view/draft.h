/* Writes rows of values into a delta. For this folder only. */
#pragma once

#include "base/buffer.h"
#include "store/tree.h"
#include "view/delta.h"

typedef struct {
    size_t start, length;
    bool inserted;
} DraftRow;

typedef struct {
    Buffer text;
    LIST(DraftRow) rows;
} Draft;

static inline Draft draft_make(Memory *memory) { return (Draft){.text = buffer_make(memory)}; }
void draft_free(Draft *draft);

void draft_add(Draft *draft, const Value *row, size_t width, bool inserted);
/* Adds what follows the prefix in each of the tree's rows that begin with it. */
void draft_add_all(Draft *draft, const Tree *tree, const Value *prefix, size_t length, bool inserted);
/* Gives NULL for no rows. The draft is empty afterwards. */
MUST_USE Status draft_finish(Draft *draft, Delta **out);
/* Keeps inserted rows in the order that they were added, so it cannot be combined with another. */
MUST_USE Status draft_finish_in_order(Draft *draft, Delta **out);
