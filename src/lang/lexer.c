#include "lang/lexer.h"

#include "lang/text.h"

/* What other languages have taught people to write. A longer spelling comes before its own start. */
static const struct {
    const char *spelling, *advice;
} HABITS[] = {
    {":-", "A rule is written with '<-', not ':-'"},
    {"==", "Equality is written '=', not '=='"},
    {"<>", "Inequality is written '!=', not '<>'"},
    {"=<", "'At most' is written '<=', not '=<'"},
    {"=>", "'At least' is written '>=', and a rule 'head <- body'"},
    {"\\+", "Negation is written '!', as in !banned(X)"},
    {"~", "Negation is written '!', as in !banned(X)"},
    {"&", "The parts of a body are joined with ','"},
    {"|", "Alternatives are written (a or b), and text is joined with concat(A, B)"},
    {";", "There is no ';': a statement ends with its line, and alternatives are written (a or b)"},
    {"#", "A comment starts with '//', not '#'"},
    {"'", "A string is written in double quotes"},
    {"\u201C", "A string is written in straight double quotes"},
    {"\u201D", "A string is written in straight double quotes"},
    {"\u00A0", "This is a no-break space: replace it with a plain one"},
    {"$", "A parameter is '$' and then a name, as in $id"},
    {"/*", "This comment is never closed: add '*/' (comments nest)"},
    {"\"", "This string is not closed on its line: add '\"', and write a line break as \\n"},
};

static void skip_space(Lexer *lexer) {
    const char *at = lexer->at;
    bool starts_line = false;
    while (at < lexer->end) {
        const char *past = NULL;
        if (is_blank(*at) || is_line_break(*at)) {
            starts_line |= is_line_break(*at);
            past = at + 1;
        } else if (starts_comment(at, lexer->end)) {
            past = comment_end(at, lexer->end);
        } else if (*at == '%' && starts_line && lexer->open_brackets == 0) {
            past = line_end(at, lexer->end);
        }
        if (past == NULL) break;
        at = past;
    }
    lexer->at = at;
    lexer->token.starts_line = starts_line;
}

/* The byte at `offset` in the token that is being read, or zero past the end. */
static char ahead(const Lexer *lexer, size_t offset) {
    if ((size_t)(lexer->end - lexer->at) <= offset) return '\0';
    return lexer->at[offset];
}

static void emit(Lexer *lexer, TokenKind kind, size_t length) {
    lexer->token.kind = kind;
    lexer->token.text = (Bytes){lexer->at, length};
    lexer->at += length;
}

static void emit_bad(Lexer *lexer, size_t length, const char *advice) {
    lexer->token.advice = advice;
    emit(lexer, TOKEN_BAD, length);
}

static size_t word_length(const Lexer *lexer, size_t from) {
    return (size_t)(word_end(lexer->at + from, lexer->end) - lexer->at);
}

static size_t skip_digits(const Lexer *lexer, size_t offset) {
    while (is_digit(ahead(lexer, offset))) offset++;
    return offset;
}

static void lex_number(Lexer *lexer) {
    size_t whole = skip_digits(lexer, 0);
    size_t length = whole;
    if (ahead(lexer, length) == '.' && is_digit(ahead(lexer, length + 1)))
        length = skip_digits(lexer, length + 1);
    if (ahead(lexer, length) == 'e' || ahead(lexer, length) == 'E') {
        char sign = ahead(lexer, length + 1);
        size_t digits = length + (sign == '+' || sign == '-' ? 2 : 1);
        if (is_digit(ahead(lexer, digits))) length = skip_digits(lexer, digits);
    }
    if (is_word_byte(ahead(lexer, length)))
        emit_bad(lexer, word_length(lexer, length),
                 "This is neither a number nor a name: a name starts with a lower-case letter");
    else
        emit(lexer, length == whole ? TOKEN_INT : TOKEN_FLOAT, length);
}

static void lex_dot(Lexer *lexer) {
    Lexer rest = {.at = lexer->at + 1, .end = lexer->end, .open_brackets = lexer->open_brackets};
    skip_space(&rest);
    const char *advice = NULL;
    if (is_digit(ahead(lexer, 1)))
        advice = "A number needs a digit before its point, as in 0.5";
    else if (rest.at == rest.end || lexer->open_brackets == 0)
        advice = "A statement ends with its line: leave out the final '.'";
    if (lexer->token.starts_line && is_word_byte(ahead(lexer, 1)) && !is_digit(ahead(lexer, 1)))
        advice = NULL;
    emit_bad(lexer, 1, advice);
}

static void lex_stray(Lexer *lexer) {
    for (size_t i = 0; i < COUNT_OF(HABITS); i++) {
        size_t length = strlen(HABITS[i].spelling);
        if ((size_t)(lexer->end - lexer->at) < length || memcmp(lexer->at, HABITS[i].spelling, length) != 0)
            continue;
        /* Nothing can be read after an open string or comment, and searching on for each end is quadratic. */
        if (*lexer->at == '"' || *lexer->at == '/') length = (size_t)(lexer->end - lexer->at);
        emit_bad(lexer, length, HABITS[i].advice);
        return;
    }
    size_t length = 1;
    while (is_continuation_byte(ahead(lexer, length))) length++;
    emit_bad(lexer, length, NULL);
}

/* TOKEN_BAD if there is no symbol here. */
static TokenKind symbol_kind(char first, char second, bool in_brackets) {
    switch (first) {
    case '(': return TOKEN_OPEN_PAREN;
    case '[': return TOKEN_OPEN_SQUARE;
    case '{': return TOKEN_OPEN_BRACE;
    case ')': return TOKEN_CLOSE_PAREN;
    case ']': return TOKEN_CLOSE_SQUARE;
    case '}': return TOKEN_CLOSE_BRACE;
    case ',': return TOKEN_COMMA;
    case '?': return TOKEN_QUESTION;
    case '+': return TOKEN_PLUS;
    case '-': return TOKEN_MINUS;
    case '*': return TOKEN_STAR;
    case '%': return TOKEN_PERCENT;
    case '/': return second == '*' ? TOKEN_BAD : TOKEN_SLASH;
    case ':': return second == '-' && !in_brackets ? TOKEN_BAD : TOKEN_COLON;
    case '=': return second == '=' || second == '<' || second == '>' ? TOKEN_BAD : TOKEN_EQUAL;
    case '!': return second == '=' ? TOKEN_NOT_EQUAL : TOKEN_BANG;
    case '>': return second == '=' ? TOKEN_GREATER_EQUAL : TOKEN_GREATER;
    case '<':
        if (second == '-') return TOKEN_ARROW;
        if (second == '=') return TOKEN_LESS_EQUAL;
        return second == '>' ? TOKEN_BAD : TOKEN_LESS;
    default: return TOKEN_BAD;
    }
}

static void lex_symbol(Lexer *lexer) {
    TokenKind kind = symbol_kind(*lexer->at, ahead(lexer, 1), lexer->open_brackets > 0);
    if (kind == TOKEN_BAD) {
        lex_stray(lexer);
        return;
    }
    if (kind >= TOKEN_OPEN_PAREN && kind <= TOKEN_OPEN_BRACE) lexer->open_brackets++;
    if (kind >= TOKEN_CLOSE_PAREN && kind <= TOKEN_CLOSE_BRACE && lexer->open_brackets > 0)
        lexer->open_brackets--;
    bool is_pair = kind == TOKEN_ARROW || kind == TOKEN_NOT_EQUAL || kind == TOKEN_LESS_EQUAL ||
                   kind == TOKEN_GREATER_EQUAL;
    emit(lexer, kind, is_pair ? 2 : 1);
}

void lexer_advance(Lexer *lexer) {
    lexer->past_previous = lexer->at;
    skip_space(lexer);
    char first = ahead(lexer, 0);
    if (lexer->at == lexer->end) {
        emit(lexer, TOKEN_END, 0);
    } else if (is_digit(first)) {
        lex_number(lexer);
    } else if (is_lower(first)) {
        emit(lexer, TOKEN_NAME, word_length(lexer, 1));
    } else if (is_word_byte(first)) {
        size_t length = word_length(lexer, 1);
        emit(lexer, first == '_' && length == 1 ? TOKEN_WILDCARD : TOKEN_VARIABLE, length);
    } else if (first == '"') {
        const char *quote = lexer->at;
        if (skip_string(&quote, lexer->end))
            emit(lexer, TOKEN_STRING, (size_t)(quote + 1 - lexer->at));
        else
            lex_stray(lexer);
    } else if (first == '$' && is_word_byte(ahead(lexer, 1)) && !is_digit(ahead(lexer, 1))) {
        emit(lexer, TOKEN_PARAMETER, word_length(lexer, 1));
    } else if (first == '.') {
        lex_dot(lexer);
    } else {
        lex_symbol(lexer);
    }
}

Lexer lexer_make(Bytes text) {
    Lexer lexer = {.at = text.data, .end = text_end(text)};
    lexer_advance(&lexer);
    return lexer;
}
