#include "source/lsn.h"

#include <stdlib.h>

#include "base/scan.h"

static bool parse_half(Bytes text, uint64_t *out) {
    char digits[9] = "";
    if (text.length == 0 || text.length >= sizeof digits) return false;
    memcpy(digits, text.data, text.length);
    *out = strtoull(digits, NULL, 16);
    return strspn(digits, "0123456789abcdefABCDEF") == text.length;
}

bool lsn_parse(Bytes text, Lsn *out) {
    uint64_t high = 0, low = 0;
    bool is_valid = parse_half(take_until(&text, '/'), &high) && parse_half(text, &low);
    *out = is_valid ? high << 32 | low : 0;
    return is_valid;
}
