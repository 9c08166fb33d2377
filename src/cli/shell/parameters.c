#include "cli/shell/parameters.h"

#include <stdlib.h>

#include "lang/lexer.h"
#include "lang/split.h"
#include "lang/text.h"
#include "protocol/decode.h"
#include "value/print.h"

static bool is_typed(const Json *value) {
    JsonNumber number;
    Bytes content;
    JsonShape shape = json_shape(value->text);
    JSON_EACH(item, value)
        if (!json_read_number(item->text, &number)) return false;
    return shape == SHAPE_NULL || shape == SHAPE_BOOL || shape == SHAPE_ARRAY ||
           json_read_string(value, &content) || json_read_number(value->text, &number);
}

/* What is not a JSON scalar or vector is text, and is put in quotes. */
static Status read_value(Arena *arena, Given *given, bool as_text, Error *err) {
    JsonDocument document FREED_BY(json_document_free) = json_document_make(arena->memory);
    Status status = json_parse(&document, given->json, JSON_DEPTH_MAX);
    Bytes text = document.root->text;
    /* With spaces around it, only a vector is still a value. */
    bool is_whole =
        text.data == given->json.data && (text.length == given->json.length || text.data[0] == '[');
    if (!as_text && json_shape(text) == SHAPE_ARRAY) given->parameter.list = text;
    if (status != ENTAIL_NO_MEMORY && (as_text || !is_whole || !is_typed(document.root))) {
        given->parameter.value = datum_string(given->json);
        Buffer quoted = buffer_make(arena->memory);
        print_json_string(&quoted, given->json);
        given->json = buffer_move(&quoted, arena);
        status = given->json.data != NULL ? ENTAIL_OK : ENTAIL_NO_MEMORY;
    } else if (status == ENTAIL_OK) {
        status = value_decode(arena, document.root, &given->parameter.value, err);
    }
    return status;
}

static Status parameters_add(Parameters *parameters, const char *assignment, bool as_text, Error *err) {
    Arena *arena = &parameters->arena;
    Bytes name = {assignment, strcspn(assignment, "=")};
    if (assignment[name.length] != '=' || !name_is_identifier(name) || name.length > PARAMETER_NAME_BYTES_MAX)
        return error_set(err, ENTAIL_INVALID_REQUEST,
                         "a parameter is NAME=VALUE, where the name has 1 to %d letters, digits and _, and "
                         "starts with no digit and no $",
                         PARAMETER_NAME_BYTES_MAX);
    for (size_t i = 0; i < parameters->given.count; i++)
        if (bytes_equal(name, bytes_of(parameters->given.items[i].parameter.name)))
            return error_set(err, ENTAIL_INVALID_REQUEST, "$%.*s is given twice", BYTES_ARG(name));
    Given given = {.parameter.name = arena_text(arena, name), .json = bytes_of(assignment + name.length + 1)};
    TRY_ALLOC(given.parameter.name);
    if (find_invalid_utf8(given.json) != NULL)
        return error_set(err, ENTAIL_INVALID_REQUEST, "the value of $%.*s is not UTF-8", BYTES_ARG(name));
    TRY_ALLOC(given.json.data = arena_text(arena, given.json));
    Status status = read_value(arena, &given, as_text, err);
    if (status == ENTAIL_NO_MEMORY) return status;
    if (status != ENTAIL_OK)
        return error_set(
            err, ENTAIL_INVALID_REQUEST,
            "the value of $%.*s is no int or float that can be kept exactly. Write a float with a "
            "point, or pass text with --param-text",
            BYTES_ARG(name));
    TRY_ALLOC(ARENA_PUSH(arena, parameters->given, given));
    return ENTAIL_OK;
}

static Status parameters_add_variable(Parameters *parameters, const char *assignment, Error *err) {
    const char *equals = strchr(assignment, '='), *value = equals != NULL ? getenv(equals + 1) : NULL;
    if (value == NULL)
        return error_set(err, ENTAIL_INVALID_REQUEST,
                         "--param-env takes NAME=VARIABLE, with a variable that is set");
    TRY_ALLOC(assignment =
                  arena_printf(&parameters->arena, "%.*s=%s", (int)(equals - assignment), assignment, value));
    return parameters_add(parameters, assignment, true, err);
}

void parameters_take_flag(void *context, const Flag *flag) {
    Parameters *parameters = context;
    const char *kind = strstr(flag->name, "--param");
    if (kind == NULL || parameters->status != ENTAIL_OK) return;
    parameters->status =
        strcmp(kind, "--param-env") == 0
            ? parameters_add_variable(parameters, flag->value, &parameters->err)
            : parameters_add(parameters, flag->value, strcmp(kind, "--param-text") == 0, &parameters->err);
}

static bool names(Bytes program, Given *given) {
    Bytes name = bytes_of(given->parameter.name);
    if (memchr(program.data, '$', program.length) == NULL || find_invalid_utf8(program) != NULL) return false;
    Splitter splitter = splitter_make(program);
    for (Piece piece; splitter_next(&splitter, &piece);) {
        const char *code = takes_free_text(piece.text) ? patterns_start(piece.text) : piece.text.data;
        if (code == NULL && starts_secret_command(piece.text)) code = piece.text.data; /* For a password. */
        if (code == NULL) continue;
        Bytes before = {0};
        for (Lexer lexer = lexer_make(text_between(code, text_end(piece.text)));
             lexer.token.kind != TOKEN_END; lexer_advance(&lexer)) {
            Bytes text = lexer.token.text;
            if (lexer.token.kind == TOKEN_PARAMETER &&
                bytes_equal(name, text_between(text.data + 1, text_end(text)))) {
                given->follows_in = bytes_equal(before, bytes_of("in"));
                return given->used = true;
            }
            before = text;
        }
    }
    return false;
}

void parameters_encode(Parameters *parameters, Bytes program, Buffer *out) {
    size_t count = 0;
    for (size_t i = 0; i < parameters->given.count; i++) {
        Given *given = &parameters->given.items[i];
        if (!names(program, given)) continue;
        Bytes json =
            given->follows_in && given->parameter.list.length > 0 ? given->parameter.list : given->json;
        buffer_printf(out, "%c\"%s\":%.*s", count++ == 0 ? '{' : ',', given->parameter.name, BYTES_ARG(json));
    }
    if (count > 0) buffer_byte(out, '}');
}

Status parameters_parse(Parameters *parameters, Bytes program, Program **out) {
    Arena arena FREED_BY(arena_free) = arena_make(cli_memory());
    LIST(Parameter) named = {0};
    for (size_t i = 0; i < parameters->given.count; i++) {
        Given *given = &parameters->given.items[i];
        if (names(program, given)) TRY_ALLOC(ARENA_PUSH(&arena, named, given->parameter));
    }
    ParseOptions options = {named.items, named.count, .max_depth = TERM_DEPTH_MAX};
    return program_parse(cli_memory(), program, &options, out);
}

const char *parameters_unused(const Parameters *parameters) {
    for (size_t i = 0; i < parameters->given.count; i++)
        if (!parameters->given.items[i].used) return parameters->given.items[i].parameter.name;
    return NULL;
}
