#include "base/buffer.h"

#include <stdarg.h>
#include <stdio.h>

enum { SMALLEST_BYTES = 256 };

void buffer_free(Buffer *buffer) {
    memory_free(buffer->memory, buffer->data, buffer->capacity);
    *buffer = buffer_make(buffer->memory);
}

char *buffer_reserve(Buffer *buffer, size_t size) {
    if (buffer->failed) return NULL;
    if (size > buffer->capacity - buffer->length || buffer->data == NULL) {
        size_t wanted = buffer->length + size < SMALLEST_BYTES ? SMALLEST_BYTES : buffer->length + size;
        buffer->failed = size > SIZE_MAX / 4 || !memory_grow(buffer->memory, &buffer->data, &buffer->capacity,
                                                             buffer->length, wanted, 1);
        if (buffer->failed) return NULL;
    }
    return buffer->data + buffer->length;
}

__attribute__((noinline)) static void grow_and_append(Buffer *buffer, const void *data, size_t size) {
    if (buffer_reserve(buffer, size) != NULL) buffer_append(buffer, data, size);
}

/* With growth kept apart, the usual case needs no stack frame. */
void buffer_append(Buffer *buffer, const void *data, size_t size) {
    if (size == 0 || buffer->failed) return;
    if (size > buffer->capacity - buffer->length) {
        grow_and_append(buffer, data, size);
        return;
    }
    buffer->length += size;
    memcpy(buffer->data + buffer->length - size, data, size);
}

void buffer_printf(Buffer *buffer, const char *format, ...) {
    for (size_t room = 128;;) {
        char *end = buffer_reserve(buffer, room);
        if (end == NULL) return;
        va_list arguments;
        va_start(arguments, format);
        int length = vsnprintf(end, room, format, arguments);
        va_end(arguments);
        if (length < 0) {
            buffer->failed = true;
            return;
        }
        if ((size_t)length < room) {
            buffer->length += (size_t)length;
            return;
        }
        room = (size_t)length + 1;
    }
}

void buffer_decimal(Buffer *buffer, int64_t number) {
    char digits[20];
    size_t start = sizeof digits;
    uint64_t rest = number < 0 ? 0 - (uint64_t)number : (uint64_t)number;
    do {
        digits[--start] = (char)('0' + rest % 10);
        rest /= 10;
    } while (rest != 0);
    if (number < 0) digits[--start] = '-';
    buffer_append(buffer, digits + start, sizeof digits - start);
}

Bytes buffer_move(Buffer *buffer, Arena *arena) {
    Bytes copy = {buffer->failed ? NULL : arena_text(arena, buffer_bytes(buffer)), buffer->length};
    buffer_free(buffer);
    return copy;
}
