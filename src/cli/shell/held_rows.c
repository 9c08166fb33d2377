#include "cli/shell/held_rows.h"

typedef struct {
    size_t count, matched, length;
    char text[];
} HeldRow;

static void row_free(Map *held, HeldRow *row) { memory_free(held->memory, row, sizeof *row + row->length); }

static Status add(Map *held, Bytes text) {
    HeldRow *row = map_get(held, text);
    if (row != NULL) {
        row->count++;
        return ENTAIL_OK;
    }
    TRY_ALLOC(row = memory_alloc(held->memory, sizeof *row + text.length));
    *row = (HeldRow){.count = 1, .length = text.length};
    memcpy(row->text, text.data, text.length);
    Status status = map_put(held, (Bytes){row->text, row->length}, row);
    if (status != ENTAIL_OK) row_free(held, row);
    return status;
}

Status held_rows_apply(Map *held, const Json *inserted, const Json *retracted) {
    JSON_EACH(given, retracted) {
        HeldRow *row = map_get(held, given->text);
        if (row != NULL && --row->count == 0) row_free(held, map_remove(held, given->text));
    }
    JSON_EACH(given, inserted) TRY(add(held, given->text));
    return ENTAIL_OK;
}

static void append(Buffer *array, Bytes row) {
    if (!array->failed && array->data[array->length - 1] != '[') buffer_byte(array, ',');
    buffer_append(array, row.data, row.length);
}

void held_rows_compare(Map *held, const Json *rows, Buffer *out) {
    buffer_text(out, "[[");
    JSON_EACH(given, rows) {
        HeldRow *row = map_get(held, given->text);
        if (row != NULL && row->matched < row->count)
            row->matched++;
        else
            append(out, given->text);
    }
    buffer_text(out, "],[");
    size_t position = 0;
    for (HeldRow *row; (row = map_next(held, &position)) != NULL; row->matched = 0)
        for (; row->matched < row->count; row->matched++) append(out, (Bytes){row->text, row->length});
    buffer_text(out, "]]");
}

void held_rows_free(Map *held) {
    MAP_EACH(row, held, HeldRow) row_free(held, row);
    map_free(held);
}
