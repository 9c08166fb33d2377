/* From an HTTP request at /ws to a connection. */
#include <errno.h>
#include <stdlib.h>

#include "server/connection.h"
#include "server/http/routes.h"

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

static Status read_parameters(Connection *connection, const Exchange *exchange, Buffer *text, Error *err) {
    const Server *server = connection->server;
    const char *value;
    TRY(exchange_parameter(exchange, "kg", text, &value, err));
    connection_set_graph(
        connection,
        bytes_of(value != NULL && value[0] != '\0' ? value : server->config->default_knowledge_graph));
    TRY(exchange_parameter(exchange, "last_seq", text, &value, err));
    if (value != NULL) TRY(read_last_seq(&connection->recipient, value, err));
    TRY(exchange_parameter(exchange, "epoch", text, &value, err));
    connection->recipient.same_epoch = value != NULL && strcmp(value, server->epoch) == 0;
    TRY(exchange_parameter(exchange, "notify", text, &value, err));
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
        connection == NULL ? ENTAIL_NO_MEMORY : read_parameters(connection, exchange, &text, &err);
    buffer_free(&text);
    if (status != ENTAIL_OK) {
        if (connection != NULL) connection_discard(connection);
        exchange_refuse(exchange, status == ENTAIL_NO_MEMORY ? 503 : 400, error_message(&err, status));
        return;
    }
    buffer_printf(&exchange->headers,
                  "Connection: Upgrade\r\nUpgrade: websocket\r\nSec-WebSocket-Accept: %s\r\n", accept_key);
    exchange_send(exchange, 101, bytes_of(""));
    connection_start_socket(connection, request->stream, exchange->address, request->rest);
}

void upgrade_serve(Exchange *exchange) {
    const Config *config = exchange->server->config;
    const HttpHead *head = &exchange->request->head;
    char accept_key[WEBSOCKET_ACCEPT_BYTES + 1];
    if (strcmp(head->method, "GET") != 0 || !http_is_websocket_upgrade(head) ||
        !websocket_accept_key(http_header(head, "Sec-WebSocket-Key"), accept_key)) {
        exchange_refuse(exchange, 400, "/ws takes only a WebSocket upgrade (RFC 6455); see /api/ws-docs");
    } else if (!bytes_equal(http_header(head, "Sec-WebSocket-Version"), bytes_of("13"))) {
        buffer_text(&exchange->headers, "Sec-WebSocket-Version: 13\r\n");
        exchange_refuse(exchange, 426, "Sec-WebSocket-Version must be 13");
    } else if (!exchange_may_log_in(exchange, true)) {
        return;
    } else if (exceeds(exchange->address->anonymous + 1, config->ws_max_preauth_per_ip)) {
        exchange_reject(exchange, REJECTION_WS_PREAUTH_LIMIT, 429,
                        "Too many connections from this address have not logged in: "
                        "http.rate_limit.ws_max_preauth_per_ip is reached");
    } else {
        grant(exchange, accept_key);
    }
}
