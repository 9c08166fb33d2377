/* The order of a query's rows: by its sort marks as they are written, and then by the other columns. */
#pragma once

#include "lang/ast.h"
#include "value/value.h"

typedef struct {
    uint32_t column;
    bool descending;
} SortKey;

typedef struct {
    LIST(SortKey) keys; /* The marked columns, each once. */
    size_t width;
} Ordering;

bool query_is_marked(const Statement *query);
MUST_USE Status ordering_of(Arena *arena, const Statement *query, Ordering *out);
/* A RowCompareFn. */
int ordering_compare(const void *ordering, const Value *a, const Value *b);
