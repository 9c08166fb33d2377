/* The types that a term may have, given those of its variables. */
#pragma once

#include "lang/ast.h"

/* A `float` column counts as floats, though outside a strict graph it may hold ints. */
TypeSet column_types(const Column *column);
/* `variables` has an entry for each of the statement's. */
TypeSet term_types(const Term *term, const TypeSet *variables);
/* "an int", "a number", "a string", ... Null is named only if there is nothing else. */
const char *types_name(TypeSet types);
