#include "eval/shortcut.h"

#include "base/threshold.h"
#include "store/cursor.h"

enum {
    ROWS_HASHED_PER_DESCENT = 6,
    FEWEST_DESCENTS_BEFORE_SHORTCUT = THRESHOLD(256, 2),
    CACHED_BITS = THRESHOLD(13, 1),
    WORDS_PER_LINE = 8
};

static size_t shortcut_size(unsigned bits) { return sizeof(Shortcut) + (sizeof(uint64_t) << bits); }

static Status count_keys(const Tree *tree, size_t length, Work *work, size_t *keys) {
    *keys = length == tree->layout.key_width ? tree->count : 0;
    if (*keys > 0) return ENTAIL_OK;
    Cursor cursor;
    const Word *last = NULL;
    for (const Word *row = cursor_first(&cursor, tree); row != NULL; row = cursor_next_leaf(&cursor)) {
        const Node *leaf = cursor.nodes[0];
        for (size_t i = 0; i < leaf->count; i++, last = row, row += leaf->stride)
            *keys += last == NULL || !words_equal(row, last, length);
        TRY(work_spend_on_moves(work, leaf->count));
    }
    return ENTAIL_OK;
}

static uint64_t *add_run(Shortcut *shortcut, const Word *row) {
    uint64_t hash = words_hash(row, shortcut->length, shortcut->seed);
    size_t at = hash >> (64 - shortcut->bits);
    while (shortcut->slots[at] != 0) at = (at + 1) & (((size_t)1 << shortcut->bits) - 1);
    ASSERT((uintptr_t)row <= VALUE_ADDRESS_MASK);
    shortcut->slots[at] = slot_tag(hash) | (uintptr_t)row;
    return &shortcut->slots[at];
}

static Status fill(Shortcut *shortcut, const Tree *tree, Work *work) {
    _Static_assert(NODE_BYTES / sizeof(Word) <= UINT8_MAX, "a leaf's rows can be counted in a byte");
    Cursor cursor;
    uint64_t *slot = NULL;
    for (const Word *row = cursor_first(&cursor, tree); row != NULL; row = cursor_next_leaf(&cursor)) {
        const Node *leaf = cursor.nodes[0];
        const Word *end = node_entry(leaf, leaf->count);
        if (slot != NULL && words_equal(row, slot_first(*slot), shortcut->length))
            *slot &= ~((uint64_t)UINT8_MAX << SLOT_COUNT_SHIFT);
        while (slot != NULL && row < end && words_equal(row, slot_first(*slot), shortcut->length))
            row += leaf->stride;
        for (const Word *first = row; row < end; row += leaf->stride) {
            if (row == first || !words_equal(row, slot_first(*slot), shortcut->length))
                slot = add_run(shortcut, row);
            *slot += (uint64_t)1 << SLOT_COUNT_SHIFT;
        }
        TRY(work_spend_on_moves(work, leaf->count));
    }
    return ENTAIL_OK;
}

static Status shortcut_for(Circuit *circuit, const Tree *tree, size_t length, Work *work,
                           const Shortcut **out) {
    for (*out = circuit->shortcuts; *out != NULL; *out = (*out)->next)
        if ((*out)->root == tree->root && (*out)->length == length) return ENTAIL_OK;
    size_t keys = 0;
    TRY(count_keys(tree, length, work, &keys));
    unsigned bits = 2;
    while (keys * 2 > (size_t)1 << bits) bits++;
    Shortcut *shortcut = memory_zalloc(work->scratch, shortcut_size(bits));
    if (shortcut == NULL) return ENTAIL_OK; /* The tree still answers. */
    *shortcut =
        (Shortcut){tree->root, length, circuit->store->key_seed, bits, work->scratch, circuit->shortcuts};
    *out = circuit->shortcuts = shortcut;
    return fill(shortcut, tree, work);
}

Status hint_note_descent(Hint *hint, Circuit *circuit, const Scan *scan, Work *work) {
    const Tree *tree = scan->tree;
    if (hint->time != *hint->clock || hint->root != tree->root)
        *hint = (Hint){hint->clock, *hint->clock, .root = tree->root};
    hint->leaves[hint->descents % HINT_LEAVES] = scan->cursor.nodes[0];
    if (++hint->descents != FEWEST_DESCENTS_BEFORE_SHORTCUT + tree->count / ROWS_HASHED_PER_DESCENT ||
        hint->clock != &circuit->strata_run)
        return ENTAIL_OK;
    return shortcut_for(circuit, tree, scan->length, work, &hint->shortcut);
}

void hint_prefetch(const Hint *hint, const Word *rows, size_t stride, size_t count,
                   const uint16_t *positions) {
    const Shortcut *shortcut = hint->shortcut;
    const uint64_t *slots[PREFETCHED_ROWS_MAX];
    if (hint->time != *hint->clock || shortcut == NULL || shortcut->bits <= CACHED_BITS) return;
    for (size_t i = 0; i < count; i++) {
        Word key[ORDER_LEADING_MAX];
        for (size_t j = 0; j < shortcut->length; j++) key[j] = rows[i * stride + positions[j]];
        slots[i] =
            &shortcut->slots[words_hash(key, shortcut->length, shortcut->seed) >> (64 - shortcut->bits)];
        __builtin_prefetch(slots[i]);
    }
    for (size_t i = 0; i < count; i++) {
        __builtin_prefetch(slot_first(*slots[i]));
        if ((uint8_t)(*slots[i] >> SLOT_COUNT_SHIFT) > 1)
            __builtin_prefetch(slot_first(*slots[i]) + WORDS_PER_LINE);
    }
}

void shortcuts_end(Circuit *circuit) {
    for (Shortcut *shortcut = circuit->shortcuts, *next; shortcut != NULL; shortcut = next) {
        next = shortcut->next;
        memory_free(shortcut->memory, shortcut, shortcut_size(shortcut->bits));
    }
    circuit->shortcuts = NULL;
    circuit->strata_run++;
    circuit->edits++;
}
