#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "cli/cli.h"

static const Subcommand SUBCOMMANDS[] = {
    {"serve", "Run the server", cli_serve},
    {"shell", "Type statements at a prompt", cli_shell},
    {"run", "Run files of statements", cli_run},
    {"apply", "Make a graph's schemas and rules those of files", cli_apply},
    {"test", "Check files of rules against expected answers", cli_test},
    {"query", "Send one program, and write its answer", cli_query},
    {"watch", "Write a query's changes as they come", cli_watch},
    {"import", "Load a CSV, TSV or JSON file into a relation", cli_import},
    {"export", "Write a query's answer as CSV, TSV or JSON", cli_export},
    {"dump", "Write a graph as IQL", cli_dump},
    {"pack", "Search, install, build or test packs of rules", cli_pack},
    {"check", "Verify a data directory", cli_check},
    {"backup", "Create, verify or restore a backup", cli_backup},
};

static int run(int argc, char **argv) {
    if (argc < 2 || (strcmp(argv[1], "--version") != 0 && strcmp(argv[1], "-V") != 0))
        return cli_dispatch(argc, argv, "", "Entail, a live rules engine.", SUBCOMMANDS,
                            COUNT_OF(SUBCOMMANDS));
    puts("entail " ENTAIL_VERSION);
    return EXIT_SUCCESS;
}

int main(int argc, char **argv) {
    Arena arena FREED_BY(arena_free) = arena_make(cli_memory());
    char **arguments = cli_hide_arguments(&arena, argc, argv);
    return arguments != NULL ? run(argc, arguments) : cli_finish(ENTAIL_NO_MEMORY, NULL);
}
