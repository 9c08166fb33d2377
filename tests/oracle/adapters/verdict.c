#include "adapters/verdict.h"

void verdict_complain(Verdict *verdict, const char *complaint) {
    if (verdict->complaint != NULL) return;
    const History *history = verdict->history;
    const char *step =
        verdict->step < history->steps.count ? history->steps.items[verdict->step].text : "the end";
    verdict->complaint =
        region_printf(history->region, "at step %zu, %s\n%s", verdict->step + 1, step, complaint);
}

void verdict_compare(Verdict *verdict, const char *source, const Statement *query, const RowSet *expected,
                     const RowSet *actual) {
    verdict->answers++;
    if (rowset_equal(expected, actual)) return;
    Text text = text_make(verdict->history->region);
    text_add(&text, "%s %.*s\n  expected: ", source, BYTES_ARG(query->source));
    rowset_print(&text, expected);
    text_add(&text, "\n  actual:   ");
    rowset_print(&text, actual);
    verdict_complain(verdict, text.data);
}

static Cell cell_of_number(const char *digits) {
    Decimal decimal;
    return strpbrk(digits, "eE") == NULL && exact_of_text(digits, &decimal)
               ? cell_on_wire(cell_decimal(decimal))
               : cell_null();
}

static bool is_of_number(char byte) { return byte != '\0' && strchr("0123456789-+.eE", byte) != NULL; }

json_t *json_with_decimals(Region *region, Bytes text, size_t flags) {
    Text marked = text_make(region);
    size_t copied = 0;
    bool in_string = false;
    for (size_t at = 0; at < text.length; at++) {
        size_t end = at;
        while (!in_string && end < text.length && is_of_number(text.data[end])) end++;
        if (text.data[at] == '"') in_string = !in_string;
        if (text.data[at] == '\\') at++;
        if (end <= at) continue;
        const char *digits = end - at > strlen("0.5") ? region_text(region, text.data + at, end - at) : "";
        if (cell_of_number(digits).type == TYPE_DECIMAL) {
            text_add(&marked, "%.*s{\"decimal\":\"%s\"}", (int)(at - copied), text.data + copied, digits);
            copied = end;
        }
        at = end - 1;
    }
    text_add(&marked, "%.*s", (int)(text.length - copied), text.data + copied);
    return json_loadb(marked.data, marked.length, flags | JSON_ALLOW_NUL, NULL);
}

Cell cell_from_json(Region *region, const json_t *value) {
    const char *digits = json_string_value(json_object_get(value, "decimal"));
    if (digits != NULL) return cell_of_number(digits);
    if (json_is_integer(value)) return cell_int(json_integer_value(value));
    if (json_is_real(value)) return cell_float(json_real_value(value));
    if (json_is_boolean(value)) return cell_bool(json_is_true(value));
    if (json_is_string(value))
        return cell_of(datum_string((Bytes){json_string_value(value), json_string_length(value)}));
    if (!json_is_array(value)) return cell_null();
    float *items = NEW(region, float, json_array_size(value));
    for (size_t i = 0; i < json_array_size(value); i++)
        items[i] = (float)json_number_value(json_array_get(value, i));
    return cell_of(datum_vector(items, json_array_size(value)));
}

const Cell *row_from_json(Region *region, Bytes text, uint32_t *arity) {
    json_t *array = json_with_decimals(region, text, 0);
    *arity = (uint32_t)json_array_size(array);
    Cell *row = json_is_array(array) ? NEW(region, Cell, *arity) : NULL;
    for (uint32_t i = 0; row != NULL && i < *arity; i++) {
        row[i] = cell_from_json(region, json_array_get(array, i));
        if (json_is_object(json_array_get(array, i)) && row[i].type != TYPE_DECIMAL) row = NULL;
    }
    json_decref(array);
    return row;
}
