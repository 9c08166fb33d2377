#include "adapters/transcript.h"

static const char ADDED_WATCH[] = ".subscribe oracle:";

static const char *recording_of(Region *region, const char *path) {
    return file_text(region, region_printf(region, "%s.out", path));
}

bool is_transcript(Region *region, const char *path) { return recording_of(region, path) != NULL; }

static bool starts_with(const char *text, const char *prefix) {
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

static Script lines_of(Region *region, const char *text) {
    Script lines = {0};
    while (*text != '\0') {
        size_t length = strcspn(text, "\n");
        APPEND(region, lines, region_text(region, text, length));
        text += length + (text[length] == '\n');
    }
    return lines;
}

Script transcript_script(Region *region, const char *text) {
    Script lines = lines_of(region, text), script = {0}, programs = {0};
    APPEND(region, lines, "");
    Text block = text_make(region);
    bool says_something = false;
    for (size_t i = 0; i < lines.count; i++) {
        const char *line = lines.items[i], *visible = line + strspn(line, " \t");
        if (*visible == '\0') {
            if (says_something) APPEND(region, programs, block.data);
            block = text_make(region);
            says_something = false;
            continue;
        }
        text_add(&block, "%s%s", block.length > 0 ? "\n" : "", line);
        says_something |= !starts_with(visible, "//");
        if (line[0] == '?')
            APPEND(region, script, region_printf(region, "%s%zu %s", ADDED_WATCH, i + 1, line));
    }
    for (size_t i = 0; i < programs.count; i++) APPEND(region, script, programs.items[i]);
    return script;
}

typedef struct {
    Verdict verdict;
    Region *region;
    Script lines;
    size_t from, to;  /* The lines of the reply at hand. */
    RowSet **watched; /* For each watch, the rows that the recording has given it; NULL if it has none. */
} Reading;

/* Moves on to the next program of the recording, which must be this one. */
static void find_reply(Reading *reading, const char *program) {
    Script sent = lines_of(reading->region, program);
    const Script *lines = &reading->lines;
    size_t at = reading->to;
    for (size_t i = 0; i < sent.count; i++, at++) {
        if (at < lines->count && starts_with(lines->items[at], "> ") &&
            strcmp(lines->items[at] + 2, sent.items[i]) == 0)
            continue;
        DIVERGE(&reading->verdict, "line %zu of the recording is not this program's: record it again",
                at + 1);
        return;
    }
    reading->from = at;
    while (at < lines->count && !starts_with(lines->items[at], "> ")) at++;
    reading->to = at;
}

static size_t count_lines(const Reading *reading, const char *prefix) {
    size_t count = 0;
    for (size_t i = reading->from; i < reading->to; i++)
        count += starts_with(reading->lines.items[i], prefix);
    return count;
}

/* The rows on the lines that have them right after `prefix`. */
static RowSet *rows_after(Reading *reading, const char *prefix, uint32_t arity) {
    RowSet *rows = rowset_new(reading->region, arity);
    for (size_t i = reading->from; i < reading->to; i++) {
        const char *line = reading->lines.items[i];
        if (!starts_with(line, prefix) || line[strlen(prefix)] != '[') continue;
        uint32_t found;
        const Cell *row = row_from_json(reading->region, bytes_of(line + strlen(prefix)), &found);
        if (row != NULL && found == arity)
            rowset_add(rows, row);
        else
            DIVERGE(&reading->verdict, "line %zu of the recording is no row of %u values", i + 1, arity);
    }
    return rows;
}

static void check_program(Reading *reading, const Outcome *outcome) {
    size_t errors = count_lines(reading, "error ");
    if (errors != outcome->failures.count && !outcome->query_unmodelled)
        DIVERGE(&reading->verdict, "the recording has %zu failures, and the model %zu", errors,
                outcome->failures.count);
    if (outcome->rows == NULL) return;
    const RowSet *recorded = rows_after(reading, "", outcome->rows->arity);
    verdict_compare(&reading->verdict, "the recorded query", outcome->query,
                    rowset_on_wire(reading->region, outcome->rows), recorded);
}

static void check_watch(Reading *reading, size_t index) {
    const History *history = reading->verdict.history;
    const Watch *watch = &history->watches.items[index];
    size_t step = reading->verdict.step;
    if (!watch_is_open(watch, step)) return;
    const RowSet *expected = history->steps.items[step].expected[watch->first].seen;
    RowSet **held = &reading->watched[index];
    /* The server may refuse what the model knows nothing of, such as a name that is taken. */
    if (watch->opened == step && count_lines(reading, "error ") == 0)
        *held = rows_after(reading, "", expected->arity);
    if (*held == NULL) return;
    const RowSet *left =
        rows_after(reading, region_printf(reading->region, "%s - ", watch->name), expected->arity);
    const RowSet *entered =
        rows_after(reading, region_printf(reading->region, "%s + ", watch->name), expected->arity);
    reading->verdict.deltas += left->count + entered->count > 0;
    *held = rowset_without(reading->region, *held, left);
    rowset_add_all(*held, entered);
    verdict_compare(&reading->verdict, "the recorded subscription to",
                    history->queries.items[watch->first]->statement, expected, *held);
}

Verdict transcript_check(const History *history, const char *path) {
    Region *region = history->region;
    Reading reading = {
        .verdict = {.history = history},
        .region = region,
        .lines = lines_of(region, recording_of(region, path)),
        .watched = NEW(region, RowSet *, history->watches.count),
    };
    Verdict *verdict = &reading.verdict;
    for (; verdict->step < history->steps.count && verdict->complaint == NULL; verdict->step++) {
        const Step *step = &history->steps.items[verdict->step];
        if (starts_with(step->text, ADDED_WATCH)) continue;
        find_reply(&reading, step->text);
        if (step->kind == STEP_PROGRAM && step->outcome.unmodelled == NULL)
            check_program(&reading, &step->outcome);
        for (size_t i = 0; i < history->watches.count; i++) check_watch(&reading, i);
    }
    return *verdict;
}
