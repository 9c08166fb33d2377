#include "case.h"

#include <string.h>

#include "support/sim_disk.h"

/* Each shape defines p(A, B) over the relations of data.c. {a|b} is one of its choices, and ~ perhaps one
 * more condition. A clause that starts with * has a join of which every solution must be visited. */
static const struct {
    const char *name, *clauses;
    /* With a column bound, a search from that constant visits no more than the facts and the answer. */
    bool is_searched;
} SHAPES[] = {
    {"range",
     "p(A, B) <- {at(A, B)|event(A, B)|wide(_, A, _, B, _, _)}, {B >= 300, B < 500|B < 200|B - 300 > 0, B / "
     "2 < 250|"
     "-B > -200|D = B - 400, D > 0, D < 200|time_between(B, 300, 500)|within_last(B, 500, 200)}~",
     false},
    {"prefix", "p(A, B) <- name(A, S), starts_with(S, \"User0001\") = true, at(A, B)~", false},
    {"prefix join", "*p(A, B) <- name(A, S), stem(B, P), starts_with(S, P) = true~", false},
    {"point in interval",
     "*p(A, B) <- {at|event}(A, T), span(B, L, H), {T >= L, T <= H|L < T, H > T|point_in_interval(T, L, H)|"
     "time_between(T, L, H)|T - L >= 0, H - T > 0}~",
     false},
    {"string in interval", "*p(A, B) <- name(A, S), shelf(B, L, H), S >= L, S <= H~", false},
    {"overlap",
     "*p(A, B) <- span(A, L, H), span(B, M, N), {L <= N, M <= H|intervals_overlap(L, H, M, N)|"
     "interval_contains(L, H, M, N)}~",
     false},
    {"band",
     "*p(A, B) <- at(A, T), {at|event}(B, U), {U > T, U < T + 30|D = U - T, D > 0, D <= 20|within_last(U, T, "
     "20)|"
     "time_after(U, T), time_diff(U, T) < 30}~",
     false},
    {"moving maximum",
     "newest({max<T>) <- at(_, T)\np(A, B) <- at(A, B), newest(M), {B > M - 50|M - B < 50|within_last(B, M, "
     "50)}|"
     "min<T>) <- event(_, T)\np(A, B) <- event(A, B), newest(M), B <= M + 50}~",
     false},
    {"moving threshold",
     "p(A, B) <- {at|event}(A, B), level(L), {B < L|B >= L|B > L, B < L + 100|B * 2 < L}~", false},
    {"bound under recursion",
     "p(A, B) <- link(A, B), at(A, T), level(L), T >= L\n*p(A, B) <- p(A, C), link(C, B), at(C, T), "
     "level(L), T >= L",
     false},
    {"clock",
     "p(A, B) <- seen(A, T), e(A, B), {T > time_now() - 20500|time_now() - T < 20500|"
     "within_last(T, time_now(), 20500)|time_now() - T > 20500}~",
     false},
    {"latest before",
     "p(A, {max<U>) <- at(A, T), event(_, U), U <= T|min<U>) <- at(A, T), at(_, U), U > T|"
     "max<U>) <- event(A, T), event(A, U), U < T|max<U>) <- e(A, S), at(A, T), event(S, U), time_before(U, "
     "T)}",
     false},
    {"rank",
     "p(A, count<{C>) <- at(A, T), at(C, U), U >= T|_>) <- at(A, T), event(_, U), U < T|"
     "T>) <- span(A, L, H), at(_, T), T >= L, T <= H}",
     false},
    {"existence",
     "p(A, B) <- e(A, B), {f(A, _)|f(B, _)|f(A, _), h(A, _)|f(A, _), h(B, _), event(A, _)|f(_, A), event(B, "
     "T), T > 100|"
     "f(A, X), X != B}",
     false},
    {"chain of existence",
     "p(A, B) <- {e|at}(A, B), f(A, X), h(X, {_)|Y), e(Y, _)|Y), !mark(Y)|Y), event(Y, T), T > 100}", false},
    {"existence by comparison", "p(A, B) <- at(A, B), event({_|A}, T), T {>|<} B", false},
    {"count of a product",
     "p(A, {count<_>|sum<T>|max<T>}) <- event(A, T), e(A, _){|, f(A, _)|, f(_, A), h(A, _)}", false},
    {"existence in recursion",
     "p(A, B) <- link(A, B)\n*p(A, B) <- p(A, C), link(C, B), e(C, _){|, f(B, _)|, event(B, _)}", false},
    {"wide",
     "p(A, B) <- {wide(_, A, B, _, _, _)|wide(_, _, B, _, _, A)|wide(I, A, 3, _, _, _), at(I, B)|e(A, X), "
     "wide(X, _, _, B, _, _)}~",
     false},
    {"computed join",
     "*p(A, B) <- {name(A, S), alias(B, T), {lower(S) = lower(T)|upper(S) = upper(T)|K = lower(S), K = "
     "lower(T)}|"
     "at(A, T), event(B, U), {div(T, 20) = div(U, 20)|T + 10 = U - 10|T % 100000 = U % 100000}}~",
     false},
    {"constant call",
     "p(A, B) <- at(A, B), {B < parse_time(\"1970-01-01T00:00:00.300Z\")|B > abs(-300), B < 5 * 100|"
     "name(A, S), S = concat(\"User\", \"00007\")}~",
     false},
    {"clauses by constant",
     "p(A, 0) <- wide(_, A, 0, _, _, _)\np(A, 1) <- wide(_, A, 1, _, _, _)\np(A, 2) <- wide(_, A, 2, _, _, "
     "_)\n"
     "p(A, 3) <- wide(_, A, 3, _, _, _)\np(A, 4) <- wide(_, A, 4, _, _, _)\np(A, 5) <- wide(_, A, 5, _, _, "
     "_)\n"
     "p(A, 6) <- e(A, 6)\np(A, 7) <- e(A, 7)\np(A, 8) <- e(A, 8)\np(A, 9) <- e(A, 9)",
     false},
    {"chain", "*p(A, B) <- {e(A, C), f(C, B)|e(C, A), f(C, B)|e(A, C), f(C, D), h(D, B)|e(A, C), at(C, B)}~",
     false},
    {"selective chain",
     "*p(A, B) <- e(A, C), f(C, D), h(D, B), {mark(A)|mark(B)|mark(A), mark(B)|A < 20, A > 10|at(B, T), T < "
     "100}",
     false},
    {"star",
     "*p(A, B) <- e(A, B), at(A, T), name(A, S), {T > 100|T < 300|len(S) > 3, T > 0}{|, f(A, _)|, mark(A)}",
     false},
    {"triangle", "*p(A, B) <- e(A, B), {f(B, C), h(C, A)|e(B, C), e(A, C)|f(A, C), f(B, C)}~", false},
    {"negation",
     "{p(A, B) <- e(A, B), !f({A, B|B, _|_, A})~|*two(A, B) <- e(A, C), f(C, B)\np(A, B) <- h(A, B), !two(A, "
     "B)|"
     "busy(A) <- e(A, X), f(X, _)\np(A, B) <- at(A, B), !busy(A)}",
     false},
    {"aggregate",
     "*p(A, {count|sum|min|max|count_distinct}<B>) <- {event(A, B)|e(A, C), at(C, B)|e(A, C), f(C, B)}~",
     false},
    {"above the mean",
     "usual(A, {avg|max}<T>) <- event(A, T)\n*p(A, B) <- event(A, B), usual(A, M), B >= M{|, mark(A)|, A < "
     "30|, e(A, 7)}",
     false},
    {"top k", "*p(A, top_k<3, B:{asc|desc}>) <- {event(A, B)|e(A, C), at(C, B)}~", false},
    {"closure", "p(A, B) <- link(A, B)\n*p(A, B) <- {p(A, C), link(C, B)|link(A, C), p(C, B)}", true},
    {"non-linear closure", "p(A, B) <- link(A, B)\n*p(A, B) <- p(A, C), p(C, B)", true},
    {"closure with a condition",
     "p(A, B) <- link(A, B)~\n*p(A, B) <- {p(A, C), link(C, B)|link(A, C), p(C, B)}~", false},
    {"symmetric closure", "p(A, B) <- link(A, B)\np(A, B) <- p(B, A)\n*p(A, B) <- p(A, C), {link|p}(C, B)",
     false},
    {"mutual recursion",
     "p(A, B) <- link(A, B)\n*even(A, B) <- {p(A, C), link(C, B)|link(A, C), p(C, B)}\n"
     "*p(A, B) <- even(A, C), {link|p}(C, B)",
     false},
    {"same generation",
     "*p(A, B) <- parent(A, C), parent(B, C)\n*p(A, B) <- parent(A, C), p(C, D), parent(B, D)", false},
    {"shortest path",
     "trip(A, B, K) <- road(A, B, K)\n*trip(A, B, min<M>) <- {trip(A, C, K), road(C, B, L)|road(A, C, K), "
     "trip(C, B, L)}, M = K + L\n"
     "p(A, B) <- trip(A, B, K), K < 12",
     false},
    {"components", "p(A, A) <- link(A, _)\n*p(A, min<B>) <- p(C, B), link({C, A|A, C})", false},
    {"points-to",
     "p(A, B) <- address(A, B)\n*p(A, B) <- link(A, C), p(C, B)\n"
     "{*p(A, B) <- load(A, C), p(C, D), p(D, B)\n*p(A, B) <- store(C, D), p(C, A), p(D, B)|"
     "*heap(A, B) <- store(C, D), p(C, A), p(D, B)\n*p(A, B) <- load(A, C), p(C, D), heap(D, B)}",
     false},
    {"value flow",
     "p(A, B) <- link(A, B)\n*p(A, B) <- link(A, C), same_cell(C, B)\n*p(A, B) <- p(A, C), p(C, B)\n"
     "*same_cell(A, B) <- load(C, A), same_value(C, D), load(D, B)\n*same_value(A, B) <- p(C, A), p(C, B)",
     false},
    {"inherited permission",
     "p(A, B) <- grant(A, B)\n*p(A, B) <- member(A, G), p(G, B)\n*p(A, B) <- parent(B, F), p(A, F){|, "
     "!mark(B)}",
     false},
    {"permission by closures",
     "within(A, G) <- member(A, G)\n*within(A, G) <- member(A, C), within(C, G)\n"
     "under(B, F) <- parent(B, F)\n*under(B, F) <- parent(B, C), under(C, F)\n"
     "*p(A, B) <- within(A, G), grant(G, F), under(B, F){|, !e(A, B)}",
     false},
};

static const char CONDITIONS[] = "{||||, h(A, _)|, !mark(B)|, A != B|, mark(A)|, A < 50|, !h(A, _)}";

/* Each defines q(A, B) over p. */
static const char UPPER_RULES[] =
    "{q(A, count<B>) <- p(A, B)|q(A, {min|max}<B>) <- p(A, B)|q(B, count<A>) <- p(A, B)|"
    "q(A, top_k<3, B:desc>) <- p(A, B)|q(A, B) <- p(A, B), !f(A, B)|q(A, B) <- p(A, B), mark({A|B})|"
    "q(A, T) <- p(A, B), at(B, T)|q(A, B) <- p(A, B), p(B, A)|q(A, B) <- p(A, B)\nq(A, B) <- p(B, A)|"
    "q(A, B) <- e(A, B), !p(A, B)|q(A, B) <- e(A, B), p(B, _)|*q(A, B) <- e(A, C), p(C, B)}";

/* Node 0 is the busiest, where the data is skewed. */
#define NODE "{0|1|7|23|100}"

static const struct {
    const char *text; /* It follows the relation's name. */
    bool binds;
} QUERIES[] = {
    {"(A, B)", false},
    {"(A, B)", false},
    {"(A, B), mark({A|B})", false},
    {"(" NODE ", B)", true},
    {"(" NODE ", B)", true},
    {"(A, " NODE ")", true},
    {"(" NODE ", " NODE ")", true},
    {"(A, B), {A >= 10, A < 30|B >= 10, B < 30}", false},
    {"({A:asc, B|A:desc, B:asc|A, B:desc}), limit(20)", false},
};

typedef struct {
    Case *drawn;
    uint64_t dice;
} Drawing;

static size_t roll(Drawing *drawing, size_t sides) { return sim_random(&drawing->dice) % sides; }

/* The | or } that ends a choice. */
static const char *choice_end(const char *at) {
    for (int depth = 0; depth > 0 || (*at != '|' && *at != '}'); at++) depth += (*at == '{') - (*at == '}');
    return at;
}

static void add_expanded(Drawing *drawing, const char *at, Text *out) {
    for (; *at != '\0' && *at != '|' && *at != '}'; at++) {
        if (*at == '~') {
            add_expanded(drawing, CONDITIONS, out);
        } else if (*at == '{') {
            const char *chosen = NULL;
            for (size_t seen = 1; seen == 1 || *at != '}'; at = choice_end(at + 1))
                if (roll(drawing, seen++) == 0) chosen = at + 1;
            add_expanded(drawing, chosen, out);
        } else {
            text_add(out, "%c", *at);
        }
    }
}

static const char *expanded(Drawing *drawing, const char *pattern) {
    Text text = text_make(drawing->drawn->region);
    add_expanded(drawing, pattern, &text);
    return text.data;
}

static void add_once(Region *region, Texts *texts, const char *text) {
    for (size_t i = 0; i < texts->count; i++)
        if (strcmp(texts->items[i], text) == 0) return;
    APPEND(region, *texts, text);
}

/* A query for all rows of the clause's relation. */
static const char *query_of_head(Region *region, const char *clause) {
    int commas = 0, depth = 0;
    for (const char *at = clause; *at != ')'; at++) {
        depth += (*at == '<') - (*at == '>');
        commas += *at == ',' && depth == 0;
    }
    return region_printf(region, "?%.*s(%.*s)", (int)strcspn(clause, "("), clause, 1 + 3 * commas, "A, B, C");
}

static void add_clauses(Case *drawn, const char *lines, Text *rules) {
    Region *region = drawn->region;
    for (; *lines != '\0'; lines += *lines == '\n') {
        bool joins = *lines == '*';
        lines += joins;
        const char *clause = region_text(region, lines, strcspn(lines, "\n"));
        lines += strlen(clause);
        text_add(rules, "+%s\n", clause);
        add_once(region, &drawn->derived, query_of_head(region, clause));
        add_once(region, &drawn->allowed, query_of_head(region, clause));
        if (joins) add_once(region, &drawn->allowed, region_printf(region, "?%s", strstr(clause, "<- ") + 3));
    }
}

Case case_draw(Region *region, uint64_t seed) {
    size_t shape = seed % COUNT_OF(SHAPES);
    Case drawn = {.region = region, .seed = seed, .shape = SHAPES[shape].name};
    Drawing drawing = {&drawn, seed};
    Text rules = text_make(region);
    add_clauses(&drawn, expanded(&drawing, SHAPES[shape].clauses), &rules);
    bool has_upper = roll(&drawing, 100) < 40;
    if (has_upper) add_clauses(&drawn, expanded(&drawing, UPPER_RULES), &rules);
    drawn.rules = rules.data;

    size_t form = roll(&drawing, COUNT_OF(QUERIES));
    const char *name = has_upper ? "q" : "p";
    drawn.query = region_printf(region, "?%s%s", name, expanded(&drawing, QUERIES[form].text));
    drawn.slice = expanded(&drawing, "?p({2, B|A, 2})");
    drawn.is_searched = SHAPES[shape].is_searched && QUERIES[form].binds && !has_upper;
    return drawn;
}
