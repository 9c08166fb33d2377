/* A hash index on the leading words of some of a pile's rows. A slot holds half of the hash beside the row's
 * number, so that a miss reads no row, and growing reads none either. */
#pragma once

#include "store/pile.h"

typedef struct {
    const Pile *pile;
    size_t key_width;
    uint64_t seed; /* Secret, since clients choose the rows. */
    uint64_t *slots;
    size_t count;
    unsigned bits;
} Finder;

static inline Finder finder_make(const Pile *pile, size_t key_width, uint64_t seed) {
    return (Finder){.pile = pile, .key_width = key_width, .seed = seed};
}
/* It can be used again. */
void finder_free(Finder *finder);
/* Forgets its rows, and keeps room for about as many. */
void finder_clear(Finder *finder);
/* Must come before finder_slot, for as many as may be added. */
MUST_USE Status finder_reserve(Finder *finder, size_t more);

static inline uint64_t words_hash(const Word *words, size_t length, uint64_t seed) {
    __extension__ typedef unsigned __int128 Product;
    uint64_t hash = seed;
    for (size_t i = 0; i < length; i++) {
        Product product = (Product)(hash ^ words[i]) * UINT64_C(0x9E3779B97F4A7C15);
        hash = (uint64_t)product ^ (uint64_t)(product >> 64);
    }
    return hash * (seed | 1);
}

static inline uint64_t finder_hash(const Finder *finder, const Word *key) {
    return words_hash(key, finder->key_width, finder->seed);
}
static inline void finder_prefetch(const Finder *finder, uint64_t hash) {
    __builtin_prefetch(&finder->slots[hash >> (64 - finder->bits)]);
}
static inline size_t slot_row(uint64_t slot) { return (uint32_t)slot - 1U; }

/* The slot of the row with this key, or else the free one, which is 0, where it would be. */
static inline uint64_t *finder_slot(const Finder *finder, const Word *key, uint64_t hash) {
    size_t mask = ((size_t)1 << finder->bits) - 1;
    for (size_t at = hash >> (64 - finder->bits);; at = (at + 1) & mask) {
        uint64_t slot = finder->slots[at];
        if (slot == 0 || ((slot ^ hash) >> 32 == 0 &&
                          words_equal(pile_at(finder->pile, slot_row(slot)), key, finder->key_width)))
            return &finder->slots[at];
    }
}

/* Points the slot at the pile's last row. */
static inline void finder_set(Finder *finder, uint64_t *slot, uint64_t hash) {
    finder->count += *slot == 0;
    *slot = hash >> 32 << 32 | finder->pile->count;
}
