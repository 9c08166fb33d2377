/* The routes of a graph: from the head of a request to a call. */
#include "base/scan.h"
#include "lang/text.h"
#include "server/http/call.h"
#include "server/http/routes.h"
#include "value/print.h"

enum { IDEMPOTENCY_KEY_BYTES_MAX = 255 };

static Status check_json(Memory *memory, const char *text, Error *err) {
    JsonDocument document FREED_BY(json_document_free) = json_document_make(memory);
    Status status = json_parse(&document, bytes_of(text), JSON_DEPTH_MAX);
    if (status != ENTAIL_INVALID_REQUEST) return status;
    return error_set(err, status, "'params' must be a JSON object; the fault is near byte %zu",
                     document.fault_offset);
}

/* Writes the frame that a client of the WebSocket would send. */
static Status write_subscription(const Exchange *exchange, Buffer *out, Error *err) {
    Buffer text FREED_BY(buffer_free) = buffer_make(out->memory);
    Buffer program FREED_BY(buffer_free) = buffer_make(out->memory);
    const char *value;
    TRY(exchange_parameter(exchange, "query", &text, &value, err));
    if (value == NULL || find_invalid_utf8(bytes_of(value)) != NULL)
        return error_set(err, ENTAIL_INVALID_REQUEST,
                         "The URL needs a 'query' in UTF-8, as in ?query=%%3Fstock(S,N)");
    buffer_printf(&program, ".subscribe watch %s", value);
    TRY(buffer_status(&program));
    buffer_text(out, "{\"program\":");
    print_json_string(out, buffer_bytes(&program));

    TRY(exchange_parameter(exchange, "params", &text, &value, err));
    if (value != NULL) TRY(check_json(out->memory, value, err));
    if (value != NULL) buffer_printf(out, ",\"params\":%s", value);
    TRY(exchange_parameter(exchange, "report_lag", &text, &value, err));
    if (value != NULL && strcmp(value, "true") != 0 && strcmp(value, "false") != 0)
        return error_set(err, ENTAIL_INVALID_REQUEST, "'report_lag' must be true or false");
    if (value != NULL) buffer_printf(out, ",\"report_lag\":%s", value);
    buffer_byte(out, '}');
    return buffer_status(out);
}

/* A browser's EventSource can set no header. */
static Status read_watch(const Exchange *exchange, CallRequest *call, Buffer *token, Error *err) {
    const char *value = NULL;
    if (call->bearer.data == NULL) TRY(exchange_parameter(exchange, "access_token", token, &value, err));
    call->terms.needs_token = value != NULL;
    if (value != NULL) call->bearer = bytes_of(value);
    return write_subscription(exchange, &call->message, err);
}

static Status read_post(const Exchange *exchange, CallRequest *call, Error *err) {
    call->terms.in_one_frame = !exchange_lists(exchange, "Accept", LINES_TYPE);
    call->idempotency_key = http_header(&exchange->request->head, "Idempotency-Key");
    if (call->idempotency_key.data == NULL ||
        (call->idempotency_key.length > 0 && call->idempotency_key.length <= IDEMPOTENCY_KEY_BYTES_MAX))
        return ENTAIL_OK;
    return error_set(err, ENTAIL_INVALID_REQUEST, "An Idempotency-Key has 1 to %d bytes",
                     IDEMPOTENCY_KEY_BYTES_MAX);
}

static void start(HttpServer *http, Exchange *exchange, CallRequest *call) {
    const HttpHead *head = &exchange->request->head;
    Bytes encoding = http_header(head, "Content-Encoding");
    Buffer token FREED_BY(buffer_free) = buffer_make(&http->server->memory);
    Error err = {0};
    Status status =
        call->terms.subscribes ? read_watch(exchange, call, &token, &err) : read_post(exchange, call, &err);
    if (call->bearer.data == NULL && status != ENTAIL_NO_MEMORY)
        exchange_reject(exchange, REJECTION_HTTP_UNAUTHORIZED, 401,
                        "Send an API key or a token as 'Authorization: Bearer <key>'");
    else if (status != ENTAIL_OK)
        exchange_refuse(exchange, status == ENTAIL_NO_MEMORY ? 503 : 400, error_message(&err, status));
    else if (head->content_length > BODY_BYTES_MAX)
        exchange_refuse(exchange, 413, BODY_TOO_LARGE);
    else if (encoding.length > 0 && !http_equals_ignoring_case(encoding, "identity"))
        exchange_refuse(exchange, 415, "The body must be JSON with no Content-Encoding");
    else if (call_start(http, exchange, call) != ENTAIL_OK)
        exchange_refuse(exchange, 503, error_message(NULL, ENTAIL_NO_MEMORY));
}

void graphs_serve(HttpServer *http, Exchange *exchange, Bytes path) {
    CallRequest call = {.graph = take_until(&path, '/'),
                        .bearer = exchange_bearer(exchange),
                        .message = buffer_make(&http->server->memory),
                        .terms.given = true};
    bool watches = call.terms.subscribes = bytes_equal(path, bytes_of("watch"));
    call.terms.type = watches || bytes_equal(path, bytes_of("execute")) ? FRAME_EXECUTE : FRAME_READ;
    const char *method = watches ? "GET" : "POST";
    if (call.graph.length == 0 || (call.terms.type == FRAME_READ && !bytes_equal(path, bytes_of("read")))) {
        exchange_refuse(exchange, 404,
                        "No such route: after /v1/graphs/{graph}/ comes execute, read or watch");
    } else if (!exchange_has_method(exchange, method)) {
        buffer_printf(&exchange->headers, "Allow: %s, OPTIONS\r\n", method);
        if (exchange_has_method(exchange, "OPTIONS"))
            exchange_respond(exchange, 200, NULL, bytes_of(""));
        else
            exchange_refuse(exchange, 405,
                            watches ? "This route takes only GET" : "This route takes only POST");
    } else if (exchange_may_log_in(exchange, watches)) {
        start(http, exchange, &call);
    }
    buffer_free(&call.message);
}
