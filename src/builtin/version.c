/* The precedence of Semantic Versioning 2.0.0, over versions as registries really write them: with a leading
 * v, and with any count of numbers. */
#include "base/scan.h"
#include "builtin/family.h"
#include "builtin/unicode.h"
#include "lang/text.h"

typedef struct {
    Bytes numbers, prerelease; /* Each with dots between its parts. */
} Version;

static bool is_identifier_byte(char c) { return c == '-' || (is_word_byte(c) && c != '_'); }

/* Parts that are not empty, with dots between them. */
static bool take_parts(Bytes *text, bool (*belongs)(char), Bytes *out) {
    *out = *text;
    do {
        size_t count = 0;
        while (count < text->length && belongs(text->data[count])) count++;
        if (take_bytes(text, count).length == 0) return false;
    } while (take_one_of(text, "."));
    out->length -= text->length;
    return true;
}

static bool read_version(Bytes text, Version *out) {
    Bytes build;
    *out = (Version){0};
    text = unicode_trim(text);
    take_one_of(&text, "vV");
    if (!take_parts(&text, is_digit, &out->numbers)) return false;
    if (take_one_of(&text, "-") && !take_parts(&text, is_identifier_byte, &out->prerelease)) return false;
    if (take_one_of(&text, "+") && !take_parts(&text, is_identifier_byte, &build)) return false;
    return text.length == 0;
}

/* Numbers of any length come before words. A missing part is the number 0. */
static int compare_parts(Bytes a, Bytes b) {
    bool a_is_word = leading_digits(a) < a.length;
    bool b_is_word = leading_digits(b) < b.length;
    if (a_is_word != b_is_word) return a_is_word - b_is_word;
    if (a_is_word) return bytes_compare(a, b);
    while (take_one_of(&a, "0")) continue;
    while (take_one_of(&b, "0")) continue;
    return a.length != b.length ? (a.length > b.length) - (a.length < b.length) : bytes_compare(a, b);
}

static int compare_prereleases(Bytes a, Bytes b) {
    if (a.length == 0 || b.length == 0) return (a.length == 0) - (b.length == 0);
    int order = 0;
    while (order == 0 && a.length > 0 && b.length > 0)
        order = compare_parts(take_until(&a, '.'), take_until(&b, '.'));
    return order != 0 ? order : (a.length > 0) - (b.length > 0);
}

Datum compare_versions(Bytes first, Bytes second) {
    Version a, b;
    if (!read_version(first, &a) || !read_version(second, &b)) return datum_null();
    int order = 0;
    while (order == 0 && a.numbers.length + b.numbers.length > 0)
        order = compare_parts(take_until(&a.numbers, '.'), take_until(&b.numbers, '.'));
    if (order == 0) order = compare_prereleases(a.prerelease, b.prerelease);
    return datum_int((order > 0) - (order < 0));
}
