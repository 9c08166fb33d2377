#include "net/http_socket.h"

enum { WAITING_BYTES_MAX = 64 * 1024 };

typedef enum { SOCKET_READING, SOCKET_HELD, SOCKET_IDLE, SOCKET_TAKEN } SocketState;

struct HttpSocket {
    HttpSockets *sockets;
    Stream *stream;
    Reactor *reactor;
    SocketState state;
    const HttpHandler *handler;
    void *holder;
    Buffer input;
    size_t taken;    /* From the front of the input. */
    size_t searched; /* For the end of a head, after that. */
    DeferredCall turn;
    Timeout idle_limit;
    ListLink among_idle;
    struct sockaddr_storage peer;
};

static void set_state(HttpSocket *socket, SocketState state) {
    HttpSockets *sockets = socket->sockets;
    sockets->reading += (size_t)((state == SOCKET_READING) - (socket->state == SOCKET_READING));
    sockets->idle += (size_t)((state == SOCKET_IDLE) - (socket->state == SOCKET_IDLE));
    socket->state = state;
    timeout_stop(&socket->idle_limit);
    list_remove(&socket->among_idle);
}

static void socket_free(HttpSocket *socket) {
    set_state(socket, SOCKET_TAKEN);
    deferred_cancel(&socket->turn);
    buffer_free(&socket->input);
    MEMORY_DELETE(socket->reactor->memory, socket);
}

static void finish(HttpSocket *socket) {
    stream_finish(socket->stream);
    socket_free(socket);
}

static Bytes waiting(const HttpSocket *socket) {
    Bytes input = buffer_bytes(&socket->input);
    return (Bytes){input.data + socket->taken, input.length - socket->taken};
}

static void take(HttpSocket *socket, size_t count) {
    socket->taken += count;
    socket->searched = 0;
    if (socket->taken == socket->input.length) {
        buffer_free(&socket->input);
        socket->taken = 0;
    }
    stream_pause(socket->stream, waiting(socket).length >= WAITING_BYTES_MAX);
}

static void serve_next(HttpSocket *socket) {
    /* RFC 9112 lets an empty line follow a body. */
    while (socket->state == SOCKET_IDLE && bytes_start_with(waiting(socket), "\r\n")) take(socket, 2);
    Bytes text = waiting(socket);
    if (text.length == 0 || (socket->state == SOCKET_IDLE && bytes_equal(text, bytes_of("\r")))) return;
    HttpRequest request; /* Its head is large, and is cleared only if there is one to parse. */
    request.result = http_parse_request(text, socket->searched, &request.head);
    if (request.result == HEAD_PARTIAL) {
        socket->searched = text.length;
        if (socket->state == SOCKET_IDLE) stream_expect(socket->stream);
        set_state(socket, SOCKET_READING);
        return;
    }
    size_t length = request.result == HEAD_WHOLE ? request.head.length : text.length;
    request.stream = socket->stream;
    request.rest = (Bytes){text.data + length, text.length - length};
    request.socket = socket;
    request.peer = socket->peer;
    set_state(socket, SOCKET_TAKEN);
    stream_pause(socket->stream, false);
    socket->sockets->serve(socket->sockets, &request);
    if (socket->state == SOCKET_HELD)
        take(socket, length);
    else
        socket_free(socket);
}

static void take_turn(DeferredCall *call) {
    HttpSocket *socket = CONTAINER_OF(call, HttpSocket, turn);
    if (socket->state == SOCKET_HELD)
        socket->handler->turn(socket->holder);
    else if (!stream_is_blocked(socket->stream))
        serve_next(socket);
}

void http_socket_wake(HttpSocket *socket) { reactor_defer(socket->reactor, &socket->turn); }
void http_socket_settle(HttpSocket *socket) { deferred_cancel(&socket->turn); }

static void on_received(void *owner, Bytes data) {
    HttpSocket *socket = owner;
    if (socket->taken > 0) {
        Bytes rest = waiting(socket);
        memmove(socket->input.data, rest.data, rest.length);
        socket->input.length = rest.length;
        socket->taken = 0;
    }
    buffer_append(&socket->input, data.data, data.length);
    if (socket->input.failed) {
        stream_fail(socket->stream, "out of memory");
        return;
    }
    stream_pause(socket->stream, socket->input.length >= WAITING_BYTES_MAX);
    if (socket->state != SOCKET_HELD && !stream_is_blocked(socket->stream) &&
        reactor_admits(socket->reactor, &socket->turn))
        serve_next(socket);
    else
        http_socket_wake(socket);
}

static void on_writable(void *owner) { http_socket_wake(owner); }

static void on_lost(void *owner, const char *reason) {
    HttpSocket *socket = owner;
    if (socket->state == SOCKET_HELD) socket->handler->lost(socket->holder, reason);
    socket_free(socket);
}

void http_sockets_add(HttpSockets *sockets, Stream *stream) {
    static const StreamHandler handler = {on_received, on_writable, on_lost};
    Reactor *reactor = stream_reactor(stream);
    HttpSocket *socket = MEMORY_NEW(reactor->memory, HttpSocket);
    if (socket == NULL) {
        stream_fail(stream, "out of memory");
        return;
    }
    *socket = (HttpSocket){
        sockets, stream, reactor, SOCKET_TAKEN, .input = buffer_make(reactor->memory), .turn.run = take_turn};
    if (!stream_peer(stream, &socket->peer)) socket->peer.ss_family = AF_UNSPEC;
    set_state(socket, SOCKET_READING);
    stream_set_owner(stream, &handler, socket);
}

void http_socket_hold(HttpSocket *socket, const HttpHandler *handler, void *holder) {
    ASSERT(socket->state == SOCKET_TAKEN);
    set_state(socket, SOCKET_HELD);
    socket->handler = handler;
    socket->holder = holder;
    stream_established(socket->stream);
}

BodyResult http_socket_read(HttpSocket *socket, HttpBody *body) {
    Bytes input = waiting(socket);
    BodyResult result = http_body_read(body, &input);
    take(socket, waiting(socket).length - input.length);
    return result;
}

void http_socket_release(HttpSocket *socket, bool keep_alive) {
    HttpSockets *sockets = socket->sockets;
    ASSERT(socket->state == SOCKET_HELD);
    if (!keep_alive || sockets->closed) {
        finish(socket);
        return;
    }
    if (sockets->idle_max != 0 && sockets->idle >= sockets->idle_max)
        finish(LIST_FRONT(&sockets->idlers, HttpSocket, among_idle));
    set_state(socket, SOCKET_IDLE);
    list_append(&sockets->idlers, &socket->among_idle);
    timeout_start(&sockets->idling, &socket->idle_limit);
    if (waiting(socket).length > 0) http_socket_wake(socket);
}

static void idled_too_long(Timeout *timeout) { finish(CONTAINER_OF(timeout, HttpSocket, idle_limit)); }

void http_sockets_open(HttpSockets *sockets, uv_loop_t *loop) {
    timeout_queue_init(&sockets->idling, loop, sockets->idle_ms, idled_too_long);
}

/* A client that keeps an idle socket in a pool does not read it, and so would not close its own end. */
void http_sockets_close(HttpSockets *sockets) {
    sockets->closed = true;
    LIST_EACH(socket, &sockets->idlers, HttpSocket, among_idle) {
        if (stream_is_blocked(socket->stream))
            finish(socket);
        else
            stream_fail(socket->stream, "the port is closed");
    }
    timeout_queue_close(&sockets->idling);
}
