#include "lang/number.h"

#include "lang/text.h"
#include "value/float_text.h"

double read_float(Bytes text) { return float_parse(text.data, text.length); }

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
