/* The model's values: identity, order and the tests of language.md, section 4.
 *
 * Invariants  Two cells are identical exactly when their bytes are: strings, vectors and decimals are kept
 * once each, for the life of the process, and there is one zero and no NaN. Threads     One. */
#pragma once

#include "lang/ast.h"
#include "model/exact.h"

typedef struct {
    uint64_t type; /* A ValueType, in a whole word so that there is no padding. */
    union {
        int64_t integer; /* Also a bool. */
        double real;
        const Bytes *content;
    };
} Cell;

static inline Cell cell_null(void) { return (Cell){.type = TYPE_NULL}; }
static inline Cell cell_bool(bool truth) { return (Cell){.type = TYPE_BOOL, .integer = truth}; }
static inline Cell cell_int(int64_t integer) { return (Cell){.type = TYPE_INT, .integer = integer}; }
/* Null in place of NaN. */
Cell cell_float(double real);
Cell cell_decimal(Decimal decimal);
Cell cell_of(Datum datum);
/* A constant that meets a decimal: a number counts by its written digits. */
Cell cell_of_digits(Datum datum);

static inline bool cell_is_number(Cell cell) {
    return cell.type == TYPE_INT || cell.type == TYPE_FLOAT || cell.type == TYPE_DECIMAL;
}
static inline bool cell_is_true(Cell cell) { return cell.type == TYPE_BOOL && cell.integer != 0; }
static inline bool cell_identical(Cell a, Cell b) { return a.type == b.type && a.integer == b.integer; }
/* 0 for what is no number. */
double cell_as_num(Cell cell);
/* False if it is no number that a decimal can hold. */
bool cell_to_exact(Cell cell, Decimal *out);
/* These two leave alone what they do not apply to. */
Cell cell_as_decimal(Cell cell);
Cell cell_trimmed(Cell cell);
/* Identical, but for the scale of a decimal. */
static inline bool cell_same(Cell a, Cell b) { return cell_identical(cell_trimmed(a), cell_trimmed(b)); }
/* As that column of the schema stores it. `schema` may be NULL. */
Cell cell_in_column(const Statement *schema, uint32_t column, Cell cell);
/* Value order. */
int cell_order(Cell a, Cell b);
/* As a sort has it, where the scales of a decimal tie. */
static inline int cell_sort_order(Cell a, Cell b) { return cell_same(a, b) ? 0 : cell_order(a, b); }

/* What `=` means depends on what is written on its two sides. */
typedef enum { BETWEEN_VARIABLES, WITH_LITERAL, WITH_ARITHMETIC } EqualityMode;

bool cell_test(Cell a, Comparison comparison, Cell b, EqualityMode mode);

/* As a client sees it, where the infinities are null, and a decimal may look like an int or a float. */
Cell cell_on_wire(Cell cell);
void cell_print(Text *out, Cell cell);
