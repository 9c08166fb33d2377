#include "store/working_roots.h"

void working_init(WorkingRoots *working, Store *store) {
    *working = (WorkingRoots){store, roots_make(), {.memory = &store->nodes, .stamp = store_stamp(store)}};
}

static void clear_listed(void *edit, const Root *root) {
    Tree tree = root->tree;
    tree_clear(edit, &tree);
}

void working_close(WorkingRoots *working) {
    roots_each(&working->roots, clear_listed, &working->edit);
    tree_clear(&working->edit, &working->roots);
    store_retire(working->store, &working->edit);
}

void working_fork(WorkingRoots *working, Store *store, Memory *memory, const Tree *roots) {
    Stamp stamp = store_stamp(store);
    *working = (WorkingRoots){store, *roots, {.memory = memory, .stamp = stamp, .floor = stamp - 1}};
}

void working_end_fork(WorkingRoots *working) {
    working_roll_back(working, (Savepoint){roots_make(), NULL, working->edit.floor});
}

Savepoint working_save(WorkingRoots *working) {
    Savepoint savepoint = {working->roots, working->edit.retired, working->edit.stamp};
    working_freeze(working);
    return savepoint;
}

void working_roll_back(WorkingRoots *working, Savepoint savepoint) {
    ASSERT(savepoint.stamp >= working->edit.floor && savepoint.stamp < working->edit.stamp);
    roots_discard(&working->edit, &working->roots, savepoint.stamp);
    edit_roll_back(&working->edit, savepoint.retired, savepoint.stamp);
    working->roots = savepoint.roots;
}

Status working_open_table(WorkingRoots *working, Key key, uint32_t arity, Root *root) {
    if (!roots_get(&working->roots, key, 0, root)) *root = (Root){.key = key, .tree = tree_make(arity, 0)};
    return roots_put(&working->edit, &working->roots, root); /* Later puts will allocate nothing. */
}

void working_close_table(WorkingRoots *working, const Root *root) {
    Status status = roots_put(&working->edit, &working->roots, root);
    ASSERT(status == ENTAIL_OK);
}

Status working_change(WorkingRoots *working, Key key, uint32_t arity, const Word *row, bool insert) {
    Root root;
    bool changed = false;
    TRY(working_open_table(working, key, arity, &root));
    Status status = insert ? tree_insert(&working->edit, &root.tree, row, &changed)
                           : tree_erase(&working->edit, &root.tree, row, &changed);
    working_close_table(working, &root);
    return status;
}

Status working_drop_table(WorkingRoots *working, Key key) {
    Root root;
    if (!roots_get(&working->roots, key, 0, &root)) return ENTAIL_OK;
    TRY(roots_remove(&working->edit, &working->roots, key, 0));
    tree_clear(&working->edit, &root.tree);
    return ENTAIL_OK;
}
