/* Schemas that name columns, and .rel alter. The rest of the generator lists a relation's first columns by
 * position; each step is then spelt again here, for the columns that the relation has by now. */
#include <ctype.h>

#include "generate/generator.h"

#define FORMAT(generator, ...) region_printf((generator)->region, __VA_ARGS__)

static void insert_column(Layout *layout, unsigned position, LaidColumn column) {
    memmove(&layout->columns[position + 1], &layout->columns[position],
            (layout->count++ - position) * sizeof column);
    layout->columns[position] = column;
}

static const char *new_name(Generator *generator) {
    return FORMAT(generator, "z%u", ++generator->names_made);
}

Script layouts_set_up(Generator *generator) {
    Script schemas = {0};
    for (unsigned i = 0; generator->has_names && i < generator->subject_count; i++) {
        Subject *subject = &generator->subjects[i];
        bool is_stored = i < STORED_COUNT;
        if (subject->columns[0] == '\0' || !chance(generator, is_stored ? 85 : 50)) continue;
        Text text = text_make(generator->region);
        for (int j = 0; subject->columns[j] != '\0'; j++) {
            insert_column(&subject->layout, (unsigned)j,
                          (LaidColumn){FORMAT(generator, "%c", 'a' + j), j, NULL});
            text_add(&text, "%s%c: any", j > 0 ? ", " : "", 'a' + j);
        }
        APPEND(generator->region, schemas, FORMAT(generator, "+%s(%s)", subject->name, text.data));
        /* Keys are declared by position. */
        if (is_stored && !generator->has_keys && chance(generator, 30))
            insert_column(&subject->layout, roll(generator, subject->layout.count),
                          (LaidColumn){new_name(generator), SPARE, "null"});
    }
    return schemas;
}

static const char *add_column(Generator *generator, Subject *subject) {
    LaidColumn column = {new_name(generator), SPARE, one_of(generator, "null|null|1")};
    insert_column(&subject->layout, subject->layout.count, column);
    return FORMAT(generator, ".rel alter %s add %s: int?%s", subject->name, column.name,
                  column.usual[0] == '1' ? " = 1" : "");
}

/* First go the rows that could otherwise become equal to others. */
static const char *drop_column(Generator *generator, Subject *subject, LaidColumn *column) {
    LaidColumn dropped = *column;
    memmove(column, column + 1,
            (size_t)(&subject->layout.columns[--subject->layout.count] - column) * sizeof *column);
    return FORMAT(generator, "-%s{%s: X} <- X != %s\n.rel alter %s drop %s", subject->name, dropped.name,
                  dropped.usual, subject->name, dropped.name);
}

const char *layout_change(Generator *generator, Subject *subject) {
    Layout *layout = &subject->layout;
    if (layout->count == 0) return NULL;
    LaidColumn *column = &layout->columns[roll(generator, layout->count)];
    const char *name = column->name;
    unsigned dice = roll(generator, 100);
    if (dice < 15) {
        const char *change = one_of(
            generator,
            "drop|drop|drop|add z0: int|add z0: int = 0.5|add a: any|drop z0|rename a b|add z0: Unknown");
        /* Its last line fails in any case, so the columns stay. */
        return FORMAT(generator, ".rel alter %s %s %s\n-ghost", subject->name, change,
                      strcmp(change, "drop") == 0 ? name : "");
    }
    if (dice < 35 || subject->family != FAMILY_STORED) {
        column->name = new_name(generator);
        return FORMAT(generator, ".rel alter %s rename %s %s", subject->name, name, column->name);
    }
    EACH(spare, layout->columns, layout->count, LaidColumn)
        if (spare->source == SPARE && (layout->count == LAID_COLUMNS_MAX || chance(generator, 60)))
            return drop_column(generator, subject, spare);
    return add_column(generator, subject);
}

typedef enum { AS_PATTERN, AS_INSERT, AS_DELETE, AS_WHOLE_ROW, AS_SCHEMA } Use;

/* Past a string, or else past one character. */
static const char *skip(const char *at) {
    if (*at++ != '"') return at;
    while (*at != '"') at += *at == '\\' ? 2 : 1;
    return at + 1;
}

/* `*at` goes from an opening bracket to just past the one that closes it. */
static Script read_items(Region *region, const char **at) {
    Script items = {0};
    const char *start = ++*at;
    for (int depth = 1; depth > 0; *at = skip(*at)) {
        depth += (strchr("([", **at) != NULL) - (strchr(")]", **at) != NULL);
        if (depth > 1 || (depth == 1 && **at != ',')) continue;
        APPEND(region, items, region_text(region, start, (size_t)(*at - start)));
        start = *at + 2;
    }
    return items;
}

static const char *term_for(Generator *generator, const LaidColumn *column, Script terms, Use use) {
    if (column->source != SPARE) return terms.items[column->source];
    if (use == AS_PATTERN) return "_";
    return chance(generator, 75) ? column->usual : one_of(generator, "null|1|2");
}

static void write_columns(const Layout *layout, Script types, Text *out) {
    EACH(column, layout->columns, layout->count, const LaidColumn)
        text_add(out, "%s%s%s", column == layout->columns ? "(" : ", ", column->name,
                 column->source == SPARE ? ": int?" : strchr(types.items[column->source], ':'));
    text_add(out, ")");
}

static void write_terms(Generator *generator, const Layout *layout, Script terms, Use use, bool by_name,
                        Text *out) {
    unsigned first = by_name ? roll(generator, layout->count) : 0, written = 0;
    for (unsigned i = 0; i < layout->count; i++) {
        const LaidColumn *column = &layout->columns[(first + i) % layout->count];
        const char *term = term_for(generator, column, terms, use);
        bool is_implied = column->source != SPARE ? strcmp(term, "_") == 0
                          : use == AS_INSERT      ? strcmp(term, "null") == 0
                                                  : use != AS_WHOLE_ROW;
        if (by_name && is_implied && (written > 0 || i + 1 < layout->count)) continue;
        text_add(out, "%s", written++ > 0 ? ", " : by_name ? "{" : "(");
        if (by_name) text_add(out, "%s: ", column->name);
        text_add(out, "%s", term);
    }
    text_add(out, by_name ? "}" : ")");
}

/* `*at` is at a round bracket. Terms that do not fit the relation stay as they are. */
static void respell_terms(Generator *generator, const Subject *subject, const char **at, Use use,
                          bool by_name, Text *out) {
    const char *start = *at;
    Script terms = read_items(generator->region, at);
    if (terms.count != strlen(subject->columns))
        text_add(out, "%.*s", (int)(*at - start), start);
    else if (use == AS_SCHEMA)
        write_columns(&subject->layout, terms, out);
    else
        write_terms(generator, &subject->layout, terms, use, by_name, out);
}

static void respell_atom(Generator *generator, const Subject *subject, const char **at, Use use, Text *out) {
    bool by_name = chance(generator, 50);
    if (**at == '(') {
        respell_terms(generator, subject, at, use, by_name, out);
        return;
    }
    Script rows = read_items(generator->region, at);
    for (size_t i = 0; i < rows.count; i++) {
        text_add(out, i == 0 ? "[" : ", ");
        respell_terms(generator, subject, &rows.items[i], use == AS_DELETE ? AS_WHOLE_ROW : use, by_name,
                      out);
    }
    text_add(out, "]");
}

static bool starts(const char *text, const char *start) { return strncmp(text, start, strlen(start)) == 0; }

/* Of the atom whose name is at `name` in the line. False for the head of a rule, and for a command. */
static bool find_use(const char *line, const char *name, const char *bracket, Use *out) {
    const char *arrow = strstr(line, " <- ");
    bool is_update = arrow != NULL && (starts(line, "insert ") || strstr(line, ", +") != NULL);
    bool deletes = name > line && name[-1] == '-';
    *out = AS_PATTERN;
    if (line[0] == '?' || starts(line, ".subscribe") || starts(line, "require") ||
        (arrow != NULL && name > arrow))
        return true;
    if (arrow != NULL && !is_update) return deletes;
    *out = islower(bracket[1]) && bracket[1 + strcspn(bracket + 1, ":,)(")] == ':' ? AS_SCHEMA
           : deletes                                                               ? AS_DELETE
                                                                                   : AS_INSERT;
    return line[0] != '.';
}

static void respell_line(Generator *generator, const char *line, Text *out) {
    for (const char *at = line; *at != '\0';) {
        const char *start = at;
        while (isalnum((unsigned char)*at) || *at == '_') at++;
        if (at == start) at = skip(at);
        text_add(out, "%.*s", (int)(at - start), start);
        Use use = AS_PATTERN;
        EACH(subject, generator->subjects, *at == '(' || *at == '[' ? generator->subject_count : 0,
             const Subject)
            if (subject->layout.count > 0 &&
                bytes_equal(bytes_of(subject->name), (Bytes){start, (size_t)(at - start)}) &&
                find_use(line, start, at, &use))
                respell_atom(generator, subject, &at, use, out);
    }
}

const char *layouts_respell(Generator *generator, const char *step) {
    if (!generator->has_names) return step;
    Text text = text_make(generator->region);
    while (*step != '\0') {
        size_t length = strcspn(step, "\n");
        respell_line(generator, region_text(generator->region, step, length), &text);
        step += length;
        if (*step == '\n') text_add(&text, "%c", *step++);
    }
    return text.data;
}
