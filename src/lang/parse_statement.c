/* Every statement that is not a dot command. */
#include "lang/check.h"
#include "lang/parser.h"

static Status fail_variable_in_fact(Parser *parser, const Statement *statement) {
    const char *fix = "Put a string in double quotes, or add '<-' and a body to make a rule";
    if (statement->kind == STATEMENT_DELETE)
        fix = "To delete by pattern, add a body, as in -r(X, 1) <- r(X, 1)";
    if (statement->kind == STATEMENT_SESSION_FACT)
        fix = "Start with '?' to ask a query, or add '<-' and a body to make a rule";
    return parser_fail(parser, here(parser), "A fact holds only constants, and '%.*s' is a variable. %s",
                       BYTES_ARG(excerpt(current_text(parser))), fix);
}

/* Goes back over the tokens of a value that starts at `start`, and refuses what only looks like a sum. */
static Status check_computed(Parser *parser, const Statement *statement, Lexer start) {
    const char *first = start.token.text.data;
    const char *end = first;
    for (Lexer at = start; at.token.text.data < here(parser); lexer_advance(&at)) {
        bool is_sign = at.token.kind == TOKEN_PLUS || at.token.kind == TOKEN_MINUS;
        if (is_sign && at.token.starts_line && end > first)
            return parser_fail(parser, at.token.text.data,
                               "Expected ',' or a closing bracket before this line. To go on with a sum, end "
                               "the line above with its sign");
        end = text_end(at.token.text);
        if (at.token.kind != TOKEN_VARIABLE && at.token.kind != TOKEN_WILDCARD) continue;
        Lexer next = at;
        lexer_advance(&next);
        if (next.token.kind == TOKEN_OPEN_PAREN) continue; /* A function's name may have capitals. */
        parser->lexer = at;
        return fail_variable_in_fact(parser, statement);
    }
    const char *past_digits = first;
    while (past_digits < end && strchr("0123456789-/", *past_digits) != NULL) past_digits++;
    if (past_digits == end)
        return parser_fail(parser, first,
                           "'%.*s' may be a date or a code: put it in double quotes, or put spaces around "
                           "its operators to compute it",
                           BYTES_ARG(excerpt(text_between(first, end))));
    if (statement->kind != STATEMENT_SESSION_FACT) return ENTAIL_OK;
    return parser_fail(parser, first,
                       "A session fact holds only constants: compute the value in a session rule");
}

/* `mark` is where the statement's values start on the stack. */
static Status push_value(Parser *parser, Statement *statement, size_t mark) {
    Lexer start = parser->lexer;
    Datum value;
    if (starts_constant(parser)) {
        TRY(parse_constant(parser, &value));
        if (!token_is_arithmetic(current(parser)) || parser->lexer.token.starts_line)
            return stack_push(parser, &value, sizeof value);
        parser->lexer = start;
    } else if (!token_is_word(current(parser)) && current(parser) != TOKEN_WILDCARD &&
               current(parser) != TOKEN_MINUS && current(parser) != TOKEN_OPEN_PAREN) {
        return parser_fail_expected(parser, "a value");
    }
    ComputedValue computed = {.index = (parser->stack->length - mark) / sizeof value};
    TRY(parse_expression(parser, &computed.term));
    TRY(check_computed(parser, statement, start));
    TRY_ALLOC(ARENA_PUSH(parser->arena, statement->facts.computed, computed));
    value = datum_null();
    return stack_push(parser, &value, sizeof value);
}

/* row = "(" expr { "," expr } [ "," ] ")" */
static Status push_row(Parser *parser, Statement *statement, size_t mark, uint32_t *arity) {
    advance(parser);
    if (current(parser) == TOKEN_CLOSE_PAREN)
        return parser_fail(parser, here(parser), "A fact needs at least one value");
    *arity = 0;
    do {
        if (++*arity > ARITY_MAX)
            return parser_fail(parser, here(parser), "A relation may have at most %d columns", ARITY_MAX);
        TRY(push_value(parser, statement, mark));
    } while (consume(parser, TOKEN_COMMA) && current(parser) != TOKEN_CLOSE_PAREN);
    return parser_expect(parser, TOKEN_CLOSE_PAREN, "',' or ')'");
}

static Status check_row_count(Parser *parser, const Facts *facts) {
    if (parser->options.max_rows == 0 || facts->row_count < parser->options.max_rows) return ENTAIL_OK;
    return parser_fail(parser, here(parser),
                       "A statement may list at most %zu rows (max_insert_tuples): split it",
                       parser->options.max_rows);
}

/* named = "{" name ":" expr { "," name ":" expr } [ "," ] "}", by itself or several in square brackets */
static Status push_named_rows(Parser *parser, Statement *statement, size_t mark) {
    Facts *facts = &statement->facts;
    NamedColumns columns = {0};
    LIST(size_t) ends = {0};
    facts->listed = consume(parser, TOKEN_OPEN_SQUARE);
    do {
        size_t first = columns.count;
        TRY(check_row_count(parser, facts));
        TRY(parser_expect(parser, TOKEN_OPEN_BRACE, "'{', since the first row names its columns"));
        do {
            TRY(parse_column_name(parser, &columns, first));
            TRY(push_value(parser, statement, mark));
        } while (consume(parser, TOKEN_COMMA) && current(parser) != TOKEN_CLOSE_BRACE);
        TRY(parser_expect(parser, TOKEN_CLOSE_BRACE, "',' or '}'"));
        TRY_ALLOC(ARENA_PUSH(parser->arena, ends, columns.count));
        facts->row_count++;
    } while (facts->listed && consume(parser, TOKEN_COMMA) && current(parser) != TOKEN_CLOSE_SQUARE);
    facts->named = columns.items;
    facts->row_ends = ends.items;
    statement->names_columns = true;
    return facts->listed ? parser_expect(parser, TOKEN_CLOSE_SQUARE, "',' or ']'") : ENTAIL_OK;
}

/* rows = "[" [ item { "," item } [ "," ] ] "]" */
static Status push_rows(Parser *parser, Statement *statement, size_t mark) {
    Facts *facts = &statement->facts;
    facts->listed = true;
    advance(parser);
    while (current(parser) != TOKEN_CLOSE_SQUARE) {
        TRY(check_row_count(parser, facts));
        uint32_t arity = 1;
        TRY(current(parser) == TOKEN_OPEN_PAREN ? push_row(parser, statement, mark, &arity)
                                                : push_value(parser, statement, mark));
        if (facts->row_count++ == 0) facts->arity = arity;
        if (arity != facts->arity && facts->uneven_row == 0) {
            facts->uneven_row = facts->row_count;
            facts->uneven_arity = arity;
        }
        if (!consume(parser, TOKEN_COMMA)) break;
    }
    return parser_expect(parser, TOKEN_CLOSE_SQUARE, "',' or ']'");
}

static Status parse_facts(Parser *parser, Statement *statement) {
    bool is_stored = statement->kind != STATEMENT_SESSION_FACT;
    size_t mark = parser->stack->length;
    if (current(parser) == TOKEN_OPEN_PAREN) {
        statement->facts.row_count = 1;
        TRY(push_row(parser, statement, mark, &statement->facts.arity));
    } else if (statement->kind != STATEMENT_TOMBSTONES &&
               (current(parser) == TOKEN_OPEN_BRACE ||
                (is_stored && current(parser) == TOKEN_OPEN_SQUARE && peek(parser) == TOKEN_OPEN_BRACE))) {
        TRY(push_named_rows(parser, statement, mark));
    } else if (current(parser) != TOKEN_OPEN_SQUARE) {
        return parser_fail_expected(parser, is_stored ? "'(' or '[' after the name of the relation"
                                                      : "'(' after the name of the relation");
    } else if (is_stored) {
        TRY(push_rows(parser, statement, mark));
    } else {
        return parser_fail(parser, here(parser),
                           "A session fact is one row. To store a list of rows, start with '+'");
    }
    if (current(parser) == TOKEN_COMMA)
        return parser_fail(parser, here(parser),
                           "Give each write its own line, or add '<-' and a body to make an update");
    TRY(parser_expect_end(parser, "the end of the statement"));
    statement->facts.values = stack_take(parser, mark);
    TRY_ALLOC(statement->facts.values);
    return ENTAIL_OK;
}

/* Whether a bracket, an identifier and a colon stand here. */
static bool starts_columns(Lexer lexer) {
    if (lexer.token.kind != TOKEN_OPEN_PAREN) return false;
    lexer_advance(&lexer);
    if (!token_is_word(lexer.token.kind)) return false;
    lexer_advance(&lexer);
    return lexer.token.kind == TOKEN_COLON;
}

static Status refuse_sql(Parser *parser) {
    static const struct {
        const char *word, *example;
    } STATEMENTS[] = {
        {"select", "?(Title) <- ticket{title: Title, status: \"open\"}"},
        {"create", "+ticket(id: int, title: string)"},
        {"insert", "+ticket{id: 1, title: \"Printer\"}"},
        {"update", "-ticket{id: 1, title: Old}, +ticket{id: 1, title: \"New\"} <- ticket{id: 1, title: Old}"},
        {"delete", "-ticket{id: 1}"},
        {"alter", ".rel alter ticket add due: timestamp?"},
    };
    for (size_t i = 0;
         (token_is_word(peek(parser)) || peek(parser) == TOKEN_STAR) && i < COUNT_OF(STATEMENTS); i++)
        if (word_matches(current_text(parser), STATEMENTS[i].word))
            return parser_fail(parser, here(parser), "This reads like SQL. Such a statement is written: %s",
                               STATEMENTS[i].example);
    return ENTAIL_OK;
}

/* `sign` is the token that the statement started with: a plus, a minus, or neither. */
static Status parse_without_body(Parser *parser, TokenKind sign, Statement *statement) {
    if (sign == TOKEN_PLUS && starts_tombstones(parser)) {
        statement->kind = STATEMENT_TOMBSTONES;
        TRY(parse_tombstones_name(parser, &statement->name));
        return parse_facts(parser, statement);
    }
    if (sign == TOKEN_VARIABLE || sign == TOKEN_NAME) TRY(refuse_sql(parser));
    TRY(parse_relation_name(parser, &statement->name));
    if (sign == TOKEN_MINUS) {
        statement->kind = current(parser) == TOKEN_END ? STATEMENT_DROP : STATEMENT_DELETE;
        return statement->kind == STATEMENT_DROP ? ENTAIL_OK : parse_facts(parser, statement);
    }
    if (starts_columns(parser->lexer)) {
        statement->kind = sign == TOKEN_PLUS ? STATEMENT_SCHEMA : STATEMENT_SESSION_SCHEMA;
        return parse_schema(parser, statement);
    }
    statement->kind = sign == TOKEN_PLUS ? STATEMENT_INSERT : STATEMENT_SESSION_FACT;
    return parse_facts(parser, statement);
}

/* update = target "," target { "," target } "<-" body, of which the first target has been read. Those of a
 * conditional insert have no signs. */
static Status parse_update(Parser *parser, Target target, bool has_signs, Statement *statement) {
    size_t mark = parser->stack->length;
    uint32_t insert_count = 0;
    for (;;) {
        TRY(stack_push(parser, &target, sizeof target));
        statement->target_count++;
        insert_count += target.inserts;
        if (!consume(parser, TOKEN_COMMA)) break;
        target.inserts = !has_signs || consume(parser, TOKEN_PLUS);
        if (!target.inserts)
            TRY(parser_expect(parser, TOKEN_MINUS, "'+' or '-' before each target of an update"));
        TRY(parse_atom(parser, ATOM_HEAD, &target.atom));
    }
    const char *arrow = here(parser);
    TRY(parser_expect(parser, TOKEN_ARROW, "',' or '<-'"));
    if (has_signs && (insert_count == 0 || insert_count == statement->target_count))
        return parser_fail(
            parser, arrow,
            "An update needs a '-' target and a '+' target, as in -r(K, Old), +r(K, New) <- ...");
    statement->kind = STATEMENT_UPDATE;
    TRY_ALLOC(statement->targets = stack_take(parser, mark));
    return parse_body(parser, NULL, statement);
}

/* insert_if = "insert" atom { "," atom } "<-" body */
static Status parse_conditional_insert(Parser *parser, Statement *statement) {
    if (!parser->piece.has_arrow)
        return parser_fail(parser, here(parser),
                           "'insert' needs '<-' and a body. To store a plain fact, write +r(1) or +r{id: 1}");
    advance(parser);
    Target first = {.inserts = true};
    TRY(parse_atom(parser, ATOM_HEAD, &first.atom));
    return parse_update(parser, first, false, statement);
}

/* guard = "require" body */
static Status parse_guard(Parser *parser, Statement *statement) {
    advance(parser);
    statement->kind = STATEMENT_UPDATE;
    return parse_body(parser, NULL, statement);
}

/* -r{id: 1} deletes the rows that match. */
static Status parse_named_delete(Parser *parser, Statement *statement) {
    Atom atom;
    const char *start = here(parser);
    TRY(parse_atom(parser, ATOM_PLAIN, &atom));
    if (parser->variables.count > 0)
        return parser_fail(parser, start,
                           "With no body, a delete names only constants. Put a string in double quotes, or "
                           "add '<-' and a body");
    TRY(parser_expect_end(parser, "'<-' or the end of the statement"));
    statement->kind = STATEMENT_DELETE_IF;
    statement->name = atom.relation;
    statement->body_count = 1;
    TRY_ALLOC(statement->body = ARENA_NEW(parser->arena, Literal));
    *statement->body = (Literal){LITERAL_ATOM, atom.place, .atom = atom};
    return ENTAIL_OK;
}

static void set_head(Statement *statement, Atom head) {
    statement->head = head;
    for (uint32_t i = 0; i < head.term_count; i++) statement->arity += term_columns(&head.terms[i]);
}

static Status parse_with_body(Parser *parser, TokenKind sign, Statement *statement) {
    Atom head;
    const char *start = here(parser);
    TRY(parse_atom(parser, ATOM_HEAD, &head));
    if (current(parser) == TOKEN_COMMA && (sign == TOKEN_PLUS || sign == TOKEN_MINUS))
        return parse_update(parser, (Target){sign == TOKEN_PLUS, head}, true, statement);
    TRY(parser_expect(parser, TOKEN_ARROW, "'<-'"));
    statement->name = head.relation;
    if (sign == TOKEN_MINUS) {
        statement->kind = STATEMENT_DELETE_IF;
        return parse_body(parser, &head, statement);
    }
    statement->kind = sign == TOKEN_PLUS ? STATEMENT_RULE : STATEMENT_SESSION_RULE;
    if (head.named != NULL)
        return parser_fail(parser, start, "A rule's head lists its columns in order, as in %.64s(A, B)",
                           head.relation);
    set_head(statement, head);
    return parse_body(parser, NULL, statement);
}

static Status parse_query_with_head(Parser *parser, Statement *query) {
    const char *start = here(parser);
    Atom head = {.relation = ANSWER_RELATION, .place = parser_place(parser, start)};
    if (!parser->piece.has_arrow)
        return parser_fail(
            parser, start,
            "A query starts with a positive atom, or with its columns, as in ?(X) <- (a(X) or b(X))");
    TRY(parse_arguments(parser, ATOM_ANSWER, &head));
    if (head.term_count == 0) return parser_fail(parser, start, "A query needs at least one column");
    TRY(parser_expect(parser, TOKEN_ARROW, "'<-'"));
    set_head(query, head);
    query->has_head = true;
    return parse_body(parser, NULL, query);
}

/* query = "?" atom [ "," body ] | "?" "(" arg { "," arg } ")" "<-" body */
static Status parse_query(Parser *parser, Statement *statement) {
    statement->kind = STATEMENT_QUERY;
    if (current(parser) == TOKEN_OPEN_PAREN) return parse_query_with_head(parser, statement);
    if (current(parser) == TOKEN_MINUS)
        return parser_fail(parser, here(parser), "A query starts with '?', not '?-'");
    if (current(parser) == TOKEN_BANG || (current_is(parser, "optional") && token_is_word(peek(parser))) ||
        (current(parser) == TOKEN_VARIABLE && peek(parser) != TOKEN_OPEN_PAREN))
        return parser_fail(parser, here(parser),
                           "A query starts with a positive atom: put negations and comparisons after it");
    Atom first;
    TRY(parse_atom(parser, ATOM_SORTED, &first));
    return parse_body(parser, &first, statement);
}

Status parse_statement(Parser *parser, Statement *statement) {
    if (current_is(parser, "type") && token_is_word(peek(parser)))
        return parse_type_declaration(parser, statement);
    TokenKind sign = current(parser);
    bool inserts = current_is(parser, "insert") && token_is_word(peek(parser));
    /* Right before a bracket, the word is a relation's name. */
    bool guards = current_is(parser, "require") &&
                  (peek(parser) != TOKEN_OPEN_PAREN || here(parser)[strlen("require")] != '(');
    if (sign == TOKEN_PLUS || sign == TOKEN_MINUS || sign == TOKEN_QUESTION)
        advance(parser);
    else if (!token_is_word(sign))
        return parser_fail_expected(parser, "a statement, such as +r(1) or ?r(X)");

    if (sign == TOKEN_QUESTION)
        TRY(parse_query(parser, statement));
    else if (inserts)
        TRY(parse_conditional_insert(parser, statement));
    else if (guards)
        TRY(parse_guard(parser, statement));
    else if (parser->piece.has_arrow)
        TRY(parse_with_body(parser, sign, statement));
    else if (sign == TOKEN_MINUS && peek(parser) == TOKEN_OPEN_BRACE)
        TRY(parse_named_delete(parser, statement));
    else
        return parse_without_body(parser, sign, statement);
    statement->names_columns = parser->names_columns;
    statement->slashes = parser->slashes;
    statement->variables = parser->variables.items;
    statement->variable_count = (uint32_t)parser->variables.count;
    return check_statement(parser->arena, statement);
}
