#include "base/arena.h"

#include <stdarg.h>
#include <stdio.h>

enum { FIRST_BLOCK_BYTES = 1024, LARGEST_BLOCK_BYTES = 256 * 1024 };

typedef struct ArenaBlock {
    struct ArenaBlock *next;
    size_t size;
} ArenaBlock;

void arena_free(Arena *arena) {
    /* The Arena itself may live in one of its blocks. */
    Memory *memory = arena->memory;
    ArenaBlock *block = arena->blocks;
    *arena = arena_make(memory);
    while (block != NULL) {
        ArenaBlock *next = block->next;
        memory_free(memory, block, block->size);
        block = next;
    }
}

size_t arena_bytes(const Arena *arena) {
    size_t bytes = 0;
    for (const ArenaBlock *block = arena->blocks; block != NULL; block = block->next) bytes += block->size;
    return bytes;
}

static void *take(Arena *arena, size_t size) {
    if (size > SIZE_MAX / 4) return NULL;
    size = (size + 7) & ~(size_t)7;
    if (size > arena->room || arena->next == NULL) {
        size_t block_size = arena->blocks == NULL
                                ? FIRST_BLOCK_BYTES
                                : arena->blocks->size * (arena->blocks->next == NULL ? 4 : 2);
        if (block_size > LARGEST_BLOCK_BYTES) block_size = LARGEST_BLOCK_BYTES;
        if (block_size < size + sizeof(ArenaBlock)) block_size = size + sizeof(ArenaBlock);
        ArenaBlock *block = memory_alloc(arena->memory, block_size);
        if (block == NULL) return NULL;
        *block = (ArenaBlock){arena->blocks, block_size};
        arena->blocks = block;
        arena->next = (char *)(block + 1);
        arena->room = block_size - sizeof *block;
    }
    void *taken = arena->next;
    arena->next += size;
    arena->room -= size;
    return taken;
}

bool arena_reserve(Arena *arena, size_t size) {
    char *taken = take(arena, size);
    if (taken == NULL) return false;
    arena->room += (size_t)(arena->next - taken);
    arena->next = taken;
    return true;
}

void *arena_array(Arena *arena, size_t count, size_t item_size) {
    size_t size;
    if (__builtin_mul_overflow(count, item_size, &size)) return NULL;
    void *array = take(arena, size);
    if (array != NULL) memset(array, 0, size);
    return array;
}

void *arena_copy(Arena *arena, const void *source, size_t size) {
    void *copy = take(arena, size);
    if (copy != NULL && size > 0) memcpy(copy, source, size);
    return copy;
}

char *arena_text(Arena *arena, Bytes text) {
    char *copy = take(arena, text.length + 1);
    if (copy == NULL) return NULL;
    if (text.length > 0) memcpy(copy, text.data, text.length);
    copy[text.length] = '\0';
    return copy;
}

char *arena_printf(Arena *arena, const char *format, ...) {
    char short_text[256];
    va_list arguments;
    va_start(arguments, format);
    int length = vsnprintf(short_text, sizeof short_text, format, arguments);
    va_end(arguments);
    if (length < 0) return NULL;
    if ((size_t)length < sizeof short_text) return arena_text(arena, (Bytes){short_text, (size_t)length});
    char *text = take(arena, (size_t)length + 1);
    if (text == NULL) return NULL;
    va_start(arguments, format);
    (void)vsnprintf(text, (size_t)length + 1, format, arguments);
    va_end(arguments);
    return text;
}

bool arena_grow(Arena *arena, void *items, size_t *capacity, size_t item_size) {
    size_t grown = *capacity == 0 ? 4 : *capacity * 2;
    void *fresh = arena_array(arena, grown, item_size);
    if (fresh == NULL) return false;
    void *old;
    memcpy(&old, items, sizeof old);
    if (*capacity > 0) memcpy(fresh, old, *capacity * item_size);
    memcpy(items, &fresh, sizeof fresh);
    *capacity = grown;
    return true;
}
