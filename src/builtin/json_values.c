#include "builtin/json_values.h"

#include <math.h>

#include "builtin/family.h"
#include "text/json.h"

/* The root is JSON_ABSENT unless all of the text is JSON. */
static Status parse_whole(JsonDocument *document, Bytes text) {
    if (json_parse(document, text, JSON_TRUSTED_DEPTH_MAX) == ENTAIL_NO_MEMORY) return ENTAIL_NO_MEMORY;
    if (!json_is_well_formed(document->root)) document->root = &JSON_ABSENT;
    return ENTAIL_OK;
}

static Datum number_value(Bytes text) {
    JsonNumber number;
    if (!json_read_number(text, &number)) return datum_null();
    if (number.fits) return datum_int(number.integer);
    return number.is_whole_text || !isfinite(number.real) ? datum_string(text) : datum_float(number.real);
}

/* The result borrows from the parsed text or from `scratch`, which is empty, so it outlasts the document. */
static Datum to_value(const Json *value, Buffer *scratch) {
    Bytes content;
    switch (json_shape(value->text)) {
    case SHAPE_BOOL: return datum_bool(value->text.data[0] == 't');
    case SHAPE_NUMBER: return number_value(value->text);
    case SHAPE_STRING:
        content = json_display(value);
        buffer_append(scratch, content.data, content.length);
        break;
    case SHAPE_ARRAY:
    case SHAPE_OBJECT: json_print(scratch, value, ","); break;
    default: return datum_null();
    }
    return datum_string(buffer_bytes(scratch));
}

static const Json *step_into(const Json *value, Datum step) {
    if (step.type == TYPE_STRING) return json_member(value, step.text);
    int64_t index = step.integer < 0 ? step.integer + value->count : step.integer;
    return index >= 0 && index < value->count ? json_at(value, (size_t)index) : &JSON_ABSENT;
}

Datum call_json_get(const Datum *arguments, size_t count, Buffer *scratch) {
    JsonDocument document FREED_BY(json_document_free) = json_document_make(scratch->memory);
    scratch->failed = parse_whole(&document, arguments[0].text) != ENTAIL_OK;
    const Json *value = document.root;
    for (size_t i = 1; i < count; i++) value = step_into(value, arguments[i]);
    Datum result = to_value(value, scratch);
    if (result.type != TYPE_FLOAT) return result;
    buffer_append(scratch, value->text.data, value->text.length);
    buffer_byte(scratch, '\0');
    result.digits = scratch->failed ? NULL : scratch->data; /* For to_decimal. */
    return result;
}

Status json_each_item(Memory *memory, Bytes text, bool as_decimals, JsonItemFn *visit, void *context) {
    JsonDocument document FREED_BY(json_document_free) = json_document_make(memory);
    Buffer scratch FREED_BY(buffer_free) = buffer_make(memory);
    TRY(parse_whole(&document, text));
    JSON_EACH(item, document.root) {
        buffer_clear(&scratch);
        Datum value = to_value(item, &scratch);
        TRY(buffer_status(&scratch));
        Decimal decimal;
        if (as_decimals && decimal_parse(item->text, &decimal)) value = datum_decimal(decimal);
        TRY(visit(context, value));
    }
    return ENTAIL_OK;
}
