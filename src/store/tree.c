/* Insertion, deletion and rollback in a copy-on-write B+tree. */
#include "store/cursor.h"

/* A lone leaf starts small, since most trees are tiny. */
enum { FEWEST_ENTRIES = 8, FIRST_LEAF_ENTRIES = 4 };

static size_t full_capacity(size_t stride) {
    size_t capacity = (NODE_BYTES - sizeof(Node)) / ((stride == 0 ? 1 : stride) * sizeof(Word));
    return capacity < FEWEST_ENTRIES ? FEWEST_ENTRIES : capacity;
}

static size_t stride_at(const Tree *tree, size_t level) {
    return level == 0 ? tree->layout.width : tree->layout.key_width + 2U;
}

static Node *node_new(Edit *edit, size_t level, size_t stride, size_t capacity) {
    Node header = {edit->stamp, NULL, 0, (uint16_t)capacity, (uint16_t)stride, (uint16_t)level};
    Node *node = memory_alloc(edit->memory, node_size(&header));
    if (node == NULL) return NULL;
    *node = header;
    edit->nodes_made++;
    edit->bytes += (int64_t)node_size(node);
    return node;
}

static Node *node_new_full(Edit *edit, const Tree *tree, size_t level) {
    size_t stride = stride_at(tree, level);
    return node_new(edit, level, stride, full_capacity(stride));
}

static void node_retire(Edit *edit, Node *node) {
    if (node->birth <= edit->floor) return;
    edit->bytes -= (int64_t)node_size(node);
    if (node->birth == edit->stamp) {
        node_free(edit->memory, node);
        return;
    }
    node->next_retired = edit->retired;
    edit->retired = node;
}

static void set_child(Node *branch, size_t position, const Node *child) {
    node_entry(branch, position + 1)[-1] = (uintptr_t)child;
}

static uint64_t rows_in(const Node *node) {
    uint64_t rows = node->level == 0 ? node->count : 0;
    for (size_t i = 0; node->level > 0 && i < node->count; i++) rows += *node_rows_under(node, i);
    return rows;
}

/* Counts rows that entered or left the cursor's leaf, in the tree and in the branches from `level` up. */
static void count_rows(Tree *tree, const Cursor *cursor, size_t level, uint64_t change) {
    for (; level < cursor->levels; level++)
        *node_rows_under(cursor->nodes[level], cursor->positions[level]) += change;
    tree->count += change;
}

static void append_entries(Node *to, const Node *from, size_t first, size_t count) {
    memcpy(node_entry(to, to->count), node_entry(from, first), count * to->stride * sizeof(Word));
    to->count = (uint16_t)(to->count + count);
}

static Word *open_gap(Node *node, size_t position) {
    Word *entry = node_entry(node, position);
    memmove(entry + node->stride, entry, (node->count - position) * node->stride * sizeof(Word));
    node->count++;
    return entry;
}

static void close_gap(Node *node, size_t position) {
    Word *entry = node_entry(node, position);
    node->count--;
    memmove(entry, entry + node->stride, (node->count - position) * node->stride * sizeof(Word));
}

/* Replaces the cursor's node at `level` with a copy. This edit must already own its parent. */
static Status replace_node(Edit *edit, Tree *tree, Cursor *cursor, size_t level, size_t capacity) {
    Node *node = cursor->nodes[level];
    ASSERT(node->birth <= edit->stamp);
    Node *copy = node_new(edit, level, node->stride, capacity);
    TRY_ALLOC(copy);
    append_entries(copy, node, 0, node->count);
    if (level + 1 == cursor->levels)
        tree->root = copy;
    else
        set_child(cursor->nodes[level + 1], cursor->positions[level + 1], copy);
    cursor->nodes[level] = copy;
    node_retire(edit, node);
    return ENTAIL_OK;
}

static Status own_path(Edit *edit, Tree *tree, Cursor *cursor) {
    if (cursor->nodes[0]->birth == edit->stamp) return ENTAIL_OK;
    for (size_t level = cursor->levels; level-- > 0;)
        if (cursor->nodes[level]->birth != edit->stamp)
            TRY(replace_node(edit, tree, cursor, level, cursor->nodes[level]->capacity));
    return ENTAIL_OK;
}

static bool at_right_edge(const Cursor *cursor) {
    for (size_t level = 1; level < cursor->levels; level++)
        if (cursor->positions[level] + 1 != cursor->nodes[level]->count) return false;
    return cursor->positions[0] == cursor->nodes[0]->count;
}

/* Splits the full nodes at the bottom of the path, to add a row whose key is `key`. */
static Status split_and_add(Edit *edit, Tree *tree, Cursor *cursor, const Word *key, Word **row) {
    size_t splits = 0;
    while (splits < cursor->levels && cursor->nodes[splits]->count == cursor->nodes[splits]->capacity)
        splits++;
    size_t needed = splits + (splits == cursor->levels);
    ASSERT(needed <= TREE_LEVELS_MAX);
    Node *fresh[TREE_LEVELS_MAX] = {NULL};
    for (size_t level = 0; level < needed; level++) {
        fresh[level] = node_new_full(edit, tree, level);
        if (fresh[level] != NULL) continue;
        while (level > 0) node_retire(edit, fresh[--level]);
        return ENTAIL_NO_MEMORY;
    }
    bool appending = at_right_edge(cursor); /* Rising keys then leave full nodes behind them. */
    if (splits == cursor->levels) {
        Node *root = fresh[splits];
        memset(open_gap(root, 0), 0, root->stride * sizeof(Word));
        set_child(root, 0, tree->root);
        tree->root = cursor->nodes[splits] = root;
        cursor->positions[splits] = 0;
    }
    for (size_t level = 0; level <= splits; level++) {
        Node *node = cursor->nodes[level];
        size_t position = cursor->positions[level] + (level > 0 ? 1U : 0U);
        if (level > 0) *node_rows_under(node, position - 1) = rows_in(cursor->nodes[level - 1]);
        if (level < splits) {
            size_t kept = appending ? node->count : node->count / 2U;
            append_entries(fresh[level], node, kept, node->count - kept);
            node->count = (uint16_t)kept;
            if (position > kept || appending) {
                node = fresh[level];
                position -= kept;
            }
        }
        Word *entry = open_gap(node, position);
        words_copy(entry, level == 0 ? key : node_entry(fresh[level - 1], 0), tree->layout.key_width);
        if (level == 0) {
            *row = entry;
            continue;
        }
        set_child(node, position, fresh[level - 1]);
        *node_rows_under(node, position) = rows_in(fresh[level - 1]);
    }
    count_rows(tree, cursor, splits + 1, 1);
    cursor->nodes[0] = NULL;
    return ENTAIL_OK;
}

/* Adds a row where cursor_locate stopped, and writes its key. A split sets the cursor's leaf to NULL. */
static Status add_row(Edit *edit, Tree *tree, Cursor *cursor, const Word *key, Word **row) {
    if (tree->root == NULL) {
        TRY_ALLOC(tree->root = node_new(edit, 0, tree->layout.width, FIRST_LEAF_ENTRIES));
        cursor->nodes[0] = tree->root;
        cursor->positions[0] = 0;
        cursor->levels = 1;
    }
    TRY(own_path(edit, tree, cursor));
    const Node *leaf = cursor->nodes[0];
    if (leaf->count == leaf->capacity) {
        size_t full = full_capacity(leaf->stride);
        size_t doubled = (size_t)leaf->capacity * 2;
        if (leaf->capacity < full) TRY(replace_node(edit, tree, cursor, 0, doubled < full ? doubled : full));
    }
    if (cursor->nodes[0]->count == cursor->nodes[0]->capacity)
        return split_and_add(edit, tree, cursor, key, row);
    *row = open_gap(cursor->nodes[0], cursor->positions[0]);
    words_copy(*row, key, tree->layout.key_width);
    count_rows(tree, cursor, 1, 1);
    return ENTAIL_OK;
}

static Status insert_row(Edit *edit, Tree *tree, Cursor *cursor, const Word *row, bool onward,
                         bool *inserted) {
    *inserted = false;
    if (tree->root != NULL && cursor_locate(cursor, tree, row, onward)) return ENTAIL_OK;
    Word *added = NULL;
    TRY(add_row(edit, tree, cursor, row, &added));
    size_t key_width = tree->layout.key_width;
    words_copy(added + key_width, row + key_width, tree->layout.width - key_width);
    *inserted = true;
    return ENTAIL_OK;
}

Status tree_insert(Edit *edit, Tree *tree, const Word *row, bool *inserted) {
    Cursor cursor;
    return insert_row(edit, tree, &cursor, row, false, inserted);
}

Status tree_open(Edit *edit, Tree *tree, const Word *key, Word **payload) {
    Cursor cursor;
    size_t key_width = tree->layout.key_width;
    Word *row = NULL;
    if (tree->root != NULL && cursor_locate(&cursor, tree, key, false)) {
        TRY(own_path(edit, tree, &cursor));
        row = node_entry(cursor.nodes[0], cursor.positions[0]);
    } else {
        TRY(add_row(edit, tree, &cursor, key, &row));
        for (size_t i = key_width; i < tree->layout.width; i++) row[i] = 0;
    }
    *payload = row + key_width;
    return ENTAIL_OK;
}

/* Fills the last leaf from rows that all lie beyond the tree, and gives how many it took. */
static size_t append_rows(Tree *tree, Cursor *cursor, const Word *rows, size_t stride, size_t count) {
    Node *leaf = cursor->nodes[0];
    size_t room = (size_t)leaf->capacity - leaf->count;
    size_t taken = count < room ? count : room;
    if (stride == leaf->stride)
        memcpy(node_entry(leaf, leaf->count), rows, taken * stride * sizeof(Word));
    else
        for (size_t i = 0; i < taken; i++)
            words_copy(node_entry(leaf, leaf->count + i), rows + i * stride, leaf->stride);
    cursor->positions[0] = leaf->count = (uint16_t)(leaf->count + taken);
    count_rows(tree, cursor, 1, taken);
    return taken;
}

static Status merge_rows(Edit *edit, Tree *tree, Word *rows, size_t stride, size_t *count, bool adds_counts) {
    Cursor cursor;
    cursor.nodes[0] = NULL;
    size_t kept = 0;
    bool beyond = false;
    for (size_t i = 0; i < *count;) {
        Word *row = rows + i * stride;
        bool inserted = false;
        if (!beyond) tree_look_ahead(tree, rows, stride, i, *count);
        TRY(insert_row(edit, tree, &cursor, row, true, &inserted));
        i++;
        if (!inserted) {
            if (!adds_counts) continue;
            TRY(own_path(edit, tree, &cursor));
            node_entry(cursor.nodes[0], cursor.positions[0])[stride - 1] += row[stride - 1];
            continue;
        }
        size_t added = 1;
        cursor.positions[0]++;
        if (cursor.nodes[0] != NULL && at_right_edge(&cursor)) {
            beyond = true;
            added += append_rows(tree, &cursor, row + stride, stride, *count - i);
            i += added - 1;
        }
        if (row != rows + kept * stride) memmove(rows + kept * stride, row, added * stride * sizeof(Word));
        kept += added;
    }
    *count = kept;
    return ENTAIL_OK;
}

Status tree_merge(Edit *edit, Tree *tree, Word *rows, size_t stride, size_t *count) {
    return merge_rows(edit, tree, rows, stride, count, false);
}

Status tree_merge_counts(Edit *edit, Tree *tree, Word *rows, size_t count) {
    ASSERT(tree->layout.width == tree->layout.key_width + 1);
    return merge_rows(edit, tree, rows, tree->layout.width, &count, true);
}

static bool is_sparse(const Node *node) { return node->count * 3U <= node->capacity; }

/* Merges a sibling into the cursor's node at `level` if that is sparse and has room. This edit owns the node,
 * so nothing is allocated. */
static void absorb_neighbour(Edit *edit, const Tree *tree, Cursor *cursor, size_t level) {
    Node *node = cursor->nodes[level];
    Node *parent = cursor->nodes[level + 1];
    size_t position = cursor->positions[level + 1];
    if (!is_sparse(node)) return;
    size_t limit = node->capacity - node->capacity / 8U - node->count;
    bool from_right = position + 1 < parent->count && node_child(parent, position + 1)->count <= limit;
    if (!from_right && (position == 0 || node_child(parent, position - 1)->count > limit)) return;

    size_t right = from_right ? position + 1 : position;
    Node *neighbour = node_child(parent, from_right ? position + 1 : position - 1);
    size_t seam = from_right ? node->count : neighbour->count;
    if (!from_right) {
        memmove(node_entry(node, seam), node->words, (size_t)node->count * node->stride * sizeof(Word));
        memcpy(node->words, neighbour->words, seam * node->stride * sizeof(Word));
        node->count = (uint16_t)(node->count + seam);
        set_child(parent, right - 1, node);
    } else {
        append_entries(node, neighbour, 0, neighbour->count);
    }
    if (level > 0) words_copy(node_entry(node, seam), node_entry(parent, right), tree->layout.key_width);
    *node_rows_under(parent, right - 1) += *node_rows_under(parent, right);
    close_gap(parent, right);
    node_retire(edit, neighbour);
}

/* Removes the row under the cursor. If the tree's shape may have changed, the cursor is left with no leaf. */
static Status erase_row(Edit *edit, Tree *tree, Cursor *cursor) {
    TRY(own_path(edit, tree, cursor));
    close_gap(cursor->nodes[0], cursor->positions[0]);
    count_rows(tree, cursor, 1, UINT64_MAX);
    if (!is_sparse(cursor->nodes[0])) return ENTAIL_OK;
    for (size_t level = 0; level + 1 < cursor->levels; level++) {
        if (cursor->nodes[level]->count > 0) {
            absorb_neighbour(edit, tree, cursor, level);
            continue;
        }
        node_retire(edit, cursor->nodes[level]);
        close_gap(cursor->nodes[level + 1], cursor->positions[level + 1]);
    }
    while (tree->root != NULL && tree->root->count <= (tree->root->level > 0 ? 1 : 0)) {
        Node *root = tree->root;
        tree->root = root->count == 0 ? NULL : node_child(root, 0);
        node_retire(edit, root);
    }
    cursor->nodes[0] = NULL;
    return ENTAIL_OK;
}

Status tree_erase(Edit *edit, Tree *tree, const Word *key, bool *erased) {
    Cursor cursor;
    *erased = false;
    if (tree->root == NULL || !cursor_locate(&cursor, tree, key, false)) return ENTAIL_OK;
    TRY(erase_row(edit, tree, &cursor));
    *erased = true;
    return ENTAIL_OK;
}

Status tree_erase_all(Edit *edit, Tree *tree, const Word *keys, size_t stride, size_t count) {
    Cursor cursor;
    cursor.nodes[0] = NULL;
    for (size_t i = 0; i < count && tree->root != NULL; i++)
        if (cursor_locate(&cursor, tree, keys + i * stride, true)) TRY(erase_row(edit, tree, &cursor));
    return ENTAIL_OK;
}

static void retire_subtree(Edit *edit, Node *node) {
    if (node->birth <= edit->floor) return;
    for (size_t i = 0; node->level > 0 && i < node->count; i++) retire_subtree(edit, node_child(node, i));
    node_retire(edit, node);
}

void tree_clear(Edit *edit, Tree *tree) {
    if (tree->root != NULL) retire_subtree(edit, tree->root);
    tree->root = NULL;
    tree->count = 0;
}

static Node *copy_subtree(Edit *edit, const Node *node) {
    Node *copy = node_new(edit, node->level, node->stride, node->capacity);
    if (copy == NULL) return NULL;
    append_entries(copy, node, 0, node->count);
    for (uint16_t i = 0; node->level > 0 && i < node->count; i++) {
        const Node *child = copy_subtree(edit, node_child(node, i));
        set_child(copy, i, child);
        if (child != NULL) continue;
        copy->count = i;
        retire_subtree(edit, copy);
        return NULL;
    }
    return copy;
}

Status tree_copy(Edit *edit, Tree *tree) {
    if (tree->root == NULL) return ENTAIL_OK;
    Node *root = copy_subtree(edit, tree->root);
    TRY_ALLOC(root);
    tree->root = root;
    return ENTAIL_OK;
}

static void discard_subtree(Edit *edit, Node *node, Stamp since) {
    if (node->birth <= since) return;
    for (size_t i = 0; node->level > 0 && i < node->count; i++)
        discard_subtree(edit, node_child(node, i), since);
    edit->bytes -= (int64_t)node_size(node);
    node_free(edit->memory, node);
}

void tree_discard(Edit *edit, const Tree *tree, Stamp since) {
    if (tree->root != NULL) discard_subtree(edit, tree->root, since);
}

void edit_free_retired(Edit *edit, const Node *retired_then, Stamp since) {
    for (Node **link = &edit->retired; *link != retired_then;) {
        Node *node = *link;
        if (node->birth <= since) {
            link = &node->next_retired;
            continue;
        }
        *link = node->next_retired;
        node_free(edit->memory, node);
    }
}

void edit_roll_back(Edit *edit, const Node *retired_then, Stamp since) {
    edit_free_retired(edit, retired_then, since);
    for (; edit->retired != retired_then; edit->retired = edit->retired->next_retired)
        edit->bytes += (int64_t)node_size(edit->retired);
}
