/* Every finite double is a whole number of units of 2^-1074. Bucket b counts in 2^(32 b) such units. */
#include "builtin/exact_sum.h"

#include <math.h>
#include <stdbool.h>
#include <string.h>

__extension__ typedef unsigned __int128 UnsignedWide;

enum {
    LIMB_BITS = 32,
    FRACTION_BITS = 52,
    /* The total has one limb below the unit, to round a quotient by, and room above for the last bucket. */
    LIMBS = 1 + EXACT_SUM_BUCKETS + 5,
    UNIT_BIT = LIMB_BITS,
    ONE_BIT = UNIT_BIT + 1074,
    LEADING_LIMBS = 3, /* Enough for a significand and the bit below it. */
};

uint32_t exact_sum_split(double real, Wide *amount) {
    uint64_t bits;
    memcpy(&bits, &real, sizeof bits);
    uint64_t significand = bits & ((UINT64_C(1) << FRACTION_BITS) - 1);
    uint32_t position = (uint32_t)(bits >> FRACTION_BITS) & 0x7FF;
    if (position > 0) {
        significand |= UINT64_C(1) << FRACTION_BITS;
        position--;
    }
    *amount = (Wide)significand << position % LIMB_BITS;
    if (signbit(real)) *amount = -*amount;
    return position / LIMB_BITS;
}

/* Limbs may overflow their width, or fall below zero, until they are carried. */
static void add_at_bit(int64_t *limbs, Wide amount, int bit) {
    int64_t scale = (amount < 0 ? -1 : 1) * (INT64_C(1) << bit % LIMB_BITS);
    UnsignedWide rest = amount < 0 ? -(UnsignedWide)amount : (UnsignedWide)amount;
    for (int i = bit / LIMB_BITS; rest != 0; rest >>= LIMB_BITS)
        limbs[i++] += (int64_t)(uint32_t)rest * scale;
}

/* True if the total is negative, and the limbs then hold its two's complement. */
static bool carry(int64_t *limbs) {
    int64_t carried = 0;
    for (int i = 0; i < LIMBS; i++) {
        carried += limbs[i];
        limbs[i] = (uint32_t)carried;
        carried >>= LIMB_BITS;
    }
    return carried < 0;
}

/* Rounds `leading`, whose last bit is bit `low` of the total. `inexact` says that more followed it. */
static double round_to_double(UnsignedWide leading, int low, bool inexact) {
    int dropped = low < UNIT_BIT ? UNIT_BIT - low : 1;
    while (leading >> dropped >> (FRACTION_BITS + 1) != 0) dropped++;
    uint64_t significand = (uint64_t)(leading >> dropped);
    UnsignedWide half = (UnsignedWide)1 << (dropped - 1);
    UnsignedWide rest = leading & (2 * half - 1);
    if (rest > half || (rest == half && (inexact || significand % 2 == 1))) significand++;
    return ldexp((double)significand, low + dropped - ONE_BIT);
}

static double divide(const int64_t *limbs, uint64_t divisor) {
    int next = LIMBS;
    while (next > 0 && limbs[next - 1] == 0) next--;
    UnsignedWide quotient = 0;
    UnsignedWide remainder = 0;
    while (next > 0 && quotient >> (LEADING_LIMBS - 1) * LIMB_BITS == 0) {
        remainder = remainder << LIMB_BITS | (uint64_t)limbs[--next];
        quotient = quotient << LIMB_BITS | remainder / divisor;
        remainder %= divisor;
    }
    bool inexact = remainder != 0;
    for (int i = 0; i < next; i++) inexact |= limbs[i] != 0;
    return round_to_double(quotient, next * LIMB_BITS, inexact);
}

double exact_sum_round(const ExactSum *sum, uint64_t divisor) {
    int64_t limbs[LIMBS] = {0};
    for (int i = 0; i < EXACT_SUM_BUCKETS; i++)
        if (sum->buckets[i] != 0) add_at_bit(limbs, sum->buckets[i], UNIT_BIT + i * LIMB_BITS);
    add_at_bit(limbs, sum->integers, ONE_BIT);
    if (!carry(limbs)) return divide(limbs, divisor);
    for (int i = 0; i < LIMBS; i++) limbs[i] = -limbs[i];
    (void)carry(limbs);
    return -divide(limbs, divisor);
}
