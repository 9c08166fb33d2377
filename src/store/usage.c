#include "store/usage.h"

#include "store/node.h"

/* Only a lone leaf may be smaller than the others. */
static size_t bytes_under(const Node *node) {
    size_t bytes = node_size(node);
    if (node->level == 1) return bytes + node->count * node_size(node_child(node, node->count - 1U));
    for (size_t i = 0; node->level > 1 && i < node->count; i++) bytes += bytes_under(node_child(node, i));
    return bytes;
}

size_t tree_bytes(const Tree *tree) { return tree->root != NULL ? bytes_under(tree->root) : 0; }

/* While a snapshot is pinned, its list only gains nodes, and only at the front. */
static size_t retired_bytes(const Snapshot *snapshot) {
    pthread_mutex_lock(&snapshot->store->lock);
    const Node *node = snapshot->retired;
    pthread_mutex_unlock(&snapshot->store->lock);
    size_t bytes = 0;
    for (; node != NULL; node = node->next_retired) bytes += node_size(node);
    return bytes;
}

OldVersions snapshot_old_versions(Snapshot *snapshot) {
    OldVersions old = {0};
    for (Snapshot *elder = snapshot_pin_older(snapshot), *next; elder != NULL; elder = next) {
        old.snapshots++;
        old.bytes += retired_bytes(elder);
        next = snapshot_pin_older(elder);
        snapshot_release(elder);
    }
    return old;
}
