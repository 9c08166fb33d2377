#include "net/client.h"

#include "net/listener.h"
#include "net/websocket.h"

enum { HOST_BYTES_MAX = 255, SWITCHING_PROTOCOLS = 101 };

struct Client {
    WebSocket socket;
    Stream *opening; /* Until the upgrade is granted. */
    Memory *memory;
    const ClientHandler *handler;
    void *context;
    Buffer request, response, waiting;
    size_t waiting_taken;
    char accept_key[WEBSOCKET_ACCEPT_BYTES + 1];
    bool paused, closing;
};

static void client_free(Client *client) {
    buffer_free(&client->request);
    buffer_free(&client->response);
    buffer_free(&client->waiting);
    MEMORY_DELETE(client->memory, client);
}

static void finish(Client *client, const char *reason) {
    bool asked = client->closing;
    client->closing = true;
    client->handler->closed(client->context, asked ? NULL : reason);
    client_free(client);
}

static void on_message(WebSocket *socket, Bytes text) {
    Client *client = CONTAINER_OF(socket, Client, socket);
    client->handler->message(client->context, text);
}

static bool on_fill(WebSocket *socket, Buffer *out) {
    Client *client = CONTAINER_OF(socket, Client, socket);
    if (client->waiting.failed) {
        out->failed = true;
        return false;
    }
    Bytes waiting = buffer_bytes(&client->waiting);
    client->waiting_taken += frames_take(
        out, (Bytes){waiting.data + client->waiting_taken, waiting.length - client->waiting_taken});
    if (client->waiting_taken < waiting.length) return true;
    buffer_free(&client->waiting);
    client->waiting_taken = 0;
    return false;
}

static void on_ended(WebSocket *socket, const char *reason) {
    finish(CONTAINER_OF(socket, Client, socket), reason);
}

static const WebSocketHandler SOCKET_HANDLER = {.message = on_message, .fill = on_fill, .ended = on_ended};

static Status check_upgrade(const Client *client, HeadResult result, const HttpHead *head, Bytes body,
                            Error *err) {
    if (result != HEAD_WHOLE) return error_set(err, ENTAIL_IO, "the server did not answer in HTTP");
    if (head->status != SWITCHING_PROTOCOLS) {
        size_t printable = 0;
        while (printable < body.length && body.data[printable] >= ' ' && body.data[printable] <= '~')
            printable++;
        return error_set(err, ENTAIL_IO, "the server refused the connection with HTTP %d %s %.*s",
                         head->status, http_status_text(head->status), (int)printable, body.data);
    }
    if (!http_is_websocket_upgrade(head) ||
        !bytes_equal(http_header(head, "Sec-WebSocket-Accept"), bytes_of(client->accept_key)))
        return error_set(err, ENTAIL_IO, "the server's WebSocket handshake is wrong");
    return ENTAIL_OK;
}

static void on_response(void *owner, Bytes data) {
    Client *client = owner;
    size_t searched = client->response.length;
    buffer_append(&client->response, data.data, data.length);
    Bytes text = buffer_bytes(&client->response);
    HttpHead head = {0};
    HeadResult result = http_parse_response(text, searched, &head);
    if (result == HEAD_PARTIAL) return;

    Error err = {0};
    Bytes rest = {text.data + head.length, text.length - head.length};
    Status status = check_upgrade(client, result, &head, rest, &err);
    if (status == ENTAIL_OK) status = websocket_open(&client->socket, client->opening, true, &SOCKET_HANDLER);
    if (status != ENTAIL_OK) {
        stream_finish(client->opening);
        finish(client, error_message(&err, status));
        return;
    }
    client->opening = NULL;
    websocket_pause(&client->socket, client->paused);
    websocket_wake(&client->socket);
    if (client->closing)
        websocket_close(&client->socket, CLOSE_NORMAL);
    else if (client->handler->opened != NULL)
        client->handler->opened(client->context);
    websocket_receive(&client->socket, rest);
    buffer_free(&client->response);
}

static void on_connected(void *owner) {
    Client *client = owner;
    stream_send(client->opening, buffer_bytes(&client->request));
    buffer_free(&client->request);
}

static void on_lost(void *owner, const char *reason) { finish(owner, reason); }

static Status write_request(Client *client, const Url *url) {
    char key[WEBSOCKET_KEY_BYTES + 1];
    TRY_ALLOC(websocket_new_key(key) && websocket_accept_key(bytes_of(key), client->accept_key));
    Buffer *out = &client->request;
    Bytes path = url->path.length > 1 ? url->path : bytes_of("/ws");
    bool is_ipv6 = memchr(url->host.data, ':', url->host.length) != NULL;
    buffer_printf(out, "GET %.*s%s%.*s HTTP/1.1\r\nHost: %s%.*s%s", BYTES_ARG(path),
                  url->query.length > 0 ? "?" : "", BYTES_ARG(url->query), is_ipv6 ? "[" : "",
                  BYTES_ARG(url->host), is_ipv6 ? "]" : "");
    if (url->port != 0) buffer_printf(out, ":%u", url->port);
    buffer_printf(out,
                  "\r\nConnection: Upgrade\r\nUpgrade: websocket\r\nSec-WebSocket-Version: 13\r\n"
                  "Sec-WebSocket-Key: %s\r\n\r\n",
                  key);
    return buffer_status(out);
}

static Status start_tls(TlsContext *given, const char *host, Tls **out, Error *err) {
    TlsContext *context = given;
    if (given == NULL) TRY(tls_client_context(NULL, &context, err));
    *out = tls_new(context, host);
    if (given == NULL) tls_context_free(context);
    return *out == NULL ? ENTAIL_NO_MEMORY : ENTAIL_OK;
}

static Status dial(Client *client, Reactor *reactor, const ClientOptions *options, Error *err) {
    Url url;
    if (!url_parse(bytes_of(options->url), &url) || url.host.length == 0 ||
        url.host.length > HOST_BYTES_MAX || !(url.is_plain || url.is_secure))
        return error_set(err, ENTAIL_VALIDATION, "'%s' is not a URL like ws://127.0.0.1:8080/ws",
                         options->url);
    uint16_t usual_port = url.is_secure ? 443 : 80;
    char host[HOST_BYTES_MAX + 1] = {0};
    memcpy(host, url.host.data, url.host.length);

    struct sockaddr_storage to, from;
    TRY(address_resolve(host, url.port != 0 ? url.port : usual_port, &to, err));
    if (options->source_address != NULL) TRY(address_resolve(options->source_address, 0, &from, err));
    TRY(write_request(client, &url));
    Tls *tls = NULL;
    if (url.is_secure) TRY(start_tls(options->tls, host, &tls, err));
    return stream_connect(reactor, (struct sockaddr *)&to,
                          options->source_address != NULL ? (struct sockaddr *)&from : NULL, tls,
                          &client->opening, err);
}

static Client *client_new(Reactor *reactor, const ClientOptions *options) {
    Client *client = MEMORY_NEW(reactor->memory, Client);
    if (client == NULL) return NULL;
    client->memory = reactor->memory;
    client->handler = options->handler;
    client->context = options->context;
    client->request = client->response = client->waiting = buffer_make(reactor->memory);
    return client;
}

Status client_adopt(Reactor *reactor, int descriptor, const ClientOptions *options, Client **out) {
    Stream *stream = stream_adopt(reactor, descriptor);
    TRY_ALLOC(stream);
    Client *client = client_new(reactor, options);
    if (client != NULL && websocket_open(&client->socket, stream, true, &SOCKET_HANDLER) == ENTAIL_OK) {
        *out = client;
        return ENTAIL_OK;
    }
    if (client != NULL) client_free(client);
    stream_finish(stream);
    return ENTAIL_NO_MEMORY;
}

Status client_connect(Reactor *reactor, const ClientOptions *options, Client **out, Error *err) {
    static const StreamHandler handler = {on_response, on_connected, on_lost};
    Client *client = client_new(reactor, options);
    TRY_ALLOC(client);
    Status status = dial(client, reactor, options, err);
    if (status != ENTAIL_OK) {
        client_free(client);
        return status;
    }
    stream_set_owner(client->opening, &handler, client);
    *out = client;
    return ENTAIL_OK;
}

void client_send(Client *client, Bytes text) {
    if (client->closing) return;
    frame_masked(&client->waiting, text);
    if (client->opening == NULL) websocket_wake(&client->socket);
}

bool client_is_sending(const Client *client) {
    return client->opening != NULL || client->waiting.length > 0 || client->socket.unsent.length > 0 ||
           client->socket.blocked;
}

void client_pause(Client *client, bool paused) {
    client->paused = paused;
    if (client->opening == NULL) websocket_pause(&client->socket, paused);
}

void client_close(Client *client) {
    if (client->closing) return;
    client->closing = true;
    if (client->opening == NULL)
        websocket_close(&client->socket, CLOSE_NORMAL);
    else if (client->waiting.length == 0)
        stream_fail(client->opening, "closed");
}
