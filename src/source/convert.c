#include "source/convert.h"

#include <math.h>

#include "base/scan.h"
#include "builtin/calendar.h"
#include "lang/text.h"
#include "value/float_text.h"
#include "value/print.h"

#define UNEXPECTED "a value in a form that is not understood"

/* The ids of built-in types are the same in every database. */
enum { OID_DATE = 1082, OID_TIMESTAMP = 1114, OID_TIMESTAMPTZ = 1184 };

static const struct {
    uint32_t oid;
    Carry carry;
} BUILT_IN[] = {{16, CARRY_BOOL},      {20, CARRY_INT},    {21, CARRY_INT},
                {23, CARRY_INT},       {26, CARRY_INT},    {114, CARRY_JSON},
                {700, CARRY_FLOAT},    {701, CARRY_FLOAT}, {1042, CARRY_PADDED},
                {1700, CARRY_DECIMAL}, {3802, CARRY_JSON}, {OID_DATE, CARRY_WHOLE_TIME}};

Conversion conversion_for(uint32_t oid, const char *name, int32_t modifier) {
    if (oid == OID_TIMESTAMP || oid == OID_TIMESTAMPTZ)
        return (Conversion){.carry = modifier >= 0 && modifier <= 3 ? CARRY_WHOLE_TIME : CARRY_FINE_TIME};
    if (strcmp(name, "vector") == 0 || strcmp(name, "halfvec") == 0)
        return (Conversion){CARRY_VECTOR, .dimension = modifier > 0 ? (uint32_t)modifier : 0};
    for (size_t i = 0; i < COUNT_OF(BUILT_IN); i++)
        if (BUILT_IN[i].oid == oid) return (Conversion){.carry = BUILT_IN[i].carry};
    return (Conversion){.carry = CARRY_TEXT};
}

void conversion_print_type(Conversion conversion, Buffer *out) {
    static const char *const TYPES[] = {[CARRY_TEXT] = "string",     [CARRY_PADDED] = "string",
                                        [CARRY_JSON] = "string",     [CARRY_BOOL] = "bool",
                                        [CARRY_INT] = "int",         [CARRY_FLOAT] = "float",
                                        [CARRY_DECIMAL] = "decimal", [CARRY_WHOLE_TIME] = "timestamp",
                                        [CARRY_FINE_TIME] = "float", [CARRY_VECTOR] = "vector"};
    bool is_array = conversion.array_delimiter != '\0';
    buffer_text(out, TYPES[is_array ? CARRY_TEXT : conversion.carry]);
    if (!is_array && conversion.dimension > 0) buffer_printf(out, "(%u)", conversion.dimension);
}

/* False for NaN and the infinities. */
static bool is_finite(Bytes number) { return number.length > 0 && is_digit(number.data[number.length - 1]); }

static double not_finite(Bytes text) {
    if (bytes_start_with(text, "N")) return NAN;
    return bytes_start_with(text, "-") ? -INFINITY : INFINITY;
}

static Bytes without_padding(Bytes text) {
    while (text.length > 0 && text.data[text.length - 1] == ' ') text.length--;
    return text;
}

static const char *convert_int(Bytes text, Datum *out) {
    bool is_negative = text.length > 0 && text.data[0] == '-';
    uint64_t size = 0;
    for (size_t i = is_negative; i < text.length; i++) {
        if (!is_digit(text.data[i])) return UNEXPECTED;
        size = size * 10 + (uint64_t)(text.data[i] - '0');
    }
    *out = datum_int((int64_t)(is_negative ? 0 - size : size));
    return NULL;
}

/* Takes up to `most` digits, and the mark behind them if it is `mark`. */
static int64_t take_field(Bytes *text, size_t most, char mark) {
    int64_t number = 0;
    size_t at = 0;
    for (; at < text->length && at < most && is_digit(text->data[at]); at++)
        number = number * 10 + text->data[at] - '0';
    take_bytes(text, at + (at < text->length && text->data[at] == mark));
    return number;
}

/* 2024-02-29[ 12:30:15[.123456][+00]][ BC] */
static const char *convert_time(Bytes text, bool is_fine, Datum *out) {
    /* Below this, floats are closer together than a microsecond. It is in the year 2248. */
    static const int64_t FINE_MS_MAX = INT64_C(1) << 43;
    if (bytes_end_with(text, "infinity")) {
        *out = datum_float(not_finite(text));
        return is_fine ? NULL : "an infinite time";
    }
    bool is_bc = bytes_end_with(text, " BC");
    if (is_bc) text.length -= 3;
    if (bytes_end_with(text, "+00")) text.length -= 3;
    int64_t year = take_field(&text, 7, '-'), month = take_field(&text, 2, '-'),
            day = take_field(&text, 2, ' ');
    int64_t hour = take_field(&text, 2, ':'), minute = take_field(&text, 2, ':');
    int64_t second = take_field(&text, 2, '.');
    size_t places = text.length;
    int64_t micros = take_field(&text, 6, '\0');
    for (; places < 6; places++) micros *= 10;
    if (text.length > 0 || month < 1 || month > 12 || (!is_fine && micros % 1000 != 0)) return UNEXPECTED;
    int64_t days = calendar_month_start(is_bc ? 1 - year : year, month) + day - 1;
    int64_t ms = (((days * 24 + hour) * 60 + minute) * 60 + second) * 1000 + micros / 1000;
    *out = datum_int(ms);
    if (!is_fine) return NULL;
    if (ms > -FINE_MS_MAX && ms < FINE_MS_MAX) {
        *out = datum_float((double)(ms * 1000 + micros % 1000) / 1000);
        return NULL;
    }
    *out = datum_float((double)ms);
    return micros % 1000 == 0 && (int64_t)out->real == ms ? NULL : "microseconds over 278 years from 1970";
}

/* [1,2.5,3] */
static const char *convert_vector(Bytes text, uint32_t dimension, Buffer *scratch, Datum *out) {
    if (!take_one_of(&text, "[") || !bytes_end_with(text, "]")) return UNEXPECTED;
    for (text.length--; text.length > 0;) {
        Bytes number = take_until(&text, ',');
        if (!is_finite(number)) return UNEXPECTED;
        float element = (float)float_parse(number.data, number.length);
        buffer_append(scratch, &element, sizeof element);
    }
    *out = datum_vector((const float *)(const void *)scratch->data, scratch->length / sizeof(float));
    return scratch->failed || (out->vector.count > 0 && (dimension == 0 || dimension == out->vector.count))
               ? NULL
               : UNEXPECTED;
}

static void print_element(Carry carry, Bytes text, Buffer *out) {
    bool is_number = carry == CARRY_INT || carry == CARRY_FLOAT || carry == CARRY_DECIMAL;
    if (carry == CARRY_BOOL)
        buffer_text(out, bytes_start_with(text, "t") ? "true" : "false");
    else if (carry == CARRY_JSON || carry == CARRY_VECTOR || (is_number && is_finite(text)))
        buffer_append(out, text.data, text.length);
    else
        print_json_string(out, carry == CARRY_PADDED ? without_padding(text) : text);
}

static void convert_element(Conversion conversion, Bytes *text, Buffer *element, Buffer *out) {
    bool is_quoted = take_one_of(text, "\"") != '\0';
    buffer_clear(element);
    while (text->length > 0) {
        char byte = text->data[0];
        if (is_quoted ? byte == '"' : byte == '}' || byte == conversion.array_delimiter) break;
        take_bytes(text, byte == '\\' && text->length > 1);
        buffer_byte(element, take_bytes(text, 1).data[0]);
    }
    if (is_quoted) take_one_of(text, "\"");
    out->failed |= element->failed;
    if (!is_quoted && bytes_equal(buffer_bytes(element), bytes_of("NULL")))
        buffer_text(out, "null");
    else
        print_element(conversion.carry, buffer_bytes(element), out);
}

/* {{1,NULL},{"a \"b\"",c}} */
static const char *convert_array(Conversion conversion, Bytes text, Buffer *scratch, Datum *out) {
    if (!bytes_start_with(text, "{")) return "an array whose first index is not 1";
    Buffer element FREED_BY(buffer_free) = buffer_make(scratch->memory);
    while (text.length > 0) {
        char mark = take_one_of(&text, (const char[]){'{', '}', conversion.array_delimiter, '\0'});
        if (mark == '\0')
            convert_element(conversion, &text, &element, scratch);
        else
            buffer_text(scratch, mark == '{' ? "[" : mark == '}' ? "]" : ",");
    }
    *out = datum_string(buffer_bytes(scratch));
    return NULL;
}

const char *convert_value(Conversion conversion, Bytes text, Buffer *scratch, Datum *out) {
    bool is_array = conversion.array_delimiter != '\0';
    Decimal decimal;
    buffer_clear(scratch);
    if ((is_array || conversion.carry <= CARRY_JSON) && find_invalid_utf8(text) != NULL)
        return "text that is not UTF-8";
    if (is_array) return convert_array(conversion, text, scratch, out);
    switch (conversion.carry) {
    case CARRY_TEXT:
    case CARRY_JSON: *out = datum_string(text); break;
    case CARRY_PADDED: *out = datum_string(without_padding(text)); break;
    case CARRY_BOOL: *out = datum_bool(bytes_start_with(text, "t")); break;
    case CARRY_INT: return convert_int(text, out);
    case CARRY_FLOAT:
        *out = datum_float(is_finite(text) ? float_parse(text.data, text.length) : not_finite(text));
        break;
    case CARRY_DECIMAL:
        if (!is_finite(text)) return "NaN or an infinity, which no decimal is";
        if (!decimal_parse(text, &decimal)) return "a number with more than the 38 digits of a decimal";
        *out = datum_decimal(decimal);
        break;
    case CARRY_WHOLE_TIME:
    case CARRY_FINE_TIME: return convert_time(text, conversion.carry == CARRY_FINE_TIME, out);
    case CARRY_VECTOR: return convert_vector(text, conversion.dimension, scratch, out);
    }
    return NULL;
}
