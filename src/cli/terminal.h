/* Text on a terminal: how wide it is, colour, and keeping stored text from acting as escape codes. */
#pragma once

#include <stdio.h>

#include "base/buffer.h"

/* The first character of `text`, which is not empty. A byte that is not UTF-8 is one character. */
typedef struct {
    size_t length;   /* In bytes. */
    size_t width;    /* In columns, if it is not a control. */
    int32_t code;    /* Its code point, or the byte. */
    bool is_control; /* It would move the cursor, start an escape code, or reorder the line. */
} Glyph;

Glyph terminal_glyph(Bytes text);
/* Of text that has no controls. */
size_t terminal_width(Bytes text);
/* Appends the text with each control spelled out, as in \n or \u001b. */
void terminal_escape(Buffer *out, Bytes text);
/* Prints the text like that, but keeps its line feeds and tabs. */
void terminal_print(FILE *out, Bytes text);
/* The same on a terminal. A file or a pipe gets the text as it is. */
void terminal_write(FILE *out, Bytes text);

bool terminal_is(FILE *file);
/* 0 if it is no terminal. */
size_t terminal_columns(FILE *file);

typedef enum { STYLE_PLAIN, STYLE_BOLD, STYLE_FAINT, STYLE_RED, STYLE_GREEN, STYLE_YELLOW } Style;

/* The code that starts a style, or "" where there is no colour: off a terminal, or under NO_COLOR. */
const char *terminal_style(FILE *file, Style style);
