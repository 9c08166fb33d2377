/* The one form of an error about a place in a statement:
 *
 *   Equality is written '=', not '==' (line 1, column 10)
 *   ?n(X), X == 1
 *            ^
 */
#pragma once

#include "lang/ast.h"

/* Uses only the statement's place and source. NULL when memory runs out. */
MUST_USE const char *message_at(Arena *arena, const Statement *statement, Place place, const char *cause);
