/* The order of a query's rows: by its sort marks as they are written, and then by the other columns. */
#pragma once

#include "lang/ast.h"
#include "value/value.h"

typedef struct {
    uint32_t column;
    bool descending;
} SortKey;

/* Only the first solutions of each group of a clause matter. A group is the first `group_width` words of the
 * head, and the keys are the other positions. */
typedef struct {
    LIST(SortKey) keys; /* Empty if all solutions matter. */
    uint32_t group_width;
    uint64_t count;
    bool skips_null; /* A solution whose first key is null does not count. */
} Top;

typedef struct {
    LIST(SortKey) keys; /* The marked columns, each once. */
    size_t width;
} Ordering;

bool query_is_marked(const Statement *query);
MUST_USE Status ordering_of(Arena *arena, const Statement *query, Ordering *out);
/* A RowCompareFn. */
int ordering_compare(const void *ordering, const Value *a, const Value *b);
