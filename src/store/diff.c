/* Walks over whole trees: diffing two versions, and marking values for the interner. */
#include "store/cursor.h"

/* A position on one entry of a node, which is a row or a subtree that has not been entered. */
typedef struct {
    const Node *nodes[TREE_LEVELS_MAX];
    uint16_t positions[TREE_LEVELS_MAX];
    size_t level, levels; /* Equal at the end. */
} Walk;

static void walk_start(Walk *walk, const Node *root) {
    walk->level = walk->levels = 0;
    if (root == NULL) return;
    walk->level = root->level;
    walk->levels = walk->level + 1;
    walk->nodes[walk->level] = root;
    walk->positions[walk->level] = 0;
}

/* From the first row at or above the prefix. */
static void walk_start_at(Walk *walk, const Tree *tree, const Word *prefix, size_t length) {
    Cursor cursor;
    walk->level = walk->levels = 0;
    if (cursor_seek(&cursor, tree, prefix, length) == NULL) return;
    for (; walk->levels < cursor.levels; walk->levels++) {
        walk->nodes[walk->levels] = cursor.nodes[walk->levels];
        walk->positions[walk->levels] = cursor.positions[walk->levels];
    }
}

static bool walk_ended(const Walk *walk) { return walk->level == walk->levels; }
static const Word *walk_row(const Walk *walk) { return node_entry(walk->nodes[0], walk->positions[0]); }

static const Node *walk_subtree(const Walk *walk) {
    return node_child(walk->nodes[walk->level], walk->positions[walk->level]);
}

static void walk_skip(Walk *walk) {
    while (!walk_ended(walk) && ++walk->positions[walk->level] == walk->nodes[walk->level]->count)
        walk->level++;
}

static void walk_enter(Walk *walk) {
    const Node *child = walk_subtree(walk);
    prefetch_node(child);
    walk->nodes[--walk->level] = child;
    walk->positions[walk->level] = 0;
}

typedef struct {
    Layout layout;
    bool payloads;
    const Word *prefix;
    size_t length;
    TreeDiffFn *visit;
    void *context;
} Diff;

/* Ends the walk if its current row lies past the prefix, and returns whether it has ended. */
static bool walk_leaves(Walk *walk, const Diff *diff) {
    if (!words_equal(walk_row(walk), diff->prefix, diff->length)) walk->level = walk->levels;
    return walk_ended(walk);
}

static Status drain(Walk *walk, bool is_before, const Diff *diff) {
    for (; !walk_ended(walk); walk_skip(walk)) {
        while (walk->level > 0) walk_enter(walk);
        if (walk_leaves(walk, diff)) break;
        TRY(is_before ? diff->visit(diff->context, walk_row(walk), NULL)
                      : diff->visit(diff->context, NULL, walk_row(walk)));
    }
    return ENTAIL_OK;
}

/* Two versions of a leaf are mostly alike. This skips their equal rows, but never the last row of either. */
static void skip_equal_rows(Walk *old, Walk *new) {
    const Node *a = old->nodes[0];
    const Node *b = new->nodes[0];
    size_t a_left = a->count - 1U - old->positions[0];
    size_t b_left = b->count - 1U - new->positions[0];
    size_t most = a_left < b_left ? a_left : b_left;
    const Word *left = walk_row(old);
    const Word *right = walk_row(new);
    size_t equal = 0;
    if (a->stride == b->stride && a->stride > 0) {
        size_t word = 0;
        while (word < most * a->stride && left[word] == right[word]) word++;
        equal = word / a->stride;
    }
    old->positions[0] = (uint16_t)(old->positions[0] + equal);
    new->positions[0] = (uint16_t)(new->positions[0] + equal);
}

static Status compare_walks(Walk *old, Walk *new, const Diff *diff) {
    while (!walk_ended(old) && !walk_ended(new)) {
        if (old->level == 0 && new->level == 0) {
            skip_equal_rows(old, new);
            if (walk_leaves(old, diff) || walk_leaves(new, diff)) break;
            const Word *a = walk_row(old);
            const Word *b = walk_row(new);
            int order = key_compare(diff->layout, a, b, diff->layout.key_width);
            if (order != 0 || (diff->payloads && !words_equal(a, b, diff->layout.width)))
                TRY(diff->visit(diff->context, order <= 0 ? a : NULL, order >= 0 ? b : NULL));
            if (order <= 0) walk_skip(old);
            if (order >= 0) walk_skip(new);
        } else if (old->level != new->level) {
            walk_enter(old->level > new->level ? old : new);
        } else if (walk_subtree(old) == walk_subtree(new)) {
            walk_skip(old);
            walk_skip(new);
        } else {
            walk_enter(old);
            walk_enter(new);
        }
    }
    TRY(drain(old, true, diff));
    return drain(new, false, diff);
}

static Layout layout_of(const Tree *before, const Tree *after) {
    return after->root != NULL ? after->layout : before->layout;
}

Status tree_diff(const Tree *before, const Tree *after, bool payloads, TreeDiffFn *visit, void *context) {
    if (before->root == after->root) return ENTAIL_OK;
    Walk old;
    Walk new;
    walk_start(&old, before->root);
    walk_start(&new, after->root);
    return compare_walks(&old, &new, &(Diff){layout_of(before, after), payloads, NULL, 0, visit, context});
}

Status tree_diff_within(const Tree *before, const Tree *after, const Word *prefix, size_t length,
                        TreeDiffFn *visit, void *context) {
    if (before->root == after->root) return ENTAIL_OK;
    Walk old;
    Walk new;
    walk_start_at(&old, before, prefix, length);
    walk_start_at(&new, after, prefix, length);
    return compare_walks(&old, &new,
                         &(Diff){layout_of(before, after), false, prefix, length, visit, context});
}

static void mark_under(const Node *node, size_t width, Interner *interner) {
    for (size_t i = 0; i < node->count; i++) {
        if (node->level == 0 || i > 0) interner_mark(interner, node_entry(node, i), width);
        if (node->level > 0) mark_under(node_child(node, i), width, interner);
    }
}

void tree_mark_values(const Tree *tree, Interner *interner) {
    if (tree->root != NULL) mark_under(tree->root, tree->layout.key_width, interner);
}
