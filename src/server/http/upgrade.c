/* From an HTTP request at /ws to a connection. */
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <strings.h>

#include "server/connection.h"
#include "server/http/routes.h"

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

static bool may_upgrade_from(const Config *config, const HttpHead *head) {
    Bytes origin = http_header(head, "Origin"), host = http_header(head, "Host");
    return origin.data == NULL || (host.data != NULL && is_same_origin(origin, host)) ||
           origin_is_allowed(config, origin);
}

/* `*out` is NULL if it is not given, and otherwise lasts until `text` is next used. */
static Status read_parameter(Bytes query, const char *name, Buffer *text, const char **out, Error *err) {
    Bytes encoded;
    *out = NULL;
    if (!url_parameter(query, name, &encoded)) return ENTAIL_OK;
    buffer_clear(text);
    if (!url_decode(text, encoded))
        return error_set(err, ENTAIL_INVALID_REQUEST, "'%s' has a malformed %% escape", name);
    buffer_byte(text, '\0');
    *out = text->data;
    return buffer_status(text);
}

/* A name that no graph can have still passes the upgrade and fails at the login. It stays such a name here,
 * but becomes fit to quote. */
static void set_graph(Connection *connection, const char *name) {
    size_t length = strnlen(name, GRAPH_NAME_BYTES_MAX);
    for (size_t i = 0; i < length; i++)
        connection->graph[i] = name[i] >= ' ' && name[i] <= '~' ? name[i] : '?';
    if (name[length] != '\0') connection->graph[length - 1] = '?';
}

static Status read_last_seq(Recipient *recipient, const char *text, Error *err) {
    char *end;
    errno = 0;
    recipient->resumes = true;
    recipient->cursor = strtoull(text, &end, 10);
    if (text[0] >= '0' && text[0] <= '9' && *end == '\0' && errno == 0) return ENTAIL_OK;
    return error_set(err, ENTAIL_INVALID_REQUEST, "'last_seq' must be an integer of 0 or more");
}

static Status read_notify(Recipient *recipient, const char *text, Error *err) {
    recipient->muted = strcmp(text, "none") == 0;
    for (Bytes rest = bytes_of(text), name; !recipient->muted && http_next_item(&rest, ',', &name);) {
        if (!name_is_identifier(name) || name.length > RELATION_NAME_BYTES_MAX ||
            recipient->names.count == NOTIFY_NAMES_MAX)
            return error_set(err, ENTAIL_INVALID_REQUEST,
                             "'notify' must be 'none', or 1 to %d relation names joined by commas",
                             NOTIFY_NAMES_MAX);
        const char *copy = arena_text(&recipient->arena, name);
        TRY_ALLOC(copy != NULL && ARENA_PUSH(&recipient->arena, recipient->names, copy));
    }
    return ENTAIL_OK;
}

static Status read_parameters(Connection *connection, Bytes query, Buffer *text, Error *err) {
    const Server *server = connection->server;
    const char *value;
    TRY(read_parameter(query, "kg", text, &value, err));
    set_graph(connection,
              value != NULL && value[0] != '\0' ? value : server->config->default_knowledge_graph);
    TRY(read_parameter(query, "last_seq", text, &value, err));
    if (value != NULL) TRY(read_last_seq(&connection->recipient, value, err));
    TRY(read_parameter(query, "epoch", text, &value, err));
    connection->recipient.same_epoch = value != NULL && strcmp(value, server->epoch) == 0;
    TRY(read_parameter(query, "notify", text, &value, err));
    return value != NULL ? read_notify(&connection->recipient, value, err) : ENTAIL_OK;
}

/* Offers of extensions and subprotocols are declined by saying nothing of them. */
static void grant(Exchange *exchange, const char *accept_key) {
    Server *server = exchange->server;
    const HttpRequest *request = exchange->request;
    Error err = {0};
    Buffer text = buffer_make(&server->memory);
    Connection *connection = memory_has_room(server->env, CLAIM_NEWCOMER) ? connection_new(server) : NULL;
    Status status =
        connection == NULL ? ENTAIL_NO_MEMORY : read_parameters(connection, request->head.query, &text, &err);
    buffer_free(&text);
    if (status != ENTAIL_OK) {
        if (connection != NULL) connection_discard(connection);
        exchange_refuse(exchange, status == ENTAIL_NO_MEMORY ? 503 : 400, error_message(&err, status));
        return;
    }
    buffer_printf(&exchange->headers,
                  "Connection: Upgrade\r\nUpgrade: websocket\r\nSec-WebSocket-Accept: %s\r\n", accept_key);
    exchange_send(exchange, 101, bytes_of(""));
    connection_start(connection, request->stream, exchange->address, request->rest);
}

static void reject(Exchange *exchange, Rejection rejection, int status, const char *message) {
    exchange->server->metrics.rejections[rejection]++;
    exchange_refuse(exchange, status, message);
}

void upgrade_serve(Exchange *exchange) {
    const Server *server = exchange->server;
    const Config *config = server->config;
    const HttpHead *head = &exchange->request->head;
    char accept_key[WEBSOCKET_ACCEPT_BYTES + 1];
    if (strcmp(head->method, "GET") != 0 || !http_is_websocket_upgrade(head) ||
        !websocket_accept_key(http_header(head, "Sec-WebSocket-Key"), accept_key)) {
        exchange_refuse(exchange, 400, "/ws takes only a WebSocket upgrade (RFC 6455); see /api/ws-docs");
    } else if (!bytes_equal(http_header(head, "Sec-WebSocket-Version"), bytes_of("13"))) {
        buffer_text(&exchange->headers, "Sec-WebSocket-Version: 13\r\n");
        exchange_refuse(exchange, 426, "Sec-WebSocket-Version must be 13");
    } else if (!may_upgrade_from(config, head)) {
        reject(exchange, REJECTION_HTTP_FORBIDDEN, 403,
               "Pages of this Origin may not connect; to allow them, list it in http.cors_origins");
    } else if (server->stopping_since_us != 0) {
        exchange_refuse(exchange, 503, "The server is shutting down");
    } else if (!server_may_serve(server)) {
        exchange_refuse(exchange, 503, "This node is out of touch with its cluster; try another");
    } else if (exceeds(server->connections.open_sockets + 1, config->max_ws_connections)) {
        reject(exchange, REJECTION_WS_CONNECTION_LIMIT, 503,
               "Too many connections: http.rate_limit.max_ws_connections is reached");
    } else if (exceeds(exchange->address->anonymous + 1, config->ws_max_preauth_per_ip)) {
        reject(exchange, REJECTION_WS_PREAUTH_LIMIT, 429,
               "Too many connections from this address have not logged in: "
               "http.rate_limit.ws_max_preauth_per_ip is reached");
    } else {
        grant(exchange, accept_key);
    }
}
