/* What the subcommands say, and how they exit. */
#include <stdio.h>
#include <stdlib.h>

#include "cli/cli.h"
#include "cli/terminal.h"

Memory *cli_memory(void) {
    static Memory memory;
    if (memory.env == NULL) memory_init(&memory, env_posix(), 0);
    return &memory;
}

static void say(const char *prefix, const char *message) {
    (void)fflush(stdout);
    (void)fputs(prefix, stderr);
    terminal_print(stderr, bytes_of(message));
    (void)fputc('\n', stderr);
}

void cli_note(const char *format, ...) {
    Error text = {0};
    ERROR_FORMAT(&text, format);
    say("", text.message);
}

void cli_say(const char *format, ...) {
    Error text = {0};
    ERROR_FORMAT(&text, format);
    terminal_print(stdout, bytes_of(text.message));
    (void)putchar('\n');
}

int cli_usage_error(const char *subcommand, const char *format, ...) {
    Error text = {0};
    ERROR_FORMAT(&text, format);
    say("entail: ", text.message);
    cli_note("Try 'entail %s%s--help'.", subcommand != NULL ? subcommand : "", subcommand != NULL ? " " : "");
    return EXIT_USAGE;
}

int cli_exit_code(Status status) {
    if (status == ENTAIL_OK) return EXIT_SUCCESS;
    if (status == ENTAIL_UNREACHABLE) return EXIT_UNREACHABLE;
    if (status == ENTAIL_OUTCOME_UNKNOWN) return EXIT_OUTCOME_UNKNOWN;
    return status == ENTAIL_CANCELLED ? EXIT_INTERRUPTED : EXIT_FAILURE;
}

int cli_finish(Status status, const Error *err) {
    if (status != ENTAIL_OK) say("entail: ", error_message(err, status));
    return cli_exit_code(status);
}
