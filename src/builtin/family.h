/* The families of functions behind builtin_call. Not for use outside src/builtin.
 *
 * Each takes only its own range of Function, with arguments of the right number and types. One that runs out
 * of memory leaves `scratch` failed, and then its result is not read. */
#pragma once

#include "builtin/calendar.h"
#include "builtin/call.h"

bool is_decimal_call(Function function, const Datum *arguments, size_t count);
MUST_USE Status call_decimal(Function function, const Datum *arguments, size_t count, Datum *out);
Datum call_math(Function function, const Datum *arguments);
Datum call_string(Function function, const Datum *arguments, size_t count, Buffer *scratch);
Datum call_text(Function function, const Datum *arguments, Buffer *scratch);
Datum call_convert(Function function, const Datum *arguments, size_t count, Buffer *scratch);
Datum call_time(Function function, const Datum *arguments);
Datum call_date(Function function, const Datum *arguments, size_t count, Buffer *scratch);
Datum call_json_get(const Datum *arguments, size_t count, Buffer *scratch);
Datum call_spelling(Function function, Datum string, Buffer *scratch);
Datum call_vector(Function function, const Datum *arguments, Buffer *scratch);
Datum call_quantized(Function function, const Datum *arguments, Buffer *scratch);
Datum call_lsh(Function function, const Datum *arguments, Buffer *scratch);

MUST_USE Status check_date_constant(Function function, size_t argument, Bytes text, Error *err);

Datum compare_versions(Bytes first, Bytes second);

/* For a float with no fraction: an int if it fits, null if it is not finite, and else itself. */
Datum whole_float_result(double whole);
/* From the three dot products of two vectors, neither of which is zero. */
double cosine_distance(double ab, double aa, double bb);

/* Room for a vector in `scratch`, which is empty, and so aligned. NULL when memory runs out. */
static inline float *scratch_floats(Buffer *scratch, size_t count) {
    return (float *)(void *)buffer_reserve(scratch, count * sizeof(float));
}
