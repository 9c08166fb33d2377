/* Open addressing with linear probing; a removal shifts later entries back, so there are no tombstones. */
#include "base/map.h"

#include <xxhash.h>

/* A table this small is cheap to search whatever collides, and so is spared a call for randomness. */
enum { UNSEEDED_CAPACITY_MAX = 64 };

typedef struct MapEntry {
    Bytes key;
    uint64_t hash;
    void *value;
} MapEntry;

void map_free(Map *map) {
    memory_free(map->memory, map->entries, map->capacity * sizeof(MapEntry));
    *map = map_make(map->memory);
}

static uint64_t hash_key(const Map *map, Bytes key) {
    return XXH3_64bits_withSeed(key.data, key.length, map->seed);
}

static MapEntry *find(const Map *map, Bytes key, uint64_t hash) {
    for (size_t at = hash;; at++) {
        MapEntry *entry = &map->entries[at & (map->capacity - 1)];
        if (entry->value == NULL || (entry->hash == hash && bytes_equal(entry->key, key))) return entry;
    }
}

static Status grow(Map *map) {
    Map grown = *map;
    grown.capacity = map->capacity == 0 ? 16 : map->capacity * 2;
    TRY_ALLOC(grown.entries = memory_zalloc(map->memory, grown.capacity * sizeof(MapEntry)));
    if (grown.capacity > UNSEEDED_CAPACITY_MAX && map->seed == 0)
        map->memory->env->random(map->memory->env, &grown.seed, sizeof grown.seed);
    for (size_t i = 0; i < map->capacity; i++) {
        MapEntry entry = map->entries[i];
        if (entry.value == NULL) continue;
        if (grown.seed != map->seed) entry.hash = hash_key(&grown, entry.key);
        *find(&grown, entry.key, entry.hash) = entry;
    }
    map_free(map);
    *map = grown;
    return ENTAIL_OK;
}

void *map_get(const Map *map, Bytes key) {
    return map->count == 0 ? NULL : find(map, key, hash_key(map, key))->value;
}

Status map_put(Map *map, Bytes key, void *value) {
    if (map->count * 3 >= map->capacity * 2 && map_get(map, key) == NULL) TRY(grow(map));
    uint64_t hash = hash_key(map, key);
    MapEntry *entry = find(map, key, hash);
    map->count += entry->value == NULL;
    *entry = (MapEntry){key, hash, value};
    return ENTAIL_OK;
}

void *map_remove(Map *map, Bytes key) {
    if (map->count == 0) return NULL;
    MapEntry *found = find(map, key, hash_key(map, key));
    void *value = found->value;
    if (value == NULL) return NULL;
    size_t mask = map->capacity - 1;
    size_t hole = (size_t)(found - map->entries);
    for (size_t at = (hole + 1) & mask; map->entries[at].value != NULL; at = (at + 1) & mask) {
        if (((at - map->entries[at].hash) & mask) < ((at - hole) & mask)) continue;
        map->entries[hole] = map->entries[at];
        hole = at;
    }
    map->entries[hole].value = NULL;
    map->count--;
    return value;
}

void *map_next(const Map *map, size_t *position) {
    while (*position < map->capacity) {
        void *value = map->entries[(*position)++].value;
        if (value != NULL) return value;
    }
    return NULL;
}
