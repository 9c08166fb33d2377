#include "store/hash_index.h"

enum { FEWEST_BITS = 5, MOST_BITS = 32, SPARE_SLOTS_KEPT = 16384 };

static size_t slot_count(const HashIndex *hash_index) {
    return hash_index->slots == NULL ? 0 : (size_t)1 << hash_index->bits;
}

void hash_index_free(HashIndex *hash_index) {
    memory_free(hash_index->buffer->memory, hash_index->slots, slot_count(hash_index) * sizeof(uint64_t));
    *hash_index = hash_index_make(hash_index->buffer, hash_index->key_width, hash_index->seed);
}

void hash_index_clear(HashIndex *hash_index) {
    if (slot_count(hash_index) > hash_index->count * 8 + SPARE_SLOTS_KEPT) hash_index_free(hash_index);
    if (hash_index->slots != NULL) memset(hash_index->slots, 0, slot_count(hash_index) * sizeof(uint64_t));
    hash_index->count = 0;
}

Status hash_index_reserve(HashIndex *hash_index, size_t more) {
    TRY_ALLOC(hash_index->buffer->count + more < UINT32_MAX);
    unsigned bits = hash_index->slots == NULL ? FEWEST_BITS : hash_index->bits;
    while ((hash_index->count + more) * 8 > (size_t)5 << bits) bits++;
    if (hash_index->slots != NULL && bits == hash_index->bits) return ENTAIL_OK;
    size_t size = (size_t)1 << bits;
    uint64_t *slots =
        bits <= MOST_BITS ? memory_zalloc(hash_index->buffer->memory, size * sizeof(uint64_t)) : NULL;
    TRY_ALLOC(slots);
    for (size_t i = 0; i < slot_count(hash_index); i++) {
        if (hash_index->slots[i] == 0) continue;
        size_t at = hash_index->slots[i] >> (64 - bits);
        while (slots[at] != 0) at = (at + 1) & (size - 1);
        slots[at] = hash_index->slots[i];
    }
    memory_free(hash_index->buffer->memory, hash_index->slots, slot_count(hash_index) * sizeof(uint64_t));
    hash_index->slots = slots;
    hash_index->bits = bits;
    return ENTAIL_OK;
}
