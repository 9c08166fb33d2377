/* A map from a table's key to the roots of its trees. The map is itself a copy-on-write tree, so a commit
 * costs nothing for the tables that it does not change. */
#pragma once

#include "base/bytes.h"
#include "store/tree.h"

/* Names a table by its content: a hash of all that decides which rows it holds. */
typedef struct {
    uint64_t high, low;
} Key;

static inline bool key_equal(Key a, Key b) { return a.high == b.high && a.low == b.low; }
static inline Bytes key_bytes(const Key *key) { return (Bytes){(const char *)key, sizeof *key}; }

typedef struct {
    Key key;
    uint64_t slot; /* Tells apart the trees of one table. */
    Tree tree;
    union {
        uint64_t revision;   /* Of a stored relation: that of its last change. */
        uint64_t generation; /* Of the clock or a vector index: it only has to differ after a change. */
        uint64_t recipe;     /* Of a view's shape: see view_recipe. */
        uint64_t owner;      /* Of a warm table: the relation that it is kept for, or 0. */
    };
} Root;

Tree roots_make(void);
bool roots_get(const Tree *roots, Key key, uint64_t slot, Root *out);
/* The key's first entry whose slot is at least `slot`. */
bool roots_from(const Tree *roots, Key key, uint64_t slot, Root *out);
/* These change only the map, and never the nodes of a listed tree. */
MUST_USE Status roots_put(Edit *edit, Tree *roots, const Root *root);
MUST_USE Status roots_remove(Edit *edit, Tree *roots, Key key, uint64_t slot);

/* Visits each entry that differs. An entry that one side lacks appears there as an empty tree. */
typedef Status RootsDiffFn(void *context, const Root *before, const Root *after);
MUST_USE Status roots_diff(const Tree *before, const Tree *after, RootsDiffFn *visit, void *context);
/* Calls tree_discard on the map and on every tree in it. */
void roots_discard(Edit *edit, const Tree *roots, Stamp since);
void roots_each(const Tree *roots, void (*visit)(void *context, const Root *root), void *context);
