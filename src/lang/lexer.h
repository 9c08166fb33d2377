/* The tokens of one statement. Lexing cannot fail: what is no token comes as TOKEN_BAD. To look ahead, copy
 * the lexer. */
#pragma once

#include "base/bytes.h"

typedef enum {
    TOKEN_END,
    TOKEN_BAD,
    TOKEN_NAME,
    TOKEN_VARIABLE,
    TOKEN_WILDCARD,
    TOKEN_PARAMETER,
    TOKEN_INT, /* Numbers have no sign. */
    TOKEN_FLOAT,
    TOKEN_STRING, /* With its quotes. */
    TOKEN_ARROW,
    TOKEN_BANG,
    TOKEN_QUESTION,
    TOKEN_COMMA,
    TOKEN_COLON,
    TOKEN_OPEN_PAREN,
    TOKEN_OPEN_SQUARE,
    TOKEN_OPEN_BRACE,
    TOKEN_CLOSE_PAREN,
    TOKEN_CLOSE_SQUARE,
    TOKEN_CLOSE_BRACE,

    /* The operators, in the order of Arithmetic and then of Comparison. */
    TOKEN_PLUS,
    TOKEN_MINUS,
    TOKEN_STAR,
    TOKEN_SLASH,
    TOKEN_PERCENT,
    TOKEN_EQUAL,
    TOKEN_NOT_EQUAL,
    TOKEN_LESS,
    TOKEN_LESS_EQUAL,
    TOKEN_GREATER,
    TOKEN_GREATER_EQUAL,
} TokenKind;

typedef struct {
    TokenKind kind;
    bool starts_line; /* And is not the statement's first. */
    Bytes text;
    const char *advice; /* For TOKEN_BAD: what to tell the user, or NULL if it is just a stray character. */
} Token;

typedef struct {
    const char *at, *end;
    const char *past_previous; /* The end of the token before the current one. */
    size_t open_brackets;      /* Counting the current token. */
    Token token;
} Lexer;

/* `text` is valid UTF-8. The first token is current. */
Lexer lexer_make(Bytes text);
void lexer_advance(Lexer *lexer);

static inline bool token_is_word(TokenKind kind) { return kind == TOKEN_NAME || kind == TOKEN_VARIABLE; }
static inline bool token_is_number(TokenKind kind) { return kind == TOKEN_INT || kind == TOKEN_FLOAT; }
static inline bool token_is_operator(TokenKind kind) { return kind >= TOKEN_PLUS; }
static inline bool token_is_arithmetic(TokenKind kind) { return kind >= TOKEN_PLUS && kind <= TOKEN_PERCENT; }
static inline bool token_is_comparison(TokenKind kind) { return kind >= TOKEN_EQUAL; }
