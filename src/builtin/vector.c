/* Functions on vectors of 32-bit floats. The width of each step, and the order of each sum, is part of the
 * language. */
#include <math.h>

#include "builtin/family.h"
#include "builtin/kernels.h"
#include "builtin/metric.h"

double cosine_distance(double ab, double aa, double bb) {
    double similarity = ab / (sqrt(aa) * sqrt(bb));
    if (similarity > 1) return 0;
    return similarity < -1 ? 2 : 1 - similarity;
}

static double cosine(const Kernels *kernels, const float *a, const float *b, size_t count) {
    float aa = kernels->products(a, a, count);
    float bb = kernels->products(b, b, count);
    return aa == 0 || bb == 0 ? NAN : cosine_distance(kernels->products(a, b, count), aa, bb);
}

double metric_distance(Metric metric, const float *a, const float *b, size_t count) {
    const Kernels *kernels = kernels_widest();
    switch (metric) {
    case METRIC_L2: return sqrt((double)kernels->squared_differences(a, b, count));
    case METRIC_L1: return kernels->wide_distances(a, b, count);
    case METRIC_DOT: return 0 - kernels->wide_products(a, b, count); /* Negating would give -0.0. */
    default: return cosine(kernels, a, b, count);
    }
}

const char *metric_objection(Metric metric, const float *items, size_t count) {
    if (count == 0) return "is empty";
    float squares = kernels_widest()->products(items, items, count);
    for (size_t i = 0; !isfinite(squares) && i < count; i++)
        if (!isfinite(items[i])) return "holds NaN or an infinity";
    if (metric == METRIC_L2 || metric == METRIC_L1) return NULL;
    if (squares == 0 && metric == METRIC_COSINE) return "has norm zero, and so no direction";
    return isfinite(squares) ? NULL : "has a norm too large for 32 bits";
}

static Datum measure(Function function, Datum first, Datum second) {
    size_t count = first.vector.count;
    if (second.vector.count != count) return datum_null();
    const float *a = first.vector.items;
    const float *b = second.vector.items;
    switch (function) {
    case FUNCTION_EUCLIDEAN: return float_result(metric_distance(METRIC_L2, a, b, count));
    case FUNCTION_COSINE: return float_result(metric_distance(METRIC_COSINE, a, b, count));
    case FUNCTION_DOT: return float_result(kernels_widest()->wide_products(a, b, count));
    default: return float_result(metric_distance(METRIC_L1, a, b, count));
    }
}

static Datum transform(Function function, const Datum *arguments, Buffer *scratch) {
    const float *items = arguments[0].vector.items;
    size_t count = arguments[0].vector.count;
    float *result = scratch_floats(scratch, count);
    if (result == NULL) return datum_null();
    if (function == FUNCTION_NORMALIZE) {
        float norm = (float)sqrt((double)kernels_widest()->products(items, items, count));
        for (size_t i = 0; i < count; i++) result[i] = norm == 0 ? 0 : items[i] / norm;
    } else if (function == FUNCTION_VEC_SCALE) {
        float factor = (float)datum_to_float(arguments[1]);
        for (size_t i = 0; i < count; i++) result[i] = items[i] * factor;
    } else {
        if (arguments[1].vector.count != count) return datum_null();
        for (size_t i = 0; i < count; i++) result[i] = items[i] + arguments[1].vector.items[i];
    }
    return datum_vector(result, count);
}

Datum call_vector(Function function, const Datum *arguments, Buffer *scratch) {
    if (function == FUNCTION_VEC_DIM) return datum_int((int64_t)arguments[0].vector.count);
    if (function <= FUNCTION_MANHATTAN) return measure(function, arguments[0], arguments[1]);
    return transform(function, arguments, scratch);
}
