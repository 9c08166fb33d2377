/* The frames of a load. A connection has at most one, into its current graph.
 *
 * Invariants  Any refused frame that may have held rows aborts the load, in pipeline order. So a commit sent
 *             after it fails, and a load is never written in part.
 * Threads     The loop's thread, except for load_frame_prepare. */
#pragma once

#include "server/job.h"

static inline bool frame_is_of_load(FrameType type) {
    return type >= FRAME_LOAD_BEGIN && type <= FRAME_LOAD_ABORT;
}

/* On any thread: packs the rows of a `load_rows`. A bad row is reported in the job's turn, when its number is
 * known. */
MUST_USE Status load_frame_prepare(Job *job, Error *err);
/* In the job's turn. Answers the frame or, for a commit, leaves it in `job->load.committing`. */
MUST_USE Status load_frame_run(Job *job, Error *err);
/* For each answered job, once all the writes before it are. */
void load_frame_answered(Job *job);
void connection_abort_load(Connection *connection);
