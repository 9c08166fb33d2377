/* The head of an HTTP request, and all that an upgrade reads from it. */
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

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    static HttpHead head;
    Bytes text = {(const char *)data, size};
    HeadResult whole = http_parse_request(text, 0, &head);
    if (whole == HEAD_WHOLE) read_upgrade(&head);
    /* Arriving in two pieces changes nothing. */
    if (http_parse_request((Bytes){text.data, size / 2}, 0, &head) == HEAD_PARTIAL) {
        HeadResult pieced = http_parse_request(text, size / 2, &head);
        ASSERT(pieced == whole);
    }
    return 0;
}
