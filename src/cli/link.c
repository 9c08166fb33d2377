#include <inttypes.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>

#include "cli/link_state.h"
#include "lang/parse.h"
#include "lang/text.h"
#include "net/websocket.h"
#include "protocol/encode.h"

enum {
    TICK_MS = 250,
    KEEP_ALIVE_MS = 20000,
    LOGIN_WAIT_MS = 30000,
    GRACE_MS = 5000, /* How long past its deadline we wait for the server to report a timeout. */
};

/* These are global so that the signal handler can reach them. */
static atomic_int interrupts;
static _Atomic(uv_async_t *) interrupt_wakeup;

static void on_interrupt(int number) {
    (void)number;
    interrupts++;
    uv_async_t *wakeup = interrupt_wakeup;
    if (wakeup != NULL) uv_async_send(wakeup);
}

void link_catch_interrupts(CliLink *link) {
    interrupt_wakeup = &link->wakeup;
    sigaction(SIGINT, &(struct sigaction){.sa_handler = on_interrupt, .sa_flags = SA_RESTART}, NULL);
}

bool link_is_interrupted(void) { return interrupts > 0; }

void link_resume(void) { interrupts = 0; }

static void on_message(void *context, Bytes text) {
    CliLink *link = context;
    buffer_append(&link->arrived, &text.length, sizeof text.length);
    buffer_append(&link->arrived, text.data, text.length);
}

static void on_closed(void *context, const char *reason) {
    CliLink *link = context;
    link->client = NULL;
    if (reason != NULL && link->close_reason.message[0] == '\0')
        error_set(&link->close_reason, ENTAIL_IO, "%s", reason);
}

ClientOptions link_client_options(CliLink *link) {
    static const ClientHandler handler = {.message = on_message, .closed = on_closed};
    return (ClientOptions){.tls = link->tls, .handler = &handler, .context = link};
}

/* The timer only wakes the loop, so that whoever waits can look at the clock. */
static void on_tick(uv_timer_t *timer) { (void)timer; }

Status link_start_loop(CliLink *link, Error *err) {
    (void)signal(SIGPIPE, SIG_IGN);
    int result = uv_loop_init(&link->loop);
    if (result < 0) return error_set(err, ENTAIL_IO, "%s", uv_strerror(result));
    link->request = link->arrived = buffer_make(cli_memory());
    link->push_head = link->inserted = link->retracted = buffer_make(cli_memory());
    link->frame = json_document_make(cli_memory());
    uv_async_init(&link->loop, &link->wakeup, NULL);
    uv_timer_init(&link->loop, &link->timer);
    uv_timer_start(&link->timer, on_tick, TICK_MS, TICK_MS);
    return reactor_open(&link->loop, cli_memory(), &link->reactor);
}

static void abort_connection(CliLink *link, const char *reason) {
    error_set(&link->close_reason, ENTAIL_IO, "%s", reason);
    streams_abort(link->reactor);
    while (link->client != NULL) uv_run(&link->loop, UV_RUN_NOWAIT);
}

void link_disconnect(CliLink *link) {
    if (link->client != NULL) {
        client_close(link->client);
        uv_run(&link->loop, UV_RUN_NOWAIT);
        abort_connection(link, "");
    }
    buffer_clear(&link->arrived);
    link->arrived_taken = 0;
    link->sent = link->answered = link->cancelled = link->may_write = 0;
    link->close_reason = (Error){0};
}

void link_end_loop(CliLink *link) {
    if (link->timer.loop == NULL) return;
    link_disconnect(link);
    interrupt_wakeup = NULL;
    reactor_close(link->reactor);
    uv_close((uv_handle_t *)&link->wakeup, NULL);
    uv_close((uv_handle_t *)&link->timer, NULL);
    uv_run(&link->loop, UV_RUN_DEFAULT);
    uv_loop_close(&link->loop);
    json_document_free(&link->frame);
    Buffer *buffers[] = {&link->request, &link->arrived, &link->push_head, &link->inserted, &link->retracted};
    for (size_t i = 0; i < COUNT_OF(buffers); i++) buffer_free(buffers[i]);
}

const char *link_place(const CliLink *link) { return link->place; }

const char *link_graph(const CliLink *link) { return link->graph; }

bool link_is_connected(const CliLink *link) { return link->client != NULL; }

bool link_is_private(const CliLink *link) { return link->server != NULL; }

bool link_was_refused(const CliLink *link) { return link->refused; }

size_t link_unanswered(const CliLink *link) { return (size_t)(link->sent - link->answered); }

static uint64_t now_ms(void) { return uv_hrtime() / 1000000; }

static Status lost(CliLink *link, Error *err) {
    const char *reason = link->close_reason.message;
    bool in_doubt = link->may_write > link->answered, logged_in = link->answered > 0;
    link->answered = link->sent;
    if (!logged_in) return error_set(err, ENTAIL_UNREACHABLE, "%s", reason);
    if (!in_doubt) return error_set(err, ENTAIL_UNREACHABLE, "the connection was lost: %s", reason);
    return error_set(err, ENTAIL_OUTCOME_UNKNOWN,
                     "the connection was lost, and the last write may or may not have been applied: %s",
                     reason);
}

/* The replies to a cancel have no id, and are ignored. */
static void cancel_unanswered(CliLink *link) {
    if (link->cancelled < link->answered) link->cancelled = link->answered;
    while (link->cancelled < link->sent) {
        char frame[64];
        (void)snprintf(frame, sizeof frame, "{\"type\":\"cancel\",\"target\":\"%" PRIu64 "\"}",
                       ++link->cancelled);
        client_send(link->client, bytes_of(frame));
    }
}

/* Runs the event loop once, in a wait for the server that began at `since_ms`. */
static void turn(CliLink *link, uint64_t since_ms) {
    uint64_t wait_limit_ms = link->timeout_ms != 0 ? link->timeout_ms + GRACE_MS : UINT64_MAX;
    if (link->answered == 0 && wait_limit_ms > LOGIN_WAIT_MS) wait_limit_ms = LOGIN_WAIT_MS;
    if (interrupts > 1 || (interrupts > 0 && link->answered == 0)) {
        abort_connection(link, "interrupted");
    } else if (now_ms() - since_ms > wait_limit_ms) {
        abort_connection(link, "the server did not answer in time");
    } else {
        if (interrupts > 0) cancel_unanswered(link);
        uv_run(&link->loop, UV_RUN_ONCE);
    }
}

/* False if there is none. The frame lasts until the loop next runs, or another is taken. */
static bool take_frame(CliLink *link, const Json **frame) {
    Status status = buffer_status(&link->arrived);
    if (status == ENTAIL_OK && link->arrived_taken < link->arrived.length) {
        Bytes text = {link->arrived.data + link->arrived_taken + sizeof text.length, 0};
        memcpy(&text.length, link->arrived.data + link->arrived_taken, sizeof text.length);
        link->arrived_taken += sizeof text.length + text.length;
        status = json_parse(&link->frame, text, JSON_TRUSTED_DEPTH_MAX);
        *frame = link->frame.root;
        if (status == ENTAIL_OK) return true;
    }
    if (status != ENTAIL_OK)
        abort_connection(link, status == ENTAIL_NO_MEMORY ? error_message(NULL, status)
                                                          : "the server sent a frame that is not JSON");
    buffer_clear(&link->arrived);
    link->arrived_taken = 0;
    return false;
}

Buffer *link_begin(CliLink *link, const char *type) {
    Buffer *out = &link->request;
    buffer_clear(out);
    buffer_printf(out, "{\"type\":\"%s\",\"id\":\"%" PRIu64 "\"", type, link->sent + 1);
    if (link->timeout_ms != 0) encode_number(out, "timeout_ms", link->timeout_ms);
    link->request_may_write = strcmp(type, "execute") == 0 || strcmp(type, "load_commit") == 0;
    return out;
}

Status link_send(CliLink *link, Error *err) {
    buffer_byte(&link->request, '}');
    TRY(buffer_status(&link->request));
    if (interrupts > 0) return error_set(err, ENTAIL_CANCELLED, "interrupted");
    if (link->request.length > WEBSOCKET_MESSAGE_BYTES_MAX)
        return error_set(err, ENTAIL_VALIDATION, "a request has at most 16 MiB, and this one has %zu bytes",
                         link->request.length);
    if (link->client == NULL) return lost(link, err);
    ASSERT(link_unanswered(link) < LINK_PIPELINE_MAX);
    client_send(link->client, buffer_bytes(&link->request));
    link->sent++;
    if (link->request_may_write) link->may_write = link->sent;
    link->sent_at_ms = now_ms();
    uv_run(&link->loop, UV_RUN_NOWAIT);
    while (link->client != NULL && client_is_sending(link->client)) turn(link, link->sent_at_ms);
    return ENTAIL_OK; /* If the connection has ended, link_receive tells of it, behind what did arrive. */
}

void link_ask_timings(CliLink *link, bool asks) { link->asks_timings = asks; }

Status link_send_program(CliLink *link, Bytes program, Bytes params, Error *err) {
    if (find_invalid_utf8(program) != NULL)
        return error_set(err, ENTAIL_VALIDATION, "the program is not UTF-8");
    Buffer *out = link_begin(link, "execute");
    link->request_may_write = !program_is_only_queries(program);
    encode_bytes(out, "program", program);
    if (link->push_handler != NULL) encode_bool(out, "report_lag", true);
    if (link->asks_timings) encode_bool(out, "timings", true);
    if (params.length > 0) buffer_printf(out, ",\"params\":%.*s", BYTES_ARG(params));
    return link_send(link, err);
}

Status link_execute(CliLink *link, Bytes program, Bytes params, LinkReply *reply, Error *err) {
    ASSERT(link_unanswered(link) == 0);
    reply->head = reply->rows = &JSON_ABSENT;
    TRY(link_send_program(link, program, params, err));
    return link_receive(link, reply, err);
}

static Status status_of_code(const Json *failure) {
    if (json_is(json_get(failure, "code"), "rate_limited")) return ENTAIL_OVERLOADED;
    for (Status status = ENTAIL_INVALID_REQUEST; status <= ENTAIL_READ_ONLY; status++)
        if (json_is(json_get(failure, "code"), code_name(code_of_status(status)))) return status;
    return ENTAIL_INTERNAL;
}

/* Of an `error`, a `notice` or an entry of `errors`. */
static Status read_failure(const Json *failure, Error *err) {
    const Json *details = json_get(failure, "validation_errors");
    const Json *message =
        details->count > 0 ? json_get(json_at(details, 0), "error") : json_get(failure, "message");
    error_set(err, ENTAIL_VALIDATION, "%.*s", BYTES_ARG(json_display(message)));
    return status_of_code(failure);
}

static Bytes type_of(const Json *frame) { return json_display(json_get(frame, "type")); }

static void keep(Buffer *copy, Bytes text) {
    buffer_clear(copy);
    buffer_append(copy, text.data, text.length);
}

/* Adds the items of `array` to the array that is in `out`. */
static void append_items(Buffer *out, const Json *array) {
    if (out->failed || out->length == 0 || array->count == 0) return;
    out->length--;
    if (out->length > 1) buffer_byte(out, ',');
    buffer_append(out, array->text.data + 1, array->text.length - 1);
}

static Status hand_over_chunks(CliLink *link) {
    JsonDocument head FREED_BY(json_document_free) = json_document_make(cli_memory());
    JsonDocument inserted FREED_BY(json_document_free) = json_document_make(cli_memory());
    JsonDocument retracted FREED_BY(json_document_free) = json_document_make(cli_memory());
    TRY(json_parse_buffer(&head, &link->push_head));
    TRY(json_parse_buffer(&inserted, &link->inserted));
    TRY(json_parse_buffer(&retracted, &link->retracted));
    link->push_handler(link->push_context, &(LinkPush){head.root, inserted.root, retracted.root});
    return ENTAIL_OK;
}

/* Takes a frame that answers no request. Returns whether the push handler was called. */
static bool take_push(CliLink *link, const Json *frame) {
    Bytes type = type_of(frame);
    if (json_is(json_get(frame, "type"), "notice")) (void)read_failure(frame, &link->close_reason);
    if (link->push_handler == NULL || !bytes_start_with(type, "subscription_")) return false;
    LinkPush push = {frame, json_get(frame, "inserted"), json_get(frame, "retracted")};
    if (bytes_end_with(type, "_start")) {
        keep(&link->push_head, frame->text);
        keep(&link->inserted, bytes_of("[]"));
        keep(&link->retracted, bytes_of("[]"));
        return false;
    }
    if (bytes_end_with(type, "_chunk")) {
        append_items(&link->inserted, push.inserted);
        append_items(&link->retracted, push.retracted);
        return false;
    }
    if (bytes_end_with(type, "_end")) {
        link->arrived.failed |= hand_over_chunks(link) != ENTAIL_OK;
        return !link->arrived.failed;
    }
    link->push_handler(link->push_context, &push);
    return true;
}

void link_on_push(CliLink *link, void (*handler)(void *context, const LinkPush *push), void *context) {
    link->push_handler = handler;
    link->push_context = context;
}

/* InputLayer's older versions repeat no id, so a reply is known by its type. */
static bool is_reply(Bytes type) {
    return bytes_start_with(type, "result") || bytes_start_with(type, "snapshot") ||
           bytes_start_with(type, "auth") || bytes_start_with(type, "load_") ||
           bytes_equal(type, bytes_of("error"));
}

static Status next_reply_frame(CliLink *link, const Json **frame, Error *err) {
    for (uint64_t since_ms = now_ms();;) {
        if (take_frame(link, frame)) {
            if (is_reply(type_of(*frame))) return ENTAIL_OK;
            take_push(link, *frame);
        } else if (link->client != NULL) {
            turn(link, since_ms);
        } else {
            return lost(link, err);
        }
    }
}

static Status take_rows(LinkReply *reply, size_t result, const Json *rows, Error *err) {
    if (json_shape(rows->text) != SHAPE_ARRAY) return ENTAIL_OK;
    if (reply->sink != NULL) return reply->sink(reply, result, rows, err);
    append_items(&reply->rows_text, rows);
    return buffer_status(&reply->rows_text);
}

static Status take_head(CliLink *link, LinkReply *reply, const Json *frame, Error *err) {
    keep(&reply->head_text, frame->text);
    Status status = json_parse_buffer(&reply->head_document, &reply->head_text);
    reply->head = reply->head_document.root;
    TRY(status);
    if (json_is(json_get(frame, "type"), "error") || json_is(json_get(frame, "type"), "auth_error"))
        return read_failure(frame, err);
    Bytes graph;
    if (json_read_string(json_get(frame, link->answered == 0 ? "knowledge_graph" : "switched_kg"), &graph))
        (void)snprintf(link->graph, sizeof link->graph, "%.*s", BYTES_ARG(graph));
    JSON_EACH(failure, json_get(frame, "errors")) return read_failure(failure, err);
    size_t position = 0;
    JSON_EACH(result, json_get(frame, "results"))
        TRY(take_rows(reply, position++, json_get(result, "rows"), err));
    return take_rows(reply, 0, json_get(frame, "rows"), err);
}

/* Reads to the end of the reply even after a failure, so that the next reply is found. */
static Status take_chunks(CliLink *link, LinkReply *reply, Status status, Error *err) {
    for (uint64_t count = 0;; count++) {
        const Json *frame = &JSON_ABSENT;
        TRY(next_reply_frame(link, &frame, err));
        Bytes type = type_of(frame);
        if (json_is(json_get(frame, "type"), "error")) return take_head(link, reply, frame, err);
        bool is_end = bytes_end_with(type, "_end");
        if (json_unsigned(json_get(frame, is_end ? "chunk_count" : "chunk_index")) != count ||
            !(is_end || bytes_end_with(type, "_chunk"))) {
            abort_connection(link, "the chunks of a reply came out of order");
            link->arrived_taken = link->arrived.length;
            return lost(link, err);
        }
        if (is_end) return status;
        size_t result =
            bytes_start_with(type, "snapshot") ? (size_t)json_unsigned(json_get(frame, "result")) : 0;
        if (status == ENTAIL_OK) status = take_rows(reply, result, json_get(frame, "rows"), err);
    }
}

Status link_receive(CliLink *link, LinkReply *reply, Error *err) {
    if (reply->head_text.memory == NULL) {
        reply->head_text = reply->rows_text = buffer_make(cli_memory());
        reply->head_document = reply->rows_document = json_document_make(cli_memory());
    }
    keep(&reply->rows_text, bytes_of("[]"));
    reply->head = reply->rows = &JSON_ABSENT;
    if (link->client == NULL && link_unanswered(link) == 0) return lost(link, err);
    ASSERT(link_unanswered(link) > 0);
    const Json *frame = &JSON_ABSENT;
    TRY(next_reply_frame(link, &frame, err));
    Status status = take_head(link, reply, frame, err);
    if (bytes_end_with(type_of(frame), "_start")) status = take_chunks(link, reply, status, err);
    if (link_unanswered(link) > 0)
        link->answered++;
    else
        reply->head = &JSON_ABSENT;
    Status parsed = json_parse_buffer(&reply->rows_document, &reply->rows_text);
    reply->rows = reply->rows_document.root;
    return status != ENTAIL_OK ? status : parsed;
}

void link_reply_free(LinkReply *reply) {
    if (reply->head_text.memory == NULL) return;
    buffer_free(&reply->head_text);
    buffer_free(&reply->rows_text);
    json_document_free(&reply->head_document);
    json_document_free(&reply->rows_document);
}

const Json *link_reply_warnings(const LinkReply *reply) {
    return json_get(json_get(reply->head, "metadata"), "warnings");
}

static void discard_replies(CliLink *link) {
    LinkReply reply FREED_BY(link_reply_free) = {0};
    while (link_unanswered(link) > 0)
        if (link_receive(link, &reply, &(Error){0}) == ENTAIL_NO_MEMORY)
            abort_connection(link, "out of memory");
}

void link_drain(CliLink *link) {
    discard_replies(link);
    int pending = atomic_exchange(&interrupts, 0);
    Error ignored = {0};
    link_begin(link, "load_abort");
    if (link_send(link, &ignored) == ENTAIL_OK) discard_replies(link);
    interrupts += pending;
}

Status link_wait(CliLink *link, int descriptor, bool *readable, Error *err) {
    struct pollfd sources[] = {{descriptor, POLLIN, 0}, {uv_backend_fd(&link->loop), POLLIN, 0}};
    *readable = false;
    ASSERT(link_unanswered(link) == 0);
    for (;;) {
        for (const Json *frame; take_frame(link, &frame);)
            if (take_push(link, frame)) return ENTAIL_OK;
        if (interrupts > 0) return error_set(err, ENTAIL_CANCELLED, "interrupted");
        if (link->client == NULL) return lost(link, err);
        if (*readable) return ENTAIL_OK;
        if (now_ms() - link->sent_at_ms >= KEEP_ALIVE_MS) {
            client_send(link->client, bytes_of("{\"type\":\"ping\"}"));
            link->sent_at_ms = now_ms();
        }
        /* The descriptor stays out of the loop, which would make it non-blocking for all who share it. */
        (void)poll(sources, COUNT_OF(sources), uv_backend_timeout(&link->loop));
        *readable = sources[0].revents != 0;
        uv_run(&link->loop, UV_RUN_NOWAIT);
    }
}
