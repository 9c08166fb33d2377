/* The arguments of .why and .why_not. What they ask stays apart as `inner`, with any refusal, since a proof
 * that cannot be made must not fail the writes before it. */
#include "lang/index.h"
#include "lang/parser.h"

/* It becomes the query ?relation(constants). */
static Status parse_missing_row(Parser *parser, Statement *query) {
    Atom atom;
    consume(parser, TOKEN_QUESTION);
    if (current(parser) != TOKEN_NAME) return fail_usage(parser, here(parser));
    const char *start = here(parser);
    TRY(parse_atom(parser, ATOM_PLAIN, &atom));
    for (uint32_t i = 0; i < atom.term_count; i++)
        if (atom.terms[i].kind != TERM_CONSTANT)
            return parser_fail(parser, start,
                               "Usage: %s. It asks about one row, so argument %u must be a constant",
                               parser->usage, i + 1);
    if (atom_is_search(&atom))
        return parser_fail(parser, start, "Usage: %s. Ask about a rule that holds the search", parser->usage);
    if (current(parser) != TOKEN_END) return fail_usage(parser, here(parser));
    query->kind = STATEMENT_QUERY;
    query->names_columns = parser->names_columns;
    return parse_body(parser, &atom, query);
}

Status parse_proof_command(Parser *parser, const char *start, Statement *statement) {
    Statement *inner = NULL;
    TRY(begin_inner(parser, start, statement, &inner));
    if (statement->proof == PROOF_WHY_NOT) return parse_missing_row(parser, inner);
    bool is_clause = parser->piece.has_arrow && current(parser) == TOKEN_NAME;
    if (!is_clause && current(parser) != TOKEN_QUESTION) return fail_usage(parser, start);
    TRY(parse_statement(parser, inner));
    if (inner->kind == STATEMENT_QUERY || inner->kind == STATEMENT_SESSION_RULE) return ENTAIL_OK;
    return fail_usage(parser, start);
}
