#include "protocol/json.h"

#include <jansson.h>
#include <math.h>

#include "lang/number.h"

enum { ANY_VALUE = JSON_DECODE_ANY | JSON_ALLOW_NUL | JSON_DECODE_INT_AS_REAL };

static bool is_space(char byte) { return byte == ' ' || byte == '\n' || byte == '\r' || byte == '\t'; }

static void skip_spaces(JsonWalk *walk) {
    while (walk->position < walk->text.length && is_space(walk->text.data[walk->position])) walk->position++;
}

static bool take(JsonWalk *walk, char expected) {
    skip_spaces(walk);
    if (walk->position == walk->text.length || walk->text.data[walk->position] != expected) return false;
    walk->position++;
    return true;
}

static bool fail(JsonWalk *walk) {
    walk->malformed = true;
    return false;
}

/* 2 for a byte that can end a value or nest one, and 1 for one that ends it only outside brackets. */
static const unsigned char WEIGHTS[256] = {['"'] = 2, ['['] = 2, [']'] = 2,  ['{'] = 2,  ['}'] = 2, [','] = 1,
                                           [':'] = 1, [' '] = 1, ['\n'] = 1, ['\r'] = 1, ['\t'] = 1};

/* Finds where a value ends by its quotes and brackets alone. */
static bool take_value(JsonWalk *walk, Bytes *value) {
    skip_spaces(walk);
    const char *text = walk->text.data;
    size_t start = walk->position, end = walk->text.length, at = start, depth = 0;
    for (; at < end; at++) {
        char byte = text[at];
        if (WEIGHTS[(unsigned char)byte] <= (depth > 0)) continue;
        if (byte == '"') {
            for (at++; at < end && text[at] != '"'; at++) at += text[at] == '\\';
            if (at >= end) return fail(walk);
        } else if (byte == '{' || byte == '[') {
            if (++depth > JSON_DEPTH_MAX && !walk->any_depth) return fail(walk);
        } else if (byte == '}' || byte == ']') {
            if (depth == 0) break;
            depth--;
        } else {
            break;
        }
    }
    walk->position = at;
    *value = (Bytes){text + start, at - start};
    return (depth == 0 && at > start) || fail(walk);
}

static JsonWalk walk_begin(Bytes text, char opener, char closer) {
    JsonWalk walk = {.text = text, .closer = closer};
    walk.malformed = !take(&walk, opener);
    return walk;
}

JsonWalk json_walk_object(Bytes text) { return walk_begin(text, '{', '}'); }
JsonWalk json_walk_array(Bytes text) { return walk_begin(text, '[', ']'); }

static bool reach_item(JsonWalk *walk) {
    if (walk->malformed) return false;
    if (take(walk, walk->closer)) {
        skip_spaces(walk);
        walk->malformed = !walk->is_inner && walk->position < walk->text.length;
        return false;
    }
    if (walk->started && !take(walk, ',')) return fail(walk);
    return walk->started = true;
}

bool json_next_item(JsonWalk *walk, Bytes *value) { return reach_item(walk) && take_value(walk, value); }

bool json_enter_array(JsonWalk *walk, JsonWalk *inner) {
    if (!reach_item(walk)) return false;
    *inner = (JsonWalk){walk->text, walk->position, ']', .is_inner = true};
    inner->malformed = !take(inner, '[');
    return true;
}

bool json_next_member(JsonWalk *walk, Bytes *key, Bytes *value) {
    if (!json_next_item(walk, key)) return false;
    return key->data[0] == '"' && take(walk, ':') ? take_value(walk, value) : fail(walk);
}

JsonShape json_shape(Bytes value) {
    if (value.length == 0) return SHAPE_NONE;
    char first = value.data[0];
    if (first == '"') return SHAPE_STRING;
    if (first == '[') return SHAPE_ARRAY;
    if (first == '{') return SHAPE_OBJECT;
    if (first == '-' || (first >= '0' && first <= '9')) return SHAPE_NUMBER;
    if (bytes_equal(value, bytes_of("true")) || bytes_equal(value, bytes_of("false"))) return SHAPE_BOOL;
    return bytes_equal(value, bytes_of("null")) ? SHAPE_NULL : SHAPE_NONE;
}

bool json_is_well_formed(Bytes value) {
    json_t *decoded = json_loadb(value.data, value.length, ANY_VALUE, NULL);
    json_decref(decoded);
    return decoded != NULL;
}

static bool is_plain(Bytes text) {
    for (size_t i = 0; i < text.length; i++)
        if ((unsigned char)text.data[i] < ' ' || text.data[i] == '\\' || text.data[i] == '"') return false;
    return true;
}

/* Gives the length that it wrote, or SIZE_MAX for a fault and for \u, which are left to Jansson. */
static size_t unescape_simply(Bytes text, char *out) {
    static const char escapes[] = "\"\\/bfnrt", meanings[] = "\"\\/\b\f\n\r\t";
    size_t length = 0;
    for (size_t i = 0; i < text.length; i++) {
        char byte = text.data[i];
        if ((unsigned char)byte < ' ' || byte == '"') return SIZE_MAX;
        if (byte == '\\') {
            const char *escape = ++i < text.length ? memchr(escapes, text.data[i], sizeof escapes - 1) : NULL;
            if (escape == NULL) return SIZE_MAX;
            byte = meanings[escape - escapes];
        }
        out[length++] = byte;
    }
    return length;
}

Status json_read_string(Arena *arena, Bytes value, Bytes *out) {
    if (value.length < 2 || value.data[0] != '"' || value.data[value.length - 1] != '"')
        return ENTAIL_INVALID_REQUEST;
    *out = (Bytes){value.data + 1, value.length - 2};
    if (is_plain(*out)) return ENTAIL_OK;
    char *text = ARENA_ARRAY(arena, char, out->length); /* No escape is shorter than what it stands for. */
    TRY_ALLOC(text);
    *out = (Bytes){text, unescape_simply(*out, text)};
    if (out->length != SIZE_MAX) return ENTAIL_OK;
    json_t *decoded = json_loadb(value.data, value.length, ANY_VALUE, NULL);
    out->length = json_string_length(decoded);
    if (decoded == NULL) return ENTAIL_INVALID_REQUEST;
    memcpy(text, json_string_value(decoded), out->length);
    json_decref(decoded);
    return ENTAIL_OK;
}

/* Moves past one or more digits. */
static bool take_digits(Bytes text, size_t *at) {
    size_t start = *at;
    while (*at < text.length && text.data[*at] >= '0' && text.data[*at] <= '9') ++*at;
    return *at > start;
}

static bool take_one_of(Bytes text, size_t *at, char one, char other) {
    bool found = *at < text.length && (text.data[*at] == one || text.data[*at] == other);
    *at += found;
    return found;
}

/* Not by Jansson, which takes ten times as long, and a load or a vector is mostly numbers. */
bool json_read_number(Bytes value, JsonNumber *out) {
    if (json_shape(value) != SHAPE_NUMBER) return false;
    bool negative = value.data[0] == '-';
    Bytes text = {value.data + negative, value.length - negative};
    size_t at = 0;
    if (!take_digits(text, &at) || (text.data[0] == '0' && at > 1)) return false;
    *out = (JsonNumber){.is_whole_text = at == text.length};
    if (take_one_of(text, &at, '.', '.') && !take_digits(text, &at)) return false;
    if (take_one_of(text, &at, 'e', 'E')) {
        take_one_of(text, &at, '+', '-');
        if (!take_digits(text, &at)) return false;
    }
    if (at != text.length) return false;
    out->fits = out->is_whole_text && read_int(text, negative, &out->integer);
    out->real = copysign(out->fits ? (double)out->integer : read_float(text), negative ? -1 : 1);
    return true;
}
