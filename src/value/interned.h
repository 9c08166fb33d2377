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

static inline Interned *value_interned(Value value) {
    return (Interned *)(uintptr_t)(value & VALUE_ADDRESS_MASK);
}
