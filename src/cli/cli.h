/* The subcommands of `entail`, and what they share. To add one, declare it here and give it a line in main.c.
 */
#pragma once

#include "base/status.h"

enum { EXIT_USAGE = 2 };

/* A flag that takes a value, as `--name value` or `--name=value`. */
typedef struct {
    const char *name;        /* With its dashes. */
    const char *placeholder; /* For help, like "DIR". */
    const char *help;
    const char *value; /* Filled in; NULL if it was not given. */
} Flag;

typedef struct {
    const char *name;
    const char *summary;
    /* argv[0] is the subcommand's name. Gives the exit code. */
    int (*run)(int argc, char **argv);
} Subcommand;

/* Reads a subcommand's arguments, which are all flags. False if it should stop with `*exit_code`, after help
 * or a usage error was printed. */
bool cli_parse_flags(int argc, char **argv, const char *description, Flag *flags, size_t flag_count,
                     int *exit_code);

/* Prints to stderr, with a pointer to the help of `subcommand` (NULL is the program's). Gives EXIT_USAGE. */
int cli_usage_error(const char *subcommand, const char *format, ...) PRINTF_LIKE(2, 3);

int cli_serve(int argc, char **argv);
int cli_check(int argc, char **argv);
int cli_backup(int argc, char **argv);
