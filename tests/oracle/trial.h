/* The cases of a run, and the work on them, which is done in child processes: an engine that crashes or hangs
 * takes only its child along, and the parent still knows the seed. */
#pragma once

#include "adapters/adapter.h"

typedef struct {
    uint64_t seed;
    size_t histories;
    unsigned commits, jobs;
    unsigned adapters_each; /* How many of the adapters see each random history. */
    const Adapter *only;    /* Or NULL. */
    Script files;           /* These cases come first. */
} Plan;

/* The last one is not the engine's: it compares a transcript's recorded results. */
enum { RECORDED = ADAPTER_COUNT, CHECKERS };

typedef struct {
    size_t histories, answers, deltas, lags, proof_steps, blockers;
    int64_t time_us;
} Seen;

typedef struct {
    size_t files, files_cut_short;
    size_t random, redrawn, with_rows, with_cycle_deletes;
    size_t commits, failed_programs, unmodelled_reads;
    int64_t model_us;
    Seen seen[CHECKERS];
} Tally;

/* In memory that a child shares with its parent. */
typedef struct {
    size_t next;    /* The case that the child is on. */
    size_t checker; /* The adapter that it is in; CHECKERS if none. */
    char complaint[8192];
    Tally tally;
} Progress;

const char *checker_name(size_t checker);
uint64_t case_seed(const Plan *plan, size_t index);
/* The caller releases it. */
History *case_history(Region *region, const Plan *plan, size_t index, Tally *tally);

/* Each is the whole life of a child, which ends with 0 if all agrees. */

/* Works through every `jobs`-th case from `progress->next` on. */
__attribute__((noreturn)) void trial_run_cases(const Plan *plan, Progress *progress);
/* Replays a script through `progress->checker`. It is for shrinking, and so drops what a crash prints. */
__attribute__((noreturn)) void trial_run_script(const Script *script, uint64_t seed, unsigned repeats,
                                                Progress *progress);

enum { EXIT_DIVERGED = 3 };
