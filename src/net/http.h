/* The head and the body of an HTTP/1.1 message, and the WebSocket handshake. It does no I/O.
 *
 * Threads     Any. */
#pragma once

#include "net/url.h"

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
    uint64_t content_length;
    bool is_chunked, keeps_alive, is_before_1_1;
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

/* Reads the body that follows a request's head. */
typedef struct {
    Buffer text;
    uint64_t left;                     /* Of its Content-Length. */
    struct llhttp__internal_s *chunks; /* The parser, if it comes in chunks. */
    bool is_whole;
} HttpBody;

typedef enum { BODY_WHOLE, BODY_PARTIAL, BODY_MALFORMED, BODY_NO_MEMORY } BodyResult;

/* Free the body in either case. */
MUST_USE Status http_body_begin(HttpBody *body, const HttpHead *head, Memory *memory);
/* Takes bytes from the front of `*input`, and leaves what follows the body. */
BodyResult http_body_read(HttpBody *body, Bytes *input);
void http_body_free(HttpBody *body);

enum { WEBSOCKET_KEY_BYTES = 24, WEBSOCKET_ACCEPT_BYTES = 28 };

/* Whether the head has the two headers that ask for, or grant, the upgrade. */
bool http_is_websocket_upgrade(const HttpHead *head);
/* Each `out` ends in a zero. */
MUST_USE bool websocket_new_key(char out[WEBSOCKET_KEY_BYTES + 1]);
/* Returns false if the key is malformed. */
MUST_USE bool websocket_accept_key(Bytes key, char out[WEBSOCKET_ACCEPT_BYTES + 1]);
