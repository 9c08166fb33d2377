/* What a restricted key or a token reads and writes: the patterns that end an `.apikey create` or an
 * `.issuer create`. */
#include "lang/parser.h"

static bool is_pattern_term(const Term *term) {
    for (uint32_t i = 0; term->kind == TERM_CLAIM && i < term->operand_count; i++)
        if (!term_is_constant(&term->operands[i], TYPE_STRING)) return false;
    return term->kind == TERM_CONSTANT || term->kind == TERM_WILDCARD ||
           (term->kind == TERM_CLAIM && term->operand_count > 0);
}

static bool is_pattern(const Atom *atom) {
    for (uint32_t i = 0; i < atom->term_count; i++)
        if (!is_pattern_term(&atom->terms[i])) return false;
    return true;
}

/* In place of the atom's own error, which could quote an argument of the command. */
static Status fail_pattern(Parser *parser, const char *at) {
    return parser_fail(parser, at,
                       "After 'reads', and then after 'writes', come patterns with commas between. Each is a "
                       "relation with a constant, a given $parameter%s or _ in each column, as in: reads "
                       "doc(%s, _), tag(_)",
                       parser->takes_claims ? ", a claim" : "",
                       parser->takes_claims ? "claim(\"sub\")" : "\"ann\"");
}

/* Pushes a Literal for each pattern that is read, and a Target for each that is written. */
static Status parse_list(Parser *parser, const char *keyword, bool writes, uint32_t *count) {
    if (!token_is_word(current(parser)) || !word_matches(current_text(parser), keyword)) return ENTAIL_OK;
    advance(parser);
    do {
        const char *at = here(parser);
        if ((*count)++ == BODY_LITERALS_MAX)
            return parser_fail(parser, at, "At most %d patterns may follow '%s'", BODY_LITERALS_MAX, keyword);
        Literal literal = {.kind = LITERAL_ATOM, .place = parser_place(parser, at)};
        parser->variables.count = 0; /* Wildcards are no variables here, and count toward no limit. */
        Status status = parse_atom(parser, ATOM_HEAD, &literal.atom);
        if (status == ENTAIL_NO_MEMORY) return status;
        if (status != ENTAIL_OK || !is_pattern(&literal.atom)) return fail_pattern(parser, at);
        TRY(writes ? stack_push(parser, &(Target){true, literal.atom}, sizeof(Target))
                   : stack_push(parser, &literal, sizeof literal));
    } while (consume(parser, TOKEN_COMMA));
    return ENTAIL_OK;
}

Status parse_patterns(Parser *parser, const char *start, Statement *statement) {
    parser->lexer = lexer_make(text_between(start, text_end(parser->piece.text)));
    parser->refuses_parameters = false;
    size_t mark = parser->stack->length;
    TRY(parse_list(parser, "reads", false, &statement->body_count));
    TRY_ALLOC(statement->body = stack_take(parser, mark));
    TRY(parse_list(parser, "writes", true, &statement->target_count));
    TRY_ALLOC(statement->targets = stack_take(parser, mark));
    return current(parser) == TOKEN_END ? ENTAIL_OK : fail_pattern(parser, here(parser));
}
