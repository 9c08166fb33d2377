/* Follows the stored rules down from some relations to all that those are derived from. */
#pragma once

#include "catalog/catalog.h"

/* Each relation enters `pending` once. */
typedef struct {
    const Catalog *catalog;
    Arena *arena;
    bool *seen;
    LIST(const Relation *) pending;
} Descent;

MUST_USE Status descent_begin(Descent *descent, const Catalog *catalog, Arena *arena);
MUST_USE Status descent_add(Descent *descent, const char *name);
/* Adds what the relation's clauses read, or only what they negate. `*reads_name` is set if `name` is among
 * that. */
MUST_USE Status descent_add_reads(Descent *descent, const Relation *relation, bool negated_only,
                                  const char *name, bool *reads_name);

/* ENTAIL_CONFLICT if some rule negates `name`, or anything that depends on it. */
MUST_USE Status check_not_negated(Descent *descent, const char *name, Error *err);
