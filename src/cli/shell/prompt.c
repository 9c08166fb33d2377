/* The interactive loop. */
#include <poll.h>
#include <unistd.h>

#include "cli/shell/complete.h"
#include "cli/shell/script.h"
#include "cli/shell/watches.h"
#include "lang/split.h"
#include "lang/text.h"

enum { RETRY_MS = 1000 };

typedef struct {
    Shell *shell;
    Script typed;
    bool is_lost;           /* The connection is lost, and the user has been told. */
    bool lost_session_data; /* Since the last statement, which may have counted on them. */
} Prompt;

static Status reconnect(Prompt *prompt, Error *err) {
    Shell *shell = prompt->shell;
    TRY(link_reconnect(shell->link, err));
    prompt->is_lost = false;
    prompt->lost_session_data |= shell->has_session_data;
    shell->has_session_data = false;
    editor_hide(prompt->shell->editor);
    cli_note("Connected again, in a new session: facts and rules that were written with no + are gone.");
    shell->watch_failure = watches_resume(shell);
    return ENTAIL_OK;
}

static InputState wait_unconnected(Prompt *prompt) {
    if (poll(&(struct pollfd){STDIN_FILENO, POLLIN, 0}, 1, RETRY_MS) == 1) return INPUT_READY;
    if (link_is_interrupted()) return INPUT_INTERRUPTED;
    if (prompt->shell->watches != NULL && !link_was_refused(prompt->shell->link))
        (void)reconnect(prompt, &(Error){0});
    return INPUT_NOT_YET;
}

static InputState wait_for_input(void *context) {
    Prompt *prompt = context;
    if (prompt->is_lost) return wait_unconnected(prompt);
    Error err = {0};
    bool readable = false;
    Status status = link_wait(prompt->shell->link, STDIN_FILENO, &readable, &err);
    if (status == ENTAIL_OK) return readable ? INPUT_READY : INPUT_NOT_YET;
    if (status == ENTAIL_CANCELLED) return INPUT_INTERRUPTED;
    prompt->is_lost = true;
    editor_hide(prompt->shell->editor);
    report_at((Origin){0}, status, "%s", error_message(&err, status));
    return INPUT_NOT_YET;
}

static void complete_line(void *context, Bytes before, Completions *out) {
    complete(((Prompt *)context)->shell, before, out);
}

/* Appends a line, and asks the splitter whether it would continue the last statement. */
static bool is_unfinished(Buffer *text) {
    size_t length = text->length;
    buffer_text(text, "\nx");
    Splitter splitter = splitter_make(buffer_bytes(text));
    Piece piece = {0};
    while (splitter_next(&splitter, &piece)) continue;
    text->length = length;
    return !text->failed && piece.text.length > 1;
}

static bool awaits_more(Prompt *prompt, Bytes last_line) {
    int next = editor_peek(prompt->shell->editor);
    if (next == ' ' || next == '\t') return prompt->typed.text.length > 0;
    /* An empty line that was typed sends what there is, so that the error can say what it lacks. */
    return (last_line.length > 0 || next >= 0) && is_unfinished(&prompt->typed.text);
}

static LineOutcome read_statement(Prompt *prompt) {
    const Shell *shell = prompt->shell;
    Buffer *text = &prompt->typed.text;
    char label[GRAPH_NAME_BYTES_MAX + 8];
    int width = snprintf(label, sizeof label, "%s%s> ", link_graph(shell->link), shell->in_block ? "*" : "");
    buffer_clear(text);
    for (Bytes line;;) {
        LineOutcome outcome = editor_read(prompt->shell->editor, label, &line);
        if (outcome != LINE_READ) return text->length > 0 ? LINE_ABANDONED : outcome;
        buffer_append(text, line.data, line.length);
        if (!awaits_more(prompt, line)) return LINE_READ;
        buffer_byte(text, '\n');
        (void)snprintf(label, sizeof label, "%*s", width, "...> ");
    }
}

static void remember(Prompt *prompt) {
    Buffer *text = &prompt->typed.text;
    for (size_t i = 0; i < text->length; i++)
        if (starts_secret_command((Bytes){text->data + i, text->length - i})) return;
    buffer_byte(text, '\0');
    if (text->failed) return;
    text->length--;
    if (text->data[strspn(text->data, " \t\n")] != '\0') editor_remember(prompt->shell->editor, text->data);
}

/* A newcomer tries these words, which the language would refuse. */
static void add_missing_dot(Buffer *text) {
    static const char *const WORDS[] = {"help", "quit", "exit"};
    for (size_t i = 0; i < COUNT_OF(WORDS); i++) {
        if (!word_matches(buffer_bytes(text), WORDS[i])) continue;
        buffer_clear(text);
        buffer_printf(text, ".%s", WORDS[i]);
    }
}

static Status run_typed(Prompt *prompt) {
    Shell *shell = prompt->shell;
    Script *script = &prompt->typed;
    remember(prompt);
    add_missing_dot(&script->text);
    if (script->text.failed) return report_no_memory();
    Error err = {0};
    /* If this fails, so does whatever needs the server. */
    if (!link_is_connected(shell->link) && reconnect(prompt, &err) != ENTAIL_OK)
        cli_note("%s", error_message(&err, ENTAIL_UNREACHABLE));
    if (prompt->lost_session_data) {
        prompt->lost_session_data = false;
        return report_at((Origin){0}, ENTAIL_VALIDATION,
                         "this was not sent, since the session's facts and rules are gone. Enter again those "
                         "that it needs, and then this");
    }
    script->is_trial = false;
    TRY(script_check(shell, script, false));
    return script_run(shell, script);
}

static Status take_turn(Prompt *prompt) {
    Shell *shell = prompt->shell;
    LineOutcome outcome = read_statement(prompt);
    link_resume();
    if (outcome == LINE_READ) return run_typed(prompt);
    if (outcome == LINE_ABANDONED_EMPTY) return watch_stop(shell, bytes_of(""), (Origin){0});
    if (outcome == LINE_END_OF_INPUT) {
        putchar('\n');
        shell->quitting = true;
    }
    return ENTAIL_OK;
}

Status shell_prompt(Shell *shell) {
    Prompt prompt = {.shell = shell, .typed.text = buffer_make(cli_memory())};
    shell->editor = editor_open((EditorHooks){wait_for_input, complete_line, &prompt});
    if (shell->editor == NULL) return report_no_memory();
    shell->at_prompt = shell->keep_going = true;
    while (!shell->quitting) {
        link_resume();
        Status status = take_turn(&prompt);
        prompt.is_lost |= status != ENTAIL_OK && !link_is_connected(shell->link);
    }
    if (shell->in_block) cli_note("What was written since .begin was not sent.");
    editor_close(shell->editor);
    shell->editor = NULL;
    buffer_free(&prompt.typed.text);
    return ENTAIL_OK;
}
