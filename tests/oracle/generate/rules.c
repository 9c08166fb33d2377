/* The relations of a history, and clauses for each family of them. */
#include <ctype.h>

#include "generate/generator.h"

/* In a pattern, $ is the relation, & its partner, ~XY an edge from X to Y in a relation below it, ^ its min
 * or max, and ? its aggregate of any kind; phrases.c has what stands in braces. A recursive pattern binds A
 * and B to nodes, so that tests can be added. The weights add up to 100 before FAMILY_FILTERED, and again
 * from it on. */
static const struct {
    unsigned weight;
    const char *columns, *base, *step;
} FAMILIES[] = {
    [FAMILY_PLAIN] = {23, "n|nn|nn|nv|nv|nnv|nnn|v|", NULL, NULL},
    [FAMILY_CLOSURE] =
        {20, "nn", "$(A, B) <- ~AB",
         "$(A, B) <- $(A, C), ~CB|$(A, B) <- ~AC, $(C, B)|$(A, B) <- $(A, C), $(C, B)|"
         "$(A, B) <- $(A, C), ~CB|$(A, B) <- ~AC, $(C, B)|$(A, B) <- $(B, A)|"
         "$(A, B) <- ~CA, $(C, D), ~DB|$(A, B) <- $(C, A), ~CB|$(A, B) <- (f(A, B) or $(A, C), ~CB)"},
    [FAMILY_MUTUAL] =
        {7, "nn", "$(A, B) <- ~AB",
         "$(A, B) <- &(A, C), ~CB|$(A, B) <- ~AC, &(C, B)|$(A, B) <- &(A, C), $(C, B)|$(A, B) <- &(B, A)"},
    [FAMILY_REACHED] = {6, "n", "$(A) <- n(A)|$(A) <- e(@n, A)|$(@n) <- n(_)",
                        "$(B) <- $(A), ~AB|$(A) <- ~AB, $(B)|$(B) <- $(A), $(C), ~AB, ~CB"},
    [FAMILY_DEPTH] =
        {5, "nni", "$(A, B, 1) <- ~AB|$(A, A, 0) <- n(A)",
         "$(A, B, M) <- $(A, C, L), ~CB, M = L + 1, M < 4|$(A, B, L + 1) <- ~AC, $(C, B, L), L < 3"},
    [FAMILY_AGGREGATE] = {18, "v|nv|nv|nv|vn|nvv|nnv", NULL, NULL},
    [FAMILY_RANKING] = {7, "v|nv|nv|nnv", NULL, NULL},
    [FAMILY_SHORTEST] =
        {6, "nnc",
         "$(A, B, K) <- w(A, B, K)|$(A, B, min<K>) <- w(A, B, K)|$(A, B, 1) <- ~AB|$(A, A, 0) <- n(A)",
         "$(A, B, min<M>) <- $(A, C, K), w(C, B, L), M = K + L|"
         "$(A, B, min<M>) <- w(A, C, K), $(C, B, L), M = K + L|"
         "$(A, B, min<K + L>) <- $(A, C, K), $(C, B, L)|"
         "$(A, B, min<M>) <- $(A, C, K), ~CB, M = K + 1, M < 4|"
         "$(A, B, min<K + L>) <- $(A, C, K), (w(C, B, L) or ~CB, L = 1)|"
         "$(A, B, min<K + coalesce(L, 1)>) <- $(A, C, K), ~CB, optional w(C, B, L)|"
         "$(A, B, min<K / 1 + L>) <- $(A, C, K), w(C, B, L)"},
    [FAMILY_WIDEST] = {2, "nni", "$(A, B, to_int(K)) <- w(A, B, K)|$(A, B, 1) <- ~AB",
                       "$(A, B, max<M>) <- $(A, C, K), w(C, B, L), M = min_val(K, to_int(L))|"
                       "$(A, B, max<M>) <- $(A, C, K), ~CB, M = min_val(K + 1, 4)"},
    [FAMILY_LABEL] = {3, "nv", "$(A, A) <- ~AB|$(A, K) <- v(A, K)|$(A, ^<K>) <- v(A, K)",
                      "$(B, ^<K>) <- $(A, K), ~AB|$(A, ^<K>) <- ~AB, $(B, K)"},
    [FAMILY_RELAYED] = {3, "nnc", "$(A, B, K) <- w(A, B, K)|$(A, B, min<K>) <- w(A, B, K)|$(A, A, 0) <- n(A)",
                        "$(A, B, min<K>) <- &(A, B, K)|$(A, B, min<K + L>) <- &(A, C, K), w(C, B, L)"},
    [FAMILY_RELAY] =
        {0, "nnc", "$(A, B, K) <- w(A, B, K)|$(A, B, 2) <- ~AB",
         "$(A, B, M) <- &(A, C, K), w(C, B, L), M = K + L|$(A, B, K + 1) <- &(A, C, K), ~CB, K < 4|"
         "$(A, B, K) <- &(B, A, K)|$(A, B, 3) <- &(A, B, K), K <= 2"},

    [FAMILY_FILTERED] =
        {12, "nx",
         "$(A, X) <- {point A X}, {bound X}|$(A, X) <- {point A X}, {bound X}|$(A, X) <- {point A X}|"
         "$(A, X) <- {point A X}, {bound X}, {exists A}|$(B, X) <- ~AB, {point A X}, {bound X}|"
         "$(A, L) <- {span A L H}, {inside {moment} L H}|$(A, H) <- {span A L H}, {overlap L H {moment} @h}|"
         "$(A, X) <- {point A X}, {span _ L H}, {inside X L H}|$(A, {moment} - X) <- {point A X}, {bound X}"},
    [FAMILY_EXTREME] = {3, "x",
                        "$(^<X>) <- {point _ X}|$(^<X>) <- {point _ X}|$(^<X>) <- {point _ X}, {bound X}|"
                        "$(^<X>) <- {point A X}, n(A)|$(^<X>) <- {point _ X}, b(Y), {compare X Y}"},
    [FAMILY_PASSED] =
        {14, "nx",
         "$(A, X) <- {point A X}, {limit Y}, {compare X Y}|$(A, X) <- {point A X}, {limit Y}, {compare X Y}|"
         "$(A, X) <- {point A X}, {limit Y}, {compare Y X}, {exists A}|"
         "$(A, X) <- {point A X}, {limit Y}, {limit Z}, {inside X Y Z}|"
         "$(A, X) <- {point A X}, {derived nx A Y}, {compare X Y}|$(A, Y) <- {point A X}, {limit Y}, "
         "{compare X Y}|"
         "$(A, L) <- {span A L H}, {limit Y}, {inside Y L H}|"
         "$(A, X) <- {point A X}, {limit Y}, {compare X Y}, {bound X}, !n(A)"},
    [FAMILY_PAIRED] =
        {16, "nn",
         "$(A, B) <- {point A X}, {span B L H}, {inside X L H}|$(A, B) <- {point A X}, {span B L H}, {inside "
         "X L H}|"
         "$(A, B) <- {point A X}, ~AB, {span B L H}, {inside X L H}|"
         "$(A, B) <- {span A L H}, {span B M N}, {overlap L H M N}|"
         "$(A, B) <- {point A X}, {point B Y}, {compare X Y}|$(A, B) <- {point A X}, {point B Y}, {compare X "
         "Y}, {bound Y}|"
         "$(A, B) <- {point A X}, {point B Y}, {alike X Y}|$(A, B) <- {point A X}, {point B Y}, {alike X Y}|"
         "$(A, B) <- g(A, _, _, B, X, _), {bound X}"},
    [FAMILY_EXISTING] =
        {9, "n",
         "$(A) <- n(A), {exists A}|$(A) <- {exists A}, e(A, _), {exists A}|$(A) <- t(A, _), {exists A}, "
         "{exists A}|"
         "$(A) <- ~AB, {exists A}, {exists B}|$(A) <- {point A X}, {point _ Y}, {compare X Y}|"
         "$(A) <- {point A X}, {point _ Y}, {alike X Y}"},
    [FAMILY_LATEST] =
        {12, "nx",
         "$(A, ^<X>) <- {point A X}|$(A, ^<X>) <- {point A X}, {bound X}|"
         "$(A, top_k<1, Y:desc>) <- {point A X}, {point _ Y}, {compare Y X}|"
         "$(A, top_k<2, Y:asc>) <- {point A X}, {point B Y}, {plain Y X}, ~AB|"
         "$(top_k<2, A, Y:desc>) <- {point A Y}, {limit X}, {compare Y X}|"
         "$(A, ^<Y>) <- {point A X}, {point _ Y}, {plain Y X}|$(A, ^<Y>) <- {point A X}, {point A Y}, "
         "{compare Y X}|"
         "$(A, ^<Y>) <- r(A, X, _), t(A, Y), {plain Y X}|$(A, ^<Y>) <- {point A Y}, {limit X}, {compare Y X}|"
         "$(A, ^<X>) <- {span A L H}, {point _ X}, {inside X L H}|$(A, ^<Y>) <- ~AB, {point A X}, {point B "
         "Y}, {compare Y X}"},
    [FAMILY_COUNTED] =
        {12, "nv",
         "$(A, count<B>) <- {point A X}, {point B Y}, {plain Y X}|$(A, count<_>) <- {point A X}, {point _ "
         "Y}, {compare Y X}|"
         "$(A, ?<Y>) <- {point A X}, {point _ Y}, {compare Y X}|$(A, ?<X>) <- {point A X}, {bound X}|"
         "$(A, ?<X>) <- {span A L H}, {point _ X}, {inside X L H}|$(A, ?<X>) <- {point A X}, {limit Y}, "
         "{compare X Y}|"
         "$(A, ?<X>) <- {point A X}, {exists A}|$(A, count<_>) <- n(A), {exists A}, {exists A}|"
         "$(A, ?<K>) <- g(A, _, _, _, _, K)|$(A, ?<Y>) <- {point A X}, {point _ Y}, {alike X Y}"},
    [FAMILY_SWEPT] =
        {8, "nn", "$(A, B) <- ~AB|$(A, B) <- ~AB, {point A X}, {limit Y}, {compare X Y}",
         "$(A, B) <- $(A, C), ~CB, {point B X}, {limit Y}, {compare X Y}|$(A, B) <- ~AC, $(C, B), {point C "
         "X}, {bound X}|"
         "$(A, B) <- $(A, C), g(C, X, _, B, _, _), {limit Y}, {compare X Y}|$(A, B) <- $(A, C), ~CB, {exists "
         "C}|"
         "$(A, B) <- ~AB, $(B, _), {exists A}|$(A, B) <- $(A, C), {point C X}, {span B L H}, {inside X L H}"},
    [FAMILY_ASCENDING] =
        {5, "nx", "$(A, X) <- n(A), {point A X}|$(A, X) <- {point A X}, {bound X}",
         "$(B, Y) <- $(A, X), ~AB, {point B Y}, {compare Y X}|$(B, X) <- $(A, X), ~AB, {limit Y}, {compare X "
         "Y}|"
         "$(B, H) <- $(A, X), {span B L H}, {inside X L H}|$(B, Y) <- $(A, X), {point B Y}, {alike X Y}|"
         "$(B, X) <- $(A, X), ~AB, {bound X}"},
    [FAMILY_TAGGED] = {9, "nv",
                       "$(A, @v) <- t(A, @x)|$(A, @v) <- e(A, @n)|$(A, X) <- g(A, X, _, @n, _, @i)|$(A, @i) "
                       "<- {point A X}, {bound X}|"
                       "$(A, @v) <- g(A, X, _, _, _, @i), {bound X}|$(B, @v) <- e(@n, A), e(A, B)|$(A, @v) "
                       "<- t(A, X), X = @x|"
                       "$(A, @v) <- v(A, @v), !e(A, @n)|$(A, ?<X>) <- g(A, X, _, @n, _, _)|$(A, K) <- w(A, "
                       "@n, K), K {op} @c|"
                       "$(A, @i) <- $(B, @i), e(B, A)|$(@n, @v) <- {point @n _}"},
};

/* Each is refused while it closes a recursion with a min, which is the only way that it can close one. */
static const char UNSOUND_STEPS[] =
    "$(A, B, min<M>) <- $(A, C, K), ~CB, M = K + 1, M > 2|$(A, B, min<M>) <- $(A, C, K), ~CB, M = 9 - K|"
    "$(A, B, min<K>) <- $(A, C, K), w(C, B, K)|$(A, K, min<L>) <- $(A, B, K), w(A, B, L)|"
    "$(A, B, min<K>) <- $(B, A, K), !n(K)|$(A, B, min<K>) <- $(B, A, K), K != 2|$(A, B, min<1>) <- $(B, A, "
    "2)";

static Family choose_family(Generator *generator, Family first) {
    unsigned dice = roll(generator, 100);
    Family family = first;
    while (dice >= FAMILIES[family].weight) dice -= FAMILIES[family++].weight;
    return family;
}

static void add_subject(Generator *generator, Family family, unsigned readable, unsigned partner) {
    unsigned index = generator->subject_count++;
    generator->subjects[index] = (Subject){
        .name = region_printf(generator->region, "p%u", index - STORED_COUNT),
        .columns = one_of(generator, FAMILIES[family].columns),
        .family = family,
        .readable = readable,
        .partner = partner,
    };
}

static void add_readers_of_points(Generator *generator, unsigned count) {
    for (; count > 0; count--) {
        Family family = choose_family(generator, FAMILY_FILTERED);
        unsigned index = generator->subject_count;
        if ((family == FAMILY_PASSED || family == FAMILY_SWEPT) && chance(generator, 60)) {
            add_subject(generator, FAMILY_EXTREME, index, index);
            index++;
        }
        add_subject(generator, family, index, index);
        while (family == FAMILY_TAGGED && generator->subject_count < index + 3 && chance(generator, 50))
            add_subject(generator, family, index, generator->subject_count);
    }
}

void choose_relations(Generator *generator) {
    static const Subject STORED[STORED_COUNT] = {
        [EDGES] = {"e", "nn"},  [OTHER_EDGES] = {"f", "nn"}, [MARKS] = {"n", "n"},
        [VALUES] = {"v", "nv"}, [WEIGHTS] = {"w", "nnc"},    [POINTS] = {"t", "nx"},
        [SPANS] = {"r", "nxx"}, [BOUNDS] = {"b", "x"},       [WIDE] = {"g", "nxvnxi"},
    };
    memcpy(generator->subjects, STORED, sizeof STORED);
    generator->subject_count = STORED_COUNT;
    generator->tagged =
        expand_phrases(generator, STORED_COUNT, one_of(generator, FAMILIES[FAMILY_TAGGED].base));
    unsigned wanted = generator->has_points ? 1 + roll(generator, 2) : 2 + roll(generator, 3);
    if (generator->has_points) add_readers_of_points(generator, 1);
    for (wanted += generator->subject_count; generator->subject_count < wanted;) {
        Family family = choose_family(generator, FAMILY_PLAIN);
        unsigned index = generator->subject_count;
        add_subject(generator, family, index,
                    family == FAMILY_MUTUAL || family == FAMILY_RELAYED ? index + 1 : index);
        if (family == FAMILY_MUTUAL) add_subject(generator, family, index, index);
        if (family == FAMILY_RELAYED) add_subject(generator, FAMILY_RELAY, index, index);
    }
    if (generator->has_points) add_readers_of_points(generator, 1 + chance(generator, 30));
}

static void add_edge(Generator *generator, const Subject *subject, const char *ends, Text *out) {
    const Subject *edges =
        chance(generator, 65) ? &generator->subjects[EDGES] : choose_subject(generator, subject->readable);
    if (strncmp(edges->columns, "nn", 2) != 0) edges = &generator->subjects[OTHER_EDGES];
    text_add(out, "%s(%c, %c%s)", edges->name, ends[0], ends[1], edges->columns[2] != '\0' ? ", _" : "");
}

static const char *from_pattern(Generator *generator, const Subject *subject, const char *patterns) {
    Text text = text_make(generator->region);
    const char *pattern = expand_phrases(generator, subject->readable, one_of(generator, patterns));
    for (const char *at = pattern; *at != '\0'; at++) {
        if (*at == '$' || *at == '&') {
            text_add(&text, "%s", *at == '$' ? subject->name : generator->subjects[subject->partner].name);
        } else if (*at == '^' || *at == '?') {
            text_add(&text, "%s", *at == '^' ? subject->aggregate : subject->folds[0]);
            at += *at == '?'; /* A fold has its own bracket. */
        } else if (*at == '~') {
            add_edge(generator, subject, at + 1, &text);
            at += 2;
        } else {
            text_add(&text, "%c", *at);
        }
    }
    return text.data;
}

static const char *patterned_step(Generator *generator, const Subject *subject) {
    const char *clause = from_pattern(generator, subject, FAMILIES[subject->family].step);
    Draft tests = {.generator = generator, .kinds = "nn", .variable_count = 2};
    if (chance(generator, 50)) draft_tests(&tests, subject->readable);
    if (tests.literals.count == 0) return clause;
    return region_printf(generator->region, "%s, %s", clause, draft_text(&tests, false));
}

/* It computes nothing, so it ends. */
static const char *free_step(Generator *generator, const Subject *subject) {
    Draft draft = {.generator = generator};
    draft_atom(&draft, &generator->subjects[subject->partner]);
    for (unsigned more = 1 + roll(generator, 2); more > 0; more--)
        draft_atom(&draft, chance(generator, 25) ? subject : choose_subject(generator, subject->readable));
    draft_tests(&draft, subject->readable);
    const char *head = draft_head(&draft, subject, false);
    return region_printf(generator->region, "%s <- %s", head, draft_text(&draft, true));
}

const char *choose_fold(Generator *generator) {
    if (generator->has_logic && chance(generator, 40))
        return one_of(generator, "median<|median<|collect<|collect<|percentile<0, |percentile<33.4, "
                                 "|percentile<75, |percentile<100, ");
    return one_of(generator, "count<|count_distinct<|sum<|sum<|avg<|min<|max<");
}

static const char *aggregate_head(Draft *draft, const Subject *subject) {
    Generator *generator = draft->generator;
    Text text = text_make(generator->region);
    for (const char *kind = subject->columns; *kind != '\0'; kind++) {
        if (kind > subject->columns) text_add(&text, ", ");
        const char *term = chance(generator, 12) ? draft_expression(draft) : draft_variable(draft, *kind);
        if (*kind != 'v')
            text_add(&text, "%s", term);
        else if (chance(generator, 6))
            text_add(&text, "count<_>");
        else
            text_add(&text, "%s%s%s>",
                     chance(generator, 85) ? subject->folds[kind - subject->columns] : choose_fold(generator),
                     strchr("-@", term[0]) != NULL ? " " : "", term);
    }
    return region_printf(generator->region, "%s(%s)", subject->name, text.data);
}

static const char *ranking_head(Draft *draft, const Subject *subject) {
    Generator *generator = draft->generator;
    unsigned arity = (unsigned)strlen(subject->columns);
    while (draft->variable_count < arity) draft_atom(draft, &generator->subjects[VALUES]);
    unsigned keys = roll(generator, arity), first = roll(generator, draft->variable_count - arity + 1);
    unsigned score = chance(generator, 75) ? arity - 1 : keys;
    Text text = text_make(generator->region);
    text_add(&text, "%s(", subject->name);
    for (unsigned i = 0; i < arity; i++)
        text_add(&text, "%s%s%c%s", i > 0 ? ", " : "", i == keys ? subject->aggregate : "", 'A' + first + i,
                 i == score ? subject->direction : "");
    text_add(&text, ">)");
    return text.data;
}

static const char *free_clause(Generator *generator, const Subject *subject) {
    Draft draft = {.generator = generator};
    bool aggregates =
        (subject->family == FAMILY_AGGREGATE || subject->family == FAMILY_RANKING) && chance(generator, 93);
    if (aggregates && chance(generator, 40)) draft_atom(&draft, &generator->subjects[VALUES]);
    draft_body(&draft, subject->readable, aggregates ? 2 : 3);
    /* Any relation at all, so that now and then a clause would close a cycle through a negation. */
    if (chance(generator, 4)) draft_negation(&draft, choose_subject(generator, generator->subject_count));
    const char *head = !aggregates                         ? draft_head(&draft, subject, true)
                       : subject->family == FAMILY_RANKING ? ranking_head(&draft, subject)
                                                           : aggregate_head(&draft, subject);
    return region_printf(generator->region, "%s <- %s", head, draft_text(&draft, true));
}

const char *write_clause(Generator *generator, const Subject *subject, bool recursive) {
    Family family = subject->family;
    bool may_vary = family == FAMILY_CLOSURE || family == FAMILY_MUTUAL || family == FAMILY_REACHED;
    const char *clause;
    if (FAMILIES[family].base == NULL)
        clause = free_clause(generator, subject);
    else if (FAMILIES[family].step == NULL)
        clause = from_pattern(generator, subject,
                              family == FAMILY_TAGGED && chance(generator, 90) ? generator->tagged
                                                                               : FAMILIES[family].base);
    else if ((family == FAMILY_SHORTEST || family == FAMILY_RELAYED) && recursive && chance(generator, 10))
        clause = from_pattern(generator, subject, UNSOUND_STEPS);
    else if (may_vary && chance(generator, 15))
        clause = recursive ? free_step(generator, subject) : free_clause(generator, subject);
    else
        clause = recursive ? patterned_step(generator, subject)
                           : from_pattern(generator, subject, FAMILIES[family].base);
    return fill_constants(generator, clause);
}

const char *restate_clause(Generator *generator, const Subject *subject) {
    const char *clause = subject->last_clause;
    if (chance(generator, 50))
        return region_printf(
            generator->region, "%s, %s", clause,
            fill_constants(generator, one_of(generator, "n(A)|A != @n|!n(A)|A < 2|e(A, _)")));
    Text text = text_make(generator->region);
    for (const char *at = clause; *at != '\0'; at++)
        text_add(&text, "%c%s", *at, isupper(*at) && !isalnum(at[-1]) ? "1" : "");
    return text.data;
}

static const char *const POINT_TYPES[] = {
    [POINTS_INTS] = "int|int?|float?|any",       [POINTS_NUMBERS] = "float|float?|any",
    [POINTS_LARGE] = "float?|any|any",           [POINTS_STRINGS] = "string|string?|any",
    [POINTS_TIMES] = "timestamp|timestamp?|any",
};

const char *draft_schema(Generator *generator, const Subject *subject) {
    Text text = text_make(generator->region);
    text_add(&text, "+%s(", subject->name);
    for (int i = 0; subject->columns[i] != '\0'; i++) {
        char kind = subject->columns[i];
        const char *types = kind == 'c'              ? "float|float|float|float?|any"
                            : kind == 'i'            ? "int|float|any"
                            : kind == 'x'            ? POINT_TYPES[generator->point_kind]
                            : !generator->is_numeric ? "any|any|any|any|any|any|any|any?|any?|float?"
                            : kind == 'v'            ? "float?|float?|float?|float|int?|any"
                                                     : "float|float?|int|any|any|any";
        if (generator->has_decimals &&
            chance(generator, kind == 'v' || kind == 'c'                               ? 85
                              : kind == 'x' && generator->point_kind <= POINTS_NUMBERS ? 40
                                                                                       : 12))
            types = kind == 'v' || kind == 'x' ? "decimal?|decimal?|decimal" : "decimal";
        text_add(&text, "%s%c: %s", i > 0 ? ", " : "", 'a' + i, one_of(generator, types));
    }
    text_add(&text, ")");
    return text.data;
}

Script write_definition(Generator *generator, Subject *subject) {
    subject->aggregate =
        one_of(generator, subject->family != FAMILY_RANKING
                              ? "min|max"
                              : "top_k<1, |top_k<2, |top_k<2, |top_k<3, |top_k<0, |top_k_threshold<2, 1, "
                                "|top_k_threshold<3, 0.5, |within_radius<2, ");
    subject->direction = one_of(generator, ":asc|:desc");
    for (size_t i = 0; i < COLUMNS_MAX; i++) subject->folds[i] = choose_fold(generator);
    bool recurses = FAMILIES[subject->family].step != NULL;
    unsigned count = (recurses ? 2 : 1) + chance(generator, subject->family == FAMILY_AGGREGATE ? 55 : 25);
    if (subject->family == FAMILY_TAGGED) count = 2 + roll(generator, 11);
    unsigned base = roll(generator, count);
    Script clauses = {0};
    for (unsigned i = 0; i < count; i++) {
        const char *clause =
            region_printf(generator->region, "+%s", write_clause(generator, subject, i != base));
        APPEND(generator->region, clauses, clause);
        subject->last_clause = clause;
    }
    return clauses;
}
