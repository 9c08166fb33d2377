/* A WebSocket as the transport of a connection. */
#include "server/connection.h"

enum { LOGIN_BYTES_MAX = 8 * 1024 };

static Connection *connection_of(WebSocket *socket) { return CONTAINER_OF(socket, Connection, socket); }

static void on_message(WebSocket *socket, Bytes text) {
    Connection *connection = connection_of(socket);
    if (!connection->closing && connection_check_credential(connection)) pipeline_receive(connection, text);
}

static bool on_fill(WebSocket *socket, Buffer *out) { return connection_fill(connection_of(socket), out); }
static void on_blocked(WebSocket *socket, bool blocked) {
    connection_note_blocked(connection_of(socket), blocked);
}
static void on_ended(WebSocket *socket, const char *reason) {
    connection_ended(connection_of(socket), reason);
}
static void on_turn(WebSocket *socket) { pipeline_take_turn(connection_of(socket)); }

static void on_too_large(WebSocket *socket) {
    Connection *connection = connection_of(socket);
    if (connection->closing) return;
    pipeline_refuse_login(connection, "Authentication required: a frame before the login has at most 8 KiB");
    connection_close(connection, NOTICE_NONE);
}

static void socket_wake(Connection *connection) { websocket_wake(&connection->socket); }
static void socket_close(Connection *connection) {
    websocket_close(&connection->socket, connection->close_code);
}
static void socket_abort(Connection *connection, const char *reason) {
    websocket_abort(&connection->socket, reason);
}
static void socket_ping(Connection *connection) { websocket_ping(&connection->socket); }
static void socket_pause(Connection *connection, bool paused) {
    websocket_pause(&connection->socket, paused);
}

static void socket_logged_in(Connection *connection) {
    websocket_limit(&connection->socket, 0);
    connection_start_limit(connection, LIMIT_IDLE);
}

void connection_start_socket(Connection *connection, Stream *stream, Address *address, Bytes early) {
    static const WebSocketHandler handler = {on_message, on_fill,      on_blocked,
                                             on_ended,   on_too_large, on_turn};
    static const Transport transport = {socket_wake, socket_close, socket_abort,
                                        socket_ping, socket_pause, socket_logged_in};
    if (websocket_open(&connection->socket, stream, false, &handler) != ENTAIL_OK) {
        stream_finish(stream);
        connection_discard(connection);
        return;
    }
    connection->socket.arrivals = &connection->server->arrivals;
    websocket_limit(&connection->socket, LOGIN_BYTES_MAX);
    connection->address = address->key;
    connection->anonymous = address;
    address_add_anonymous(address);
    connection_start(connection, &transport, true);
    connection_start_limit(connection, LIMIT_LOGIN);
    websocket_receive(&connection->socket, early);
}
