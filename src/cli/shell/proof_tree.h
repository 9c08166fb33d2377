/* Draws one of a reply's `proof_trees` (docs/proofs.md). */
#pragma once

#include <stdio.h>

#include "text/json.h"

/* Prints nothing for a tree of why a row is missing. */
MUST_USE Status proof_tree_print(FILE *out, const Json *tree);

/* Appends a JSON array as ("bolt", 3), safe for a terminal. */
void print_tuple(Buffer *out, const Json *row);
