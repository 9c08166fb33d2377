/* utf8proc maps one character to one. The mappings to several, and the final sigma, are added here. */
#include "builtin/unicode.h"

#include <utf8proc.h>

enum {
    CAPITAL_I_WITH_DOT = 0x130,
    COMBINING_DOT = 0x307,
    CAPITAL_SIGMA = 0x3A3,
    FINAL_SIGMA = 0x3C2,
    LONGEST_FOLD = 3
};

bool unicode_is_boundary(Bytes text, size_t offset) {
    return offset == text.length || ((unsigned char)text.data[offset] & 0xC0) != 0x80;
}

int32_t unicode_next(Bytes text, size_t *offset) {
    int32_t character;
    utf8proc_ssize_t size = utf8proc_iterate((const uint8_t *)text.data + *offset,
                                             (utf8proc_ssize_t)(text.length - *offset), &character);
    ASSERT(size > 0);
    *offset += (size_t)size;
    return character;
}

void unicode_append(Buffer *out, int32_t character) {
    uint8_t bytes[4];
    buffer_append(out, bytes, (size_t)utf8proc_encode_char(character, bytes));
}

void unicode_upper(Buffer *out, Bytes text) {
    for (size_t offset = 0; offset < text.length;) {
        int32_t character = unicode_next(text, &offset);
        if (character < 0x80) {
            buffer_byte(out,
                        (char)(character >= 'a' && character <= 'z' ? character - 'a' + 'A' : character));
            continue;
        }
        /* A character becomes several capitals exactly when it folds to several and is no capital itself. */
        int32_t folded[LONGEST_FOLD];
        utf8proc_ssize_t count =
            utf8proc_decompose_char(character, folded, LONGEST_FOLD, UTF8PROC_CASEFOLD, NULL);
        if (count <= 1 || count > LONGEST_FOLD || utf8proc_category(character) == UTF8PROC_CATEGORY_LU) {
            folded[0] = character;
            count = 1;
        }
        for (utf8proc_ssize_t i = 0; i < count; i++) unicode_append(out, utf8proc_toupper(folded[i]));
    }
}

static bool is_case_ignorable(int32_t character) {
    static const int32_t within_words[] = {'\'',   '.',    ':',    0xB7,   0x387,  0x55F,
                                           0x5F4,  0x2018, 0x2019, 0x2024, 0x2027, 0xFE13,
                                           0xFE52, 0xFE55, 0xFF07, 0xFF0E, 0xFF1A};
    for (size_t i = 0; i < COUNT_OF(within_words); i++)
        if (character == within_words[i]) return true;
    utf8proc_category_t category = utf8proc_category(character);
    return category == UTF8PROC_CATEGORY_MN || category == UTF8PROC_CATEGORY_ME ||
           category == UTF8PROC_CATEGORY_CF || category == UTF8PROC_CATEGORY_LM ||
           category == UTF8PROC_CATEGORY_SK;
}

static bool is_cased(int32_t character) {
    utf8proc_category_t category = utf8proc_category(character);
    bool is_ordinal = character == 0xAA || character == 0xBA;
    bool is_boxed = character >= 0x1F130 && character <= 0x1F189 && (character - 0x1F130) % 32 < 26;
    return category == UTF8PROC_CATEGORY_LU || category == UTF8PROC_CATEGORY_LL ||
           category == UTF8PROC_CATEGORY_LT || is_ordinal || is_boxed ||
           utf8proc_toupper(character) != utf8proc_tolower(character);
}

static bool letter_precedes(Bytes text, size_t offset) {
    while (offset > 0) {
        offset--;
        while (!unicode_is_boundary(text, offset)) offset--;
        int32_t character = unicode_next(text, &(size_t){offset});
        if (!is_case_ignorable(character)) return is_cased(character);
    }
    return false;
}

static bool letter_follows(Bytes text, size_t offset) {
    while (offset < text.length) {
        int32_t character = unicode_next(text, &offset);
        if (!is_case_ignorable(character)) return is_cased(character);
    }
    return false;
}

void unicode_lower(Buffer *out, Bytes text) {
    for (size_t offset = 0; offset < text.length;) {
        size_t start = offset;
        int32_t character = unicode_next(text, &offset);
        if (character < 0x80) {
            buffer_byte(out,
                        (char)(character >= 'A' && character <= 'Z' ? character - 'A' + 'a' : character));
            continue;
        }
        bool ends_word =
            character == CAPITAL_SIGMA && letter_precedes(text, start) && !letter_follows(text, offset);
        unicode_append(out, ends_word ? FINAL_SIGMA : utf8proc_tolower(character));
        if (character == CAPITAL_I_WITH_DOT) unicode_append(out, COMBINING_DOT);
    }
}

static bool is_white_space(int32_t character) {
    if ((character >= '\t' && character <= '\r') || character == 0x85) return true;
    utf8proc_category_t category = utf8proc_category(character);
    return category == UTF8PROC_CATEGORY_ZS || category == UTF8PROC_CATEGORY_ZL ||
           category == UTF8PROC_CATEGORY_ZP;
}

Bytes unicode_trim(Bytes text) {
    size_t start = 0;
    size_t end = 0;
    for (size_t offset = 0; offset < text.length;) {
        size_t before = offset;
        if (is_white_space(unicode_next(text, &offset))) continue;
        if (end == 0) start = before;
        end = offset;
    }
    return (Bytes){text.data + start, end - start};
}
