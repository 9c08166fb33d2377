/* The answer to a query: its columns, its order and its page (language.md, section 9). */
#pragma once

#include "model/world.h"

/* Whether the body is safe and uses each known relation with its arity. */
bool body_is_accepted(Context *context, const World *world, const Body *body);

/* As far as its text alone can tell. */
bool query_is_safe(Context *context, const Statement *query);
/* Whether it is safe, fits the relations, and is free of slips. */
bool query_is_accepted(Context *context, World *world, const Statement *query);

/* The rows, sorted if the query has marks or a limit; NULL if the query is refused. */
const RowSet *query_rows(Context *context, World *world, const Statement *statement);
/* Compares two rows of an answer as far as the query promises an order: 0 where it leaves them free. */
int query_order(const Statement *query, const Cell *a, const Cell *b, uint32_t arity);
bool query_has_marks(const Statement *query);
