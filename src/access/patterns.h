/* The rows that a restricted key or a token may read and write. A statement is first checked by its text
 * alone, so a refusal says nothing of the relations that no pattern names. It is checked again once the
 * schemas have told its columns. No check looks at a row, so none can tell of one.
 *
 * Threads     Any: patterns never change. */
#pragma once

#include "db/db.h"
#include "lang/parse.h"
#include "text/json.h"

/* Lives in its program's arena. The program's later statements are the schemas that they were made under. */
typedef struct {
    Program *program;
    const Statement *command; /* Its body has the patterns that are read, and its targets those written. */
    const char *clauses;      /* As in: reads visible("bob", _), folder(_, _) writes note("bob", _) */
    const char *text;         /* The same without the word `reads`. */
    const char *stored_text;  /* That, and then a line for each schema. */
    int64_t made_ms;
} Patterns;

/* Those of an `.apikey create` or an `.issuer create` that has some. They remember what the graph calls their
 * columns now. */
MUST_USE Status patterns_of_command(Db *db, Memory *memory, const char *graph, const Statement *command,
                                    int64_t made_ms, Patterns **out);
/* From their `stored_text`. ENTAIL_CORRUPT for other text. */
MUST_USE Status patterns_parse(Memory *memory, const char *text, int64_t made_ms, Patterns **out);
/* An issuer's, with each claim filled in. ENTAIL_ACCESS_DENIED if one is missing or is no single value. */
MUST_USE Status patterns_fill(Memory *memory, const Patterns *patterns, const Json *claims, Patterns **out,
                              Error *err);
/* Accepts NULL. */
void patterns_free(Patterns *patterns);

/* patterns_check.c. Each status is ENTAIL_OK or ENTAIL_ACCESS_DENIED. */

MUST_USE Status patterns_check_query(const Patterns *patterns, const Statement *query, Error *err);
MUST_USE Status patterns_check_program(const Patterns *patterns, const Program *program, Error *err);
/* The second checks, of a statement that is resolved. */
bool patterns_cover(const Patterns *patterns, const struct Catalog *catalog, const Statement *query);
MUST_USE Status patterns_check_write(const Patterns *patterns, const struct Catalog *catalog,
                                     const Statement *write, Error *err);
