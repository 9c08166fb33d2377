/* Decimal digits to numbers, whatever the locale. The caller has checked the form of the text. */
#pragma once

#include <stdint.h>

#include "base/bytes.h"

/* Digits, perhaps with a point among them and an exponent after them, and no sign. Correctly rounded. */
double read_float(Bytes text);
/* Digits alone. False if the number does not fit. */
bool read_int(Bytes text, bool negative, int64_t *out);
