#include "model/json.h"

#include <jansson.h>
#include <math.h>
#include <stdlib.h>

/* NULL if it is no JSON. */
static json_t *parse(Context *context, Cell text) {
    if (text.type != TYPE_STRING) return NULL;
    json_error_t error;
    json_t *value =
        json_loadb(text.content->data, text.content->length, JSON_DECODE_ANY | JSON_ALLOW_NUL, &error);
    if (value == NULL && json_error_code(&error) == json_error_numeric_overflow)
        context_give_up(context, "a JSON number that is too large");
    context_spend(context, text.content->length);
    return value;
}

static const char *dumped(Region *region, const json_t *value) {
    char *text = json_dumps(value, JSON_COMPACT | JSON_ENCODE_ANY | JSON_REAL_PRECISION(15));
    ASSERT(text != NULL);
    const char *kept = region_printf(region, "%s", text);
    free(text);
    return kept;
}

static const char *without_spaces(Region *region, const char *text) {
    Text rest = text_make(region);
    for (; *text != '\0'; text++)
        if (*text != ' ') text_add(&rest, "%c", *text);
    return rest.data;
}

/* An array or an object keeps the spelling that it has in `text`, which Jansson forgets. */
static Cell cell_of_part(Context *context, Cell text, const json_t *value) {
    if (json_is_integer(value)) return cell_int(json_integer_value(value));
    if (json_is_real(value)) return cell_float(json_real_value(value));
    if (json_is_boolean(value)) return cell_bool(json_is_true(value));
    if (json_is_string(value))
        return cell_of(datum_string((Bytes){json_string_value(value), json_string_length(value)}));
    if (value == NULL || json_is_null(value)) return cell_null();
    Region *region = context->region;
    const char *part = dumped(region, value);
    if (strstr(without_spaces(region, text.content->data), without_spaces(region, part)) == NULL)
        context_give_up(context, "JSON that is spelt in an unusual way");
    return cell_of(datum_string(bytes_of(part)));
}

bool json_text_is_array(Context *context, Cell text) {
    json_t *value = parse(context, text);
    bool is_array = json_is_array(value);
    json_decref(value);
    return is_array;
}

Cell json_text_get(Context *context, Cell text, const Cell *steps, uint32_t count) {
    json_t *whole = parse(context, text);
    const json_t *value = whole;
    EACH(step, steps, count, const Cell) {
        size_t from_end = step->integer < 0 ? json_array_size(value) : 0;
        value = step->type == TYPE_STRING
                    ? json_object_getn(value, step->content->data, step->content->length)
                : step->type == TYPE_INT ? json_array_get(value, from_end + (size_t)step->integer)
                                         : NULL;
    }
    Cell found = cell_of_part(context, text, value);
    json_decref(whole);
    return found;
}

const RowSet *json_text_items(Context *context, Cell text) {
    json_t *array = parse(context, text);
    size_t count = json_array_size(array);
    Cell *all = NEW(context->region, Cell, count);
    for (size_t i = 0; i < count; i++) all[i] = cell_of_part(context, text, json_array_get(array, i));
    json_decref(array);
    RowSet *items = rowset_new(context->region, 1);
    EACH(item, all, count, const Cell) {
        bool is_first = true;
        EACH(other, all, count, const Cell)
            is_first &=
                cell_order(*other, *item) >= 0 || !cell_test(*other, COMPARE_EQUAL, *item, WITH_LITERAL);
        if (is_first) rowset_add(items, item);
    }
    return items;
}

Cell json_text_of_list(Context *context, const Cell *values, size_t count) {
    Text text = text_make(context->region);
    text_add(&text, "[");
    for (size_t i = 0; i < count; i++) {
        Cell value = cell_on_wire(values[i]);
        bool has_exponent = value.type == TYPE_FLOAT && value.real != 0 &&
                            (fabs(value.real) < 1e-4 || fabs(value.real) >= 1e15);
        if (has_exponent || value.type == TYPE_VECTOR || value.type == TYPE_QVECTOR)
            context_give_up(context, "the JSON of a vector, or of a very large or small float");
        if (i > 0) text_add(&text, ",");
        if (value.type != TYPE_STRING) {
            cell_print(&text, value);
            continue;
        }
        json_t *string = json_stringn(value.content->data, value.content->length);
        text_add(&text, "%s", dumped(context->region, string));
        json_decref(string);
    }
    text_add(&text, "]");
    context_spend(context, text.length);
    return cell_of(datum_string(bytes_of(text.data)));
}
