/* From the text of a Postgres value to a value of Entail, for both the copy and the stream. Nothing is
 * rounded: a value that has no exact form here is refused. The text follows the settings of postgres_connect.
 *
 * Threads     Any. */
#pragma once

#include "base/buffer.h"
#include "value/datum.h"

typedef enum {
    CARRY_TEXT,
    CARRY_PADDED, /* char(n), whose last blanks mean nothing. */
    CARRY_JSON,
    CARRY_BOOL,
    CARRY_INT,
    CARRY_FLOAT,
    CARRY_DECIMAL,
    CARRY_WHOLE_TIME, /* Milliseconds since 1970, as an int. */
    CARRY_FINE_TIME,  /* The same as a float, whose fraction holds the microseconds. */
    CARRY_VECTOR,
} Carry;

typedef struct {
    Carry carry;          /* Of an array's elements, if it is one. */
    char array_delimiter; /* 0 unless it is an array. */
    uint32_t dimension;   /* Of a vector; 0 is any. */
} Conversion;

/* For a type that is neither a domain nor an array. */
Conversion conversion_for(uint32_t oid, const char *name, int32_t modifier);
/* The column's type, as a schema writes it. */
void conversion_print_type(Conversion conversion, Buffer *out);

/* The datum borrows from `text` or from `scratch`, which may run out of memory. Returns NULL, or what the
 * value is that cannot be carried. */
const char *convert_value(Conversion conversion, Bytes text, Buffer *scratch, Datum *out);
