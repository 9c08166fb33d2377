#include "lang/number.h"

#include <stdio.h>
#include <stdlib.h>

#include "lang/text.h"

enum {
    DECISIVE_DIGITS = 768, /* Past these, all that can matter to a double is whether any digit is not zero. */
    EXACT_DIGITS = 15,
    EXACT_POWER = 22,
};

static int64_t read_exponent(const char *at, const char *end) {
    bool negative = *at == '-';
    int64_t exponent = 0;
    for (; at < end; at++)
        if (is_digit(*at) && exponent < INT64_MAX / 100) exponent = exponent * 10 + (*at - '0');
    return negative ? -exponent : exponent;
}

/* strtod gets the digits with no point among them, so that the locale has no say. */
double read_float(Bytes text) {
    char digits[DECISIVE_DIGITS + 32];
    size_t count = 0;
    int64_t exponent = 0;
    bool in_fraction = false;
    const char *at = text.data;
    for (; at < text_end(text) && *at != 'e' && *at != 'E'; at++) {
        if (*at == '.') {
            in_fraction = true;
            continue;
        }
        exponent -= in_fraction;
        if (count > DECISIVE_DIGITS) {
            exponent++;
            if (*at != '0') digits[DECISIVE_DIGITS] = '1';
        } else if (count > 0 || *at != '0') {
            digits[count++] = *at;
        }
    }
    if (count == 0) return 0;
    if (at < text_end(text)) exponent += read_exponent(at + 1, text_end(text));

    if (count <= EXACT_DIGITS && exponent >= -EXACT_POWER && exponent <= EXACT_POWER) {
        /* Both are exact, so the one operation rounds correctly. */
        double whole = 0;
        double scale = 1;
        for (size_t i = 0; i < count; i++) whole = whole * 10 + (digits[i] - '0');
        for (int64_t i = llabs(exponent); i > 0; i--) scale *= 10;
        return exponent < 0 ? whole / scale : whole * scale;
    }
    (void)snprintf(digits + count, sizeof digits - count, "e%lld", (long long)exponent);
    return strtod(digits, NULL);
}

bool read_int(Bytes text, bool negative, int64_t *out) {
    int64_t value = 0;
    for (size_t i = 0; i < text.length; i++) {
        int digit = text.data[i] - '0';
        if (__builtin_mul_overflow(value, 10, &value) ||
            __builtin_add_overflow(value, negative ? -digit : digit, &value))
            return false;
    }
    *out = value;
    return true;
}

static const struct {
    const char *name;
    int64_t ms;
} UNITS[] = {{"d", 86400000}, {"h", 3600000}, {"m", 60000}, {"s", 1000}, {"ms", 1}};

bool read_duration(Bytes text, uint64_t *out_ms) {
    size_t digits = 0;
    int64_t count = 0;
    while (digits < text.length && is_digit(text.data[digits])) digits++;
    if (digits == 0 || !read_int((Bytes){text.data, digits}, false, &count)) return false;
    for (size_t i = 0; i < COUNT_OF(UNITS); i++) {
        if (!bytes_equal(text_between(text.data + digits, text_end(text)), bytes_of(UNITS[i].name))) continue;
        *out_ms = (uint64_t)count * (uint64_t)UNITS[i].ms;
        return count <= DURATION_DAYS_MAX * UNITS[0].ms / UNITS[i].ms;
    }
    return false;
}

void print_duration(Buffer *out, uint64_t ms) {
    size_t unit = 0;
    while ((int64_t)ms % UNITS[unit].ms != 0) unit++;
    buffer_decimal(out, (int64_t)ms / UNITS[unit].ms);
    buffer_text(out, UNITS[unit].name);
}
