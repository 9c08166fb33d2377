/* One pass through a workload, and the checks of what a crash leaves of it. */
#pragma once

#include "watcher.h"
#include "workload.h"

typedef struct {
    Suite *suite;
    const Workload *workload;
    Engine engine;
    Watcher watchers[2];
    uint64_t random;
    size_t next;    /* The step to take. All before it were acknowledged. */
    size_t durable; /* The steps before this one are promised to survive power loss. */
    bool unknown;   /* The next step was tried, and its outcome is unknown. */
    bool backed_up; /* The backup was reported complete. */
    Error err;
} Trial;

void trial_start(Trial *trial, Suite *suite, const Workload *workload, uint64_t nth);
/* Aborts on a leak. */
void trial_finish(Trial *trial);
/* Takes steps until one fails or none is left. */
MUST_USE Status trial_advance(Trial *trial);
/* Waits for the end of a backup that has started. */
MUST_USE Status trial_await_backup(Trial *trial);

/* The open database must show what was acknowledged, and nothing else. */
void trial_check_live(Trial *trial);
/* Ends the process as it is and starts another, on a healed machine that kept its power. */
void trial_restart(Trial *trial);
/* Checks one state that power loss could leave now. The trial can go on afterwards. */
void trial_check_power_loss(Trial *trial);
/* The same, with the power lost again during recovery. */
void trial_check_recovery_crashes(Trial *trial);
