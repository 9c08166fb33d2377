/* Literals and bodies. */
#include "lang/parser.h"

/* Whether a word with its brackets stands here, and no operator after them. */
static bool stands_alone(const Parser *parser) {
    if (!token_is_word(current(parser)) && current(parser) != TOKEN_PARAMETER) return false;
    Lexer lexer = parser->lexer;
    lexer_advance(&lexer);
    if (lexer.token.kind != TOKEN_OPEN_PAREN) return lexer.token.kind == TOKEN_OPEN_BRACE;
    while (lexer.open_brackets > parser->lexer.open_brackets && lexer.token.kind != TOKEN_END)
        lexer_advance(&lexer);
    lexer_advance(&lexer);
    /* A line that starts with a sign is more likely a write that was indented by mistake. */
    bool signs_line =
        lexer.token.starts_line && (lexer.token.kind == TOKEN_PLUS || lexer.token.kind == TOKEN_MINUS);
    Function function;
    bool may_operate = lexer.token.kind == TOKEN_BAD || lexer.token.kind == TOKEN_ARROW || signs_line ||
                       (lexer.token.kind == TOKEN_NAME && !bytes_equal(lexer.token.text, bytes_of("or")));
    if (may_operate && !names_filter(current_text(parser)))
        return !function_find(current_text(parser), &function);
    return !token_is_operator(lexer.token.kind);
}

static Status push_literal(Parser *parser, Statement *statement, Literal literal) {
    if (statement->body_count++ == BODY_LITERALS_MAX)
        return parser_fail(parser, here(parser),
                           "A body may have at most %d parts: move some into a rule of their own",
                           BODY_LITERALS_MAX);
    return stack_push(parser, &literal, sizeof literal);
}

/* The literal that was pushed when the stack had this length. */
static Literal *literal_at(const Parser *parser, size_t length) {
    return (Literal *)(void *)(parser->stack->data + length);
}

static void enclose_since(Parser *parser, size_t mark) {
    literal_at(parser, mark)->opens++;
    literal_at(parser, parser->stack->length - sizeof(Literal))->closes++;
}

static Status push_test(Parser *parser, Statement *statement, const Term *test) {
    if (test->kind == TERM_TEST)
        return push_literal(parser, statement,
                            (Literal){LITERAL_COMPARISON, test->place, .comparison = test->comparison,
                                      .left = &test->operands[0], .right = &test->operands[1]});
    size_t mark = parser->stack->length;
    for (uint32_t i = 0; i < test->operand_count; i++) {
        TRY(push_test(parser, statement, &test->operands[i]));
        literal_at(parser, mark + i * sizeof(Literal))->follows_or = i > 0 && test->kind == TERM_ANY;
    }
    if (test->kind == TERM_ANY && test->operand_count > 1) enclose_since(parser, mark);
    return ENTAIL_OK;
}

static Status push_comparison(Parser *parser, Statement *statement) {
    if (current_is(parser, "not") && peek(parser) != TOKEN_OPEN_PAREN)
        return parser_fail(parser, here(parser), "Negation is written '!', as in !banned(X), not with 'not'");
    if (current(parser) == TOKEN_END || current(parser) == TOKEN_COMMA || current(parser) == TOKEN_PLUS)
        return parser_fail_expected(parser, "an atom or a comparison");
    Place place = parser_place(parser, here(parser));
    Term test;
    TRY(parse_comparison(parser, &test));
    test.place = place;
    return push_test(parser, statement, &test);
}

static Status fail_limit(Parser *parser, const char *at) {
    return parser_fail(parser, at,
                       "A query may have one limit(N) or limit(N, Skip), with literal ints from 0 up");
}

static Status parse_limit_number(Parser *parser, uint64_t *out) {
    const char *start = here(parser);
    Datum number = datum_null();
    if (current(parser) == TOKEN_INT) TRY(parse_number(parser, &number));
    if (number.type != TYPE_INT) return fail_limit(parser, start);
    *out = (uint64_t)number.integer;
    return ENTAIL_OK;
}

static Status parse_limit(Parser *parser, Statement *query) {
    if (query->paged) return fail_limit(parser, here(parser));
    query->paged = true;
    advance(parser);
    if (!consume(parser, TOKEN_OPEN_PAREN)) return fail_limit(parser, here(parser));
    TRY(parse_limit_number(parser, &query->limit));
    if (consume(parser, TOKEN_COMMA)) TRY(parse_limit_number(parser, &query->skip));
    return consume(parser, TOKEN_CLOSE_PAREN) ? ENTAIL_OK : fail_limit(parser, here(parser));
}

static Status push_part(Parser *parser, Statement *statement);

/* choice = "(" part { ( "," | "or" ) part } ")" */
static Status push_choice(Parser *parser, Statement *statement) {
    if (++parser->open_groups > parser->options.max_depth) return fail_too_deep(parser);
    size_t mark = parser->stack->length;
    bool has_or = false;
    do {
        bool follows_or = current_is(parser, "or");
        size_t part = parser->stack->length;
        advance(parser);
        TRY(push_part(parser, statement));
        literal_at(parser, part)->follows_or = follows_or;
        has_or |= follows_or;
    } while (current(parser) == TOKEN_COMMA || current_is(parser, "or"));
    if (has_or) enclose_since(parser, mark);
    parser->open_groups--;
    return parser_expect(parser, TOKEN_CLOSE_PAREN, "',', 'or' or ')'");
}

/* part = choice | [ "!" ] ( atom | filter ) | "optional" atom | comparison */
static Status push_part(Parser *parser, Statement *statement) {
    if (starts_choice(parser)) return push_choice(parser, statement);
    const char *start = here(parser);
    Literal literal = {.place = parser_place(parser, start)};
    literal.is_optional = current_is(parser, "optional") && (token_is_word(peek(parser)) || peek(parser) == TOKEN_BANG);
    if (literal.is_optional) advance(parser);
    bool negated = consume(parser, TOKEN_BANG);
    bool is_alone = stands_alone(parser);
    if (literal.is_optional && (negated || !is_alone || name_is_built_in(current_text(parser))))
        return parser_fail(parser, start, "'optional' stands before an atom, as in optional owner(T, Name)");
    if (!is_alone) {
        if (!negated) return push_comparison(parser, statement);
        return parser_fail(
            parser, here(parser),
            "'!' stands before an atom, as in !banned(X). To negate a comparison, turn its operator round");
    }
    bool is_query = statement->kind == STATEMENT_QUERY;
    if (names_filter(current_text(parser))) {
        literal.kind = negated ? LITERAL_NEGATED_FILTER : LITERAL_FILTER;
        TRY_ALLOC(literal.left = ARENA_NEW(parser->arena, Term));
        TRY(parse_expression(parser, literal.left));
    } else {
        literal.kind = negated ? LITERAL_NEGATION : LITERAL_ATOM;
        TRY(parse_atom(parser, is_query && !negated ? ATOM_SORTED : ATOM_PLAIN, &literal.atom));
        if (is_query && strcmp(literal.atom.relation, "limit") == 0) return fail_limit(parser, start);
    }
    return push_literal(parser, statement, literal);
}

Status parse_body(Parser *parser, const Atom *first, Statement *statement) {
    size_t mark = parser->stack->length;
    bool is_query = statement->kind == STATEMENT_QUERY;
    if (first != NULL) TRY(push_literal(parser, statement, (Literal){LITERAL_ATOM, first->place, .atom = *first}));
    if (first == NULL || !is_query) TRY(push_part(parser, statement));
    while (consume(parser, TOKEN_COMMA))
        TRY(is_query && current_is(parser, "limit") ? parse_limit(parser, statement) : push_part(parser, statement));
    if (is_query && current(parser) == TOKEN_ARROW)
        return parser_fail(parser, here(parser),
                           "A query with '<-' starts with its columns, as in ?(Name) <- person(Name, _)");
    TRY(parser_expect_end(parser, "',' or the end of the statement"));
    statement->body = stack_take(parser, mark);
    TRY_ALLOC(statement->body);
    return ENTAIL_OK;
}
