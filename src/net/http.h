/* The head of an HTTP/1.1 message, URLs, and the WebSocket handshake. It does no I/O.
 *
 * Threads     Any. */
#pragma once

#include "base/buffer.h"

enum { HTTP_HEAD_BYTES_MAX = 32 * 1024, HTTP_HEADERS_MAX = 100 };

typedef struct {
    Bytes name, value;
} HttpHeader;

/* Borrows from the text that it was parsed from. */
typedef struct {
    const char *method; /* Of a request, as are the next two. */
    Bytes path, query;
    int status; /* Of a response. */
    HttpHeader headers[HTTP_HEADERS_MAX];
    size_t header_count;
    size_t length; /* With the empty line at its end. */
} HttpHead;

typedef enum { HEAD_WHOLE, HEAD_PARTIAL, HEAD_MALFORMED, HEAD_TOO_LARGE } HeadResult;

/* `text` is all that has arrived. Its first `searched` bytes gave HEAD_PARTIAL before. */
HeadResult http_parse_request(Bytes text, size_t searched, HttpHead *out);
HeadResult http_parse_response(Bytes text, size_t searched, HttpHead *out);

/* The first header of that name, in any case. Its `data` is NULL if there is none. */
Bytes http_header(const HttpHead *head, const char *name);
bool http_equals_ignoring_case(Bytes text, const char *expected);
/* Removes the next item from `*rest`, up to `separator`, and trims its spaces. Returns false at the end. */
bool http_next_item(Bytes *rest, char separator, Bytes *item);
const char *http_status_text(int status);

typedef struct {
    Bytes scheme, host, path, query; /* An IPv6 host has no brackets. */
    uint16_t port;                   /* 0 if not given. */
    bool is_plain, is_secure;        /* The scheme is ws or http; it is wss or https. */
} Url;

MUST_USE bool url_parse(Bytes text, Url *out);
/* Finds a parameter of a query string, still percent-encoded. */
bool url_parameter(Bytes query, const char *name, Bytes *value);
/* Appends the decoded text. False if an escape is malformed or stands for a zero. */
MUST_USE bool url_decode(Buffer *out, Bytes encoded);

enum { WEBSOCKET_KEY_BYTES = 24, WEBSOCKET_ACCEPT_BYTES = 28 };

/* Whether the head has the two headers that ask for, or grant, the upgrade. */
bool http_is_websocket_upgrade(const HttpHead *head);
/* Each `out` ends in a zero. */
MUST_USE bool websocket_new_key(char out[WEBSOCKET_KEY_BYTES + 1]);
/* Returns false if the key is malformed. */
MUST_USE bool websocket_accept_key(Bytes key, char out[WEBSOCKET_ACCEPT_BYTES + 1]);
