#include "lang/text.h"

#include <utf8proc.h>

enum { EXCERPT_BYTES = 64 };

const char *line_end(const char *at, const char *end) {
    while (at < end && !is_line_break(*at)) at++;
    return at;
}

const char *comment_end(const char *at, const char *end) {
    if (at[1] == '/') return line_end(at, end);
    size_t depth = 0;
    while (end - at > 1) {
        if (at[0] == '/' && at[1] == '*') {
            depth++;
            at += 2;
        } else if (at[0] == '*' && at[1] == '/') {
            at += 2;
            if (--depth == 0) return at;
        } else {
            at++;
        }
    }
    return NULL;
}

bool skip_string(const char **at, const char *end) {
    for (bool escaped = false; end - *at > 1 && (*at)[1] != '\n';) {
        char byte = *++*at;
        if (byte == '"' && !escaped) return true;
        escaped = byte == '\\' && !escaped;
    }
    return false;
}

const char *find_invalid_utf8(Bytes text) {
    size_t i = 0;
    while (i < text.length) {
        uint64_t eight = UINT64_MAX;
        if (text.length - i >= sizeof eight) memcpy(&eight, text.data + i, sizeof eight);
        if ((eight & UINT64_C(0x8080808080808080)) == 0) {
            i += sizeof eight;
        } else if ((unsigned char)text.data[i] < 0x80) {
            i++;
        } else {
            int32_t character;
            utf8proc_ssize_t size = utf8proc_iterate((const uint8_t *)text.data + i,
                                                     (utf8proc_ssize_t)(text.length - i), &character);
            if (size < 0) return text.data + i;
            i += (size_t)size;
        }
    }
    return NULL;
}

bool is_label(Bytes name) {
    for (const char *at = name.data; at < text_end(name); at++)
        if (!is_word_byte(*at) && *at != '.' && *at != ':' && *at != '-') return false;
    return true;
}

bool starts_secret_command(Bytes text) {
    if (text.length == 0 || text.data[0] != '.') return false;
    Bytes word = text_between(text.data + 1, word_end(text.data + 1, text_end(text)));
    return word_matches(word, "user") || word_matches(word, "apikey") || word_matches(word, "source") ||
           word_matches(word, "issuer");
}

void text_cursor_advance(TextCursor *cursor, const char *target) {
    Place place = cursor->place;
    for (const char *at = cursor->at; at < target; at++) {
        if (!is_line_break(*at))
            place.column += !is_continuation_byte(*at);
        else if (*at == '\n' || at + 1 == target || at[1] != '\n')
            place = (Place){place.line + 1, 1};
    }
    *cursor = (TextCursor){target, place};
}

Bytes excerpt(Bytes text) {
    if (text.length <= EXCERPT_BYTES) return text;
    text.length = EXCERPT_BYTES;
    while (text.length > 0 && is_continuation_byte(text.data[text.length])) text.length--;
    return text;
}
