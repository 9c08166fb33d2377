/* Times and intervals, in milliseconds. */
#include <math.h>

#include "builtin/family.h"

static int64_t clamped_sum(int64_t a, int64_t b) {
    int64_t sum;
    if (!__builtin_add_overflow(a, b, &sum)) return sum;
    return b > 0 ? INT64_MAX : INT64_MIN;
}

static int64_t clamped_difference(int64_t a, int64_t b) {
    int64_t difference;
    if (!__builtin_sub_overflow(a, b, &difference)) return difference;
    return b < 0 ? INT64_MAX : INT64_MIN;
}

static double decay(Function function, int64_t time, int64_t now, int64_t span) {
    if (time >= now) return 1;
    if (span <= 0) return 0;
    double spans = (double)clamped_difference(now, time) / (double)span;
    return function == FUNCTION_TIME_DECAY ? pow(0.5, spans) : fmax(0, 1 - spans);
}

Datum call_time(Function function, const Datum *arguments) {
    int64_t t[FUNCTION_ARGUMENTS_MAX] = {0};
    for (uint32_t i = 0; i < function_least_arguments(function); i++) t[i] = arguments[i].integer;
    switch (function) {
    case FUNCTION_TIME_ADD: return datum_int(clamped_sum(t[0], t[1]));
    case FUNCTION_TIME_DIFF:
    case FUNCTION_TIME_SUB: return datum_int(clamped_difference(t[0], t[1]));
    case FUNCTION_INTERVAL_DURATION: return datum_int(clamped_difference(t[1], t[0]));
    case FUNCTION_TIME_BEFORE: return datum_bool(t[0] < t[1]);
    case FUNCTION_TIME_AFTER: return datum_bool(t[0] > t[1]);
    case FUNCTION_TIME_BETWEEN:
    case FUNCTION_POINT_IN_INTERVAL: return datum_bool(t[1] <= t[0] && t[0] <= t[2]);
    case FUNCTION_WITHIN_LAST: return datum_bool(t[0] <= t[1] && clamped_difference(t[1], t[0]) <= t[2]);
    case FUNCTION_INTERVALS_OVERLAP: return datum_bool(t[0] <= t[3] && t[2] <= t[1]);
    case FUNCTION_INTERVAL_CONTAINS: return datum_bool(t[0] <= t[2] && t[3] <= t[1]);
    default: return datum_float(decay(function, t[0], t[1], t[2]));
    }
}
