/* Statistics of one column of a file: how many of its cells are numbers, dates, bools or other text, and in
 * which notations. They are collected over the whole file before the column's type is final, so that the last
 * row counts as much as the first. */
#pragma once

#include "tabular/cell_text.h"
#include "tabular/options.h"
#include "tabular/record.h"
#include "text/json.h"

/* The number of cells of one kind, with the first of them as an example for messages. */
typedef struct {
    uint64_t count, line;
    Quoted cell;
} Tally;

/* What the numbers would be with one choice of decimal mark. */
typedef struct {
    Tally rejected; /* These are numbers only with the other mark. */
    bool fractional;
} DecimalStats;

/* What follows a point. */
typedef struct {
    int digits, length;
} Fraction;

/* For decimals that share a whole part: the shortest fraction, and the longest that ends in 0. */
typedef struct {
    int64_t whole;
    Fraction shortest, padded;
} Fractions;

/* Start it zeroed. */
typedef struct {
    uint64_t filled; /* All cells but the empty, the missing, and those that --null names. */
    uint64_t empty_strings;
    Tally missing;        /* Such as N/A. */
    Tally texts;          /* Cells of none of the other kinds. */
    uint64_t json_values; /* Numbers, bools and vectors that JSON itself has typed. */

    Tally numbers, codes, phones;
    Tally errors;            /* Texts such as #DIV/0!, which a program writes when a calculation fails. */
    Tally shortened;         /* Numbers that have lost digits, or would as floats. */
    uint64_t quoted_numbers; /* Numbers that the file marks as strings. */
    Tally ambiguous;         /* The value depends on the decimal mark, as for 1,234. */
    DecimalStats point, comma;
    Fractions fractions[128]; /* A cache, by the whole part. */
    Tally versions;           /* Such as 3.10 beside 3.1 or 3.9, which are not what they seem as floats. */
    char other_version[32];   /* The number that the first of them conflicts with. */
    const char *unit;
    Tally other_units, bare_numbers;
    int64_t greatest; /* Of the whole parts. */

    Tally dates, local_times;
    Tally unordered;       /* Dates that are different days in different orders. */
    Tally not_in[3];       /* Dates that cannot be in the order 1 << i. */
    bool has_dashed_dates; /* Among the dates whose order is ambiguous. */

    Tally bools[2], short_bools; /* False and true; and of those, yes, no, t and f. */
    Tally vectors, rounded_vectors;
    size_t dimension; /* SIZE_MAX if they differ. */
} ColumnStats;

void column_stats_add(ColumnStats *stats, Cell *cell, uint64_t line, const FileOptions *options);

/* Whether it is empty, or --null names it. */
static inline bool cell_is_null(const Cell *cell, const FileOptions *options) {
    for (size_t i = 0; i < options->nulls.count; i++)
        if (bytes_equal(trimmed(cell->text), bytes_of(options->nulls.items[i]))) return true;
    return cell->kind == CELL_EMPTY;
}

/* 1 for true, yes or t, 0 for false, no or f; otherwise -1. */
int parse_bool(Bytes text, bool *is_short);
/* Whether it is a JSON array of numbers that could be a vector. `*is_exact` is whether 32 bits hold each. */
bool vector_scan(Bytes text, size_t *dimension, bool *is_exact);
/* Takes "[1" or ", 2" off the front of a vector's text. After the last number, "]" is left. */
bool vector_next(Bytes *rest, JsonNumber *out);
