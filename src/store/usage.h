/* Measures trees and old versions, for .profile.
 *
 * Threads     Any. */
#pragma once

#include "store/store.h"

/* Of all its nodes. It reads only the branches. */
size_t tree_bytes(const Tree *tree);

typedef struct {
    size_t snapshots, bytes;
} OldVersions;

/* The pinned snapshots before this one, which the caller has pinned, and the nodes that only they keep. */
OldVersions snapshot_old_versions(Snapshot *snapshot);
