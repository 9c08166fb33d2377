/* The requests of an HTTP connection: their heads, their bodies, and all that an upgrade reads from them. */
#include <sys/param.h>

#include "net/http.h"
#include "target.h"

static void read_upgrade(const HttpHead *head) {
    Memory memory;
    memory_init(&memory, env_posix(), 0);
    Buffer decoded = buffer_make(&memory);
    Bytes value;
    Url origin;
    char accept[WEBSOCKET_ACCEPT_BYTES + 1];
    if (url_parameter(head->query, "kg", &value) && url_decode(&decoded, value))
        ASSERT(memchr(buffer_bytes(&decoded).data, 0, decoded.length) == NULL);
    if (url_parse(http_header(head, "Origin"), &origin)) ASSERT(origin.host.length <= head->length);
    if (http_is_websocket_upgrade(head) &&
        websocket_accept_key(http_header(head, "Sec-WebSocket-Key"), accept))
        ASSERT(strlen(accept) == WEBSOCKET_ACCEPT_BYTES);
    for (Bytes rest = http_header(head, "X-Forwarded-For"); http_next_item(&rest, ',', &value);)
        ASSERT(value.length <= head->length);
    buffer_free(&decoded);
}

/* Reads the body that starts at `*at`, as it arrives `piece` bytes at a time. Returns whether it is whole. */
static bool read_body(Bytes text, size_t *at, size_t piece, const HttpHead *head, Buffer *seen) {
    HttpBody body;
    ASSERT(http_body_begin(&body, head, seen->memory) == ENTAIL_OK);
    BodyResult result;
    do {
        Bytes input = {text.data + *at, MIN(piece, text.length - *at)};
        size_t offered = input.length;
        result = http_body_read(&body, &input);
        ASSERT(result != BODY_PARTIAL || input.length == 0);
        *at += offered - input.length;
    } while (result == BODY_PARTIAL && *at < text.length);
    buffer_printf(seen, "body %d\n", (int)result);
    if (result == BODY_WHOLE) {
        ASSERT(head->is_chunked || body.text.length == head->content_length);
        buffer_append(seen, buffer_bytes(&body.text).data, body.text.length);
    }
    http_body_free(&body);
    return result == BODY_WHOLE;
}

/* Writes to `seen` where each request starts and what it holds. */
static void read_connection(Bytes text, size_t piece, Buffer *seen) {
    static HttpHead head;
    for (size_t at = 0; at < text.length;) {
        HeadResult result = HEAD_PARTIAL;
        for (size_t arrived = 0; result == HEAD_PARTIAL && arrived < text.length - at;) {
            size_t searched = arrived;
            arrived += MIN(piece, text.length - at - arrived);
            result = http_parse_request((Bytes){text.data + at, arrived}, searched, &head);
        }
        buffer_printf(seen, "head %d at %zu\n", (int)result, at);
        if (result != HEAD_WHOLE) return;
        read_upgrade(&head);
        at += head.length;
        if (!read_body(text, &at, piece, &head, seen) || !head.keeps_alive) return;
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    Memory memory;
    memory_init(&memory, env_posix(), 0);
    Buffer whole = buffer_make(&memory), pieced = buffer_make(&memory);
    Bytes text = {(const char *)data, size};
    /* Arriving in pieces changes nothing. */
    read_connection(text, size, &whole);
    read_connection(text, size % 13 + 1, &pieced);
    ASSERT(bytes_equal(buffer_bytes(&whole), buffer_bytes(&pieced)));
    buffer_free(&whole);
    buffer_free(&pieced);
    return 0;
}
