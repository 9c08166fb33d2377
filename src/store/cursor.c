#include "store/cursor.h"

/* A tree with fewer rows stays in the CPU cache if it is searched often, so it needs no prefetching. */
enum { CACHED_ROWS = 16384 };

__extension__ typedef unsigned __int128 WordPair;

/* A binary search that does not branch on the comparison, which a CPU could not predict. */
#define BISECT(is_before)                                                                                    \
    for (const Word *base = node_entry(node, first); span > 0;) {                                            \
        size_t half = span / 2;                                                                              \
        const Word *entry = base + half * stride;                                                            \
        size_t mask = 0 - (size_t)(is_before);                                                               \
        first += (span - half) & mask;                                                                       \
        base += ((span - half) * stride) & mask;                                                             \
        span = half;                                                                                         \
    }

/* The first entry from `first` on whose prefix is at or above `key`, or with `past` above it. */
static inline __attribute__((always_inline)) size_t search(const Node *node, size_t first, Layout layout,
                                                           const Word *key, size_t length, bool past) {
    size_t span = node->count - first;
    size_t stride = node->stride;
    bool by_words =
        length + layout.by_value <= layout.key_width && length > 0 && key[length - 1] != UINT64_MAX;
    if (by_words && length == 1) {
        Word bound = key[0] + past;
        BISECT(entry[0] < bound)
    } else if (by_words && length == 2) {
        WordPair bound = (WordPair)key[0] << 64 | (key[1] + past);
        BISECT(((WordPair)entry[0] << 64 | entry[1]) < bound)
    } else {
        BISECT(key_compare(layout, entry, key, length) < (int)past)
    }
    return first;
}

static void descend(Cursor *cursor, const Tree *tree, const Word *key, size_t length, bool past) {
    Node *node = tree->root;
    /* Rows that match a shorter prefix may lie on both sides of a separator that matches it. */
    bool past_separator = past || length == tree->layout.key_width;
    cursor->levels = (size_t)node->level + 1;
    for (size_t level = node->level; level > 0; level--) {
        size_t position = search(node, 1, tree->layout, key, length, past_separator) - 1;
        cursor->nodes[level] = node;
        cursor->positions[level] = (uint16_t)position;
        node = node_child(node, position);
        if (level <= 2 && tree->count > CACHED_ROWS) prefetch_node(node);
    }
    cursor->nodes[0] = node;
    cursor->positions[0] = (uint16_t)search(node, 0, tree->layout, key, length, past);
}

const Word *cursor_next_leaf(Cursor *cursor) {
    size_t level = 1;
    while (level < cursor->levels && cursor->positions[level] + 1 >= cursor->nodes[level]->count) level++;
    if (level >= cursor->levels) return NULL;
    cursor->positions[level]++;
    for (; level > 0; level--) {
        cursor->nodes[level - 1] = node_child(cursor->nodes[level], cursor->positions[level]);
        cursor->positions[level - 1] = 0;
    }
    /* Leaves lie anywhere in memory, so the hardware cannot guess the next. */
    enum { LEAVES_AHEAD = 2 };
    size_t ahead = cursor->positions[1] + (size_t)LEAVES_AHEAD;
    if (ahead < cursor->nodes[1]->count) prefetch_node(node_child(cursor->nodes[1], ahead));
    return node_entry(cursor->nodes[0], 0);
}

static const Word *seek(Cursor *cursor, const Tree *tree, const Word *prefix, size_t length, bool past) {
    if (tree->root == NULL) return NULL;
    descend(cursor, tree, prefix, length, past);
    const Node *leaf = cursor->nodes[0];
    return cursor->positions[0] < leaf->count ? node_entry(leaf, cursor->positions[0])
                                              : cursor_next_leaf(cursor);
}

const Word *cursor_seek(Cursor *cursor, const Tree *tree, const Word *prefix, size_t length) {
    return seek(cursor, tree, prefix, length, false);
}

const Word *cursor_seek_past(Cursor *cursor, const Tree *tree, const Word *prefix, size_t length) {
    return seek(cursor, tree, prefix, length, true);
}

const Word *cursor_seek_rank(Cursor *cursor, const Tree *tree, uint64_t rank) {
    if (rank >= tree->count) return NULL;
    Node *node = tree->root;
    cursor->levels = (size_t)node->level + 1;
    while (node->level > 0) {
        size_t position = 0;
        while (rank >= *node_rows_under(node, position)) rank -= *node_rows_under(node, position++);
        cursor->nodes[node->level] = node;
        cursor->positions[node->level] = (uint16_t)position;
        node = node_child(node, position);
    }
    cursor->nodes[0] = node;
    cursor->positions[0] = (uint16_t)rank;
    return node_entry(node, rank);
}

uint64_t cursor_rank(const Cursor *cursor) {
    uint64_t rank = cursor->positions[0];
    for (size_t level = 1; level < cursor->levels; level++)
        for (size_t i = 0; i < cursor->positions[level]; i++)
            rank += *node_rows_under(cursor->nodes[level], i);
    return rank;
}

uint64_t tree_rank(const Tree *tree, KeyTest *is_before, const void *context) {
    uint64_t rank = 0;
    for (const Node *node = tree->root; node != NULL;) {
        size_t first = node->level > 0;
        size_t span = node->count - first;
        size_t stride = node->stride;
        BISECT(is_before(context, entry))
        if (node->level == 0) return rank + first;
        for (size_t i = 0; i + 1 < first; i++) rank += *node_rows_under(node, i);
        node = node_child(node, first - 1);
        if (tree->count > CACHED_ROWS) prefetch_node(node);
    }
    return rank;
}

const Word *cursor_previous(Cursor *cursor) {
    size_t level = 0;
    while (level < cursor->levels && cursor->positions[level] == 0) level++;
    if (level == cursor->levels) return NULL;
    cursor->positions[level]--;
    for (; level > 0; level--) {
        cursor->nodes[level - 1] = node_child(cursor->nodes[level], cursor->positions[level]);
        cursor->positions[level - 1] = (uint16_t)(cursor->nodes[level - 1]->count - 1U);
    }
    return node_entry(cursor->nodes[0], cursor->positions[0]);
}

bool cursor_locate(Cursor *cursor, const Tree *tree, const Word *key, bool onward) {
    size_t length = tree->layout.key_width;
    const Node *leaf = onward ? cursor->nodes[0] : NULL;
    if (leaf != NULL && key_compare(tree->layout, key, node_entry(leaf, leaf->count - 1U), length) <= 0)
        cursor->positions[0] = (uint16_t)search(leaf, cursor->positions[0], tree->layout, key, length, false);
    else
        descend(cursor, tree, key, length, false);
    leaf = cursor->nodes[0];
    return cursor->positions[0] < leaf->count &&
           words_equal(node_entry(leaf, cursor->positions[0]), key, length);
}

const Word *tree_find(const Tree *tree, const Word *key) {
    Cursor cursor;
    if (tree->root == NULL || !cursor_locate(&cursor, tree, key, false)) return NULL;
    return node_entry(cursor.nodes[0], cursor.positions[0]);
}

const Word *tree_first_with(const Tree *tree, const Word *prefix, size_t length) {
    Cursor cursor;
    const Word *row = cursor_seek(&cursor, tree, prefix, length);
    return row != NULL && words_equal(row, prefix, length) ? row : NULL;
}

const Word *tree_last_with(const Tree *tree, const Word *prefix, size_t length) {
    if (tree->root == NULL) return NULL;
    Cursor cursor;
    descend(&cursor, tree, prefix, length, true);
    const Word *row = cursor_previous(&cursor);
    return row != NULL && words_equal(row, prefix, length) ? row : NULL;
}

void tree_look_ahead(const Tree *tree, const Word *keys, size_t stride, size_t nth, size_t count) {
    enum { GROUP_KEYS = 8, FEWEST_ROWS_APART = 16 };
    if (nth % GROUP_KEYS != 0 || tree->layout.key_width == 0 || count - nth < 2 ||
        tree->count <= CACHED_ROWS * 4 || count * FEWEST_ROWS_APART > tree->count)
        return;
    size_t group = count - nth < GROUP_KEYS ? count - nth : GROUP_KEYS;
    /* Keys that lie close together share their leaves, so prefetching gains nothing. */
    const Word *first = keys + nth * stride;
    const Word *last = first + (group - 1) * stride;
    size_t column = tree->layout.key_width - 1U;
    if (words_equal(first, last, column) &&
        last[column] - first[column] < (Word)GROUP_KEYS * FEWEST_ROWS_APART)
        return;
    const Node *nodes[GROUP_KEYS];
    for (size_t i = 0; i < group; i++) nodes[i] = tree->root;
    for (size_t level = tree->root->level; level > 0; level--) {
        for (size_t i = 0; i < group; i++) {
            size_t position =
                search(nodes[i], 1, tree->layout, keys + (nth + i) * stride, tree->layout.key_width, true);
            nodes[i] = node_child(nodes[i], position - 1);
            if (level <= 2 && (i == 0 || nodes[i] != nodes[i - 1])) prefetch_node(nodes[i]);
        }
    }
}

const Word *cursor_skip_to(Cursor *cursor, const Tree *tree, const Word *prefix, size_t length) {
    enum { NEAR_ROWS = 3 };
    const Node *node = cursor->nodes[0];
    const Word *last = node_entry(node, node->count - 1U);
    size_t column = length - 1;
    if (last[column] < prefix[column] && words_equal(last, prefix, column))
        return cursor_seek(cursor, tree, prefix, length);
    size_t first = cursor->positions[0];
    const Word *row = node_entry(node, first);
    for (size_t tries = 0; row[column] < prefix[column] && words_equal(row, prefix, column);
         row += node->stride, first++) {
        if (++tries <= NEAR_ROWS) continue;
        first = search(node, first, tree->layout, prefix, length, false);
        break;
    }
    cursor->positions[0] = (uint16_t)first;
    return node_entry(node, first);
}

const Word *leaf_find_run(const Node *leaf, Layout layout, const Word *prefix, size_t length, size_t *count) {
    if (key_compare(layout, leaf->words, prefix, length) >= 0 ||
        key_compare(layout, node_entry(leaf, leaf->count - 1U), prefix, length) <= 0)
        return NULL;
    const Word *first = node_entry(leaf, search(leaf, 1, layout, prefix, length, false));
    for (*count = 0; words_equal(first + *count * leaf->stride, prefix, length);) ++*count;
    return first;
}
