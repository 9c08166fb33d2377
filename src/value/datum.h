/* A value as a tagged union that borrows its bytes. Syntax trees, parameters and log records hold these. The
 * evaluator works on the one-word form in value/value.h. */
#pragma once

#include <stdint.h>

#include "base/arena.h"
#include "value/decimal.h"

typedef enum { TYPE_NULL, TYPE_BOOL, TYPE_INT, TYPE_FLOAT, TYPE_DECIMAL, TYPE_STRING, TYPE_VECTOR, TYPE_QVECTOR } ValueType;

typedef struct {
    ValueType type;
    uint32_t scale; /* Of a decimal. */
    union {
        bool truth;
        int64_t integer;
        struct {
            double real;
            /* A literal or a parameter is a float until it meets a decimal. This is how it was written, with a
             * zero at its end, if the float does not tell that; and otherwise NULL. */
            const char *digits;
        };
        uint64_t coefficient[2]; /* A Wide would double the alignment. */
        Bytes text; /* Valid UTF-8. */
        struct {
            const float *items;
            size_t count;
        } vector;
        struct {
            const int8_t *items;
            size_t count;
        } qvector;
    };
} Datum;

static inline Datum datum_null(void) { return (Datum){.type = TYPE_NULL}; }
static inline Datum datum_bool(bool truth) { return (Datum){.type = TYPE_BOOL, .truth = truth}; }
static inline Datum datum_int(int64_t integer) { return (Datum){.type = TYPE_INT, .integer = integer}; }
static inline Datum datum_float(double real) { return (Datum){.type = TYPE_FLOAT, .real = real}; }
static inline Datum datum_string(Bytes text) { return (Datum){.type = TYPE_STRING, .text = text}; }
static inline Datum datum_vector(const float *items, size_t count) {
    return (Datum){.type = TYPE_VECTOR, .vector = {items, count}};
}
static inline Datum datum_qvector(const int8_t *items, size_t count) {
    return (Datum){.type = TYPE_QVECTOR, .qvector = {items, count}};
}
static inline Datum datum_decimal(Decimal decimal) {
    Datum datum = {.type = TYPE_DECIMAL, .scale = decimal.scale};
    memcpy(datum.coefficient, &decimal.coefficient, sizeof datum.coefficient);
    return datum;
}
static inline Decimal decimal_in(Datum datum) {
    Decimal decimal = {.scale = datum.scale};
    memcpy(&decimal.coefficient, datum.coefficient, sizeof datum.coefficient);
    return decimal;
}
static inline bool datum_is_number(Datum datum) { return datum.type >= TYPE_INT && datum.type <= TYPE_DECIMAL; }
static inline bool datum_has_digits(Datum datum) { return datum.type == TYPE_FLOAT && datum.digits != NULL; }
/* Whole digits are meant exactly, as an id is, so only a decimal may take those that no int can. */
static inline bool datum_is_long_whole(Datum datum) { return datum_has_digits(datum) && strpbrk(datum.digits, ".eE") == NULL; }
#define LONG_WHOLE_MESSAGE "This whole number does not fit the 64 bits of an int. Put it in double quotes to keep its digits, or add .0 for the nearest float. Beside a decimal, e0 at its end keeps it exact"

/* For a float that was read from `text`, which has no sign. Sets its `digits` if need be. False when memory runs
 * out. */
MUST_USE bool datum_note_digits(Arena *arena, Bytes text, Datum *real);
/* False if it is no number, or if no decimal has all its digits. */
bool datum_to_decimal(Datum number, Decimal *out);
/* The nearest. */
double datum_to_float(Datum number);

static inline bool datum_has_negative_zero(Datum datum) {
    if (datum.type == TYPE_FLOAT) return datum.real == 0 && __builtin_signbit(datum.real);
    bool found = false;
    for (size_t i = 0; datum.type == TYPE_VECTOR && i < datum.vector.count; i++) {
        uint32_t bits;
        memcpy(&bits, &datum.vector.items[i], sizeof bits);
        found |= bits == UINT32_C(0x80000000);
    }
    return found;
}

/* The bytes that the datum borrows; none for null, bools and numbers. */
static inline Bytes datum_content(Datum datum) {
    switch (datum.type) {
    case TYPE_STRING: return datum.text;
    case TYPE_VECTOR: return (Bytes){(const char *)datum.vector.items, datum.vector.count * sizeof(float)};
    case TYPE_QVECTOR: return (Bytes){(const char *)datum.qvector.items, datum.qvector.count};
    default: return (Bytes){"", 0};
    }
}

/* Copies those bytes to the arena, and makes the datum borrow the copy. False when memory runs out. */
MUST_USE static inline bool datum_keep(Arena *arena, Datum *datum) {
    Bytes content = datum_content(*datum);
    if (datum_has_digits(*datum)) return (datum->digits = arena_text(arena, bytes_of(datum->digits))) != NULL;
    if (datum->type != TYPE_STRING && datum->type != TYPE_VECTOR && datum->type != TYPE_QVECTOR) return true;
    const void *copy = arena_copy(arena, content.data, content.length);
    if (datum->type == TYPE_STRING) datum->text.data = copy;
    if (datum->type == TYPE_VECTOR) datum->vector.items = copy;
    if (datum->type == TYPE_QVECTOR) datum->qvector.items = copy;
    return copy != NULL;
}
