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

static inline bool bytes_start_with(Bytes text, const char *start) {
    return text.length >= strlen(start) && bytes_equal((Bytes){text.data, strlen(start)}, bytes_of(start));
}

static inline bool bytes_end_with(Bytes text, const char *end) {
    size_t length = strlen(end);
    return text.length >= length &&
           bytes_equal((Bytes){text.data + text.length - length, length}, bytes_of(end));
}
