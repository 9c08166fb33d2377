/* Comparisons, tests of membership, and the condition of an `if`. */
#include "lang/parser.h"
#include "value/print.h"

static bool is_word(const Token *token, const char *word) {
    return token->kind == TOKEN_NAME && bytes_equal(token->text, bytes_of(word));
}

/* Gives the token after the bracket that is current, and whether a comma stands directly in it. */
static Token past_bracket(const Parser *parser, bool *has_comma) {
    Lexer lexer = parser->lexer;
    size_t depth = lexer.open_brackets;
    for (; lexer.open_brackets >= depth && lexer.token.kind != TOKEN_END; lexer_advance(&lexer))
        *has_comma |= lexer.open_brackets == depth && lexer.token.kind == TOKEN_COMMA;
    lexer_advance(&lexer);
    return lexer.token;
}

bool starts_choice(const Parser *parser) {
    if (current(parser) != TOKEN_OPEN_PAREN) return false;
    Token next = past_bracket(parser, &(bool){false});
    bool signs_line = next.starts_line && (next.kind == TOKEN_PLUS || next.kind == TOKEN_MINUS);
    return signs_line || !(token_is_operator(next.kind) || next.kind == TOKEN_ARROW || is_word(&next, "in") ||
                           is_word(&next, "not"));
}

/* values = "(" [ expr { "," expr } ] ")", or the same in square brackets */
static Status parse_values(Parser *parser, Term *out) {
    TokenKind close = current(parser) == TOKEN_OPEN_PAREN ? TOKEN_CLOSE_PAREN : TOKEN_CLOSE_SQUARE;
    *out = (Term){.kind = TERM_ROW, .place = parser_place(parser, here(parser))};
    advance(parser);
    size_t mark = parser->stack->length;
    uint32_t tallest = 0;
    while (!consume(parser, close)) {
        TRY(push_operand(parser, parse_expression, &tallest));
        if (current(parser) != close) TRY(parser_expect(parser, TOKEN_COMMA, "',' or a closing bracket"));
    }
    return adopt_operands(parser, out, mark, tallest);
}

static Status parse_side(Parser *parser, Term *out) {
    bool is_row = false;
    if (current(parser) == TOKEN_OPEN_PAREN) (void)past_bracket(parser, &is_row);
    return is_row ? parse_values(parser, out) : parse_expression(parser, out);
}

static Status make_test(Parser *parser, Term left, Comparison comparison, Term right, Term *out) {
    *out = (Term){TERM_TEST, left.place, .comparison = comparison, .operand_count = 2};
    TRY_ALLOC(out->operands = arena_copy(parser->arena, (Term[]){left, right}, 2 * sizeof(Term)));
    return ENTAIL_OK;
}

static Status make_items(Parser *parser, Term text, TypeSet types, Term *out) {
    *out = (Term){TERM_ITEMS, text.place, .item_types = types, .operand_count = 1};
    TRY_ALLOC(out->operands = arena_copy(parser->arena, &text, sizeof text));
    return ENTAIL_OK;
}

static bool holds_only_scalars(const Term *list) {
    EACH(item, list->operands, list->operand_count, const Term)
        if (item->kind != TERM_CONSTANT || item->constant.type == TYPE_VECTOR ||
            (item->constant.type == TYPE_FLOAT && !__builtin_isfinite(item->constant.real)))
            return false;
    return true;
}

/* A list is one constant, so that its length is no part of a query's form. Its text is valid both as JSON
 * and as IQL. */
static Status join_constants(Parser *parser, const Term *list, Term *out) {
    Buffer text = buffer_make(parser->arena->memory);
    TypeSet types = list->operand_count == 0 ? TYPES_ALL : 0;
    buffer_byte(&text, '[');
    EACH(item, list->operands, list->operand_count, const Term) {
        if (item > list->operands) buffer_text(&text, ", ");
        print_literal(&text, item->constant);
        types |= (TypeSet)(1U << item->constant.type);
    }
    buffer_byte(&text, ']');
    Term constant = {TERM_CONSTANT, list->place, .constant = datum_string(buffer_move(&text, parser->arena))};
    TRY_ALLOC(constant.constant.text.data);
    return make_items(parser, constant, types, out);
}

/* X in (A, B) is (X = A or X = B). */
static Status compare_with_each(Parser *parser, Term value, Comparison comparison, Term list, Term *out) {
    EACH(item, list.operands, list.operand_count, Term)
        TRY(make_test(parser, value, comparison, *item, item));
    *out = list;
    out->kind = comparison == COMPARE_EQUAL ? TERM_ANY : TERM_ALL;
    parser->height++;
    return ENTAIL_OK;
}

/* list = values | parameter | "json_items" "(" expr ")" */
static Status parse_membership(Parser *parser, Term value, Comparison comparison, Term *out) {
    Term list = {.kind = TERM_CONSTANT, .place = parser_place(parser, here(parser))};
    if (value.kind == TERM_ROW)
        return parser_fail(parser, here(parser),
                           "'in' takes one value. For several, join a relation that has them");
    if (current(parser) == TOKEN_OPEN_PAREN || current(parser) == TOKEN_OPEN_SQUARE) {
        TRY(parse_values(parser, &list));
        if (!holds_only_scalars(&list)) return compare_with_each(parser, value, comparison, list, out);
        TRY(join_constants(parser, &list, &list));
        return make_test(parser, value, comparison, list, out);
    }
    if (current(parser) == TOKEN_PARAMETER) {
        TRY(parse_list_parameter(parser, &list.constant));
    } else if (word_matches(current_text(parser), ITEMS_FUNCTION) && peek(parser) == TOKEN_OPEN_PAREN) {
        advance(parser);
        advance(parser);
        TRY(parse_expression(parser, &list));
        TRY(parser_expect(parser, TOKEN_CLOSE_PAREN, "')'"));
    } else {
        return parser_fail_expected(parser, "a list such as (1, 2), a parameter, or json_items(J)");
    }
    TRY(make_items(parser, list, 0, &list));
    return make_test(parser, value, comparison, list, out);
}

static Status check_rows(Parser *parser, const char *at, const Term *test) {
    const Term *left = &test->operands[0], *right = &test->operands[1];
    if (left->kind != TERM_ROW && right->kind != TERM_ROW) return ENTAIL_OK;
    if (left->kind != right->kind || left->operand_count != right->operand_count)
        return parser_fail(parser, at, "Both sides must have as many values, as in (Due, Id) > ($due, $id)");
    if (test->comparison >= COMPARE_LESS) return ENTAIL_OK;
    return parser_fail(parser, at, "Rows compare only with < <= > and >=. Write A = X, B = Y");
}

static bool starts_operator(const Parser *parser) {
    if (token_is_comparison(current(parser)) || current_is(parser, "in")) return true;
    Lexer next = parser->lexer;
    lexer_advance(&next);
    return current_is(parser, "not") && is_word(&next.token, "in");
}

static Status parse_after(Parser *parser, Term left, Term *out) {
    const char *at = here(parser);
    uint32_t left_height = parser->height;
    if (current(parser) == TOKEN_ARROW)
        return parser_fail(parser, at,
                           "'<-' is always the arrow: to compare with a negative number, write X < -1");
    if (!starts_operator(parser)) return parser_fail_expected(parser, "one of = != < <= > >=");
    if (token_is_comparison(current(parser))) {
        Comparison comparison = (Comparison)(current(parser) - TOKEN_EQUAL);
        Term right;
        advance(parser);
        TRY(parse_side(parser, &right));
        TRY(make_test(parser, left, comparison, right, out));
        TRY(check_rows(parser, at, out));
    } else {
        bool is_negated = current_is(parser, "not");
        if (is_negated) advance(parser);
        advance(parser);
        TRY(parse_membership(parser, left, is_negated ? COMPARE_NOT_EQUAL : COMPARE_EQUAL, out));
    }
    parser->height = 1 + (left_height > parser->height ? left_height : parser->height);
    if (!token_is_comparison(current(parser))) return ENTAIL_OK;
    return parser_fail(parser, here(parser),
                       "Comparisons do not chain: write them apart, as in A < B, B < C");
}

/* comparison = side compare side | expr [ "not" ] "in" list */
Status parse_comparison(Parser *parser, Term *out) {
    Term left;
    TRY(parse_side(parser, &left));
    return parse_after(parser, left, out);
}

static Status parse_all(Parser *parser, Term *out);

/* One operand stands for itself. */
static Status parse_joined(Parser *parser, TermKind kind, Term *out) {
    *out = (Term){.kind = kind, .place = parser_place(parser, here(parser))};
    size_t mark = parser->stack->length;
    uint32_t tallest = 0;
    for (;; advance(parser)) {
        TRY(push_operand(parser, kind == TERM_ANY ? parse_all : parse_condition, &tallest));
        if (kind == TERM_ANY ? !current_is(parser, "or") : current(parser) != TOKEN_COMMA) break;
    }
    TRY(adopt_operands(parser, out, mark, tallest));
    if (out->operand_count == 1) *out = out->operands[0];
    return ENTAIL_OK;
}

static Status parse_all(Parser *parser, Term *out) { return parse_joined(parser, TERM_ALL, out); }

/* condition = "(" condition { ( "," | "or" ) condition } ")" | comparison | expr */
Status parse_condition(Parser *parser, Term *out) {
    if (starts_choice(parser)) {
        advance(parser);
        TRY(parse_joined(parser, TERM_ANY, out));
        return parser_expect(parser, TOKEN_CLOSE_PAREN, "',', 'or' or ')'");
    }
    const char *start = here(parser);
    Function function;
    bool is_atom = current(parser) == TOKEN_NAME && !function_find(current_text(parser), &function) &&
                   (peek(parser) == TOKEN_OPEN_PAREN || peek(parser) == TOKEN_OPEN_BRACE);
    if (is_atom || current(parser) == TOKEN_BANG)
        return parser_fail(parser, start,
                           "The test of an 'if' compares values, and calls only known functions. To test for "
                           "a row, write optional r(K, V), and then if(V != null, ...)");
    TRY(parse_side(parser, out));
    if (out->kind == TERM_ROW) return parser_fail(parser, start, "The test of an 'if' cannot compare rows");
    return starts_operator(parser) ? parse_after(parser, *out, out) : ENTAIL_OK;
}
