/* The columns of a query's answer. */
#pragma once

#include "lang/ast.h"

/* Gives a query that is written with no head the rest of its columns: the variables of its other literals,
 * in the order in which they appear, other than under a negation. One that would have no column gives true.
 */
MUST_USE Status query_find_columns(Arena *arena, Statement *query);
/* The first that holds the variable, or UINT32_MAX. */
uint32_t query_column_of(const Statement *query, uint32_t variable);

static inline uint32_t query_width(const Statement *query) {
    return query_leading_columns(query) + query->arity;
}
