/* The types that variables and terms may have, given those of the columns that a statement reads. */
#pragma once

#include "lang/ast.h"

/* Flags beside the bits of a TypeSet. TYPES_ALL with neither is what nobody knows anything about. */
enum {
    /* A schema, a literal or a function says that floats occur. Such values match ints by value. */
    TYPES_KNOWN_FLOAT = 2 * (TYPES_BITS + 1),
    /* Declared with '?', or copied from such a column. */
    TYPES_NULLABLE = 2 * TYPES_KNOWN_FLOAT,
};

/* For each literal of a body, the types of its relation's columns, or NULL if none are known. */
typedef const TypeSet *const *AtomTypes;

static inline TypeSet atom_column_types(AtomTypes atoms, uint32_t literal, uint32_t column) {
    return atoms[literal] != NULL ? atoms[literal][column] : TYPES_ALL;
}

static inline bool types_have_decimal(TypeSet types) { return (types & TYPES_DECIMAL) != 0; }

/* Whether a number on one side is to match an equal one of another type or scale on the other. */
static inline bool types_match_by_value(TypeSet a, TypeSet b) {
    return types_have_decimal(a | b) || ((a & TYPES_KNOWN_FLOAT) != 0 && (b & TYPES_INT) != 0) ||
           ((b & TYPES_KNOWN_FLOAT) != 0 && (a & TYPES_INT) != 0);
}

TypeSet column_types(const Column *column);
/* Gives a number the type of a `float` or `decimal` column, where it can have that. */
Datum column_convert(ColumnType type, Datum value);
/* Fills in an entry for each of the statement's variables. Wider columns never give narrower variables, so a
 * recursion's types can be found by iterating. */
void infer_variables(const Statement *statement, AtomTypes atoms, TypeSet *variables);
/* Whether a variable has its value from this column of a positive atom, or is identical to it; if not, the
 * two match by value. Where an int meets an equal float, the variable has the int. Of columns that are known
 * to hold both, the first gives it. So does the first that holds decimals. */
bool column_gives_value(const Statement *statement, AtomTypes atoms, const TypeSet *variables,
                        uint32_t literal, uint32_t column);
/* Whether some atom has a decimal column, or some term makes a decimal. */
bool statement_meets_decimals(const Statement *statement, AtomTypes atoms);
/* Ints that may overflow into floats count as ints. For a ranking, ask for each of its operands. */
TypeSet term_types(const Term *term, const TypeSet *variables);
/* "an int", "a number", "a string", ... Null is named only if there is nothing else. */
const char *types_name(TypeSet types);
