/* Cuts a program into statements. It allocates nothing and finds no fault: that is left to the parser. */
#pragma once

#include "base/bytes.h"

typedef struct {
    const char *at, *end;
    size_t shared_indent;
} Splitter;

typedef struct {
    Bytes text;     /* From its first visible character to its last; comments in between stay. */
    bool has_arrow; /* Or a ":-" that was meant as one. */
} Piece;

/* `at` starts past a byte-order mark. */
Splitter splitter_make(Bytes program);
/* False at the end. */
bool splitter_next(Splitter *splitter, Piece *out);

/* Whether the statement is a command that takes free text, such as a password or a path. Quotes and brackets
 * mean nothing there, and a comment starts only where a word could. */
bool takes_free_text(Bytes statement);
/* The `reads` or `writes` that follows `on <graph>` in `.apikey create` and `.issuer create`, where free text
 * gives way to code. NULL for any other statement. */
const char *patterns_start(Bytes statement);
