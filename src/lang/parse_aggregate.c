/* Aggregates and rankings, in the head of a rule. */
#include "lang/parser.h"
#include "lang/suggest.h"

enum { TOP_K_MAX = 1000000 };

bool starts_aggregate(const Parser *parser) {
    if (current(parser) == TOKEN_LESS) return true;
    if (!token_is_word(current(parser))) return false;
    TokenKind next = peek(parser);
    AggregateKind kind;
    return next == TOKEN_LESS || (next == TOKEN_ARROW && aggregate_find(current_text(parser), &kind));
}

Status parse_sort_mark(Parser *parser, SortMark *out) {
    *out = SORT_NONE;
    if (!consume(parser, TOKEN_COLON)) return ENTAIL_OK;
    if (word_matches(current_text(parser), "asc")) *out = SORT_ASCENDING;
    if (word_matches(current_text(parser), "desc")) *out = SORT_DESCENDING;
    if (*out == SORT_NONE) return parser_fail_expected(parser, "'asc' or 'desc'");
    advance(parser);
    return ENTAIL_OK;
}

static Status fail_unknown_aggregate(Parser *parser) {
    Suggestion suggestion = {.wanted = arena_text(parser->arena, excerpt(current_text(parser)))};
    TRY_ALLOC(suggestion.wanted);
    for (int kind = 0; kind <= AGGREGATE_WITHIN_RADIUS; kind++)
        suggestion_offer(&suggestion, aggregate_name((AggregateKind)kind));
    const char *list = ". There are count, count_distinct, sum, min, max, avg, median, percentile, collect, "
                       "top_k, top_k_threshold and within_radius";
    return parser_fail(parser, here(parser), "Unknown aggregate function: %s%s", suggestion.wanted,
                       suggestion_or(&suggestion, list));
}

static Status fail_ranking(Parser *parser, const char *at, AggregateKind kind, const char *cause) {
    static const char *const examples[] = {
        [AGGREGATE_TOP_K] = "3, Name, Score:desc",
        [AGGREGATE_TOP_K_THRESHOLD] = "3, 0.5, Name, Score:desc",
        [AGGREGATE_WITHIN_RADIUS] = "0.5, Id, Distance:asc",
    };
    return parser_fail(parser, at, "Invalid %s parameters: %s, as in %s<%s>", aggregate_name(kind), cause,
                       aggregate_name(kind), examples[kind]);
}

/* Gives null if what stands here is no literal number with a comma after it. */
static Status parse_setting(Parser *parser, Datum *out) {
    *out = datum_null();
    if (!token_is_number(current(parser) == TOKEN_MINUS ? peek(parser) : current(parser))) return ENTAIL_OK;
    TRY(parse_number(parser, out));
    if (current(parser) != TOKEN_GREATER && !consume(parser, TOKEN_COMMA)) *out = datum_null();
    return ENTAIL_OK;
}

static Status parse_settings(Parser *parser, Aggregate *ranking) {
    Datum number;
    if (ranking->kind != AGGREGATE_WITHIN_RADIUS) {
        const char *start = here(parser);
        TRY(parse_setting(parser, &number));
        if (number.type != TYPE_INT || number.integer < 0 || number.integer > TOP_K_MAX)
            return fail_ranking(parser, start, ranking->kind,
                                "first comes k, a literal int from 0 to 1000000");
        ranking->k = (uint32_t)number.integer;
    }
    if (ranking->kind != AGGREGATE_TOP_K) {
        const char *start = here(parser);
        TRY(parse_setting(parser, &number));
        if (number.type == TYPE_NULL)
            return fail_ranking(parser, start, ranking->kind, "a literal number must bound the score");
        ranking->bound = number.type == TYPE_INT ? (double)number.integer : number.real;
        if (ranking->bound == 0) ranking->bound = 0; /* -0.0 bounds the same scores. */
    }
    return ENTAIL_OK;
}

/* number { "," number } "," ranked { "," ranked } */
static Status parse_ranking(Parser *parser, const char *start, Term *out) {
    Aggregate *ranking = &out->aggregate;
    TRY(parse_settings(parser, ranking));
    ranking->descending = ranking->kind != AGGREGATE_WITHIN_RADIUS;
    uint32_t marks = 0;
    do {
        if (current(parser) != TOKEN_VARIABLE)
            return fail_ranking(parser, here(parser), ranking->kind, "only variables may follow the numbers");
        Term variable;
        SortMark mark;
        TRY(parse_variable(parser, &variable));
        TRY(parse_sort_mark(parser, &mark));
        TRY(stack_push(parser, &variable, sizeof variable));
        if (mark != SORT_NONE) {
            marks++;
            ranking->score = out->operand_count;
            ranking->descending = mark == SORT_DESCENDING;
        }
        out->operand_count++;
    } while (consume(parser, TOKEN_COMMA));
    if (marks == 1 || out->operand_count == 1) return ENTAIL_OK;
    return fail_ranking(parser, start, ranking->kind, "exactly one variable, the score, takes :asc or :desc");
}

static Status parse_percent(Parser *parser, Aggregate *percentile) {
    const char *start = here(parser);
    Datum number;
    TRY(parse_setting(parser, &number));
    percentile->bound = number.type == TYPE_INT ? (double)number.integer : number.real + 0.0;
    if (number.type != TYPE_NULL && percentile->bound >= 0 && percentile->bound <= 100) return ENTAIL_OK;
    return parser_fail(parser, start,
                       "A percentile starts with a number from 0 to 100, as in percentile<95, X>");
}

static Status parse_aggregated_value(Parser *parser, Term *out) {
    if (out->aggregate.kind == AGGREGATE_MEDIAN) out->aggregate.bound = 50;
    if (out->aggregate.kind == AGGREGATE_PERCENTILE) TRY(parse_percent(parser, &out->aggregate));
    if (current(parser) == TOKEN_STAR)
        return parser_fail(parser, here(parser), "To count every solution, write count<_>");
    if (current(parser) == TOKEN_PARAMETER && peek(parser) == TOKEN_GREATER)
        return parser_fail(parser, here(parser), "A parameter cannot be the argument of an aggregate");
    Term operand;
    TRY(parse_expression(parser, &operand));
    out->operand_count = 1;
    return stack_push(parser, &operand, sizeof operand);
}

Status parse_aggregate(Parser *parser, Term *out) {
    const char *start = here(parser);
    if (current(parser) == TOKEN_LESS)
        return parser_fail(parser, start,
                           "An aggregate's name comes before its angle brackets, as in count<X>");
    *out = (Term){.kind = TERM_AGGREGATE, .place = parser_place(parser, start), .aggregate = {0}};
    if (!aggregate_find(current_text(parser), &out->aggregate.kind)) return fail_unknown_aggregate(parser);
    advance(parser);
    if (!consume(parser, TOKEN_LESS))
        return parser_fail(parser, here(parser), "'<-' is always the arrow: put a space between '<' and '-'");
    size_t mark = parser->stack->length;
    TRY(aggregate_is_ranking(out->aggregate.kind) ? parse_ranking(parser, start, out)
                                                  : parse_aggregated_value(parser, out));
    if (parser->height >= parser->options.max_depth) return fail_too_deep(parser);
    out->operands = stack_take(parser, mark);
    TRY_ALLOC(out->operands);
    TRY(parser_expect(parser, TOKEN_GREATER, "'>' to close the aggregate"));
    if (!token_is_arithmetic(current(parser))) return ENTAIL_OK;
    return parser_fail(parser, here(parser),
                       "An aggregate stands by itself: compute with its result in another rule");
}
