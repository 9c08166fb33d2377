/* A borrowed run of bytes. It need not end in a zero, and may hold zeros. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <string.h>

typedef struct {
    const char *data;
    size_t length;
} Bytes;

/* For printf's "%.*s". */
#define BYTES_ARG(bytes) (int)(bytes).length, (bytes).data

static inline Bytes bytes_of(const char *text) { return (Bytes){text, strlen(text)}; }

static inline int bytes_compare(Bytes a, Bytes b) {
    size_t shared = a.length < b.length ? a.length : b.length;
    int order = shared == 0 ? 0 : memcmp(a.data, b.data, shared);
    return order != 0 ? order : (a.length > b.length) - (a.length < b.length);
}

static inline bool bytes_equal(Bytes a, Bytes b) { return a.length == b.length && bytes_compare(a, b) == 0; }
