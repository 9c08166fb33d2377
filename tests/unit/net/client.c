/* The client against this layer's own server side, over loopback, with and without TLS. */
#include "net/client.h"

#include <setjmp.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include <cmocka.h>

#include "net/listener.h"
#include "net/websocket.h"

/* On both sides of each change in a frame's header, and one that no socket takes at once. */
static const size_t sizes[] = {0, 1, 125, 126, 65535, 65536, 3000000, 7};

typedef struct {
    uv_loop_t loop;
    Memory memory;
    Reactor *reactor;
    Listener listener;
    WebSocket echo;
    Buffer echoes, text;
    size_t echoed, received;
    Client *client;
    bool closed;
    Error reason;
} Scene;

static Bytes message(Scene *scene, size_t index) {
    buffer_clear(&scene->text);
    for (size_t i = 0; i < sizes[index]; i++) buffer_byte(&scene->text, (char)('a' + (i + index) % 23));
    return buffer_bytes(&scene->text);
}

static void echo_message(WebSocket *socket, Bytes text) {
    Buffer *echoes = &CONTAINER_OF(socket, Scene, echo)->echoes;
    size_t start = frame_begin(echoes);
    buffer_append(echoes, text.data, text.length);
    frame_end(echoes, start);
    websocket_wake(socket);
}

static bool echo_fill(WebSocket *socket, Buffer *out) {
    Scene *scene = CONTAINER_OF(socket, Scene, echo);
    Bytes all = buffer_bytes(&scene->echoes);
    scene->echoed += frames_take(out, (Bytes){all.data + scene->echoed, all.length - scene->echoed});
    return scene->echoed < all.length;
}

static void echo_ended(WebSocket *socket, const char *reason) { (void)socket, (void)reason; }

static void serve(HttpSockets *sockets, const HttpRequest *request) {
    static const WebSocketHandler handler = {.message = echo_message, .fill = echo_fill, .ended = echo_ended};
    Scene *scene = CONTAINER_OF(sockets, Scene, listener.sockets);
    if (!bytes_equal(request->head.path, bytes_of("/ws"))) {
        stream_send(request->stream, bytes_of("HTTP/1.1 404 Not Found\r\n\r\nno such path"));
        stream_finish(request->stream);
        return;
    }
    char key[WEBSOCKET_ACCEPT_BYTES + 1], response[256];
    assert_true(websocket_accept_key(http_header(&request->head, "sec-websocket-key"), key));
    (void)snprintf(
        response, sizeof response,
        "HTTP/1.1 101 OK\r\nConnection: upgrade\r\nUpgrade: websocket\r\nSec-WebSocket-Accept: %s\r\n\r\n",
        key);
    stream_send(request->stream, bytes_of(response));
    assert_int_equal(websocket_open(&scene->echo, request->stream, false, &handler), ENTAIL_OK);
}

static void on_message(void *context, Bytes text) {
    Scene *scene = context;
    assert_true(bytes_equal(text, message(scene, scene->received)));
    if (++scene->received == COUNT_OF(sizes)) client_close(scene->client);
}

static void on_closed(void *context, const char *reason) {
    Scene *scene = context;
    assert_false(scene->closed);
    scene->closed = true;
    if (reason != NULL) error_set(&scene->reason, ENTAIL_IO, "%s", reason);
}

typedef struct {
    const char *scheme_and_host, *path;
    TlsContext *server_tls, *client_tls;
    bool nobody_listens;
    const char *reason; /* NULL if all must come back. */
} Case;

static void play(Case given) {
    static const ClientHandler handler = {.message = on_message, .closed = on_closed};
    Scene scene = {0};
    Error err = {0};
    memory_init(&scene.memory, env_posix(), 0);
    scene.echoes = scene.text = buffer_make(&scene.memory);
    assert_int_equal(uv_loop_init(&scene.loop), 0);
    assert_int_equal(reactor_open(&scene.loop, &scene.memory, &scene.reactor), ENTAIL_OK);
    scene.listener = (Listener){.reactor = scene.reactor, .tls = given.server_tls, .sockets.serve = serve};
    assert_int_equal(listener_open(&scene.listener, "127.0.0.1", 0, &err), ENTAIL_OK);
    if (given.nobody_listens) listener_close(&scene.listener);

    char url[128];
    (void)snprintf(url, sizeof url, "%s:%u%s", given.scheme_and_host, scene.listener.port, given.path);
    ClientOptions options = {.url = url, .tls = given.client_tls, .handler = &handler, .context = &scene};
    assert_int_equal(client_connect(scene.reactor, &options, &scene.client, &err), ENTAIL_OK);
    for (size_t i = 0; i < COUNT_OF(sizes); i++) client_send(scene.client, message(&scene, i));
    while (!scene.closed) uv_run(&scene.loop, UV_RUN_ONCE);
    assert_int_equal(scene.received, given.reason == NULL ? COUNT_OF(sizes) : 0);
    assert_string_equal(scene.reason.message, given.reason == NULL ? "" : given.reason);

    listener_close(&scene.listener);
    reactor_close(scene.reactor);
    uv_run(&scene.loop, UV_RUN_DEFAULT);
    assert_int_equal(uv_loop_close(&scene.loop), 0);
    buffer_free(&scene.echoes);
    buffer_free(&scene.text);
    assert_int_equal(memory_used(&scene.memory), 0);
}

static void test_messages_of_every_size_come_back(void **state) {
    (void)state;
    play((Case){.scheme_and_host = "ws://127.0.0.1", .path = "/ws?kg=a"});
    play((Case){.scheme_and_host = "http://localhost", .path = ""});
}

static void test_failure_says_why(void **state) {
    (void)state;
    play((Case){.scheme_and_host = "ws://127.0.0.1",
                .path = "",
                .nobody_listens = true,
                .reason = "connection refused"});
    play((Case){.scheme_and_host = "ws://127.0.0.1",
                .path = "/other",
                .reason = "the server refused the connection with HTTP 404 Not Found no such path"});
}

static void test_tls_checks_the_certificate_and_its_name(void **state) {
    (void)state;
    char path[] = "/tmp/entail-tls-XXXXXX", command[256];
    close(mkstemp(path));
    (void)snprintf(
        command, sizeof command,
        "openssl req -x509 -newkey ed25519 -nodes -subj /CN=test -addext subjectAltName=IP:127.0.0.1 "
        "-keyout /dev/stdout 2>/dev/null | cat >%s",
        path);
    assert_int_equal(system(command), 0);
    TlsContext *server, *trusting;
    Error err = {0};
    assert_int_equal(tls_server_context(path, path, &server, &err), ENTAIL_OK);
    assert_int_equal(tls_client_context(path, &trusting, &err), ENTAIL_OK);
    unlink(path);
    play((Case){"wss://127.0.0.1", "", server, trusting, false, NULL});
    play((Case){"wss://localhost", "", server, trusting, false, "hostname mismatch"});
    play((Case){"wss://127.0.0.1", "", server, NULL, false, "self-signed certificate"});
    tls_context_free(server);
    tls_context_free(trusting);
}

int main(void) {
    (void)signal(SIGPIPE, SIG_IGN);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_messages_of_every_size_come_back),
        cmocka_unit_test(test_failure_says_why),
        cmocka_unit_test(test_tls_checks_the_certificate_and_its_name),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
