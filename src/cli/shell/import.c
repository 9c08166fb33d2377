/* .import: the subcommand of that name, run on the shell's own connection. */
#include <stdlib.h>

#include "cli/shell/shell.h"
#include "cli/shell/watches.h"
#include "lang/text.h"

typedef LIST(char *) Words;

/* Quotes of either kind keep blanks in a word. False if one is not closed. */
static bool take_word(const char **at, const char *end, Buffer *out) {
    char quote = '\0';
    for (; *at < end && (quote != '\0' || !(is_blank(**at) || is_line_break(**at))); ++*at) {
        if (quote == '\0' && (**at == '"' || **at == '\''))
            quote = **at;
        else if (**at == quote)
            quote = '\0';
        else
            buffer_byte(out, **at);
    }
    return quote == '\0';
}

static Status split_words(Arena *arena, Bytes text, Origin origin, Words *out) {
    Buffer word = buffer_make(cli_memory());
    Status status = ENTAIL_OK;
    for (const char *at = text.data; status == ENTAIL_OK && at < text_end(text);) {
        if (is_blank(*at) || is_line_break(*at)) {
            at++;
            continue;
        }
        buffer_clear(&word);
        char *copy = NULL;
        if (!take_word(&at, text_end(text), &word))
            status = report_at(origin, ENTAIL_VALIDATION, "a quote is not closed");
        else if (word.failed || (copy = expand_home(arena, buffer_bytes(&word))) == NULL ||
                 !ARENA_PUSH(arena, *out, copy))
            status = report_no_memory();
        else if (strcmp(copy, "-") == 0 &&
                 (out->count < 2 || strcmp(out->items[out->count - 2], "--null") != 0))
            status = report_at(origin, ENTAIL_VALIDATION, "standard input is the shell's own: name a file");
    }
    buffer_free(&word);
    return status;
}

static Status status_of_exit_code(int exit_code) {
    switch (exit_code) {
    case EXIT_SUCCESS: return ENTAIL_OK;
    case EXIT_UNREACHABLE: return ENTAIL_UNREACHABLE;
    case EXIT_OUTCOME_UNKNOWN: return ENTAIL_OUTCOME_UNKNOWN;
    case EXIT_INTERRUPTED: return ENTAIL_CANCELLED;
    default: return ENTAIL_VALIDATION;
    }
}

Status shell_import(Shell *shell, Bytes arguments, Origin origin) {
    if (shell->in_block) {
        shell->block_failed = true;
        return report_at(origin, ENTAIL_VALIDATION,
                         ".import is a transaction of its own, and cannot join this one");
    }
    Arena arena = arena_make(cli_memory());
    Words words = {0};
    char name[] = "import", quiet[] = "--quiet";
    bool begun = ARENA_PUSH(&arena, words, name);
    Status status = begun ? split_words(&arena, arguments, origin, &words) : report_no_memory();
    /* Its summary would stand among the rows. */
    bool is_quiet = shell->quiet || shell->format != FORMAT_TABLE;
    if (status == ENTAIL_OK &&
        !((!is_quiet || ARENA_PUSH(&arena, words, quiet)) && ARENA_PUSH(&arena, words, NULL)))
        status = report_no_memory();
    if (status == ENTAIL_OK) {
        link_lend(shell->link);
        status = status_of_exit_code(cli_import((int)words.count - 1, words.items));
        link_take_back(shell->link);
        watches_catch_up(shell);
    }
    arena_free(&arena);
    return status == ENTAIL_OK ? shell_flush(shell) : status;
}
