#include "tabular/cell_text.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <strings.h>
#include <utf8proc.h>

#include "lang/text.h"

enum { NAME_BYTES_MAX = 128 };

bool take_prefix(Bytes *text, const char *prefix) {
    if (text->length == 0 || (text->data[0] | 0x20) != (prefix[0] | 0x20)) return false;
    size_t length = strlen(prefix);
    if (text->length < length || strncasecmp(text->data, prefix, length) != 0) return false;
    take_bytes(text, length);
    return true;
}

bool take_suffix(Bytes *text, const char *suffix) {
    size_t length = strlen(suffix);
    if (text->length < length || (*(text_end(*text) - length) | 0x20) != (suffix[0] | 0x20)) return false;
    if (strncasecmp(text_end(*text) - length, suffix, length) != 0) return false;
    text->length -= length;
    return true;
}

Bytes trimmed(Bytes text) {
    if (text.length == 0 || (is_word_byte(text.data[0]) && is_word_byte(text.data[text.length - 1])))
        return text;
    while (take_prefix(&text, " ") || take_prefix(&text, "\t") || take_prefix(&text, "\u00A0")) continue;
    while (take_suffix(&text, " ") || take_suffix(&text, "\t") || take_suffix(&text, "\u00A0")) continue;
    return text;
}

bool means_missing(Bytes text) {
    static const char *const WORDS[] = {"NA",  "N/A", "#N/A", "n.a.",   "<NA>",   "NULL", "None", "NaN",
                                        "NaT", "\\N", "-",    "\u2013", "\u2014", "--",   NULL};
    return text.length > 0 && text.length <= 4 && !is_digit(text.data[0]) && is_one_of(text, WORDS);
}

/* Spreadsheets skip spaces before they look for a formula. */
bool starts_formula(Bytes text) {
    while (take_one_of(&text, "'")) continue;
    while (take_one_of(&text, " ")) continue;
    return take_one_of(&text, "=+-@\t\r\n");
}

Quoted quote(Bytes text) {
    Quoted out = {"\""};
    size_t length = 1, at = 0;
    while (at < text.length && length < sizeof out.text - sizeof "\\u10FFFF...\"") {
        utf8proc_int32_t code;
        utf8proc_ssize_t size = utf8proc_iterate((const utf8proc_uint8_t *)text.data + at,
                                                 (utf8proc_ssize_t)(text.length - at), &code);
        if (size <= 0) break;
        utf8proc_category_t category = utf8proc_category(code);
        if (category == UTF8PROC_CATEGORY_CC || category == UTF8PROC_CATEGORY_CF) {
            length += (size_t)snprintf(out.text + length, sizeof out.text - length, "\\u%04x", code);
        } else {
            memcpy(out.text + length, text.data + at, (size_t)size);
            length += (size_t)size;
        }
        at += (size_t)size;
    }
    (void)snprintf(out.text + length, sizeof out.text - length, "%s\"", at < text.length ? "..." : "");
    return out;
}

Status fail_at_line(Error *err, uint64_t line, const char *format, ...) {
    Error rest = {0};
    ERROR_FORMAT(&rest, format);
    return error_set(err, ENTAIL_VALIDATION, "line %" PRIu64 "%s", line, rest.message);
}

/* The Latin letters that Unicode does not take apart. */
static const char *spelling_of(utf8proc_int32_t code) {
    static const struct {
        utf8proc_int32_t code;
        const char *spelling;
    } LETTERS[] = {{0xDF, "ss"}, {0xE6, "ae"}, {0xF0, "d"},  {0xF8, "o"},   {0xFE, "th"},
                   {0x111, "d"}, {0x131, "i"}, {0x142, "l"}, {0x153, "oe"}, {0x3BC, "u"}};
    for (size_t i = 0; i < COUNT_OF(LETTERS); i++)
        if (LETTERS[i].code == utf8proc_tolower(code)) return LETTERS[i].spelling;
    return NULL;
}

static size_t spell_name(const utf8proc_uint8_t *plain, char name[NAME_BYTES_MAX + 4]) {
    size_t length = 0;
    bool apart = false;
    utf8proc_int32_t code, before = 0;
    for (; *plain != 0 && length < NAME_BYTES_MAX; before = code) {
        plain += utf8proc_iterate(plain, -1, &code);
        char ascii[2] = {(char)(code < 0x80 ? utf8proc_tolower(code) : 0)};
        const char *spelling = is_lower(ascii[0]) || is_digit(ascii[0]) ? ascii : spelling_of(code);
        utf8proc_category_t category = utf8proc_category(code);
        if (spelling == NULL && category >= UTF8PROC_CATEGORY_LU && category <= UTF8PROC_CATEGORY_LO)
            return 0;
        apart |= spelling == NULL || (utf8proc_isupper(code) && utf8proc_islower(before));
        if (spelling == NULL) continue;
        if (length == 0 && is_digit(spelling[0]))
            name[length++] = 'c';
        else if (length > 0 && apart)
            name[length++] = '_';
        apart = false;
        while (*spelling != 0) name[length++] = *spelling++;
    }
    return length;
}

const char *column_name_of(Arena *arena, Bytes header) {
    utf8proc_uint8_t *plain = NULL;
    if (utf8proc_map((const utf8proc_uint8_t *)header.data, (utf8proc_ssize_t)header.length, &plain,
                     UTF8PROC_DECOMPOSE | UTF8PROC_COMPAT | UTF8PROC_STRIPMARK | UTF8PROC_IGNORE) < 0)
        return NULL;
    char name[NAME_BYTES_MAX + 4];
    size_t length = spell_name(plain, name);
    free(plain);
    return arena_text(arena, (Bytes){name, length});
}

bool names_match(const char *a, const char *b) {
    for (;; a++, b++) {
        a += strspn(a, "_");
        b += strspn(b, "_");
        if (strncasecmp(a, b, 1) != 0) return false;
        if (*a == 0) return true;
    }
}
