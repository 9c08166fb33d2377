/* What the cells of one column of a file could be. A whole file is surveyed before any cell is given a type,
 * so that its last row counts as much as its first. */
#pragma once

#include "tabular/options.h"
#include "tabular/record.h"
#include "tabular/words.h"

/* How many cells are of some kind, and the first of them. */
typedef struct {
    uint64_t count, line;
    Quoted cell;
} Sighting;

/* The numbers, if the decimal mark is a certain one. */
typedef struct {
    Sighting misfits; /* Numbers only with the other mark. */
    bool fractional;
} Reading;

/* Of the decimals with one whole part: the fraction with the fewest digits, and the longest that ends in 0.
 */
typedef struct {
    int64_t whole;
    char shortest[8], padded[8];
} Fractions;

/* Start it zeroed. */
typedef struct {
    uint64_t filled; /* All cells but the empty, the missing, and those that --null names. */
    uint64_t empty_strings;
    Sighting missing;     /* Such as N/A. */
    Sighting texts;       /* Nothing else. */
    uint64_t json_values; /* Numbers, bools and vectors that JSON itself has typed. */

    Sighting numbers, codes, phones;
    Sighting errors;    /* Of the texts, what a program writes for a number that it could not work out. */
    Sighting shortened; /* Numbers that have lost digits, or would as floats. */
    uint64_t quoted_numbers; /* Of those, the ones that the file marks as strings. */
    Sighting two_ways;       /* Another number with each mark, as 1,234 is. */
    Reading point, comma;
    Fractions fractions[128]; /* A cache, by the whole part. */
    Sighting versions;        /* Such as 3.10 beside 3.1 or 3.9, which are not what they seem as floats. */
    char other_version[32];   /* What the first of them stands beside. */
    const char *unit;
    Sighting other_units, bare_numbers;
    int64_t greatest; /* Of the whole parts. */

    Sighting dates, local_times;
    Sighting unordered;    /* Dates that are different days in different orders. */
    Sighting not_in[3];    /* Dates that cannot be in the order 1 << i. */
    bool has_dashed_dates; /* Of those whose order is not plain. */

    Sighting truths[2], answers; /* False and true; and of those, yes, no, t and f. */
    Sighting vectors, rounded_vectors;
    size_t dimension; /* SIZE_MAX if they differ. */
} Survey;

void survey_add(Survey *survey, const Cell *cell, uint64_t line, const FileOptions *options);

/* Whether it is empty, or --null names it. */
static inline bool cell_is_null(const Cell *cell, const FileOptions *options) {
    for (size_t i = 0; i < options->nulls.count; i++)
        if (bytes_equal(trimmed(cell->text), bytes_of(options->nulls.items[i]))) return true;
    return cell->kind == CELL_EMPTY;
}

/* 1 for true, yes or t, 0 for false, no or f; otherwise -1. */
int truth_of(Bytes text, bool *is_answer);
/* Whether it is a JSON array of numbers that could be a vector. `*is_exact` is whether 32 bits hold each. */
bool vector_scan(Bytes text, size_t *dimension, bool *is_exact);
