/* Values as text. Nothing here depends on the locale. */
#pragma once

#include "base/buffer.h"
#include "value/value.h"

/* How rows are encoded for those who read them outside the engine. */
typedef struct {
    void (*write)(Buffer *out, const Value *row, size_t width);
    /* JSON has one null for null, NaN and the infinities. Rows that differ only so must count as one row, or
     * a subscriber would be told to remove a row that it should keep. */
    bool is_json;
} RowEncoding;

#define JSON_ROWS ((RowEncoding){print_json_row, true})

/* As on the wire: a float always has a point or an exponent, and NaN and the infinities are null. */
void print_json(Buffer *out, Datum datum);
void print_json_row(Buffer *out, const Value *row, size_t width);
/* In quotes, escaping only what JSON demands. */
void print_json_string(Buffer *out, Bytes text);
/* As an IQL literal that parses back to the identical value, where the value has one. That of a decimal does so in a `decimal` column. */
void print_literal(Buffer *out, Datum datum);
/* The shortest digits that read back, with no exponent and no ".0": 2, 2.5, 0.0001. */
void print_plain_float(Buffer *out, double real);
/* "int", "string", ... */
const char *type_name(ValueType type);
