#include "server/pipeline.h"

#include "server/connection.h"
#include "server/load_frames.h"

enum {
    LARGE_FRAME_BYTES = 8 * 1024, /* Beyond this, a frame is not parsed on the loop. */
    ANONYMOUS_MESSAGES_PER_SEC = 20,
    WINDOW_MS = 1000,
};

static Job *first_job(const Pipeline *pipeline) { return LIST_FRONT(&pipeline->jobs, Job, link); }

void pipeline_free(Pipeline *pipeline) {
    ASSERT(pipeline->running == 0);
    LIST_EACH(job, &pipeline->jobs, Job, link) job_free(job);
}

static void update_flow_control(Connection *connection) {
    const Pipeline *pipeline = &connection->pipeline;
    const Transport *transport = connection->transport;
    if (transport != NULL && transport->pause != NULL)
        transport->pause(connection,
                         pipeline->input_paused ||
                             pipeline->count >= connection->server->config->ws_max_in_flight_requests);
}

static void mark_answered(Job *job) {
    job->state = JOB_ANSWERED;
    deadline_stop(job);
    if (job == first_job(&job->connection->pipeline)) connection_wake(job->connection);
}

static bool is_login(const Job *job) {
    return job->frame.type == FRAME_LOGIN || job->frame.type == FRAME_AUTHENTICATE;
}

static void finish(Job *job) {
    Connection *connection = job->connection;
    JobStep *then = job->operation.then;
    job->operation.then = NULL;
    if (then != NULL) then(job);
    if (job->operation.then != NULL) return; /* `then` has started another operation. */
    ASSERT(job->state == JOB_RUNNING && connection->pipeline.running > 0);
    connection->pipeline.running--;
    mark_answered(job);
    if (is_login(job) && !job->login.renews) {
        connection->pipeline.input_paused = false;
        update_flow_control(connection);
    } else if (!job->concurrent) {
        connection_follow_session(connection);
    }
}

static void advance(Connection *connection, bool may_start);

/* The next job waits for the socket's turn. Otherwise a crowd of deep pipelines would fill every iteration of
 * the loop with their returns. */
static void job_returned(Event *event) {
    Job *job = CONTAINER_OF(event, Job, operation.event);
    Connection *connection = job->connection;
    finish(job);
    advance(connection, false);
    connection_finish_if_idle(connection);
}

void job_return(Job *job) {
    Inbox *inbox = &job->server->inbox;
    if (inbox_is_here(inbox) && job->operation.starting)
        job->operation.returned_at_once = true;
    else
        inbox_post(inbox, &job->operation.event);
}

void job_continue(Job *job, void (*work)(Task *task), JobStep *then) {
    ASSERT(job->operation.then == NULL);
    job->operation.task.run = work;
    job->operation.then = then;
    pool_submit(job->server->pool, &job->operation.task);
}

bool job_stop(Job *job) {
    if (job->cancelled || job->operation.stop == NULL) return job->cancelled;
    job->cancelled = job->operation.stop(job);
    if (job->cancelled) deadline_set(job, server_now_us(job->server)); /* It may be about to join a queue. */
    return job->cancelled;
}

static void start(Job *job) {
    ASSERT(job->state == JOB_WAITING);
    Pipeline *pipeline = &job->connection->pipeline;
    job->state = JOB_RUNNING;
    job->operation.event.run = job_returned;
    job->operation.starting = true;
    pipeline->running++;
    if (is_login(job)) {
        job->login.renews = job->connection->session != NULL;
        pipeline->input_paused |= !job->login.renews;
        job_log_in(job);
    } else if (!job_run(job)) {
        job->operation.then = NULL;
        job->operation.returned_at_once = true;
    }
    job->operation.starting = false;
    if (job->operation.returned_at_once) finish(job);
}

static void advance(Connection *connection, bool may_start) {
    Pipeline *pipeline = &connection->pipeline;
    bool all_answered = true;
    pipeline->wants_turn = false;
    LIST_EACH(job, &pipeline->jobs, Job, link) {
        if (job->state == JOB_WAITING && (job->concurrent || all_answered)) {
            if (!may_start) {
                pipeline->wants_turn = true;
                connection_wake(connection);
                return;
            }
            if (connection_check_credential(connection)) start(job);
        }
        if (job->state == JOB_ANSWERED) {
            load_frame_answered(job);
            continue;
        }
        if (!job->concurrent) return;
        all_answered = false;
    }
}

void pipeline_take_turn(Connection *connection) {
    if (connection->pipeline.wants_turn) advance(connection, true);
}

static bool is_past_deadline(const Job *job) {
    return job->times.deadline_us != 0 && server_now_us(job->server) >= job->times.deadline_us;
}

static void cancel_waiting(Job *job) {
    Status status = is_past_deadline(job) ? ENTAIL_DEADLINE_EXCEEDED : ENTAIL_CANCELLED;
    job_fail_with(job, status, NULL);
    job->cancelled = true;
    mark_answered(job);
}

void job_overdue(Job *job) {
    if (job->operation.overdue != NULL) {
        job->operation.overdue(job);
    } else if (job->state == JOB_WAITING && !job->is_forwarded && is_past_deadline(job)) {
        cancel_waiting(job);
        advance(job->connection, true);
    }
}

void pipeline_stop(Connection *connection, bool writes_too) {
    Pipeline *pipeline = &connection->pipeline;
    LIST_EACH(job, &pipeline->jobs, Job, link) {
        if (job->state == JOB_WAITING) cancel_waiting(job);
        if (job->state != JOB_RUNNING) continue;
        if (job->login.attempt != NULL) atomic_store(&job->login.attempt->abandoned, true);
        if (job->reads_only || writes_too) job_stop(job);
    }
}

static Job *find_job(const Pipeline *pipeline, Bytes id) {
    if (id.length == 0) return NULL;
    LIST_EACH(job, &pipeline->jobs, Job, link)
        if (job->owns_id && bytes_equal(job->frame.id, id)) return job;
    return NULL;
}

static const char *cancel(Job *target) {
    if (target == NULL || target->subscribes) return "not_found";
    if (target->state == JOB_WAITING) cancel_waiting(target);
    if (target->state == JOB_RUNNING) job_stop(target);
    return target->cancelled ? "cancelled" : "too_late";
}

static void answer_cancel(Job *job) {
    const char *outcome = cancel(find_job(&job->connection->pipeline, job->frame.target));
    size_t start = encode_open(&job->reply, "cancel_ack", "", job->frame.id);
    encode_bytes(&job->reply, "target", job->frame.target);
    encode_text(&job->reply, "outcome", outcome);
    encode_close(&job->reply, start);
}

static void append(Job *job) {
    Connection *connection = job->connection;
    list_append(&connection->pipeline.jobs, &job->link);
    connection->pipeline.count++;
    if (job_has_reply(job))
        mark_answered(job);
    else if (connection->closing)
        cancel_waiting(job);
    else
        deadline_start(job);
    advance(connection, true);
    update_flow_control(connection);
}

/* Takes a prepared job of a connection that has logged in, and answers it at once if it need not wait for
 * earlier jobs. */
static void admit(Job *job) {
    job->owns_id = find_job(&job->connection->pipeline, job->frame.id) == NULL;
    if (!job_has_reply(job)) {
        FrameType type = job->frame.type;
        if (!job->owns_id)
            job_fail(job, CODE_INVALID_REQUEST,
                     "Invalid message: a request with this id has not been answered yet");
        else if (type == FRAME_LOGIN ||
                 (type == FRAME_AUTHENTICATE && !credential_is_token(job->connection->principal.credential)))
            job_fail(job, CODE_INVALID_REQUEST,
                     "Already authenticated; open another connection to log in again");
        else if (type == FRAME_PING)
            encode_close(&job->reply, encode_open(&job->reply, "pong", "", job->frame.id));
        else if (type == FRAME_CANCEL)
            answer_cancel(job);
    }
    append(job);
}

static void admit_anonymous(Job *job, Bytes message) {
    Error err = {0};
    JsonDocument document = json_document_make(job->arena.memory);
    Status status = client_frame_decode(&job->arena, &document, message, &job->frame, &err);
    json_document_free(&document);
    const char *refusal = NULL;
    if (job->over_rate != NULL)
        refusal = job->over_rate;
    else if (status != ENTAIL_OK)
        refusal = error_message(&err, error_wrap(&err, status, "Authentication required"));
    else if (!is_login(job))
        refusal = "Authentication required: send a 'login' or an 'authenticate' frame first";
    if (refusal != NULL) encode_error(&job->reply, "auth_error", job->frame.id, CODE_NONE, refusal);
    append(job);
    if (job->over_rate != NULL) connection_close(job->connection, NOTICE_NONE);
}

void pipeline_refuse_login(Connection *connection, const char *message) {
    Job *job = job_new(connection);
    if (job == NULL) return;
    encode_error(&job->reply, "auth_error", (Bytes){0}, CODE_NONE, message);
    append(job);
}

void pipeline_log_in(Connection *connection, Bytes bearer) {
    Job *job = job_new(connection);
    if (job == NULL) {
        connection_abort(connection, "out of memory");
        return;
    }
    job->frame.type = FRAME_AUTHENTICATE;
    job->frame.api_key = (Bytes){arena_text(&job->arena, bearer), bearer.length};
    if (job->frame.api_key.data == NULL) job_fail_with(job, ENTAIL_NO_MEMORY, NULL);
    append(job);
}

/* The refusal of a frame that could not be read has no id, so a client would go on waiting for its reply. */
static bool was_too_large_to_read(const Job *job) {
    return job->error == CODE_RESOURCE_EXHAUSTED && job->frame.type == FRAME_UNKNOWN;
}

static void large_frame_prepared(Event *event) {
    Job *job = CONTAINER_OF(event, Job, operation.event);
    Connection *connection = job->connection;
    connection->pipeline.running--;
    connection->pipeline.input_paused = false;
    bool closes = was_too_large_to_read(job);
    admit(job);
    if (closes) connection_close(connection, NOTICE_NONE);
    connection_finish_if_idle(connection);
}

static void prepare_large_frame(Task *task) {
    Job *job = CONTAINER_OF(task, Job, operation.task);
    Bytes message = job->message;
    job->message = (Bytes){0};
    job_prepare(job, message);
    memory_free(&job->server->frames, (void *)message.data, message.length);
    job->operation.event.run = large_frame_prepared;
    inbox_post(&job->server->inbox, &job->operation.event);
}

static Status send_to_pool(Job *job, Bytes message) {
    Connection *connection = job->connection;
    job->frame_arena.memory = &job->server->frames;
    char *copy = memory_alloc(&job->server->frames, message.length);
    TRY_ALLOC(copy);
    job->message = (Bytes){memcpy(copy, message.data, message.length), message.length};
    connection->pipeline.running++;
    connection->pipeline.input_paused = true;
    update_flow_control(connection);
    job->operation.task.run = prepare_large_frame;
    pool_submit(job->server->pool, &job->operation.task);
    return ENTAIL_OK;
}

/* Counts a message, and gives its refusal or NULL. */
static const char *check_rate(Connection *connection) {
    Pipeline *pipeline = &connection->pipeline;
    Server *server = connection->server;
    uint64_t now_ms = uv_now(&server->loop), limit = server->config->ws_max_messages_per_sec;
    if (connection->session == NULL && (limit == 0 || limit > ANONYMOUS_MESSAGES_PER_SEC))
        limit = ANONYMOUS_MESSAGES_PER_SEC;
    if (pipeline->window_messages == 0 || now_ms - pipeline->window_started_ms >= WINDOW_MS) {
        pipeline->window_started_ms = now_ms;
        pipeline->window_messages = 0;
    }
    const char *refusal = NULL;
    if (exceeds(++pipeline->window_messages, limit))
        refusal = connection->session == NULL
                      ? "Rate limit exceeded: too many messages before logging in"
                      : "Rate limit exceeded: more than ws_max_messages_per_sec messages in one second";
    else if (connection->identity != NULL && !identity_admits_request(connection->identity))
        refusal = "Rate limit exceeded: this key or user has sent more than identity_max_requests_per_sec";
    server->metrics
        .rejections[connection->http.given ? REJECTION_HTTP_RATE_LIMIT : REJECTION_WS_RATE_LIMIT] +=
        refusal != NULL;
    return refusal;
}

void pipeline_receive(Connection *connection, Bytes message) {
    Job *job = job_new(connection);
    if (job == NULL) {
        connection_abort(connection, "out of memory");
        return;
    }
    job->over_rate = check_rate(connection);
    if (connection->session == NULL) {
        admit_anonymous(job, message);
    } else if (message.length <= LARGE_FRAME_BYTES) {
        job_prepare(job, message);
        admit(job);
    } else if (send_to_pool(job, message) != ENTAIL_OK) {
        job_fail(job, CODE_RESOURCE_EXHAUSTED, error_message(NULL, ENTAIL_NO_MEMORY));
        append(job);
        connection_close(connection, NOTICE_NONE);
    }
}

/* The subscription that this job registered, unless it has ended since. */
static ClientSubscription *subscription_of(const Job *job) {
    if (!job->subscribes || job->error != CODE_NONE) return NULL;
    ClientSubscription *subscription =
        subscriptions_find(&job->connection->subscriptions, job->frame.subscription);
    return subscription != NULL && subscription->source.generation == job->generation ? subscription : NULL;
}

static void check_snapshot_access(Job *job) {
    Error err = {0};
    Status status = principal_use_graph(&job->connection->principal, job->graph, &err);
    if (status == ENTAIL_OK) return;
    ClientSubscription *subscription = subscription_of(job);
    if (subscription != NULL) client_subscription_end(subscription);
    job_fail_with(job, status, &err);
}

/* Returns whether the reply is now sent whole. */
static bool write_reply(Job *job, Buffer *out) {
    if (job->subscribes && job->error == CODE_NONE) {
        /* An error tells the client to discard the chunks before it. */
        check_snapshot_access(job);
        if (job->error != CODE_NONE) job->reply_sent = 0;
    }
    if (job->reply.failed) {
        job->error = CODE_INTERNAL;
        encode_error(out, "error", job->frame.id, job->error, "The server had no memory for this reply");
        return true;
    }
    Bytes frames = buffer_bytes(&job->reply);
    job->reply_sent +=
        frames_take(out, (Bytes){frames.data + job->reply_sent, frames.length - job->reply_sent});
    return job->reply_sent == frames.length;
}

Job *pipeline_first_answered(const Pipeline *pipeline) {
    Job *job = first_job(pipeline);
    return job != NULL && job->state == JOB_ANSWERED ? job : NULL;
}

void pipeline_retire(Connection *connection, Job *job) {
    Pipeline *pipeline = &connection->pipeline;
    connection->server->metrics.errors[job->error]++;
    job_free(job);
    pipeline->count--;
    pipeline->replied_ms = uv_now(&connection->server->loop);
    update_flow_control(connection);
}

bool pipeline_write(Connection *connection, Buffer *out) {
    bool was_large = false;
    for (Job *job; (job = pipeline_first_answered(&connection->pipeline)) != NULL;) {
        /* Stop after a large reply, so that pushes can be sent before the next one. */
        if (was_large || out->length >= WEBSOCKET_BATCH_BYTES || !write_reply(job, out)) return true;
        was_large = job->reply.length >= WEBSOCKET_BATCH_BYTES;
        ClientSubscription *subscription = subscription_of(job);
        if (subscription != NULL) client_subscription_announced(subscription);
        pipeline_retire(connection, job);
    }
    return false;
}

bool pipeline_is_within_reply(const Pipeline *pipeline) {
    const Job *job = first_job(pipeline);
    return job != NULL && job->state == JOB_ANSWERED && job->reply_sent > 0;
}

static bool has_barrier(const Pipeline *pipeline, JobState latest) {
    LIST_EACH(job, &pipeline->jobs, Job, link)
        if (job->state != JOB_WAITING && job->state <= latest && job->times.started_us != 0 &&
            !job->concurrent)
            return true;
    return false;
}

bool pipeline_is_running_barrier(const Pipeline *pipeline) { return has_barrier(pipeline, JOB_RUNNING); }
bool pipeline_owes_barrier_reply(const Pipeline *pipeline) { return has_barrier(pipeline, JOB_ANSWERED); }
