#include "server/http/call.h"

#include "base/scan.h"
#include "server/job.h"

enum {
    SMALL_BODY_BYTES = 8 * 1024, /* One like this is read even when memory is short. */
    BODY_STEP_BYTES = 64 * 1024, /* So much more of a body must come within each body_timeout_ms. */
};

typedef enum { LOGGING_IN, READING_BODY, RUNNING, RESPONDING, STREAMING, DONE } CallState;

typedef struct Call {
    HttpServer *http;
    HttpSocket *socket;
    Stream *stream;
    Connection *connection;
    CallState state;
    bool keeps_alive, is_before_1_1, awaits_continue, is_blocked;
    HttpBody body;
    size_t body_bytes_due; /* When it has so many, its time starts again. */
    Buffer idempotency_key, headers;
    Buffer out;

    Job *answered;      /* Whose reply is being sent; NULL for a refusal of the call's own. */
    Buffer own_frames;  /* That refusal, or the frames of an event stream. */
    Bytes frames, text; /* What is left to send of the reply, and of its current frame. */
} Call;

static int status_of(ErrorCode code) {
    static const int statuses[CODE_COUNT] = {
        [CODE_NONE] = 200,
        [CODE_INVALID_REQUEST] = 400,
        [CODE_ACCESS_DENIED] = 403,
        [CODE_NOT_FOUND] = 404,
        [CODE_CONFLICT] = 409,
        [CODE_PRECONDITION_FAILED] = 412,
        [CODE_VALIDATION] = 422,
        [CODE_UNSUPPORTED] = 422,
        [CODE_RATE_LIMITED] = 429,
        [CODE_CANCELLED] = 503,
        [CODE_OVERLOADED] = 503,
        [CODE_STORE_READ_ONLY] = 503,
        [CODE_DEADLINE_EXCEEDED] = 504,
        [CODE_RESOURCE_EXHAUSTED] = 507,
    };
    return statuses[code] != 0 ? statuses[code] : 500;
}

static void end(Call *call, const char *reason) {
    if (!call->connection->is_lasting) call->http->held--;
    if (call->answered != NULL) pipeline_retire(call->connection, call->answered);
    connection_ended(call->connection, reason);
    http_body_free(&call->body);
    buffer_free(&call->idempotency_key);
    buffer_free(&call->headers);
    buffer_free(&call->out);
    buffer_free(&call->own_frames);
    MEMORY_DELETE(&call->http->server->memory, call);
}

static void note_blocked(Call *call) {
    if (call->is_blocked == stream_is_blocked(call->stream)) return;
    call->is_blocked = !call->is_blocked;
    connection_note_blocked(call->connection, call->is_blocked);
}

static void send_out(Call *call) {
    if (call->out.failed || call->headers.failed || call->own_frames.failed)
        stream_fail(call->stream, "out of memory");
    else
        stream_send(call->stream, buffer_bytes(&call->out));
    buffer_clear(&call->out);
    note_blocked(call);
}

static void write_head(Call *call, int status, const char *content_type) {
    Server *server = call->http->server;
    call->keeps_alive &= call->body.is_whole && server->stopping_since_us == 0;
    if (!call->keeps_alive) buffer_text(&call->headers, "Connection: close\r\n");
    if (call->keeps_alive && call->is_before_1_1) buffer_text(&call->headers, "Connection: keep-alive\r\n");
    buffer_text(&call->headers, UNCACHED_HEADERS "Content-Type: ");
    buffer_text(&call->headers, content_type);
    buffer_text(&call->headers, "\r\n");
    response_write_head(&call->out, server, status, buffer_bytes(&call->headers));
    server->metrics.rejections[REJECTION_HTTP_UNAUTHORIZED] += status == 401;
}

/* The body is the text of each frame, and a line break. */
static void respond(Call *call, int status, Bytes frames) {
    const HttpTerms *terms = &call->connection->http;
    size_t length = 0;
    for (Bytes rest = frames; rest.length > 0;) length += frames_next_text(&rest).length + 1;
    buffer_text(&call->headers, "Content-Length: ");
    buffer_decimal(&call->headers, (int64_t)length);
    buffer_text(&call->headers, "\r\n");
    write_head(call, status, terms->in_one_frame || terms->subscribes ? JSON_TYPE : LINES_TYPE);
    timeout_stop(&call->connection->limits[LIMIT_BODY]);
    call->frames = frames;
    call->state = RESPONDING;
}

static void refuse(Call *call, int status, ErrorCode code, const char *message) {
    encode_error(&call->own_frames, "error", (Bytes){0}, code, message);
    respond(call, status, call->own_frames.failed ? bytes_of("") : buffer_bytes(&call->own_frames));
}

/* For a connection that has been closed, with no reply that may be sent. */
static void refuse_as_closed(Call *call) {
    Connection *connection = call->connection;
    if (pipeline_owes_barrier_reply(&connection->pipeline))
        refuse(call, 500, CODE_OUTCOME_UNKNOWN,
               "The key, the token or the graph ended while the program ran. It may have been applied.");
    else if (!connection_check_credential(connection))
        refuse(call, 401, CODE_ACCESS_DENIED, "The key or the token has expired, or was revoked");
    else if (connection->graph_dropped)
        refuse(call, 404, CODE_NOT_FOUND, "The graph was dropped");
    else
        refuse(call, 503, CODE_OVERLOADED,
               "The server is shutting down, or is out of touch with its cluster. Nothing was applied.");
}

static void answer(Call *call, Job *job) {
    call->answered = job;
    if (job->reply.failed)
        refuse(call, 500, CODE_INTERNAL, "The server had no memory for this reply");
    else if (job->login.is_refused)
        respond(call, 401, buffer_bytes(&job->reply));
    else
        respond(call, status_of(job->error != CODE_NONE ? job->error : job->fault),
                buffer_bytes(&job->reply));
}

static void await_login(Call *call) {
    Connection *connection = call->connection;
    Job *job = pipeline_first_answered(&connection->pipeline);
    if (job != NULL && job_has_reply(job)) {
        answer(call, job);
    } else if (connection->closing) {
        refuse_as_closed(call);
    } else if (job != NULL) {
        pipeline_retire(connection, job);
        if (call->idempotency_key.length > 0)
            digest_texts(bytes_of(credential_holder(connection->principal.credential)),
                         buffer_bytes(&call->idempotency_key), connection->http.idempotency_key);
        call->state = READING_BODY;
    }
}

static void await_more_body(Call *call) {
    Connection *connection = call->connection;
    if (call->awaits_continue) stream_send(call->stream, bytes_of("HTTP/1.1 100 Continue\r\n\r\n"));
    call->awaits_continue = false;
    if (call->body.text.length >= call->body_bytes_due) {
        call->body_bytes_due = call->body.text.length + BODY_STEP_BYTES;
        connection_start_limit(connection, LIMIT_BODY);
    } else if (!timeout_is_running(&connection->limits[LIMIT_BODY])) {
        refuse(call, 408, CODE_INVALID_REQUEST,
               "The body came too slowly: each 64 KiB of it must come within http.body_timeout_ms");
    }
}

static void deliver_body(Call *call) {
    static const char BYTE_ORDER_MARK[] = "\xEF\xBB\xBF";
    Bytes message = buffer_bytes(&call->body.text);
    if (bytes_start_with(message, BYTE_ORDER_MARK)) take_bytes(&message, strlen(BYTE_ORDER_MARK));
    timeout_stop(&call->connection->limits[LIMIT_BODY]);
    call->state = RUNNING;
    pipeline_receive(call->connection, message);
    http_body_free(&call->body);
}

static void read_body(Call *call) {
    if (!connection_check_credential(call->connection) || call->connection->closing) {
        refuse_as_closed(call);
        return;
    }
    BodyResult result = http_socket_read(call->socket, &call->body);
    if (result == BODY_MALFORMED)
        refuse(call, 400, CODE_INVALID_REQUEST, "The chunks of the body are not valid HTTP");
    else if (call->body.text.length > BODY_BYTES_MAX)
        refuse(call, 413, CODE_INVALID_REQUEST, BODY_TOO_LARGE);
    else if (result == BODY_NO_MEMORY)
        refuse(call, 503, CODE_OVERLOADED, "The server has no memory for this body now");
    else if (result == BODY_PARTIAL)
        await_more_body(call);
    else
        deliver_body(call);
}

static void begin_events(Call *call) {
    if (!call->is_before_1_1) buffer_text(&call->headers, "Transfer-Encoding: chunked\r\n");
    buffer_text(&call->headers, "X-Accel-Buffering: no\r\n"); /* Or nginx would hold events back. */
    write_head(call, 200, "text/event-stream");
    call->state = STREAMING;
}

static void await_reply(Call *call) {
    Connection *connection = call->connection;
    pipeline_take_turn(connection);
    Job *job = pipeline_first_answered(&connection->pipeline);
    if (!connection_check_credential(connection) || (job == NULL && connection->may_close))
        refuse_as_closed(call);
    else if (job != NULL && job->subscribes && job->error == CODE_NONE)
        begin_events(call);
    else if (job != NULL)
        answer(call, job);
}

/* One batch in each turn, so that a large reply delays no other socket. */
static void send_reply(Call *call) {
    Buffer *out = &call->out;
    if (call->answered != NULL && out->length == 0 && !connection_check_credential(call->connection)) {
        stream_fail(call->stream, "its credential ended");
        return;
    }
    if (stream_is_blocked(call->stream)) return;
    while (out->length < WEBSOCKET_BATCH_BYTES && !out->failed &&
           call->text.length + call->frames.length > 0) {
        if (call->text.length == 0) call->text = frames_next_text(&call->frames);
        size_t room = WEBSOCKET_BATCH_BYTES - out->length;
        Bytes piece = take_bytes(&call->text, call->text.length < room ? call->text.length : room);
        buffer_append(out, piece.data, piece.length);
        if (call->text.length == 0) buffer_byte(out, '\n');
    }
    send_out(call);
    if (call->text.length + call->frames.length == 0)
        call->state = DONE;
    else if (!call->is_blocked)
        http_socket_wake(call->socket);
}

static void write_event(Call *call, const char *field, Bytes text) {
    if (!call->is_before_1_1)
        buffer_printf(&call->out, "%zx\r\n", strlen(field) + text.length + strlen("\n\n"));
    buffer_text(&call->out, field);
    buffer_append(&call->out, text.data, text.length);
    buffer_text(&call->out, call->is_before_1_1 ? "\n\n" : "\n\n\r\n");
}

/* The stream ends with its subscription, so that the client opens another. */
static void send_events(Call *call) {
    Connection *connection = call->connection;
    if (stream_is_blocked(call->stream)) return;
    bool more = connection_fill(connection, &call->own_frames);
    for (Bytes rest = buffer_bytes(&call->own_frames); !call->own_frames.failed && rest.length > 0;)
        write_event(call, "data: ", frames_next_text(&rest));
    if (!more && (connection->closing ? connection->may_close : connection->subscriptions.members == 0)) {
        if (!call->is_before_1_1) buffer_text(&call->out, "0\r\n\r\n");
        call->state = DONE;
    }
    send_out(call);
    buffer_free(&call->own_frames);
    buffer_free(&call->out);
    if (more && !call->is_blocked) http_socket_wake(call->socket);
}

static void take_turn(void *holder) {
    Call *call = holder;
    note_blocked(call);
    if (call->state == LOGGING_IN) await_login(call);
    if (call->state == READING_BODY) read_body(call);
    http_socket_settle(call->socket);
    if (call->state == RUNNING) await_reply(call);
    if (call->state == RESPONDING) send_reply(call);
    if (call->state == STREAMING) send_events(call);
    /* While the last bytes wait, the connection's limit on a reader that stalls still applies. */
    if (call->state != DONE || stream_is_blocked(call->stream)) return;
    HttpSocket *socket = call->socket;
    bool keeps_alive = call->keeps_alive;
    end(call, NULL);
    http_socket_release(socket, keeps_alive);
}

static void on_lost(void *holder, const char *reason) { end(holder, reason); }

static void call_wake(Connection *connection) { http_socket_wake(connection->call->socket); }
static void call_abort(Connection *connection, const char *reason) {
    stream_fail(connection->call->stream, reason);
}

static void call_ping(Connection *connection) {
    Call *call = connection->call;
    if (call->state != STREAMING || stream_is_blocked(call->stream)) return;
    write_event(call, ": ping", bytes_of(""));
    send_out(call);
}

static Status prepare(Call *call, const HttpHead *head, CallRequest *request) {
    Server *server = call->http->server;
    call->is_before_1_1 = head->is_before_1_1;
    if (request->terms.subscribes) {
        call->body = (HttpBody){request->message, .is_whole = true};
        request->message = buffer_make(&server->memory);
        return ENTAIL_OK;
    }
    call->keeps_alive = head->keeps_alive;
    call->awaits_continue =
        !head->is_before_1_1 && http_equals_ignoring_case(http_header(head, "Expect"), "100-continue");
    if (request->idempotency_key.length > 0)
        buffer_append(&call->idempotency_key, request->idempotency_key.data, request->idempotency_key.length);
    TRY(buffer_status(&call->idempotency_key));
    bool is_small = !head->is_chunked && head->content_length <= SMALL_BODY_BYTES;
    return http_body_begin(&call->body, head, is_small ? &server->memory : &server->arrivals);
}

Status call_start(HttpServer *http, Exchange *exchange, CallRequest *request) {
    static const HttpHandler handler = {take_turn, on_lost};
    static const Transport transport = {
        .wake = call_wake, .close = call_wake, .abort = call_abort, .ping = call_ping};
    Server *server = http->server;
    bool is_lasting = request->terms.subscribes;
    Call *call = !is_lasting || memory_has_room(server->env, CLAIM_NEWCOMER)
                     ? MEMORY_NEW(&server->memory, Call)
                     : NULL;
    TRY_ALLOC(call);
    call->http = http;
    call->socket = exchange->request->socket;
    call->stream = exchange->request->stream;
    call->idempotency_key = call->out = call->own_frames = call->body.text = buffer_make(&server->memory);
    Connection *connection =
        prepare(call, &exchange->request->head, request) == ENTAIL_OK ? connection_new(server) : NULL;
    if (connection == NULL) {
        http_body_free(&call->body);
        buffer_free(&call->idempotency_key);
        MEMORY_DELETE(&server->memory, call);
        return ENTAIL_NO_MEMORY;
    }
    call->connection = connection;
    call->headers = exchange->headers;
    exchange->headers = buffer_make(&server->memory);
    connection->call = call;
    connection->http = request->terms;
    connection->address = exchange->address->key;
    connection->recipient.muted = true;
    connection_set_graph(connection, request->graph);
    connection_start(connection, &transport, is_lasting);
    http->held += !is_lasting;
    http_socket_hold(call->socket, &handler, call);
    pipeline_log_in(connection, request->bearer);
    return ENTAIL_OK;
}
