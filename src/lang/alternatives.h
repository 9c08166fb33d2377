/* Spells a body out as its alternatives: plain bodies, whose solutions together are its own.
 *
 *   (a or b)          one alternative has a, and another b
 *   optional r(K, V)  one has r(K, V), and another has !r(K, _), V = null
 *   (A, B) > (C, D)   one has A > C, and another has A = C, B > D
 *
 * Alternatives number their variables as the statement does, and have no name for those that they lack. Only
 * `or` can make two of them give the same solution. */
#pragma once

#include "lang/ast.h"

bool body_has_or(const Statement *statement);
/* Whether the alternative is one in which an optional atom has no match. The types of the one in which it has
 * allow for that. */
bool alternative_lacks_match(const Statement *alternative);
/* Gives the statement its alternatives, if it has any, with no literal yet marked as binding. With more than
 * ALTERNATIVES_MAX, it gives ENTAIL_VALIDATION. */
MUST_USE Status alternatives_make(Arena *arena, Statement *statement, Statement **out);
