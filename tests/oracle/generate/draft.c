/* Random bodies, safe by construction. */
#include "generate/generator.h"

#define FORMAT(draft, ...) region_printf((draft)->generator->region, __VA_ARGS__)

static void add_literal(Draft *draft, const char *literal) {
    APPEND(draft->generator->region, draft->literals, literal);
}

const char *draft_new_variable(Draft *draft, char kind) {
    ASSERT(draft->variable_count < sizeof draft->kinds);
    draft->kinds[draft->variable_count] = kind;
    return FORMAT(draft, "%c", 'A' + draft->variable_count++);
}

const char *draft_variable(Draft *draft, char kind) {
    if (draft->variable_count == 0) return FORMAT(draft, "@%c", kind);
    unsigned variable = roll(draft->generator, draft->variable_count);
    for (int tries = 0; tries < 6 && draft->kinds[variable] != kind; tries++)
        variable = roll(draft->generator, draft->variable_count);
    return FORMAT(draft, "%c", 'A' + variable);
}

const char *draft_expression(Draft *draft) {
    static const char FORMS[] =
        "x + 1|x - 1|x + 1|x + y|x - y|x * y|x / y|x % 2|x % y|x * 1.0|x / 2|-(x)|x + @v|"
        "x * 1e308|x * 1e308 - y * 1e308|(x + y) * 2|abs(x)|floor(x)|to_int(x)|to_float(x)|"
        "sign(x)|len(x)|sqrt(x)|max_val(x, 1)|min_val(x, 2.5)|time_add(x, 1)|"
        "is_null(x)|coalesce(x, y)|coalesce(x / y, null, x % 2, y, 0)|round(x / 2)|contains(x, "
        "y)|starts_with(x, \"a\")|"
        "floor(x / y)|ceil(x / y)|to_int(x / -2)|round(x / y)|div(x, y)|div(x, 2)|x * 4611686018427387904|"
        "x / 1|x / 2|x + 0.5|pow(x, y)|substr(x, 1, 1)|substr(x, 0, y)|"
        "ends_with(x, y)|to_string(round(x))|concat(is_null(x), 1, floor(y), \"-\", sign(x))";
    const char *x = draft_variable(draft, 'v');
    const char *y = draft_variable(draft, 'v');
    if (draft->generator->has_logic && chance(draft->generator, 25))
        return expand_phrases(draft->generator, STORED_COUNT, FORMAT(draft, "{value %s %s}", x, y));
    if (draft->generator->has_decimals && chance(draft->generator, 25))
        return expand_phrases(draft->generator, STORED_COUNT, FORMAT(draft, "{amount %s %s}", x, y));
    const char *form = one_of(draft->generator, FORMS);
    Text text = text_make(draft->generator->region);
    for (const char *at = form; *at != '\0'; at++) {
        bool in_word = at[1] == '_';
        if ((*at == 'x' || *at == 'y') && !in_word)
            text_add(&text, "%s", *at == 'x' ? x : y);
        else
            text_add(&text, "%c", *at);
    }
    return text.data;
}

unsigned choose_stored(Generator *generator) {
    if (!generator->has_points || chance(generator, 50)) return roll(generator, POINTS);
    return chance(generator, 30) ? POINTS : POINTS + roll(generator, STORED_COUNT - POINTS);
}

const Subject *choose_subject(Generator *generator, unsigned count) {
    if (count > STORED_COUNT && chance(generator, 55))
        return &generator->subjects[STORED_COUNT + roll(generator, count - STORED_COUNT)];
    return &generator->subjects[chance(generator, 30) ? EDGES : choose_stored(generator)];
}

void draft_atom(Draft *draft, const Subject *subject) {
    Generator *generator = draft->generator;
    size_t arity = strlen(subject->columns);
    Draft before = *draft;
    size_t joined =
        arity > 0 && before.variable_count > 0 && chance(generator, 92) ? roll(generator, arity) : arity;
    Text text = text_make(generator->region);
    text_add(&text, "%s(", subject->name);
    for (size_t i = 0; i < arity; i++) {
        char kind = subject->columns[i];
        unsigned dice = roll(generator, 100);
        const char *argument;
        if (i == joined)
            argument = dice < 12 ? draft_expression(&before) : draft_variable(&before, kind);
        else if (dice < 12)
            argument = "_";
        else if (dice < 21)
            argument = FORMAT(draft, "@%c", kind);
        else if (dice < 30 && draft->variable_count > 0)
            argument = draft_variable(draft, kind);
        else
            argument = draft_new_variable(draft, kind);
        text_add(&text, "%s%s", i > 0 ? ", " : "", argument);
    }
    text_add(&text, ")");
    add_literal(draft, text.data);
}

void draft_negation(Draft *draft, const Subject *subject) {
    Text text = text_make(draft->generator->region);
    text_add(&text, "!%s(", subject->name);
    for (const char *kind = subject->columns; *kind != '\0'; kind++) {
        unsigned dice = roll(draft->generator, 100);
        const char *argument = dice < 20   ? "_"
                               : dice < 35 ? FORMAT(draft, "@%c", *kind)
                               : dice < 42 ? draft_expression(draft)
                                           : draft_variable(draft, *kind);
        text_add(&text, "%s%s", kind > subject->columns ? ", " : "", argument);
    }
    text_add(&text, ")");
    add_literal(draft, text.data);
}

void draft_comparison(Draft *draft, const char *operators) {
    Generator *generator = draft->generator;
    if (draft->variable_count == 0) return;
    unsigned variable = roll(generator, draft->variable_count), dice = roll(generator, 100);
    char kind = draft->kinds[variable];
    const char *left = FORMAT(draft, "%c", 'A' + variable);
    const char *right = dice < 40   ? FORMAT(draft, "@%c", kind)
                        : dice < 65 ? draft_expression(draft)
                                    : draft_variable(draft, kind);
    const char *operator= one_of(generator, operators);
    if (dice >= 95)
        add_literal(draft,
                    FORMAT(draft, "%stime_before(%s, %s)", chance(generator, 50) ? "!" : "", left, right));
    else if (chance(generator, 25))
        add_literal(draft, FORMAT(draft, "%s %s %s", right, operator, left));
    else
        add_literal(draft, FORMAT(draft, "%s %s %s", left, operator, right));
}

void draft_phrase(Draft *draft, unsigned readable, const char *phrase) {
    add_literal(draft, expand_phrases(draft->generator, readable, phrase));
}

void draft_range(Draft *draft) {
    if (draft->variable_count == 0) return;
    const char *variable = draft_variable(draft, 'x');
    char kind = draft->kinds[variable[0] - 'A'];
    draft_phrase(draft, STORED_COUNT,
                 kind == 'x' ? FORMAT(draft, "{bound %s}", variable)
                 : chance(draft->generator, 70)
                     ? FORMAT(draft, "{compare %s @%c}", variable, kind)
                     : FORMAT(draft, "{between %s @%c @%c}", variable, kind, kind));
}

void draft_tests(Draft *draft, unsigned readable) {
    Generator *generator = draft->generator;
    if (chance(generator, memchr(draft->kinds, 'x', draft->variable_count) != NULL ? 30 : 4))
        draft_range(draft);
    if (draft->variable_count > 0 && chance(generator, 8))
        draft_phrase(
            draft, readable,
            FORMAT(draft, "{%s %s}", generator->has_points ? "exists" : "has", draft_variable(draft, 'n')));
    if (generator->has_logic && chance(generator, 20)) draft_logic(draft, readable, false);
    if (chance(generator, 25)) draft_comparison(draft, "=|=|!=|!=|!=|<|<=|>|>=");
    for (int i = 0; i < 2 && chance(generator, 22); i++)
        draft_negation(draft, choose_subject(generator, readable));
}

void draft_body(Draft *draft, unsigned readable, unsigned most) {
    Generator *generator = draft->generator;
    const Subject *last = NULL;
    for (unsigned i = 0; i < most && (draft->literals.count == 0 || chance(generator, 45)); i++) {
        if (last == NULL || chance(generator, 80)) last = choose_subject(generator, readable);
        draft_atom(draft, last);
    }
    for (int i = 0; i < 2 && generator->has_logic && chance(generator, 35); i++)
        draft_logic(draft, readable, true);
    draft_tests(draft, readable);
    for (int i = 0; i < 2 && chance(generator, 22); i++) {
        const char *value = chance(generator, 80)   ? draft_expression(draft)
                            : chance(generator, 50) ? "@v"
                                                    : draft_variable(draft, 'v');
        const char *variable = draft_new_variable(draft, 'v');
        add_literal(draft, chance(generator, 85) ? FORMAT(draft, "%s = %s", variable, value)
                                                 : FORMAT(draft, "%s = %s", value, variable));
        /* No second `=`: where bindings chain in a circle, the language leaves open which one binds. */
        if (chance(generator, 20)) draft_comparison(draft, "!=|<|>=");
        if (chance(generator, 10)) draft_negation(draft, choose_subject(generator, readable));
    }
}

const char *draft_head(Draft *draft, const Subject *subject, bool computes) {
    Text text = text_make(draft->generator->region);
    text_add(&text, "%s(", subject->name);
    const char *last = "";
    for (const char *kind = subject->columns; *kind != '\0'; kind++) {
        unsigned dice = roll(draft->generator, 100);
        const char *term = dice < 6                                      ? FORMAT(draft, "@%c", *kind)
                           : computes && dice < (*kind == 'v' ? 35 : 10) ? draft_expression(draft)
                                                                         : draft_variable(draft, *kind);
        for (int tries = 0; tries < 2 && strcmp(term, last) == 0; tries++)
            term = draft_variable(draft, *kind);
        text_add(&text, "%s%s", kind > subject->columns ? ", " : "", term);
        last = term;
    }
    text_add(&text, ")");
    return text.data;
}

const char *draft_text(Draft *draft, bool shuffled) {
    Text text = text_make(draft->generator->region);
    const char **literals = draft->literals.items;
    for (size_t i = 0; i < draft->literals.count; i++) {
        size_t chosen = i + (shuffled ? roll(draft->generator, draft->literals.count - i) : 0);
        const char *literal = literals[chosen];
        literals[chosen] = literals[i];
        literals[i] = literal;
        text_add(&text, "%s%s", i > 0 ? ", " : "", literal);
    }
    return text.data;
}
