#include "lang/parser.h"

#include <utf8proc.h>

#include "lang/message.h"

TokenKind peek(const Parser *parser) {
    Lexer lexer = parser->lexer;
    lexer_advance(&lexer);
    return lexer.token.kind;
}

Place parser_place(Parser *parser, const char *at) {
    if (at < parser->cursor.at) parser->cursor = parser->start;
    text_cursor_advance(&parser->cursor, at);
    return parser->cursor.place;
}

Status parser_fail(Parser *parser, const char *at, const char *format, ...) {
    Error cause;
    ERROR_FORMAT(&cause, format);
    Statement statement = {.place = parser->start.place, .source = parser->piece.text};
    parser->error.place = parser_place(parser, at);
    parser->error.message = message_at(parser->arena, &statement, parser->error.place, cause.message);
    return parser->error.message != NULL ? ENTAIL_VALIDATION : ENTAIL_NO_MEMORY;
}

/* What SQL has taught people to write. */
static const struct {
    const char *word, *advice;
} HABITS[] = {
    {"or", ". Alternatives stand in brackets, as in (a or b, c), and 'or' is in lower case"},
    {"and", ". The parts of a body are joined with ',', as in task(I, P), P > 2"},
    {"like", ". Write starts_with(S, \"a\") = true, or use ends_with, contains or regex_match"},
    {"ilike", ". Write contains(lower(S), \"a\") = true, or use starts_with, ends_with or regex_match"},
    {"is", ". Write X = null, or X != null"},
    {"between", ". Write X >= 1, X <= 9"},
    {"in", ". Write X in (1, 2), or X not in (1, 2), in lower case"},
    {"where", ". Tests follow the atoms, as in ?task(I, P), P > 2"},
    {"order", ". Mark the variable, as in ?task(I, Due:desc)"},
    {"group", ". A head's other columns are its groups, as in ?(Team, count<I>) <- task(I, Team)"},
    {"limit", ". A query ends in , limit(10)"},
    {"as", ". Name a value with a variable, as in Total = Price * Count"},
};

static const char *likely_fix(const Parser *parser) {
    const Token *token = &parser->lexer.token;
    if (token->kind == TOKEN_END) return parser->lexer.open_brackets > 0 ? ": a bracket is still open" : "";
    for (size_t i = 0; token_is_word(token->kind) && i < COUNT_OF(HABITS); i++)
        if (word_matches(token->text, HABITS[i].word)) return HABITS[i].advice;
    if (word_matches(token->text, "not"))
        return ". Only 'in' may follow it. For the rest, write starts_with(S, \"a\") = false, or (X < 1 or X > 9)";
    if (!token->starts_line) return "";
    return ". This line continues the statement above, as any does that is indented or follows an open "
           "bracket, "
           "',' or '<-'";
}

Status parser_fail_expected(Parser *parser, const char *wanted) {
    const Token *token = &parser->lexer.token;
    if (token->kind == TOKEN_END)
        return parser_fail(parser, here(parser), "Expected %s, but the statement ends%s", wanted,
                           likely_fix(parser));
    if (token->kind == TOKEN_BAD) {
        if (token->advice != NULL) return parser_fail(parser, here(parser), "%s", token->advice);
        int32_t character = 0;
        (void)utf8proc_iterate((const uint8_t *)here(parser), (utf8proc_ssize_t)token->text.length,
                               &character);
        if (character < ' ' || character > '~')
            return parser_fail(parser, here(parser),
                               "The character U+%04X may stand only in a string or a comment",
                               (unsigned)character);
    }
    if (token->kind == TOKEN_STRING)
        return parser_fail(parser, here(parser), "Expected %s, but found a string%s", wanted,
                           likely_fix(parser));
    return parser_fail(parser, here(parser), "Expected %s, but found '%.*s'%s", wanted,
                       BYTES_ARG(excerpt(token->text)), likely_fix(parser));
}

Status parser_expect(Parser *parser, TokenKind kind, const char *wanted) {
    return consume(parser, kind) ? ENTAIL_OK : parser_fail_expected(parser, wanted);
}

Status parser_expect_end(Parser *parser, const char *wanted) {
    return current(parser) == TOKEN_END ? ENTAIL_OK : parser_fail_expected(parser, wanted);
}

Status stack_push(Parser *parser, const void *item, size_t size) {
    Stack *stack = parser->stack;
    if (size > stack->capacity - stack->length) {
        size_t capacity = 2 * (stack->length + size);
        char *data = memory_alloc(parser->arena->memory, capacity);
        TRY_ALLOC(data);
        memcpy(data, stack->data, stack->length);
        if (stack->data != stack->inline_room)
            memory_free(parser->arena->memory, stack->data, stack->capacity);
        stack->data = data;
        stack->capacity = capacity;
    }
    memcpy(stack->data + stack->length, item, size);
    stack->length += size;
    return ENTAIL_OK;
}

void *stack_take(Parser *parser, size_t mark) {
    Stack *stack = parser->stack;
    ASSERT(mark <= stack->length);
    size_t size = stack->length - mark;
    stack->length = mark;
    return arena_copy(parser->arena, stack->data + mark, size);
}
