/* Exact decimal numbers of up to 38 digits, with the scales that Postgres's numeric gives its results.
 *
 * A result whose places do not all fit is rounded, half away from zero. Where a function returns a bool, it
 * is false if even the whole part does not fit.
 *
 * Threads     Any. Nothing here allocates. */
#pragma once

#include <stdint.h>

#include "base/bytes.h"

__extension__ typedef __int128 Wide;

enum { DECIMAL_DIGITS_MAX = 38, DECIMAL_TEXT_BYTES_MAX = DECIMAL_DIGITS_MAX + sizeof "-0." };

/* coefficient / 10^scale. The coefficient has at most DECIMAL_DIGITS_MAX digits, and the scale is no greater.
 */
typedef struct {
    Wide coefficient;
    uint32_t scale;
} Decimal;

typedef enum { ROUND_NEAREST, ROUND_DOWN, ROUND_UP, ROUND_TOWARD_ZERO } Rounding;

enum { NARROW_DIGITS = 18 }; /* So many always fit in 64 bits. */
extern const int64_t POWERS_OF_TEN[NARROW_DIGITS + 1];

/* 10^n, up to DECIMAL_DIGITS_MAX. */
static inline Wide decimal_power(uint32_t n) {
    Wide power = 1;
    for (; n > NARROW_DIGITS; n -= NARROW_DIGITS) power *= POWERS_OF_TEN[NARROW_DIGITS];
    return power * POWERS_OF_TEN[n];
}

bool decimal_is_valid(Decimal decimal);
/* Without the zeros at the end of its places. */
Decimal decimal_trim(Decimal decimal);

/* A sign, digits with perhaps a point, and perhaps an exponent. False for any other text, and if a digit
 * other than a last zero would be lost. */
bool decimal_parse(Bytes text, Decimal *out);
/* With all its places and no exponent. `out` has room for DECIMAL_TEXT_BYTES_MAX bytes. No zero is added. */
size_t decimal_format(Decimal decimal, char *out);

/* A float counts as the digits that it is shown with, so 0.1 is one tenth. */
bool decimal_of_float(double real, Decimal *out);
/* Correctly rounded. */
double decimal_to_float(Decimal decimal);

int decimal_compare(Decimal a, Decimal b);
/* `real` is not NaN. This agrees with the exact order of ints and floats. */
int decimal_compare_float(Decimal a, double real);

bool decimal_add(Decimal a, Decimal b, Decimal *out);
bool decimal_multiply(Decimal a, Decimal b, Decimal *out);
/* In these three, `b` is not zero. */
bool decimal_divide(Decimal a, Decimal b, Decimal *out);
bool decimal_divide_to(Decimal a, Decimal b, uint32_t scale, Rounding rounding, Decimal *out);
Decimal decimal_remainder(Decimal a, Decimal b);

/* A running sum of the terms of one scale. Halves of coefficients leave room for 2^63 terms. */
enum { DECIMAL_HALF_DIGITS = DECIMAL_DIGITS_MAX / 2 };
typedef struct {
    Wide count, high, low;
} DecimalTotal;

void decimal_total_add(DecimalTotal *total, Wide coefficient, int64_t times);
/* `totals` has one for each scale. The sum has the greatest scale of any term. */
bool decimal_sum(const DecimalTotal *totals, Decimal *out);
