/* Many allocations with one lifetime, so that failure paths have nothing to free.
 *
 * Threads     One at a time. */
#pragma once

#include "base/bytes.h"
#include "base/memory.h"

typedef struct {
    Memory *memory;
    struct ArenaBlock *blocks;
    char *next;
    size_t room;
} Arena;

static inline Arena arena_make(Memory *memory) { return (Arena){.memory = memory}; }
/* Frees all that the arena gave out. It can be used again. */
void arena_free(Arena *arena);
/* Makes room for so many bytes in one block. False when memory runs out. */
MUST_USE bool arena_reserve(Arena *arena, size_t size);

size_t arena_bytes(const Arena *arena);

/* Zeroed and aligned to 8 bytes. These give NULL only when memory runs out, also for a size of 0. */
MUST_USE void *arena_array(Arena *arena, size_t count, size_t item_size);
MUST_USE void *arena_copy(Arena *arena, const void *source, size_t size);
/* The copy ends in a zero. */
MUST_USE char *arena_text(Arena *arena, Bytes text);
MUST_USE char *arena_printf(Arena *arena, const char *format, ...) PRINTF_LIKE(2, 3);

#define ARENA_NEW(arena, Type) ((Type *)arena_array(arena, 1, sizeof(Type)))
#define ARENA_ARRAY(arena, Type, count) ((Type *)arena_array(arena, count, sizeof(Type)))

MUST_USE bool arena_grow(Arena *arena, void *items, size_t *capacity, size_t item_size);
/* Appends to a LIST that lives in the arena. False when memory runs out. */
#define ARENA_PUSH(arena, list, ...)                                                                         \
    (((list).count < (list).capacity ||                                                                      \
      arena_grow(arena, &(list).items, &(list).capacity, sizeof *(list).items)) &&                           \
     ((list).items[(list).count] = (__VA_ARGS__), (list).count++, true))
