#include "model/exact.h"

#include <ctype.h>
#include <float.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

static Wide power_of_ten(uint32_t exponent) { return exponent == 0 ? 1 : 10 * power_of_ten(exponent - 1); }
static Wide size_of(Wide integer) { return integer < 0 ? -integer : integer; }
static uint32_t greater(uint32_t a, uint32_t b) { return a > b ? a : b; }

static bool fits(Decimal number) {
    return number.scale <= DECIMAL_DIGITS_MAX &&
           size_of(number.coefficient) < power_of_ten(DECIMAL_DIGITS_MAX);
}

static bool add_zeros(Wide *integer, uint32_t count) {
    return count <= DECIMAL_DIGITS_MAX && !__builtin_mul_overflow(*integer, power_of_ten(count), integer);
}

bool exact_of_text(const char *text, Decimal *out) {
    const char *at = text + (*text == '-' || *text == '+'), *point = NULL;
    Wide digits = 0;
    long places = 0;
    if (!isdigit((unsigned char)*at)) return false;
    for (; isdigit((unsigned char)*at) || (*at == '.' && point == NULL); at++) {
        if (*at == '.') {
            point = at;
            continue;
        }
        if (!add_zeros(&digits, 1) || __builtin_add_overflow(digits, *at - '0', &digits)) return false;
        places += point != NULL;
    }
    char *end = (char *)at;
    if (tolower((unsigned char)*at) == 'e') places -= strtol(at + 1, &end, 10);
    if (*end != '\0' || labs(places) > DECIMAL_DIGITS_MAX ||
        (places < 0 && !add_zeros(&digits, (uint32_t)-places)))
        return false;
    *out = (Decimal){*text == '-' ? -digits : digits, places < 0 ? 0 : (uint32_t)places};
    return fits(*out);
}

bool exact_of_float(double real, Decimal *out) {
    char text[32];
    if (fabs(real) >= 0x1p53) {
        *out = (Decimal){fabs(real) < 0x1p127 ? (Wide)real : power_of_ten(DECIMAL_DIGITS_MAX), 0};
        return fits(*out);
    }
    for (int places = 0; places < DBL_DECIMAL_DIG; places++) {
        (void)snprintf(text, sizeof text, "%.*e", places, real);
        if (strtod(text, NULL) == real) break;
    }
    if (!exact_of_text(text, out)) return false;
    if (out->scale == 0) *out = (Decimal){out->coefficient * 10, 1};
    return true;
}

const char *exact_text(Decimal number, char out[static DECIMAL_TEXT_BYTES_MAX]) {
    char *at = out + DECIMAL_TEXT_BYTES_MAX;
    *--at = '\0';
    Wide rest = size_of(number.coefficient);
    for (uint32_t place = 0; place <= number.scale || rest > 0; place++, rest /= 10) {
        if (place == number.scale && place > 0) *--at = '.';
        *--at = (char)('0' + rest % 10);
    }
    if (number.coefficient < 0) *--at = '-';
    return at;
}

Decimal exact_trimmed(Decimal number) {
    for (; number.scale > 0 && number.coefficient % 10 == 0; number.scale--) number.coefficient /= 10;
    return number;
}

int exact_order(Decimal a, Decimal b) {
    Wide x = a.coefficient / power_of_ten(a.scale), y = b.coefficient / power_of_ten(b.scale);
    if (x == y) {
        x = a.coefficient % power_of_ten(a.scale) * power_of_ten(DECIMAL_DIGITS_MAX - a.scale);
        y = b.coefficient % power_of_ten(b.scale) * power_of_ten(DECIMAL_DIGITS_MAX - b.scale);
    }
    return (x > y) - (x < y);
}

bool exact_quotient(Decimal a, Decimal b, uint32_t places, Function rounding, Decimal *out) {
    Wide top = size_of(a.coefficient), bottom = size_of(b.coefficient);
    int shift = (int)(places + b.scale) - (int)a.scale;
    if (!add_zeros(shift > 0 ? &top : &bottom, (uint32_t)abs(shift))) return false;
    bool is_negative = (a.coefficient < 0) != (b.coefficient < 0);
    Wide rest = top % bottom;
    bool goes_up = rounding == FUNCTION_ROUND
                       ? rest >= bottom - rest
                       : rest > 0 && rounding == (is_negative ? FUNCTION_FLOOR : FUNCTION_CEIL);
    *out = (Decimal){(is_negative ? -1 : 1) * (top / bottom + goes_up), places};
    return fits(*out);
}

/* Postgres keeps digits in groups of four, counted from the point. Gives the place of the first group that is
 * not 0, where the one just before the point has place 0. */
static int leading_group(Decimal number, Wide *group) {
    int padding = (4 - (int)number.scale % 4) % 4, place = -((int)number.scale + padding) / 4;
    Wide low = power_of_ten((uint32_t)(4 - padding)), size = size_of(number.coefficient);
    *group = size % low * power_of_ten((uint32_t)padding);
    for (Wide rest = size / low; rest > 0; rest /= 10000, place++) *group = rest % 10000;
    return size == 0 ? 0 : place;
}

static uint32_t places_of_quotient(Decimal a, Decimal b) {
    Wide x, y;
    int place = leading_group(a, &x) - leading_group(b, &y);
    int places = 16 - 4 * (place - (x <= y));
    return greater(places > 0 ? (uint32_t)places : 0, greater(a.scale, b.scale));
}

bool exact_arithmetic(Arithmetic operation, Decimal a, Decimal b, Decimal *out) {
    if (operation == ARITHMETIC_DIVIDE)
        return exact_quotient(a, b, places_of_quotient(a, b), FUNCTION_ROUND, out);
    if (operation == ARITHMETIC_MULTIPLY) {
        out->scale = a.scale + b.scale;
        return !__builtin_mul_overflow(a.coefficient, b.coefficient, &out->coefficient) && fits(*out);
    }
    out->scale = greater(a.scale, b.scale);
    if (!add_zeros(&a.coefficient, out->scale - a.scale) || !add_zeros(&b.coefficient, out->scale - b.scale))
        return false;
    if (operation == ARITHMETIC_REMAINDER) {
        out->coefficient = a.coefficient % b.coefficient;
        return true;
    }
    if (operation == ARITHMETIC_SUBTRACT) b.coefficient = -b.coefficient;
    return !__builtin_add_overflow(a.coefficient, b.coefficient, &out->coefficient) && fits(*out);
}
