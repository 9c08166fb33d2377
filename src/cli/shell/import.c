/* .import: the subcommand of that name, run on the shell's own connection. */
#include <stdlib.h>

#include "base/scan.h"
#include "cli/shell/shell.h"
#include "cli/shell/watches.h"

typedef LIST(char *) Words;

/* Quotes of either kind keep blanks in a word. */
static Status split_words(Arena *arena, Bytes text, Origin origin, Words *out) {
    static const char BLANKS[] = " \t\f\v\r\n";
    char *word = arena_text(arena, text);
    if (word == NULL) return report_no_memory();
    while ((text = trim_bytes(text, BLANKS)).length > 0) {
        size_t length = 0;
        char quote = '\0';
        while (text.length > 0 && (quote != '\0' || !take_one_of(&text, BLANKS))) {
            char byte = take_bytes(&text, 1).data[0];
            if (quote == '\0' ? byte == '"' || byte == '\'' : byte == quote)
                quote = quote == '\0' ? byte : '\0';
            else
                word[length++] = byte;
        }
        if (quote != '\0') return report_at(origin, ENTAIL_VALIDATION, "a quote is not closed");
        char *copy = expand_home(arena, (Bytes){word, length});
        if (copy == NULL || !ARENA_PUSH(arena, *out, copy)) return report_no_memory();
        if (strcmp(copy, "-") == 0 && (out->count < 2 || strcmp(out->items[out->count - 2], "--null") != 0))
            return report_at(origin, ENTAIL_VALIDATION, "standard input is the shell's own: name a file");
    }
    return ENTAIL_OK;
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
    Arena arena FREED_BY(arena_free) = arena_make(cli_memory());
    Words words = {0};
    char name[] = "import", quiet[] = "--quiet";
    if (!ARENA_PUSH(&arena, words, name)) return report_no_memory();
    TRY(split_words(&arena, arguments, origin, &words));
    /* Its summary would be mixed with the rows. */
    bool is_quiet = shell->quiet || shell->format != FORMAT_TABLE;
    if ((is_quiet && !ARENA_PUSH(&arena, words, quiet)) || !ARENA_PUSH(&arena, words, NULL))
        return report_no_memory();
    Status status = status_of_exit_code(cli_import_on(shell->link, (int)words.count - 1, words.items));
    link_drain(shell->link);
    watches_catch_up(shell);
    return status == ENTAIL_OK ? shell_flush(shell) : status;
}
