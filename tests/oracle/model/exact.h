/* Decimals, by 128-bit integers. Of value/decimal.h it uses only the struct. A function that returns a bool
 * is false if it cannot hold the number, or a step on the way to it. */
#pragma once

#include "lang/function.h"
#include "model/region.h"

bool exact_of_text(const char *text, Decimal *out);
/* By the digits that it is shown with. From 2^53 on, by the whole number that it is. */
bool exact_of_float(double real, Decimal *out);
const char *exact_text(Decimal number, char out[static DECIMAL_TEXT_BYTES_MAX]);
Decimal exact_trimmed(Decimal number);
int exact_order(Decimal a, Decimal b);

/* A divisor is not zero. */
bool exact_arithmetic(Arithmetic operation, Decimal a, Decimal b, Decimal *out);
/* To so many places, rounded as that function rounds: floor, ceil, round or to_int. */
bool exact_quotient(Decimal a, Decimal b, uint32_t places, Function rounding, Decimal *out);
