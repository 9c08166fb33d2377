#include "value/print.h"

#include <math.h>

#include "value/float_text.h"

static void print_float(Buffer *out, double real, FloatForm form) {
    char text[FLOAT_TEXT_BYTES_MAX];
    if (isfinite(real))
        buffer_append(out, text, float_format(real, form, text));
    else
        buffer_text(out, isnan(real) ? "NaN" : real < 0 ? "-inf" : "inf");
}

void print_plain_float(Buffer *out, double real) { print_float(out, real, FLOAT_PLAIN); }

static void print_json_float(Buffer *out, double real) {
    if (isfinite(real))
        print_float(out, real, FLOAT_MARKED);
    else
        buffer_text(out, "null");
}

/* The position of the next byte that needs an escape, or the length. */
static size_t skip_plain(Bytes text, size_t at) {
    static const bool ESCAPED[256] = {[0 ... ' ' - 1] = true, ['"'] = true, ['\\'] = true};
    while (at < text.length && !ESCAPED[(unsigned char)text.data[at]]) at++;
    return at;
}

/* IQL has JSON's escapes, but for \b and \f. */
static void print_quoted(Buffer *out, Bytes text, bool as_json) {
    buffer_byte(out, '"');
    size_t plain_from = 0;
    for (size_t i = 0; (i = skip_plain(text, i)) < text.length; i++) {
        unsigned char byte = (unsigned char)text.data[i];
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
            print_float(out, float_widen(datum.vector.items[i]), FLOAT_MARKED);
    }
    buffer_byte(out, ']');
}

static void print_decimal(Buffer *out, Decimal decimal) {
    char text[DECIMAL_TEXT_BYTES_MAX];
    buffer_append(out, text, decimal_format(decimal, text));
}

void print_json(Buffer *out, Datum datum) {
    switch (datum.type) {
    case TYPE_NULL: buffer_text(out, "null"); break;
    case TYPE_BOOL: buffer_text(out, datum.truth ? "true" : "false"); break;
    case TYPE_INT: buffer_decimal(out, datum.integer); break;
    case TYPE_FLOAT: print_json_float(out, datum.real); break;
    case TYPE_DECIMAL: print_decimal(out, decimal_in(datum)); break;
    case TYPE_STRING: print_json_string(out, datum.text); break;
    case TYPE_VECTOR:
    case TYPE_QVECTOR: print_elements(out, datum, true); break;
    }
}

void print_literal(Buffer *out, Datum datum) {
    switch (datum.type) {
    case TYPE_FLOAT:
        if (datum.digits != NULL)
            buffer_text(out, datum.digits);
        else
            print_float(out, datum.real, FLOAT_MARKED);
        break;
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
        [TYPE_QVECTOR] = "qvector", [TYPE_DECIMAL] = "decimal",
    };
    return names[type];
}

void print_json_row(Buffer *out, const Value *row, size_t width) {
    buffer_byte(out, '[');
    for (size_t i = 0; i < width; i++) {
        if (i > 0) buffer_byte(out, ',');
        print_json(out, value_datum(row[i]));
    }
    buffer_byte(out, ']');
}
