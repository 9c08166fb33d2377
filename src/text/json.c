#include "text/json.h"

#include <math.h>

#include "base/scan.h"
#include "lang/number.h"
#include "lang/text.h"
#include "text/json_tokens.h"

enum { FEWEST_VALUES = 32, MOST_VALUES_RESERVED = 64 * 1024 };

const Json JSON_ABSENT = {{"", 0}, 1, 0};

/* The text is parsed inside brackets of our own, so that a lone scalar is read like any other. They are the
 * first of the document's values. */
typedef struct {
    JsonDocument *document;
    Bytes text;
    unsigned depth, depth_max;
    uint32_t
        open; /* The innermost array or object that is open. Until it closes, its `span` is its parent. */
    size_t offset; /* Just past the last token. */
} Builder;

static size_t skip_spaces(Bytes text, size_t offset) {
    while (offset < text.length && json_is_space(text.data[offset])) offset++;
    return offset;
}

Bytes json_trimmed(Bytes text) { return trim_bytes(text, " \t\r\n"); }

static Status close_value(Builder *builder) {
    JsonDocument *document = builder->document;
    size_t bracket = skip_spaces(builder->text, builder->offset);
    /* Our own closing bracket must close our own opening one. */
    if ((--builder->depth == 0) != (bracket == builder->text.length)) return ENTAIL_INVALID_REQUEST;
    if (builder->depth == 0) return ENTAIL_OK;
    Json *value = &document->values.items[builder->open];
    builder->offset = bracket + 1;
    builder->open = value->span;
    value->span = (uint32_t)(document->values.items + document->values.count - value);
    value->text = text_between(value->text.data, builder->text.data + builder->offset);
    if (value->text.data[0] == '{') value->count = 0;
    return ENTAIL_OK;
}

/* A string with escapes takes a second entry, whose text is its content, with no data if it is not valid. */
static Status add_token(void *context, const JsonToken *token) {
    Builder *builder = context;
    JsonDocument *document = builder->document;
    if (token->length == 0) return close_value(builder);
    if (token->offset == 0) return ENTAIL_OK;
    if (builder->depth == 1 && document->values.count > 1) return ENTAIL_INVALID_REQUEST;
    TRY_ALLOC(LIST_RESERVE(document->strings.memory, document->values, document->values.count + 2));
    document->values.items[builder->open].count++;
    uint32_t index = (uint32_t)document->values.count++;
    Json *value = &document->values.items[index];
    *value = (Json){{builder->text.data + token->offset - 1, token->length}, .span = 1 + token->has_escapes};
    builder->offset = token->offset - 1 + token->length;
    ASSERT(builder->offset <= builder->text.length);
    if (token->has_escapes) {
        Bytes content = {token->decoded, token->decoded_length};
        if (content.data != NULL) TRY_ALLOC(content.data = arena_text(&document->strings, content));
        document->values.items[document->values.count++] = (Json){content, .span = 1};
    } else if (value->text.data[0] == '[' || value->text.data[0] == '{') {
        value->span = builder->open;
        builder->open = index;
        if (builder->depth++ > builder->depth_max + 1) return ENTAIL_INVALID_REQUEST;
    }
    return ENTAIL_OK;
}

static size_t find_fault(const Builder *builder) {
    Bytes text = builder->text;
    const char *place = find_invalid_utf8(text);
    /* simdjson refuses a string that is never closed before it gives any token. */
    if (place == NULL && builder->offset == 0 && text.length > 0)
        place = memrchr(text.data, '"', text.length);
    if (place != NULL) return (size_t)(place - text.data);
    size_t offset = skip_spaces(text, builder->offset);
    return offset < text.length && text.data[offset] == ',' ? skip_spaces(text, offset + 1) : offset;
}

static Status build(Builder *builder) {
    Memory *memory = builder->document->strings.memory;
    size_t length = builder->text.length + 2, size = length + JSON_PADDING_BYTES;
    /* Growing step by step would copy the values of a large text twice over. */
    size_t likely_values = length <= JSON_SMALL_BYTES ? FEWEST_VALUES : length / 4;
    TRY_ALLOC(LIST_RESERVE(memory, builder->document->values,
                           likely_values < MOST_VALUES_RESERVED ? likely_values : MOST_VALUES_RESERVED));
    builder->document->values.items[builder->document->values.count++] = JSON_ABSENT;
    char small[JSON_SMALL_BYTES];
    char *padded = size <= sizeof small ? small : memory_alloc(memory, size);
    Status status = ENTAIL_NO_MEMORY;
    if (padded == small || (padded != NULL && memory_charge(memory, size * JSON_PARSER_OVERHEAD))) {
        padded[0] = '[';
        if (length > 2) memcpy(padded + 1, builder->text.data, length - 2);
        padded[length - 1] = ']';
        memset(padded + length, ' ', JSON_PADDING_BYTES);
        status = json_tokens_visit(padded, length, add_token, builder);
        if (padded != small) memory_refund(memory, size * JSON_PARSER_OVERHEAD);
    }
    if (padded != small) memory_free(memory, padded, size);
    return status;
}

Status json_parse(JsonDocument *document, Bytes text, unsigned depth_max) {
    ASSERT(depth_max <= JSON_TRUSTED_DEPTH_MAX); /* The parser recurses. */
    Builder builder = {document, text, 1, .depth_max = depth_max};
    document->values.count = 0;
    arena_free(&document->strings);
    Status status = build(&builder);
    if (status == ENTAIL_OK && document->values.count == 1) status = ENTAIL_INVALID_REQUEST;
    if (status == ENTAIL_INVALID_REQUEST) document->fault_offset = find_fault(&builder);
    document->root = status == ENTAIL_OK ? &document->values.items[1] : &JSON_ABSENT;
    ASSERT(status != ENTAIL_OK || document->root->span == document->values.count - 1);
    return status;
}

Status json_parse_buffer(JsonDocument *document, const Buffer *text) {
    document->root = &JSON_ABSENT;
    return text->failed ? ENTAIL_NO_MEMORY : json_parse(document, buffer_bytes(text), JSON_TRUSTED_DEPTH_MAX);
}

void json_document_free(JsonDocument *document) {
    LIST_FREE(document->strings.memory, document->values);
    arena_free(&document->strings);
    document->root = &JSON_ABSENT;
}

JsonShape json_shape(Bytes text) {
    if (text.length == 0) return SHAPE_NONE;
    char first = text.data[0];
    if (first == '"') return SHAPE_STRING;
    if (first == '[') return SHAPE_ARRAY;
    if (first == '{') return SHAPE_OBJECT;
    if (first == '-' || (first >= '0' && first <= '9')) return SHAPE_NUMBER;
    if (bytes_equal(text, bytes_of("true")) || bytes_equal(text, bytes_of("false"))) return SHAPE_BOOL;
    return bytes_equal(text, bytes_of("null")) ? SHAPE_NULL : SHAPE_NONE;
}

static const Json *find_invalid(const Json *value, bool allows_any_size) {
    Bytes content;
    JsonNumber number;
    JsonShape shape = json_shape(value->text);
    if (shape == SHAPE_STRING) return json_read_string(value, &content) ? NULL : value;
    if (shape == SHAPE_NUMBER)
        return json_read_number(value->text, &number) && (allows_any_size || isfinite(number.real)) ? NULL
                                                                                                    : value;
    const Json *found = shape == SHAPE_NONE ? value : NULL;
    for (const Json *inner = value + 1; found == NULL && inner < json_next(value); inner = json_next(inner))
        found = find_invalid(inner, allows_any_size);
    return found;
}

const Json *json_find_invalid(const Json *value) { return find_invalid(value, false); }
bool json_is_well_formed(const Json *value) { return find_invalid(value, true) == NULL; }

const Json *json_at(const Json *array, size_t index) {
    JSON_EACH(item, array)
        if (index-- == 0) return item;
    return &JSON_ABSENT;
}

const Json *json_member(const Json *object, Bytes name) {
    const Json *found = &JSON_ABSENT;
    Bytes content;
    JSON_EACH_KEY(key, object)
        if (json_read_string(key, &content) && bytes_equal(content, name)) found = json_next(key);
    return found;
}

const Json *json_get(const Json *object, const char *name) { return json_member(object, bytes_of(name)); }

bool json_read_string(const Json *value, Bytes *out) {
    if (json_shape(value->text) != SHAPE_STRING) return false;
    ASSERT(value->text.length >= 2 && value->span <= 2);
    unsigned char least = ' ';
    for (size_t i = 0; i < value->text.length; i++)
        least = (unsigned char)value->text.data[i] < least ? (unsigned char)value->text.data[i] : least;
    if (least < ' ' || (value->span == 2 && value[1].text.data == NULL)) return false;
    *out = value->span == 2 ? value[1].text : (Bytes){value->text.data + 1, value->text.length - 2};
    return true;
}

Status json_keep_string(Arena *arena, const Json *value, Bytes *out) {
    if (!json_read_string(value, out)) return ENTAIL_INVALID_REQUEST;
    if (value->span == 2) TRY_ALLOC(out->data = arena_text(arena, *out));
    return ENTAIL_OK;
}

Bytes json_display(const Json *value) {
    Bytes content;
    return json_read_string(value, &content) ? content : value->text;
}

bool json_is(const Json *value, const char *string) {
    Bytes content;
    return json_read_string(value, &content) && bytes_equal(content, bytes_of(string));
}

const char *json_c_string(Arena *arena, const Json *value) {
    Bytes content;
    const char *copy = json_read_string(value, &content) ? arena_text(arena, content) : NULL;
    return copy != NULL ? copy : "";
}

uint64_t json_unsigned(const Json *value) {
    JsonNumber number;
    return json_read_number(value->text, &number) && number.fits && number.integer > 0
               ? (uint64_t)number.integer
               : 0;
}

/* simdjson reads a number only inside a document, and refuses an integer past 64 bits. */
bool json_read_number(Bytes text, JsonNumber *out) {
    bool negative = take_one_of(&text, "-");
    Bytes rest = text;
    size_t digits = take_digits(&rest).length;
    if (digits == 0 || (text.data[0] == '0' && digits > 1)) return false;
    *out = (JsonNumber){.is_whole_text = rest.length == 0};
    if (out->is_whole_text && read_int(text, negative, &out->integer)) {
        out->fits = true;
        out->real = copysign((double)out->integer, negative ? -1 : 1);
        return true;
    }
    if (take_one_of(&rest, ".") && take_digits(&rest).length == 0) return false;
    if (take_one_of(&rest, "eE")) {
        take_one_of(&rest, "+-");
        if (take_digits(&rest).length == 0) return false;
    }
    if (rest.length > 0) return false;
    out->real = copysign(read_float(text), negative ? -1 : 1);
    return true;
}

void json_print(Buffer *out, const Json *value, const char *comma) {
    JsonShape shape = json_shape(value->text);
    bool nests = shape == SHAPE_ARRAY || shape == SHAPE_OBJECT;
    buffer_append(out, value->text.data, nests ? 1 : value->text.length);
    if (!nests) return;
    size_t i = 0;
    for (const Json *inner = value + 1; inner < json_next(value); inner = json_next(inner), i++) {
        if (i > 0) buffer_text(out, shape == SHAPE_OBJECT && i % 2 == 1 ? ":" : comma);
        json_print(out, inner, comma);
    }
    buffer_byte(out, text_end(value->text)[-1]);
}
