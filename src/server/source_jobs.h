/* What requests have to do with sources: the `.source` command, and waiting for a position.
 *
 * Threads     The loop's thread. */
#pragma once

#include "server/job.h"

/* Starts an operation, which ends in job_return. */
MUST_USE Status source_job_start(Job *job);

/* For job_run. If a source has yet to reach the frame's `wait_for`, this sets `*waits` and starts an
 * operation, which calls job_run again once it has. */
MUST_USE Status source_job_wait(Job *job, bool *waits, Error *err);
