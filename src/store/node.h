/* The nodes of a B+tree. For this folder, and for the inner loops of joins.
 *
 * A leaf's entries are rows. A branch's entries are a key, a count and a child. The count is of the rows
 * under the child. Each is at or above that key, and below the next entry's. The key of a branch's first
 * entry is unused. No node is empty. */
#pragma once

#include "store/tree.h"

/* Small nodes keep a commit's copying cheap. Only very wide rows make larger ones. */
enum { NODE_BYTES = 1024 };

struct Node {
    Stamp birth;
    Node *next_retired; /* The only field that changes while the node is shared. Readers ignore it. */
    uint16_t count, capacity;
    uint16_t stride; /* Words in an entry. */
    uint16_t level;  /* 0 is a leaf. */
    Word words[];
};

static inline size_t node_size(const Node *node) {
    return sizeof(Node) + (size_t)node->capacity * node->stride * sizeof(Word);
}

static inline Word *node_entry(const Node *node, size_t position) {
    return (Word *)node->words + position * node->stride;
}

static inline Node *node_child(const Node *node, size_t position) {
    return (Node *)(uintptr_t)node_entry(node, position + 1)[-1];
}

static inline Word *node_rows_under(const Node *branch, size_t position) {
    return node_entry(branch, position + 1) - 2;
}

static inline void node_free(Memory *memory, Node *node) { memory_free(memory, node, node_size(node)); }

/* Without this, a binary search would take a cache miss at each step. */
static inline void prefetch_node(const Node *node) {
    enum { LINE_BYTES = 64 };
#pragma GCC unroll 16
    for (size_t offset = 0; offset < NODE_BYTES; offset += LINE_BYTES)
        __builtin_prefetch((const char *)node + offset);
}

/* Orders the first `length` words of two keys. */
static inline int key_compare(Layout layout, const Word *a, const Word *b, size_t length) {
    int by_scale = 0;
    for (size_t i = 0; i < length; i++) {
        if (a[i] == b[i]) continue;
        size_t first_by_value = (size_t)layout.key_width - layout.by_value;
        if (i < first_by_value) return a[i] < b[i] ? -1 : 1;
        size_t nth = i - first_by_value;
        bool descends = nth < DIRECTED_COLUMNS_MAX && (layout.descending >> nth & 1) != 0;
        int order = descends ? value_compare(b[i], a[i]) : value_compare(a[i], b[i]);
        if (!layout.scales_tie || !values_differ_in_scale_at_most(a[i], b[i])) return order;
        if (by_scale == 0 && length == layout.key_width) by_scale = order;
    }
    return by_scale;
}
