/* Functions on strings. Lengths and offsets count characters. */
#include <math.h>

#include "base/scan.h"
#include "builtin/family.h"
#include "builtin/unicode.h"
#include "value/print.h"

enum { RESULT_BYTES_MAX = 16 << 20, WHOLE_VECTOR_ELEMENTS = 6, CUT_VECTOR_ELEMENTS = 5 };

/* What is left of the text after this many characters. */
static Bytes skip_characters(Bytes text, int64_t count) {
    size_t offset = 0;
    while (count > 0 && offset < text.length) count -= unicode_is_boundary(text, ++offset);
    return (Bytes){text.data + offset, text.length - offset};
}

static Datum substring(Bytes text, int64_t start, int64_t length) {
    Bytes rest = skip_characters(text, start < 0 ? INT64_MAX : start);
    return datum_string((Bytes){rest.data, rest.length - skip_characters(rest, length).length});
}

/* False, with nothing appended, if the result would grow too long. */
static bool append_within_limit(Buffer *out, const char *data, size_t length) {
    if (out->length + length > RESULT_BYTES_MAX) return false;
    buffer_append(out, data, length);
    return true;
}

static bool surround_characters(Buffer *out, Bytes text, Bytes filler) {
    for (size_t offset = 0; offset <= text.length; offset++) {
        if (unicode_is_boundary(text, offset) && !append_within_limit(out, filler.data, filler.length))
            return false;
        if (offset < text.length && !append_within_limit(out, text.data + offset, 1)) return false;
    }
    return true;
}

static bool replace_all(Buffer *out, Bytes text, Bytes old, Bytes fresh) {
    if (old.length == 0) return surround_characters(out, text, fresh);
    for (;;) {
        const char *found = text.length == 0 ? NULL : memmem(text.data, text.length, old.data, old.length);
        if (found == NULL) return append_within_limit(out, text.data, text.length);
        size_t kept = (size_t)(found - text.data);
        if (!append_within_limit(out, text.data, kept) || !append_within_limit(out, fresh.data, fresh.length))
            return false;
        text = (Bytes){found + old.length, text.length - kept - old.length};
    }
}

/* printf's "%.4f" would take its point from the locale. */
static void print_four_places(Buffer *out, float element) {
    if (!isfinite(element)) {
        print_plain_float(out, element);
        return;
    }
    double magnitude = fabs((double)element);
    double scaled = rint(magnitude * 10000); /* The product is exact. */
    double places = fmod(scaled, 10000);
    buffer_printf(out, "%s%.0f.%04d", signbit(element) ? "-" : "",
                  places == 0 ? rint(magnitude) : floor(magnitude), (int)places);
}

static void print_short_vector(Buffer *out, Datum vector) {
    size_t count = vector.type == TYPE_VECTOR ? vector.vector.count : vector.qvector.count;
    size_t shown = count > WHOLE_VECTOR_ELEMENTS ? CUT_VECTOR_ELEMENTS : count;
    buffer_byte(out, '[');
    for (size_t i = 0; i < shown; i++) {
        if (i > 0) buffer_text(out, ", ");
        if (vector.type == TYPE_VECTOR)
            print_four_places(out, vector.vector.items[i]);
        else
            buffer_decimal(out, vector.qvector.items[i]);
    }
    if (shown < count) buffer_printf(out, ", ... %zu more", count - shown);
    buffer_text(out, vector.type == TYPE_VECTOR ? "]" : "]i8");
}

static bool append_as_text(Buffer *out, Datum value) {
    switch (value.type) {
    case TYPE_STRING: return append_within_limit(out, value.text.data, value.text.length);
    case TYPE_FLOAT: print_plain_float(out, value.real); break;
    case TYPE_VECTOR:
    case TYPE_QVECTOR: print_short_vector(out, value); break;
    default: print_json(out, value);
    }
    return out->length <= RESULT_BYTES_MAX;
}

Datum call_string(Function function, const Datum *arguments, size_t count, Buffer *scratch) {
    bool has_result = true;
    switch (function) {
    case FUNCTION_LEN: return datum_int((int64_t)count_characters(arguments[0].text));
    case FUNCTION_TRIM: return datum_string(unicode_trim(arguments[0].text));
    case FUNCTION_SUBSTR: return substring(arguments[0].text, arguments[1].integer, arguments[2].integer);
    case FUNCTION_UPPER: unicode_upper(scratch, arguments[0].text); break;
    case FUNCTION_LOWER: unicode_lower(scratch, arguments[0].text); break;
    case FUNCTION_REPLACE:
        has_result = replace_all(scratch, arguments[0].text, arguments[1].text, arguments[2].text);
        break;
    default:
        for (size_t i = 0; has_result && i < count; i++) has_result = append_as_text(scratch, arguments[i]);
    }
    return has_result ? datum_string(buffer_bytes(scratch)) : datum_null();
}
