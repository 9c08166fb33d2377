/* The stored relations that a case reads, at any size. A row depends only on the seed, its number and the
 * size, so that two sizes have the same skew and a write means the same at both. */
#pragma once

#include "case.h"

/* The wall clock of every run. */
#define NOW_MS INT64_C(1800000000000)

typedef struct {
    const char *relation; /* One address for all writes to it. */
    const char *apply, *undo;
    bool is_bulk; /* It changes a share of the relation, and so more rows at a larger size. */
} Write;

typedef struct {
    const char *facts; /* One program. */
    const char *skews; /* In words. */
    uint64_t rows;
    ARRAY(Write) writes; /* As many at each size. */
} Data;

/* `size` is the number of rows in the largest relations. */
Data data_make(const Case *drawn, unsigned size);
