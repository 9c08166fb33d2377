/* Small steps for reading text: taking bytes off its front, trimming it, and reading counts and keywords. */
#pragma once

#include <stdint.h>
#include <strings.h>

#include "base/bytes.h"

static inline Bytes take_bytes(Bytes *text, size_t count) {
    Bytes taken = {text->data, count};
    if (count > 0) *text = (Bytes){text->data + count, text->length - count};
    return taken;
}

/* Takes the first byte if it is among `choices`, and returns it. Otherwise returns 0. */
static inline char take_one_of(Bytes *text, const char *choices) {
    for (; text->length > 0 && *choices != '\0'; choices++)
        if (*choices == text->data[0]) return take_bytes(text, 1).data[0];
    return '\0';
}

static inline size_t leading_digits(Bytes text) {
    size_t count = 0;
    while (count < text.length && text.data[count] >= '0' && text.data[count] <= '9') count++;
    return count;
}

static inline Bytes take_digits(Bytes *text) { return take_bytes(text, leading_digits(*text)); }

/* Takes the text up to the first separator or the end, and then the separator. */
static inline Bytes take_until(Bytes *text, char separator) {
    const char *found = text->length > 0 ? memchr(text->data, separator, text->length) : NULL;
    Bytes taken = take_bytes(text, found != NULL ? (size_t)(found - text->data) : text->length);
    take_bytes(text, found != NULL);
    return taken;
}

/* The text without any of `spaces` at its start or its end. */
static inline Bytes trim_bytes(Bytes text, const char *spaces) {
    while (take_one_of(&text, spaces)) continue;
    while (text.length > 0 && take_one_of(&(Bytes){text.data + text.length - 1, 1}, spaces)) text.length--;
    return text;
}

/* False unless the text is all digits, and the number is at most `most`, which is at most INT64_MAX. */
static inline bool parse_count(Bytes text, uint64_t most, uint64_t *out) {
    size_t at = 0, digits = leading_digits(text);
    for (*out = 0; at < digits && *out <= most / 10; at++) *out = *out * 10 + (uint64_t)(text.data[at] - '0');
    return at > 0 && at == text.length && *out <= most;
}

/* The position of the word in a list that ends with NULL, ignoring ASCII case; or -1. */
static inline int find_word(Bytes word, const char *const *words) {
    for (int i = 0; word.length > 0 && words[i] != NULL; i++) {
        if ((word.data[0] | 0x20) != (words[i][0] | 0x20)) continue; /* Imports ask this of most cells. */
        if (strlen(words[i]) == word.length && strncasecmp(word.data, words[i], word.length) == 0) return i;
    }
    return -1;
}

/* Of UTF-8 text. */
static inline size_t count_characters(Bytes text) {
    size_t count = 0;
    for (size_t i = 0; i < text.length; i++) count += ((unsigned char)text.data[i] & 0xC0) != 0x80;
    return count;
}
