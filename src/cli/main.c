#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "cli/cli.h"

static const Subcommand SUBCOMMANDS[] = {
    {"serve", "Run the server", cli_serve},
    {"shell", "Type statements at a prompt", cli_shell},
    {"run", "Run files of statements", cli_run},
    {"query", "Send one program, and write its answer", cli_query},
    {"watch", "Write a query's changes as they come", cli_watch},
    {"import", "Load a CSV, TSV or JSON file into a relation", cli_import},
    {"export", "Write a query's answer as CSV, TSV or JSON", cli_export},
    {"dump", "Write a graph as IQL", cli_dump},
    {"pack", "Search, install, build or test packs of rules", cli_pack},
    {"check", "Verify a data directory", cli_check},
    {"backup", "Create, verify or restore a backup", cli_backup},
};

static void print_help(FILE *out) {
    (void)fputs("Entail, a live rules engine.\n\nUsage: entail <command> [flags]\n\nCommands:\n", out);
    for (size_t i = 0; i < COUNT_OF(SUBCOMMANDS); i++)
        (void)fprintf(out, "  %-15s%s\n", SUBCOMMANDS[i].name, SUBCOMMANDS[i].summary);
    (void)fputs("\nFlags:\n"
                "  -h, --help     Show this help; after a command, show that command's\n"
                "  -V, --version  Show the version\n",
                out);
}

static int run(int argc, char **argv) {
    if (argc < 2) {
        print_help(stderr);
        return EXIT_USAGE;
    }
    const char *word = argv[1];
    if (strcmp(word, "--help") == 0 || strcmp(word, "-h") == 0 || strcmp(word, "help") == 0) {
        print_help(stdout);
        return EXIT_SUCCESS;
    }
    if (strcmp(word, "--version") == 0 || strcmp(word, "-V") == 0) {
        puts("entail " ENTAIL_VERSION);
        return EXIT_SUCCESS;
    }
    for (size_t i = 0; i < COUNT_OF(SUBCOMMANDS); i++)
        if (strcmp(word, SUBCOMMANDS[i].name) == 0) return SUBCOMMANDS[i].run(argc - 1, argv + 1);
    if (word[0] == '-')
        return cli_usage_error(NULL, "a command comes before '%s', as in: entail serve", word);
    return cli_usage_error(NULL, "unknown command '%s'", word);
}

int main(int argc, char **argv) {
    Arena arena = arena_make(cli_memory());
    char **arguments = cli_hide_arguments(&arena, argc, argv);
    int exit_code = arguments != NULL ? run(argc, arguments) : cli_fail(ENTAIL_NO_MEMORY, NULL);
    arena_free(&arena);
    return exit_code;
}
