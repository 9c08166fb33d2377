/* The verbs of `entail pack`. Each is run as a subcommand is, with argv[0] such as "pack build". */
#pragma once

#include "cli/link.h"
#include "pack/pack.h"

int pack_search_verb(int argc, char **argv);
int pack_build_verb(int argc, char **argv);
int pack_test_verb(int argc, char **argv);

/* Reads and checks a folder or an archive. */
MUST_USE Status pack_open_path(Pack *pack, const char *path, Error *err);
/* Whether the argument is a path, and not a pack's name. */
bool pack_is_path(const char *argument);
/* It prints only the warnings. */
MUST_USE Status pack_install_on(CliLink *link, const char *argument, Error *err);
