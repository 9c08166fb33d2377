/* The names of the columns of a query's answer. */
#pragma once

#include "lang/columns.h"

/* `schema` is that of the first atom's relation, or NULL. The names are all in the arena. */
MUST_USE Status column_names(Arena *arena, const Statement *query, const Statement *schema,
                             const char *const **names, size_t *count);
