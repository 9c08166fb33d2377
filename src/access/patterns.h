/* The rows that a restricted key may read. A query is first checked by its text alone, so a refusal says
 * nothing of the relations that no pattern names. It is checked again once the schemas have told its columns.
 *
 * Threads     Any: patterns never change. */
#pragma once

#include "db/db.h"
#include "lang/parse.h"

typedef struct Patterns Patterns;

/* Those of an `.apikey create` that has some. They remember what the graph calls their columns now. */
MUST_USE Status patterns_of_command(Db *db, Memory *memory, const char *graph, const Statement *command,
                                    int64_t made_ms, Patterns **out);
/* From what patterns_stored_text gave. ENTAIL_CORRUPT for other text. */
MUST_USE Status patterns_parse(Memory *memory, const char *text, int64_t made_ms, Patterns **out);
/* Accepts NULL. */
void patterns_free(Patterns *patterns);
/* As in: visible("bob", _, _), folder(_, _) */
const char *patterns_text(const Patterns *patterns);
/* The same, and then a line for each schema that they remember. */
const char *patterns_stored_text(const Patterns *patterns);

/* Both return ENTAIL_OK or ENTAIL_ACCESS_DENIED. */
MUST_USE Status patterns_check_query(const Patterns *patterns, const Statement *query, Error *err);
MUST_USE Status patterns_check_program(const Patterns *patterns, const Program *program, Error *err);
/* The second check, of a query that is resolved. */
bool patterns_cover(const Patterns *patterns, const struct Catalog *catalog, const Statement *query);
