/* What is known of the values of a statement's variables and terms before any row is read. The signatures of
 * functions are the parser's. */
#pragma once

#include "model/cell.h"

/* A bit for each ValueType that may occur, and two marks. */
typedef unsigned Types;

enum {
    MAY_NULL = 1 << TYPE_NULL,
    MAY_INT = 1 << TYPE_INT,
    MAY_FLOAT = 1 << TYPE_FLOAT,
    MAY_DECIMAL = 1 << TYPE_DECIMAL,
    MAY_STRING = 1 << TYPE_STRING,
    MAY_NUMBER = MAY_INT | MAY_FLOAT,
    MAY_NUMERIC = MAY_NUMBER | MAY_DECIMAL,
    MAY_ANY = TYPES_ALL, /* What nothing is known of is no decimal. */
    ALL_TYPES = MAY_ANY | MAY_DECIMAL,
    SAID_FLOAT = 1 << 16,    /* A schema, a literal or an operation says that floats occur. */
    SAID_NULLABLE = 1 << 17, /* A schema says so with a `?`. */
    FLOATS = MAY_FLOAT | SAID_FLOAT,
    NULLS = MAY_NULL | SAID_NULLABLE,
};

typedef struct {
    const Types **atoms; /* For each literal, the columns of its relation; NULL if nothing is known. */
    Types *variables;
} Typing;

static inline Types typing_column(const Typing *typing, size_t literal, uint32_t column) {
    return typing->atoms[literal] != NULL ? typing->atoms[literal][column] : MAY_ANY;
}

/* Whether an int on one side matches an equal float on the other. A decimal matches any equal number. */
static inline bool meet_by_value(Types a, Types b) {
    return ((a | b) & MAY_DECIMAL) || ((a & SAID_FLOAT) && (b & MAY_INT)) ||
           ((b & SAID_FLOAT) && (a & MAY_INT));
}

static inline bool is_the_variable(const Term *term, uint32_t variable) {
    return term->kind == TERM_VARIABLE && term->variable == variable;
}

/* The mode of an `=` between a term and a column that has those types, and between two terms. */
EqualityMode mode_against(const Term *term, Types column, const Types *variables);
EqualityMode mode_between(const Term *left, const Term *right, const Types *variables);

static inline bool has_decimals(const Types *columns, uint32_t count) {
    for (uint32_t i = 0; columns != NULL && i < count; i++)
        if (columns[i] & MAY_DECIMAL) return true;
    return false;
}

Types types_of_column(const Column *column);
Types types_of_term(const Term *term, const Types *variables);
/* Of the statement of a branch. It keeps `atoms`. */
Typing typing_of(Region *region, const Statement *statement, const Types **atoms);
/* What fills a column of a rule: a term of its head, or a variable that a ranking lists. */
const Term *head_column(const Statement *rule, uint32_t column);
