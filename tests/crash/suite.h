/* The crash suite: the whole engine on a simulated machine, with a fault at each step in turn. */
#pragma once

#include "support/sim.h"

typedef struct {
    uint64_t seed;   /* Of this round. It chooses the workload, the settings and what each crash keeps. */
    uint64_t stride; /* Only every so many calls get their turn to fail. */
    bool deep;       /* Crash at every call of each recovery, and not at one. */
    SimQuirks quirks;
    bool skip_commit_syncs; /* Run in batched mode, yet expect what immediate mode promises. */

    uint64_t crash_states, faults; /* How many were checked so far. */
} Suite;

/* Cuts the power at each file call of a workload, and in the recoveries that follow. */
void sweep_power(Suite *suite);
/* Fails each file call, and fills the disk at each. */
void sweep_io(Suite *suite);
/* Fails each allocation, alone and with all after it. */
void sweep_memory(Suite *suite);
/* Cuts the power among writers on several graphs, with checkpoints running beside them. */
void race_threads(Suite *suite);

/* Says what is being tried, for the report of a failure. For the main thread. */
void describe_trial(const char *format, ...) PRINTF_LIKE(1, 2);
/* Reports, and ends the process. */
__attribute__((noreturn)) void fail(const char *format, ...) PRINTF_LIKE(1, 2);
