/* Accepts connections, and reads one HTTP request from each.
 *
 * Ownership   The owner embeds the listener, which must last until the reactor's sockets have closed.
 * Threads     The loop's thread. */
#pragma once

#include "net/http.h"
#include "net/stream.h"

typedef struct Listener Listener;

/* The request is valid only during `serve`, which takes over the stream. */
typedef struct {
    Stream *stream;
    HeadResult result; /* Never HEAD_PARTIAL. The next two are valid only with HEAD_WHOLE. */
    HttpHead head;
    Bytes rest; /* The bytes that followed the head. */
} HttpRequest;

struct Listener {
    uv_tcp_t tcp;
    Reactor *reactor;
    TlsContext *tls; /* Or NULL. */
    void (*serve)(Listener *listener, const HttpRequest *request);
    size_t reading; /* Connections whose request is not complete yet. */
    uint16_t port;
};

/* Set `reactor`, `tls` and `serve` first. Port 0 takes a free one. Close it even after a failure. */
MUST_USE Status listener_open(Listener *listener, const char *host, uint16_t port, Error *err);
/* Stops accepting. It may be called twice. */
void listener_close(Listener *listener);

/* Looks a host up, which may block. IPv4 is preferred. */
MUST_USE Status address_resolve(const char *host, uint16_t port, struct sockaddr_storage *out, Error *err);
