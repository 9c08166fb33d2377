/* The subcommands of `entail`, and what they share. Each is declared here, and listed in main.c. */
#pragma once

#include "base/arena.h"
#include "base/status.h"

struct CliLink;
struct Config;

/* With EXIT_SUCCESS, and EXIT_FAILURE for a request that was refused. docs/cli.md promises these numbers. */
enum { EXIT_USAGE = 2, EXIT_UNREACHABLE = 3, EXIT_OUTCOME_UNKNOWN = 4, EXIT_INTERRUPTED = 130 };

/* Given as getopt_long reads it: `--name value`, `--name=value`, `-n value`, `-nvalue`, or switches as in
 * `-qk`. */
typedef struct {
    const char *name; /* With its dashes. Several spellings are joined by ", ", as in "-f, --format". */
    const char *placeholder; /* For help, like "DIR". NULL makes it a switch. */
    const char *help;        /* One line. */
    const char *value;       /* Filled in: the last that was given, "" for a switch, or NULL. */
} Flag;

#define ENCODING_FLAG                                                                                        \
    { "--encoding", "NAME", "Of files and standard input, if it is not UTF-8 or marked", NULL }

typedef struct {
    const char *name;
    const char *summary;
    /* argv[0] is the subcommand's name. Returns the exit code. */
    int (*run)(int argc, char **argv);
} Subcommand;

typedef struct {
    const char *operands; /* For help, like "RELATION FILE". NULL if it takes none. */
    size_t least, most;   /* How many operands it takes. */
    const char *description;
    /* Called for each flag as it is read, which lets a flag be repeated. May be NULL. */
    void (*saw)(void *context, const Flag *flag);
    void *context;
} Usage;

/* Returns a copy of the arguments, and overwrites the keys, passwords and parameters in the original. NULL
 * when memory runs out. */
char **cli_hide_arguments(Arena *arena, int argc, char **argv);

/* Reads a subcommand's flags, and moves its operands to argv[1] on, with a NULL behind the last. "-" is an
 * operand, as is all behind "--". False if it should stop with `*exit_code`, after help or a usage error was
 * printed. */
bool cli_parse(int argc, char **argv, const Usage *usage, Flag *flags, size_t flag_count, int *exit_code);
/* Runs the command that argv[1] names, or prints the list of commands. `group` is what precedes their own
 * word in their names: "" or, for example, "pack ". `about` is for the help. Returns the exit code. */
int cli_dispatch(int argc, char **argv, const char *group, const char *about, const Subcommand *commands,
                 size_t count);

/* These three print a line to stderr, in which nothing can act on a terminal. */

/* Adds a pointer to the help of `subcommand` (NULL is the program's). Returns EXIT_USAGE. */
int cli_usage_error(const char *subcommand, const char *format, ...) PRINTF_LIKE(2, 3);
/* Prints the error unless `status` is ENTAIL_OK. Returns cli_exit_code(status). */
int cli_finish(Status status, const Error *err);
void cli_note(const char *format, ...) PRINTF_LIKE(1, 2);

/* The same to stdout. */
void cli_say(const char *format, ...) PRINTF_LIKE(1, 2);

/* ENTAIL_UNREACHABLE is EXIT_UNREACHABLE, and so on; the rest are EXIT_FAILURE. */
int cli_exit_code(Status status);
/* No connection could be made, or it was lost. It is the command line's own, so the library has no name for
 * it. */
#define ENTAIL_UNREACHABLE ((Status)31)

/* Loads the settings as `entail serve` does. `keys` has the setting that each flag gives, or NULL. Returns
 * EXIT_SUCCESS, or says what is wrong and returns the exit code. Call config_free in either case. */
int cli_load_config(const char *subcommand, const char *file, const Flag *flags, const char *const *keys,
                    size_t count, struct Config *out);

/* An account with no limit, for the life of the process. */
Memory *cli_memory(void);

int cli_serve(int argc, char **argv);
int cli_shell(int argc, char **argv);
int cli_run(int argc, char **argv);
int cli_apply(int argc, char **argv);
int cli_test(int argc, char **argv);
int cli_query(int argc, char **argv);
int cli_watch(int argc, char **argv);
int cli_import(int argc, char **argv);
/* The same on an open connection, for the shell's .import. With NULL, it opens one as the flags say. */
int cli_import_on(struct CliLink *link, int argc, char **argv);
int cli_export(int argc, char **argv);
int cli_dump(int argc, char **argv);
int cli_pack(int argc, char **argv);
int cli_check(int argc, char **argv);
int cli_backup(int argc, char **argv);

/* A script that starts so holds what a graph held, and is run with `.restore on`. */
#define DUMP_HEADING "// A graph, as `entail dump` wrote it."
/* A heading that goes on so promises the closing line. */
#define DUMP_PROMISE " Its last line says that it is whole."
#define DUMP_CLOSING "// The dump is whole."
