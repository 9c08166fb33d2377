/* In a strict graph, an int that is written to a `float` column becomes a float, so that the column joins
 * with others of its type. For this folder only. */
#pragma once

#include "db/transaction.h"

/* Converts, in place, the `arity` values from `first_column` on of each row that is bound for the relation. A
 * row to delete stays as it is if it is stored so, since it may be older than the mode. */
void floats_convert_rows(const Transaction *transaction, const char *name, uint32_t arity, const Rows *rows,
                         size_t first_column, bool inserts);
/* The session fact, or a converted copy in the arena. `schema` may be NULL. NULL when memory runs out. */
MUST_USE const Statement *floats_convert_fact(Arena *arena, const Catalog *catalog, const Statement *schema,
                                              const Statement *fact);
