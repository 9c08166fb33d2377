/* Two ways to probe a tree without descending it. For this folder only.
 *
 * Probes that come in order mostly stay in the leaf of the one before. For those that do not, and a tree that
 * holds still, a probe index is made in the midst of the join, once there have been enough to pay for it: a
 * hash index that points into the leaves. It lasts until the stratum is done. */
#pragma once

#include "eval/circuit.h"
#include "eval/scan.h"
#include "store/hash_index.h"

/* The rows that have one key. */
typedef struct {
    const Word *first;
    size_t count;
} KeyRun;

/* A slot holds a byte of the hash, a byte for the number of rows, and the first one's address. The number is
 * 0 if they go on in another leaf. */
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

enum { HINT_LEAVES = 4 };

/* What one step remembers of its probes. It starts zeroed, but for its clock. */
typedef struct {
    const uint64_t *clock; /* Moves on whenever the tree may have changed. NULL: the step takes no hints. */
    uint64_t time, descents;
    const Node *root;
    const Node *leaves[HINT_LEAVES]; /* Of the last descents. A probe may take turns among a few keys. */
    const ProbeIndex *probe_index;
} Hint;

/* After scan_first. */
MUST_USE Status hint_note_descent(Hint *hint, Circuit *circuit, const Scan *scan, Execution *exec);
/* For the keys that are at these positions in each of the rows, of which there are at most as many as a leaf
 * has. */
enum { PREFETCHED_ROWS_MAX = NODE_BYTES / sizeof(Word) };
void hint_prefetch(const Hint *hint, const Word *rows, size_t stride, size_t count,
                   const uint16_t *positions);
/* Frees them all, and outdates every hint. */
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

/* For an exact scan that is aimed. False if the tree has to be asked. */
static inline bool hint_find(const Hint *hint, const Scan *scan, KeyRun *rows) {
    if (hint->root != scan->tree->root || hint->time != *hint->clock) return false;
    if (hint->probe_index != NULL) return probe_index_find(hint->probe_index, scan->key, rows);
    rows->first = NULL;
    for (size_t i = 0; i < HINT_LEAVES && hint->leaves[i] != NULL && rows->first == NULL; i++)
        rows->first =
            leaf_find_run(hint->leaves[i], scan->tree->layout, scan->key, scan->length, &rows->count);
    return rows->first != NULL;
}
