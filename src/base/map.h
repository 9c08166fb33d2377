/* A hash map from runs of bytes to pointers. Each map has a random seed, so keys may come from clients.
 *
 * Ownership   Keys are borrowed, and must stay as they are while their entry exists.
 * Threads     One at a time, or any number that only read. */
#pragma once

#include "base/bytes.h"
#include "base/memory.h"

typedef struct {
    Memory *memory;
    struct MapEntry *entries;
    size_t count, capacity;
    uint64_t seed;
} Map;

static inline Map map_make(Memory *memory) { return (Map){.memory = memory}; }
void map_free(Map *map);

void *map_get(const Map *map, Bytes key);
/* Adds or replaces. `value` is not NULL. Replacing cannot fail. */
MUST_USE Status map_put(Map *map, Bytes key, void *value);
/* Gives the value that was there, or NULL. */
void *map_remove(Map *map, Bytes key);
/* The next value, or NULL at the end. Start `*position` at 0, and do not change the map meanwhile. */
void *map_next(const Map *map, size_t *position);

/* A loop over map_next, which declares `each`. */
// NOLINTBEGIN(bugprone-macro-parentheses): the arguments are declared here.
#define MAP_EACH(each, map, Type)                                                                            \
    for (size_t each##_at = 0, each##_once = 1; each##_once; each##_once = 0)                                \
        for (Type * each; (each = map_next(map, &each##_at)) != NULL;)
// NOLINTEND(bugprone-macro-parentheses)
