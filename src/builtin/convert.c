/* From one type to another, and around null. */
#include <math.h>

#include "base/scan.h"
#include "builtin/family.h"
#include "builtin/unicode.h"
#include "lang/number.h"
#include "value/print.h"

static Datum parse_int(Bytes text) {
    bool negative = take_one_of(&text, "+-") == '-';
    int64_t integer;
    bool is_int =
        text.length > 0 && leading_digits(text) == text.length && read_int(text, negative, &integer);
    return is_int ? datum_int(integer) : datum_null();
}

static Datum parse_float(Bytes text) {
    bool negative = take_one_of(&text, "+-") == '-';
    Bytes rest = text;
    size_t digits = take_digits(&rest).length;
    if (take_one_of(&rest, ".")) digits += take_digits(&rest).length;
    if (take_one_of(&rest, "eE")) {
        take_one_of(&rest, "+-");
        if (take_digits(&rest).length == 0) return datum_null();
    }
    if (digits == 0 || rest.length > 0) return datum_null();
    double real = read_float(text);
    return isfinite(real) ? datum_float(negative ? -real : real) : datum_null();
}

/* It rounds the digits that the user sees: 2.675 gives 2.68, though the float is a little less. */
static Datum round_to_places(double real, uint64_t places, Buffer *scratch) {
    buffer_byte(scratch, '0'); /* Room for a carry. */
    print_plain_float(scratch, fabs(real));
    if (scratch->failed) return datum_null();
    size_t point = leading_digits(buffer_bytes(scratch));
    if (scratch->length - point <= places + 1) return datum_float(real);
    size_t kept = point + 1 + places;
    bool carries = scratch->data[kept] >= '5';
    for (size_t i = kept; carries && i-- > 0;) {
        if (i == point) continue;
        carries = scratch->data[i] == '9';
        scratch->data[i] = (char)(carries ? '0' : scratch->data[i] + 1);
    }
    double rounded = read_float((Bytes){scratch->data, kept});
    return datum_float(real < 0 ? -rounded : rounded);
}

static Datum round_number(const Datum *arguments, size_t count, Buffer *scratch) {
    Datum number = arguments[0];
    if (count == 2 && arguments[1].integer < 0) return datum_null();
    if (number.type == TYPE_INT) return number;
    if (!isfinite(number.real)) return datum_null();
    return count == 1 ? whole_float_result(round(number.real))
                      : round_to_places(number.real, (uint64_t)arguments[1].integer, scratch);
}

static Datum to_decimal(Datum value) {
    Decimal decimal;
    bool is_one = value.type == TYPE_STRING ? decimal_parse(unicode_trim(value.text), &decimal) : datum_to_decimal(value, &decimal);
    return is_one ? datum_decimal(decimal) : datum_null();
}

static Datum to_string(Datum value, Buffer *scratch) {
    if (value.type == TYPE_STRING) return value;
    if (value.type == TYPE_FLOAT)
        print_plain_float(scratch, value.real);
    else
        print_literal(scratch, value);
    return datum_string(buffer_bytes(scratch));
}

Datum call_convert(Function function, const Datum *arguments, size_t count, Buffer *scratch) {
    Datum first = arguments[0];
    bool is_text = first.type == TYPE_STRING;
    switch (function) {
    case FUNCTION_IF: return arguments[first.type == TYPE_BOOL && first.truth ? 1 : 2];
    case FUNCTION_IS_NULL: return datum_bool(first.type == TYPE_NULL);
    case FUNCTION_COALESCE:
        for (size_t i = 1; i < count && first.type == TYPE_NULL; i++) first = arguments[i];
        return first;
    case FUNCTION_PARSE_INT: return is_text ? parse_int(unicode_trim(first.text)) : first;
    case FUNCTION_PARSE_FLOAT:
        return is_text ? parse_float(unicode_trim(first.text)) : datum_float(datum_to_float(first));
    case FUNCTION_PARSE_TIME: return is_text ? parse_time(first.text) : first;
    case FUNCTION_TO_DECIMAL: return to_decimal(first);
    case FUNCTION_ROUND: return round_number(arguments, count, scratch);
    default: return to_string(first, scratch);
    }
}
