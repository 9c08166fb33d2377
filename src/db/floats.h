/* A `float` column holds floats: an int that is written to it is converted. For this folder only. */
#pragma once

#include "db/transaction.h"

/* Converts, in place, the `arity` values from `first_column` on of each row that is bound for the relation. A
 * row to delete stays as it is if it is stored so. */
void floats_convert_rows(const Transaction *transaction, const char *name, uint32_t arity, const Rows *rows,
                         size_t first_column, bool inserts);
/* The session fact, or a converted copy in the arena. `schema` may be NULL. NULL when memory runs out. */
MUST_USE const Statement *floats_convert_fact(Arena *arena, const Statement *schema, const Statement *fact);

/* Whether a stored row has an int in a float column, as it may from before its schema; or -0.0, which version
 * 0.1 stored. */
bool floats_row_is_unconverted(const Relation *relation, const Word *row);
/* Rewrites those rows, as no delete or insert of the user's: it leaves no tombstone, and no version keeps a
 * row out. It adds to `*left` those that would take another row's key and, with `exactly`, those whose ints
 * no float equals. */
MUST_USE Status floats_convert_stored(Transaction *transaction, const Relation *relation, bool exactly,
                                      uint64_t *left);
