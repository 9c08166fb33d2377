/* The heap record that an interned value points to. For this folder only. */
#pragma once

#include <stdatomic.h>

#include "value/value.h"

typedef struct Interned {
    struct Interned *next; /* In its hash bucket. */
    uint32_t hash;
    uint32_t length;  /* The size of `content`, in bytes. */
    atomic_uint mark; /* The last epoch in which it was seen to be in use. */
    uint32_t tag;     /* The top 16 bits of its value. */
    char content[];
} Interned;

/* A short decimal is its coefficient, made positive, and its scale. The last bits of an address are zeros,
 * and so can overlap with the scale that is shown. */
enum { ADDRESS_ZERO_BITS = 3 };

/* The content of an interned decimal. */
typedef struct __attribute__((packed)) {
    Wide coefficient;
    uint8_t scale;
} PackedDecimal;

static inline Interned *value_interned(Value value) {
    if (value >= VALUE_TAG_DECIMAL)
        return (Interned *)(uintptr_t)((value - VALUE_TAG_DECIMAL) >> SHOWN_SCALE_BITS << ADDRESS_ZERO_BITS);
    return (Interned *)(uintptr_t)(value & VALUE_ADDRESS_MASK);
}
