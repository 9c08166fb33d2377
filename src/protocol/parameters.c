/* The values of "params". A bare value is refused wherever a client's JSON library may have lost its type or
 * its digits on the way; the tagged form is exact. Messages name a parameter and never show its value. */
#include <math.h>

#include "base/map.h"
#include "base/scan.h"
#include "protocol/decode.h"
#include "value/float_text.h"

typedef struct {
    Arena *arena;
    Error *err;
    Bytes name; /* Its `data` is NULL if the value is no parameter's. */
} Reader;

static Status refuse(const Reader *reader, const char *fault) {
    if (reader->name.data == NULL) return error_set(reader->err, ENTAIL_INVALID_REQUEST, "%s", fault);
    return error_set(reader->err, ENTAIL_INVALID_REQUEST, "Invalid parameter '%.*s': %s",
                     BYTES_ARG(client_excerpt(reader->name)), fault);
}

static Status read_text(const Reader *reader, const Json *value, Bytes *out) {
    Status status = json_keep_string(reader->arena, value, out);
    return status == ENTAIL_INVALID_REQUEST ? refuse(reader, "expected a valid JSON string") : status;
}

static Status read_string(const Reader *reader, const Json *value, Datum *out) {
    *out = datum_string((Bytes){"", 0});
    return read_text(reader, value, &out->text);
}

static Status read_bool(const Reader *reader, const Json *value, Datum *out) {
    *out = datum_bool(value->text.data[0] == 't');
    return json_shape(value->text) == SHAPE_BOOL ? ENTAIL_OK : refuse(reader, "expected true or false");
}

static Status read_vector(const Reader *reader, const Json *value, Datum *out) {
    static const char fault[] = "a vector is a list of numbers, each within the range of a 32-bit float";
    if (json_shape(value->text) != SHAPE_ARRAY) return refuse(reader, fault);
    float *items = ARENA_ARRAY(reader->arena, float, value->count);
    TRY_ALLOC(items);
    *out = datum_vector(items, value->count);
    JSON_EACH(item, value) {
        JsonNumber number;
        if (!json_read_number(item->text, &number) || isinf((float)number.real)) return refuse(reader, fault);
        *items++ = (float)number.real;
    }
    return ENTAIL_OK;
}

static Status note_digits(const Reader *reader, Bytes text, Datum *real) {
    take_one_of(&text, "-");
    TRY_ALLOC(datum_note_digits(reader->arena, text, real));
    return ENTAIL_OK;
}

/* No int has the size of such a number, and no float its digits, so only a decimal can be meant. */
static bool is_long_decimal(Bytes text, const JsonNumber *number) {
    Decimal decimal;
    char shortest[FLOAT_TEXT_BYTES_MAX];
    bool marks_whole = text.length > 2 && memcmp(text.data + text.length - 2, "e0", 2) == 0;
    return decimal_parse(text, &decimal) &&
           (marks_whole || (number->is_whole_text ? fabs(number->real) > 0x1p64 : text.length > float_format(number->real, FLOAT_MARKED, shortest) + 1));
}

static Status read_bare_number(const Reader *reader, const Json *value, Datum *out) {
    JsonNumber number;
    if (!json_read_number(value->text, &number)) return refuse(reader, "it is not a valid JSON number");
    if (number.real == 0 && signbit(number.real))
        return refuse(reader, "a bare -0 is ambiguous; send 0 or {\"float\":-0.0}");
    if (!number.fits && fabs(number.real) >= 0x1p63 && !is_long_decimal(value->text, &number))
        return refuse(
            reader, "a whole number of size 2^63 or more is no int; if it is a float, send {\"float\":...}");
    /* Field by field, since copying a whole Datum that was just built stalls the processor. */
    out->type = number.fits ? TYPE_INT : TYPE_FLOAT;
    if (number.fits)
        out->integer = number.integer;
    else
        out->real = number.real;
    return number.fits ? ENTAIL_OK : note_digits(reader, value->text, out);
}

static Status read_int(const Reader *reader, const Json *value, Datum *out) {
    JsonNumber number;
    if (!json_read_number(json_display(value), &number) || !number.fits)
        return refuse(reader, "an int is a whole number within 64 bits, with no point or exponent");
    *out = datum_int(number.integer);
    return ENTAIL_OK;
}

/* Whether the text is a 64-bit integer, signed or not, that its nearest double does not equal. */
static bool loses_digits(Bytes value, const JsonNumber *number) {
    if (number->fits) return number->real >= 0x1p63 || (int64_t)number->real != number->integer;
    if (!number->is_whole_text || number->real < 0) return false;
    uint64_t exact = 0;
    for (size_t i = 0; i < value.length; i++)
        if (__builtin_mul_overflow(exact, 10, &exact) ||
            __builtin_add_overflow(exact, value.data[i] - '0', &exact))
            return false;
    return number->real >= 0x1p64 || (uint64_t)number->real != exact;
}

static Status read_float(const Reader *reader, const Json *value, Datum *out) {
    JsonNumber number;
    if (!json_read_number(value->text, &number) || isinf(number.real))
        return refuse(reader, "a float is a finite number");
    if (loses_digits(value->text, &number)) return refuse(reader, "no float equals this integer");
    *out = datum_float(number.real);
    return ENTAIL_OK;
}

static Status read_tagged(const Reader *reader, const Json *object, Datum *out) {
    static const struct {
        const char *tag;
        Status (*read)(const Reader *reader, const Json *value, Datum *out);
    } types[] = {{"int", read_int},
                 {"float", read_float},
                 {"string", read_string},
                 {"bool", read_bool},
                 {"vector", read_vector}};
    JSON_EACH_KEY(tag, object) {
        if (json_next(json_next(tag)) != json_next(object)) break;
        for (size_t i = 0; i < COUNT_OF(types); i++)
            if (json_is(tag, types[i].tag)) return types[i].read(reader, json_next(tag), out);
    }
    return refuse(reader, "an object must have exactly one of the keys int, float, string, bool and vector");
}

static Status read_value(const Reader *reader, const Json *value, Datum *out) {
    switch (json_shape(value->text)) {
    case SHAPE_BOOL: return read_bool(reader, value, out);
    case SHAPE_NUMBER: return read_bare_number(reader, value, out);
    case SHAPE_STRING: return read_string(reader, value, out);
    case SHAPE_ARRAY: return read_vector(reader, value, out);
    case SHAPE_OBJECT: return read_tagged(reader, value, out);
    case SHAPE_NULL: *out = datum_null(); return ENTAIL_OK;
    default: return refuse(reader, "it is not valid JSON");
    }
}

Status value_decode(Arena *arena, const Json *value, Datum *out, Error *err) {
    return read_value(&(Reader){.arena = arena, .err = err}, value, out);
}

/* An array is a list for `in`, and perhaps a vector too. */
static Status read_array(const Reader *reader, const Json *array, Parameter *out) {
    out->list = array->text;
    Status status = read_vector(reader, array, &out->value);
    if (status != ENTAIL_INVALID_REQUEST) return status;
    out->value = datum_null();
    out->is_only_list = true;
    JSON_EACH(item, array) {
        JsonShape shape = json_shape(item->text);
        if (shape == SHAPE_ARRAY || shape == SHAPE_OBJECT)
            return refuse(reader, "an array holds only numbers, strings, bools and null");
        TRY(read_value(reader, item, &(Datum){0}));
    }
    return ENTAIL_OK;
}

static Status add_parameter(Reader *reader, Map *seen, const Json *key, ClientFrame *out) {
    Bytes name;
    reader->name = key->text;
    TRY(read_text(reader, key, &name));
    reader->name = name;
    if (!name_is_identifier(name) || name.length > PARAMETER_NAME_BYTES_MAX)
        return refuse(reader, "a name has 1 to 64 letters, digits and underscores, and starts with no digit");
    if (map_get(seen, name) != NULL) return refuse(reader, "it is given twice");
    TRY(map_put(seen, name, reader));

    Parameter parameter = {.name = arena_text(reader->arena, name)};
    TRY_ALLOC(parameter.name);
    const Json *value = json_next(key);
    TRY(json_shape(value->text) == SHAPE_ARRAY ? read_array(reader, value, &parameter)
                                               : read_value(reader, value, &parameter.value));
    TRY_ALLOC(ARENA_PUSH(reader->arena, out->parameters, parameter));
    size_t content = parameter.is_only_list ? parameter.list.length : datum_content(parameter.value).length;
    out->parameter_bytes += name.length + (content > 0 ? content : sizeof(int64_t));
    return ENTAIL_OK;
}

Status parameters_decode(Arena *arena, const Json *value, ClientFrame *out, Error *err) {
    if (json_shape(value->text) != SHAPE_OBJECT)
        return error_set(err, ENTAIL_INVALID_REQUEST, "Invalid message: 'params' must be a JSON object");
    Reader reader = {.arena = arena, .err = err};
    Map seen FREED_BY(map_free) = map_make(arena->memory);
    JSON_EACH_KEY(key, value) TRY(add_parameter(&reader, &seen, key, out));
    return ENTAIL_OK;
}
