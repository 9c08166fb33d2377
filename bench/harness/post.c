#include "harness/post.h"

#include <stdlib.h>

#include "harness/loop.h"
#include "harness/server_process.h"
#include "net/http.h"

static void received(void *owner, Bytes data) {
    static HttpHead head;
    Poster *poster = owner;
    buffer_append(&poster->response, data.data, data.length);
    Bytes text = buffer_bytes(&poster->response);
    HeadResult result = http_parse_response(text, 0, &head);
    if (result == HEAD_PARTIAL) return;
    if (result != HEAD_WHOLE || head.status != 200)
        bench_fail("a bad response: %.*s", BYTES_ARG(excerpt(text)));
    if (text.length < head.length + head.content_length) return;
    Connection *connection = &poster->exchange.connection;
    connection->on_reply(connection, (Bytes){text.data + head.length, head.content_length});
    buffer_clear(&poster->response);
    loop_wake();
}

static void lost(void *owner, const char *reason) {
    (void)owner;
    bench_fail("the HTTP connection was lost: %s", reason);
}

static void send_program(Exchange *exchange, const char *program) {
    Poster *poster = CONTAINER_OF(exchange, Poster, exchange);
    Buffer *body = &poster->body, *request = &poster->request;
    buffer_clear(body);
    buffer_text(body, "{\"program\":\"");
    program_escape(body, program);
    buffer_text(body, "\"}");
    buffer_clear(request);
    buffer_printf(
        request,
        "POST /v1/graphs/default/execute HTTP/1.1\r\nHost: 127.0.0.1\r\nAuthorization: Bearer %s\r\n"
        "Content-Type: application/json\r\nContent-Length: %zu\r\n\r\n%.*s",
        server_api_key(), body->length, BYTES_ARG(buffer_bytes(body)));
    if (body->failed || request->failed) bench_fail("out of memory");
    stream_send(poster->stream, buffer_bytes(request));
}

void poster_open(Poster *poster) {
    static const StreamHandler handler = {.received = received, .lost = lost};
    Buffer empty = buffer_make(bench_memory());
    *poster = (Poster){.body = empty, .request = empty, .response = empty};
    exchange_init(&poster->exchange, send_program);
    struct sockaddr_in to;
    int port = (int)strtol(strrchr(server_url(), ':') + 1, NULL, 10);
    Error err = {0};
    if (uv_ip4_addr("127.0.0.1", port, &to) != 0 ||
        stream_connect(loop_reactor(), (struct sockaddr *)&to, NULL, NULL, &poster->stream, &err) !=
            ENTAIL_OK)
        bench_fail("cannot connect to %s", server_url());
    stream_set_owner(poster->stream, &handler, poster);
    stream_established(poster->stream);
}

void poster_close(Poster *poster) {
    stream_finish(poster->stream);
    Buffer *buffers[] = {&poster->body, &poster->request, &poster->response, &poster->exchange.reply};
    for (size_t i = 0; i < sizeof buffers / sizeof buffers[0]; i++) buffer_free(buffers[i]);
}
