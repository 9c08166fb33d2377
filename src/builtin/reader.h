/* Taking small things off the front of a text. Not for use outside src/builtin. */
#pragma once

#include "lang/text.h"

static inline Bytes take_bytes(Bytes *text, size_t count) {
    Bytes taken = {text->data, count};
    if (count > 0) *text = (Bytes){text->data + count, text->length - count};
    return taken;
}

/* Takes the first byte if it is among `choices`, and gives it; or else gives 0. */
static inline char take_one_of(Bytes *text, const char *choices) {
    if (text->length == 0 || text->data[0] == '\0' || strchr(choices, text->data[0]) == NULL) return '\0';
    return take_bytes(text, 1).data[0];
}

static inline size_t leading_digits(Bytes text) {
    size_t count = 0;
    while (count < text.length && is_digit(text.data[count])) count++;
    return count;
}

static inline Bytes take_digits(Bytes *text) { return take_bytes(text, leading_digits(*text)); }
