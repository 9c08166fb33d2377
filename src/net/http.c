/* The only file that knows llhttp. */
#include "net/http.h"

#include <ctype.h>
#include <llhttp.h>
#include <openssl/evp.h>
#include <openssl/rand.h>
#include <openssl/sha.h>

#include "base/scan.h"

typedef struct {
    HttpHead *head;
    Bytes target;
    bool complete;
} Reading;

/* The head is parsed in one piece, so each callback has a whole item. */
static int on_target(llhttp_t *parser, const char *data, size_t length) {
    ((Reading *)parser->data)->target = (Bytes){data, length};
    return 0;
}

static int on_name(llhttp_t *parser, const char *data, size_t length) {
    HttpHead *head = ((Reading *)parser->data)->head;
    if (head->header_count == HTTP_HEADERS_MAX) return -1;
    head->headers[head->header_count++] = (HttpHeader){{data, length}, {"", 0}};
    return 0;
}

static int on_value(llhttp_t *parser, const char *data, size_t length) {
    HttpHead *head = ((Reading *)parser->data)->head;
    HttpHeader *header = &head->headers[head->header_count - 1];
    if (header->value.length > 0) return -1; /* A folded line, which RFC 9112 lets a server refuse. */
    header->value = trim_bytes((Bytes){data, length}, " \t");
    return 0;
}

/* llhttp and head_length must agree on where the head ends, or two readers could see different requests. */
static int on_message(llhttp_t *parser) { return ((Reading *)parser->data)->complete ? -1 : 0; }

static int on_early_body(llhttp_t *parser, const char *data, size_t length) {
    (void)parser, (void)data, (void)length;
    return -1;
}

static int on_head(llhttp_t *parser) {
    Reading *reading = parser->data;
    reading->complete = true;
    reading->head->content_length = parser->content_length;
    reading->head->is_chunked = (parser->flags & F_CHUNKED) != 0;
    reading->head->keeps_alive = llhttp_should_keep_alive(parser) != 0;
    reading->head->is_before_1_1 = parser->http_major * 10 + parser->http_minor < 11;
    return 0;
}

/* Where the first empty line ends, or 0. */
static size_t head_length(Bytes text, size_t searched) {
    for (size_t i = searched < 2 ? 2 : searched; i < text.length; i++) {
        if (text.data[i] != '\n') continue;
        if (text.data[i - 1] == '\n' || (text.data[i - 1] == '\r' && text.data[i - 2] == '\n')) return i + 1;
    }
    return 0;
}

static HeadResult parse_head(llhttp_type_t type, Bytes text, size_t searched, HttpHead *out) {
    static const llhttp_settings_t settings = {.on_message_begin = on_message,
                                               .on_url = on_target,
                                               .on_header_field = on_name,
                                               .on_header_value = on_value,
                                               .on_headers_complete = on_head,
                                               .on_body = on_early_body};
    /* Such as TLS on a plain port, which would never send an empty line. */
    if (text.length > 0 && !isupper((unsigned char)text.data[0])) return HEAD_MALFORMED;
    size_t length = head_length(text, searched);
    if ((length == 0 ? text.length : length) > HTTP_HEAD_BYTES_MAX) return HEAD_TOO_LARGE;
    if (length == 0) return HEAD_PARTIAL;

    *out = (HttpHead){.length = length};
    Reading reading = {.head = out};
    llhttp_t parser;
    llhttp_init(&parser, type, &settings);
    parser.data = &reading;
    llhttp_errno_t result = llhttp_execute(&parser, text.data, length);
    if (!reading.complete) return out->header_count == HTTP_HEADERS_MAX ? HEAD_TOO_LARGE : HEAD_MALFORMED;
    if (result != HPE_OK && result != HPE_PAUSED_UPGRADE) return HEAD_MALFORMED;
    if (type == HTTP_RESPONSE) {
        out->status = parser.status_code;
        return HEAD_WHOLE;
    }
    Url url;
    if (!url_parse(reading.target, &url)) return HEAD_MALFORMED;
    if (out->is_chunked && !http_equals_ignoring_case(http_header(out, "Transfer-Encoding"), "chunked"))
        return HEAD_MALFORMED;
    out->method = llhttp_method_name((llhttp_method_t)parser.method);
    out->path = url.path;
    out->query = url.query;
    return HEAD_WHOLE;
}

HeadResult http_parse_request(Bytes text, size_t searched, HttpHead *out) {
    return parse_head(HTTP_REQUEST, text, searched, out);
}

HeadResult http_parse_response(Bytes text, size_t searched, HttpHead *out) {
    return parse_head(HTTP_RESPONSE, text, searched, out);
}

bool http_equals_ignoring_case(Bytes text, const char *expected) {
    return text.length == strlen(expected) &&
           (text.length == 0 || strncasecmp(text.data, expected, text.length) == 0);
}

Bytes http_header(const HttpHead *head, const char *name) {
    for (size_t i = 0; i < head->header_count; i++)
        if (http_equals_ignoring_case(head->headers[i].name, name)) return head->headers[i].value;
    return (Bytes){NULL, 0};
}

bool http_next_item(Bytes *rest, char separator, Bytes *item) {
    if (rest->data == NULL) return false;
    size_t length = rest->length;
    Bytes taken = take_until(rest, separator);
    if (taken.length == length) *rest = (Bytes){NULL, 0};
    *item = trim_bytes(taken, " \t");
    return true;
}

const char *http_status_text(int status) {
    switch (status) {
    case 101: return "Switching Protocols";
    case 200: return "OK";
    case 302: return "Found";
    case 304: return "Not Modified";
    case 400: return "Bad Request";
    case 401: return "Unauthorized";
    case 403: return "Forbidden";
    case 404: return "Not Found";
    case 405: return "Method Not Allowed";
    case 408: return "Request Timeout";
    case 409: return "Conflict";
    case 412: return "Precondition Failed";
    case 413: return "Content Too Large";
    case 415: return "Unsupported Media Type";
    case 422: return "Unprocessable Content";
    case 426: return "Upgrade Required";
    case 429: return "Too Many Requests";
    case 431: return "Request Header Fields Too Large";
    case 500: return "Internal Server Error";
    case 502: return "Bad Gateway";
    case 503: return "Service Unavailable";
    case 504: return "Gateway Timeout";
    case 507: return "Insufficient Storage";
    default: return "";
    }
}

static int on_chunk_bytes(llhttp_t *parser, const char *data, size_t length) {
    buffer_append(&((HttpBody *)parser->data)->text, data, length);
    return 0;
}

static int on_last_chunk(llhttp_t *parser) {
    ((HttpBody *)parser->data)->is_whole = true;
    return HPE_PAUSED;
}

/* The head's own parser is gone by now, so a new one is brought to the start of a body in chunks. */
Status http_body_begin(HttpBody *body, const HttpHead *head, Memory *memory) {
    static const llhttp_settings_t settings = {.on_body = on_chunk_bytes,
                                               .on_message_complete = on_last_chunk};
    static const char start[] = "POST / HTTP/1.1\r\nTransfer-Encoding: chunked\r\n\r\n";
    *body = (HttpBody){buffer_make(memory), head->content_length,
                       .is_whole = !head->is_chunked && head->content_length == 0};
    if (!head->is_chunked) return ENTAIL_OK;
    TRY_ALLOC(body->chunks = MEMORY_NEW(memory, llhttp_t));
    llhttp_init(body->chunks, HTTP_REQUEST, &settings);
    llhttp_errno_t result = llhttp_execute(body->chunks, start, strlen(start));
    ASSERT(result == HPE_OK);
    return ENTAIL_OK;
}

BodyResult http_body_read(HttpBody *body, Bytes *input) {
    if (!body->is_whole && body->chunks == NULL) {
        Bytes taken = take_bytes(input, input->length < body->left ? input->length : body->left);
        buffer_append(&body->text, taken.data, taken.length);
        body->left -= taken.length;
        body->is_whole = body->left == 0;
    } else if (!body->is_whole && input->length > 0) {
        body->chunks->data = body;
        llhttp_errno_t result = llhttp_execute(body->chunks, input->data, input->length);
        if (result != HPE_OK && result != HPE_PAUSED) return BODY_MALFORMED;
        take_bytes(input, result == HPE_OK ? input->length
                                           : (size_t)(llhttp_get_error_pos(body->chunks) - input->data));
    }
    if (body->text.failed) return BODY_NO_MEMORY;
    return body->is_whole ? BODY_WHOLE : BODY_PARTIAL;
}

void http_body_free(HttpBody *body) {
    buffer_free(&body->text);
    if (body->chunks != NULL) MEMORY_DELETE(body->text.memory, body->chunks);
    body->chunks = NULL;
}

static bool header_lists(const HttpHead *head, const char *name, const char *token) {
    for (size_t i = 0; i < head->header_count; i++) {
        if (!http_equals_ignoring_case(head->headers[i].name, name)) continue;
        for (Bytes rest = head->headers[i].value, item; http_next_item(&rest, ',', &item);)
            if (http_equals_ignoring_case(item, token)) return true;
    }
    return false;
}

bool http_is_websocket_upgrade(const HttpHead *head) {
    return header_lists(head, "Connection", "upgrade") && header_lists(head, "Upgrade", "websocket");
}

bool websocket_new_key(char out[WEBSOCKET_KEY_BYTES + 1]) {
    unsigned char nonce[16];
    if (RAND_bytes(nonce, sizeof nonce) != 1) return false;
    EVP_EncodeBlock((unsigned char *)out, nonce, sizeof nonce);
    return true;
}

bool websocket_accept_key(Bytes key, char out[WEBSOCKET_ACCEPT_BYTES + 1]) {
    static const char suffix[] = "258EAFA5-E914-47DA-95CA-C5AB0DC85B11"; /* RFC 6455, section 1.3. */
    unsigned char text[WEBSOCKET_KEY_BYTES + sizeof suffix], digest[SHA_DIGEST_LENGTH];
    if (key.length != WEBSOCKET_KEY_BYTES) return false;
    memcpy(text, key.data, key.length);
    memcpy(text + key.length, suffix, sizeof suffix);
    if (SHA1(text, sizeof text - 1, digest) == NULL) return false;
    EVP_EncodeBlock((unsigned char *)out, digest, sizeof digest);
    return true;
}
