#include "builtin/call.h"

#include "builtin/family.h"
#include "builtin/regex.h"

double builtin_number(Datum number) {
    ASSERT(datum_is_number(number));
    return number.type == TYPE_INT ? (double)number.integer : number.real;
}

Status builtin_call(Function function, const Datum *arguments, size_t count, Buffer *scratch, Datum *out) {
    ASSERT(function != FUNCTION_TIME_NOW && count >= function_least_arguments(function));
    buffer_clear(scratch);
    *out = datum_null();
    for (size_t i = 0; i < count; i++)
        if ((function_takes(function, i) & 1U << arguments[i].type) == 0) return ENTAIL_OK;
    if (function < FUNCTION_LEN)
        *out = call_math(function, arguments);
    else if (function < FUNCTION_STARTS_WITH)
        *out = call_string(function, arguments, count, scratch);
    else if (function < FUNCTION_IS_NULL)
        *out = call_text(function, arguments, scratch);
    else if (function < FUNCTION_TIME_NOW)
        *out = call_convert(function, arguments, count, scratch);
    else if (function < FUNCTION_EUCLIDEAN)
        *out = call_time(function, arguments);
    else if (function < FUNCTION_QUANTIZE_LINEAR)
        *out = call_vector(function, arguments, scratch);
    else if (function < FUNCTION_LSH_BUCKET)
        *out = call_quantized(function, arguments, scratch);
    else
        *out = call_lsh(function, arguments, scratch);
    return buffer_status(scratch);
}

uint64_t builtin_extra_steps(Function function, const Datum *arguments) {
    if (function != FUNCTION_REGEX_MATCH) return 0;
    return regex_work(datum_content(arguments[1]), datum_content(arguments[0]).length) / CALL_BYTES_PER_STEP;
}
