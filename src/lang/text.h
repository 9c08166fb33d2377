/* What every reader of program text agrees on: characters, line breaks, comments and places. */
#pragma once

#include "lang/ast.h"

static inline bool is_digit(char c) { return c >= '0' && c <= '9'; }
static inline bool is_lower(char c) { return c >= 'a' && c <= 'z'; }
static inline bool is_upper(char c) { return c >= 'A' && c <= 'Z'; }
static inline bool is_word_byte(char c) { return is_lower(c) || is_upper(c) || is_digit(c) || c == '_'; }
static inline bool is_blank(char c) { return c == ' ' || c == '\t' || c == '\f' || c == '\v'; }
static inline bool is_line_break(char c) { return c == '\n' || c == '\r'; }
static inline bool is_continuation_byte(char c) { return ((unsigned char)c & 0xC0) == 0x80; }

static inline const char *text_end(Bytes text) { return text.data + text.length; }
static inline Bytes text_between(const char *start, const char *end) {
    return (Bytes){start, (size_t)(end - start)};
}

static inline const char *word_end(const char *at, const char *end) {
    while (at < end && is_word_byte(*at)) at++;
    return at;
}

static inline bool starts_comment(const char *at, const char *end) {
    return at[0] == '/' && end - at > 1 && (at[1] == '/' || at[1] == '*');
}

/* The first line break from `at` on, or `end`. */
const char *line_end(const char *at, const char *end);
/* Just past the comment that starts at `at`, or NULL if it is never closed. */
const char *comment_end(const char *at, const char *end);
/* Moves `*at` from an opening quote to the closing one. If the line has none, gives false and stops at its
 * last byte, so that no byte is searched twice. */
bool skip_string(const char **at, const char *end);
/* The first byte that is not part of valid UTF-8, or NULL. */
const char *find_invalid_utf8(Bytes text);

/* Whether it holds only A-Z a-z 0-9 _ . : -, as the name of an index or a subscription must. */
bool is_label(Bytes name);
/* Whether the text starts with a dot command whose arguments may be secret. */
bool starts_secret_command(Bytes text);

/* A byte of the text, with its place. */
typedef struct {
    const char *at;
    Place place;
} TextCursor;

/* `target` is not before the cursor, nor in the middle of a CRLF. */
void text_cursor_advance(TextCursor *cursor, const char *target);

/* At most the first 64 bytes of valid UTF-8, to be quoted in a message. */
Bytes excerpt(Bytes text);
