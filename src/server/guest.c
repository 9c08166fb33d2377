#include "server/guest.h"

#include <stdio.h>

#include "access/replica.h"
#include "db/replica.h"
#include "server/connection.h"
#include "server/envelope.h"
#include "server/job.h"

typedef struct {
    Connection connection;
    ClusterVisit *visit;
    Job *job;
    bool wants_session;
} Guest;

static Guest *guest_of(const Job *job) { return CONTAINER_OF(job->connection, Guest, connection); }

/* On any thread, once it is off the list. */
static void depart(Guest *guest) {
    Connection *connection = &guest->connection;
    Memory *memory = &connection->server->memory;
    ClusterVisit *visit = guest->visit;
    Job *job = guest->job;
    Buffer answer = buffer_make(memory), session = buffer_make(memory);
    if (guest->wants_session) session_export(connection->session, true, &session);
    outcome_encode(&answer, &(Outcome){job->error, buffer_bytes(&job->reply), buffer_bytes(&session)});
    answer.failed |= session.failed || job->reply.failed;
    buffer_free(&session);
    job_free(job);
    load_free(connection->load);
    session_close(connection->session);
    principal_free(&connection->principal);
    MEMORY_DELETE(memory, guest);
    cluster_answer(visit, &answer); /* Last, since the server may close once it is answered. */
}

static void leave_loop(Job *job) {
    link_remove(&job->connection->link);
    depart(guest_of(job));
}

static void returned(Event *event) {
    Job *job = CONTAINER_OF(event, Job, event);
    if (job->then != NULL) job->then(job);
    leave_loop(job);
}

static void run(Event *event) {
    Job *job = CONTAINER_OF(event, Job, event);
    chain_append(&job->server->replica.guests, &job->connection->link);
    job->event.run = returned;
    if (!job_run(job)) leave_loop(job);
}

static void *origin_of(const Connection *connection) { return (void *)(uintptr_t)connection->number; }

/* It waits for a commit. The follower finds out for itself whether the graph is there. */
static void make_graph(Task *task) {
    Job *job = CONTAINER_OF(task, Job, task);
    Connection *connection = job->connection;
    Error err = {0};
    if (principal_use_graph(&connection->principal, connection->graph, &err) == ENTAIL_OK)
        (void)!session_open(job->server->db, connection->graph, origin_of(connection), &connection->session,
                            &err);
    depart(guest_of(job));
}

static Status admit(Guest *guest, const Envelope *envelope, Error *err) {
    Connection *connection = &guest->connection;
    Server *server = connection->server;
    connection->number = envelope->origin;
    (void)snprintf(connection->graph, sizeof connection->graph, "%.*s", BYTES_ARG(envelope->graph));
    connection->principal =
        principal_make(access_find_credential(server->access, envelope->user, envelope->identity));
    if (connection->principal.credential == NULL)
        return error_set(err, ENTAIL_ACCESS_DENIED, "Access denied: the credential is no longer valid.");
    if (envelope->message.length == 0) return ENTAIL_OK;
    TRY(session_open(server->db, NULL, origin_of(connection), &connection->session, err));
    TRY(session_import(connection->session, envelope->session, err));
    if (envelope->load.length > 0) TRY(load_import(server->db, envelope->load, &connection->load, err));
    Job *job = guest->job;
    if (job->reads_only || (job->frame.type != FRAME_EXECUTE && job->frame.type != FRAME_LOAD_COMMIT))
        return error_set(err, ENTAIL_INVALID_REQUEST,
                         "The cluster's leader runs only writes for other nodes");
    job->frame.expect_epoch = (Bytes){0}; /* It names the follower's run, and has been checked there. */
    job->deadline_us = envelope->timeout_us != 0 ? job->arrived_us + (int64_t)envelope->timeout_us : 0;
    guest->wants_session = envelope->wants_session;
    return ENTAIL_OK;
}

void guest_arrive(void *context, ClusterVisit *visit, Bytes body) {
    Server *server = context;
    Envelope envelope;
    Guest *guest = envelope_decode(body, &envelope) ? MEMORY_NEW(&server->memory, Guest) : NULL;
    if (guest != NULL) guest->connection.server = server;
    Job *job = guest != NULL ? job_new(&guest->connection) : NULL;
    if (job == NULL) {
        MEMORY_DELETE(&server->memory, guest);
        cluster_answer(visit, &(Buffer){.memory = &server->memory, .failed = true});
        return;
    }
    guest->visit = visit;
    guest->job = job;
    job->is_guest = true;
    if (envelope.message.length > 0) job_prepare(job, envelope.message);
    Error err = {0};
    Status status = job_has_reply(job) ? ENTAIL_OK : admit(guest, &envelope, &err);
    if (status != ENTAIL_OK) job_fail(job, code_of_status(status), error_message(&err, status));
    if (job_has_reply(job)) {
        depart(guest);
    } else if (envelope.message.length == 0) {
        job_continue(job, make_graph, NULL);
    } else {
        job->event.run = run;
        inbox_post(&server->inbox, &job->event);
    }
}

void guests_abort(Server *server) {
    const Chain *guests = &server->replica.guests;
    if (server->replica.cluster == NULL) return;
    for (Link *link = chain_first(guests); link != NULL; link = chain_next(guests, link))
        (void)job_stop(CONTAINER_OF(link, Guest, connection.link)->job);
}
