/* Looking into strings. */
#include "lang/text.h"
#include "builtin/family.h"
#include "builtin/regex.h"

static const char *find(Bytes text, Bytes part) {
    return part.length > text.length ? NULL : memmem(text.data, text.length, part.data, part.length);
}

static bool holds_at(Bytes text, Bytes part, bool at_end) {
    if (part.length == 0 || part.length > text.length) return part.length == 0;
    return memcmp(text.data + (at_end ? text.length - part.length : 0), part.data, part.length) == 0;
}

/* Moves the text past its first separator. False if it has none. */
static bool skip_part(Bytes *text, Bytes separator) {
    const char *found = separator.length > 0 ? find(*text, separator) : NULL;
    if (found != NULL) *text = text_between(found + separator.length, text_end(*text));
    return found != NULL;
}

static Datum split_part(Bytes text, Bytes separator, Datum position) {
    if (position.integer == 0) return datum_null();
    int64_t wanted = position.integer;
    if (wanted < 0) {
        wanted += 2;
        for (Bytes rest = text; skip_part(&rest, separator);) wanted++;
    }
    while (wanted > 1 && skip_part(&text, separator)) wanted--;
    if (wanted != 1) return datum_string(bytes_of(""));
    Bytes rest = text;
    if (skip_part(&rest, separator)) text.length -= separator.length + rest.length;
    return datum_string(text);
}

static Datum match(Bytes text, Bytes pattern, Buffer *scratch) {
    RegexVerdict verdict = regex_search(pattern, text);
    scratch->failed |= verdict == REGEX_NO_MEMORY;
    return verdict == REGEX_REFUSED ? datum_null() : datum_bool(verdict == REGEX_MATCHES);
}

Datum call_text(Function function, const Datum *arguments, Buffer *scratch) {
    Bytes text = arguments[0].text;
    Bytes other = arguments[1].text;
    switch (function) {
    case FUNCTION_STARTS_WITH: return datum_bool(holds_at(text, other, false));
    case FUNCTION_ENDS_WITH: return datum_bool(holds_at(text, other, true));
    case FUNCTION_CONTAINS: return datum_bool(other.length == 0 || find(text, other) != NULL);
    case FUNCTION_REGEX_MATCH: return match(text, other, scratch);
    case FUNCTION_SPLIT_PART: return split_part(text, other, arguments[2]);
    default: return compare_versions(text, other);
    }
}
