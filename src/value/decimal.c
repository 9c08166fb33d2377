#include "value/decimal.h"

#include <math.h>
#include <stdio.h>

#include "base/scan.h"
#include "base/status.h"
#include "value/float_text.h"

#define ORDER(a, b) (((a) > (b)) - ((a) < (b)))

const int64_t POWERS_OF_TEN[] = {1,
                                 10,
                                 100,
                                 1000,
                                 10000,
                                 100000,
                                 1000000,
                                 10000000,
                                 100000000,
                                 1000000000,
                                 10000000000,
                                 100000000000,
                                 1000000000000,
                                 10000000000000,
                                 100000000000000,
                                 1000000000000000,
                                 10000000000000000,
                                 100000000000000000,
                                 1000000000000000000};

static Wide magnitude(Wide number) { return number < 0 ? -number : number; }

static bool fits(Wide coefficient) {
    if (coefficient == (int64_t)coefficient) return true;
    return coefficient < decimal_power(DECIMAL_DIGITS_MAX) &&
           coefficient > -decimal_power(DECIMAL_DIGITS_MAX);
}

bool decimal_is_valid(Decimal decimal) {
    return decimal.scale <= DECIMAL_DIGITS_MAX && fits(decimal.coefficient);
}

Decimal decimal_trim(Decimal decimal) {
    for (; decimal.scale > 0; decimal.scale--) {
        int64_t narrow = (int64_t)decimal.coefficient; /* Dividing 64 bits is many times as fast. */
        Wide tenth = narrow == decimal.coefficient ? narrow / 10 : decimal.coefficient / 10;
        if (tenth * 10 != decimal.coefficient) break;
        decimal.coefficient = tenth;
    }
    return decimal;
}

/* ---- Intermediate results, of up to three times the digits ---- */

enum { LIMBS = 7, LIMB_BITS = 64 };
__extension__ typedef unsigned __int128 UnsignedWide;

/* In two's complement, with the lowest limb first. */
typedef struct {
    uint64_t limbs[LIMBS];
} Big;

static Big big_of(Wide number) {
    Big big = {{(uint64_t)number, (uint64_t)(number >> LIMB_BITS)}};
    for (size_t i = 2; number < 0 && i < LIMBS; i++) big.limbs[i] = UINT64_MAX;
    return big;
}

static int big_sign(Big big) {
    uint64_t any = 0;
    for (size_t i = 0; i < LIMBS; i++) any |= big.limbs[i];
    return (int64_t)big.limbs[LIMBS - 1] < 0 ? -1 : any != 0;
}

static Big big_add(Big a, Big b) {
    UnsignedWide carry = 0;
    for (size_t i = 0; i < LIMBS; i++, carry >>= LIMB_BITS) {
        carry += (UnsignedWide)a.limbs[i] + b.limbs[i];
        a.limbs[i] = (uint64_t)carry;
    }
    return a;
}

static Big big_negate(Big big) {
    for (size_t i = 0; i < LIMBS; i++) big.limbs[i] = ~big.limbs[i];
    return big_add(big, big_of(1));
}

static Big big_magnitude(Big big) { return big_sign(big) < 0 ? big_negate(big) : big; }

static int big_compare(Big a, Big b) { return big_sign(big_add(a, big_negate(b))); }

static Big big_multiply(Big a, Big b) {
    Big product = {{0}};
    for (size_t i = 0; i < LIMBS; i++) {
        UnsignedWide carry = 0;
        for (size_t j = 0; i + j < LIMBS; j++, carry >>= LIMB_BITS) {
            carry += (UnsignedWide)a.limbs[i] * b.limbs[j] + product.limbs[i + j];
            product.limbs[i + j] = (uint64_t)carry;
        }
    }
    return product;
}

static Big big_scale(Big big, uint32_t places) {
    for (uint32_t step = 0; places > 0; places -= step) {
        step = places < DECIMAL_DIGITS_MAX ? places : DECIMAL_DIGITS_MAX;
        big = big_multiply(big, big_of(decimal_power(step)));
    }
    return big;
}

static bool big_narrow(Big big, Wide *out) {
    *out = (Wide)((UnsignedWide)big.limbs[1] << LIMB_BITS | big.limbs[0]);
    Big back = big_of(*out);
    return memcmp(&back, &big, sizeof big) == 0 && fits(*out);
}

/* Neither is negative. */
static Big big_divide(Big dividend, Big divisor, Big *rest) {
    Wide a = 0;
    Wide b = 0;
    if (big_narrow(dividend, &a) && big_narrow(divisor, &b)) {
        *rest = big_of(a % b);
        return big_of(a / b);
    }
    Big quotient = {{0}};
    Big minus = big_negate(divisor);
    size_t limbs = LIMBS;
    while (limbs > 0 && dividend.limbs[limbs - 1] == 0) limbs--;
    *rest = quotient;
    for (size_t bit = limbs * LIMB_BITS; bit-- > 0;) {
        *rest = big_add(*rest, *rest);
        rest->limbs[0] |= dividend.limbs[bit / LIMB_BITS] >> bit % LIMB_BITS & 1;
        Big less = big_add(*rest, minus);
        if (big_sign(less) < 0) continue;
        *rest = less;
        quotient.limbs[bit / LIMB_BITS] |= UINT64_C(1) << bit % LIMB_BITS;
    }
    return quotient;
}

static Big big_round(Big dividend, Big divisor, Rounding rounding) {
    bool is_negative = big_sign(dividend) * big_sign(divisor) < 0;
    Big rest;
    Big quotient = big_divide(big_magnitude(dividend), big_magnitude(divisor), &rest);
    bool grows = rounding == ROUND_NEAREST
                     ? big_compare(big_add(rest, rest), big_magnitude(divisor)) >= 0
                     : big_sign(rest) != 0 && rounding == (is_negative ? ROUND_DOWN : ROUND_UP);
    quotient = big_add(quotient, big_of(grows));
    return is_negative ? big_negate(quotient) : quotient;
}

/* dividend / divisor is the coefficient at this scale. Each try rounds the exact quotient, so that nothing is
 * rounded twice. */
static bool round_to_fit(Big dividend, Big divisor, uint32_t scale, Rounding rounding, Decimal *out) {
    for (out->scale = scale;; out->scale--) {
        bool may_fit =
            out->scale <= DECIMAL_DIGITS_MAX &&
            big_compare(big_magnitude(dividend), big_scale(big_magnitude(divisor), DECIMAL_DIGITS_MAX)) < 0;
        if (may_fit && big_narrow(big_round(dividend, divisor, rounding), &out->coefficient)) return true;
        if (out->scale == 0) return false;
        divisor = big_scale(divisor, 1);
    }
}

static bool fit(Big coefficient, uint32_t scale, Decimal *out) {
    out->scale = scale;
    return (scale <= DECIMAL_DIGITS_MAX && big_narrow(coefficient, &out->coefficient)) ||
           round_to_fit(coefficient, big_of(1), scale, ROUND_NEAREST, out);
}

static Big at_scale(Decimal decimal, uint32_t scale) {
    return big_scale(big_of(decimal.coefficient), scale - decimal.scale);
}

static uint32_t common_scale(Decimal a, Decimal b) { return a.scale > b.scale ? a.scale : b.scale; }

/* ---- Text ---- */

static bool read_exponent(Bytes *text, int64_t *out) {
    enum { FAR = 1000000000 };
    *out = 0;
    if (!take_one_of(text, "eE")) return true;
    int sign = take_one_of(text, "+-") == '-' ? -1 : 1;
    Bytes digits = take_digits(text);
    for (size_t i = 0; i < digits.length && *out < FAR; i++) *out = *out * 10 + (digits.data[i] - '0');
    *out *= sign;
    return digits.length > 0;
}

/* `out` has the digits without their last zeros, which `*zeros` counts. */
static bool read_digits(Bytes digits, Wide *out, int64_t *zeros) {
    for (size_t i = 0; i < digits.length; i++) {
        ++*zeros;
        if (digits.data[i] == '0') continue;
        if (*out != 0 && (*zeros > DECIMAL_DIGITS_MAX ||
                          __builtin_mul_overflow(*out, decimal_power((uint32_t)*zeros), out) || !fits(*out)))
            return false;
        *out += digits.data[i] - '0';
        *zeros = 0;
    }
    return true;
}

bool decimal_parse(Bytes text, Decimal *out) {
    bool is_negative = take_one_of(&text, "+-") == '-';
    Bytes whole = take_digits(&text);
    Bytes places = take_one_of(&text, ".") ? take_digits(&text) : (Bytes){0};
    Wide digits = 0;
    int64_t zeros = 0;
    int64_t exponent = 0;
    if (whole.length + places.length == 0 || !read_exponent(&text, &exponent) || text.length > 0 ||
        !read_digits(whole, &digits, &zeros) || !read_digits(places, &digits, &zeros))
        return false;
    int64_t written = (int64_t)places.length - exponent;
    int64_t needed = digits == 0 ? 0 : written - zeros;
    int64_t scale = written < 0 ? 0 : written < DECIMAL_DIGITS_MAX ? written : DECIMAL_DIGITS_MAX;
    for (; scale >= 0 && scale >= needed; scale--) {
        *out = (Decimal){0, (uint32_t)scale};
        if (scale - needed <= DECIMAL_DIGITS_MAX &&
            !__builtin_mul_overflow(is_negative ? -digits : digits, decimal_power((uint32_t)(scale - needed)),
                                    &out->coefficient) &&
            fits(out->coefficient))
            return true;
    }
    return false;
}

size_t decimal_format(Decimal decimal, char *out) {
    char text[DECIMAL_TEXT_BYTES_MAX];
    char *start = text + sizeof text;
    Wide rest = magnitude(decimal.coefficient);
    for (uint32_t place = 0; rest != 0 || place <= decimal.scale; place++) {
        if (place == decimal.scale && place > 0) *--start = '.';
        Wide tenth = rest == (int64_t)rest ? (int64_t)rest / 10 : rest / 10;
        *--start = (char)('0' + (rest - tenth * 10));
        rest = tenth;
    }
    if (decimal.coefficient < 0) *--start = '-';
    size_t length = (size_t)(text + sizeof text - start);
    memcpy(out, start, length);
    return length;
}

/* ---- Floats ---- */

/* From here on, the shortest digits of a float may be those of another int than it equals. */
#define LEAST_SPARSE_FLOAT 0x1p53

bool decimal_of_float(double real, Decimal *out) {
    char text[FLOAT_TEXT_BYTES_MAX];
    if (!(fabs(real) < 0x1p127)) return false;
    if (fabs(real) >= LEAST_SPARSE_FLOAT) {
        *out = (Decimal){(Wide)real, 0};
        return fits(out->coefficient);
    }
    return decimal_parse((Bytes){text, float_format(real, FLOAT_MARKED, text)}, out);
}

double decimal_to_float(Decimal decimal) {
    enum { EXACT_POWERS = 18 };
    char text[DECIMAL_TEXT_BYTES_MAX];
    if (magnitude(decimal.coefficient) <= (Wide)LEAST_SPARSE_FLOAT && decimal.scale <= EXACT_POWERS)
        return (double)(int64_t)decimal.coefficient / (double)(int64_t)decimal_power(decimal.scale);
    return float_parse(text, decimal_format(decimal, text));
}

int decimal_compare(Decimal a, Decimal b) {
    uint32_t scale = common_scale(a, b);
    Wide left = 0;
    Wide right = 0;
    if (!__builtin_mul_overflow(a.coefficient, decimal_power(scale - a.scale), &left) &&
        !__builtin_mul_overflow(b.coefficient, decimal_power(scale - b.scale), &right))
        return ORDER(left, right);
    return big_compare(at_scale(a, scale), at_scale(b, scale));
}

/* If the nearest float is `real`, and that has no decimal, it is just past the greatest or has too many
 * places. The decimal then counts as nearer to zero. */
int decimal_compare_float(Decimal a, double real) {
    double nearest = decimal_to_float(a);
    Decimal b;
    if (nearest != real) return ORDER(nearest, real);
    return decimal_of_float(real, &b) ? decimal_compare(a, b) : ORDER(0, real);
}

/* ---- Arithmetic ---- */

bool decimal_add(Decimal a, Decimal b, Decimal *out) {
    uint32_t scale = out->scale = common_scale(a, b);
    if (a.scale == b.scale && !__builtin_add_overflow(a.coefficient, b.coefficient, &out->coefficient) &&
        fits(out->coefficient))
        return true;
    return fit(big_add(at_scale(a, scale), at_scale(b, scale)), scale, out);
}

bool decimal_multiply(Decimal a, Decimal b, Decimal *out) {
    out->scale = a.scale + b.scale;
    if (!__builtin_mul_overflow(a.coefficient, b.coefficient, &out->coefficient) && decimal_is_valid(*out))
        return true;
    return fit(big_multiply(big_of(a.coefficient), big_of(b.coefficient)), out->scale, out);
}

bool decimal_divide_to(Decimal a, Decimal b, uint32_t scale, Rounding rounding, Decimal *out) {
    uint32_t common = common_scale(a, b);
    return round_to_fit(big_scale(at_scale(a, common), scale), at_scale(b, common), scale, rounding, out);
}

/* Postgres counts in groups of four digits from the point. Gives the first group that is not zero, and sets
 * its power of 10,000. */
enum { GROUP_DIGITS = 4 };
static Wide first_group(Decimal decimal, int *weight) {
    Wide size = magnitude(decimal.coefficient);
    int digits = 0;
    while (size >= decimal_power((uint32_t)digits)) digits++;
    *weight = size == 0 ? 0 : (int)floor((digits - (int)decimal.scale - 1) / (double)GROUP_DIGITS);
    int shift = (int)decimal.scale + GROUP_DIGITS * *weight;
    return shift >= 0 ? size / decimal_power((uint32_t)shift) : size * decimal_power((uint32_t)-shift);
}

bool decimal_divide(Decimal a, Decimal b, Decimal *out) {
    enum { LEAST_SIGNIFICANT_DIGITS = 16 };
    int left = 0;
    int right = 0;
    bool is_smaller = first_group(a, &left) <= first_group(b, &right);
    int scale = LEAST_SIGNIFICANT_DIGITS - GROUP_DIGITS * (left - right - is_smaller);
    if (scale < (int)common_scale(a, b)) scale = (int)common_scale(a, b);
    return decimal_divide_to(a, b, scale < DECIMAL_DIGITS_MAX ? (uint32_t)scale : DECIMAL_DIGITS_MAX,
                             ROUND_NEAREST, out);
}

/* It is no larger than the operand that has the greater scale, and so fits. */
Decimal decimal_remainder(Decimal a, Decimal b) {
    Decimal out = {0, common_scale(a, b)};
    Big rest;
    big_divide(big_magnitude(at_scale(a, out.scale)), big_magnitude(at_scale(b, out.scale)), &rest);
    big_narrow(a.coefficient < 0 ? big_negate(rest) : rest, &out.coefficient);
    return out;
}

void decimal_total_add(DecimalTotal *total, Wide coefficient, int64_t times) {
    Wide high = coefficient == (int64_t)coefficient ? 0 : coefficient / decimal_power(DECIMAL_HALF_DIGITS);
    total->count += times;
    total->high += high * times;
    total->low += (coefficient - high * decimal_power(DECIMAL_HALF_DIGITS)) * times;
}

bool decimal_sum(const DecimalTotal *totals, Decimal *out) {
    Big sum = {{0}};
    uint32_t greatest = 0;
    for (uint32_t scale = 0; scale <= DECIMAL_DIGITS_MAX; scale++) {
        if (totals[scale].count == 0) continue;
        Big part =
            big_add(big_scale(big_of(totals[scale].high), DECIMAL_HALF_DIGITS), big_of(totals[scale].low));
        sum = big_add(big_scale(sum, scale - greatest), part);
        greatest = scale;
    }
    return fit(sum, greatest, out);
}
