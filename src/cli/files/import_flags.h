/* The command line of `entail import`. */
#pragma once

#include "cli/link.h"
#include "tabular/options.h"

typedef struct {
    const char *relation, *path;
    const char *key; /* Columns with commas between them, or NULL. */
    bool replace, dry_run, quiet;
    FileOptions file;
    Flag link[LINK_FLAG_COUNT];
} ImportRequest;

/* As cli_parse. The lists of the options live in the arena. */
bool import_parse(int argc, char **argv, Arena *arena, ImportRequest *out, int *exit_code);
/* For the options' `note`. */
void note_nothing(const char *format, ...) PRINTF_LIKE(1, 2);
