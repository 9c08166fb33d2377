#include "store/roots.h"

#include "store/cursor.h"

enum { KEY_WORDS = 3, ROW_WORDS = 7 };
_Static_assert(sizeof(Root) == ROW_WORDS * sizeof(Word), "a Root is stored as its words");

Tree roots_make(void) { return tree_make(KEY_WORDS, ROW_WORDS - KEY_WORDS); }

static Root root_of(const Word *row) {
    Root root;
    memcpy(&root, row, sizeof root);
    return root;
}

bool roots_from(const Tree *roots, Key key, uint64_t slot, Root *out) {
    Cursor cursor;
    Word wanted[KEY_WORDS] = {key.high, key.low, slot};
    const Word *row = cursor_seek(&cursor, roots, wanted, KEY_WORDS);
    if (row == NULL || !words_equal(row, wanted, 2)) return false;
    *out = root_of(row);
    return true;
}

bool roots_get(const Tree *roots, Key key, uint64_t slot, Root *out) {
    const Word *row = tree_find(roots, (Word[]){key.high, key.low, slot});
    if (row != NULL) *out = root_of(row);
    return row != NULL;
}

Status roots_put(Edit *edit, Tree *roots, const Root *root) {
    Word row[ROW_WORDS];
    memcpy(row, root, sizeof row);
    Word *payload = NULL;
    TRY(tree_open(edit, roots, row, &payload));
    words_copy(payload, row + KEY_WORDS, ROW_WORDS - KEY_WORDS);
    return ENTAIL_OK;
}

Status roots_remove(Edit *edit, Tree *roots, Key key, uint64_t slot) {
    bool erased = false;
    return tree_erase(edit, roots, (Word[]){key.high, key.low, slot}, &erased);
}

typedef struct {
    RootsDiffFn *visit;
    void *context;
} Visitor;

static Status visit_rows(void *context, const Word *before_row, const Word *after_row) {
    const Visitor *visitor = context;
    Root before = root_of(before_row != NULL ? before_row : after_row);
    Root after = after_row != NULL ? root_of(after_row) : before;
    if (before_row == NULL) before.tree = (Tree){.layout = after.tree.layout};
    if (after_row == NULL) after.tree = (Tree){.layout = before.tree.layout};
    return visitor->visit(visitor->context, &before, &after);
}

Status roots_diff(const Tree *before, const Tree *after, RootsDiffFn *visit, void *context) {
    return tree_diff(before, after, true, visit_rows, &(Visitor){visit, context});
}

static void discard_listed(Edit *edit, const Node *node, Stamp since) {
    if (node->birth <= since) return;
    for (size_t i = 0; i < node->count; i++) {
        if (node->level > 0) {
            discard_listed(edit, node_child(node, i), since);
        } else {
            Root root = root_of(node_entry(node, i));
            tree_discard(edit, &root.tree, since);
        }
    }
}

void roots_discard(Edit *edit, const Tree *roots, Stamp since) {
    if (roots->root != NULL) discard_listed(edit, roots->root, since);
    tree_discard(edit, roots, since);
}

void roots_each(const Tree *roots, void (*visit)(void *context, const Root *root), void *context) {
    EACH_ROW(row, roots) {
        Root root = root_of(row);
        visit(context, &root);
    }
}
