/* A run of steps made from a seed, with the state that each must leave. The states come from a database that
 * has no disk, so they owe nothing to the log or to replay. */
#pragma once

#include "engine.h"

typedef enum { STEP_OPEN, STEP_WRITE, STEP_WATCH, STEP_COMPACT, STEP_BACKUP, STEP_EXPIRE } StepKind;

typedef struct {
    StepKind kind;
    const char *graph; /* NULL is the default one. */
    Buffer program;
    int64_t time_ms; /* For STEP_EXPIRE. */
} Step;

enum { MOST_STEPS = 48 };

typedef struct {
    Settings settings;
    Step steps[MOST_STEPS];
    size_t count;
    Buffer states[MOST_STEPS + 1]; /* Before each step, and after the last. */
    size_t backup_step;
} Workload;

#define BACKUP_NAME "copy"
/* What STEP_WATCH subscribes to: recursion, and an aggregate under negation. */
#define WATCHED_QUERIES                                                                                      \
    { "?reach(1, Y)", "?fanout(X, N), !blocked(X)" }
/* Changes the answers of both, in any state that has the rules. */
#define LAST_WRITE "+edge[(1, 100), (100, 101)]"

void workload_make(Workload *workload, uint64_t seed);
void workload_free(Workload *workload);
/* All that a user can see of the graphs that workloads use. The caller frees it. */
Buffer workload_state(Engine *engine);
