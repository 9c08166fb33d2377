/* Accepts connections, and makes each an HTTP socket.
 *
 * Ownership   The owner embeds the listener, which must last until the reactor's sockets have closed.
 * Threads     The loop's thread. */
#pragma once

#include "net/http_socket.h"

typedef struct {
    uv_tcp_t tcp;
    Reactor *reactor;
    TlsContext *tls; /* Or NULL. */
    HttpSockets sockets;
    uint16_t port;
} Listener;

/* Set `reactor`, `tls` and the owner's part of `sockets` first. Port 0 takes a free one. Close it even after
 * a failure. */
MUST_USE Status listener_open(Listener *listener, const char *host, uint16_t port, Error *err);
/* Stops accepting. It may be called twice. */
void listener_close(Listener *listener);

/* Looks a host up, which may block. IPv4 is preferred. */
MUST_USE Status address_resolve(const char *host, uint16_t port, struct sockaddr_storage *out, Error *err);
