/* How a change to the facts would move a query's answer, found without the writer.
 *
 * The query's view is forked from a snapshot with all that is warm under it, and maintained through the
 * change as a commit would maintain it. What is cold is first evaluated, for the query's constants alone.
 *
 * Threads     Any. */
#pragma once

#include "eval/query/solve.h"

/* The solver's source is the state before, and `after` shares its nodes. Makes `out` in the execution's
 * scratch: the query's columns, then 1 or -1. `*maintainable` is false, and nothing is done, if the query
 * reads the time, a vector index or a session's facts. */
MUST_USE Status preview_change(const Solver *solver, const Tree *after, const Statement *query, bool as_json,
                               Rows *out, bool *maintainable, Error *err);

/* What a preview needs to find a view's tables. It is in the working roots, under the view's shape. */
static inline uint64_t view_recipe(uint64_t salt, bool slices_all) { return salt << 1 | slices_all; }
