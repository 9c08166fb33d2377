/* Mirrored relations: those whose rows a source copies from another database. Only a caller with `is_source`
 * may change their rows, schema or key. A what-if may change their rows too.
 *
 * Threads     As for the transaction. */
#pragma once

#include "txn/transaction.h"

/* Gives a relation that has a schema to this source. With NULL, it becomes an ordinary one again. */
MUST_USE Status mirror_assign(Transaction *transaction, const char *name, const char *source, Error *err);
/* Makes the relation if need be. The caller sees that its rows fit the schema and the key, and closes it. */
MUST_USE Status mirror_open(Transaction *transaction, const char *name, uint32_t arity,
                            StoredRelation *stored, Error *err);

/* For this folder: each refuses a change that only a source may make. */
MUST_USE Status mirror_check_rows(const Transaction *transaction, const Relation *relation, Error *err);
MUST_USE Status mirror_check_definitions(const Transaction *transaction, Error *err);
