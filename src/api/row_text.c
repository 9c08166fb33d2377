#include "api/row_text.h"

#include <math.h>

#include "base/status.h"
#include "lang/number.h"
#include "lang/text.h"

typedef struct {
    const char *at;
    char *room;
} Reader;

static Datum read_scalar(Reader *reader) {
    bool negative = *reader->at == '-', whole = true;
    const char *start = reader->at + negative;
    for (reader->at = start; *reader->at != ',' && *reader->at != ']'; reader->at++)
        whole &= is_digit(*reader->at);
    if (!is_digit(*start)) return *start == 'n' ? datum_null() : datum_bool(*start == 't');
    Bytes digits = text_between(start, reader->at);
    if (!whole) return datum_float(negative ? -read_float(digits) : read_float(digits));
    int64_t integer = 0;
    bool fits = read_int(digits, negative, &integer);
    ASSERT(fits);
    return datum_int(integer);
}

static int hex_value(char digit) { return is_digit(digit) ? digit - '0' : digit - 'a' + 10; }

static char read_escape(Reader *reader) {
    char letter = *reader->at++;
    switch (letter) {
    case 'b': return '\b';
    case 't': return '\t';
    case 'n': return '\n';
    case 'f': return '\f';
    case 'r': return '\r';
    case 'u': /* Only control characters are written so. */
        reader->at += 4;
        return (char)(hex_value(reader->at[-2]) * 16 + hex_value(reader->at[-1]));
    default: return letter;
    }
}

static Datum read_string(Reader *reader) {
    const char *start = reader->room;
    reader->at++;
    for (char byte; (byte = *reader->at++) != '"';)
        *reader->room++ = byte == '\\' ? read_escape(reader) : byte;
    Datum string = datum_string(text_between(start, reader->room));
    *reader->room++ = '\0';
    return string;
}

/* A float is never written as an int is, which tells a vector from a qvector. */
static Datum read_vector(Reader *reader) {
    reader->room += -(uintptr_t)reader->room % sizeof(float);
    float *floats = (float *)(void *)reader->room;
    int8_t *bytes = (int8_t *)reader->room;
    size_t count = 0;
    bool quantized = false;
    for (reader->at++; *reader->at != ']'; count++) {
        Datum element = read_scalar(reader);
        quantized = element.type == TYPE_INT;
        if (quantized)
            bytes[count] = (int8_t)element.integer;
        else
            floats[count] = element.type == TYPE_FLOAT ? (float)element.real : NAN;
        reader->at += *reader->at == ',';
    }
    reader->at++;
    Datum vector = quantized ? datum_qvector(bytes, count) : datum_vector(floats, count);
    reader->room += datum_content(vector).length;
    return vector;
}

void row_text_read(Bytes text, Datum *cells, size_t count, char *room) {
    Reader reader = {text.data, room};
    for (size_t i = 0; i < count; i++) {
        char first = *++reader.at; /* Past the bracket or the comma. */
        cells[i] = first == '"'   ? read_string(&reader)
                   : first == '[' ? read_vector(&reader)
                                  : read_scalar(&reader);
    }
    ASSERT(count == 0 || reader.at + 1 == text_end(text));
}
