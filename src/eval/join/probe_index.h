/* Two ways to probe a tree without descending from its root. For eval only.
 *
 * A probe cache remembers the last few leaves, which serves probes that arrive in key order. For scattered
 * probes of an unchanging tree, the join builds a probe index once it has made enough descents to justify
 * one. That is a hash index that points into the leaves, and it lasts until the stratum is done. */
#pragma once

#include "eval/circuit.h"
#include "eval/scan.h"
#include "store/hash_index.h"

/* The rows that have one key. */
typedef struct {
    const Word *first;
    size_t count;
} KeyRun;

/* A slot packs a byte of the hash, a byte for the number of rows, and the first row's address. The number is
 * 0 if the rows continue in another leaf. */
enum { SLOT_TAG_SHIFT = 56, SLOT_COUNT_SHIFT = 48 };

struct ProbeIndex {
    const Node *root;
    size_t length;
    uint64_t seed;
    unsigned bits;
    Memory *memory;
    ProbeIndex *next;
    uint64_t slots[];
};

enum { CACHED_LEAVES = 4 };

/* What one join step remembers of its probes. It starts zeroed, except for `clock`. */
typedef struct {
    const uint64_t *clock; /* Changes whenever the tree may have changed. NULL turns the cache off. */
    uint64_t time, descents;
    const Node *root;
    const Node *leaves[CACHED_LEAVES]; /* Several, since probes may alternate among a few keys. */
    const ProbeIndex *probe_index;
} ProbeCache;

/* Call after scan_first. It remembers the leaf, and may build a probe index. */
MUST_USE Status probe_cache_note_descent(ProbeCache *cache, Circuit *circuit, const Scan *scan,
                                         Execution *exec);
/* Prefetches the probe index's entries for the keys at `positions` in each row. */
enum { PREFETCHED_ROWS_MAX = NODE_BYTES / sizeof(Word) };
void probe_cache_prefetch(const ProbeCache *cache, const Word *rows, size_t stride, size_t count,
                          const uint16_t *positions);
/* Frees the circuit's probe indexes, and invalidates every probe cache. */
void probe_indexes_end(Circuit *circuit);

static inline const Word *slot_first(uint64_t slot) {
    return (const Word *)(uintptr_t)(slot & VALUE_ADDRESS_MASK);
}
static inline uint64_t slot_tag(uint64_t hash) { return hash >> 24 << SLOT_TAG_SHIFT; }

static inline bool probe_index_find(const ProbeIndex *probe_index, const Word *key, KeyRun *rows) {
    uint64_t hash = words_hash(key, probe_index->length, probe_index->seed);
    size_t mask = ((size_t)1 << probe_index->bits) - 1;
    for (size_t at = hash >> (64 - probe_index->bits);; at = (at + 1) & mask) {
        uint64_t slot = probe_index->slots[at];
        if (slot != 0 && ((slot ^ slot_tag(hash)) >> SLOT_TAG_SHIFT != 0 ||
                          !words_equal(slot_first(slot), key, probe_index->length)))
            continue;
        *rows = (KeyRun){slot_first(slot), (uint8_t)(slot >> SLOT_COUNT_SHIFT)};
        return slot == 0 || rows->count > 0;
    }
}

/* Looks up the key of an exact scan. Returns false if the tree has to be searched. */
static inline bool probe_cache_find(const ProbeCache *cache, const Scan *scan, KeyRun *rows) {
    if (cache->root != scan->tree->root || cache->time != *cache->clock) return false;
    if (cache->probe_index != NULL) return probe_index_find(cache->probe_index, scan->key, rows);
    rows->first = NULL;
    for (size_t i = 0; i < CACHED_LEAVES && cache->leaves[i] != NULL && rows->first == NULL; i++)
        rows->first =
            leaf_find_run(cache->leaves[i], scan->tree->layout, scan->key, scan->length, &rows->count);
    return rows->first != NULL;
}
