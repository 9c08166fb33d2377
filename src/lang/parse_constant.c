/* Numbers, strings, bools, null, vectors and parameters. */
#include <math.h>
#include <utf8proc.h>

#include "lang/number.h"
#include "lang/parser.h"
#include "lang/suggest.h"

Status parse_number(Parser *parser, Datum *out) {
    bool negative = consume(parser, TOKEN_MINUS);
    if (!token_is_number(current(parser))) return parser_fail_expected(parser, "a number");
    int64_t integer;
    if (current(parser) == TOKEN_INT && read_int(current_text(parser), negative, &integer)) {
        *out = datum_int(integer);
    } else {
        double real = read_float(current_text(parser));
        if (isinf(real))
            return parser_fail(parser, here(parser),
                               "This number is too large: a float ends at about 1.8e308");
        *out = datum_float(negative ? -real : real);
        TRY_ALLOC(datum_note_digits(parser->arena, current_text(parser), out));
    }
    advance(parser);
    return ENTAIL_OK;
}

/* In a stored fact, the column decides. */
static Status check_whole(Parser *parser, const char *start, Datum number) {
    char first = parser->piece.text.data[0];
    bool is_fact = !parser->piece.has_arrow && (first == '+' || first == '-');
    if (!datum_is_long_whole(number) || (is_fact && datum_to_decimal(number, &(Decimal){0})))
        return ENTAIL_OK;
    return parser_fail(parser, start, LONG_WHOLE_MESSAGE);
}

static bool starts_with_date(Bytes text) {
    static const char FORM[] = "0000-00-00";
    bool fits = text.length >= strlen(FORM);
    for (size_t i = 0; fits && i < strlen(FORM); i++)
        fits = FORM[i] == '-' ? text.data[i] == '-' : is_digit(text.data[i]);
    return fits && (text.length == strlen(FORM) || !is_digit(text.data[strlen(FORM)]));
}

static Status parse_exact_number(Parser *parser, Datum *out) {
    const char *start = here(parser);
    if (current_text(parser).length == 4 &&
        starts_with_date(text_between(start, text_end(parser->piece.text))))
        return parser_fail(parser, start,
                           "'%.10s' may be a date or a code: put it in double quotes, or put spaces around "
                           "its operators to compute it. parse_time(\"%.10s\") gives its time",
                           start, start);
    TRY(parse_number(parser, out));
    return check_whole(parser, start, *out);
}

/* The code unit of a \u escape at `at`, or -1 if there is none. */
static int32_t read_code_unit(const char *at, const char *end) {
    if (end - at < 6 || at[0] != '\\' || at[1] != 'u') return -1;
    int32_t unit = 0;
    for (int i = 2; i < 6; i++) {
        int letter = at[i] | ('a' - 'A');
        if (!is_digit(at[i]) && (letter < 'a' || letter > 'f')) return -1;
        unit = unit * 16 + (is_digit(at[i]) ? at[i] - '0' : letter - 'a' + 10);
    }
    return unit;
}

static char simple_escape(char letter) {
    switch (letter) {
    case '"':
    case '\\': return letter;
    case 'n': return '\n';
    case 't': return '\t';
    case 'r': return '\r';
    default: return '\0';
    }
}

static Status decode_escapes(Parser *parser, Bytes *text) {
    char *decoded = ARENA_ARRAY(parser->arena, char, text->length); /* No escape grows. */
    TRY_ALLOC(decoded);
    size_t length = 0;
    const char *end = text_end(*text);
    for (const char *at = text->data; at < end;) {
        int32_t character = read_code_unit(at, end);
        if (character >= 0xD800 && character <= 0xDFFF) {
            int32_t low = read_code_unit(at + 6, end);
            if (character >= 0xDC00 || low < 0xDC00 || low > 0xDFFF)
                return parser_fail(
                    parser, at,
                    "%.6s is half of a surrogate pair: write both halves, or the character itself", at);
            character = 0x10000 + ((character - 0xD800) << 10) + (low - 0xDC00);
            at += 6;
        }
        if (character >= 0) {
            length += (size_t)utf8proc_encode_char(character, (uint8_t *)decoded + length);
            at += 6;
        } else if (*at == '\\' && simple_escape(at[1]) != '\0') {
            decoded[length++] = simple_escape(at[1]);
            at += 2;
        } else {
            decoded[length++] = *at++;
        }
    }
    *text = (Bytes){decoded, length};
    return ENTAIL_OK;
}

static Status check_string_size(Parser *parser, Bytes text) {
    size_t limit = parser->options.max_string_bytes;
    if (limit == 0 || text.length <= limit) return ENTAIL_OK;
    return parser_fail(parser, here(parser),
                       "This string has %zu bytes, and the limit is %zu (max_string_value_bytes)",
                       text.length, limit);
}

static Status parse_string(Parser *parser, Datum *out) {
    Bytes text = {here(parser) + 1, current_text(parser).length - 2};
    if (memchr(text.data, '\\', text.length) != NULL) TRY(decode_escapes(parser, &text));
    TRY(check_string_size(parser, text));
    *out = datum_string(text);
    advance(parser);
    return ENTAIL_OK;
}

Status fail_parameter_in_command(Parser *parser, const char *at) {
    return parser_fail(parser, at, "A dot command cannot take a parameter: write the value in its place");
}

static Status fail_not_given(Parser *parser, Bytes name) {
    Suggestion suggestion = {.wanted = arena_text(parser->arena, excerpt(name))};
    TRY_ALLOC(suggestion.wanted);
    for (size_t i = 0; i < parser->options.parameter_count; i++)
        suggestion_offer(&suggestion, parser->options.parameters[i].name);
    if (suggestion.best == NULL)
        return parser_fail(parser, here(parser), "Parameter $%s is used but was not given",
                           suggestion.wanted);
    return parser_fail(parser, here(parser), "Parameter $%s is used but was not given. Did you mean $%s?",
                       suggestion.wanted, suggestion.best);
}

/* Once for each parameter, however often it is used. */
static Status copy_argument(Parser *parser, Argument *argument) {
    Datum *value = &argument->value;
    Bytes content = datum_content(*value);
    if (value->type == TYPE_STRING) {
        TRY(check_string_size(parser, content));
        if (find_invalid_utf8(content) != NULL)
            return parser_fail(parser, here(parser), "Parameter $%.*s is not valid UTF-8",
                               BYTES_ARG(excerpt(argument->name)));
    }
    TRY_ALLOC(datum_keep(parser->arena, value));
    argument->used = true;
    return ENTAIL_OK;
}

static bool has_literal(Datum value) {
    if (value.type == TYPE_VECTOR)
        for (size_t i = 0; i < value.vector.count; i++)
            if (!isfinite(value.vector.items[i])) return false;
    return value.type != TYPE_QVECTOR && (value.type != TYPE_FLOAT || isfinite(value.real));
}

static Status find_argument(Parser *parser, Argument **out) {
    if (parser->refuses_parameters) return fail_parameter_in_command(parser, here(parser));
    Bytes name = text_between(here(parser) + 1, text_end(current_text(parser)));
    if ((*out = map_get(&parser->arguments_by_name, name)) == NULL) return fail_not_given(parser, name);
    return (*out)->used ? ENTAIL_OK : copy_argument(parser, *out);
}

Status parse_list_parameter(Parser *parser, Datum *out) {
    Argument *argument = NULL;
    TRY(find_argument(parser, &argument));
    ASSERT(argument != NULL);
    Bytes name = excerpt(argument->name);
    if (argument->list.length == 0)
        return parser_fail(
            parser, here(parser),
            "Parameter $%.*s is no list. Give it as a JSON array or, if it is the text of one, "
            "write json_items($%.*s)",
            BYTES_ARG(name), BYTES_ARG(name));
    if (!argument->list_is_kept) TRY_ALLOC(argument->list.data = arena_text(parser->arena, argument->list));
    argument->list_is_kept = true;
    *out = datum_string(argument->list);
    advance(parser);
    return ENTAIL_OK;
}

static Status parse_parameter(Parser *parser, Datum *out) {
    Argument *argument = NULL;
    TRY(find_argument(parser, &argument));
    ASSERT(argument != NULL);
    Bytes name = argument->name;
    if (argument->is_only_list)
        return parser_fail(parser, here(parser),
                           "Parameter $%.*s is a list, which can only follow 'in'. A vector holds only "
                           "numbers, each within the range of a 32-bit float",
                           BYTES_ARG(excerpt(name)));
    /* A rule is kept as text. */
    if (parser->piece.has_arrow && !has_literal(argument->value))
        return parser_fail(parser, here(parser),
                           "Parameter $%.*s does not fit here: no literal could stand for its value",
                           BYTES_ARG(excerpt(name)));
    *out = argument->value;
    TRY(check_whole(parser, here(parser), *out));
    advance(parser);
    return ENTAIL_OK;
}

static Status parse_element(Parser *parser, float *out) {
    const char *start = here(parser);
    Datum number = datum_null();
    TRY(current(parser) == TOKEN_PARAMETER ? parse_parameter(parser, &number)
                                           : parse_number(parser, &number));
    if (!datum_is_number(number)) return parser_fail(parser, start, "A vector holds only numbers");
    *out = (float)(number.type == TYPE_INT ? (double)number.integer : number.real) +
           0.0F; /* There is one zero. */
    if (isfinite(*out)) return ENTAIL_OK;
    return parser_fail(parser, start,
                       "This number is too large for a vector, whose elements end at about 3.4e38");
}

/* vector = "[" [ number { "," number } ] "]" */
static Status parse_vector(Parser *parser, Datum *out) {
    advance(parser);
    size_t mark = parser->stack->length;
    size_t count = 0;
    for (; !consume(parser, TOKEN_CLOSE_SQUARE); count++) {
        if (count > 0) TRY(parser_expect(parser, TOKEN_COMMA, "',' or ']'"));
        float element = 0;
        TRY(parse_element(parser, &element));
        TRY(stack_push(parser, &element, sizeof element));
    }
    *out = datum_vector(stack_take(parser, mark), count);
    TRY_ALLOC(out->vector.items);
    return ENTAIL_OK;
}

bool starts_constant(const Parser *parser) {
    switch (current(parser)) {
    case TOKEN_INT:
    case TOKEN_FLOAT:
    case TOKEN_STRING:
    case TOKEN_PARAMETER:
    case TOKEN_OPEN_SQUARE: return true;
    case TOKEN_MINUS: return token_is_number(peek(parser));
    default: return current_is(parser, "true") || current_is(parser, "false") || current_is(parser, "null");
    }
}

Status parse_constant(Parser *parser, Datum *out) {
    switch (current(parser)) {
    case TOKEN_STRING: return parse_string(parser, out);
    case TOKEN_PARAMETER: return parse_parameter(parser, out);
    case TOKEN_OPEN_SQUARE: return parse_vector(parser, out);
    case TOKEN_NAME:
        *out = current_is(parser, "null") ? datum_null() : datum_bool(current_is(parser, "true"));
        advance(parser);
        return ENTAIL_OK;
    default: return parse_exact_number(parser, out);
    }
}
