/* Numbers as people write them: 1,234.50 and 1.234,50, with currency signs, percent signs and brackets. */
#pragma once

#include <stdint.h>

#include "base/bytes.h"

enum { NUMBER_DIGITS_MAX = 400 };

/* digits * 10^exponent, exactly. */
typedef struct {
    bool negative;
    bool fractional; /* Written with a decimal mark, an exponent or a percent sign. */
    bool marked;     /* It has a point or a comma. */
    bool is_code;    /* More likely a label than an amount: 007, +4930123456, 12E3, or too long for an int. */
    bool like_phone; /* Whole, and in groups that spaces or several points divide. */
    bool is_rounded; /* A long number as a spreadsheet shortens it: 1.23457E+15. */
    const char *unit; /* A currency sign, "%" or NULL. Equal units have one address. */
    int exponent;
    size_t count;
    char digits[NUMBER_DIGITS_MAX + 16];
} Number;

/* `decimal` is '.' or ','; the other may then group thousands. `text` is trimmed. */
bool number_scan(Bytes text, char decimal, Number *out);
/* The number times 10^shift, if that is whole and fits. */
bool number_to_int(const Number *number, int shift, int64_t *out);
/* The nearest, or an infinity. */
double number_to_float(Number *number);

/* The fast path for the most common cell: a sign and up to 18 digits with no zero in front. */
static inline bool scan_plain_int(Bytes text, int64_t *out) {
    size_t at = text.length > 0 && text.data[0] == '-';
    if (at == text.length || text.length > 18 || (text.data[at] == '0' && text.length > 1)) return false;
    int64_t value = 0;
    for (; at < text.length; at++) {
        unsigned digit = (unsigned)(text.data[at] - '0');
        if (digit > 9) return false;
        value = value * 10 + digit;
    }
    *out = text.data[0] == '-' ? -value : value;
    return true;
}

/* The same for such an int, a point, and a number of digits that cannot be a group of thousands. It is valid
 * JSON, and neither a negative zero nor too large for the protocol. */
static inline bool scan_plain_decimal(Bytes text, int64_t *whole) {
    size_t point = text.length;
    if (point == 0 || text.data[0] > '9') return false; /* A word, as in most other cells. */
    while (point > 0 && text.data[point - 1] >= '0' && text.data[point - 1] <= '9') point--;
    size_t decimals = text.length - point;
    return point > 1 && text.data[point - 1] == '.' && decimals > 0 && decimals != 3 && decimals <= 18 &&
           scan_plain_int((Bytes){text.data, point - 1}, whole);
}
