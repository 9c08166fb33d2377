/* The simulated disk: what a running system sees, what is durable, and the changes that lie between the two.
 *
 * Threads     One at a time. */
#pragma once

#include "base/file.h"
#include "base/memory.h"

typedef struct {
    char *data;
    size_t size;
} SimBytes;

typedef struct SimNode SimNode;

typedef struct {
    char name[FILE_NAME_BYTES];
    SimNode *node;
} SimEntry;

typedef LIST(SimEntry) SimEntries;

/* To a file: `bytes` written at `offset`, or with no bytes, a truncation there.
 * To a directory: `node` loses the name `from` and gains the name `to`; either may be NULL. */
typedef struct {
    size_t offset;
    SimBytes bytes;
    SimNode *node;
    char *from, *to;
} SimChange;

struct SimNode {
    bool is_directory;
    SimBytes bytes, durable_bytes;
    SimEntries entries, durable_entries;
    LIST(SimChange) unsynced;
    SimNode *next;
};

typedef struct {
    SimNode *root;
    SimNode *nodes; /* All that were ever made, since a removed one can come back. */
} SimDisk;

/* splitmix64. */
uint64_t sim_random(uint64_t *state);

SimDisk sim_disk_make(void);
void sim_disk_free(SimDisk *disk);
SimDisk sim_disk_after_power_loss(const SimDisk *disk, uint64_t seed);
uint64_t sim_disk_used(const SimNode *node);

/* NULL if there is none. */
SimNode *sim_disk_find(const SimNode *directory, const char *name);
SimNode *sim_disk_create(SimDisk *disk, SimNode *directory, const char *name, bool is_directory);
/* With `to` NULL, removes. */
void sim_disk_move(SimNode *directory, const char *from, const char *to);
void sim_disk_write(SimNode *file, size_t offset, const void *data, size_t size);
void sim_disk_truncate(SimNode *file, size_t size);
void sim_disk_sync(SimNode *node);
void sim_disk_fail_sync(SimNode *file, uint64_t seed);
