/* Atoms, literals and bodies. */
#include "lang/parser.h"

static bool names_filter(Bytes name) {
    /* Each write asks this, and few relations get past the first letter. */
    if (strchr("itpwITPW", name.data[0]) == NULL) return false;
    for (Function function = FUNCTION_TIME_BEFORE; function <= FUNCTION_INTERVAL_CONTAINS; function++)
        if (word_matches(name, function_name(function))) return true;
    return false;
}

bool name_is_built_in(Bytes name) {
    return names_filter(name) || bytes_equal(name, bytes_of(SEARCH_PREDICATE));
}

static Status read_relation_name(Parser *parser, const char **out) {
    Bytes name = current_text(parser);
    if (current(parser) == TOKEN_VARIABLE)
        return parser_fail(parser, here(parser),
                           "'%.*s' cannot name a relation: a name starts with a lower-case letter",
                           BYTES_ARG(excerpt(name)));
    if (current(parser) != TOKEN_NAME) return parser_fail_expected(parser, "the name of a relation");
    if (name.length > RELATION_NAME_BYTES_MAX)
        return parser_fail(parser, here(parser), "The name of a relation may have at most %d bytes",
                           RELATION_NAME_BYTES_MAX);
    if (names_filter(name))
        return parser_fail(parser, here(parser), "'%.*s' is a built-in filter, and cannot name a relation",
                           BYTES_ARG(name));
    *out = arena_text(parser->arena, name);
    TRY_ALLOC(*out);
    advance(parser);
    return ENTAIL_OK;
}

static Status refuse_search_as_relation(Parser *parser) {
    if (!current_is(parser, SEARCH_PREDICATE)) return ENTAIL_OK;
    return parser_fail(parser, here(parser), "'%s' is a built-in search, and cannot name a relation",
                       SEARCH_PREDICATE);
}

Status parse_relation_name(Parser *parser, const char **out) {
    TRY(refuse_search_as_relation(parser));
    return read_relation_name(parser, out);
}

bool starts_tombstones(const Parser *parser) {
    return current_is(parser, "tombstone") && token_is_word(peek(parser));
}

Status parse_tombstones_name(Parser *parser, const char **out) {
    advance(parser);
    TRY(parse_relation_name(parser, out));
    TRY_ALLOC(*out = arena_printf(parser->arena, "%s%c", *out, HIDDEN_MARK));
    return ENTAIL_OK;
}

static Status parse_argument(Parser *parser, AtomForm form, Term *out) {
    if (form == ATOM_HEAD && starts_aggregate(parser)) return parse_aggregate(parser, out);
    TRY(parse_expression(parser, out));
    if (current(parser) != TOKEN_COLON) return ENTAIL_OK;
    if (form == ATOM_SORTED && out->kind == TERM_VARIABLE) return parse_sort_mark(parser, &out->sort);
    return parser_fail(parser, here(parser),
                       "Only a variable in a positive atom of a query takes :asc or :desc");
}

/* atom = name "(" [ arg { "," arg } ] ")" */
Status parse_atom(Parser *parser, AtomForm form, Atom *out) {
    *out = (Atom){.place = parser_place(parser, here(parser))};
    if (form == ATOM_HEAD) TRY(refuse_search_as_relation(parser));
    if (form == ATOM_SORTED && starts_tombstones(parser))
        TRY(parse_tombstones_name(parser, &out->relation));
    else
        TRY(read_relation_name(parser, &out->relation));
    TRY(parser_expect(parser, TOKEN_OPEN_PAREN, "'(' after the name of the relation"));
    size_t mark = parser->stack->length;
    for (uint32_t columns = 0; !consume(parser, TOKEN_CLOSE_PAREN); out->term_count++) {
        if (columns > 0) TRY(parser_expect(parser, TOKEN_COMMA, "',' or ')'"));
        const char *start = here(parser);
        Term term = {0};
        TRY(parse_argument(parser, form, &term));
        columns += term_columns(&term);
        if (columns > ARITY_MAX)
            return parser_fail(parser, start, "A relation may have at most %d columns", ARITY_MAX);
        TRY(stack_push(parser, &term, sizeof term));
    }
    out->terms = stack_take(parser, mark);
    TRY_ALLOC(out->terms);
    return ENTAIL_OK;
}

/* Whether a word with its brackets stands here, and no operator after them. */
static bool stands_alone(const Parser *parser) {
    if (!token_is_word(current(parser)) && current(parser) != TOKEN_PARAMETER) return false;
    Lexer lexer = parser->lexer;
    lexer_advance(&lexer);
    if (lexer.token.kind != TOKEN_OPEN_PAREN) return false;
    while (lexer.open_brackets > parser->lexer.open_brackets && lexer.token.kind != TOKEN_END)
        lexer_advance(&lexer);
    lexer_advance(&lexer);
    /* A line that starts with a sign is more likely a write that was indented by mistake. */
    bool signs_line =
        lexer.token.starts_line && (lexer.token.kind == TOKEN_PLUS || lexer.token.kind == TOKEN_MINUS);
    Function function;
    bool may_operate = lexer.token.kind == TOKEN_BAD || lexer.token.kind == TOKEN_ARROW || signs_line;
    if (may_operate && !names_filter(current_text(parser)))
        return !function_find(current_text(parser), &function);
    return !token_is_operator(lexer.token.kind);
}

static Status parse_side(Parser *parser, Term **out) {
    *out = ARENA_NEW(parser->arena, Term);
    TRY_ALLOC(*out);
    return parse_expression(parser, *out);
}

static Status parse_comparison(Parser *parser, Literal *out) {
    if (current_is(parser, "not") && peek(parser) != TOKEN_OPEN_PAREN)
        return parser_fail(parser, here(parser), "Negation is written '!', as in !banned(X), not with 'not'");
    if (current(parser) == TOKEN_END || current(parser) == TOKEN_COMMA || current(parser) == TOKEN_PLUS)
        return parser_fail_expected(parser, "an atom or a comparison");
    out->kind = LITERAL_COMPARISON;
    TRY(parse_side(parser, &out->left));
    if (current(parser) == TOKEN_ARROW)
        return parser_fail(parser, here(parser),
                           "'<-' is always the arrow: to compare with a negative number, write X < -1");
    if (!token_is_comparison(current(parser))) return parser_fail_expected(parser, "one of = != < <= > >=");
    out->comparison = (Comparison)(current(parser) - TOKEN_EQUAL);
    advance(parser);
    TRY(parse_side(parser, &out->right));
    if (!token_is_comparison(current(parser))) return ENTAIL_OK;
    return parser_fail(parser, here(parser),
                       "Comparisons do not chain: write them apart, as in A < B, B < C");
}

/* literal = [ "!" ] ( atom | filter ) | expr compare expr */
static Status parse_literal(Parser *parser, bool in_query, Literal *out) {
    *out = (Literal){.place = parser_place(parser, here(parser))};
    bool negated = consume(parser, TOKEN_BANG);
    if (!stands_alone(parser)) {
        if (!negated) return parse_comparison(parser, out);
        return parser_fail(
            parser, here(parser),
            "'!' stands before an atom, as in !banned(X). To negate a comparison, turn its operator round");
    }
    if (names_filter(current_text(parser))) {
        out->kind = negated ? LITERAL_NEGATED_FILTER : LITERAL_FILTER;
        return parse_side(parser, &out->left);
    }
    out->kind = negated ? LITERAL_NEGATION : LITERAL_ATOM;
    return parse_atom(parser, in_query && !negated ? ATOM_SORTED : ATOM_PLAIN, &out->atom);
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

static Status push_literal(Parser *parser, Statement *statement) {
    bool is_query = statement->kind == STATEMENT_QUERY;
    if (is_query && current_is(parser, "limit")) return parse_limit(parser, statement);
    const char *start = here(parser);
    if (statement->body_count == BODY_LITERALS_MAX)
        return parser_fail(parser, start,
                           "A body may have at most %d parts: move some into a rule of their own",
                           BODY_LITERALS_MAX);
    Literal literal;
    TRY(parse_literal(parser, is_query, &literal));
    if (is_query && literal.atom.relation != NULL && strcmp(literal.atom.relation, "limit") == 0)
        return fail_limit(parser, start);
    statement->body_count++;
    return stack_push(parser, &literal, sizeof literal);
}

Status parse_body(Parser *parser, const Atom *first, Statement *statement) {
    size_t mark = parser->stack->length;
    if (first != NULL) {
        Literal literal = {.kind = LITERAL_ATOM, .place = first->place, .atom = *first};
        TRY(stack_push(parser, &literal, sizeof literal));
        statement->body_count = 1;
    }
    bool is_query = statement->kind == STATEMENT_QUERY;
    if (!is_query) TRY(push_literal(parser, statement));
    while (consume(parser, TOKEN_COMMA)) TRY(push_literal(parser, statement));
    if (is_query && current(parser) == TOKEN_ARROW)
        return parser_fail(parser, here(parser),
                           "A query cannot hold '<-': give the rule first, and then ask for its head");
    TRY(parser_expect_end(parser, "',' or the end of the statement"));
    statement->body = stack_take(parser, mark);
    TRY_ALLOC(statement->body);
    return ENTAIL_OK;
}
