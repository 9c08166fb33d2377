/* What a restricted key reads: the patterns that end an `.apikey create`. */
#include "lang/parser.h"

static bool is_pattern(const Atom *atom) {
    for (uint32_t i = 0; i < atom->term_count; i++)
        if (atom->terms[i].kind != TERM_CONSTANT && atom->terms[i].kind != TERM_WILDCARD) return false;
    return true;
}

/* In place of the atom's own error, which could quote an argument of `.apikey`. */
static Status fail_pattern(Parser *parser, const char *at) {
    return parser_fail(parser, at,
                       "After 'reads' come patterns with commas between. Each is a relation with a constant, "
                       "a given $parameter or _ in each column, as in: reads doc(\"ann\", _), tag(_)");
}

Status parse_patterns(Parser *parser, const char *start, Statement *statement) {
    parser->lexer = lexer_make(text_between(start, text_end(parser->piece.text)));
    parser->refuses_parameters = false;
    size_t mark = parser->stack->length;
    do {
        const char *at = here(parser);
        if (statement->body_count++ == BODY_LITERALS_MAX)
            return parser_fail(parser, at, "A key may have at most %d patterns", BODY_LITERALS_MAX);
        Literal literal = {.kind = LITERAL_ATOM, .place = parser_place(parser, at)};
        parser->variables.count = 0; /* Wildcards are no variables here, and count toward no limit. */
        Status status = parse_atom(parser, ATOM_HEAD, &literal.atom);
        if (status == ENTAIL_NO_MEMORY) return status;
        if (status != ENTAIL_OK || !is_pattern(&literal.atom)) return fail_pattern(parser, at);
        TRY(stack_push(parser, &literal, sizeof literal));
    } while (consume(parser, TOKEN_COMMA));
    if (current(parser) != TOKEN_END) return fail_pattern(parser, here(parser));
    TRY_ALLOC(statement->body = stack_take(parser, mark));
    return ENTAIL_OK;
}
