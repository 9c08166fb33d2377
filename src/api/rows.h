/* A cursor over the rows of an answer or a delta. It takes all the memory that it needs at the start, so
 * that a step cannot fail.
 *
 * Ownership   It borrows the columns and rows, and lives in the arena that it was opened with. */
#pragma once

#include "request/request.h"

struct entail_rows {
    const char *const *columns;
    size_t column_count;
    size_t count, taken;
    const Answer *answer; /* NULL if the next is used. */
    const Datum *decoded; /* All cells of a delta. */
    Datum *cells;         /* Of the current row. */
    bool has_row;
    char *room; /* For its strings. */
};

MUST_USE Status rows_of_answer(Arena *arena, const Answer *answer, entail_rows *out);
/* `encoded` may be NULL, for no rows. */
MUST_USE Status rows_of_delta(Arena *arena, const Answer *shape, const EncodedRows *encoded,
                              entail_rows *out);
