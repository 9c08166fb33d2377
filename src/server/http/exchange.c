#include "server/http/exchange.h"

#include <stdio.h>
#include <strings.h>

bool exchange_has_method(const Exchange *exchange, const char *method) {
    return exchange->request->result == HEAD_WHOLE && strcmp(exchange->request->head.method, method) == 0;
}

Bytes exchange_bearer(const Exchange *exchange) {
    Bytes rest = http_header(&exchange->request->head, "Authorization"), scheme, key;
    bool is_given = http_next_item(&rest, ' ', &scheme) && http_equals_ignoring_case(scheme, "Bearer") &&
                    http_next_item(&rest, '\n', &key);
    return is_given ? key : (Bytes){0};
}

Status exchange_parameter(const Exchange *exchange, const char *name, Buffer *text, const char **out,
                          Error *err) {
    Bytes encoded;
    *out = NULL;
    if (!url_parameter(exchange->request->head.query, name, &encoded)) return ENTAIL_OK;
    buffer_clear(text);
    if (!url_decode(text, encoded))
        return error_set(err, ENTAIL_INVALID_REQUEST, "'%s' has a malformed %% escape", name);
    buffer_byte(text, '\0');
    *out = text->data;
    return buffer_status(text);
}

bool exchange_lists(const Exchange *exchange, const char *header, const char *wanted) {
    Bytes rest = http_header(&exchange->request->head, header), item, name, weight;
    while (http_next_item(&rest, ',', &item)) {
        if (!http_next_item(&item, ';', &name) || !http_equals_ignoring_case(name, wanted)) continue;
        if (!http_next_item(&item, ';', &weight)) return true;
        for (size_t i = 0; i < weight.length; i++)
            if (weight.data[i] >= '1' && weight.data[i] <= '9') return true;
    }
    return false;
}

static bool origin_is_allowed(const Config *config, Bytes origin) {
    for (size_t i = 0; i < config->cors_origins.count; i++)
        if (http_equals_ignoring_case(origin, config->cors_origins.items[i])) return true;
    return config->cors_origins.count == 0 && config->cors_allow_all;
}

static uint16_t port_or(uint16_t port, bool secure) {
    uint16_t usual = secure ? 443 : 80;
    return port != 0 ? port : usual;
}

/* A Host with no port has the usual one of the page's scheme, as when a proxy serves both. */
static bool is_same_origin(Bytes origin, Bytes host) {
    char host_url[512];
    int length = snprintf(host_url, sizeof host_url, "http://%.*s", BYTES_ARG(host));
    Url page, server;
    if (length < 0 || (size_t)length >= sizeof host_url || !url_parse(origin, &page) ||
        !url_parse(bytes_of(host_url), &server))
        return false;
    bool secure =
        http_equals_ignoring_case(page.scheme, "https") || http_equals_ignoring_case(page.scheme, "wss");
    return page.host.length == server.host.length &&
           strncasecmp(page.host.data, server.host.data, page.host.length) == 0 &&
           port_or(page.port, secure) == port_or(server.port, secure);
}

/* The parser lets no line break into a header's value, so one may be repeated in the response. */
void exchange_allow_origin(Exchange *exchange) {
    const Config *config = exchange->server->config;
    const HttpHead *head = &exchange->request->head;
    Bytes origin = http_header(head, "Origin");
    if (origin.data == NULL || !origin_is_allowed(config, origin)) return;
    if (config->cors_origins.count == 0) origin = bytes_of("*");
    buffer_printf(
        &exchange->headers,
        "Access-Control-Allow-Origin: %.*s\r\nAccess-Control-Expose-Headers: Retry-After\r\nVary: Origin\r\n",
        BYTES_ARG(origin));
    if (!exchange_has_method(exchange, "OPTIONS")) return;
    Bytes asked = http_header(head, "Access-Control-Request-Headers");
    if (asked.length == 0) asked = bytes_of("*");
    buffer_printf(&exchange->headers,
                  "Access-Control-Allow-Methods: *\r\nAccess-Control-Allow-Headers: %.*s\r\n"
                  "Access-Control-Max-Age: 7200\r\n",
                  BYTES_ARG(asked));
}

static bool is_from_allowed_page(const Config *config, const HttpHead *head) {
    Bytes origin = http_header(head, "Origin");
    if (origin.data == NULL) return true;
    Bytes host = http_header(head, "Host");
    return (host.data != NULL && is_same_origin(origin, host)) || origin_is_allowed(config, origin);
}

bool exchange_may_log_in(Exchange *exchange, bool is_lasting) {
    const Server *server = exchange->server;
    if (!is_from_allowed_page(server->config, &exchange->request->head))
        exchange_reject(
            exchange, REJECTION_HTTP_FORBIDDEN, 403,
            "Pages of this Origin may not connect; to allow them, list it in http.cors_origins. If the "
            "page is this server's own, have the proxy pass on the Host header, with its port");
    else if (server->stopping_since_us != 0)
        exchange_refuse(exchange, 503, "The server is shutting down");
    else if (!server_may_serve(server))
        exchange_refuse(exchange, 503, "This node is out of touch with its cluster; try another");
    else if (is_lasting && exceeds(server->connections.open_sockets + 1, server->config->max_ws_connections))
        exchange_reject(exchange, REJECTION_WS_CONNECTION_LIMIT, 503,
                        "Too many connections: http.rate_limit.max_ws_connections is reached");
    else
        return true;
    return false;
}

void response_write_head(Buffer *out, Server *server, int status, Bytes headers) {
    buffer_text(out, "HTTP/1.1 ");
    buffer_decimal(out, status);
    buffer_byte(out, ' ');
    buffer_text(out, http_status_text(status));
    buffer_text(out, "\r\nX-API-Version: v" ENTAIL_VERSION "\r\n");
    if (status == 401) buffer_text(out, "WWW-Authenticate: Bearer\r\n");
    if (status == 429 || status == 503) buffer_text(out, "Retry-After: 1\r\n");
    buffer_append(out, headers.data, headers.length);
    buffer_text(out, "\r\n");
    server->metrics.http_responses[status]++;
}

void exchange_send(Exchange *exchange, int status, Bytes body) {
    Buffer out = buffer_make(&exchange->server->memory);
    response_write_head(&out, exchange->server, status, buffer_bytes(&exchange->headers));
    if (!exchange_has_method(exchange, "HEAD")) buffer_append(&out, body.data, body.length);
    if (out.failed || exchange->headers.failed)
        stream_fail(exchange->request->stream, "out of memory");
    else
        stream_send(exchange->request->stream, buffer_bytes(&out));
    buffer_free(&out);
}

void exchange_respond(Exchange *exchange, int status, const char *content_type, Bytes body) {
    if (content_type != NULL) buffer_printf(&exchange->headers, "Content-Type: %s\r\n", content_type);
    buffer_printf(&exchange->headers, "Content-Length: %zu\r\nConnection: close\r\n" UNCACHED_HEADERS,
                  body.length);
    exchange_send(exchange, status, body);
    stream_finish(exchange->request->stream);
}

void exchange_respond_with(Exchange *exchange, int status, const char *content_type, Buffer *body) {
    exchange->headers.failed |= body->failed;
    exchange_respond(exchange, status, content_type, buffer_bytes(body));
    buffer_free(body);
}

void exchange_refuse(Exchange *exchange, int status, const char *message) {
    static const struct {
        int status;
        ErrorCode code;
        const char *name;
    } kinds[] = {{401, CODE_ACCESS_DENIED, "UNAUTHORIZED"},
                 {403, CODE_ACCESS_DENIED, "FORBIDDEN"},
                 {404, CODE_NOT_FOUND, "NOT_FOUND"},
                 {429, CODE_RATE_LIMITED, "TOO_MANY_REQUESTS"},
                 {503, CODE_OVERLOADED, "SERVICE_UNAVAILABLE"},
                 {0, CODE_INVALID_REQUEST, "BAD_REQUEST"}};
    size_t kind = 0;
    while (kinds[kind].status != status && kinds[kind].status != 0) kind++;
    Buffer body = buffer_make(&exchange->server->memory);
    if (exchange->speaks_frames)
        buffer_printf(&body, "{\"type\":\"error\",\"code\":\"%s\"", code_name(kinds[kind].code));
    else
        buffer_printf(&body, "{\"success\":false,\"error\":{\"code\":\"%s\"", kinds[kind].name);
    encode_text(&body, "message", message);
    buffer_text(&body, exchange->speaks_frames ? "}\n" : "}}");
    exchange_respond_with(exchange, status, JSON_TYPE, &body);
}

void exchange_reject(Exchange *exchange, Rejection rejection, int status, const char *message) {
    exchange->server->metrics.rejections[rejection]++;
    exchange_refuse(exchange, status, message);
}
