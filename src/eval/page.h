/* From all of a query's rows to those that it asks for, in its order. */
#pragma once

#include "eval/execution.h"
#include "lang/ast.h"
#include "store/rows.h"

/* Puts the rows in the query's order, and leaves the first `kept`. `exec` may be NULL. */
MUST_USE Status page_sort(const Statement *query, size_t kept, Rows *rows, Execution *exec);
/* Leaves the rows that the query's limit and offset select, at most `cap` unless that is 0. They are in the
 * query's order if it asks for one, if they are few, or with `always_sorted`. */
MUST_USE Status page_cut(const Statement *query, size_t cap, bool always_sorted, Rows *rows, Execution *exec);
/* Leaves the set that a subscriber to the query holds, in word order. `as_json` is as in a RowEncoding. */
MUST_USE Status page_as_watched(const Statement *query, bool as_json, Rows *rows, Execution *exec);

/* Whether `kept` of a query's `total` rows are fewer than its limit and offset select. */
static inline bool page_is_capped(const Statement *query, uint64_t total, size_t kept) {
    return total - kept > query->skip && (!query->paged || kept < query->limit);
}
