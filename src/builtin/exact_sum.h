/* Sums of floats with no rounding on the way, so that neither the order of the terms nor taking one out
 * again changes a bit of the result.
 *
 * A finite double is split into a bucket, by its exponent, and a whole amount. Amounts of one bucket add as
 * 128-bit integers, with room for 2^40 terms. Whoever keeps a running sum keeps one amount per bucket. */
#pragma once

#include "value/decimal.h"

enum { EXACT_SUM_BUCKETS = 64 };

/* `real` is finite. Returns its bucket. */
uint32_t exact_sum_split(double real, Wide *amount);

/* Start it zeroed. */
typedef struct {
    Wide buckets[EXACT_SUM_BUCKETS];
    Wide integers; /* The sum of the terms that were ints. */
} ExactSum;

/* The total divided by `divisor` (at least 1), rounded once, to nearest and ties to even. A total of zero
 * gives 0.0, and one too large an infinity. */
double exact_sum_round(const ExactSum *sum, uint64_t divisor);
