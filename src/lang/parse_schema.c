/* Schemas and types. */
#include "lang/parser.h"
#include "lang/suggest.h"
#include "value/print.h"
#include "value/value.h"

/* The first name of each type is the one that is shown. */
static const struct {
    const char *name;
    ColumnType type;
} TYPES[] = {
    {"any", COLUMN_ANY},          {"int", COLUMN_INT},
    {"integer", COLUMN_INT},      {"int64", COLUMN_INT},
    {"float", COLUMN_FLOAT},      {"float64", COLUMN_FLOAT},
    {"double", COLUMN_FLOAT},     {"string", COLUMN_STRING},
    {"text", COLUMN_STRING},      {"varchar", COLUMN_STRING},
    {"symbol", COLUMN_STRING},    {"bool", COLUMN_BOOL},
    {"boolean", COLUMN_BOOL},     {"timestamp", COLUMN_TIMESTAMP},
    {"time", COLUMN_TIMESTAMP},   {"datetime", COLUMN_TIMESTAMP},
    {"vector", COLUMN_VECTOR},    {"vec", COLUMN_VECTOR},
    {"embedding", COLUMN_VECTOR}, {"decimal", COLUMN_DECIMAL},
};

static Status parse_type(Parser *parser, uint32_t depth, Column *out);

static Status fail_unknown_type(Parser *parser) {
    Suggestion suggestion = {.wanted = arena_text(parser->arena, excerpt(current_text(parser)))};
    TRY_ALLOC(suggestion.wanted);
    for (size_t i = 0; i < COUNT_OF(TYPES); i++) suggestion_offer(&suggestion, TYPES[i].name);
    const char *list = ". There are int, float, decimal, string, bool, timestamp, vector and any";
    return parser_fail(parser, here(parser), "Unknown type '%s'%s", suggestion.wanted,
                       suggestion_or(&suggestion, list));
}

static Status parse_type_name(Parser *parser, Column *out) {
    if (!token_is_word(current(parser))) return parser_fail_expected(parser, "a type, such as int or string");
    size_t found = 0;
    while (found < COUNT_OF(TYPES) && !word_matches(current_text(parser), TYPES[found].name)) found++;
    /* Decimal is a name that a graph may declare, and that schemas of release 0.1 use for `any`. */
    if (found < COUNT_OF(TYPES) && !(TYPES[found].type == COLUMN_DECIMAL && is_upper(*here(parser)))) {
        while (found > 0 && TYPES[found - 1].type == TYPES[found].type) found--;
        out->type = TYPES[found].type;
        out->type_text = TYPES[found].name;
    } else {
        if (!is_upper(*here(parser))) return fail_unknown_type(parser);
        out->type_text = out->type_name = arena_text(parser->arena, current_text(parser));
        TRY_ALLOC(out->type_text);
    }
    advance(parser);
    return ENTAIL_OK;
}

static Status parse_dimension(Parser *parser, Column *out) {
    bool square = current(parser) == TOKEN_OPEN_SQUARE;
    advance(parser);
    const char *start = here(parser);
    Datum number = datum_null();
    TRY(parse_number(parser, &number));
    if (number.type != TYPE_INT || number.integer < 1 || number.integer > UINT32_MAX)
        return parser_fail(parser, start, "The length of a vector is an int from 1 to %u", UINT32_MAX);
    out->dimension = (uint32_t)number.integer;
    out->type_text = arena_printf(parser->arena, "vector(%u)", out->dimension);
    TRY_ALLOC(out->type_text);
    return square ? parser_expect(parser, TOKEN_CLOSE_SQUARE, "']'")
                  : parser_expect(parser, TOKEN_CLOSE_PAREN, "')'");
}

/* range = "range" "(" number "," number ")" */
static Status parse_range(Parser *parser, Column *out) {
    const char *start = here(parser);
    advance(parser);
    TRY(parser_expect(parser, TOKEN_OPEN_PAREN, "'(', as in range(1, 9)"));
    TRY(parse_number(parser, &out->least));
    TRY(parser_expect(parser, TOKEN_COMMA, "',' and the greatest value"));
    TRY(parse_number(parser, &out->most));
    TRY(parser_expect(parser, TOKEN_CLOSE_PAREN, "')'"));
    if (datum_compare_numbers(out->least, out->most) > 0)
        return parser_fail(parser, start, "This range is empty: write the least value first");
    return ENTAIL_OK;
}

/* refinement = "(" ( range | "not_empty" ) ")" */
static Status parse_refinement(Parser *parser, Column *out) {
    advance(parser);
    bool is_number = out->type == COLUMN_INT || out->type == COLUMN_FLOAT || out->type == COLUMN_DECIMAL || out->type == COLUMN_TIMESTAMP;
    if (is_number && current_is(parser, "range")) {
        TRY(parse_range(parser, out));
    } else if (out->type == COLUMN_STRING && current_is(parser, "not_empty")) {
        out->not_empty = true;
        advance(parser);
    } else if (out->type == COLUMN_DECIMAL && current(parser) == TOKEN_INT) {
        return parser_fail(parser, here(parser), "A decimal has no declared precision: each value keeps its own scale. Write decimal alone");
    } else {
        return parser_fail(
            parser, here(parser),
            "The refinement '%.*s' cannot be enforced on %s. A number takes range(least, most), and a string "
            "not_empty; check anything else with a guard",
            BYTES_ARG(excerpt(current_text(parser))), out->type_text);
    }
    return parser_expect(parser, TOKEN_CLOSE_PAREN, "')': a type takes one refinement");
}

static Status write_type_texts(Parser *parser, Column *column) {
    Buffer text = buffer_make(parser->arena->memory);
    buffer_text(&text, column->type_text);
    if (column->not_empty) buffer_text(&text, "(not_empty)");
    if (column->least.type != TYPE_NULL) {
        buffer_text(&text, "(range(");
        print_literal(&text, column->least);
        buffer_text(&text, ", ");
        print_literal(&text, column->most);
        buffer_text(&text, "))");
    }
    if (column->nullable) buffer_byte(&text, '?');
    column->full_text = buffer_move(&text, parser->arena).data;
    if (column->nullable) column->type_text = arena_printf(parser->arena, "%s?", column->type_text);
    TRY_ALLOC(column->full_text && column->type_text);
    return ENTAIL_OK;
}

/* column = identifier ":" type */
static Status parse_column(Parser *parser, uint32_t depth, Column *out) {
    if (!token_is_word(current(parser))) return parser_fail_expected(parser, "the name of a column");
    const char *name = arena_text(parser->arena, current_text(parser));
    TRY_ALLOC(name);
    advance(parser);
    TRY(parser_expect(parser, TOKEN_COLON, "':' and the type of the column"));
    TRY(parse_type(parser, depth, out));
    out->name = name;
    return ENTAIL_OK;
}

/* A list or a record takes anything. It is shown as `any`, since clients split a listing at commas. */
static Status parse_type(Parser *parser, uint32_t depth, Column *out) {
    if (depth > parser->options.max_depth) return fail_too_deep(parser);
    *out = (Column){.type = COLUMN_ANY, .type_text = "any"};
    Column part;
    if (consume(parser, TOKEN_OPEN_BRACE)) {
        while (!consume(parser, TOKEN_CLOSE_BRACE)) {
            TRY(parse_column(parser, depth + 1, &part));
            if (current(parser) != TOKEN_CLOSE_BRACE) TRY(parser_expect(parser, TOKEN_COMMA, "',' or '}'"));
        }
    } else if (word_matches(current_text(parser), "list") && peek(parser) == TOKEN_OPEN_SQUARE) {
        advance(parser);
        advance(parser);
        TRY(parse_type(parser, depth + 1, &part));
        TRY(parser_expect(parser, TOKEN_CLOSE_SQUARE, "']'"));
    } else {
        TRY(parse_type_name(parser, out));
    }
    bool has_length = current(parser) == TOKEN_OPEN_SQUARE ||
                      (current(parser) == TOKEN_OPEN_PAREN &&
                       (token_is_number(peek(parser)) || peek(parser) == TOKEN_MINUS));
    if (out->type == COLUMN_VECTOR && has_length) TRY(parse_dimension(parser, out));
    if (current(parser) == TOKEN_OPEN_PAREN && depth > 1)
        return parser_fail(
            parser, here(parser),
            "A refinement cannot be enforced inside a list or a record, which takes any value. "
            "Give that value a column of its own");
    if (current(parser) == TOKEN_OPEN_PAREN) TRY(parse_refinement(parser, out));
    out->nullable = consume(parser, TOKEN_QUESTION);
    return write_type_texts(parser, out);
}

/* "(" column { "," column } ")" */
Status parse_schema(Parser *parser, Statement *statement) {
    advance(parser);
    LIST(Column) columns = {0};
    do {
        const char *start = here(parser);
        if (columns.count == ARITY_MAX)
            return parser_fail(parser, start, "A relation may have at most %d columns", ARITY_MAX);
        Column column = {.name = ""};
        TRY(parse_column(parser, 1, &column));
        for (size_t i = 0; i < columns.count; i++)
            if (strcmp(columns.items[i].name, column.name) == 0)
                return parser_fail(parser, start, "There is already a column named '%.64s'", column.name);
        TRY_ALLOC(ARENA_PUSH(parser->arena, columns, column));
    } while (consume(parser, TOKEN_COMMA));
    statement->columns = columns.items;
    statement->arity = (uint32_t)columns.count;
    TRY(parser_expect(parser, TOKEN_CLOSE_PAREN, "',' or ')'"));
    return parser_expect_end(parser, "the end of the statement");
}

/* "type" TypeName ":" type */
Status parse_type_declaration(Parser *parser, Statement *statement) {
    advance(parser);
    if (!is_upper(*here(parser)))
        return parser_fail(parser, here(parser),
                           "The name of a type starts with a capital, as in type Price: int");
    TRY_ALLOC(statement->columns = ARENA_NEW(parser->arena, Column));
    TRY(parse_column(parser, 1, statement->columns));
    statement->kind = STATEMENT_TYPE;
    statement->name = statement->columns->name;
    statement->arity = 1;
    return parser_expect_end(parser, "the end of the statement");
}

static Status parse_alteration_name(Parser *parser, const char **out) {
    if (!token_is_word(current(parser))) return fail_usage(parser, here(parser));
    TRY_ALLOC(*out = arena_text(parser->arena, current_text(parser)));
    advance(parser);
    return ENTAIL_OK;
}

static Status parse_new_column(Parser *parser, Statement *statement) {
    if (peek(parser) != TOKEN_COLON) return fail_usage(parser, here(parser));
    TRY(parse_column(parser, 1, statement->columns));
    if (!consume(parser, TOKEN_EQUAL)) return ENTAIL_OK;
    if (!starts_constant(parser)) return parser_fail_expected(parser, "the value for the rows that are there");
    statement->facts = (Facts){ARENA_NEW(parser->arena, Datum), .row_count = 1, .arity = 1};
    TRY_ALLOC(statement->facts.values);
    return parse_constant(parser, statement->facts.values);
}

/* name ( "add" column [ "=" constant ] | "drop" identifier | "rename" identifier identifier ) */
Status parse_alteration(Parser *parser, const char *start, Statement *statement) {
    static const char *const VERBS[] = {[ALTER_ADD] = "add", [ALTER_DROP] = "drop", [ALTER_RENAME] = "rename"};
    parser->lexer = lexer_make(text_between(start, text_end(parser->piece.text)));
    TRY(parse_relation_name(parser, &statement->name));
    size_t verb = 0;
    while (verb < COUNT_OF(VERBS) && !word_matches(current_text(parser), VERBS[verb])) verb++;
    if (verb == COUNT_OF(VERBS)) return fail_usage(parser, here(parser));
    advance(parser);
    statement->alteration = (Alteration)verb;
    statement->arity = 1;
    TRY_ALLOC(statement->columns = ARENA_NEW(parser->arena, Column));
    TRY(verb == ALTER_ADD ? parse_new_column(parser, statement)
                          : parse_alteration_name(parser, &statement->column.name));
    if (verb == ALTER_RENAME) TRY(parse_alteration_name(parser, &statement->columns->name));
    return current(parser) == TOKEN_END ? ENTAIL_OK : fail_usage(parser, here(parser));
}
