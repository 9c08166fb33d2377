/* What the parts of the simulated machine share. */
#pragma once

#include <pthread.h>

#include "support/sim.h"
#include "support/sim_disk.h"

enum { SIM_MAX_HANDLES = 32 };

typedef enum { UNLOCKED, LOCKED_SHARED, LOCKED_EXCLUSIVE } SimLock;

typedef struct {
    SimNode *node; /* NULL if the handle is free. */
    bool writable;
    SimLock lock;
    char name[FILE_NAME_BYTES];
} SimHandle;

struct Sim {
    Env env;
    FileSystem files;
    void (*before_sync)(void *context, const char *name);
    void *watch_context;

    /* Atomic, since a directory's visitor allocates under the mutex, and so that the mutex does not hide the
     * races of code that allocates. */
    _Atomic Fault fault;
    atomic_uint_least64_t countdown, allocations, allocated_bytes, live_blocks;
    atomic_bool fired;
    atomic_int_least64_t monotonic_us, wall_offset_ms;

    pthread_mutex_t mutex; /* For all below. */
    uint64_t random;
    SimQuirks quirks;
    SimDisk disk;
    uint64_t capacity;
    SimHandle handles[SIM_MAX_HANDLES];
    uint64_t file_calls, writes, syncs, changes;
};

/* Counts one event toward the fault: true for the nth. */
bool sim_count_down(Sim *sim);
FileSystem sim_file_system(void);
