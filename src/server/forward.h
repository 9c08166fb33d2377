/* A request that a follower cannot run goes to the leader, with its credential and its session. The reply is
 * held until this node has all that the leader had, so the client reads its own writes.
 *
 * Threads     The loop's. */
#pragma once

#include "server/job.h"

/* For a program that has passed its checks, or a load's commit. */
bool forward_is_needed(const Job *job);
/* Each of these ends in job_return, unless it fails. */
MUST_USE Status forward_request(Job *job);
/* For a login: has the leader make the connection's graph. `then` follows, whatever came of that. */
MUST_USE Status forward_graph(Job *job, void (*then)(Job *job));
/* For a login: waits until this node knows the keys and graphs that the client may have just made through
 * another, and those that have been revoked. If it cannot confirm that, it closes the connection before
 * `then`. */
MUST_USE Status forward_catch_up(Job *job, void (*then)(Job *job));

/* As job_stop. Once the leader has it, it is too late. */
bool forward_stop(Job *job);
