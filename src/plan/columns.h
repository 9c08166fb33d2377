/* The names of the columns of a query's answer. */
#pragma once

#include "lang/columns.h"
#include "plan/logical_plan.h"

/* `schema` is that of the first atom's relation, or NULL. The names are all in the arena. */
MUST_USE Status column_names(Arena *arena, const Statement *query, const Statement *schema,
                             const char *const **names, size_t *count);
/* In one alternative, whose atoms and variables have these types. */
TypeSet query_column_types(const Statement *query, AtomTypes atoms, const TypeSet *variables,
                           uint32_t column);
/* Gives a flag for each column, which tells whether it may hold decimals; or NULL if none may. */
MUST_USE Status decimal_columns(Arena *arena, Rulebook rulebook, const Statement *query, const bool **out);
