/* A follower forwards a request that it cannot run to the leader, with its credential and its session. It
 * holds back the reply until its graph has applied all that the leader had committed, so the client reads its
 * own writes. */
#include "access/replica.h"

#include "server/connection.h"
#include "server/replica/envelope.h"
#include "server/replica/replica.h"

/* The operation of a job that waits for the leader. */
typedef struct {
    Job *job;
    Buffer body;
    ClusterCall call;
    bool may_withdraw, is_current;
    JobStep *then;
    ClusterWait wait;

} Forward;

static Forward *forward_of(const Job *job) { return job->operation.state; }

static bool needs_leader(const Server *server, const Statement *statement) {
    if (statement->kind != COMMAND_KG_USE) return statement_has(statement, FORWARDED);
    return server->config->auto_create_knowledge_graphs && !db_has_graph(server->db, statement->name);
}

static bool forward_is_needed(const Job *job) {
    if (job->is_forwarded || job->reads_only || cluster_leads(job->server->cluster)) return false;
    bool needed = job->load.committing != NULL;
    for (size_t i = 0; !needed && i < job->program->count; i++)
        needed = needs_leader(job->server, &job->program->statements[i]);
    return needed;
}

/* Writes neither read session facts nor change the session. */
static bool uses_session(const Job *job) {
    for (size_t i = 0; job->program != NULL && i < job->program->count; i++)
        if (statement_class(&job->program->statements[i]) != CLASS_WRITE) return true;
    return false;
}

static void graph_caught_up(void *context, bool applied) {
    Forward *forward = context;
    forward->is_current = applied;
    job_return(forward->job);
}

/* `taken` says whether this node has got far enough in the log. If so, the job returns once the graph has. */
static void return_when_current(Forward *forward, bool taken, const char *graph) {

    if (taken)
        db_when_followed(forward->job->server->db, graph, graph_caught_up, forward);
    else
        graph_caught_up(forward, false);
}

static void called_back(ClusterCall *call) {
    Forward *forward = CONTAINER_OF(call, Forward, call);
    buffer_free(&forward->body);
    return_when_current(forward, call->status == ENTAIL_OK && !call->is_behind,
                        forward->job->connection->graph);
}

static void encode_request(Job *job, Buffer *out) {
    const Connection *connection = job->connection;
    const Credential *credential = connection->principal.credential;
    Buffer session = buffer_make(out->memory), load = buffer_make(out->memory);
    int64_t left_us = job->times.deadline_us - server_now_us(job->server);
    Envelope envelope = {.user = bytes_of(credential_user(credential)),
                         .identity = bytes_of(credential_identity(credential)),
                         .origin = connection->number,
                         .wants_session = uses_session(job),
                         .message = job->message,
                         .graph = bytes_of(connection->graph),
                         .claims = bytes_of(credential_claims(credential)),
                         .is_http = connection->http.given,
                         .in_one_frame = connection->http.in_one_frame,
                         .idempotency_key = bytes_of(connection->http.idempotency_key)};
    if (job->times.deadline_us != 0) envelope.timeout_us = left_us > 0 ? (uint64_t)left_us : 1;
    if (connection->session != NULL) session_export(connection->session, envelope.wants_session, &session);
    if (job->load.committing != NULL) load_export(job->load.committing, &load);
    load_free(job->load.committing);
    job->load.committing = NULL;
    envelope.session = buffer_bytes(&session);
    envelope.load = buffer_bytes(&load);
    envelope_encode(out, &envelope);
    out->failed |= session.failed || load.failed;
    buffer_free(&session);
    buffer_free(&load);
}

static void encode_and_call(Task *task) {
    Job *job = CONTAINER_OF(task, Job, operation.task);
    Forward *forward = forward_of(job);
    encode_request(job, &forward->body);
    forward->call = (ClusterCall){buffer_bytes(&forward->body), job->times.deadline_us, .done = called_back};
    if (forward->body.failed) {
        forward->call.status = ENTAIL_NO_MEMORY;
        called_back(&forward->call);
    } else {
        cluster_call(job->server->cluster, &forward->call);
    }
}

/* Once the leader has the request, it is too late to cancel it. */
static bool withdraw(Job *job) {
    return forward_of(job)->may_withdraw && cluster_withdraw(&forward_of(job)->call);
}

static Status begin(Job *job, JobStep *finish, JobStep *then) {
    ASSERT(!job->is_forwarded);
    TRY_ALLOC(job->operation.state = ARENA_NEW(&job->arena, Forward));
    *forward_of(job) = (Forward){job, buffer_make(&job->server->memory), .then = then};
    job->operation.then = finish;
    job->operation.stop = withdraw;
    return ENTAIL_OK;
}

static const char *message_of(Status status) {
    if (status == ENTAIL_OUTCOME_UNKNOWN)
        return "The outcome is unknown: the cluster's leader fell silent while it had this request.";
    if (status == ENTAIL_OVERLOADED)
        return "The cluster has no leader that this node can reach, and nothing was applied. Try again.";
    return error_message(NULL, status);
}

static void close_if_behind(Job *job) {
    if (!forward_of(job)->is_current) connection_close(job->connection, NOTICE_OUT_OF_TOUCH);
}

static void take_session(Job *job, Bytes exported) {
    Connection *connection = job->connection;
    Error err = {0};
    if (session_import(connection->session, exported, &err) != ENTAIL_OK) {
        connection_close(connection, NOTICE_NONE); /* Its session would be out of date. */
    } else if (strcmp(session_graph(connection->session), connection->graph) != 0) {
        job->operation.then = close_if_behind;
        return_when_current(forward_of(job), true, session_graph(connection->session));
    }
}

static void take_outcome(Job *job) {
    ClusterCall *call = &forward_of(job)->call;
    Outcome outcome;
    Error err = {0};
    if (call->status == ENTAIL_OK && !outcome_decode(buffer_bytes(&call->reply), &outcome))
        call->status = ENTAIL_OUTCOME_UNKNOWN;
    if (call->status == ENTAIL_OVERLOADED && call->reply.length > 0) {
        error_set(&err, call->status, "The cluster has no leader, and nothing was applied. %.*s",
                  BYTES_ARG(buffer_bytes(&call->reply)));
        job_fail(job, code_of_status(call->status), err.message);
    } else if (call->status != ENTAIL_OK) {
        job_fail(job, code_of_status(call->status), message_of(call->status));
    } else {
        job->error = outcome.error;
        job->fault = outcome.fault;
        buffer_append(&job->reply, outcome.frames.data, outcome.frames.length);
        close_if_behind(job);
        if (forward_of(job)->is_current && outcome.session.length > 0) take_session(job, outcome.session);
    }
    buffer_free(&call->reply);
}

static Status forward_request(Job *job) {
    TRY(begin(job, take_outcome, NULL));
    job->operation.task.run = encode_and_call;
    if (job->load.committing != NULL) { /* It may be very large. */
        pool_submit(job->server->pool, &job->operation.task);
    } else {
        encode_and_call(&job->operation.task);
        forward_of(job)->may_withdraw = forward_of(job)->call.cluster != NULL;
    }
    return ENTAIL_OK;
}

static void drop_outcome(Job *job) {
    buffer_free(&forward_of(job)->call.reply);
    forward_of(job)->then(job);
}

static Status forward_graph(Job *job, JobStep *then) {
    TRY(begin(job, drop_outcome, then));
    encode_and_call(&job->operation.task);
    return ENTAIL_OK;
}

static void caught_up(ClusterWait *wait, bool reached) {
    Forward *forward = CONTAINER_OF(wait, Forward, wait);
    return_when_current(forward, reached, forward->job->connection->graph);
}

/* Clients give up after an auth_error, but try another node after a close. */
static void close_unless_current(Job *job) {
    if (!forward_of(job)->is_current) {
        LOG_INFO("A login was turned away: this node could not confirm that it is up to date");
        connection_close(job->connection, NOTICE_OUT_OF_TOUCH);
    }
    if (!job->connection->closing) forward_of(job)->then(job);
}

static Status forward_catch_up(Job *job, JobStep *then) {
    TRY(begin(job, close_unless_current, then));
    forward_of(job)->wait.done = caught_up;
    cluster_catch_up(job->server->cluster, &forward_of(job)->wait);
    return ENTAIL_OK;
}

const Forwarder FORWARDER = {forward_is_needed, forward_request, forward_graph, forward_catch_up};
