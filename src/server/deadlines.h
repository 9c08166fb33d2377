/* One timer for the deadlines of all jobs. Work that runs checks its own deadline; this ends work that waits.
 *
 * Threads     The loop's thread. */
#pragma once

#include <uv.h>

#include "base/list.h"

typedef struct Job Job;

typedef struct {
    uv_timer_t timer;
    List jobs;        /* In no order, since nearly all leave long before their time. */
    int64_t alarm_us; /* INT64_MAX while the timer is not set. */
} Deadlines;

void deadlines_open(Deadlines *deadlines, uv_loop_t *loop);
void deadlines_close(Deadlines *deadlines);

/* From `due_us` on, job_overdue is called every few milliseconds, until deadline_stop. */
void deadline_set(Job *job, int64_t due_us);
/* The same from the job's deadline, or from when it may have waited for max_wait_ms. */
void deadline_start(Job *job);
void deadline_stop(Job *job);
