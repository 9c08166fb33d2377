/* The server's side of an HTTP/1.1 connection. It reads the head of one request at a time, and gives it to
 * its listener's `serve`. That either takes over the stream for good, or calls http_socket_hold and later
 * http_socket_release. Requests that are sent ahead wait their turn, and soon the socket is not read.
 *
 * Ownership   A socket frees itself. Its holder must not use it after http_socket_release or `lost`.
 * Threads     The loop's thread. No handler is called from inside one of these functions. */
#pragma once

#include "net/http.h"
#include "net/stream.h"

typedef struct HttpSocket HttpSocket;
typedef struct HttpSockets HttpSockets;

/* Valid only during `serve`. */
typedef struct {
    Stream *stream;
    HeadResult result; /* Never HEAD_PARTIAL. The next two are valid only with HEAD_WHOLE. */
    HttpHead head;
    Bytes rest; /* The bytes that followed the head. */
    HttpSocket *socket;
    struct sockaddr_storage peer; /* Of no family if the peer is gone already. */
} HttpRequest;

/* What the sockets of one port share. It must last until the reactor's sockets have closed. */
struct HttpSockets {
    /* The owner sets these. With either limit, 0 is none. */
    void (*serve)(HttpSockets *sockets, const HttpRequest *request);
    uint64_t idle_ms; /* How long a socket may wait for its next request. */
    size_t idle_max;  /* Past so many that do, the one that has waited longest is closed. */

    size_t reading; /* Those whose request has begun or is their first, and is not complete yet. */
    size_t idle;
    List idlers;
    TimeoutQueue idling;
    bool closed;
};

void http_sockets_open(HttpSockets *sockets, uv_loop_t *loop);
/* Closes those that are idle, and keeps no more. */
void http_sockets_close(HttpSockets *sockets);
/* Takes over a stream that has just been accepted. */
void http_sockets_add(HttpSockets *sockets, Stream *stream);

typedef struct {
    /* After http_socket_wake, when bytes have come, and when the stream is no longer blocked. */
    void (*turn)(void *holder);
    void (*lost)(void *holder, const char *reason);
} HttpHandler;

/* Only inside `serve`. The holder writes its response to the stream. */
void http_socket_hold(HttpSocket *socket, const HttpHandler *handler, void *holder);
void http_socket_wake(HttpSocket *socket);
/* Inside `turn`: withdraws the wakes so far, for a holder that has seen to what they were for. */
void http_socket_settle(HttpSocket *socket);
/* Gives the body what has come of it. */
BodyResult http_socket_read(HttpSocket *socket, HttpBody *body);
/* The response is all in the stream. With `keep_alive`, the request's body must have been read. */
void http_socket_release(HttpSocket *socket, bool keep_alive);
