#include "builtin/call.h"

#include "builtin/family.h"
#include "builtin/regex.h"

enum { DECODED_BYTES_PER_STEP = 8 }; /* Of a text that is taken apart, which is slower than copying it. */

Status builtin_call(Function function, const Datum *arguments, size_t count, Buffer *scratch, Datum *out) {
    ASSERT(function != FUNCTION_TIME_NOW && count >= function_least_arguments(function));
    buffer_clear(scratch);
    *out = datum_null();
    for (size_t i = 0; i < count; i++)
        if ((function_takes(function, i) & 1U << arguments[i].type) == 0) return ENTAIL_OK;
    if (is_decimal_call(function, arguments, count)) return call_decimal(function, arguments, count, out);
    if (function < FUNCTION_LEN)
        *out = call_math(function, arguments);
    else if (function < FUNCTION_STARTS_WITH)
        *out = call_string(function, arguments, count, scratch);
    else if (function < FUNCTION_IF)
        *out = call_text(function, arguments, scratch);
    else if (function < FUNCTION_TIME_NOW)
        *out = call_convert(function, arguments, count, scratch);
    else if (function < FUNCTION_DATE_TRUNC)
        *out = call_time(function, arguments);
    else if (function < FUNCTION_JSON_GET)
        *out = call_date(function, arguments, count, scratch);
    else if (function < FUNCTION_NFC)
        *out = call_json_get(arguments, count, scratch);
    else if (function < FUNCTION_EUCLIDEAN)
        *out = call_spelling(function, arguments[0], scratch);
    else if (function < FUNCTION_QUANTIZE_LINEAR)
        *out = call_vector(function, arguments, scratch);
    else if (function < FUNCTION_LSH_BUCKET)
        *out = call_quantized(function, arguments, scratch);
    else
        *out = call_lsh(function, arguments, scratch);
    return buffer_status(scratch);
}

Status builtin_check_constant(Function function, size_t argument, Datum value, Error *err) {
    if (function < FUNCTION_DATE_TRUNC || function > FUNCTION_FORMAT_TIME || value.type != TYPE_STRING)
        return ENTAIL_OK;
    return check_date_constant(function, argument, value.text, err);
}

uint64_t builtin_extra_steps(Function function, const Datum *arguments) {
    if (function == FUNCTION_JSON_GET || function == FUNCTION_NFC || function == FUNCTION_UNACCENT)
        return datum_content(arguments[0]).length / DECODED_BYTES_PER_STEP;
    if (function != FUNCTION_REGEX_MATCH) return 0;
    return regex_work(datum_content(arguments[1]), datum_content(arguments[0]).length) / CALL_BYTES_PER_STEP;
}
