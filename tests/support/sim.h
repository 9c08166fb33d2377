/* A simulated machine behind an Env: memory that counts its blocks, a clock that the test sets, and a disk
 * that knows what has not been synced. Its randomness follows from a seed.
 *
 * Threads     Any, but for sim_free and sim_watch. */
#pragma once

#include "base/file.h"

typedef struct Sim Sim;

/* With an empty disk, on which "/" and "." are the same directory. */
Sim *sim_new(uint64_t seed);
/* Aborts if a block was not released or a file not closed. Accepts NULL. */
void sim_free(Sim *sim);
Env *sim_env(Sim *sim);

/* Otherwise the clocks move by a microsecond for each reading. */
void sim_advance_clock(Sim *sim, int64_t us);
void sim_set_wall_clock(Sim *sim, int64_t ms);

typedef enum {
    FAULT_NONE,
    FAULT_ALLOCATION,  /* The nth allocation fails. */
    FAULT_ALLOCATIONS, /* So do all after it. */
    /* The nth file call fails. A write may do a part first. A sync writes some of the bytes and forgets the
     * others, which can still be read, as on Linux. */
    FAULT_IO,
    FAULT_SYNC,      /* The same, counting only syncs of files. */
    FAULT_DISK_FULL, /* From the nth file call on, the disk has at most a few bytes left. */
    /* The nth file call and all after it fail and do nothing, as if the process had died there. Follow it
     * with sim_after_power_loss, or with sim_heal for a crash that the machine survives. */
    FAULT_STOP,
} Fault;

/* Counts from now, starting at 1, and replaces any earlier fault. */
void sim_fail(Sim *sim, Fault fault, uint64_t nth);
bool sim_fault_fired(Sim *sim);
/* Ends the fault, and makes room on the disk. */
void sim_heal(Sim *sim);

/* A new machine with what the disk could hold if the power went now. Of all that was not synced, each piece
 * of each write, each change of size and each change to a directory is kept or lost on its own, and space
 * that was never written may hold junk. `sim` is not changed, and each seed gives another outcome. */
Sim *sim_after_power_loss(Sim *sim, uint64_t seed);

typedef struct {
    bool short_transfers; /* Reads and writes do less than asked, and calls are interrupted. */
    /* These syncs succeed and do nothing. They show whether a test would notice a missing one. */
    bool skip_file_syncs, skip_directory_syncs;
} SimQuirks;

/* They outlast a power loss. */
void sim_set_quirks(Sim *sim, SimQuirks quirks);
/* Called before each sync of a file, with no lock held, so it may block. `name` is the one it was opened by.
 */
void sim_watch(Sim *sim, void (*before_sync)(void *context, const char *name), void *context);

typedef struct {
    uint64_t allocations, allocated_bytes, live_blocks;
    uint64_t file_calls, writes, syncs;
    uint64_t changes; /* Calls that changed a file or a directory. */
    uint64_t disk_bytes;
} SimCounts;

SimCounts sim_counts(Sim *sim);
