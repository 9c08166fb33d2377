/* Text to checked syntax tree.
 *
 * Ownership   A program copies all that it needs of the text and the parameters.
 * Threads     Any. */
#pragma once

#include "lang/traits.h"

/* The parser only counts the words of these, and src/source reads them. */
#define SOURCE_CREATE_USAGE                                                                                  \
    ".source create <name> postgres <url> [publication <name>] tables <table>, ... [replace]"
#define SOURCE_ALTER_USAGE ".source alter <name> url <url> | tables <table>, ... [replace] | copy"

/* The greatest `max_depth`. */
enum { TERM_DEPTH_MAX = 1024 };

typedef struct {
    const char *name; /* Without the $. */
    Datum value;
    Bytes list;        /* If it was given as a JSON array, that text, for `in`. */
    bool is_only_list; /* It is no vector, and so has no value. */
} Parameter;

typedef struct {
    const Parameter *parameters;
    size_t parameter_count;
    uint32_t max_depth;      /* Of a term or a type. 0 is 128; at most TERM_DEPTH_MAX. */
    size_t max_string_bytes; /* 0 is none. */
    size_t max_rows;         /* In one statement. 0 is none. */
} ParseOptions;

enum { PARSE_ERRORS_MAX = 100 }; /* Parsing stops at this many. */

typedef struct {
    Place place;
    size_t statement;    /* From 0. */
    const char *message; /* In the form of lang/message.h. */
} ParseError;

typedef struct {
    Arena arena;
    Bytes text; /* Sources and plain strings point into it. */
    Statement *statements;
    size_t count;
    ParseError *errors; /* At most one for each statement. With any, the statements are not to be used. */
    size_t error_count;
} Program;

/* Gives a program, perhaps one with errors, or ENTAIL_NO_MEMORY. `options` may be NULL. */
MUST_USE Status program_parse(Memory *memory, Bytes text, const ParseOptions *options, Program **out);
/* Parses text that was accepted before, such as a stored rule, so no configured limit applies. */
MUST_USE Status program_reparse(Memory *memory, Bytes text, Program **out);
/* The one way to keep a rule, schema, type or query after its program is freed. The copy is parsed from the
 * canonical text (lang/unparse.h), so it equals what replay builds, places included. It may have errors: a
 * parameter can have a value that no literal can spell. */
MUST_USE Status statement_copy(Memory *memory, const Statement *statement, Program **out);
void program_free(Program *program);
/* For FREED_BY. */
static inline void program_release(Program **program) { program_free(*program); }

/* Whether it has a statement of CLASS_WRITE. */
bool program_has_writes(const Program *program);

/* Whether it ends in .whatif, so that none of its writes is kept. */
static inline bool program_is_whatif(const Program *program) {
    return program->count > 0 && program->statements[program->count - 1].kind == COMMAND_WHATIF;
}

/* Whether the text holds at least one statement and nothing but queries, well formed or not. It does not
 * parse them, and allocates nothing. */
bool program_is_only_queries(Bytes text);

/* Whether a filter or the search has this name, so that no relation may. It must not be empty. */
bool name_is_built_in(Bytes name);
