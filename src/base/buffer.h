/* A growing run of bytes. Running out of memory is sticky: append freely, and check once at the end. */
#pragma once

#include "base/arena.h"

typedef struct {
    Memory *memory;
    char *data;
    size_t length, capacity;
    bool failed;
} Buffer;

static inline Buffer buffer_make(Memory *memory) { return (Buffer){.memory = memory}; }
/* The buffer can be used again. */
void buffer_free(Buffer *buffer);

/* Moves the text into the arena, where it ends in a zero, and frees the buffer. It has no `data` if memory
 * has run out, now or before. */
MUST_USE Bytes buffer_move(Buffer *buffer, Arena *arena);

/* Room for `size` more bytes, at the end; the caller adds what it used to `length`. NULL once failed. */
char *buffer_reserve(Buffer *buffer, size_t size);
void buffer_append(Buffer *buffer, const void *data, size_t size);
void buffer_printf(Buffer *buffer, const char *format, ...) PRINTF_LIKE(2, 3);
void buffer_decimal(Buffer *buffer, int64_t number);

static inline void buffer_text(Buffer *buffer, const char *text) {
    buffer_append(buffer, text, strlen(text));
}

static inline void buffer_byte(Buffer *buffer, char byte) {
    if (buffer->length < buffer->capacity)
        buffer->data[buffer->length++] = byte;
    else
        buffer_append(buffer, &byte, 1);
}

static inline void buffer_clear(Buffer *buffer) {
    buffer->length = 0;
    buffer->failed = false;
}

static inline Bytes buffer_bytes(const Buffer *buffer) {
    return (Bytes){buffer->data != NULL ? buffer->data : "", buffer->length};
}

static inline Status buffer_status(const Buffer *buffer) {
    return buffer->failed ? ENTAIL_NO_MEMORY : ENTAIL_OK;
}
