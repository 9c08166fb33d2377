/* Locality-sensitive hashing. Users store buckets, so not a bit of the hyperplanes may ever change. */
#include <math.h>

#include "builtin/family.h"

enum { BITS_MAX = 62, DIMENSIONS_MAX = 16384 };

static uint64_t rotate(uint64_t word, int bits) { return word << bits | word >> (64 - bits); }

static inline void sip_round(uint64_t v[4]) {
    v[0] += v[1];
    v[2] += v[3];
    v[1] = rotate(v[1], 13) ^ v[0];
    v[3] = rotate(v[3], 16) ^ v[2];
    v[0] = rotate(v[0], 32) + v[3];
    v[2] += v[1];
    v[1] = rotate(v[1], 17) ^ v[2];
    v[3] = rotate(v[3], 21) ^ v[0];
    v[2] = rotate(v[2], 32);
}

/* SipHash-1-3 of eight little-endian bytes under the zero key. libsodium has only SipHash-2-4. */
static uint64_t sip_hash(uint64_t word) {
    uint64_t v[4] = {0x736f6d6570736575, 0x646f72616e646f6d, 0x6c7967656e657261, 0x7465646279746573};
    const uint64_t blocks[] = {word, (uint64_t)sizeof word << 56};
    for (size_t i = 0; i < COUNT_OF(blocks); i++) {
        v[3] ^= blocks[i];
        sip_round(v);
        v[0] ^= blocks[i];
    }
    v[2] ^= 0xff;
    for (int i = 0; i < 3; i++) sip_round(v);
    return v[0] ^ v[1] ^ v[2] ^ v[3];
}

static float component(uint64_t table, uint64_t hyperplane, uint64_t dimension) {
    uint32_t low = (uint32_t)sip_hash(table * 1000000007 + hyperplane * 31337 + dimension);
    return (float)((double)low / UINT32_MAX * 2 - 1);
}

/* Cut toward zero and clamped. */
static int64_t whole(Datum number) {
    if (number.type == TYPE_INT) return number.integer;
    if (!isfinite(number.real)) return 0;
    return number.real >= 0x1p63 ? INT64_MAX : (int64_t)fmax(number.real, -0x1p63);
}

static int64_t bucket_of(Datum vector, uint64_t table, int bits) {
    int64_t bucket = 0;
    for (int bit = 0; bit < bits; bit++) {
        float side = 0;
        for (size_t i = 0; i < vector.vector.count; i++)
            side += vector.vector.items[i] * component(table, bit, i);
        if (side > 0) bucket |= INT64_C(1) << bit;
    }
    return bucket;
}

/* Returns the bucket, and in `flips` the mask of each bit, the one with the nearest hyperplane first. */
static int64_t rank_bits(Datum vector, uint64_t table, int bits, int64_t *flips) {
    int64_t bucket = 0;
    double margins[BITS_MAX];
    for (int bit = 0; bit < bits; bit++) {
        double side = 0;
        for (size_t i = 0; i < vector.vector.count; i++)
            side += (double)vector.vector.items[i] * component(table, bit, i);
        if (side > 0) bucket |= INT64_C(1) << bit;
        int rank = bit;
        for (; rank > 0 && margins[rank - 1] > fabs(side); rank--) {
            margins[rank] = margins[rank - 1];
            flips[rank] = flips[rank - 1];
        }
        margins[rank] = fabs(side);
        flips[rank] = INT64_C(1) << bit;
    }
    return bucket;
}

typedef struct {
    const int64_t *flips;
    int bits;
    float *items;
    size_t count, wanted;
} Probes;

/* Adds `bucket` with each choice of `remaining` more flips, taken from `first` on. */
static void add_probes(Probes *probes, int64_t bucket, int first, int remaining) {
    if (remaining == 0) {
        if (probes->count < probes->wanted) probes->items[probes->count++] = (float)bucket;
        return;
    }
    for (int i = first; i < probes->bits && probes->count < probes->wanted; i++)
        add_probes(probes, bucket ^ probes->flips[i], i + 1, remaining - 1);
}

static Datum list_probes(int64_t bucket, const int64_t *flips, int bits, int64_t wanted, Buffer *scratch) {
    if (wanted < 0) return datum_null();
    Probes probes = {
        .flips = flips, .bits = bits, .wanted = wanted < LSH_PROBES_MAX ? (size_t)wanted : LSH_PROBES_MAX};
    probes.items = scratch_floats(scratch, probes.wanted);
    if (probes.items == NULL) return datum_null();
    for (int flipped = 0; flipped <= 3; flipped++) add_probes(&probes, bucket, 0, flipped);
    return datum_vector(probes.items, probes.count);
}

Datum call_lsh(Function function, const Datum *arguments, Buffer *scratch) {
    int64_t asked_bits = whole(arguments[function == FUNCTION_LSH_PROBES ? 1 : 2]);
    if (asked_bits < 0) return datum_null();
    int bits = asked_bits < BITS_MAX ? (int)asked_bits : BITS_MAX;
    int64_t flips[BITS_MAX] = {0};
    if (function == FUNCTION_LSH_PROBES) {
        for (int bit = 0; bit < bits; bit++) flips[bit] = INT64_C(1) << bit;
        return list_probes(whole(arguments[0]), flips, bits, whole(arguments[2]), scratch);
    }
    if (arguments[0].vector.count > DIMENSIONS_MAX) return datum_null();
    uint64_t table = (uint64_t)whole(arguments[1]);
    if (function == FUNCTION_LSH_BUCKET) return datum_int(bucket_of(arguments[0], table, bits));
    return list_probes(rank_bits(arguments[0], table, bits, flips), flips, bits, whole(arguments[3]),
                       scratch);
}
