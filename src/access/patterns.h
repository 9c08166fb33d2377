/* The rows that a restricted key may read. A query is checked by its text alone, so a refusal says nothing of
 * what the graph holds.
 *
 * Threads     Any: patterns never change. */
#pragma once

#include "lang/parse.h"

typedef struct Patterns Patterns;

/* Those of an `.apikey create` that has some. */
MUST_USE Status patterns_of_command(Memory *memory, const Statement *command, Patterns **out);
/* From what patterns_text gave. ENTAIL_CORRUPT for other text. */
MUST_USE Status patterns_parse(Memory *memory, const char *text, Patterns **out);
/* Accepts NULL. */
void patterns_free(Patterns *patterns);
/* As in: visible("bob", _, _), folder(_, _) */
const char *patterns_text(const Patterns *patterns);

/* Both return ENTAIL_OK or ENTAIL_ACCESS_DENIED. */
MUST_USE Status patterns_check_query(const Patterns *patterns, const Statement *query, Error *err);
MUST_USE Status patterns_check_program(const Patterns *patterns, const Program *program, Error *err);
