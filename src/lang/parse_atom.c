/* The names of relations, and atoms. */
#include "lang/parser.h"

bool names_filter(Bytes name) {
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
    if ((form == ATOM_HEAD || form == ATOM_ANSWER) && starts_aggregate(parser))
        TRY(parse_aggregate(parser, out));
    else
        TRY(parse_expression(parser, out));
    if (current(parser) != TOKEN_COLON) return ENTAIL_OK;
    bool is_ranking = out->kind == TERM_AGGREGATE && aggregate_is_ranking(out->aggregate.kind);
    if (form == ATOM_ANSWER ? !is_ranking : form == ATOM_SORTED && out->kind == TERM_VARIABLE)
        return parse_sort_mark(parser, &out->sort);
    return parser_fail(
        parser, here(parser),
        "Only a variable in a positive atom of a query, or a column of its head, takes :asc or "
        ":desc");
}

Status parse_column_name(Parser *parser, NamedColumns *columns, size_t first) {
    const char *start = here(parser);
    if (!token_is_word(current(parser)) || peek(parser) == TOKEN_COMMA || peek(parser) == TOKEN_CLOSE_BRACE)
        return parser_fail_expected(parser, "a column's name and ':', as in {id: I}");
    if (columns->count - first == ARITY_MAX)
        return parser_fail(parser, start, "A relation may have at most %d columns", ARITY_MAX);
    NamedColumn column = {arena_text(parser->arena, current_text(parser)), parser_place(parser, start),
                          (uint32_t)(columns->count - first)};
    TRY_ALLOC(column.name);
    for (size_t i = first; i < columns->count; i++)
        if (strcmp(columns->items[i].name, column.name) == 0)
            return parser_fail(parser, start, "The column '%.64s' is named twice", column.name);
    TRY_ALLOC(ARENA_PUSH(parser->arena, *columns, column));
    parser->names_columns = true;
    advance(parser);
    return parser_expect(parser, TOKEN_COLON, "':' after the name of the column");
}

/* named = "{" name ":" arg { "," name ":" arg } [ "," ] "}" */
static Status parse_named_arguments(Parser *parser, AtomForm form, Atom *out) {
    if (strcmp(out->relation, SEARCH_PREDICATE) == 0 || name_is_hidden(out->relation))
        return parser_fail(parser, here(parser), "These columns have no names: list them in round brackets");
    NamedColumns columns = {0};
    size_t mark = parser->stack->length;
    advance(parser);
    do {
        Term term = {0};
        TRY(parse_column_name(parser, &columns, 0));
        TRY(parse_argument(parser, form, &term));
        TRY(stack_push(parser, &term, sizeof term));
    } while (consume(parser, TOKEN_COMMA) && current(parser) != TOKEN_CLOSE_BRACE);
    out->named = columns.items;
    out->named_count = out->term_count = (uint32_t)columns.count;
    TRY_ALLOC(out->terms = stack_take(parser, mark));
    return parser_expect(parser, TOKEN_CLOSE_BRACE, "',' or '}'");
}

/* arguments = "(" [ arg { "," arg } ] ")" | named */
Status parse_arguments(Parser *parser, AtomForm form, Atom *out) {
    if (current(parser) == TOKEN_OPEN_BRACE) return parse_named_arguments(parser, form, out);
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

/* atom = name arguments */
Status parse_atom(Parser *parser, AtomForm form, Atom *out) {
    *out = (Atom){.place = parser_place(parser, here(parser))};
    if (form == ATOM_HEAD) TRY(refuse_search_as_relation(parser));
    if (form == ATOM_SORTED && starts_tombstones(parser))
        TRY(parse_tombstones_name(parser, &out->relation));
    else
        TRY(read_relation_name(parser, &out->relation));
    return parse_arguments(parser, form, out);
}
