#include "eval/join/probe_index.h"

#include "base/threshold.h"
#include "store/cursor.h"

enum {
    ROWS_HASHED_PER_DESCENT = 6,
    FEWEST_DESCENTS_BEFORE_INDEXING = THRESHOLD(256, 2),
    CACHED_BITS = THRESHOLD(13, 1),
    WORDS_PER_LINE = 8
};

static size_t probe_index_size(unsigned bits) { return sizeof(ProbeIndex) + (sizeof(uint64_t) << bits); }

static Status count_keys(const Tree *tree, size_t length, Execution *exec, size_t *keys) {
    *keys = length == tree->layout.key_width ? tree->count : 0;
    if (*keys > 0) return ENTAIL_OK;
    Cursor cursor;
    const Word *last = NULL;
    for (const Word *row = cursor_first(&cursor, tree); row != NULL; row = cursor_next_leaf(&cursor)) {
        const Node *leaf = cursor.nodes[0];
        for (size_t i = 0; i < leaf->count; i++, last = row, row += leaf->stride)
            *keys += last == NULL || !words_equal(row, last, length);
        TRY(exec_spend_on_moves(exec, leaf->count));
    }
    return ENTAIL_OK;
}

static uint64_t *add_run(ProbeIndex *probe_index, const Word *row) {
    uint64_t hash = words_hash(row, probe_index->length, probe_index->seed);
    size_t at = hash >> (64 - probe_index->bits);
    while (probe_index->slots[at] != 0) at = (at + 1) & (((size_t)1 << probe_index->bits) - 1);
    ASSERT((uintptr_t)row <= VALUE_ADDRESS_MASK);
    probe_index->slots[at] = slot_tag(hash) | (uintptr_t)row;
    return &probe_index->slots[at];
}

static Status fill(ProbeIndex *probe_index, const Tree *tree, Execution *exec) {
    _Static_assert(NODE_BYTES / sizeof(Word) <= UINT8_MAX, "a leaf's rows can be counted in a byte");
    Cursor cursor;
    uint64_t *slot = NULL;
    for (const Word *row = cursor_first(&cursor, tree); row != NULL; row = cursor_next_leaf(&cursor)) {
        const Node *leaf = cursor.nodes[0];
        const Word *end = node_entry(leaf, leaf->count);
        if (slot != NULL && words_equal(row, slot_first(*slot), probe_index->length))
            *slot &= ~((uint64_t)UINT8_MAX << SLOT_COUNT_SHIFT);
        while (slot != NULL && row < end && words_equal(row, slot_first(*slot), probe_index->length))
            row += leaf->stride;
        for (const Word *first = row; row < end; row += leaf->stride) {
            if (row == first || !words_equal(row, slot_first(*slot), probe_index->length))
                slot = add_run(probe_index, row);
            *slot += (uint64_t)1 << SLOT_COUNT_SHIFT;
        }
        TRY(exec_spend_on_moves(exec, leaf->count));
    }
    return ENTAIL_OK;
}

static Status probe_index_for(Circuit *circuit, const Tree *tree, size_t length, Execution *exec,
                              const ProbeIndex **out) {
    for (*out = circuit->probe_indexes; *out != NULL; *out = (*out)->next)
        if ((*out)->root == tree->root && (*out)->length == length) return ENTAIL_OK;
    size_t keys = 0;
    TRY(count_keys(tree, length, exec, &keys));
    unsigned bits = 2;
    while (keys * 2 > (size_t)1 << bits) bits++;
    ProbeIndex *probe_index = memory_zalloc(exec->scratch, probe_index_size(bits));
    if (probe_index == NULL) return ENTAIL_OK; /* Probes can still descend the tree. */
    *probe_index = (ProbeIndex){tree->root, length,        circuit->store->key_seed,
                                bits,       exec->scratch, circuit->probe_indexes};
    *out = circuit->probe_indexes = probe_index;
    return fill(probe_index, tree, exec);
}

Status probe_cache_note_descent(ProbeCache *cache, Circuit *circuit, const Scan *scan, Execution *exec) {
    const Tree *tree = scan->tree;
    if (cache->time != *cache->clock || cache->root != tree->root)
        *cache = (ProbeCache){cache->clock, *cache->clock, .root = tree->root};
    cache->leaves[cache->descents % CACHED_LEAVES] = scan->cursor.nodes[0];
    if (++cache->descents != FEWEST_DESCENTS_BEFORE_INDEXING + tree->count / ROWS_HASHED_PER_DESCENT ||
        cache->clock != &circuit->strata_run)
        return ENTAIL_OK;
    return probe_index_for(circuit, tree, scan->length, exec, &cache->probe_index);
}

void probe_cache_prefetch(const ProbeCache *cache, const Word *rows, size_t stride, size_t count,
                          const uint16_t *positions) {
    const ProbeIndex *probe_index = cache->probe_index;
    const uint64_t *slots[PREFETCHED_ROWS_MAX];
    if (cache->time != *cache->clock || probe_index == NULL || probe_index->bits <= CACHED_BITS) return;
    for (size_t i = 0; i < count; i++) {
        Word key[ORDER_LEADING_MAX];
        for (size_t j = 0; j < probe_index->length; j++) key[j] = rows[i * stride + positions[j]];
        slots[i] =
            &probe_index
                 ->slots[words_hash(key, probe_index->length, probe_index->seed) >> (64 - probe_index->bits)];
        __builtin_prefetch(slots[i]);
    }
    for (size_t i = 0; i < count; i++) {
        __builtin_prefetch(slot_first(*slots[i]));
        if ((uint8_t)(*slots[i] >> SLOT_COUNT_SHIFT) > 1)
            __builtin_prefetch(slot_first(*slots[i]) + WORDS_PER_LINE);
    }
}

void probe_indexes_end(Circuit *circuit) {
    for (ProbeIndex *probe_index = circuit->probe_indexes, *next; probe_index != NULL; probe_index = next) {
        next = probe_index->next;
        memory_free(probe_index->memory, probe_index, probe_index_size(probe_index->bits));
    }
    circuit->probe_indexes = NULL;
    circuit->strata_run++;
    circuit->edits++;
}
