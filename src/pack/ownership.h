/* Which of a graph's clauses are a pack's. The record holds a clause as it was installed, and `.rel alter`
 * may have rewritten it since.
 *
 * Threads     Any. */
#pragma once

#include "lang/resolve.h"
#include "pack/record.h"

typedef LIST(Bytes) ClauseTexts;

/* Gives, for each of these rows of RECORD_CLAUSE, the text that its clause has now among `stored`, which are
 * all the graph's. A clause that is gone keeps the recorded text. */
MUST_USE Status recorded_clauses_now(Arena *arena, const Headings *headings, const ClauseTexts *stored,
                                     const RecordRows *recorded, Bytes **out);
