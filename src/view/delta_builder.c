#include "view/delta_builder.h"

#include <stdlib.h>

#include "store/cursor.h"

enum { KEPT_TEXT_BYTES = 16384, LOCAL_ROWS = 16 };

void builder_free(DeltaBuilder *builder) {
    LIST_FREE(builder->text.memory, builder->rows);
    buffer_free(&builder->text);
}

void builder_add(DeltaBuilder *builder, const Value *row, size_t width, bool inserted) {
    size_t start = builder->text.length;
    builder->encoding.write(&builder->text, row, width);
    if (!LIST_PUSH(builder->text.memory, builder->rows,
                   (BuiltRow){start, builder->text.length - start, inserted}))
        builder->text.failed = true;
}

void builder_add_all(DeltaBuilder *builder, const Tree *tree, const Value *prefix, size_t length,
                     bool inserted) {
    Cursor cursor;
    for (const Word *row = cursor_seek(&cursor, tree, prefix, length);
         row != NULL && words_equal(row, prefix, length) && !builder->text.failed; row = cursor_next(&cursor))
        builder_add(builder, row + length, tree->layout.key_width - length, inserted);
}

static int by_bytes(const void *a, const void *b) {
    return bytes_compare(*(const Bytes *)a, *(const Bytes *)b);
}

static Status make_delta(const DeltaBuilder *builder, bool sort, Bytes *rows, Delta **out) {
    size_t count = builder->rows.count;
    size_t inserted = 0;
    size_t retracted = 0;
    EACH(row, builder->rows.items, count, const BuiltRow)
        rows[row->inserted ? inserted++ : count - ++retracted] =
            (Bytes){builder->text.data + row->start, row->length};
    if (sort && inserted > 1) qsort(rows, inserted, sizeof *rows, by_bytes);
    if (retracted > 1) qsort(rows + inserted, retracted, sizeof *rows, by_bytes);
    return delta_make(builder->text.memory, rows, inserted, rows + inserted, retracted, out);
}

static Status finish(DeltaBuilder *builder, bool sort, Delta **out) {
    *out = NULL;
    Status status = buffer_status(&builder->text);
    if (status == ENTAIL_OK && builder->rows.count > 0) {
        Bytes local[LOCAL_ROWS] = {{0}};
        size_t size = builder->rows.count * sizeof(Bytes);
        Bytes *rows = size <= sizeof local ? local : memory_alloc(builder->text.memory, size);
        status = rows == NULL ? ENTAIL_NO_MEMORY : make_delta(builder, sort, rows, out);
        if (rows != local) memory_free(builder->text.memory, rows, size);
    }
    builder->rows.count = 0;
    buffer_clear(&builder->text);
    if (builder->text.capacity > KEPT_TEXT_BYTES) builder_free(builder);
    return status;
}

Status builder_finish(DeltaBuilder *builder, Delta **out) { return finish(builder, true, out); }
Status delta_of_rows(Memory *memory, RowEncoding encoding, const Rows *rows, bool in_order, Delta **out) {
    DeltaBuilder builder = builder_make(memory, encoding);
    for (size_t i = 0; i < rows->count; i++) builder_add(&builder, rows_at(rows, i), rows->width, true);
    Status status = finish(&builder, !in_order, out);
    builder_free(&builder);
    return status;
}
