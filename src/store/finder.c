#include "store/finder.h"

enum { FEWEST_BITS = 5, MOST_BITS = 32, SPARE_SLOTS_KEPT = 16384 };

static size_t slot_count(const Finder *finder) {
    return finder->slots == NULL ? 0 : (size_t)1 << finder->bits;
}

void finder_free(Finder *finder) {
    memory_free(finder->pile->memory, finder->slots, slot_count(finder) * sizeof(uint64_t));
    *finder = finder_make(finder->pile, finder->key_width, finder->seed);
}

void finder_clear(Finder *finder) {
    if (slot_count(finder) > finder->count * 8 + SPARE_SLOTS_KEPT) finder_free(finder);
    if (finder->slots != NULL) memset(finder->slots, 0, slot_count(finder) * sizeof(uint64_t));
    finder->count = 0;
}

Status finder_reserve(Finder *finder, size_t more) {
    TRY_ALLOC(finder->pile->count + more < UINT32_MAX);
    unsigned bits = finder->slots == NULL ? FEWEST_BITS : finder->bits;
    while ((finder->count + more) * 8 > (size_t)5 << bits) bits++;
    if (finder->slots != NULL && bits == finder->bits) return ENTAIL_OK;
    size_t size = (size_t)1 << bits;
    uint64_t *slots = bits <= MOST_BITS ? memory_zalloc(finder->pile->memory, size * sizeof(uint64_t)) : NULL;
    TRY_ALLOC(slots);
    for (size_t i = 0; i < slot_count(finder); i++) {
        if (finder->slots[i] == 0) continue;
        size_t at = finder->slots[i] >> (64 - bits);
        while (slots[at] != 0) at = (at + 1) & (size - 1);
        slots[at] = finder->slots[i];
    }
    memory_free(finder->pile->memory, finder->slots, slot_count(finder) * sizeof(uint64_t));
    finder->slots = slots;
    finder->bits = bits;
    return ENTAIL_OK;
}
