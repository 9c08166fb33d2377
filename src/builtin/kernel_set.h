/* Defines one set of kernels, for registers of one size. Whoever includes this defines:
 *
 *   KERNEL_SET        the name of the set
 *   KERNEL_BYTES      the size of a register: 16, 32 or 64
 *   KERNEL_TARGET     the attribute that lets a function use such registers, or nothing
 *
 * It can be included again for another size. */
#include <stdint.h>
#include <string.h>

#include "builtin/kernels.h"

#ifndef KERNEL_JOIN
#define KERNEL_PASTE(set, name) set##_##name
#define KERNEL_JOIN(set, name) KERNEL_PASTE(set, name)
#define KERNEL_QUOTE(set) #set
#define KERNEL_TEXT(set) KERNEL_QUOTE(set)
#define OWN(name) KERNEL_JOIN(KERNEL_SET, name)
#define UNROLLED _Pragma("GCC unroll 16")

typedef float Quad __attribute__((vector_size(16)));

#define SQUARED_DIFFERENCE(x, y) (((x) - (y)) * ((x) - (y)))
#define PRODUCT(x, y) ((x) * (y))
#define NEGATED_PRODUCT(x, y) (-((x) * (y)))
#define MAGNITUDE(x, y) ((OWN(Floats))((OWN(Bits))((x) - (y)) & INT32_MAX))
#define WIDEN(x) __builtin_convertvector(x, OWN(Doubles))
#define WIDE_PRODUCT(x, y) (WIDEN(x) * WIDEN(y))
#define WIDE_MAGNITUDE(x, y) WIDEN((OWN(Half))((OWN(HalfBits))((x) - (y)) & INT32_MAX))

/* Adds the terms of the LANES elements at `a` and `b` to the registers `sums`. */
#define ADD_TERMS(sums, Input, term, a, b)                                                                   \
    UNROLLED for (size_t part = 0; part < sizeof(sums) / KERNEL_BYTES; part++) {                             \
        Input x;                                                                                             \
        Input y;                                                                                             \
        memcpy(&x, (a) + part * (sizeof x / sizeof(float)), sizeof x);                                       \
        memcpy(&y, (b) + part * (sizeof y / sizeof(float)), sizeof y);                                       \
        (sums)[part] += term(x, y);                                                                          \
    }

#define DEFINE_SUM(name, Type, Register, Input, term, last_term)                                             \
    KERNEL_TARGET static Type OWN(name)(const float *a, const float *b, size_t count) {                      \
        Register sums[LANES * sizeof(Type) / KERNEL_BYTES];                                                  \
        UNROLLED for (size_t part = 0; part < sizeof sums / KERNEL_BYTES; part++) sums[part] =               \
            -(Register){0};                                                                                  \
        size_t i = 0;                                                                                        \
        for (; count - i >= LANES; i += LANES) ADD_TERMS(sums, Input, term, a + i, b + i)                    \
        Type lanes[LANES];                                                                                   \
        memcpy(lanes, sums, sizeof lanes);                                                                   \
        for (size_t lane = 0; i + lane < count; lane++) lanes[lane] += last_term(a[i + lane], b[i + lane]);  \
        Type sum = -0.0F;                                                                                    \
        for (size_t lane = 0; lane < LANES; lane++) sum += lanes[lane];                                      \
        return sum;                                                                                          \
    }

#define ONE_WIDE_PRODUCT(x, y) ((double)(x) * (double)(y))
#define ONE_WIDE_MAGNITUDE(x, y) ((double)__builtin_fabsf((x) - (y)))

/* The vectors lie anywhere in memory, so each is fetched while one before it is measured. */
#define DEFINE_GAPS(name, term)                                                                              \
    KERNEL_TARGET static void OWN(name)(const float *from, const float *const *others, size_t count,         \
                                        size_t width, float *gaps) {                                         \
        for (size_t n = 0; n < count; n++) {                                                                 \
            const float *other = others[n];                                                                  \
            const float *ahead = others[n + 3 < count ? n + 3 : count - 1];                                  \
            OWN(Floats) sums[LANES * sizeof(float) / KERNEL_BYTES] = {{0}};                                  \
            for (size_t i = 0; i < width; i += LANES) {                                                      \
                __builtin_prefetch(ahead + i);                                                               \
                ADD_TERMS(sums, OWN(Floats), term, from + i, other + i)                                      \
            }                                                                                                \
            Quad quads[4];                                                                                   \
            memcpy(quads, sums, sizeof quads);                                                               \
            Quad sum = (quads[0] + quads[2]) + (quads[1] + quads[3]);                                        \
            gaps[n] = (sum[0] + sum[2]) + (sum[1] + sum[3]);                                                 \
        }                                                                                                    \
    }
#endif

typedef float OWN(Floats) __attribute__((vector_size(KERNEL_BYTES)));
typedef int32_t OWN(Bits) __attribute__((vector_size(KERNEL_BYTES)));
typedef double OWN(Doubles) __attribute__((vector_size(KERNEL_BYTES)));
typedef float OWN(Half) __attribute__((vector_size(KERNEL_BYTES / 2)));
typedef int32_t OWN(HalfBits) __attribute__((vector_size(KERNEL_BYTES / 2)));

DEFINE_SUM(squared_differences, float, OWN(Floats), OWN(Floats), SQUARED_DIFFERENCE, SQUARED_DIFFERENCE)
DEFINE_SUM(products, float, OWN(Floats), OWN(Floats), PRODUCT, PRODUCT)
DEFINE_SUM(wide_products, double, OWN(Doubles), OWN(Half), WIDE_PRODUCT, ONE_WIDE_PRODUCT)
DEFINE_SUM(wide_distances, double, OWN(Doubles), OWN(Half), WIDE_MAGNITUDE, ONE_WIDE_MAGNITUDE)
DEFINE_GAPS(squared_gaps, SQUARED_DIFFERENCE)
DEFINE_GAPS(absolute_gaps, MAGNITUDE)
DEFINE_GAPS(product_gaps, NEGATED_PRODUCT)

static const Kernels KERNEL_SET = {
    KERNEL_TEXT(KERNEL_SET), OWN(squared_differences), OWN(products),      OWN(wide_products),
    OWN(wide_distances),     OWN(squared_gaps),        OWN(absolute_gaps), OWN(product_gaps),
};

#undef KERNEL_SET
#undef KERNEL_BYTES
#undef KERNEL_TARGET
