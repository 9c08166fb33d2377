/* The only file that knows http-parser. */
#include "net/http.h"

#include <ctype.h>
#include <http_parser.h>
#include <openssl/evp.h>
#include <openssl/rand.h>
#include <openssl/sha.h>
#include <stdlib.h>

#include "base/scan.h"

typedef struct {
    HttpHead *head;
    Bytes target;
    bool complete;
} Reading;

/* The head is parsed in one piece, so each callback has a whole item. */
static int on_target(http_parser *parser, const char *data, size_t length) {
    ((Reading *)parser->data)->target = (Bytes){data, length};
    return 0;
}

static int on_name(http_parser *parser, const char *data, size_t length) {
    HttpHead *head = ((Reading *)parser->data)->head;
    if (head->header_count == HTTP_HEADERS_MAX) return -1;
    head->headers[head->header_count++] = (HttpHeader){{data, length}, {"", 0}};
    return 0;
}

static int on_value(http_parser *parser, const char *data, size_t length) {
    HttpHead *head = ((Reading *)parser->data)->head;
    HttpHeader *header = &head->headers[head->header_count - 1];
    if (header->value.length > 0) return -1; /* A folded line, which RFC 9112 lets a server refuse. */
    header->value = trim_bytes((Bytes){data, length}, " \t");
    return 0;
}

static int on_head(http_parser *parser) {
    ((Reading *)parser->data)->complete = true;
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

static HeadResult parse_head(enum http_parser_type type, Bytes text, size_t searched, HttpHead *out) {
    static const http_parser_settings settings = {.on_url = on_target,
                                                  .on_header_field = on_name,
                                                  .on_header_value = on_value,
                                                  .on_headers_complete = on_head};
    /* Such as TLS on a plain port, which would never send an empty line. */
    if (text.length > 0 && !isupper((unsigned char)text.data[0])) return HEAD_MALFORMED;
    size_t length = head_length(text, searched);
    if ((length == 0 ? text.length : length) > HTTP_HEAD_BYTES_MAX) return HEAD_TOO_LARGE;
    if (length == 0) return HEAD_PARTIAL;

    *out = (HttpHead){.length = length};
    Reading reading = {.head = out};
    http_parser parser;
    http_parser_init(&parser, type);
    parser.data = &reading;
    http_parser_execute(&parser, &settings, text.data, length);
    if (!reading.complete) return out->header_count == HTTP_HEADERS_MAX ? HEAD_TOO_LARGE : HEAD_MALFORMED;
    if (type == HTTP_RESPONSE) {
        out->status = parser.status_code;
        return HEAD_WHOLE;
    }
    Url url;
    if (!url_parse(reading.target, &url)) return HEAD_MALFORMED;
    out->method = http_method_str((enum http_method)parser.method);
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

const char *http_status_text(int status) { return http_status_str((enum http_status)status); }

static Bytes url_part(Bytes text, const struct http_parser_url *parts, enum http_parser_url_fields field) {
    if ((parts->field_set & (1U << field)) == 0) return (Bytes){"", 0};
    return (Bytes){text.data + parts->field_data[field].off, parts->field_data[field].len};
}

bool url_parse(Bytes text, Url *out) {
    struct http_parser_url parts;
    http_parser_url_init(&parts);
    if (text.length > HTTP_HEAD_BYTES_MAX || http_parser_parse_url(text.data, text.length, 0, &parts) != 0)
        return false;
    *out = (Url){url_part(text, &parts, UF_SCHEMA), url_part(text, &parts, UF_HOST),
                 url_part(text, &parts, UF_PATH), url_part(text, &parts, UF_QUERY), .port = parts.port};
    out->is_plain = find_word(out->scheme, (const char *const[]){"ws", "http", NULL}) >= 0;
    out->is_secure = find_word(out->scheme, (const char *const[]){"wss", "https", NULL}) >= 0;
    return true;
}

bool url_parameter(Bytes query, const char *name, Bytes *value) {
    for (Bytes pair, key; http_next_item(&query, '&', &pair);) {
        if (!http_next_item(&pair, '=', &key) || !bytes_equal(key, bytes_of(name))) continue;
        *value = pair.data == NULL ? (Bytes){"", 0} : pair;
        return true;
    }
    return false;
}

bool url_decode(Buffer *out, Bytes encoded) {
    for (size_t i = 0; i < encoded.length; i++) {
        char byte = encoded.data[i];
        if (byte == '%') {
            if (encoded.length - i < 3) return false;
            char hex[] = {encoded.data[i + 1], encoded.data[i + 2], '\0'};
            byte = (char)strtoul(hex, NULL, 16);
            if (!isxdigit((unsigned char)hex[0]) || !isxdigit((unsigned char)hex[1]) || byte == 0)
                return false;
            i += 2;
        }
        buffer_byte(out, byte);
    }
    return true;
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
