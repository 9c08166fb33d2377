#include "cli/pack/golden.h"

#include "base/map.h"
#include "cli/files/output.h"
#include "cli/pack/transcript.h"
#include "tabular/cell_text.h"

enum { LINES_SHOWN_MAX = 20 }; /* Of each side of one reply. */

typedef LIST(Bytes) Lines;

/* A program and its reply. */
typedef struct {
    size_t line; /* Of the program, from 1. */
    Lines program, reply;
} Exchange;

typedef LIST(Exchange) Exchanges;

/* Blanks at the end of a line, and blank lines at the end of a reply, are left out: editors add and remove
 * them unseen. */
static Status split_exchanges(Arena *arena, Bytes text, Exchanges *out) {
    (void)take_prefix(&text, "\uFEFF");
    for (size_t number = 1, blanks = 0; text.length > 0; number++) {
        Bytes line = transcript_take_line(&text);
        while (take_suffix(&line, " ") || take_suffix(&line, "\t")) continue;
        blanks += line.length == 0;
        if (line.length == 0) continue;
        bool is_program = bytes_start_with(line, "> ");
        if (out->count == 0 || (is_program && blanks > 0)) {
            TRY_ALLOC(ARENA_PUSH(arena, *out, (Exchange){.line = number}));
            blanks = 0;
        }
        Exchange *last = &out->items[out->count - 1];
        for (; blanks > 0; blanks--) TRY_ALLOC(ARENA_PUSH(arena, last->reply, bytes_of("")));
        Lines *lines = is_program && last->reply.count == 0 ? &last->program : &last->reply;
        TRY_ALLOC(ARENA_PUSH(arena, *lines, line));
    }
    return ENTAIL_OK;
}

static size_t shared_start(Lines a, Lines b) {
    size_t count = 0;
    while (count < a.count && count < b.count && bytes_equal(a.items[count], b.items[count])) count++;
    return count;
}

static bool lines_equal(Lines a, Lines b) { return a.count == b.count && shared_start(a, b) == a.count; }

static void show_place(const char *path, size_t line, const char *cause, Lines program) {
    cli_note("%s:%zu: %s", path, line, cause);
    EACH_ITEM(each, program, const Bytes) cli_note("  %.*s", BYTES_ARG(*each));
}

/* Shows the lines that `others` lacks, and adds their number to `*total`. */
static Status show_missing(const char *label, Lines lines, Lines others, size_t *total) {
    Map known FREED_BY(map_free) = map_make(cli_memory());
    size_t count = 0;
    EACH_ITEM(line, others, Bytes) TRY(map_put(&known, *line, line));
    EACH_ITEM(line, lines, const Bytes)
        if (map_get(&known, *line) == NULL && count++ < LINES_SHOWN_MAX)
            cli_note("%10s: %.*s", label, BYTES_ARG(*line));
    if (count > LINES_SHOWN_MAX) cli_note("%10s: and %zu more line(s)", label, count - LINES_SHOWN_MAX);
    *total += count;
    return ENTAIL_OK;
}

static Bytes line_at(Lines lines, size_t position) {
    return position < lines.count ? lines.items[position] : bytes_of("no more lines");
}

static Status show_difference(const char *path, const Exchange *expected, Lines got) {
    size_t first = shared_start(expected->reply, got), shown = 0;
    show_place(path, expected->line + expected->program.count + first, "the reply differs",
               expected->program);
    TRY(show_missing("expected", expected->reply, got, &shown));
    TRY(show_missing("got", got, expected->reply, &shown));
    if (shown > 0) return ENTAIL_OK;
    /* Only the order differs, or how often a line comes. */
    cli_note("  expected: %.*s", BYTES_ARG(line_at(expected->reply, first)));
    cli_note("       got: %.*s", BYTES_ARG(line_at(got, first)));
    return ENTAIL_OK;
}

static size_t find_program(Exchanges exchanges, size_t from, Lines program) {
    while (from < exchanges.count && !lines_equal(exchanges.items[from].program, program)) from++;
    return from;
}

/* Replies are paired by their programs, so that one more program in a script is one difference. */
static Status show_differences(const char *path, Exchanges expected, Exchanges actual, size_t *count) {
    for (size_t e = 0, a = 0; e < expected.count || a < actual.count;) {
        if (e < expected.count && a < actual.count &&
            lines_equal(expected.items[e].program, actual.items[a].program)) {
            const Exchange *wanted = &expected.items[e++], *got = &actual.items[a++];
            if (lines_equal(wanted->reply, got->reply)) continue;
            TRY(show_difference(path, wanted, got->reply));
        } else if (a >= actual.count ||
                   (e < expected.count &&
                    find_program(actual, a, expected.items[e].program) == actual.count)) {
            show_place(path, expected.items[e].line, "the script does not have this program here",
                       expected.items[e].program);
            e++;
        } else {
            size_t line = expected.count == 0 ? 1 : expected.items[e < expected.count ? e : e - 1].line;
            show_place(path, line, "no reply is recorded for this program", actual.items[a].program);
            TRY(show_missing("got", actual.items[a++].reply, (Lines){0}, &(size_t){0}));
        }
        ++*count;
    }
    return ENTAIL_OK;
}

Status golden_compare(const char *path, Bytes expected, Bytes actual, Error *err) {
    Arena arena FREED_BY(arena_free) = arena_make(cli_memory());
    Exchanges wanted = {0}, got = {0};
    size_t count = 0;
    TRY(split_exchanges(&arena, expected, &wanted));
    TRY(split_exchanges(&arena, actual, &got));
    TRY(show_differences(path, wanted, got, &count));
    if (count == 0) return ENTAIL_OK;
    return error_set(err, ENTAIL_VALIDATION, "%zu difference(s). If the new replies are right, add --record",
                     count);
}

Status golden_record(const char *path, Bytes transcript, Error *err) {
    Output output;
    TRY(output_open(&output, path, false, err));
    (void)fwrite(transcript.data, 1, transcript.length, output.file);
    TRY(output_close(&output, ENTAIL_OK, err));
    cli_say("recorded %s", path);
    return ENTAIL_OK;
}
