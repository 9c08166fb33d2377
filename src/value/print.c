#include "value/print.h"

#include <float.h>
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

/* digits * 10^exponent */
typedef struct {
    uint64_t digits;
    int exponent;
} Decimal;

/* With no point in the text, the locale has no say. */
static double decimal_value(Decimal decimal) {
    char text[48];
    (void)snprintf(text, sizeof text, "%" PRIu64 "e%d", decimal.digits, decimal.exponent);
    return strtod(text, NULL);
}

static Decimal round_to_digits(double magnitude, int count) {
    char text[48];
    (void)snprintf(text, sizeof text, "%.*e", count - 1, magnitude);
    Decimal decimal = {0};
    const char *at = text;
    for (; *at != 'e'; at++)
        if (*at >= '0' && *at <= '9') decimal.digits = decimal.digits * 10 + (uint64_t)(*at - '0');
    decimal.exponent = (int)strtol(at + 1, NULL, 10) - (count - 1);
    return decimal;
}

/* The floats that people write have few places. Both operands of the division are exact, so it rounds just
 * as reading the digits would; and no two decimals of up to 15 digits read as one double. */
static bool find_short_decimal(double magnitude, Decimal *out) {
    double scale = 1;
    for (int places = 0; places <= 9 && magnitude * scale < 1e15; places++) {
        uint64_t digits = (uint64_t)llround(magnitude * scale);
        if ((double)digits / scale == magnitude) {
            *out = (Decimal){digits, -places};
            return true;
        }
        scale *= 10;
    }
    return false;
}

static Decimal shortest_double(double magnitude) {
    Decimal decimal;
    if (find_short_decimal(magnitude, &decimal)) return decimal;
    int exponent;
    bool is_power_of_two = frexp(magnitude, &exponent) == 0.5;
    for (int count = magnitude < DBL_MIN ? 1 : DBL_DIG; count < DBL_DECIMAL_DIG; count++) {
        decimal = round_to_digits(magnitude, count);
        if (decimal_value(decimal) == magnitude) return decimal;
        /* The gap above a power of two is twice the gap below, so the farther decimal may read back. */
        decimal.digits++;
        if (is_power_of_two && decimal_value(decimal) == magnitude) return decimal;
    }
    return round_to_digits(magnitude, DBL_DECIMAL_DIG);
}

/* The parser reads a vector's element as a double, and then narrows it. */
static Decimal shortest_element(float magnitude) {
    for (int count = magnitude < FLT_MIN ? 1 : FLT_DIG; count < FLT_DECIMAL_DIG; count++) {
        Decimal decimal = round_to_digits(magnitude, count);
        if ((float)decimal_value(decimal) == magnitude) return decimal;
    }
    return round_to_digits(magnitude, FLT_DECIMAL_DIG);
}

static void print_zeros(Buffer *out, int count) {
    for (int i = 0; i < count; i++) buffer_byte(out, '0');
}

typedef enum { FORM_PLAIN, FORM_MARKED_AS_FLOAT } FloatForm;

static void print_decimal(Buffer *out, bool negative, Decimal decimal, FloatForm form) {
    if (decimal.digits == 0) decimal.exponent = 0;
    for (; decimal.digits != 0 && decimal.digits % 10 == 0; decimal.exponent++) decimal.digits /= 10;
    char room[20];
    char *digits = room + sizeof room;
    do {
        *--digits = (char)('0' + decimal.digits % 10);
        decimal.digits /= 10;
    } while (decimal.digits != 0);
    int count = (int)(room + sizeof room - digits);
    int point = count + decimal.exponent;

    if (negative) buffer_byte(out, '-');
    if (form == FORM_MARKED_AS_FLOAT && (point > 16 || point < -4)) {
        buffer_byte(out, digits[0]);
        if (count > 1) buffer_byte(out, '.');
        buffer_append(out, digits + 1, (size_t)count - 1);
        buffer_byte(out, 'e');
        buffer_decimal(out, point - 1);
    } else if (point <= 0) {
        buffer_text(out, "0.");
        print_zeros(out, -point);
        buffer_append(out, digits, (size_t)count);
    } else if (point < count) {
        buffer_append(out, digits, (size_t)point);
        buffer_byte(out, '.');
        buffer_append(out, digits + point, (size_t)(count - point));
    } else {
        buffer_append(out, digits, (size_t)count);
        print_zeros(out, point - count);
        if (form == FORM_MARKED_AS_FLOAT) buffer_text(out, ".0");
    }
}

static void print_float(Buffer *out, double real, FloatForm form) {
    if (isnan(real))
        buffer_text(out, "NaN");
    else if (isinf(real))
        buffer_text(out, real < 0 ? "-inf" : "inf");
    else
        print_decimal(out, signbit(real) != 0, shortest_double(fabs(real)), form);
}

void print_plain_float(Buffer *out, double real) { print_float(out, real, FORM_PLAIN); }

static void print_json_float(Buffer *out, double real) {
    if (isfinite(real))
        print_float(out, real, FORM_MARKED_AS_FLOAT);
    else
        buffer_text(out, "null");
}

static void print_literal_element(Buffer *out, float element) {
    if (isfinite(element))
        print_decimal(out, signbit(element) != 0, shortest_element(fabsf(element)), FORM_MARKED_AS_FLOAT);
    else
        print_float(out, element, FORM_MARKED_AS_FLOAT);
}

/* IQL has JSON's escapes, but for \b and \f. */
static void print_quoted(Buffer *out, Bytes text, bool as_json) {
    buffer_byte(out, '"');
    size_t plain_from = 0;
    for (size_t i = 0; i < text.length; i++) {
        unsigned char byte = (unsigned char)text.data[i];
        if (byte >= ' ' && byte != '"' && byte != '\\') continue;
        buffer_append(out, text.data + plain_from, i - plain_from);
        plain_from = i + 1;
        buffer_byte(out, '\\');
        if (byte >= ' ')
            buffer_byte(out, (char)byte);
        else if (byte == '\n' || byte == '\t' || byte == '\r' || (as_json && (byte == '\b' || byte == '\f')))
            buffer_byte(out, "btnvfr"[byte - '\b']);
        else
            buffer_printf(out, "u%04x", byte);
    }
    if (plain_from < text.length) buffer_append(out, text.data + plain_from, text.length - plain_from);
    buffer_byte(out, '"');
}

void print_json_string(Buffer *out, Bytes text) { print_quoted(out, text, true); }

static void print_elements(Buffer *out, Datum datum, bool as_json) {
    size_t count = datum.type == TYPE_VECTOR ? datum.vector.count : datum.qvector.count;
    buffer_byte(out, '[');
    for (size_t i = 0; i < count; i++) {
        if (i > 0) buffer_text(out, as_json ? "," : ", ");
        if (datum.type == TYPE_QVECTOR)
            buffer_decimal(out, datum.qvector.items[i]);
        else if (as_json)
            print_json_float(out, datum.vector.items[i]);
        else
            print_literal_element(out, datum.vector.items[i]);
    }
    buffer_byte(out, ']');
}

void print_json(Buffer *out, Datum datum) {
    switch (datum.type) {
    case TYPE_NULL: buffer_text(out, "null"); break;
    case TYPE_BOOL: buffer_text(out, datum.truth ? "true" : "false"); break;
    case TYPE_INT: buffer_decimal(out, datum.integer); break;
    case TYPE_FLOAT: print_json_float(out, datum.real); break;
    case TYPE_STRING: print_json_string(out, datum.text); break;
    case TYPE_VECTOR:
    case TYPE_QVECTOR: print_elements(out, datum, true); break;
    }
}

void print_literal(Buffer *out, Datum datum) {
    switch (datum.type) {
    case TYPE_FLOAT: print_float(out, datum.real, FORM_MARKED_AS_FLOAT); break;
    case TYPE_STRING: print_quoted(out, datum.text, false); break;
    case TYPE_VECTOR: print_elements(out, datum, false); break;
    case TYPE_QVECTOR:
        print_elements(out, datum, false);
        buffer_text(out, "i8");
        break;
    default: print_json(out, datum);
    }
}

const char *type_name(ValueType type) {
    static const char *const names[] = {
        [TYPE_NULL] = "null",       [TYPE_BOOL] = "bool",     [TYPE_INT] = "int",
        [TYPE_FLOAT] = "float",     [TYPE_STRING] = "string", [TYPE_VECTOR] = "vector",
        [TYPE_QVECTOR] = "qvector",
    };
    return names[type];
}
