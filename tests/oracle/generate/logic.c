/* Bodies with `or` and `optional`, and queries that have a head. */
#include "generate/generator.h"

#define FORMAT(draft, ...) region_printf((draft)->generator->region, __VA_ARGS__)

/* An optional atom, or a side of an `or`, must still find letters for its variables. */
enum { VARIABLES_BEFORE_MAX = 13 };

static void add_test(Draft *draft, unsigned readable) {
    const char *first = draft_variable(draft, 'v');
    const char *second = draft_variable(draft, 'n');
    char kind = draft->kinds[first[0] - 'A'];
    draft_phrase(draft, readable,
                 chance(draft->generator, 60) ? FORMAT(draft, "{member %s @%c %s}", first, kind, second)
                                              : FORMAT(draft, "{rows %s @%c %s @%c}", first, kind, second,
                                                       draft->kinds[second[0] - 'A']));
}

/* With `binds`, it gives the draft's next variable a value. */
static const char *side_of(Draft side, unsigned readable, bool binds) {
    Generator *generator = side.generator;
    side.literals = (Script){0};
    if (binds) {
        const char *known = draft_variable(&side, 'n');
        draft_phrase(&side, readable,
                     FORMAT(&side, "{binding %s %s}", draft_new_variable(&side, 'n'), known));
    }
    while (side.literals.count == 0 || (side.literals.count < 3 && chance(generator, 20))) {
        unsigned dice = roll(generator, 100);
        if (dice < 35 && side.variable_count <= VARIABLES_BEFORE_MAX)
            draft_atom(&side, choose_subject(generator, readable));
        else if (dice < 70)
            draft_comparison(&side, "=|=|!=|<|>=");
        else if (dice < 82)
            draft_negation(&side, choose_subject(generator, readable));
        else
            draft_logic(&side, readable, dice < 90);
    }
    return draft_text(&side, false);
}

static void add_choice(Draft *draft, unsigned readable, bool binds) {
    Text text = text_make(draft->generator->region);
    for (unsigned i = 0, count = 2 + chance(draft->generator, 20); i < count; i++)
        text_add(&text, "%s%s", i == 0 ? "(" : " or ", side_of(*draft, readable, binds));
    APPEND(text.region, draft->literals, FORMAT(draft, "%s)", text.data));
    if (binds) draft_new_variable(draft, 'n');
}

static void add_optional(Draft *draft, unsigned readable) {
    draft_atom(draft, choose_subject(draft->generator, readable));
    const char **atom = &draft->literals.items[draft->literals.count - 1];
    *atom = FORMAT(draft, "optional %s", *atom);
    if (chance(draft->generator, 25))
        draft_phrase(draft, readable, FORMAT(draft, "{missing %c}", 'A' + draft->variable_count - 1));
}

void draft_logic(Draft *draft, unsigned readable, bool may_bind) {
    if (draft->variable_count == 0) return;
    unsigned dice =
        draft->variable_count > VARIABLES_BEFORE_MAX ? 0 : roll(draft->generator, may_bind ? 100 : 50);
    if (dice < 28) {
        add_test(draft, readable);
    } else if (dice < 62) {
        add_choice(draft, readable, dice >= 50);
    } else if (dice < 70) {
        const char *known = draft_variable(draft, 'v');
        draft_phrase(draft, readable, FORMAT(draft, "{item %s %s}", draft_new_variable(draft, 'v'), known));
    } else {
        add_optional(draft, readable);
    }
}

static const char *column_of(Draft *draft, bool aggregates) {
    Generator *generator = draft->generator;
    const char *term =
        chance(generator, 15) ? draft_expression(draft) : draft_variable(draft, aggregates ? 'v' : 'n');
    if (!aggregates) return term;
    return chance(generator, 10) ? "count<_>" : FORMAT(draft, "%s %s>", choose_fold(generator), term);
}

const char *draft_question(Generator *generator, const Subject *subject, bool sorted) {
    Draft draft = {.generator = generator};
    draft_atom(&draft, subject);
    if (chance(generator, 60)) draft_body(&draft, generator->subject_count, 2);
    if (chance(generator, 30)) draft_logic(&draft, generator->subject_count, true);
    bool aggregates = chance(generator, 50),
         ranks = aggregates && draft.variable_count > 1 && chance(generator, 15);
    Text head = text_make(generator->region);
    for (unsigned i = 0, count = ranks ? roll(generator, 2) : 1 + roll(generator, 3); i < count; i++) {
        const char *column =
            column_of(&draft, aggregates && !ranks && (i + 1 == count || chance(generator, 30)));
        text_add(&head, "%s%s%s", i > 0 ? ", " : "", column,
                 sorted ? one_of(generator, ":asc|:desc|:desc|") : "");
    }
    if (ranks)
        text_add(&head, "%s%s", head.length > 0 ? ", " : "",
                 one_of(generator,
                        "top_k<1, A, B:desc>|top_k<2, B:asc>|top_k<2, A:desc, B>|within_radius<2, B:asc>"));
    return FORMAT(&draft, "?(%s) <- %s", head.data, draft_text(&draft, chance(generator, 30)));
}
