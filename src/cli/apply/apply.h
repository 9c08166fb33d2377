/* Makes a graph's definitions those of some files.
 *
 * A plan is worked out from what the graph had at one revision, and commits only if no definition has changed
 * since, nor any rows that it rests on. So racing commands need no lock, and the one that loses plans again.
 */
#pragma once

#include "cli/apply/plan.h"

/* Prints the difference to stdout, unless it is to be quiet. */
MUST_USE Status apply_definitions(CliLink *link, const Definitions *files, const ApplyOptions *options);
/* The exit code for a status of this folder. */
int apply_exit_code(Status status);
