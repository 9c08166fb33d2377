/* Decimal digits to numbers, whatever the locale. The caller has checked the form of the text. */
#pragma once

#include <stdint.h>

#include "base/buffer.h"

/* Digits, perhaps with a point among them and an exponent after them, and no sign. Correctly rounded. */
double read_float(Bytes text);
/* Digits alone. False if the number does not fit. */
bool read_int(Bytes text, bool negative, int64_t *out);

enum { DURATION_DAYS_MAX = 365000 };
/* A whole number and then ms, s, m, h or d. False for any other text, and past that many days. */
bool read_duration(Bytes text, uint64_t *out_ms);
/* The same form, in the largest unit that divides it. */
void print_duration(Buffer *out, uint64_t ms);
