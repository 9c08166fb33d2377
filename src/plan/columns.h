/* The columns of a query's answer. */
#pragma once

#include "lang/ast.h"

typedef LIST(uint32_t) VariableList;

/* The variables whose columns follow those of the first atom. */
MUST_USE Status later_columns(Arena *arena, const Statement *query, VariableList *out);

/* `schema` is that of the first atom's relation, or NULL. The names are all in the arena. */
MUST_USE Status column_names(Arena *arena, const Statement *query, const Statement *schema,
                             const char *const **names, size_t *count);
