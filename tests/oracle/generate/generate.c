/* The steps of a random history: writes, rule changes, queries and subscriptions. */
#include "generate/generate.h"

#include "generate/generator.h"

#define FORMAT(generator, ...) region_printf((generator)->region, __VA_ARGS__)

enum { OPEN_WATCHES_MAX = 7 };

typedef struct {
    Generator *generator;
    Script script;
    Script open_watches, shapes, asked_shapes;
    unsigned watch_count;
} Writer;

static void add_step(Writer *writer, const char *text) {
    APPEND(writer->generator->region, writer->script, layouts_respell(writer->generator, text));
}

static const char *joined(Generator *generator, const Script *parts, const char *between) {
    Text text = text_make(generator->region);
    for (size_t i = 0; i < parts->count; i++) text_add(&text, "%s%s", i > 0 ? between : "", parts->items[i]);
    return text.data;
}

static const char *take_any(Generator *generator, Script *list) {
    const char **chosen = &list->items[roll(generator, list->count)];
    const char *taken = *chosen;
    *chosen = list->items[--list->count];
    return taken;
}

static Subject *any_derived(Generator *generator) {
    return &generator->subjects[STORED_COUNT + roll(generator, generator->subject_count - STORED_COUNT)];
}

/* Mostly one that some step reads, since a write that nothing reads shows little. */
static Subject *any_stored(const Writer *writer) {
    Generator *generator = writer->generator;
    for (;;) {
        Subject *subject = &generator->subjects[chance(generator, 25) ? EDGES : choose_stored(generator)];
        char use[] = {' ', subject->name[0], '(', '\0'};
        char named_use[] = {' ', subject->name[0], '{', '\0'};
        for (size_t i = 0; i < writer->script.count && i < 40; i++)
            if (strstr(writer->script.items[i], use) != NULL ||
                strstr(writer->script.items[i], named_use) != NULL)
                return subject;
        if (chance(generator, 25)) return subject;
    }
}

static const char *any_row(Generator *generator, const Subject *subject) {
    if (subject == &generator->subjects[SPANS]) return fill_constants(generator, "(@n, @l, @h)");
    Text text = text_make(generator->region);
    for (const char *kind = subject->columns; *kind != '\0'; kind++)
        text_add(&text, "%s@%c", kind > subject->columns ? ", " : "(", *kind);
    text_add(&text, ")");
    return fill_constants(generator, text.data);
}

static const char *facts(Generator *generator, Subject *subject, bool inserts, size_t count) {
    Script rows = {0};
    while (rows.count < count) {
        bool held = !inserts && subject->facts.count > 0 && chance(generator, 92);
        const char *row = held ? take_any(generator, &subject->facts) : any_row(generator, subject);
        if (inserts) APPEND(generator->region, subject->facts, row);
        if (subject->facts.count % 8 == 3 && row[1] >= '0' && row[1] <= '9')
            row = FORMAT(generator, "(abs(-1) * %s", row + 1); /* The same row, computed. */
        APPEND(generator->region, rows, row);
    }
    if (count == 1) return FORMAT(generator, "%c%s%s", inserts ? '+' : '-', subject->name, rows.items[0]);
    return FORMAT(generator, "%c%s[%s]", inserts ? '+' : '-', subject->name, joined(generator, &rows, ", "));
}

/* The rows that a stored relation hovers around. */
static size_t usual_size(const Generator *generator, const Subject *subject) {
    if (subject == &generator->subjects[BOUNDS]) return 1;
    if (generator->is_crowded && subject == &generator->subjects[POINTS]) return 130;
    if (generator->is_crowded && subject == &generator->subjects[WIDE]) return 45;
    return generator->nodes.count * (subject->columns[1] == '\0' ? 1 : 3) / 2 + 1;
}

/* Moves a bound or a point, or writes or guards by a range. */
static const char *point_write(Generator *generator) {
    const char *write =
        chance(generator, 50)
            ? one_of(generator, "-b(X), +b(@x) <- b(X)|-b(X) <- b(X)\n+b(@x)|-b(X) <- b(X)\n+b(@x)")
            : one_of(
                  generator,
                  "-t(A, X), +t(A, @x) <- t(A, X), A = @n, {bound X}|-t(A, X) <- t(A, X), A = @n, {bound X}|"
                  "-b(X), +b(@x) <- b(X)\n+t(@n, @x)|-b(X), +b(@x) <- b(X)\n-t(A, X) <- t(A, X), X = @x|"
                  "-r(A, L, H) <- r(A, L, H), b(X), {inside X L H}|insert t(A, H) <- r(A, _, H), {bound H}|"
                  "require {point _ X}, {bound X}\n+t(@n, @x)|"
                  "+t(@n, @x)\nrequire {point _ X}, {limit Y}, {compare X Y}");
    return fill_constants(generator, expand_phrases(generator, generator->subject_count, write));
}

static const char *plain_write(const Writer *writer) {
    Generator *generator = writer->generator;
    Subject *subject = any_derived(generator);
    if (subject->facts.count > 0 && chance(generator, 8)) return facts(generator, subject, false, 1);
    subject = any_stored(writer);
    bool inserts = chance(generator, subject->facts.count < usual_size(generator, subject) ? 70 : 25);
    return facts(generator, subject, inserts, chance(generator, 70) ? 1 : 2 + roll(generator, 3));
}

static const char *conditional_write(const Writer *writer) {
    Generator *generator = writer->generator;
    Draft draft = {.generator = generator};
    unsigned dice = roll(generator, 100);
    if (dice < 20)
        return fill_constants(
            generator,
            one_of(generator,
                   "-v(A, B), +v(A, C) <- v(A, B), A = @n, C = B + 1|-v(A, B), +v(A, B * 1e308) <- v(A, B), "
                   "n(A)|"
                   "-w(A, B, K), +w(A, B, @c) <- w(A, B, K), A = @n|-e(A, B), +e(B, A) <- e(A, B), n(A)|"
                   "-e(A, B), +f(A, B), +e(A, @n) <- e(A, B), B = @n|-ghost(0), +n(@n) <- !n(@n)"));
    if (dice < 65) {
        draft_atom(&draft, chance(generator, 90) ? any_stored(writer) : any_derived(generator));
        if (chance(generator, 80)) draft_atom(&draft, choose_subject(generator, generator->subject_count));
        draft_tests(&draft, generator->subject_count);
        const char *head = draft.literals.items[0];
        draft.literals.items[0] = FORMAT(generator, "%s = @n", draft_variable(&draft, 'n'));
        if (draft.literals.count > 1 && chance(generator, 40))
            draft.literals.items[0] = draft.literals.items[--draft.literals.count];
        return fill_constants(generator, FORMAT(generator, "-%s <- %s", head, draft_text(&draft, true)));
    }
    draft_atom(&draft, choose_subject(generator, generator->subject_count));
    APPEND(generator->region, draft.literals, FORMAT(generator, "%s = @n", draft_variable(&draft, 'n')));
    draft_tests(&draft, generator->subject_count);
    const char *deleted = draft_head(&draft, any_stored(writer), true);
    /* Never into the weights, which must stay costs. */
    const Subject *target = &generator->subjects[roll(generator, WEIGHTS)];
    const char *inserted = draft_head(&draft, target, true);
    return fill_constants(generator,
                          FORMAT(generator, "-%s, +%s <- %s", deleted, inserted, draft_text(&draft, true)));
}

static const char *bad_write(Generator *generator) {
    const char *statement = one_of(
        generator,
        "+strict(\"text\")|+strict[(1), (2.0)]|+e(@n)|+e[(@n, @n), (@n)]|+p0(@n, @n, @n, @n)|-ghost|.rule "
        "remove p0 9|"
        "-ghost(0), +strict(A / 2) <- n(A)|+q(A, B) <- n(A)|+q(A) <- n(A), !e(A, B)|+q(A) <- n(A), !q(A)|"
        "+q(A, count<B>) <- q(A, B)|+q(A) <- e(A)|-n(A) <- e(A)|+p1(A, A, A, A) <- n(A), e(A)|+e(a: int)|"
        "-n(A) <- !ghost(A)|+q(A) <- n(A), !strct(A)|-strct(1)|-strict(\"text\")|-e(@n)|+strict(7)|+chian(1, "
        "2)|"
        "+q(Node) <- n(Node), e(Nod, _)|+q(A) <- strict(A), A = \"text\"|+q(a: Unknown)|+v(b: any, a: any)");
    return fill_constants(generator, statement);
}

static const char *rule_change(Generator *generator) {
    Subject *subject = any_derived(generator);
    unsigned dice = roll(generator, 100);
    if (dice < 8) return restate_clause(generator, subject);
    if (dice < 30) return FORMAT(generator, "+%s", write_clause(generator, subject, chance(generator, 60)));
    if (dice < 45) return FORMAT(generator, ".rule remove %s %u", subject->name, 1 + roll(generator, 2));
    Script lines = {0};
    APPEND(generator->region, lines,
           FORMAT(generator, "%s%s", one_of(generator, "-|.rule drop |.rule clear |.rule drop prefix "),
                  subject->name));
    if (dice < 55) return lines.items[0];
    if (strncmp(lines.items[0], ".rule clear", strlen(".rule clear")) != 0 && subject->columns[0] != '\0' &&
        chance(generator, 30))
        APPEND(generator->region, lines, facts(generator, subject, true, 2));
    Script clauses = write_definition(generator, subject);
    APPEND(generator->region, lines, joined(generator, &clauses, "\n"));
    return joined(generator, &lines, "\n");
}

/* With its constants still to be filled in. */
static const char *query_shape(Generator *generator, const Subject *subject, bool sorted) {
    if (generator->has_logic && chance(generator, 35)) return draft_question(generator, subject, sorted);
    Draft draft = {.generator = generator};
    Text first = text_make(generator->region);
    bool has_range = chance(generator, strchr(subject->columns, 'x') != NULL ? 55 : 12);
    bool binds = chance(generator, has_range ? 25 : 55);
    for (const char *kind = subject->columns; *kind != '\0'; kind++) {
        if (kind > subject->columns) text_add(&first, ", ");
        if (binds && chance(generator, *kind == 'n' ? 50 : 25)) {
            text_add(&first, "@%c", *kind);
        } else if (chance(generator, subject == &generator->subjects[WIDE] ? 40 : 10)) {
            text_add(&first, "%s", draft.variable_count > 0 && chance(generator, 50) ? "A" : "_");
        } else {
            draft.kinds[draft.variable_count] = *kind;
            text_add(&first, "%c%s", 'A' + draft.variable_count++,
                     sorted ? one_of(generator, ":asc|:desc|") : "");
        }
    }
    APPEND(generator->region, draft.literals, FORMAT(generator, "?%s(%s)", subject->name, first.data));
    if (has_range) draft_range(&draft);
    if (chance(generator, has_range ? 20 : 40)) draft_body(&draft, generator->subject_count, 2);
    const char *text = draft_text(&draft, false);
    if (!sorted || draft.variable_count == 0 || draft.kinds[0] != 'n' || chance(generator, 70)) return text;
    return FORMAT(generator, "%s, %s(A, Next%s)", text, generator->has_points ? "t" : "e",
                  one_of(generator, ":asc|:desc|"));
}

static const char *with_limit(Generator *generator, const char *query) {
    return FORMAT(generator, "%s, limit(%s)", query,
                  one_of(generator, generator->is_crowded ? "1|3|20|70|5, 30|2, 50|9, 61"
                                                          : "0|1|2|3|5|1, 1|2, 2|3, 1|2, 50"));
}

static const char *asked_shape(Generator *generator) {
    const Subject *subject = chance(generator, generator->has_points ? 55 : 80)
                                 ? any_derived(generator)
                                 : &generator->subjects[choose_stored(generator)];
    bool sorted = chance(generator, 50);
    const char *shape = query_shape(generator, subject, sorted);
    return chance(generator, sorted ? 70 : 20) ? with_limit(generator, shape) : shape;
}

static const char *query(Generator *generator) { return fill_constants(generator, asked_shape(generator)); }

static const char *session_data(Generator *generator) {
    const Subject *subject = choose_subject(generator, generator->subject_count);
    if (subject->family != FAMILY_STORED && (subject->columns[0] == '\0' || chance(generator, 70)))
        return write_clause(generator, subject, chance(generator, 50));
    return FORMAT(generator, "%s%s", subject->name, any_row(generator, subject));
}

static const char *transaction(const Writer *writer) {
    Generator *generator = writer->generator;
    Script lines = {0};
    for (unsigned count = 2 + roll(generator, 3); count > 0; count--) {
        const char *governed = settings_write(generator);
        if (governed != NULL) APPEND(generator->region, lines, governed);
        unsigned dice = roll(generator, 100);
        const char *line = dice < 65   ? plain_write(writer)
                           : dice < 92 ? conditional_write(writer)
                           : dice < 97 ? rule_change(generator)
                                       : session_data(generator);
        APPEND(generator->region, lines, line);
        /* The same rows the other way, so that the two cancel. */
        if (dice < 10)
            APPEND(generator->region, lines, FORMAT(generator, "%c%s", line[0] == '+' ? '-' : '+', line + 1));
    }
    if (chance(generator, 15)) APPEND(generator->region, lines, bad_write(generator));
    if (chance(generator, 15)) APPEND(generator->region, lines, query(generator));
    return joined(generator, &lines, "\n");
}

/* Sometimes with a write after it, which may be what makes the rows fit. */
static const char *schema_change(const Writer *writer) {
    Generator *generator = writer->generator;
    const Subject *subject = chance(generator, 50) ? any_stored(writer) : any_derived(generator);
    if (subject->columns[0] == '\0') subject = &generator->subjects[WEIGHTS];
    const char *schema = draft_schema(generator, subject);
    if (chance(generator, 65)) return schema;
    if (subject == &generator->subjects[VALUES])
        return FORMAT(generator, "%s\n-v(A, B) <- v(A, B), is_null(to_float(B))", schema);
    return FORMAT(generator, "%s\n%s", schema,
                  chance(generator, 50) ? plain_write(writer) : conditional_write(writer));
}

/* Now and then with a write that needs the new columns. */
static const char *alteration(const Writer *writer) {
    Generator *generator = writer->generator;
    const char *change =
        layout_change(generator, chance(generator, 85) ? any_stored(writer) : any_derived(generator));
    if (change == NULL) return plain_write(writer);
    return chance(generator, 80) ? change : FORMAT(generator, "%s\n%s", change, plain_write(writer));
}

static const char *commit(const Writer *writer) {
    Generator *generator = writer->generator;
    const char *governed = settings_write(generator);
    if (governed != NULL) return governed;
    if (generator->has_points && chance(generator, 14)) return point_write(generator);
    if (generator->has_names && chance(generator, 10)) return alteration(writer);
    unsigned dice = roll(generator, 200);
    if (dice < 7) return schema_change(writer);
    if (dice < 126) return plain_write(writer);
    if (dice < 146) return conditional_write(writer);
    if (dice < 182) return transaction(writer);
    if (dice < 196) return rule_change(generator);
    if (dice < 198) return bad_write(generator);
    return one_of(generator, ".clear prefix f|.clear prefix e|.clear prefix p|.rel drop f|.rel drop p1|"
                             ".clear prefix v|.clear prefix lease|.rel drop v|+f(from: int, to: any)|"
                             "+q(A) <- n(A), !later(A)|+later(1, 2)|+later(1)");
}

static const char *watched_query(Writer *writer, const Subject *subject) {
    Generator *generator = writer->generator;
    if (subject == NULL && writer->shapes.count > 0 && chance(generator, 55))
        return fill_constants(generator, writer->shapes.items[roll(generator, writer->shapes.count)]);
    if (subject == NULL)
        subject =
            chance(generator, generator->has_points ? 60 : 90) ? any_derived(generator) : any_stored(writer);
    bool sorted = chance(generator, subject->family == FAMILY_STORED ? 50 : 20);
    const char *shape = query_shape(generator, subject, sorted);
    if (sorted && chance(generator, 85)) shape = with_limit(generator, shape);
    if (strchr(shape, '@') != NULL) APPEND(generator->region, writer->shapes, shape);
    return fill_constants(generator, shape);
}

/* Makes room for one more watch, and names it. */
static const char *next_watch(Writer *writer) {
    Generator *generator = writer->generator;
    if (writer->open_watches.count == OPEN_WATCHES_MAX)
        add_step(writer, FORMAT(generator, ".unsubscribe %s", take_any(generator, &writer->open_watches)));
    const char *name = FORMAT(generator, "s%u", ++writer->watch_count);
    APPEND(generator->region, writer->open_watches, name);
    return name;
}

/* `subject` NULL leaves the choice to the dice, which favour a shape that is already watched. */
static void subscribe(Writer *writer, const Subject *subject) {
    Generator *generator = writer->generator;
    const char *name = next_watch(writer);
    Script members = {0};
    do {
        APPEND(generator->region, members,
               FORMAT(generator, ".subscribe %s %s", name, watched_query(writer, subject)));
        subject = NULL;
    } while (members.count < 3 && chance(generator, 15));
    add_step(writer, joined(generator, &members, "\n"));
}

/* Several subscribers of one shape, each with a range or a prefix of its own. */
static void subscribe_to_ranges(Writer *writer) {
    Generator *generator = writer->generator;
    const char *pattern = one_of(
        generator,
        "?{point A X}, {bound X}|?{point A X}, {inside X @l @h}|?{point @n X}, {bound X}|"
        "?{span A L H}, {inside @x L H}|?{span A L H}, {overlap L H @l @h}|?{point A X}, {bound X}, e(A, B)|"
        "?{point A X:asc}, X > @x, limit(2)|?{point A:asc X:desc}, {bound X}, limit(3)|"
        "?{point A X:desc}, X {below} @x, n(A), limit(2, 1)|?g(A, X, _, _, Y, _), {bound X}, {bound Y}");
    const char *shape = expand_phrases(generator, generator->subject_count, pattern);
    APPEND(generator->region, writer->shapes, shape);
    for (unsigned count = 2 + roll(generator, 2); count > 0; count--) {
        const char *name = next_watch(writer);
        add_step(writer, FORMAT(generator, ".subscribe %s %s", name, fill_constants(generator, shape)));
    }
}

/* One shape again and again, so that its plan is reused. A write lets the writer build its indexes. */
static void repeat_query(Writer *writer) {
    Generator *generator = writer->generator;
    Script *shapes = &writer->asked_shapes;
    if (shapes->count == 0 || chance(generator, 50))
        APPEND(generator->region, *shapes, asked_shape(generator));
    const char *shape =
        shapes->items[chance(generator, 70) ? shapes->count - 1 : roll(generator, shapes->count)];
    for (unsigned count = 4 + roll(generator, 3); count > 0; count--) {
        add_step(writer, fill_constants(generator, shape));
        if (count == 3 && chance(generator, 60)) add_step(writer, plain_write(writer));
    }
}

static void between_commits(Writer *writer) {
    Generator *generator = writer->generator;
    const char *later = settings_pass_time(generator);
    if (later != NULL) add_step(writer, later);
    if (chance(generator, 8)) subscribe(writer, NULL);
    if (writer->open_watches.count > 1 && chance(generator, 6))
        add_step(writer, FORMAT(generator, ".unsubscribe %s", take_any(generator, &writer->open_watches)));
    if (chance(generator, 4)) {
        const char *data = session_data(generator);
        /* Sent alone it lasts for the session; beside the query, for that program. */
        if (chance(generator, 50)) data = FORMAT(generator, "%s\n%s", data, query(generator));
        add_step(writer, data);
        add_step(writer, query(generator));
    }
    if (chance(generator, 1)) add_step(writer, one_of(generator, ".session clear|.session drop p0"));
    if (chance(generator, 10)) add_step(writer, query(generator));
    if (chance(generator, 5)) repeat_query(writer);
    if (chance(generator, 2)) add_step(writer, ".compact");
    if (chance(generator, 4)) add_step(writer, RESTART_TEXT);
}

static void set_up(Writer *writer) {
    Generator *generator = writer->generator;
    Script first = settings_set_up(generator);
    for (size_t i = 0; i < first.count; i++) add_step(writer, first.items[i]);
    Script schemas = layouts_set_up(generator);
    if (schemas.count > 0) add_step(writer, joined(generator, &schemas, "\n"));
    for (unsigned i = VALUES; generator->has_decimals && i <= WEIGHTS; i++)
        add_step(writer, draft_schema(generator, &generator->subjects[i]));
    Script stored = {0};
    APPEND(generator->region, stored, "type Small: int(range(0, 5))\n+strict(count: Small)");
    for (unsigned i = 0; i < generator->subject_count; i++) {
        Subject *subject = &generator->subjects[i];
        if (subject->family != FAMILY_STORED && (subject->columns[0] == '\0' || chance(generator, 80)))
            continue;
        if (i >= POINTS && i < STORED_COUNT && !generator->has_points) continue;
        size_t count = i == MARKS || i >= STORED_COUNT ? 2
                       : i >= POINTS                   ? usual_size(generator, subject)
                                                       : generator->nodes.count + roll(generator, 3);
        APPEND(generator->region, stored, facts(generator, subject, true, count));
    }
    add_step(writer, joined(generator, &stored, "\n"));
    /* Each by itself, since the rows will not fit some. */
    unsigned typed = generator->is_numeric ? 50 : chance(generator, 40) ? 25 : 0;
    for (unsigned i = 0; i < generator->subject_count; i++)
        if (generator->subjects[i].columns[0] != '\0' && chance(generator, typed))
            add_step(writer, draft_schema(generator, &generator->subjects[i]));
    /* Sometimes before the rules that it reads. */
    if (chance(generator, 20)) subscribe(writer, any_derived(generator));
    bool backwards = chance(generator, 30);
    for (unsigned i = STORED_COUNT; i < generator->subject_count; i++) {
        Script clauses = write_definition(
            generator, &generator->subjects[backwards ? generator->subject_count - 1 - i + STORED_COUNT : i]);
        for (size_t j = 0; j < clauses.count; j++) add_step(writer, clauses.items[j]);
    }
    for (unsigned i = STORED_COUNT; i < generator->subject_count; i++)
        if (i + 1 == generator->subject_count || chance(generator, 55))
            subscribe(writer, &generator->subjects[i]);
    if (generator->point_kind == POINTS_TIMES) {
        const char *timed = expand_phrases(generator, generator->subject_count, "?{point A X}, {recent X}");
        const char *name = next_watch(writer);
        add_step(writer, FORMAT(generator, ".subscribe %s %s", name, fill_constants(generator, timed)));
    }
    if (generator->has_points && chance(generator, 45))
        subscribe_to_ranges(writer);
    else if (chance(generator, 70))
        subscribe(writer, NULL);
}

Script generate_script(Region *region, uint64_t seed, unsigned attempt, unsigned commits) {
    Generator generator = {.region = region, .dice = seed * UINT64_C(0xD1342543DE82EF95) + attempt};
    Writer writer = {.generator = &generator};
    choose_domains(&generator);
    choose_relations(&generator);
    set_up(&writer);
    for (unsigned i = 0; i < commits; i++) {
        between_commits(&writer);
        add_step(&writer, commit(&writer));
    }
    return writer.script;
}
