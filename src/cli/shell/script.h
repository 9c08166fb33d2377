/* Files of statements, and what is typed at the prompt: reading, checking and running them. Each function
 * reports its own failure. */
#pragma once

#include "cli/shell/shell.h"

typedef struct {
    const char *name; /* NULL for what was typed. It lasts as long as the shell. */
    Buffer text;
    bool is_trial; /* It ends in a .whatif that has no .begin, and so is one program. */
    bool loads;    /* It has a .load. */
} Script;

/* The path "-" is standard input. Free the text whatever happens. */
MUST_USE Status script_read(Shell *shell, const char *path, Origin from, Script *out);
/* Finds what would stop the script half-way, before any of it runs. With `syntax` false, only what would make
 * it commit more than it means to. */
MUST_USE Status script_check(Shell *shell, Script *script, bool syntax);
/* Refuses a dump if the graph has one of its relations. script_run does this itself. */
MUST_USE Status script_check_target(Shell *shell, const Script *script);
/* The script has been checked. Returns the first failure. */
MUST_USE Status script_run(Shell *shell, const Script *script);
/* Whether the next script should run after that outcome. */
bool script_goes_on(const Shell *shell, Status status);
/* Reads, checks and runs a script, for .load. */
MUST_USE Status script_load(Shell *shell, const char *path, Origin from);
