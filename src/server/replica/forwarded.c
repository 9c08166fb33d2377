/* On the leader: a request that a follower has forwarded. It runs like any other, on a connection that has no
 * socket and lasts for that one request. Its rights are checked again, against the leader's registry. */
#include <stdio.h>

#include "access/replica.h"

#include "server/connection.h"
#include "server/replica/envelope.h"
#include "server/replica/replica.h"

typedef struct {
    Connection connection;
    IncomingCall *incoming;
    Job *job;
    bool wants_session;
} Forwarded;

static Forwarded *forwarded_of(const Job *job) {
    return CONTAINER_OF(job->connection, Forwarded, connection);
}

/* Replies and frees it. Any thread may call this, once it is off the list. */
static void finish(Forwarded *forwarded) {
    Connection *connection = &forwarded->connection;
    Memory *memory = &connection->server->memory;
    IncomingCall *incoming = forwarded->incoming;
    Job *job = forwarded->job;
    Buffer reply = buffer_make(memory), session = buffer_make(memory);
    if (forwarded->wants_session) session_export(connection->session, true, &session);
    outcome_encode(&reply,
                   &(Outcome){job->error, buffer_bytes(&job->reply), buffer_bytes(&session), job->fault});
    reply.failed |= session.failed || job->reply.failed;
    buffer_free(&session);
    job_free(job);
    load_free(connection->load);
    session_close(connection->session);
    principal_free(&connection->principal);
    MEMORY_DELETE(memory, forwarded);
    cluster_reply(incoming, &reply); /* Last, since the server may close once it is answered. */
}

static void finish_on_loop(Job *job) {
    deadline_stop(job);
    list_remove(&job->connection->link);
    finish(forwarded_of(job));
}

static void returned(Event *event) {
    Job *job = CONTAINER_OF(event, Job, operation.event);
    if (job->operation.then != NULL) job->operation.then(job);
    finish_on_loop(job);
}

static void run(Event *event) {
    Job *job = CONTAINER_OF(event, Job, operation.event);
    list_append(&replica_of(job->server)->forwarded, &job->connection->link);
    job->operation.event.run = returned;
    deadline_start(job);
    if (!job_run(job)) finish_on_loop(job);
}

static void *origin_of(const Connection *connection) { return (void *)(uintptr_t)connection->number; }

/* This blocks on a commit. The follower checks for itself whether the graph was made. */
static void make_graph(Task *task) {
    Job *job = CONTAINER_OF(task, Job, operation.task);
    Connection *connection = job->connection;
    Error err = {0};
    if (principal_use_graph(&connection->principal, connection->graph, &err) == ENTAIL_OK)
        (void)!session_open(job->server->db, connection->graph, origin_of(connection), &connection->session,
                            &err);
    finish(forwarded_of(job));
}

static Status admit(Forwarded *forwarded, const Envelope *envelope, Error *err) {
    Connection *connection = &forwarded->connection;
    Server *server = connection->server;
    connection->number = envelope->origin;
    (void)snprintf(connection->graph, sizeof connection->graph, "%.*s", BYTES_ARG(envelope->graph));
    connection->principal = principal_make(
        access_find_credential(server->access, envelope->user, envelope->identity, envelope->claims));
    if (connection->principal.credential == NULL)
        return error_set(err, ENTAIL_ACCESS_DENIED, "Access denied: the credential is no longer valid.");
    if (envelope->message.length == 0) return ENTAIL_OK;
    TRY(session_open(server->db, NULL, origin_of(connection), &connection->session, err));
    TRY(session_import(connection->session, envelope->session, err));
    if (envelope->load.length > 0) TRY(load_import(server->db, envelope->load, &connection->load, err));
    Job *job = forwarded->job;
    if (job->reads_only || (job->frame.type != FRAME_EXECUTE && job->frame.type != FRAME_LOAD_COMMIT))
        return error_set(err, ENTAIL_INVALID_REQUEST,
                         "The cluster's leader runs only writes for other nodes");
    job->frame.expect_epoch = (Bytes){0}; /* It is the follower's epoch, and was checked there. */
    job->times.deadline_us =
        envelope->timeout_us != 0 ? job->times.arrived_us + (int64_t)envelope->timeout_us : 0;
    forwarded->wants_session = envelope->wants_session;
    return ENTAIL_OK;
}

void forwarded_receive(void *context, IncomingCall *incoming, Bytes body) {
    Server *server = context;
    Envelope envelope;
    Forwarded *forwarded = envelope_decode(body, &envelope) ? MEMORY_NEW(&server->memory, Forwarded) : NULL;
    if (forwarded != NULL) forwarded->connection.server = server;
    Job *job = forwarded != NULL ? job_new(&forwarded->connection) : NULL;
    if (job == NULL) {
        MEMORY_DELETE(&server->memory, forwarded);
        cluster_reply(incoming, &(Buffer){.memory = &server->memory, .failed = true});
        return;
    }
    forwarded->incoming = incoming;
    forwarded->job = job;
    job->is_forwarded = true;
    HttpTerms *http = &forwarded->connection.http;
    *http = (HttpTerms){envelope.is_http, FRAME_EXECUTE, .in_one_frame = envelope.in_one_frame};
    if (envelope.idempotency_key.length == DIGEST_TEXT_BYTES - 1)
        memcpy(http->idempotency_key, envelope.idempotency_key.data, envelope.idempotency_key.length);
    if (envelope.message.length > 0) job_prepare(job, envelope.message);
    Error err = {0};
    Status status = job_has_reply(job) ? ENTAIL_OK : admit(forwarded, &envelope, &err);
    if (status != ENTAIL_OK) job_fail_with(job, status, &err);
    if (job_has_reply(job)) {
        finish(forwarded);
    } else if (envelope.message.length == 0) {
        job_continue(job, make_graph, NULL);
    } else {
        job->operation.event.run = run;
        inbox_post(&server->inbox, &job->operation.event);
    }
}

void forwarded_abort_all(Replica *replica) {
    LIST_EACH(forwarded, &replica->forwarded, Forwarded, connection.link) job_stop(forwarded->job);
}
