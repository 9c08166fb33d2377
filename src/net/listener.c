#include "net/listener.h"

#include <errno.h>
#include <netinet/tcp.h>
#include <stdio.h>

/* By default the kernel keeps megabytes for each peer that does not read. Only what it cannot send yet is
 * limited, so its buffer still grows to keep a distant reader busy. */
enum { UNSENT_BYTES_MAX = 128 * 1024, BACKLOG = 4096 };

static void on_connection(uv_stream_t *socket, int result) {
    Listener *listener = socket->data;
    if (result < 0) return; /* When descriptors run out, libuv has already closed the waiting connections. */
    Tls *tls = listener->tls == NULL ? NULL : tls_new(listener->tls, NULL);
    Stream *stream = stream_accept(listener->reactor, socket, tls);
    if (stream == NULL) return;
    if (listener->tls != NULL && tls == NULL)
        stream_fail(stream, "out of memory");
    else
        http_sockets_add(&listener->sockets, stream);
}

Status address_resolve(const char *host, uint16_t port, struct sockaddr_storage *out, Error *err) {
    char service[8];
    (void)snprintf(service, sizeof service, "%u", port);
    struct addrinfo *found, hints = {.ai_socktype = SOCK_STREAM, .ai_flags = AI_NUMERICSERV};
    int result = getaddrinfo(host, service, &hints, &found);
    if (result != 0)
        return error_set(err, ENTAIL_NOT_FOUND, "cannot find host '%s': %s", host, gai_strerror(result));
    const struct addrinfo *best = found;
    for (const struct addrinfo *each = found->ai_next; each != NULL && best->ai_family != AF_INET;
         each = each->ai_next)
        if (each->ai_family == AF_INET) best = each;
    memcpy(out, best->ai_addr, best->ai_addrlen);
    freeaddrinfo(found);
    return ENTAIL_OK;
}

Status listener_open(Listener *listener, const char *host, uint16_t port, Error *err) {
    uv_tcp_init(listener->reactor->loop, &listener->tcp);
    listener->tcp.data = listener;
    http_sockets_open(&listener->sockets, listener->reactor->loop);
    union {
        struct sockaddr_storage storage;
        struct sockaddr any;
        struct sockaddr_in v4;
        struct sockaddr_in6 v6;
    } address = {0};
    TRY(address_resolve(host, port, &address.storage, err));
    int length = sizeof address, unsent_bytes = UNSENT_BYTES_MAX, descriptor = -1;
    int result = uv_tcp_bind(&listener->tcp, &address.any, 0);
    if (result == 0) result = uv_fileno((uv_handle_t *)&listener->tcp, &descriptor);
    /* Accepted sockets inherit it. */
    if (result == 0 &&
        setsockopt(descriptor, IPPROTO_TCP, TCP_NOTSENT_LOWAT, &unsent_bytes, sizeof unsent_bytes) != 0)
        result = uv_translate_sys_error(errno);
    if (result == 0) result = uv_listen((uv_stream_t *)&listener->tcp, BACKLOG, on_connection);
    if (result == 0) result = uv_tcp_getsockname(&listener->tcp, &address.any, &length);
    if (result < 0)
        return error_set(err, ENTAIL_IO, "cannot listen on %s port %u: %s", host, port, uv_strerror(result));
    listener->port = ntohs(address.any.sa_family == AF_INET ? address.v4.sin_port : address.v6.sin6_port);
    return ENTAIL_OK;
}

void listener_close(Listener *listener) {
    if (uv_is_closing((uv_handle_t *)&listener->tcp)) return;
    uv_close((uv_handle_t *)&listener->tcp, NULL);
    http_sockets_close(&listener->sockets);
}
