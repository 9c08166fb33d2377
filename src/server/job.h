/* One request of a connection, from its frame to its reply.
 *
 * Ownership   A job lives in its own arena, and belongs to its connection's pipeline. The connection is not
 *             freed while one of its jobs runs.
 * Threads     The loop's thread. While a job is being prepared or is running, one other thread may use all of
 *             its fields except `link`, `state` and `cancelled`, until that thread calls job_return. */
#pragma once

#include "access/login.h"
#include "protocol/reply.h"
#include "request/load.h"
#include "server/server.h"

typedef struct Job Job;
typedef void JobStep(Job *job);

typedef enum { JOB_WAITING, JOB_RUNNING, JOB_ANSWERED } JobState;

/* The parsed queries of a `read` or a `subscribe`. */
typedef struct {
    LIST(Program *) programs;
    LIST(const Statement *) statements;
    const char *error; /* Why one of them cannot run. It is reported only after the access check. */
} JobQueries;

/* The state of a frame that belongs to a load. See server/load_frames.h. */
typedef struct {
    LoadBatch batch;
    const char *bad_row; /* What is wrong with the row that follows the batch, or NULL. */
    Status bad_row_status;
    Load *committing; /* The whole load, which a `load_commit` takes over from the connection. */
    bool checked;     /* load_frame_answered has seen this job. */
} JobLoad;

typedef struct {
    Login *attempt;
    Session *session; /* Until the connection takes it over. */
    bool renews;      /* The connection has logged in already. */
    bool is_refused;  /* For its credential, and not for the graph or a limit. */
} JobLogin;

typedef struct {
    int64_t arrived_us, started_us, parse_us;
    int64_t deadline_us; /* 0 means none. */
    /* Always the loop's, for server/deadlines.h. */
    int64_t due_us;
    ListLink link;
} JobTimes;

/* What a running job waits for: the engine, a pack command or the cluster's leader. */
typedef struct {
    void *state;            /* In the job's arena. Only the code that started the operation knows its type. */
    bool (*stop)(Job *job); /* Implements job_stop. NULL if the operation cannot be cancelled. */
    JobStep *overdue;       /* Ends it if it waits past its time. May be NULL. */
    JobStep *then;          /* What the loop does when the job returns, or NULL. */
    Task task;              /* Takes the job to the server's pool. */
    Event event;            /* Takes it back to the loop. */
    bool starting, returned_at_once;
} JobOperation;

struct Job {
    ListLink link;
    Connection *connection;
    Server *server;
    Arena frame_arena; /* For a large frame, which counts in the server's `frames`. */
    Arena arena;
    JobState state;
    bool concurrent; /* It may run at the same time as other concurrent jobs. Any other job is a barrier. */
    bool reads_only; /* It is cancelled when its client disconnects. */
    bool subscribes;
    bool owns_id;          /* Returns false if it was refused for reusing another job's id. */
    const char *over_rate; /* The refusal, if it is over some rate. */
    bool cancelled;
    bool is_forwarded; /* It came from a follower. */
    JobTimes times;

    Bytes message; /* A copy, kept only to be parsed on another thread or to be forwarded. */
    ClientFrame frame;
    Program *program;
    JobQueries queries;
    JobLoad load;
    JobLogin login;
    const char *fingerprint;   /* Of its message, if it has an idempotency key. */
    const char *write_refusal; /* Why a restricted key may not make one of its writes. */

    const char *graph; /* The session's graph when the job started. */
    JobOperation operation;
    ClientSubscription *subscription; /* The one that it creates, until that is registered. */
    uint64_t generation;              /* Of that subscription. */

    Memory answer_memory; /* The engine shares strings between rows, so the rows' text can be far larger. */
    Buffer reply;         /* Holds whole frames. */
    size_t reply_sent;
    ErrorCode error;
    ErrorCode fault; /* What is wrong with a reply that is no `error`, for the status of an HTTP response. */
    uint64_t failed_row; /* The row of a load that caused the error, counted from 1; or 0. */
};

/* How a node of a cluster gets its leader's help; server/replica/forward.c implements it. A function that
 * returns ENTAIL_OK has started an operation, which ends in job_return. */
typedef struct Forwarder {
    /* Whether only the leader can run this job, which is an authorized program or the commit of a load. */
    bool (*is_needed)(const Job *job);
    Status (*request)(Job *job);
    /* For a login: asks the leader to create the connection's graph. `then` runs whatever the outcome. */
    Status (*create_graph)(Job *job, JobStep *then);
    /* For a login: waits until this node has every change to keys and graphs made through other nodes, and
     * then runs `then`. If that cannot be confirmed, it closes the connection instead. */
    Status (*catch_up)(Job *job, JobStep *then);
} Forwarder;

/* Returns NULL when memory runs out. */
Job *job_new(Connection *connection);
void job_free(Job *job);

/* Decodes the frame and parses its programs, on any thread. If the frame is refused, it writes the reply. */
void job_prepare(Job *job, Bytes message);
static inline bool job_has_reply(const Job *job) { return job->reply.length > 0 || job->reply.failed; }
/* Replaces the reply with an error. */
void job_fail(Job *job, ErrorCode code, const char *message);
/* The same for a status. `err` may be NULL. */
static inline void job_fail_with(Job *job, Status status, const Error *err) {
    job_fail(job, code_of_status(status), error_message(err, status));
}

/* Makes the reply a table of these cells. */
MUST_USE Status job_write_table(Job *job, Answer answer, const Datum *cells, Error *err);

/* Writes 32 hex digits and a zero. */
void digest_texts(Bytes first, Bytes second, char *out);

/* Authorizes and starts a request that needs the session. Returns false if the job has its reply already;
 * otherwise the job ends in job_return. */
bool job_run(Job *job);
/* Starts a `login` or an `authenticate`, which ends in job_return. */
void job_log_in(Job *job);
/* Tries to cancel a running job. Returns true if the job will fail and apply nothing. */
bool job_stop(Job *job);
/* Ends a job that waits, in its pipeline or in the engine, if its time has come. */
void job_overdue(Job *job);

/* Hands the job back to the loop, which runs `then` and continues the pipeline. Any thread may call it, once
 * for each operation. */
void job_return(Job *job);
/* From inside `then`: keeps the job running, as `work` on the server's pool, until it returns again. */
void job_continue(Job *job, void (*work)(Task *task), JobStep *then);
