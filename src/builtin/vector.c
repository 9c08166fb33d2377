/* Functions on vectors of 32-bit floats. The width of each step, and the order of each sum, is part of the
 * language. */
#include <math.h>

#include "builtin/family.h"

enum { LANES = 16 };

/* Defines a sum of `term` over the elements x and y of two vectors. Element i goes to lane i % LANES, and the
 * lanes are then added in order. The compiler can keep the lanes in vector registers of any width without
 * changing a bit; and since adding -0.0 changes nothing, up to LANES elements are summed in index order. */
#define DEFINE_LANE_SUM(name, Type, term)                                                                    \
    static inline Type name##_term(float x, float y) { return (term); }                                      \
    static Type name(const float *a, const float *b, size_t count) {                                         \
        Type lanes[LANES];                                                                                   \
        for (size_t lane = 0; lane < LANES; lane++) lanes[lane] = -0.0F;                                     \
        size_t i = 0;                                                                                        \
        for (; count - i >= LANES; i += LANES)                                                               \
            for (size_t lane = 0; lane < LANES; lane++)                                                      \
                lanes[lane] += name##_term(a[i + lane], b[i + lane]);                                        \
        for (size_t lane = 0; i + lane < count; lane++)                                                      \
            lanes[lane] += name##_term(a[i + lane], b[i + lane]);                                            \
        Type sum = -0.0F;                                                                                    \
        for (size_t lane = 0; lane < LANES; lane++) sum += lanes[lane];                                      \
        return sum;                                                                                          \
    }

DEFINE_LANE_SUM(sum_squared_differences, float, (x - y) * (x - y))
DEFINE_LANE_SUM(sum_products, float, (x * y))
DEFINE_LANE_SUM(sum_wide_products, double, (double)x *(double)y)
DEFINE_LANE_SUM(sum_distances, double, (double)fabsf(x - y))

double cosine_distance(double ab, double aa, double bb) {
    double similarity = ab / (sqrt(aa) * sqrt(bb));
    if (similarity > 1) return 0;
    return similarity < -1 ? 2 : 1 - similarity;
}

static double cosine(const float *a, const float *b, size_t count) {
    float aa = sum_products(a, a, count);
    float bb = sum_products(b, b, count);
    return aa == 0 || bb == 0 ? 0 : cosine_distance(sum_products(a, b, count), aa, bb);
}

static Datum measure(Function function, Datum first, Datum second) {
    if (second.type != TYPE_VECTOR) return datum_null();
    size_t count = first.vector.count;
    if (second.vector.count != count) return datum_float(function == FUNCTION_DOT ? 0 : INFINITY);
    const float *a = first.vector.items;
    const float *b = second.vector.items;
    switch (function) {
    case FUNCTION_EUCLIDEAN: return datum_float(sqrt((double)sum_squared_differences(a, b, count)));
    case FUNCTION_COSINE: return datum_float(cosine(a, b, count));
    case FUNCTION_DOT: return datum_float(sum_wide_products(a, b, count));
    default: return datum_float(sum_distances(a, b, count));
    }
}

static Datum transform(Function function, const Datum *arguments, Buffer *scratch) {
    const float *items = arguments[0].vector.items;
    size_t count = arguments[0].vector.count;
    float *result = scratch_floats(scratch, count);
    if (result == NULL) return datum_null();
    if (function == FUNCTION_NORMALIZE) {
        float norm = (float)sqrt((double)sum_products(items, items, count));
        for (size_t i = 0; i < count; i++) result[i] = norm == 0 ? 0 : items[i] / norm;
    } else if (function == FUNCTION_VEC_SCALE) {
        float factor = (float)builtin_number(arguments[1]);
        for (size_t i = 0; i < count; i++) result[i] = items[i] * factor;
    } else {
        if (arguments[1].type != TYPE_VECTOR || arguments[1].vector.count != count) return datum_null();
        for (size_t i = 0; i < count; i++) result[i] = items[i] + arguments[1].vector.items[i];
    }
    return datum_vector(result, count);
}

Datum call_vector(Function function, const Datum *arguments, Buffer *scratch) {
    if (arguments[0].type != TYPE_VECTOR) return datum_null();
    if (function == FUNCTION_VEC_DIM) return datum_int((int64_t)arguments[0].vector.count);
    if (function <= FUNCTION_MANHATTAN) return measure(function, arguments[0], arguments[1]);
    return transform(function, arguments, scratch);
}
