/* From all of a query's rows to those of its reply. For this folder only. */
#pragma once

#include "request/run.h"

/* Leaves the rows that the query's limit and offset select, at most `cap` unless that is 0. They are in the
 * query's order if it asks for one or they are few. */
MUST_USE Status keep_page(Run *run, const Statement *query, size_t cap, Rows *rows, Execution *exec);
/* The most rows that a reply may have; 0 is any number. */
size_t reply_row_cap(const Run *run);
/* Whether `kept` of a query's `total` rows are fewer than its limit and offset select. */
static inline bool page_is_capped(const Statement *query, uint64_t total, size_t kept) {
    return total - kept > query->skip && (!query->paged || kept < query->limit);
}
