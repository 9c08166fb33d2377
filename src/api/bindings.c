/* A caller's values, and the parsing of a program with them. */
#include <math.h>

#include "api/api.h"
#include "lang/text.h"
#include "text/json.h"

Status api_string(const char *text, size_t length, Datum *out, Error *err) {
    if (text == NULL && length != 0) return error_set(err, ENTAIL_INVALID_REQUEST, "the string is NULL");
    *out =
        datum_string(length == ENTAIL_TERMINATED ? bytes_of(text) : (Bytes){length > 0 ? text : "", length});
    const char *fault = find_invalid_utf8(out->text);
    if (fault == NULL) return ENTAIL_OK;
    return error_set(err, ENTAIL_VALIDATION, "the string is not valid UTF-8 at byte %td",
                     fault - out->text.data + 1);
}

Status api_float(double value, Datum *out, Error *err) {
    *out = datum_float(value);
    return isfinite(value) ? ENTAIL_OK : error_set(err, ENTAIL_VALIDATION, "the float is not finite");
}

Status api_decimal(const char *digits, Datum *out, Error *err) {
    JsonNumber number;
    Decimal decimal;
    if (digits == NULL || !json_read_number(bytes_of(digits), &number) || !decimal_parse(bytes_of(digits), &decimal))
        return error_set(err, ENTAIL_VALIDATION, "a decimal is a JSON number of at most %d digits", DECIMAL_DIGITS_MAX);
    *out = number.fits ? datum_int(number.integer) : (Datum){TYPE_FLOAT, .real = number.real, .digits = digits};
    return ENTAIL_OK;
}

Status api_vector(const float *items, size_t count, Datum *out, Error *err) {
    static const float none[1];
    if (items == NULL && count != 0) return error_set(err, ENTAIL_INVALID_REQUEST, "the vector is NULL");
    for (size_t i = 0; i < count; i++)
        if (!isfinite(items[i]))
            return error_set(err, ENTAIL_VALIDATION, "element %zu of the vector is not finite", i + 1);
    *out = datum_vector(count > 0 ? items : none, count);
    return ENTAIL_OK;
}

static Status add_binding(Bindings *bindings, const char *name, Datum value, Error *err) {
    Bytes text = bytes_of(name);
    if (text.length == 0 || is_digit(name[0]) || word_end(name, text_end(text)) != text_end(text))
        return error_set(err, ENTAIL_INVALID_REQUEST,
                         "a name has letters, digits and underscores, and starts with no digit and no $");
    if (map_get(&bindings->by_name, text) != NULL)
        return error_set(err, ENTAIL_INVALID_REQUEST, "it is given twice");
    Parameter parameter = {.name = arena_text(&bindings->arena, text), .value = value};
    TRY_ALLOC(parameter.name && datum_keep(&bindings->arena, &parameter.value) &&
              ARENA_PUSH(&bindings->arena, bindings->list, parameter));
    return map_put(&bindings->by_name, bytes_of(parameter.name), bindings);
}

/* `checked` is the outcome of the value's check, whose words are in `err`. */
static Status bind(entail_session *session, const char *name, Datum value, Status checked, Error *err) {
    Failure *failure = &session->bindings.failure;
    if (failure->status == ENTAIL_OK) {
        Status status = checked != ENTAIL_OK ? checked : add_binding(&session->bindings, name, value, err);
        if (status == ENTAIL_OK) return status;
        failure->status =
            error_set(&failure->error, status, "Parameter '%s': %s", name, error_message(err, status));
    }
    return api_report(failure->status, &failure->error);
}

static Status bind_plain(entail_session *session, const char *name, Datum value) {
    Error err = {{0}};
    return bind(session, name, value, ENTAIL_OK, &err);
}

Status entail_bind_null(entail_session *session, const char *name) {
    return bind_plain(session, name, datum_null());
}

Status entail_bind_bool(entail_session *session, const char *name, bool value) {
    return bind_plain(session, name, datum_bool(value));
}

Status entail_bind_int(entail_session *session, const char *name, int64_t value) {
    return bind_plain(session, name, datum_int(value));
}

Status entail_bind_decimal(entail_session *session, const char *name, const char *digits) {
    Error err = {{0}};
    Datum value = datum_null();
    Status checked = api_decimal(digits, &value, &err);
    return bind(session, name, value, checked, &err);
}

Status entail_bind_float(entail_session *session, const char *name, double value) {
    Error err = {{0}};
    Datum datum = datum_null();
    Status status = api_float(value, &datum, &err);
    return bind(session, name, datum, status, &err);
}

Status entail_bind_string(entail_session *session, const char *name, const char *text, size_t length) {
    Error err = {{0}};
    Datum datum = datum_null();
    Status status = api_string(text, length, &datum, &err);
    return bind(session, name, datum, status, &err);
}

Status entail_bind_vector(entail_session *session, const char *name, const float *items, size_t count) {
    Error err = {{0}};
    Datum datum = datum_null();
    Status status = api_vector(items, count, &datum, &err);
    return bind(session, name, datum, status, &err);
}

void bindings_clear(Bindings *bindings, Memory *memory) {
    map_free(&bindings->by_name);
    arena_free(&bindings->arena);
    *bindings = (Bindings){.arena = arena_make(memory), .by_name = map_make(memory)};
}

Status bindings_parse(entail_session *session, const char *text, Program **out) {
    Bindings *bindings = &session->bindings;
    ParseOptions options = {.parameters = bindings->list.items, .parameter_count = bindings->list.count};
    Program *program = NULL;
    Status status = bindings->failure.status;
    if (status == ENTAIL_OK) status = program_parse(session->memory, bytes_of(text), &options, &program);
    api_report(status, &bindings->failure.error);
    bindings_clear(bindings, session->memory);
    if (status == ENTAIL_OK && program->error_count > 0) {
        status = api_fail(ENTAIL_VALIDATION, "%s", program->errors->message);
        program_free(program);
    }
    *out = status == ENTAIL_OK ? program : NULL;
    return status;
}
