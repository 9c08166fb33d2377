/* An open-addressing hash index on the leading words of a row buffer's rows. A slot holds half of the hash
 * beside the row's number, so neither a miss nor a resize has to read a row. */
#pragma once

#include "store/row_buffer.h"

typedef struct {
    const RowBuffer *buffer;
    size_t key_width;
    uint64_t seed; /* Secret, since clients choose the rows. */
    uint64_t *slots;
    size_t count;
    unsigned bits;
} HashIndex;

static inline HashIndex hash_index_make(const RowBuffer *buffer, size_t key_width, uint64_t seed) {
    return (HashIndex){.buffer = buffer, .key_width = key_width, .seed = seed};
}
/* Leaves the index empty and ready for use. */
void hash_index_free(HashIndex *hash_index);
/* Forgets its rows, and keeps room for about as many. */
void hash_index_clear(HashIndex *hash_index);
/* Makes room for `more` keys. Call it before hash_index_slot. */
MUST_USE Status hash_index_reserve(HashIndex *hash_index, size_t more);

static inline uint64_t words_hash(const Word *words, size_t length, uint64_t seed) {
    __extension__ typedef unsigned __int128 Product;
    uint64_t hash = seed;
    for (size_t i = 0; i < length; i++) {
        Product product = (Product)(hash ^ words[i]) * UINT64_C(0x9E3779B97F4A7C15);
        hash = (uint64_t)product ^ (uint64_t)(product >> 64);
    }
    return hash * (seed | 1);
}

static inline uint64_t hash_index_hash(const HashIndex *hash_index, const Word *key) {
    return words_hash(key, hash_index->key_width, hash_index->seed);
}
static inline void hash_index_prefetch(const HashIndex *hash_index, uint64_t hash) {
    __builtin_prefetch(&hash_index->slots[hash >> (64 - hash_index->bits)]);
}
static inline size_t slot_row(uint64_t slot) { return (uint32_t)slot - 1U; }

/* Returns the slot of the row with this key, or else the empty slot (0) where that row belongs. */
static inline uint64_t *hash_index_slot(const HashIndex *hash_index, const Word *key, uint64_t hash) {
    size_t mask = ((size_t)1 << hash_index->bits) - 1;
    for (size_t at = hash >> (64 - hash_index->bits);; at = (at + 1) & mask) {
        uint64_t slot = hash_index->slots[at];
        if (slot == 0 ||
            ((slot ^ hash) >> 32 == 0 &&
             words_equal(row_buffer_at(hash_index->buffer, slot_row(slot)), key, hash_index->key_width)))
            return &hash_index->slots[at];
    }
}

/* Points the slot at the row buffer's last row. */
static inline void hash_index_set(HashIndex *hash_index, uint64_t *slot, uint64_t hash) {
    hash_index->count += *slot == 0;
    *slot = hash >> 32 << 32 | hash_index->buffer->count;
}
