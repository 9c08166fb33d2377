/* One spelling for a text that can be written in several ways: nfc and unaccent. */
#include <stdlib.h>
#include <utf8proc.h>

#include "builtin/family.h"
#include "builtin/unicode.h"
#include "lang/text.h"

enum {
    DECOMPOSITION_MAX = 18, /* The most characters that Unicode lets one stand for. */
    CHARACTER_BITS = 21,
    CLASS_SHIFT = 56,
    FIRST_MARK = 0x300,
    FIRST_MARK_LEAD_BYTE = 0xCC,
    /* A Hangul vowel. utf8proc 2.8 takes it for an empty final consonant, and drops it after a syllable. */
    JUNGSEONG_O_YAE = 0x11A7,
};

static size_t decompose(int32_t character, utf8proc_option_t options, int32_t out[DECOMPOSITION_MAX]) {
    utf8proc_ssize_t count =
        utf8proc_decompose_char(character, out, DECOMPOSITION_MAX, UTF8PROC_DECOMPOSE | options, NULL);
    ASSERT(count > 0 && count <= DECOMPOSITION_MAX);
    return (size_t)count;
}

/* In place. Returns how many characters are left. */
static size_t compose(int32_t *characters, size_t count) {
    return (size_t)utf8proc_normalize_utf32(characters, (utf8proc_ssize_t)count,
                                            UTF8PROC_COMPOSE | UTF8PROC_STABLE);
}

static uint64_t combining_class(int32_t character) {
    return character < FIRST_MARK ? 0 : (uint64_t)utf8proc_get_property(character)->combining_class;
}

static int compare_keys(const void *a, const void *b) {
    uint64_t first = *(const uint64_t *)a, second = *(const uint64_t *)b;
    return (first > second) - (first < second);
}

/* A stable sort by combining class. That of utf8proc takes time in the square of the count. */
static bool sort_marks(Memory *memory, int32_t *marks, size_t count) {
    uint64_t *keys = memory_alloc(memory, count * sizeof *keys);
    if (keys == NULL) return false;
    for (size_t i = 0; i < count; i++)
        keys[i] = combining_class(marks[i]) << CLASS_SHIFT | i << CHARACTER_BITS | (uint64_t)marks[i];
    qsort(keys, count, sizeof *keys, compare_keys);
    for (size_t i = 0; i < count; i++) marks[i] = (int32_t)(keys[i] % (1 << CHARACTER_BITS));
    memory_free(memory, keys, count * sizeof *keys);
    return true;
}

static void append_composed(Buffer *out, int32_t *characters, size_t count) {
    for (size_t start = 0, end = 0; start < count; start = ++end) {
        while (end < count && combining_class(characters[end]) != 0) end++;
        if (end - start > 1 && !sort_marks(out->memory, characters + start, end - start)) out->failed = true;
    }
    for (size_t start = 0, end; start < count; start = end) {
        for (end = start + 1; end < count && characters[end] != JUNGSEONG_O_YAE;) end++;
        size_t left = compose(characters + start, end - start);
        for (size_t i = 0; i < left; i++) unicode_append(out, characters[start + i]);
    }
}

static void append_nfc(Buffer *out, Bytes text) {
    LIST(int32_t) characters = {0};
    for (size_t offset = 0; offset < text.length && !out->failed;) {
        if (LIST_RESERVE(out->memory, characters, characters.count + DECOMPOSITION_MAX))
            characters.count +=
                decompose(unicode_next(text, &offset), 0, characters.items + characters.count);
        else
            out->failed = true;
    }
    if (!out->failed) append_composed(out, characters.items, characters.count);
    LIST_FREE(out->memory, characters);
}

/* What Unicode does not take apart, but people type in plain letters: the characters before each = become the
 * text after it. */
static const char PLAIN_FORMS[] =
    "Ⱥ=A ⱥ=a Æ=AE æ=ae ƁƂɃ=B ƀƃɓ=b ƇȻ=C ƈȼɕ=c ÐĐƉƊƋ=D ðđƌȡɖɗ=d ȸ=db ƐɆ=E ɇɛ=e Ƒ=F ƒ=f ƓǤɢ=G ǥɠɡ=g "
    "ĦⱧꞪ=H ħɦɧⱨ=h ƕ=hv ƖƗɪ=I ıɨ=i Ɉ=J ȷɉɟ=j ƘⱩ=K ƙⱪ=k ĿŁȽⱠⱢ=L ŀłƚȴɫɬɭⱡ=l Ɱ=M ɱ=m ŊƝɴ=N ŋƞȵɲɳ=n ŉ='n "
    "Ø=O ø=o Œɶ=OE œ=oe Ƣ=OI ƣ=oi ƤⱣ=P ƥ=p ĸ=q ȹ=qp ɌʀⱤ=R ɍɼɽɾ=r Ȿ=S ȿʂ=s ẞ=SS ß=ss ŦƬƮȾ=T ŧƫƭȶʈⱦ=t "
    "Þ=TH þ=th Ʉ=U ʉ=u Ʋ=V ʋⱱ=v Ⱳ=W ⱳ=w ƳɎʏ=Y ƴɏ=y ƵȤⱫⱿ=Z ƶȥɀʐʑⱬ=z Ё=Е ё=е "
    "ʹʻʼʽ‘’‛′=' ʺ“”‟″=\" ‐‑‒–—―−=- …=... ";

static bool append_plain_form(Buffer *out, int32_t character) {
    char wanted[5] = "";
    utf8proc_encode_char(character, (uint8_t *)wanted);
    const char *found = character < 0x80 ? NULL : strstr(PLAIN_FORMS, wanted);
    const char *mark = found != NULL ? strpbrk(found, "= ") : NULL;
    if (mark == NULL || *mark != '=') return false;
    buffer_append(out, mark + 1, strcspn(mark + 1, " "));
    return true;
}

/* The marks that belong to no one script. The vowel signs and voicing marks of a script are in its block. */
static bool is_accent(int32_t character) {
    return (character >= FIRST_MARK && character <= 0x36F) || (character >= 0x1AB0 && character <= 0x1AFF) ||
           (character >= 0x1DC0 && character <= 0x1DFF) || (character >= 0xFE20 && character <= 0xFE2F);
}

/* The Cyrillic letters start at U+0400. There a mark makes another letter, such as й. */
static bool is_latin_or_greek_letter(int32_t character) {
    utf8proc_category_t category = utf8proc_category(character);
    return character < 0x400 && (category == UTF8PROC_CATEGORY_LU || category == UTF8PROC_CATEGORY_LL);
}

/* A ligature, or a wide or fancy form, of ASCII letters or digits. Not a raised one: 2³ is not 23. */
static bool append_spelled_out(Buffer *out, int32_t character) {
    int type = utf8proc_get_property(character)->decomp_type;
    if (type != UTF8PROC_DECOMP_TYPE_COMPAT && type != UTF8PROC_DECOMP_TYPE_WIDE &&
        type != UTF8PROC_DECOMP_TYPE_FONT)
        return false;
    int32_t parts[DECOMPOSITION_MAX];
    size_t count = decompose(character, UTF8PROC_COMPAT, parts);
    bool has_word = false;
    while (count > 0 && is_accent(parts[count - 1])) count--;
    for (size_t i = 0; i < count; i++) {
        if (parts[i] >= 0x80) return false;
        has_word |= is_word_byte((char)parts[i]) && parts[i] != '_';
    }
    for (size_t i = 0; has_word && i < count; i++) buffer_byte(out, (char)parts[i]);
    return has_word;
}

static void append_bare(Buffer *out, int32_t character) {
    if (character < 0x80) {
        buffer_byte(out, (char)character);
        return;
    }
    int32_t parts[DECOMPOSITION_MAX];
    decompose(character, 0, parts);
    if (is_latin_or_greek_letter(parts[0])) character = parts[0];
    if (!append_plain_form(out, character) && !append_spelled_out(out, character))
        unicode_append(out, character);
}

/* An accent is first joined to the character before it if they make one, so that й and ≠ keep their marks
 * however they are encoded. */
static void append_unaccented(Buffer *out, Bytes text) {
    int32_t held = -1;
    for (size_t offset = 0; offset < text.length;) {
        int32_t pair[] = {held, unicode_next(text, &offset)};
        if (!is_accent(pair[1])) {
            if (held >= 0) append_bare(out, held);
            held = pair[1];
        } else if (held >= 0 && compose(pair, 2) == 1) {
            held = pair[0];
        }
    }
    if (held >= 0) append_bare(out, held);
}

static bool has_only_bytes_below(Bytes text, unsigned char bound) {
    unsigned char greatest = 0;
    for (size_t i = 0; i < text.length; i++)
        greatest = (unsigned char)text.data[i] > greatest ? (unsigned char)text.data[i] : greatest;
    return greatest < bound;
}

Datum call_spelling(Function function, Datum string, Buffer *scratch) {
    bool is_nfc = function == FUNCTION_NFC;
    if (has_only_bytes_below(string.text, is_nfc ? FIRST_MARK_LEAD_BYTE : 0x80)) return string;
    (is_nfc ? append_nfc : append_unaccented)(scratch, string.text);
    return datum_string(buffer_bytes(scratch));
}
