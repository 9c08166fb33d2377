/* Variables and expressions. */
#include "lang/parser.h"
#include "lang/suggest.h"

enum { EARLY_VARIABLES = 16 };

static bool find_variable(const Parser *parser, Bytes name, uint32_t *out) {
    for (uint32_t i = 0; i < parser->variables.count && i < EARLY_VARIABLES; i++) {
        const char *known = parser->variables.items[i];
        if (known == NULL || strncmp(known, name.data, name.length) != 0 || known[name.length] != '\0')
            continue;
        *out = i;
        return true;
    }
    const uint32_t *late = map_get(&parser->late_variables, name);
    if (late != NULL) *out = *late;
    return late != NULL;
}

static Status add_variable(Parser *parser, bool named, uint32_t *out) {
    if (parser->variables.count == VARIABLES_MAX)
        return parser_fail(parser, here(parser), "A statement may have at most %d variables and wildcards",
                           VARIABLES_MAX);
    *out = (uint32_t)parser->variables.count;
    const char *name = named ? arena_text(parser->arena, current_text(parser)) : NULL;
    TRY_ALLOC(name != NULL || !named);
    TRY_ALLOC(ARENA_PUSH(parser->arena, parser->variables, name));
    if (!named || *out < EARLY_VARIABLES) return ENTAIL_OK;
    uint32_t *number = arena_copy(parser->arena, out, sizeof *out);
    TRY_ALLOC(number);
    return map_put(&parser->late_variables, current_text(parser), number);
}

Status parse_variable(Parser *parser, Term *out) {
    bool named = current(parser) == TOKEN_VARIABLE;
    *out = (Term){.kind = named ? TERM_VARIABLE : TERM_WILDCARD, .place = parser_place(parser, here(parser))};
    if (!named || !find_variable(parser, current_text(parser), &out->variable))
        TRY(add_variable(parser, named, &out->variable));
    advance(parser);
    parser->height = 1;
    return ENTAIL_OK;
}

Status fail_too_deep(Parser *parser) {
    return parser_fail(
        parser, here(parser),
        "This is nested more than %u deep (max_nesting_depth), each operator of a chain counting as "
        "one level. Split it into smaller parts",
        parser->options.max_depth);
}

static Status fail_misplaced_aggregate(Parser *parser, AggregateKind kind) {
    return parser_fail(
        parser, here(parser),
        "'%s' is an aggregate: it takes angle brackets and stands by itself in a rule's head, as in "
        "result(Key, %s<%sX>) <- ...",
        aggregate_name(kind), aggregate_name(kind), aggregate_is_ranking(kind) ? "..., " : "");
}

static Status fail_bare_word(Parser *parser) {
    Bytes word = excerpt(current_text(parser));
    AggregateKind kind;
    if (word_matches(word, "case"))
        return parser_fail(parser, here(parser), "There is no 'case': write if(X > 2, \"high\", \"low\")");
    if (peek(parser) == TOKEN_LESS && aggregate_find(word, &kind))
        return fail_misplaced_aggregate(parser, kind);
    return parser_fail(
        parser, here(parser), "'%.*s' is a bare word: write \"%.*s\" for a string, or %c%.*s for a variable",
        BYTES_ARG(word), BYTES_ARG(word), word.data[0] - 'a' + 'A', (int)word.length - 1, word.data + 1);
}

/* What other languages call them. */
static const struct {
    const char *name, *advice;
} OTHER_NAMES[] = {
    {"now", "Write time_now(), which gives milliseconds since 1970"},
    {"length", "Write len(S)"},
    {"substring", "Write substr(S, Start, Count), which counts from 0"},
    {"ifnull", "Write coalesce(X, Otherwise)"},
    {"cast", "Write to_int(X), to_float(X), to_string(X), parse_int(S) or parse_time(S)"},
    {"extract", "Write date_part(\"year\", At)"},
    {ITEMS_FUNCTION, "It gives several values, and so only follows 'in', as in X in json_items(J)"},
};

static Status fail_unknown_function(Parser *parser) {
    for (size_t i = 0; i < COUNT_OF(OTHER_NAMES); i++)
        if (word_matches(current_text(parser), OTHER_NAMES[i].name))
            return parser_fail(parser, here(parser), "Unknown function '%s'. %s", OTHER_NAMES[i].name,
                               OTHER_NAMES[i].advice);
    Suggestion suggestion = {.wanted = arena_text(parser->arena, excerpt(current_text(parser)))};
    TRY_ALLOC(suggestion.wanted);
    AggregateKind kind;
    if (aggregate_find(current_text(parser), &kind)) {
        if (kind != AGGREGATE_MIN && kind != AGGREGATE_MAX) return fail_misplaced_aggregate(parser, kind);
        return parser_fail(
            parser, here(parser),
            "Unknown function '%s'. Write %s_val(A, B) for two values, or %s<X> in a rule's head",
            suggestion.wanted, aggregate_name(kind), aggregate_name(kind));
    }
    for (int i = 0; i < FUNCTION_COUNT; i++) suggestion_offer(&suggestion, function_name((Function)i));
    return parser_fail(parser, here(parser), "Unknown function '%s'%s", suggestion.wanted,
                       suggestion_or(&suggestion, ""));
}

Status adopt_operands(Parser *parser, Term *term, size_t mark, uint32_t tallest) {
    parser->height = tallest + 1;
    if (parser->height > parser->options.max_depth) return fail_too_deep(parser);
    term->operand_count = (uint32_t)((parser->stack->length - mark) / sizeof(Term));
    term->operands = stack_take(parser, mark);
    TRY_ALLOC(term->operands);
    return ENTAIL_OK;
}

static Status parse_factor(Parser *parser, Term *out);
static Status parse_chain(Parser *parser, bool additive, Term *out);

/* A height is known only on the way up, so the way down is counted too, which bounds the stack. */
Status push_operand(Parser *parser, Status (*parse)(Parser *, Term *), uint32_t *tallest) {
    if (++parser->open_terms >= parser->options.max_depth) return fail_too_deep(parser);
    Term operand;
    TRY(parse(parser, &operand));
    parser->open_terms--;
    if (parser->height > *tallest) *tallest = parser->height;
    return stack_push(parser, &operand, sizeof operand);
}

/* call = word "(" [ expr { "," expr } ] ")" */
static Status parse_call(Parser *parser, Term *out) {
    const char *start = here(parser);
    out->kind = parser->takes_claims && current_is(parser, "claim") ? TERM_CLAIM : TERM_CALL;
    if (out->kind == TERM_CALL && !function_find(current_text(parser), &out->function))
        return fail_unknown_function(parser);
    advance(parser);
    advance(parser);
    size_t mark = parser->stack->length;
    uint32_t tallest = 0;
    while (!consume(parser, TOKEN_CLOSE_PAREN)) {
        if (tallest > 0) TRY(parser_expect(parser, TOKEN_COMMA, "',' or ')'"));
        bool is_condition = out->kind == TERM_CALL && out->function == FUNCTION_IF && tallest == 0;
        TRY(push_operand(parser, is_condition ? parse_condition : parse_expression, &tallest));
    }
    TRY(adopt_operands(parser, out, mark, tallest));
    if (out->kind == TERM_CLAIM) return ENTAIL_OK;
    uint32_t least = function_least_arguments(out->function);
    uint32_t most = function_most_arguments(out->function);
    if (out->operand_count >= least && out->operand_count <= most) return ENTAIL_OK;
    bool too_few = out->operand_count < least;
    const char *bound = least == most ? "" : too_few ? "at least " : "at most ";
    return parser_fail(parser, start, "Function '%s' requires %s%u argument(s), but %u provided",
                       function_name(out->function), bound, too_few ? least : most, out->operand_count);
}

/* Brackets add no height. They are counted apart, so that the printed form of a term, which has at most one
 * pair for each level, is within the limit whenever the term is. */
static Status parse_group(Parser *parser, Term *out) {
    if (++parser->open_groups > parser->options.max_depth) return fail_too_deep(parser);
    advance(parser);
    TRY(parse_expression(parser, out));
    parser->open_groups--;
    return parser_expect(parser, TOKEN_CLOSE_PAREN, "an operator or ')'");
}

/* factor = constant | variable | "-" factor | "(" expr ")" | call */
static Status parse_factor(Parser *parser, Term *out) {
    *out = (Term){.kind = TERM_CONSTANT, .place = parser_place(parser, here(parser))};
    if (token_is_word(current(parser)) && peek(parser) == TOKEN_OPEN_PAREN) return parse_call(parser, out);
    if (current(parser) == TOKEN_VARIABLE || current(parser) == TOKEN_WILDCARD)
        return parse_variable(parser, out);
    if (current(parser) == TOKEN_OPEN_PAREN) return parse_group(parser, out);
    if (starts_constant(parser)) {
        parser->height = 1;
        return parse_constant(parser, &out->constant);
    }
    if (current(parser) == TOKEN_NAME) return fail_bare_word(parser);
    TRY(parser_expect(parser, TOKEN_MINUS, "a value or a variable"));
    out->kind = TERM_NEGATE;
    size_t mark = parser->stack->length;
    uint32_t tallest = 0;
    TRY(push_operand(parser, parse_factor, &tallest));
    return adopt_operands(parser, out, mark, tallest);
}

static bool reads_like_divisor(const Parser *parser, Bytes comment) {
    Lexer words = lexer_make(comment);
    Token first = words.token;
    uint32_t variable = 0;
    lexer_advance(&words);
    bool is_operand = token_is_number(first.kind) || first.kind == TOKEN_PARAMETER ||
                      (first.kind == TOKEN_VARIABLE && find_variable(parser, first.text, &variable));
    if (first.kind == TOKEN_OPEN_PAREN && token_is_number(words.token.kind)) lexer_advance(&words);
    TokenKind next = words.token.kind;
    if (first.kind == TOKEN_OPEN_PAREN) return token_is_arithmetic(next);
    return is_operand &&
           (next == TOKEN_END || next == TOKEN_COMMA || next == TOKEN_CLOSE_PAREN || token_is_operator(next));
}

/* Other languages divide with two slashes. Here they start a comment, which hides the rest of the line. */
static void note_slashes(Parser *parser) {
    const char *at = parser->lexer.past_previous;
    while (at < parser->end && is_blank(*at)) at++;
    if (parser->end - at < 2 || at[0] != '/' || at[1] != '/' || parser->slashes.line != 0) return;
    Bytes comment = text_between(at + 2, line_end(at, parser->end));
    if (find_invalid_utf8(comment) == NULL && reads_like_divisor(parser, comment))
        parser->slashes = parser_place(parser, parser->lexer.past_previous);
}

static Status parse_product(Parser *parser, Term *out) { return parse_chain(parser, false, out); }

/* expr = term { ( "+" | "-" ) term }, and term = factor { ( "*" | "/" | "%" ) factor } */
static Status parse_chain(Parser *parser, bool additive, Term *out) {
    Status (*parse_operand)(Parser *, Term *) = additive ? parse_product : parse_factor;
    TRY(parse_operand(parser, out));
    while (token_is_arithmetic(current(parser)) && (current(parser) <= TOKEN_MINUS) == additive) {
        size_t mark = parser->stack->length;
        uint32_t tallest = parser->height;
        TRY(stack_push(parser, out, sizeof *out));
        out->kind = TERM_ARITHMETIC;
        out->arithmetic = (Arithmetic)(current(parser) - TOKEN_PLUS);
        advance(parser);
        TRY(push_operand(parser, parse_operand, &tallest));
        TRY(adopt_operands(parser, out, mark, tallest));
    }
    if (!additive) note_slashes(parser);
    return ENTAIL_OK;
}

Status parse_expression(Parser *parser, Term *out) { return parse_chain(parser, true, out); }
