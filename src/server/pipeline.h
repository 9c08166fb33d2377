/* The requests of one connection that have not been answered, in the order that they came.
 *
 * Invariants  Replies are sent in that order. A barrier, which is a job that is not `concurrent`, starts
 *             once all jobs before it have their replies, and no later job starts until it has its own.
 *             No message is read while the pipeline is full, the first login is running, or a large frame is
 * being parsed on another thread. Threads     The loop's thread. */
#pragma once

#include "base/buffer.h"
#include "base/list.h"

typedef struct Connection Connection;
typedef struct Job Job;

typedef struct {
    List jobs;
    size_t count;
    size_t running;    /* Jobs that another thread may be using. */
    bool input_paused; /* While a login runs or a large frame is parsed. */
    bool wants_turn;   /* A job may start, and waits for the socket's turn. */
    uint64_t window_started_ms, window_messages, replied_ms;
} Pipeline;

/* No job may be running. */
void pipeline_free(Pipeline *pipeline);

void pipeline_receive(Connection *connection, Bytes message);
/* As if an `authenticate` frame had come, with this key or token. */
void pipeline_log_in(Connection *connection, Bytes bearer);
void pipeline_take_turn(Connection *connection);
/* Answers a message that was not read with an `auth_error`, unless memory runs out. */
void pipeline_refuse_login(Connection *connection, const char *message);
/* Cancels the jobs that have not started and those that only read; with `writes_too`, all that can be. */
void pipeline_stop(Connection *connection, bool writes_too);

/* Appends replies that are ready, and returns whether more are ready. */
bool pipeline_write(Connection *connection, Buffer *out);
/* In place of that, a transport may send the next reply by itself, and then retire its job. NULL if none is
 * ready. */
Job *pipeline_first_answered(const Pipeline *pipeline);
void pipeline_retire(Connection *connection, Job *job);
/* Whether a reply in chunks has been sent in part. */
bool pipeline_is_within_reply(const Pipeline *pipeline);
bool pipeline_is_running_barrier(const Pipeline *pipeline);
/* Whether a job that may have written has started, and its reply has not been sent. */
bool pipeline_owes_barrier_reply(const Pipeline *pipeline);
