#include "net/listener.h"

#include <stdio.h>

/* Left to itself, the kernel keeps megabytes for each peer that does not read. */
enum { SEND_BUFFER_BYTES = 64 * 1024, BACKLOG = 4096 };

typedef struct {
    Listener *listener;
    Stream *stream;
    Buffer text;
} Visitor;

static void visitor_free(Visitor *visitor) {
    buffer_free(&visitor->text);
    MEMORY_DELETE(visitor->listener->reactor->memory, visitor);
}

static void visitor_lost(void *owner, const char *reason) {
    (void)reason;
    Visitor *visitor = owner;
    visitor->listener->reading--;
    visitor_free(visitor);
}

static void visitor_received(void *owner, Bytes data) {
    Visitor *visitor = owner;
    size_t searched = visitor->text.length;
    buffer_append(&visitor->text, data.data, data.length);
    if (visitor->text.failed) {
        stream_fail(visitor->stream, "out of memory");
        return;
    }
    Bytes text = buffer_bytes(&visitor->text);
    HttpRequest request = {.stream = visitor->stream};
    request.result = http_parse_request(text, searched, &request.head);
    if (request.result == HEAD_PARTIAL) return;
    request.rest = (Bytes){text.data + request.head.length, text.length - request.head.length};
    visitor->listener->reading--;
    visitor->listener->serve(visitor->listener, &request);
    visitor_free(visitor);
}

static void accept_visitor(uv_stream_t *socket, int result) {
    static const StreamHandler handler = {.received = visitor_received, .lost = visitor_lost};
    Listener *listener = socket->data;
    if (result < 0) return; /* Out of descriptors, libuv has already turned the waiting connections away. */
    Tls *tls = listener->tls == NULL ? NULL : tls_new(listener->tls, NULL);
    Stream *stream = stream_accept(listener->reactor, socket, tls);
    if (stream == NULL) return;
    Memory *memory = listener->reactor->memory;
    Visitor *visitor = listener->tls != NULL && tls == NULL ? NULL : MEMORY_NEW(memory, Visitor);
    if (visitor == NULL) {
        stream_fail(stream, "out of memory");
        return;
    }
    *visitor = (Visitor){listener, stream, buffer_make(memory)};
    listener->reading++;
    stream_set_owner(stream, &handler, visitor);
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
    union {
        struct sockaddr_storage storage;
        struct sockaddr any;
        struct sockaddr_in v4;
        struct sockaddr_in6 v6;
    } address = {0};
    TRY(address_resolve(host, port, &address.storage, err));
    int length = sizeof address, send_bytes = SEND_BUFFER_BYTES;
    int result = uv_tcp_bind(&listener->tcp, &address.any, 0);
    if (result == 0)
        result = uv_send_buffer_size((uv_handle_t *)&listener->tcp, &send_bytes); /* Inherited. */
    if (result == 0) result = uv_listen((uv_stream_t *)&listener->tcp, BACKLOG, accept_visitor);
    if (result == 0) result = uv_tcp_getsockname(&listener->tcp, &address.any, &length);
    if (result < 0)
        return error_set(err, ENTAIL_IO, "cannot listen on %s port %u: %s", host, port, uv_strerror(result));
    listener->port = ntohs(address.any.sa_family == AF_INET ? address.v4.sin_port : address.v6.sin6_port);
    return ENTAIL_OK;
}

void listener_close(Listener *listener) {
    if (!uv_is_closing((uv_handle_t *)&listener->tcp)) uv_close((uv_handle_t *)&listener->tcp, NULL);
}
