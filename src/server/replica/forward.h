/* A follower forwards a request that it cannot run to the leader, with its credential and its session. It
 * holds the reply until it has applied all that the leader had committed, so the client reads its own writes.
 *
 * Threads     The loop's, unless noted. */
#pragma once

#include "server/job.h"

/* For a program that has passed its checks, or a load's commit. */
bool forward_is_needed(const Job *job);
/* Each of these ends in job_return, unless it fails. */
MUST_USE Status forward_request(Job *job);
/* For a login: has the leader make the connection's graph. `then` follows, whatever came of that. */
MUST_USE Status forward_graph(Job *job, void (*then)(Job *job));
/* For a login: waits until this node has every change to keys and graphs that was made through another node.
 * Then it calls `then`, unless the connection is closing, as it is if that could not be confirmed. */
MUST_USE Status forward_catch_up(Job *job, void (*then)(Job *job));

/* As job_stop. Once the leader has it, it is too late. */
bool forward_stop(Job *job);

/* On the leader (forwarded.c). This is ClusterListener.called, and its context is the server. */
void forwarded_receive(void *context, IncomingCall *incoming, Bytes body);
/* Cancels every forwarded request that can still be cancelled. */
void forwarded_abort_all(Server *server);
