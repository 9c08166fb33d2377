#include "cli/fields.h"

static bool is_string(Bytes value, const char *text) {
    return value.length >= 2 && value.data[0] == '"' &&
           bytes_equal((Bytes){value.data + 1, value.length - 2}, bytes_of(text));
}

Bytes field(Bytes object, const char *name) {
    JsonWalk walk = json_walk_object(object);
    walk.any_depth = true;
    for (Bytes key, value; json_next_member(&walk, &key, &value);)
        if (is_string(key, name)) return value;
    return bytes_of("");
}

bool field_is(Bytes object, const char *name, const char *text) {
    return is_string(field(object, name), text);
}

uint64_t field_number(Bytes object, const char *name) {
    Bytes value = field(object, name);
    uint64_t number = 0;
    for (size_t i = 0; i < value.length; i++) {
        if (value.data[i] < '0' || value.data[i] > '9') return 0;
        number = number * 10 + (uint64_t)(value.data[i] - '0');
    }
    return number;
}

const char *field_text(Arena *arena, Bytes object, const char *name) {
    Bytes text;
    if (json_read_string(arena, field(object, name), &text) != ENTAIL_OK) return "";
    const char *copy = arena_text(arena, text);
    return copy != NULL ? copy : "";
}

JsonWalk items_of(Bytes array) {
    JsonWalk walk = json_walk_array(array);
    walk.any_depth = true;
    return walk;
}

size_t item_count(Bytes array) {
    size_t count = 0;
    JsonWalk walk = items_of(array);
    for (Bytes item; json_next_item(&walk, &item);) count++;
    return count;
}

Bytes value_text(Arena *arena, Bytes value) {
    Bytes text;
    return json_read_string(arena, value, &text) == ENTAIL_OK ? text : value;
}

void items_append(Buffer *out, Bytes array) {
    JsonWalk walk = items_of(array);
    Bytes first;
    if (out->length == 0) buffer_text(out, "[]");
    if (out->failed || !json_next_item(&walk, &first)) return;
    out->length--;
    if (out->length > 1) buffer_byte(out, ',');
    buffer_append(out, first.data, (size_t)(array.data + array.length - first.data));
}
