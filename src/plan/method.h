/* The optional methods of planning and evaluation. None changes an answer, which tests check by switching
 * them off. */
#pragma once

#include "store/store.h"

typedef enum {
    METHOD_DEMAND = 1 << 0,        /* Magic sets. */
    METHOD_RANGES = 1 << 1,        /* Comparisons and prefixes narrow a probe. */
    METHOD_ORDER = 1 << 2,         /* Pages, min and max read an index in order, and stop early. */
    METHOD_GROUPED_ROWS = 1 << 3,  /* Rows that differ only in unused columns are visited once. */
    METHOD_MOVING_BOUNDS = 1 << 4, /* A bound that moves visits only the rows that it passes. */
    METHOD_HELPER_TABLES = 1 << 5, /* Computed columns and branches of a body get tables of their own. */
    METHOD_CLAUSE_INDEX = 1 << 6,  /* Clauses are found by their constants. */
    METHOD_PLAN_CACHE = 1 << 7,    /* Queries of one shape share a logical plan. */
    METHODS_ALL = (1 << 8) - 1,
} Method;

static inline bool method_is_on(const Store *store, Method method) {
    return (store->methods_off & method) == 0;
}
