/* The arguments of .why and .why_not. What they ask stays apart as `inner`, with any refusal, since a proof
 * that cannot be made must not fail the writes before it. */
#include "lang/index.h"
#include "lang/parser.h"

/* It becomes the query ?relation(constants). */
static Status parse_missing_row(Parser *parser, const char *usage, Statement *query) {
    Atom atom;
    consume(parser, TOKEN_QUESTION);
    if (current(parser) != TOKEN_NAME) return parser_fail(parser, here(parser), "Usage: %s", usage);
    const char *start = here(parser);
    TRY(parse_atom(parser, ATOM_PLAIN, &atom));
    for (uint32_t i = 0; i < atom.term_count; i++)
        if (atom.terms[i].kind != TERM_CONSTANT)
            return parser_fail(parser, start,
                               "Usage: %s. It asks about one row, so argument %u must be a constant", usage,
                               i + 1);
    if (atom_is_search(&atom))
        return parser_fail(parser, start, "Usage: %s. Ask about a rule that holds the search", usage);
    if (current(parser) != TOKEN_END) return parser_fail(parser, here(parser), "Usage: %s", usage);
    query->kind = STATEMENT_QUERY;
    return parse_body(parser, &atom, query);
}

Status parse_proof_command(Parser *parser, const char *start, const char *usage, Statement *statement) {
    Statement *inner = ARENA_NEW(parser->arena, Statement);
    TRY_ALLOC(inner);
    inner->place = parser_place(parser, start);
    inner->source = text_between(start, text_end(parser->piece.text));
    parser->lexer = lexer_make(inner->source);
    statement->inner = inner;
    if (statement->proof == PROOF_WHY_NOT) return parse_missing_row(parser, usage, inner);
    bool is_clause = parser->piece.has_arrow && current(parser) == TOKEN_NAME;
    if (!is_clause && current(parser) != TOKEN_QUESTION)
        return parser_fail(parser, start, "Usage: %s", usage);
    TRY(parse_statement(parser, inner));
    if (inner->kind == STATEMENT_QUERY || inner->kind == STATEMENT_SESSION_RULE) return ENTAIL_OK;
    return parser_fail(parser, start, "Usage: %s", usage);
}
