/* A position in a B+tree. The tree must not change while the cursor is in use. Each call returns the row that
 * is now under the cursor, or NULL past the end. */
#pragma once

#include "store/node.h"

enum { TREE_LEVELS_MAX = 24 };

/* The path from the root, indexed by level. Level 0 is the leaf. */
typedef struct {
    Node *nodes[TREE_LEVELS_MAX];
    uint16_t positions[TREE_LEVELS_MAX];
    size_t levels;
} Cursor;

/* These find the first row whose first `length` words are at or above `prefix`, and strictly above it. */
const Word *cursor_seek(Cursor *cursor, const Tree *tree, const Word *prefix, size_t length);
const Word *cursor_seek_past(Cursor *cursor, const Tree *tree, const Word *prefix, size_t length);
static inline const Word *cursor_first(Cursor *cursor, const Tree *tree) {
    return cursor_seek(cursor, tree, NULL, 0);
}
/* Seeks forward from a row that matches all of the prefix but its last word. A short distance is cheap. The
 * tree must be in word order. */
const Word *cursor_skip_to(Cursor *cursor, const Tree *tree, const Word *prefix, size_t length);
/* The row that has `rank` rows before it. */
const Word *cursor_seek_rank(Cursor *cursor, const Tree *tree, uint64_t rank);
/* The number of rows before the cursor, which may be past the end. The tree must not be empty. */
uint64_t cursor_rank(const Cursor *cursor);
/* The number of rows for which `is_before` holds. It must hold for every key up to some point, and for none
 * after that. */
typedef bool KeyTest(const void *context, const Word *key);
uint64_t tree_rank(const Tree *tree, KeyTest *is_before, const void *context);
const Word *cursor_next_leaf(Cursor *cursor);
/* Gives NULL before the first row. */
const Word *cursor_previous(Cursor *cursor);

static inline const Word *cursor_next(Cursor *cursor) {
    const Node *leaf = cursor->nodes[0];
    return ++cursor->positions[0] < leaf->count ? node_entry(leaf, cursor->positions[0])
                                                : cursor_next_leaf(cursor);
}

/* Finds the run of rows, perhaps empty, that begin with `prefix`. Returns NULL if another leaf may hold
 * any. */
const Word *leaf_find_run(const Node *leaf, Layout layout, const Word *prefix, size_t length, size_t *count);

/* The first and the last row that begin with `prefix`, or NULL. */
const Word *tree_first_with(const Tree *tree, const Word *prefix, size_t length);
const Word *tree_last_with(const Tree *tree, const Word *prefix, size_t length);

/* Moves to the place in a leaf where `key` is or belongs, which may be the leaf's end, and returns whether it
 * is there. The tree must not be empty. `onward` promises that the cursor is at or before that place. */
bool cursor_locate(Cursor *cursor, const Tree *tree, const Word *key, bool onward);

/* Loops over the rows of a tree, or over those that begin with a prefix. */
// NOLINTBEGIN(bugprone-macro-parentheses): `row` is declared here.
#define EACH_ROW(row, tree)                                                                                  \
    for (Cursor row##_cursor, *row##_at = &row##_cursor; row##_at != NULL; row##_at = NULL)                  \
        for (const Word *row = cursor_first(row##_at, tree); row != NULL; row = cursor_next(row##_at))
#define EACH_ROW_WITH(row, tree, prefix, length)                                                             \
    for (Cursor row##_cursor, *row##_at = &row##_cursor; row##_at != NULL; row##_at = NULL)                  \
        for (const Word *row = cursor_seek(row##_at, tree, prefix, length);                                  \
             row != NULL && words_equal(row, prefix, length); row = cursor_next(row##_at))
// NOLINTEND(bugprone-macro-parentheses)
