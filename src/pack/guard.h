/* The negation guard for what a removal leaves in part. The engine guards only names that go altogether. For
 * this folder only. */
#pragma once

#include "base/map.h"
#include "catalog/catalog.h"

/* ENTAIL_CONFLICT if a clause that stays negates one of the names in `shrinking`, or something derived from
 * one. Both maps are sets, and the first is added to. */
MUST_USE Status guard_shrinking(const Catalog *catalog, Map *shrinking, const Map *removed_clauses,
                                Error *err);
