/* A copy-on-write B+tree of fixed-width rows. It stores every relation, index and piece of derived state.
 *
 * Each node carries the stamp (a version number) of the edit that made it. That edit changes the node in
 * place. A later edit copies the node and the path above it, and retires the original. So once the edit has
 * taken a new stamp, a copy of the Tree struct is a snapshot, valid until its retired nodes are freed.
 *
 * Invariants  No node has a later stamp than its parent, or than the edit that changes its tree.
 * Threads     One thread edits. Any number may read its snapshots. */
#pragma once

#include "base/memory.h"
#include "value/interner.h"

typedef uint64_t Word;
typedef uint64_t Stamp;
typedef struct Node Node;

static inline bool words_equal(const Word *a, const Word *b, size_t length) {
    for (size_t i = 0; i < length; i++)
        if (a[i] != b[i]) return false;
    return true;
}

static inline void words_copy(Word *to, const Word *from, size_t length) {
    switch (length) { /* Most rows are short, and compilers optimize a loop for long ones. */
    case 4: to[0] = from[0], to[1] = from[1], to[2] = from[2], to[3] = from[3]; return;
    case 3: to[0] = from[0], to[1] = from[1], to[2] = from[2]; return;
    case 2: to[0] = from[0], to[1] = from[1]; return;
    default:
        for (size_t i = 0; i < length; i++) to[i] = from[i];
    }
}

/* A row is `width` words, and the first `key_width` are its key. Key columns compare as words, except that
 * the last `by_value` of them use value_compare, in reverse where their bit of `descending` is set. With
 * `scales_tie`, the scales of decimals decide only between keys that are otherwise equal. */
typedef struct {
    uint16_t key_width, width;
    uint16_t by_value : 15, scales_tie : 1;
    uint16_t descending;
} Layout;

enum { DIRECTED_COLUMNS_MAX = 16 };

typedef struct {
    Node *root; /* NULL when empty. */
    uint64_t count;
    Layout layout;
} Tree;

static inline Tree tree_make(size_t key_width, size_t payload_width) {
    return (Tree){
        .layout = {.key_width = (uint16_t)key_width, .width = (uint16_t)(key_width + payload_width)}};
}

/* The state of one writer, which may change any number of trees. */
typedef struct {
    Memory *memory;
    Stamp stamp;
    Stamp floor;   /* Nodes up to this stamp belong to another edit, and are never retired. */
    Node *retired; /* Newest first, linked through the nodes, so that retiring cannot fail. */
    int64_t bytes; /* Bytes allocated, minus those freed or retired. */
    uint64_t nodes_made;
} Edit;

/* A failed call leaves the tree's rows as they were. Row pointers are valid until the next change. */

const Word *tree_find(const Tree *tree, const Word *key);
/* Does nothing if a row with this key exists. */
MUST_USE Status tree_insert(Edit *edit, Tree *tree, const Word *row, bool *inserted);
MUST_USE Status tree_erase(Edit *edit, Tree *tree, const Word *key, bool *erased);
/* The keys are sorted and lie `stride` words apart. After a failure, some may have been erased. */
MUST_USE Status tree_erase_all(Edit *edit, Tree *tree, const Word *keys, size_t stride, size_t count);
/* Finds the key's row, or inserts it with a zeroed payload, and gives the payload for the caller to
 * change. */
MUST_USE Status tree_open(Edit *edit, Tree *tree, const Word *key, Word **payload);
/* Inserts sorted, distinct rows that lie `stride` words apart. Those that were new move to the front, and
 * `*count` becomes their number. After a failure, some may have been inserted. */
MUST_USE Status tree_merge(Edit *edit, Tree *tree, Word *rows, size_t stride, size_t *count);
/* Like tree_merge, for rows whose payload is one count. The count of an existing row is added to. */
MUST_USE Status tree_merge_counts(Edit *edit, Tree *tree, Word *rows, size_t count);
/* Call this at each turn of a loop that looks up `count` keys, `stride` words apart. Every few keys it
 * prefetches the leaves of the next group, so that their cache misses overlap. */
void tree_look_ahead(const Tree *tree, const Word *keys, size_t stride, size_t nth, size_t count);
void tree_clear(Edit *edit, Tree *tree);
/* Makes `tree`, which is a snapshot of another edit's, a copy that this edit owns. */
MUST_USE Status tree_copy(Edit *edit, Tree *tree);

/* To undo all changes stamped after `since`: call tree_discard on each changed tree, restore the Tree structs
 * saved at that time, and call edit_roll_back with the value that `retired` had then. */
void tree_discard(Edit *edit, const Tree *tree, Stamp since);
void edit_roll_back(Edit *edit, const Node *retired_then, Stamp since);
/* Frees the nodes retired after `retired_then` that were born after `since`. Nothing may still read them. */
void edit_free_retired(Edit *edit, const Node *retired_then, Stamp since);

/* Visits, in key order, each row that only one tree has, with NULL for the other side. With `payloads`, it
 * also visits rows whose payloads differ. It skips shared nodes, so its cost follows the size of the
 * change. */
typedef Status TreeDiffFn(void *context, const Word *before, const Word *after);
MUST_USE Status tree_diff(const Tree *before, const Tree *after, bool payloads, TreeDiffFn *visit,
                          void *context);

/* Like tree_diff, for only the keys that begin with `prefix`. */
MUST_USE Status tree_diff_within(const Tree *before, const Tree *after, const Word *prefix, size_t length,
                                 TreeDiffFn *visit, void *context);

/* Marks the interned values in every key, including the separator keys of branches. */
void tree_mark_values(const Tree *tree, Interner *interner);
