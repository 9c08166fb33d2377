/* A value in one word. Two values of one graph are identical exactly when their words are equal.
 *
 *   0000 0000 0000 0000 .. 000F FFFF FFFF FFFE   ints from -2^51, in order
 *   000F FFFF FFFF FFFF .. FFF0 0000 0000 0000   floats from -infinity to +infinity, in order
 *   FFF0 0000 0000 0001                          the one NaN
 *   FFF1 0000 0000 000x                          null, false, true
 *   FFF1 8000 0000 0000 .. FFF1 FFFF FFFF FFFF   a short decimal, trimmed, and then its scale
 *   FFF2 .. FFF5, then an address                an interned large int, string, vector or qvector
 *   FFF8 .. FFFF                                 the address of an interned decimal, trimmed, and then its
 * scale
 *
 * Floats have their bits flipped so that a range of numbers is a range of words, which a tree can probe.
 * So are the scales of one decimal, which users take for one value (plan/scales.c, txn/decimals.c).
 * Word order is not the order that users see; value_compare is. */
#pragma once

#include "value/datum.h"

typedef uint64_t Value;

#define VALUE_SMALL_INT_MIN (-(INT64_C(1) << 51))
#define VALUE_SMALL_INT_MAX ((INT64_C(1) << 51) - 2)
#define VALUE_FIRST_FLOAT UINT64_C(0x000FFFFFFFFFFFFF)
#define VALUE_NAN UINT64_C(0xFFF0000000000001)
#define VALUE_NULL UINT64_C(0xFFF1000000000000)
#define VALUE_FALSE (VALUE_NULL + 1)
#define VALUE_TRUE (VALUE_NULL + 2)
#define VALUE_TAG_LARGE_INT UINT64_C(0xFFF2000000000000)
#define VALUE_TAG_STRING UINT64_C(0xFFF3000000000000)
#define VALUE_TAG_VECTOR UINT64_C(0xFFF4000000000000)
#define VALUE_TAG_QVECTOR UINT64_C(0xFFF5000000000000)
#define VALUE_TAG_SHORT_DECIMAL UINT64_C(0xFFF1800000000000)
#define VALUE_TAG_DECIMAL UINT64_C(0xFFF8000000000000)
#define VALUE_SCALE_MASK UINT64_C(63)
#define VALUE_ADDRESS_MASK UINT64_C(0x0000FFFFFFFFFFFF)
#define VALUE_SIGN_BIT (UINT64_C(1) << 63)

static inline bool value_is_small_int(Value value) { return value < VALUE_FIRST_FLOAT; }
static inline bool value_is_float(Value value) { return value >= VALUE_FIRST_FLOAT && value <= VALUE_NAN; }
static inline bool value_is_interned(Value value) { return value >= VALUE_TAG_LARGE_INT; }
static inline bool value_is_int(Value value) {
    return value_is_small_int(value) || (value & ~VALUE_ADDRESS_MASK) == VALUE_TAG_LARGE_INT;
}
static inline bool value_is_decimal(Value value) {
    return value >= VALUE_TAG_SHORT_DECIMAL && (value < VALUE_TAG_LARGE_INT || value >= VALUE_TAG_DECIMAL);
}
static inline bool value_is_number(Value value) {
    return value <= VALUE_NAN || value_is_int(value) || value_is_decimal(value);
}

static inline bool int_is_small(int64_t integer) {
    return integer >= VALUE_SMALL_INT_MIN && integer <= VALUE_SMALL_INT_MAX;
}
static inline Value value_of_small_int(int64_t integer) { return (Value)(integer - VALUE_SMALL_INT_MIN); }
static inline int64_t value_small_int(Value value) { return (int64_t)value + VALUE_SMALL_INT_MIN; }
static inline Value value_of_bool(bool truth) { return truth ? VALUE_TRUE : VALUE_FALSE; }

static inline Value value_of_float(double real) {
    uint64_t bits;
    memcpy(&bits, &real, sizeof bits);
    if (__builtin_isnan(real)) return VALUE_NAN;
    return (bits & VALUE_SIGN_BIT) != 0 ? ~bits : bits | VALUE_SIGN_BIT;
}

static inline double value_float(Value value) {
    if (value == VALUE_NAN) return __builtin_nan("");
    uint64_t bits = (value & VALUE_SIGN_BIT) != 0 ? value ^ VALUE_SIGN_BIT : ~value;
    double real;
    memcpy(&real, &bits, sizeof real);
    return real;
}

enum { SHOWN_SCALE_BITS = 6, SHORT_SCALE_BITS = 3, SHORT_COEFFICIENT_BITS = 38 };
#define SHORT_COEFFICIENT_MIN (-(INT64_C(1) << (SHORT_COEFFICIENT_BITS - 1)))

static inline bool value_is_short_decimal(Value value) {
    return value - VALUE_TAG_SHORT_DECIMAL < VALUE_TAG_LARGE_INT - VALUE_TAG_SHORT_DECIMAL;
}

/* The trimmed coefficient and scale of a short decimal. */
static inline int64_t short_coefficient(Value value) {
    return (int64_t)((value - VALUE_TAG_SHORT_DECIMAL) >> (SHOWN_SCALE_BITS + SHORT_SCALE_BITS)) +
           SHORT_COEFFICIENT_MIN;
}
static inline uint32_t short_scale(Value value) {
    return (value >> SHOWN_SCALE_BITS) % (1 << SHORT_SCALE_BITS);
}

/* False if the decimal is not short. */
static inline bool value_of_narrow_decimal(int64_t coefficient, uint32_t shown, Value *out) {
    uint32_t scale = shown;
    for (; scale > 0 && coefficient % 10 == 0; scale--) coefficient /= 10;
    Value positive = (Value)coefficient - (Value)SHORT_COEFFICIENT_MIN;
    *out = VALUE_TAG_SHORT_DECIMAL | (positive << SHORT_SCALE_BITS | scale) << SHOWN_SCALE_BITS | shown;
    return positive >> SHORT_COEFFICIENT_BITS == 0 && scale >> SHORT_SCALE_BITS == 0;
}

/* In units of the last place that any short decimal has, so that all of them compare as ints. */
static inline int64_t short_units(Value value) {
    return short_coefficient(value) * POWERS_OF_TEN[(1 << SHORT_SCALE_BITS) - 1 - short_scale(value)];
}

/* Prefetches an interned value's header and first bytes, which often span two cache lines. */
static inline void value_prefetch(Value value) {
    if (!value_is_interned(value)) return;
    const char *address = (const char *)(uintptr_t)(value & VALUE_ADDRESS_MASK);
    __builtin_prefetch(address);
    __builtin_prefetch(address + 47);
}

static inline void values_prefetch(const Value *values, size_t count) {
    for (size_t i = 0; i < count; i++) value_prefetch(values[i]);
}

/* The datum borrows from the interner, and lasts as long as the value does. */
Datum value_datum(Value value);

/* A decimal with the least scale that it can have. Any other value is unchanged. */
Value value_trim(Value value);

/* Value order, which is total: null, false, true, numbers (of equal ones an int, a float, and then decimals
 * by scale; NaN last), strings by bytes, vectors (shorter first), qvectors. Gives 0 only for identical
 * values. */
int value_compare(Value a, Value b);

/* Whether they are one decimal, perhaps at two scales. */
static inline bool values_differ_in_scale_at_most(Value a, Value b) {
    return (a ^ b) <= VALUE_SCALE_MASK && value_is_decimal(a);
}
/* As a sort mark has it: the scales of a decimal tie, so that the next column decides. */
static inline int value_compare_sorted(Value a, Value b) {
    return values_differ_in_scale_at_most(a, b) ? 0 : value_compare(a, b);
}

static inline int values_compare(const Value *a, const Value *b, size_t count) {
    for (size_t i = 0; i < count; i++)
        if (a[i] != b[i]) return value_compare(a[i], b[i]);
    return 0;
}

/* Compares two numbers exactly, across their types. Neither may be NaN. */
int datum_compare_numbers(Datum a, Datum b);
/* Compares exactly, even where converting either number would round. `real` must not be NaN. */
int compare_int_with_float(int64_t integer, double real);
