#include "cli/shell/held_rows.h"

#include "cli/fields.h"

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

Status held_rows_apply(Map *held, Bytes inserted, Bytes retracted) {
    Bytes text;
    for (JsonWalk walk = items_of(retracted); json_next_item(&walk, &text);) {
        HeldRow *row = map_get(held, text);
        if (row != NULL && --row->count == 0) row_free(held, map_remove(held, text));
    }
    for (JsonWalk walk = items_of(inserted); json_next_item(&walk, &text);) TRY(add(held, text));
    return ENTAIL_OK;
}

static void append(Buffer *array, Bytes row) {
    if (array->length > 1) buffer_byte(array, ',');
    buffer_append(array, row.data, row.length);
}

Status held_rows_compare(Map *held, Bytes rows, Buffer *inserted, Buffer *retracted) {
    buffer_byte(inserted, '[');
    buffer_byte(retracted, '[');
    JsonWalk walk = items_of(rows);
    for (Bytes text; json_next_item(&walk, &text);) {
        HeldRow *row = map_get(held, text);
        if (row != NULL && row->matched < row->count)
            row->matched++;
        else
            append(inserted, text);
    }
    size_t position = 0;
    for (HeldRow *row; (row = map_next(held, &position)) != NULL; row->matched = 0)
        for (; row->matched < row->count; row->matched++) append(retracted, (Bytes){row->text, row->length});
    buffer_byte(inserted, ']');
    buffer_byte(retracted, ']');
    TRY(buffer_status(inserted));
    return buffer_status(retracted);
}

void held_rows_free(Map *held) {
    size_t position = 0;
    for (HeldRow *row; (row = map_next(held, &position)) != NULL;) row_free(held, row);
    map_free(held);
}
