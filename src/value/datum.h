/* A value as a tagged union that borrows its bytes. Syntax trees, parameters and log records hold these. The
 * evaluator works on the one-word form in value/value.h. */
#pragma once

#include <stdint.h>

#include "base/arena.h"

typedef enum { TYPE_NULL, TYPE_BOOL, TYPE_INT, TYPE_FLOAT, TYPE_STRING, TYPE_VECTOR, TYPE_QVECTOR } ValueType;

typedef struct {
    ValueType type;
    union {
        bool truth;
        int64_t integer;
        double real;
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
static inline bool datum_is_number(Datum datum) { return datum.type == TYPE_INT || datum.type == TYPE_FLOAT; }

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
    if (datum->type != TYPE_STRING && datum->type != TYPE_VECTOR && datum->type != TYPE_QVECTOR) return true;
    const void *copy = arena_copy(arena, content.data, content.length);
    if (datum->type == TYPE_STRING) datum->text.data = copy;
    if (datum->type == TYPE_VECTOR) datum->vector.items = copy;
    if (datum->type == TYPE_QVECTOR) datum->qvector.items = copy;
    return copy != NULL;
}
