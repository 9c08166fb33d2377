/* From all of a query's rows to those of its reply. For this folder only. */
#pragma once

#include "db/run.h"

/* Leaves the rows that the query's limit and offset select, at most `cap` unless that is 0. They are in the
 * query's order if it asks for one or they are few. */
MUST_USE Status keep_page(Run *run, const Statement *query, size_t cap, Rows *rows, Work *work);
/* The most rows that a reply may have; 0 is any number. */
size_t reply_row_cap(const Run *run);
