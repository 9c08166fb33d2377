#include "view/draft.h"

#include <stdlib.h>

#include "store/cursor.h"
#include "value/print.h"

enum { KEPT_TEXT_BYTES = 16384, LOCAL_ROWS = 16 };

void draft_free(Draft *draft) {
    LIST_FREE(draft->text.memory, draft->rows);
    buffer_free(&draft->text);
}

void draft_add(Draft *draft, const Value *row, size_t width, bool inserted) {
    size_t start = draft->text.length;
    buffer_byte(&draft->text, '[');
    for (size_t i = 0; i < width; i++) {
        if (i > 0) buffer_byte(&draft->text, ',');
        print_json(&draft->text, value_datum(row[i]));
    }
    buffer_byte(&draft->text, ']');
    if (!LIST_PUSH(draft->text.memory, draft->rows, (DraftRow){start, draft->text.length - start, inserted}))
        draft->text.failed = true;
}

void draft_add_all(Draft *draft, const Tree *tree, const Value *prefix, size_t length, bool inserted) {
    Cursor cursor;
    for (const Word *row = cursor_seek(&cursor, tree, prefix, length);
         row != NULL && words_equal(row, prefix, length) && !draft->text.failed; row = cursor_next(&cursor))
        draft_add(draft, row + length, tree->layout.key_width - length, inserted);
}

static int by_bytes(const void *a, const void *b) {
    return bytes_compare(*(const Bytes *)a, *(const Bytes *)b);
}

static Status make_delta(const Draft *draft, bool sort, Bytes *rows, Delta **out) {
    size_t count = draft->rows.count;
    size_t inserted = 0;
    size_t retracted = 0;
    for (const DraftRow *row = draft->rows.items; row < draft->rows.items + count; row++)
        rows[row->inserted ? inserted++ : count - ++retracted] =
            (Bytes){draft->text.data + row->start, row->length};
    if (sort && inserted > 1) qsort(rows, inserted, sizeof *rows, by_bytes);
    if (retracted > 1) qsort(rows + inserted, retracted, sizeof *rows, by_bytes);
    return delta_make(draft->text.memory, rows, inserted, rows + inserted, retracted, out);
}

static Status finish(Draft *draft, bool sort, Delta **out) {
    *out = NULL;
    Status status = buffer_status(&draft->text);
    if (status == ENTAIL_OK && draft->rows.count > 0) {
        Bytes local[LOCAL_ROWS] = {{0}};
        size_t size = draft->rows.count * sizeof(Bytes);
        Bytes *rows = size <= sizeof local ? local : memory_alloc(draft->text.memory, size);
        status = rows == NULL ? ENTAIL_NO_MEMORY : make_delta(draft, sort, rows, out);
        if (rows != local) memory_free(draft->text.memory, rows, size);
    }
    draft->rows.count = 0;
    buffer_clear(&draft->text);
    if (draft->text.capacity > KEPT_TEXT_BYTES) draft_free(draft);
    return status;
}

Status draft_finish(Draft *draft, Delta **out) { return finish(draft, true, out); }
Status draft_finish_in_order(Draft *draft, Delta **out) { return finish(draft, false, out); }
