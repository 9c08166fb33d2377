/* A grammar of comparisons, conditions, and tests of time, existence and membership. */
#include "generate/generator.h"

enum { ARGUMENTS_MAX = 4, ALL = (2 << POINTS_TIMES) - 1 };

/* {name a b} stands for one of the choices of that name, in which #1 is a and #2 is b. Of several rows
 * with one name, the first that suits the points counts. A new variable is named after the
 * first argument, which must then be a variable. */
static const struct {
    const char *name;
    unsigned points; /* A bit for each PointKind that the row suits. */
    const char *choices;
} PHRASES[] = {
    {"op", ALL, "<|<=|>|>="},
    {"below", ALL, "<|<=|<="},
    {"above", ALL, ">|>=|>="},
    {"step", ALL, "1|2|3|1|2|0|-1|-2|0.5|1.0|9223372036854775807"},
    {"duration", ALL, "1|2|3|5|8|0|-1|9223372036854775807"},
    {"factor", ALL, "2|3|-1|-2|0|0.5|-0.5|0.1|1|0.0|1e308|4611686018427387904"},

    {"constant", 1 << POINTS_STRINGS, "@x|@x|@x|@x|@x|lower(@x)|concat(@p, \"b\")|coalesce(null, @x)"},
    {"constant", ALL, "@x|@x|@x|@x|@x|@x|@x|@x|abs(@x)|max_val(@x, @x)|coalesce(null, @x)|(@x + 1)"},

    /* A variable against a term. */
    {"plain", ALL, "#1 {op} #2|#1 {op} #2|#2 {op} #1"},
    {"scaled", ALL,
     "#1 * #3 {op} #2 * #3|#1 / #3 {op} #2 / #3|#3 * #1 {op} #2|#2 {op} #1 / #3|"
     "div(#1 - #2, #3) {op} {step}|div(#1, #3) {op} div(#2, #3)|"
     "(#1 - #2) * #3 {op} {step}|#3 / #1 {op} #3 / #2"},
    {"shifted", ALL,
     "#1 + {step} {op} #2|#1 - {step} {op} #2|#1 {op} #2 - {step}|#2 + {step} {op} #1|"
     "#1 - #2 {op} {step}|#2 - #1 {op} {step}|-#1 {op} -(#2)|{step} - #1 {op} 0 - #2|"
     "D#1 = #1 - #2, D#1 {op} {step}|D#1 = #2 - #1, D#1 {above} 0, D#1 {below} {step}|"
     "D#1 = #1 + {step}, D#1 {op} #2|#1 {above} #2 - {step}, #1 {below} #2 + {step}|"
     "#1 + #2 {op} @x|#1 * #2 {op} @x|{scaled #1 #2 {factor}}|{scaled #1 #2 {factor}}|"
     "{scaled #1 #2 {factor}}"},
    {"timed", ALL,
     "time_before(#1, #2)|time_after(#1, #2)|time_before(#2, #1)|!time_after(#1, #2)|"
     "within_last(#1, #2, {duration})|within_last(#1, #2, {duration})|within_last(#2, #1, {duration})|"
     "!within_last(#1, #2, {duration})|time_after(#1, time_sub(#2, {duration}))|"
     "time_before(time_add(#1, {duration}), #2)|time_diff(#2, #1) {op} {duration}|"
     "time_diff(#1, #2) {op} {duration}|time_sub(#1, {duration}) {op} #2|"
     "time_between(#1, time_sub(#2, {duration}), #2)|time_before(#1, #2) = true"},
    {"prefixed", ALL,
     "starts_with(#1, #2) = true|starts_with(#1, #2) = true|starts_with(#1, #2) = true|"
     "true = starts_with(#1, #2)|starts_with(#1, #2) = false|starts_with(#1, #2) != true|"
     "starts_with(#2, #1) = true"},
    {"compare", 1 << POINTS_STRINGS, "{plain #1 #2}|{prefixed #1 #2}"},
    {"compare", 1 << POINTS_INTS | 1 << POINTS_TIMES, "{plain #1 #2}|{shifted #1 #2}|{timed #1 #2}"},
    {"compare", ALL,
     "{plain #1 #2}|{plain #1 #2}|{shifted #1 #2}|{shifted #1 #2}|{shifted #1 #2}|{timed #1 #2}"},

    /* A point in an interval, and two intervals. */
    {"between", ALL, "#1 {above} #2, #1 {below} #3|#2 {below} #1, #3 {above} #1"},
    {"inside", 1 << POINTS_STRINGS, "{between #1 #2 #3}"},
    {"inside", ALL,
     "{between #1 #2 #3}|{between #1 #2 #3}|{between #1 #2 #3}|time_between(#1, #2, #3)|"
     "point_in_interval(#1, #2, #3)|!time_between(#1, #2, #3)|#1 + {step} {above} #2, #1 {below} #3|"
     "#1 {above} #2, #1 - #3 {below} {step}"},
    {"crossing", ALL,
     "#1 {below} #4, #3 {below} #2|#1 {below} #4, #2 {above} #3|#1 {below} #3, #4 {below} #2"},
    {"overlap", 1 << POINTS_STRINGS, "{crossing #1 #2 #3 #4}"},
    {"overlap", ALL,
     "{crossing #1 #2 #3 #4}|{crossing #1 #2 #3 #4}|intervals_overlap(#1, #2, #3, #4)|"
     "interval_contains(#1, #2, #3, #4)|interval_contains(#3, #4, #1, #2)|"
     "!intervals_overlap(#1, #2, #3, #4)"},

    /* A variable against constants, or against the clock. */
    {"fixed", ALL,
     "{plain #1 {constant}}|{compare #1 {constant}}|{compare #1 {constant}}|{inside #1 @l @h}|"
     "{inside #1 @l @h}|{inside #1 {constant} @x}|{plain #1 @x}, {plain #1 @x}"},
    {"recent", ALL,
     "#1 > time_now() - {duration}|time_now() - #1 > {duration}|within_last(#1, time_now(), {duration})|"
     "{plain #1 time_now()}|{compare #1 time_now()}|{compare #1 time_now()}|"
     "N#1 = time_now(), {compare #1 N#1}|{inside #1 (time_now()-{duration}) time_now()}"},
    {"bound", 1 << POINTS_STRINGS, "{fixed #1}|{fixed #1}|{prefixed #1 @p}"},
    {"bound", 1 << POINTS_TIMES, "{fixed #1}|{recent #1}|{recent #1}"},
    {"bound", ALL, "{fixed #1}"},
    {"moment", 1 << POINTS_TIMES, "time_now()|time_now()|@x"},
    {"moment", ALL, "{constant}"},

    {"alike", 1 << POINTS_STRINGS,
     "lower(#1) = lower(#2)|lower(#1) = lower(#2)|upper(#1) = #2|len(#1) = len(#2)|"
     "substr(#1, 0, 1) = lower(#2)|K#1 = lower(#1), K#1 = lower(#2)"},
    {"alike", ALL,
     "#1 % 2 = #2 % 2|#1 % 3 = #2 % 2|#1 + 1 = #2 - 1|abs(#1) = abs(#2)|div(#1, 2) = div(#2, 2)|"
     "floor(#1) = #2|#1 / 2 = #2 * 0.5|to_float(#1) = to_int(#2)|K#1 = #1 % 2, K#2 = #2 % 2, K#1 = K#2|"
     "is_null(#1) = is_null(#2)"},

    /* Atoms: a node with a point, a node with an interval, and a point alone. */
    {"point", ALL,
     "t(#1, #2)|t(#1, #2)|t(#1, #2)|t(#1, #2)|t(#1, #2)|g(#1, #2, _, _, _, _)|g(_, _, _, #1, #2, _)|"
     "g(#1, _, _, _, #2, @i)|r(#1, #2, _)|{derived nx #1 #2}|{derived nx #1 #2}"},
    {"span", ALL, "r(#1, #2, #3)|r(#1, #2, #3)|r(#1, #2, #3)|g(#1, #2, _, _, #3, _)"},
    {"limit", ALL, "b(#1)|b(#1)|{derived x #1}|{derived x #1}|{derived x #1}|t(@n, #1)"},

    /* Only whether the node has such rows counts. */
    {"has", ALL,
     "e(#1, _)|e(_, #1)|f(#1, _)|v(#1, _)|w(_, #1, _)|w(#1, U#1, _)|v(#1, V#1), V#1 {op} @v|"
     "e(#1, E#1), f(E#1, _)|e(#1, F#1), e(F#1, G#1), v(G#1, _)|w(#1, _, W#1), W#1 {op} @c|"
     "e(#1, H#1), H#1 != #1|f(#1, I#1), !n(I#1)|n(_)"},
    {"exists", ALL,
     "{has #1}|{has #1}|{point #1 _}|{point #1 P#1}, {bound P#1}|e(#1, Q#1), {point Q#1 _}|"
     "g(#1, _, _, R#1, _, _), {has R#1}"},

    /* #1 against a list. #2 makes constants of its kind, and #3 is another variable. */
    {"in", ALL, "in|in|not in"},
    {"member", ALL,
     "#1 {in} (#2, #2)|#1 {in} (#2, #2, #2)|#1 {in} (#2)|#1 {in} (#2, null)|#1 {in} ()|#1 {in} (#3, #2)|"
     "#1 + 1 {in} (1, 2.0, 3)|#1 {in} json_items(#3)|#3 {in} json_items(#1)|#1 {in} json_items(@j)"},
    /* Two variables, each followed by what makes constants of its kind. */
    {"rows", ALL,
     "(#1, #3) {op} (#2, #4)|(#1, #3) {op} (#2, #4)|(#4, #2) {op} (#3, #1)|(#1, #3) {op} (#3, #1)|"
     "(#1, #3) {op} (null, #4)|(#3, #1 + 1, #1) {op} (#4, #2, #2)"},
    /* A new variable, from one that is known. */
    {"binding", ALL, "e(#2, #1)|e(#1, #2)|f(#2, #1)|w(#2, #1, _)|#1 = #2|#1 = @n|#1 in (@n, @n)|n(#1)"},
    {"item", ALL,
     "#1 in (@v, @v, @v)|#1 in (#2, @v)|#1 in json_items(#2)|#1 in json_items(@j)|"
     "#1 in json_items(json_get(#2, \"a\"))"},
    {"missing", ALL, "#1 = null|#1 != null|#1 != @n|coalesce(#1, 0) < 2|is_null(#1) = true"},

    {"condition", ALL,
     "#1 = #2|#1 {op} #2|#1 != @v|#1 {in} (@v, @n)|#1|is_null(#1)|(#1 = @v or #2 {op} @n)|(#1 != #2, #2 > 0)|"
     "#1 {in} json_items(#2)"},
    {"zone", ALL, "|, \"utc\"|, \"+05:30\"|, \"-11:00\""},
    {"unit", ALL, "\"minute\"|\"hour\"|\"day\"|\"week\"|\"month\"|\"quarter\"|\"year\""},
    {"instant", ALL, "#1|(sign(#1) * 1234567890123)|(to_int(#1) % 100 * 987654321)"},
    {"amount", ALL,
     "to_decimal(#1)|to_decimal(#1) * 1.10|to_decimal(#1) / 3|round(to_decimal(#1), @i)|#1 + 0.10|#1 * (1 + "
     "0.20)|"
     "#1 % 0.40|coalesce(#1, 0.00)|max_val(#1, 1.50)|to_string(to_decimal(#1) - #2)|to_decimal(\"2.50\")"},
    {"value", ALL,
     "if({condition #1 #2}, #1, #2)|if({condition #1 #2}, @v, @n)|if({condition #1 #2}, #1 + 1, null)|"
     "if({condition #1 #2}, 1, if({condition #2 #1}, 2.0, #2))|json_get(#1, @i)|json_get(#1, \"a\", -1)|"
     "json_get(@j, #1)|unaccent(#1)|nfc(#1)|date_trunc({unit}, {instant #1}{zone})|"
     "date_part({unit}, {instant #1}{zone})|format_time({instant #1}{zone})"},
};

static const char *choices_of(Generator *generator, const char *name) {
    /* Now and then, what suits other points. */
    unsigned points = chance(generator, 94) ? generator->point_kind : roll(generator, POINTS_TIMES);
    size_t i = 0;
    while (strcmp(PHRASES[i].name, name) != 0 || !(PHRASES[i].points >> points & 1)) {
        i++;
        ASSERT(i < COUNT_OF(PHRASES));
    }
    return PHRASES[i].choices;
}

/* An atom of a readable relation that has the columns named by the first argument. */
static const char *derived_atom(Generator *generator, unsigned readable, const char *const *arguments) {
    bool has_node = strcmp(arguments[0], "nx") == 0;
    const char *name = has_node ? "t" : "b";
    for (unsigned i = STORED_COUNT, found = 0; i < readable; i++)
        if (strcmp(generator->subjects[i].columns, arguments[0]) == 0 && roll(generator, ++found) == 0)
            name = generator->subjects[i].name;
    return has_node ? region_printf(generator->region, "%s(%s, %s)", name, arguments[1], arguments[2])
                    : region_printf(generator->region, "%s(%s)", name, arguments[1]);
}

/* Reads up to a space or a closing brace that is not inside braces. */
static const char *next_word(Generator *generator, const char **at) {
    const char *start = *at;
    for (int depth = 0; depth > 0 || (**at != ' ' && **at != '}'); ++*at)
        depth += (**at == '{') - (**at == '}');
    return region_text(generator->region, start, (size_t)(*at - start));
}

/* `*at` goes from just after the opening brace to the closing one. */
static const char *expand_phrase(Generator *generator, unsigned readable, const char **at) {
    const char *name = next_word(generator, at), *arguments[ARGUMENTS_MAX] = {"", "", "", ""};
    for (size_t count = 0; **at == ' '; count++) {
        ASSERT(count < ARGUMENTS_MAX);
        ++*at;
        arguments[count] = expand_phrases(generator, readable, next_word(generator, at));
    }
    if (strcmp(name, "derived") == 0) return derived_atom(generator, readable, arguments);
    const char *choice = expand_phrases(generator, readable, one_of(generator, choices_of(generator, name)));
    Text text = text_make(generator->region);
    for (const char *mark; (mark = strchr(choice, '#')) != NULL; choice = mark + 2)
        text_add(&text, "%.*s%s", (int)(mark - choice), choice, arguments[mark[1] - '1']);
    text_add(&text, "%s", choice);
    return text.data;
}

const char *expand_phrases(Generator *generator, unsigned readable, const char *text) {
    if (strchr(text, '{') == NULL) return text;
    Text expanded = text_make(generator->region);
    for (const char *brace; (brace = strchr(text, '{')) != NULL; text++) {
        text_add(&expanded, "%.*s", (int)(brace - text), text);
        text = brace + 1;
        text_add(&expanded, "%s", expand_phrase(generator, readable, &text));
    }
    text_add(&expanded, "%s", text);
    return expanded.data;
}
