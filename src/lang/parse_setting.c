/* The commands that set how a relation or a graph behaves: .key, .expire, .strict and .restore. */
#include "lang/number.h"
#include "lang/parser.h"

static bool consume_word(Parser *parser, const char *word) {
    if (!token_is_word(current(parser)) || !word_matches(current_text(parser), word)) return false;
    advance(parser);
    return true;
}

static Status parse_column(Parser *parser, ColumnName *out) {
    *out = (ColumnName){0};
    if (token_is_word(current(parser))) {
        TRY_ALLOC(out->name = arena_text(parser->arena, current_text(parser)));
        advance(parser);
        return ENTAIL_OK;
    }
    if (current(parser) != TOKEN_INT) return fail_usage(parser, here(parser));
    const char *start = here(parser);
    Datum number;
    TRY(parse_number(parser, &number));
    if (number.type != TYPE_INT || number.integer < 1 || number.integer > ARITY_MAX)
        return parser_fail(parser, start, "The position of a column is from 1 to %d", ARITY_MAX);
    out->position = (uint32_t)number.integer;
    return ENTAIL_OK;
}

/* "(" column { "," column } ")" [ "version" column [ "keep" duration ] ] */
static Status parse_key(Parser *parser, Statement *statement) {
    if (!consume(parser, TOKEN_OPEN_PAREN)) return fail_usage(parser, here(parser));
    size_t mark = parser->stack->length;
    do {
        if (statement->key_count++ == ARITY_MAX)
            return parser_fail(parser, here(parser), "A key may have at most %d columns", ARITY_MAX);
        ColumnName column;
        TRY(parse_column(parser, &column));
        TRY(stack_push(parser, &column, sizeof column));
    } while (consume(parser, TOKEN_COMMA));
    if (!consume(parser, TOKEN_CLOSE_PAREN)) return fail_usage(parser, here(parser));
    TRY_ALLOC(statement->key = stack_take(parser, mark));
    if (!consume_word(parser, "version")) return ENTAIL_OK;
    TRY(parse_column(parser, &statement->column));
    statement->has_keep = consume_word(parser, "keep");
    if (!statement->has_keep) return ENTAIL_OK;
    if (!read_duration(current_text(parser), &statement->keep_ms))
        return parser_fail(
            parser, here(parser),
            "A time to keep is a whole number and a unit, such as 90s, 15m, 12h or 30d, up to %d days",
            DURATION_DAYS_MAX);
    advance(parser);
    return ENTAIL_OK;
}

static Status parse_setting_arguments(Parser *parser, Statement *statement) {
    if (statement->kind == COMMAND_KEY || statement->kind == COMMAND_EXPIRE)
        TRY(parse_relation_name(parser, &statement->name));
    statement->off = consume_word(parser, "off");
    if (statement->off) return ENTAIL_OK;
    if (statement->kind == COMMAND_KEY) return parse_key(parser, statement);
    if (statement->kind == COMMAND_EXPIRE) return parse_column(parser, &statement->column);
    return consume_word(parser, "on") ? ENTAIL_OK : fail_usage(parser, here(parser));
}

Status parse_setting_command(Parser *parser, const char *start, Statement *statement) {
    parser->lexer = lexer_make(text_between(start, text_end(parser->piece.text)));
    TRY(parse_setting_arguments(parser, statement));
    return current(parser) == TOKEN_END ? ENTAIL_OK : fail_usage(parser, here(parser));
}
