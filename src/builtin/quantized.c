/* Vectors of signed bytes: making them, measuring them and turning them back. */
#include <math.h>
#include <stdlib.h>

#include "builtin/family.h"

static int8_t round_to_byte(float real, float lowest) {
    if (isnan(real)) return 0;
    return (int8_t)fmaxf(lowest, fminf(roundf(real), INT8_MAX));
}

static Datum quantize(Function function, const float *items, size_t count, Buffer *scratch) {
    int8_t *result = (int8_t *)buffer_reserve(scratch, count);
    if (result == NULL) return datum_null();
    float least = INFINITY;
    float greatest = -INFINITY;
    for (size_t i = 0; i < count; i++) {
        least = fminf(least, items[i]);
        greatest = fmaxf(greatest, items[i]);
    }
    float range = function == FUNCTION_QUANTIZE_LINEAR ? greatest - least : fmaxf(greatest, -least);
    for (size_t i = 0; i < count; i++) {
        if (range == 0)
            result[i] = 0;
        else if (function == FUNCTION_QUANTIZE_LINEAR)
            result[i] = round_to_byte((items[i] - least) / range * 255 - 128, INT8_MIN);
        else
            result[i] = round_to_byte(items[i] * (127 / range), -INT8_MAX);
    }
    return datum_qvector(result, count);
}

static Datum dequantize(Datum bytes, float factor, Buffer *scratch) {
    float *result = scratch_floats(scratch, bytes.qvector.count);
    if (result == NULL) return datum_null();
    for (size_t i = 0; i < bytes.qvector.count; i++) result[i] = (float)bytes.qvector.items[i] * factor;
    return datum_vector(result, bytes.qvector.count);
}

static int64_t dot(const int8_t *a, const int8_t *b, size_t count) {
    int64_t sum = 0;
    for (size_t i = 0; i < count; i++) sum += (int64_t)(a[i] * b[i]);
    return sum;
}

static double measure(Function function, const int8_t *a, const int8_t *b, size_t count) {
    if (function == FUNCTION_MANHATTAN_INT8) {
        int64_t sum = 0;
        for (size_t i = 0; i < count; i++) sum += abs(a[i] - b[i]);
        return (double)sum;
    }
    int64_t ab = dot(a, b, count);
    if (function == FUNCTION_DOT_INT8) return (double)ab;
    int64_t aa = dot(a, a, count);
    int64_t bb = dot(b, b, count);
    if (function == FUNCTION_EUCLIDEAN_INT8) return sqrt((double)(aa - 2 * ab + bb));
    return aa == 0 || bb == 0 ? NAN : cosine_distance((double)ab, (double)aa, (double)bb);
}

Datum call_quantized(Function function, const Datum *arguments, Buffer *scratch) {
    Datum first = arguments[0];
    if (function == FUNCTION_QUANTIZE_LINEAR || function == FUNCTION_QUANTIZE_SYMMETRIC)
        return quantize(function, first.vector.items, first.vector.count, scratch);
    if (function == FUNCTION_DEQUANTIZE) return dequantize(first, 1, scratch);
    Datum second = arguments[1];
    if (function == FUNCTION_DEQUANTIZE_SCALED)
        return dequantize(first, (float)datum_to_float(second), scratch);
    if (second.qvector.count != first.qvector.count) return datum_null();
    return float_result(measure(function, first.qvector.items, second.qvector.items, first.qvector.count));
}
