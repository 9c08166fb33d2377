/* The sums behind vector distances, in portable, AVX2 and AVX-512 form. All forms give the same bits: element
 * i goes to lane i % LANES, every operation rounds once, and the lanes are added in one fixed order.
 *
 * Threads     Any. */
#pragma once

#include <stddef.h>

enum { LANES = 16, KERNEL_SETS_MAX = 3 };

/* From one vector to each of `count` others. All have `width` elements, a multiple of LANES. */
typedef void GapsFn(const float *from, const float *const *others, size_t count, size_t width, float *gaps);

typedef struct {
    const char *name;

    /* For the language. Lanes are added in order from -0.0, so up to LANES elements sum in index order. */
    float (*squared_differences)(const float *a, const float *b, size_t count);
    float (*products)(const float *a, const float *b, size_t count);
    double (*wide_products)(const float *a, const float *b, size_t count);
    double (*wide_distances)(const float *a, const float *b, size_t count);

    /* For finding the way in an index. Lanes are added in pairs, which is quicker and rounds otherwise. */
    GapsFn *squared_gaps, *absolute_gaps;
    GapsFn *product_gaps; /* The negative of the dot product. */
} Kernels;

/* Those that this CPU can run, from the portable to the widest. Returns their number. */
size_t kernels_supported(const Kernels *sets[KERNEL_SETS_MAX]);
const Kernels *kernels_widest(void);
