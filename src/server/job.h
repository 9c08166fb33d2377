/* One request of a connection, from its frame to its reply.
 *
 * Ownership   A job lives in its own arena, and belongs to its connection's pipeline. The connection is not
 *             freed while a job runs.
 * Threads     The loop's. While a job is being prepared or runs, another thread may use all but `link`,
 *             `state` and `cancelled`, until it calls job_return. */
#pragma once

#include "access/command.h"
#include "access/login.h"
#include "db/load.h"
#include "protocol/reply.h"
#include "server/inbox.h"
#include "server/state.h"

typedef enum { JOB_WAITING, JOB_RUNNING, JOB_ANSWERED } JobState;

typedef struct Job {
    ListLink link;
    Connection *connection;
    Server *server;
    Arena arena;
    JobState state;
    bool shared;     /* It may overlap others that are. */
    bool reads_only; /* It is stopped when its client leaves. */
    bool subscribes;
    bool owns_id; /* Not if it was refused for reusing one. */
    bool over_rate, cancelled;
    bool is_forwarded; /* Another node has forwarded it. */
    bool passed;       /* It is answered, and the connection's load has been told. */

    Bytes message;      /* While it waits to be prepared on another thread. */
    Bytes kept_message; /* In a cluster, if it may have to be forwarded. */
    ClientFrame frame;
    Program *program;
    LIST(Program *) query_programs;
    LIST(const Statement *) queries;
    const char *bad_query; /* Why one of those cannot run. A caller with no access is not told. */
    LoadBatch batch;
    const char *bad_row; /* What is wrong with the row after the batch's last, or NULL. */
    Status bad_row_status;
    uint64_t failed_row; /* For its error; 0 if that is no one row's. */
    Load *load;          /* Of a commit. */
    int64_t arrived_us, deadline_us, started_us, parse_us;

    const char *graph; /* That it started on. */
    Request *request;
    atomic_int request_holders; /* The engine, and a cancel that is under way. The last frees the request. */
    struct ClientSubscription *subscription; /* Of a subscribe, until it is registered. */
    uint64_t generation;
    PackCommand *pack_command;
    struct Forward *forward;
    Login *login;
    Session *session; /* Of a login, until the connection has it. */

    Task task;
    Event event;
    void (*then)(struct Job *job); /* What the loop does when the job returns. */
    bool starting, returned_at_once;

    Memory answer_memory; /* Rows share their strings in the engine, so their text can be far larger. */
    Buffer reply;         /* Whole frames. */
    size_t reply_sent;
    ErrorCode error;
} Job;

/* NULL when memory runs out. */
Job *job_new(Connection *connection);
void job_free(Job *job);

/* Decodes the frame and parses its programs, on any thread. It writes the reply if the frame is refused. */
void job_prepare(Job *job, Bytes message);
static inline bool job_has_reply(const Job *job) { return job->reply.length > 0 || job->reply.failed; }
/* Makes the reply an error, whatever it was. */
void job_fail(Job *job, ErrorCode code, const char *message);

/* Authorizes and starts any request that needs the session. Gives false if it is already answered; otherwise
 * it ends in job_return. */
bool job_run(Job *job);
/* Whether the running job will fail and apply nothing. */
bool job_stop(Job *job);

/* From any thread, once: has the loop call `then`, if set, and go on with the pipeline. */
void job_return(Job *job);
/* From inside `then`: the job goes on running, as `work` on the server's pool, and returns again. */
void job_continue(Job *job, void (*work)(Task *task), void (*then)(Job *job));

/* Starts a `login` or an `authenticate`, which ends in job_return. */
void signin_run(Job *job);
