#include "cli/shell/editor.h"

#include <errno.h>
#include <histedit.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <termios.h>
#include <unistd.h>

#include "cli/cli.h"
#include "cli/terminal.h"
#include "lang/text.h"

enum { HISTORY_ENTRIES = 2000, LISTED_MAX = 200, USUAL_COLUMNS = 80 };

struct Editor {
    Arena arena;
    EditLine *line;
    History *history;
    const char *history_path, *prompt;
    EditorHooks hooks;
    size_t columns;
    bool reading, hidden, interrupted, was_empty;

    /* Read ahead, so that a paste can be told from typing. */
    char input[4096];
    size_t input_at, input_length;
    mbstate_t decoder;
};

/* After Ctrl-Z and fg, the terminal is in the mode that the user's shell left. */
static struct termios editing_mode;
static volatile sig_atomic_t is_editing, was_continued;

static void on_continue(int number) {
    (void)number;
    int saved = errno;
    if (is_editing) (void)tcsetattr(STDIN_FILENO, TCSANOW, &editing_mode);
    was_continued = is_editing;
    errno = saved;
}

static Editor *editor_of(EditLine *line) {
    void *editor = NULL;
    el_get(line, EL_CLIENTDATA, &editor);
    return editor;
}

static char *give_prompt(EditLine *line) { return (char *)editor_of(line)->prompt; }

static void follow_size(Editor *editor) {
    size_t columns = terminal_columns(stdout);
    if (columns == 0) columns = USUAL_COLUMNS;
    if (columns != editor->columns) el_resize(editor->line);
    editor->columns = columns;
}

static size_t rows_above_cursor(const Editor *editor) {
    const LineInfoW *info = el_wline(editor->line);
    size_t rows = 0, column = strlen(editor->prompt);
    for (const wchar_t *at = info->buffer; at < info->cursor; at++) {
        int width = wcwidth(*at);
        if (*at == L'\n') {
            rows += column / editor->columns + 1;
            column = 0;
        } else {
            column += width >= 0 ? (size_t)width : 2;
        }
    }
    return rows + column / editor->columns;
}

void editor_hide(Editor *editor) {
    if (editor == NULL || !editor->reading || editor->hidden) return;
    editor->hidden = true;
    const char *kind = getenv("TERM");
    if (kind == NULL || strcmp(kind, "dumb") == 0) {
        putchar('\n');
    } else {
        size_t rows = rows_above_cursor(editor);
        if (rows > 0) printf("\033[%zuA", rows);
        printf("\r\033[J");
    }
    (void)fflush(stdout);
}

static void show_again(Editor *editor) {
    if (editor->hidden || was_continued) el_set(editor->line, EL_REFRESH);
    editor->hidden = false;
    was_continued = 0;
}

static bool fill_input(Editor *editor) {
    ssize_t length = read(STDIN_FILENO, editor->input, sizeof editor->input);
    editor->input_at = 0;
    editor->input_length = length > 0 ? (size_t)length : 0;
    return length > 0;
}

int editor_peek(Editor *editor) {
    if (editor->input_at == editor->input_length &&
        (poll(&(struct pollfd){STDIN_FILENO, POLLIN, 0}, 1, 0) != 1 || !fill_input(editor)))
        return -1;
    return (unsigned char)editor->input[editor->input_at];
}

/* Returns 1, 0 at the end of the input, or -1 to give the line up. */
static int await_input(Editor *editor) {
    while (editor->input_at == editor->input_length) {
        InputState state = editor->hooks.wait(editor->hooks.context);
        follow_size(editor);
        show_again(editor);
        if (state == INPUT_INTERRUPTED) {
            const LineInfoW *info = el_wline(editor->line);
            editor->interrupted = true;
            editor->was_empty = info->lastchar == info->buffer;
            return -1;
        }
        if (state == INPUT_READY && !fill_input(editor)) return 0;
    }
    return 1;
}

static int read_character(EditLine *line, wchar_t *out) {
    Editor *editor = editor_of(line);
    if (!is_editing) is_editing = tcgetattr(STDIN_FILENO, &editing_mode) == 0;
    for (;;) {
        int outcome = await_input(editor);
        if (outcome != 1) return outcome;
        size_t used = mbrtowc(out, &editor->input[editor->input_at++], 1, &editor->decoder);
        if (used == (size_t)-1) {
            editor->decoder = (mbstate_t){0};
            *out = L'\uFFFD';
        }
        if (used != (size_t)-2) return 1;
    }
}

static int compare_words(const void *a, const void *b) {
    return strcmp(*(const char *const *)a, *(const char *const *)b);
}

static void list_words(Editor *editor, const Completions *completions) {
    size_t count = completions->words.count < LISTED_MAX ? completions->words.count : LISTED_MAX, widest = 0;
    const char **words = completions->words.items;
    for (size_t i = 0; i < count; i++)
        if (terminal_width(bytes_of(words[i])) > widest) widest = terminal_width(bytes_of(words[i]));
    size_t across = editor->columns > widest + 2 ? editor->columns / (widest + 2) : 1;
    editor_hide(editor);
    for (size_t i = 0; i < count; i++) {
        bool ends_line = (i + 1) % across == 0 || i + 1 == count;
        terminal_print(stdout, bytes_of(words[i]));
        printf("%*s%s", ends_line ? 0 : (int)(widest + 2 - terminal_width(bytes_of(words[i]))), "",
               ends_line ? "\n" : "");
    }
    if (count < completions->words.count) printf("and %zu more\n", completions->words.count - count);
}

/* Types what all the words share. If that is nothing, lists them. */
static void offer(Editor *editor, Completions *completions) {
    const char **words = completions->words.items;
    qsort((void *)words, completions->words.count, sizeof *words, compare_words);
    size_t count = 1, shared = 0;
    for (size_t i = 1; i < completions->words.count; i++)
        if (strcmp(words[i], words[count - 1]) != 0) words[count++] = words[i];
    completions->words.count = count;
    while (words[0][shared] != '\0' && words[0][shared] == words[count - 1][shared]) shared++;
    while (shared > 0 && is_continuation_byte(words[0][shared])) shared--;
    if (shared <= completions->stem.length) {
        list_words(editor, completions);
        return;
    }
    const char *rest =
        arena_text(&completions->arena, text_between(words[0] + completions->stem.length, words[0] + shared));
    if (rest != NULL) el_insertstr(editor->line, rest);
}

static unsigned char on_tab(EditLine *line, int key) {
    (void)key;
    Editor *editor = editor_of(line);
    const LineInfo *info = el_line(line);
    Completions completions = {.arena = arena_make(cli_memory())};
    const char *before = arena_text(&completions.arena, text_between(info->buffer, info->cursor));
    if (before == NULL) return CC_ERROR;
    unsigned char outcome = CC_REFRESH;
    if (editor->input_at < editor->input_length || before[strspn(before, " \t")] == '\0') {
        el_insertstr(line, "\t"); /* It is pasted, or indents. */
    } else {
        editor->hooks.complete(editor->hooks.context, bytes_of(before), &completions);
        if (completions.words.count > 0)
            offer(editor, &completions);
        else
            outcome = CC_REFRESH_BEEP;
    }
    show_again(editor);
    arena_free(&completions.arena);
    return outcome;
}

static const char *history_path(Arena *arena) {
    const char *chosen = getenv("ENTAIL_HISTORY"), *home = getenv("HOME");
    if (chosen != NULL) return chosen[0] != '\0' ? chosen : NULL;
    return home != NULL && home[0] != '\0' ? arena_printf(arena, "%s/.entail_history", home) : NULL;
}

static History *history_read(const char *path) {
    History *entries = history_init();
    HistEvent event;
    if (entries == NULL) return NULL;
    history(entries, &event, H_SETSIZE, HISTORY_ENTRIES);
    history(entries, &event, H_SETUNIQUE, 1);
    if (path != NULL) history(entries, &event, H_LOAD, path);
    return entries;
}

/* The file is read afresh, so that shells that run side by side keep each other's entries. */
void editor_remember(Editor *editor, const char *entry) {
    HistEvent event;
    history(editor->history, &event, H_ENTER, entry);
    History *saved = editor->history_path != NULL ? history_read(editor->history_path) : NULL;
    if (saved == NULL) return;
    history(saved, &event, H_ENTER, entry);
    history(saved, &event, H_SAVE, editor->history_path);
    history_end(saved);
}

static void bind_keys(EditLine *line) {
    static const char *const KEYS[][2] = {
        {"^I", "entail-complete"},         {"^R", "em-inc-search-prev"}, {"^W", "ed-delete-prev-word"},
        {"\\e[3~", "ed-delete-next-char"}, {"\\e[1~", "ed-move-to-beg"}, {"\\e[4~", "ed-move-to-end"},
        {"\\e[1;5C", "em-next-word"},      {"\\e[1;5D", "ed-prev-word"},
    };
    el_set(line, EL_EDITOR, "emacs");
    /* The narrow form of this call leaks its copies of the names. */
    el_wset(line, EL_ADDFN, L"entail-complete", L"Complete the word", on_tab);
    for (size_t i = 0; i < COUNT_OF(KEYS); i++) el_set(line, EL_BIND, KEYS[i][0], KEYS[i][1], NULL);
    el_source(line, NULL);
}

Editor *editor_open(EditorHooks hooks) {
    Editor *editor = MEMORY_NEW(cli_memory(), Editor);
    if (editor == NULL) return NULL;
    editor->arena = arena_make(cli_memory());
    editor->hooks = hooks;
    editor->history_path = history_path(&editor->arena);
    editor->history = history_read(editor->history_path);
    editor->line = el_init("entail", stdin, stdout, stderr);
    if (editor->history == NULL || editor->line == NULL) {
        editor_close(editor);
        return NULL;
    }
    el_set(editor->line, EL_CLIENTDATA, editor);
    el_set(editor->line, EL_PROMPT, give_prompt);
    el_set(editor->line, EL_GETCFN, read_character);
    el_set(editor->line, EL_HIST, history, editor->history);
    bind_keys(editor->line);
    /* Also while a statement runs. The kernel would echo the rest of a paste, and cut its lines at 4,096
     * bytes. */
    el_set(editor->line, EL_SETTY, "-x", "-icanon", "-echo", NULL);
    sigaction(SIGCONT, &(struct sigaction){.sa_handler = on_continue, .sa_flags = SA_RESTART}, NULL);
    return editor;
}

void editor_close(Editor *editor) {
    if (editor->line != NULL) el_end(editor->line);
    if (editor->history != NULL) history_end(editor->history);
    arena_free(&editor->arena);
    MEMORY_DELETE(cli_memory(), editor);
}

LineOutcome editor_read(Editor *editor, const char *prompt, Bytes *line) {
    editor->prompt = prompt;
    editor->interrupted = false;
    editor->reading = true;
    follow_size(editor);
    /* Before the prompt shows, or what is typed at once would be echoed twice. */
    el_set(editor->line, EL_PREP_TERM, 1);
    int length = 0;
    const char *text = el_gets(editor->line, &length);
    editor->reading = false;
    is_editing = 0;
    if (editor->interrupted) {
        puts("^C");
        return editor->was_empty ? LINE_ABANDONED_EMPTY : LINE_ABANDONED;
    }
    if (text == NULL) return LINE_END_OF_INPUT;
    *line = bytes_of(text);
    if (line->length > 0 && text_end(*line)[-1] == '\n') line->length--;
    return LINE_READ;
}
