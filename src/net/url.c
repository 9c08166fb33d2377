#include "net/url.h"

#include <ctype.h>
#include <stdlib.h>

#include "base/scan.h"

static bool has_only(Bytes text, const char *punctuation) {
    for (size_t i = 0; i < text.length; i++)
        if (!isalnum((unsigned char)text.data[i]) && strchr(punctuation, text.data[i]) == NULL) return false;
    return text.length > 0;
}

/* authority = [ user "@" ] ( host | "[" address "]" ) [ ":" port ] */
static bool parse_authority(Bytes text, Url *out) {
    const char *at_sign = text.length > 0 ? memrchr(text.data, '@', text.length) : NULL;
    if (at_sign != NULL) take_bytes(&text, (size_t)(at_sign + 1 - text.data));
    bool is_ipv6 = take_one_of(&text, "[");
    const char *end = text.length > 0 ? memchr(text.data, is_ipv6 ? ']' : ':', text.length) : NULL;
    out->host = take_bytes(&text, end != NULL ? (size_t)(end - text.data) : text.length);
    if ((is_ipv6 && !take_one_of(&text, "]")) || !has_only(out->host, is_ipv6 ? ":.%-_~" : ".-_"))
        return false;
    uint64_t port = 0;
    if (text.length > 0 && !(take_one_of(&text, ":") && parse_count(text, UINT16_MAX, &port))) return false;
    out->port = (uint16_t)port;
    return true;
}

bool url_parse(Bytes text, Url *out) {
    static const Bytes NONE = {"", 0};
    *out = (Url){NONE, NONE, NONE, .query = NONE};
    for (size_t i = 0; i < text.length; i++)
        if ((unsigned char)text.data[i] <= ' ' || text.data[i] == '\x7F') return false;
    if (text.length == 0) return false;
    out->query = take_until(&text, '#');
    out->path = take_until(&out->query, '?');
    if (bytes_start_with(out->path, "/")) return true;

    out->scheme = take_until(&out->path, ':');
    if (!has_only(out->scheme, "+-.") || !bytes_start_with(out->path, "//")) return false;
    take_bytes(&out->path, 2);
    out->is_plain = find_word(out->scheme, (const char *const[]){"ws", "http", NULL}) >= 0;
    out->is_secure = find_word(out->scheme, (const char *const[]){"wss", "https", NULL}) >= 0;
    Bytes rest = out->path;
    return parse_authority(take_bytes(&out->path, take_until(&rest, '/').length), out);
}

bool url_parameter(Bytes query, const char *name, Bytes *value) {
    while (query.length > 0) {
        *value = take_until(&query, '&');
        if (bytes_equal(take_until(value, '='), bytes_of(name))) return true;
    }
    return false;
}

bool url_decode(Buffer *out, Bytes encoded) {
    for (size_t i = 0; i < encoded.length; i++) {
        char byte = encoded.data[i];
        if (byte == '+') {
            byte = ' ';
        } else if (byte == '%') {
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
