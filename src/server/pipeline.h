/* The requests of one connection that have not been answered, in the order that they came.
 *
 * Invariants  Replies leave in that order. A job that is not shared starts when all before it have their
 *             reply, and none behind it starts until it has its own. No message is taken while the pipeline
 *             is full, a login runs, or a large frame is being prepared on another thread.
 * Threads     The loop's. */
#pragma once

#include "base/buffer.h"
#include "base/list.h"

typedef struct Connection Connection;

typedef struct {
    List jobs;
    size_t count;
    size_t running; /* Jobs that another thread may be using. */
    bool holding;   /* For a login or a large frame. */
    uint64_t window_started_ms, window_messages, replied_ms;
} Pipeline;

/* Nothing may be running. */
void pipeline_free(Pipeline *pipeline);

void pipeline_receive(Connection *connection, Bytes message);
/* Answers a message that was not read with an `auth_error`, if there is the memory. */
void pipeline_refuse_login(Connection *connection, const char *message);
/* Cancels the jobs that have not started and those that only read; with `writes_too`, all that can be. */
void pipeline_stop(Connection *connection, bool writes_too);

/* Appends replies that are ready, and says whether more are. */
bool pipeline_write(Connection *connection, Buffer *out);
/* Whether a reply in chunks has been sent in part. */
bool pipeline_is_within_reply(const Pipeline *pipeline);
bool pipeline_is_running_barrier(const Pipeline *pipeline);
/* Whether a job that may have written has started, and its reply has not left. */
bool pipeline_owes_barrier_reply(const Pipeline *pipeline);
