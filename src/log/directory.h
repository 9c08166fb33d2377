/* The names in a data directory, and its lock. Files with other names are left alone. */
#pragma once

#include "base/file.h"
#include "base/memory.h"

#define LOCK_NAME "LOCK"
#define CHECKPOINT_NAME "checkpoint"
#define LAST_CLOSE_NAME "last-close"
/* It is there if the directory is a cluster node's. Any checkpoint and log beside it are then out of date. */
#define CLUSTER_NAME "CLUSTER"
/* Files get their real names only once they are whole and durable. */
#define CHECKPOINT_TEMPORARY_NAME "checkpoint.tmp"
#define SEGMENT_TEMPORARY_NAME "segment.tmp"
#define LARGE_COMMIT_TEMPORARY_NAME "commit.tmp"
#define CORRUPT_TEMPORARY_NAME "corrupt.tmp"

typedef struct {
    char text[32];
} SegmentName;

SegmentName segment_name(uint64_t number);

/* Start it zeroed. It may not move while it is open, and must be closed even if opening fails. */
typedef struct {
    Dir dir;
    File lock;
    bool made; /* By directory_open_new. */
} Directory;

/* Creates the directory if it is missing, and takes its lock. ENTAIL_CONFLICT if another holds the lock. */
MUST_USE Status directory_open(Env *env, const char *path, Directory *out, Error *err);
/* The same for one that must not exist, or with `may_be_empty` must hold nothing. A failure leaves nothing
 * behind that would block a retry. */
MUST_USE Status directory_open_new(Env *env, const char *path, bool may_be_empty, Directory *out, Error *err);
/* Keeps writers out and changes nothing. */
MUST_USE Status directory_open_to_read(Env *env, const char *path, Directory *out, Error *err);
void directory_close(Directory *directory);

typedef struct {
    bool has_checkpoint, belongs_to_cluster;
    LIST(uint64_t) segments; /* In ascending order. The caller frees it, also after a failure. */
} Listing;

MUST_USE Status directory_list(Memory *memory, const Dir *dir, Listing *out, Error *err);
MUST_USE Status directory_remove_temporaries(const Dir *dir, Error *err);
