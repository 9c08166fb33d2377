#include "store/ledger.h"

void ledger_init(Ledger *ledger, Store *store) {
    *ledger = (Ledger){store, roots_make(), {.memory = &store->nodes, .stamp = store_stamp(store)}};
}

static void clear_listed(void *edit, const Root *root) {
    Tree tree = root->tree;
    tree_clear(edit, &tree);
}

void ledger_close(Ledger *ledger) {
    roots_each(&ledger->roots, clear_listed, &ledger->edit);
    tree_clear(&ledger->edit, &ledger->roots);
    store_retire(ledger->store, &ledger->edit);
}

void ledger_fork(Ledger *ledger, Store *store, Memory *memory, const Tree *roots) {
    Stamp stamp = store_stamp(store);
    *ledger = (Ledger){store, *roots, {.memory = memory, .stamp = stamp, .floor = stamp - 1}};
}

void ledger_end_fork(Ledger *ledger) {
    ledger_roll_back(ledger, (Savepoint){roots_make(), NULL, ledger->edit.floor});
}

Savepoint ledger_save(Ledger *ledger) {
    Savepoint savepoint = {ledger->roots, ledger->edit.retired, ledger->edit.stamp};
    ledger_freeze(ledger);
    return savepoint;
}

void ledger_roll_back(Ledger *ledger, Savepoint savepoint) {
    roots_discard(&ledger->edit, &ledger->roots, savepoint.stamp);
    edit_roll_back(&ledger->edit, savepoint.retired, savepoint.stamp);
    ledger->roots = savepoint.roots;
}

Status ledger_open_table(Ledger *ledger, Key key, uint32_t arity, Root *root) {
    if (!roots_get(&ledger->roots, key, 0, root)) *root = (Root){.key = key, .tree = tree_make(arity, 0)};
    return roots_put(&ledger->edit, &ledger->roots, root); /* The path to it is now this edit's own. */
}

void ledger_close_table(Ledger *ledger, const Root *root) {
    Status status = roots_put(&ledger->edit, &ledger->roots, root);
    ASSERT(status == ENTAIL_OK);
}

Status ledger_change(Ledger *ledger, Key key, uint32_t arity, const Word *row, bool insert) {
    Root root;
    bool changed = false;
    TRY(ledger_open_table(ledger, key, arity, &root));
    Status status = insert ? tree_insert(&ledger->edit, &root.tree, row, &changed)
                           : tree_erase(&ledger->edit, &root.tree, row, &changed);
    ledger_close_table(ledger, &root);
    return status;
}

Status ledger_drop_table(Ledger *ledger, Key key) {
    Root root;
    if (!roots_get(&ledger->roots, key, 0, &root)) return ENTAIL_OK;
    TRY(roots_remove(&ledger->edit, &ledger->roots, key, 0));
    tree_clear(&ledger->edit, &root.tree);
    return ENTAIL_OK;
}
