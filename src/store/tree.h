/* A copy-on-write B+tree of rows of words: the one structure behind every relation, index and piece of
 * derived state.
 *
 * A node carries the stamp of the edit that made it. That edit changes it in place; a later one copies it and
 * the path above it, and retires the original. So a copy of a Tree is a snapshot, from the moment its editor
 * takes a new stamp until the nodes retired since then are freed. No node is younger than its parent.
 *
 * Threads     One editor. Any number may read the copies that it has frozen. */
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
    switch (length) { /* Rows are mostly short, and a loop would be turned into one for long ones. */
    case 4: to[0] = from[0], to[1] = from[1], to[2] = from[2], to[3] = from[3]; return;
    case 3: to[0] = from[0], to[1] = from[1], to[2] = from[2]; return;
    case 2: to[0] = from[0], to[1] = from[1]; return;
    default:
        for (size_t i = 0; i < length; i++) to[i] = from[i];
    }
}

/* A row is `width` words, of which the first `key_width` order and identify it. Keys compare as words, but
 * for the last `by_value` columns, which follow value order: downward where their bit of `descending` is set.
 */
typedef struct {
    uint16_t key_width, width, by_value, descending;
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

/* One editor's changes, to any number of trees. */
typedef struct {
    Memory *memory;
    Stamp stamp;
    Stamp floor;   /* Nodes this old are borrowed: replacing one does not retire it. */
    Node *retired; /* Newest first, linked through the nodes, so that retiring cannot fail. */
    int64_t bytes; /* Made, less freed or retired. */
    uint64_t nodes_made;
} Edit;

/* After a failure the tree is whole, and holds what it held. Row pointers last until the next change. */

const Word *tree_find(const Tree *tree, const Word *key);
/* Leaves a row that has this key as it is. */
MUST_USE Status tree_insert(Edit *edit, Tree *tree, const Word *row, bool *inserted);
MUST_USE Status tree_erase(Edit *edit, Tree *tree, const Word *key, bool *erased);
/* The keys lie `stride` words apart, sorted. After a failure, some are gone. */
MUST_USE Status tree_erase_all(Edit *edit, Tree *tree, const Word *keys, size_t stride, size_t count);
/* The payload of the row with this key, for the caller to change. A missing row is made, with zeros. */
MUST_USE Status tree_open(Edit *edit, Tree *tree, const Word *key, Word **payload);
/* Inserts rows that lie `stride` words apart, sorted and distinct. Those that were new move to the front, and
 * `*count` becomes their number. After a failure, some are in. */
MUST_USE Status tree_merge(Edit *edit, Tree *tree, Word *rows, size_t stride, size_t *count);
/* The same for rows whose one word of payload is a count. A row that is there has its count raised. */
MUST_USE Status tree_merge_counts(Edit *edit, Tree *tree, Word *rows, size_t count);
/* For a loop that looks up `count` keys, `stride` words apart, and is at the nth. Now and then it fetches the
 * leaves of the next few side by side, which costs about what waiting for one does. */
void tree_look_ahead(const Tree *tree, const Word *keys, size_t stride, size_t nth, size_t count);
void tree_clear(Edit *edit, Tree *tree);

/* To undo all edits stamped after `since`: discard each tree that they changed, go back to the copies from
 * then, and roll back to what `retired` was. */
void tree_discard(Edit *edit, const Tree *tree, Stamp since);
void edit_roll_back(Edit *edit, const Node *retired_then, Stamp since);
/* Frees the nodes retired after `retired_then` that were born after `since`. Nothing may still read them. */
void edit_free_retired(Edit *edit, const Node *retired_then, Stamp since);

/* Gives each row that only one tree has, with NULL for the other, in key order. With `payloads`, also the
 * pairs that differ only there. Shared nodes are skipped, so two versions of one tree cost what changed. */
typedef Status TreeDiffFn(void *context, const Word *before, const Word *after);
MUST_USE Status tree_diff(const Tree *before, const Tree *after, bool payloads, TreeDiffFn *visit,
                          void *context);

/* The same for the keys that begin with `prefix`, at the cost of what changed among those. */
MUST_USE Status tree_diff_within(const Tree *before, const Tree *after, const Word *prefix, size_t length,
                                 TreeDiffFn *visit, void *context);

/* Marks the values in every key, those that only separate its nodes included. */
void tree_mark_values(const Tree *tree, Interner *interner);
