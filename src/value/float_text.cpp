#include "value/float_text.h"

#include <algorithm>
#include <cfloat>
#include <charconv>
#include <cmath>

#include <fast_float/fast_float.h>

size_t float_format(double real, FloatForm form, char *out) {
    char *const limit = out + FLOAT_TEXT_BYTES_MAX;
    const double size = std::fabs(real);
    if (size < 1e16 && (size >= 1e-5 || size == 0 || form == FLOAT_PLAIN)) {
        char *end = std::to_chars(out, limit, real, std::chars_format::fixed).ptr;
        if (form == FLOAT_MARKED && std::trunc(real) == real) end = std::copy_n(".0", 2, end);
        return end - out;
    }
    char *end = std::to_chars(out, limit, real, std::chars_format::scientific).ptr;
    char *const mark = std::find(out, end, 'e');
    int exponent = 0;
    std::from_chars(mark + (mark[1] == '+' ? 2 : 1), end, exponent);
    if (form == FLOAT_MARKED) return std::to_chars(mark + 1, limit, exponent).ptr - out; /* Not 1e-07. */
    /* The library's fixed form would spell out the binary value, so that 1e23 became 9999...1611392. */
    end = out + (real < 0 ? 2 : 1) + exponent;
    std::fill(std::remove(out, mark, '.'), end, '0');
    return end - out;
}

/* Not the shortest form of the float itself, which can narrow to its neighbour once read as a double. */
double float_widen(float element) {
    char text[FLOAT_TEXT_BYTES_MAX];
    for (int digits = std::fabs(element) < FLT_MIN ? 1 : FLT_DIG;; digits++) {
        const char *end =
            std::to_chars(text, std::end(text), element, std::chars_format::scientific, digits - 1).ptr;
        const double wide = float_parse(text, end - text);
        if (static_cast<float>(wide) == element || digits == FLT_DECIMAL_DIG) return wide;
    }
}

double float_parse(const char *text, size_t length) {
    double real = 0;
    fast_float::from_chars(text, text + length, real);
    return real;
}
