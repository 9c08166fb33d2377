#include "api/rows.h"

#include "record/record.h"
#include "value/float_text.h"

static Datum source_cell(const entail_rows *rows, size_t row, size_t column) {
    return rows->answer != NULL ? answer_cell(rows->answer, row, column)
                                : rows->decoded[row * rows->column_count + column];
}

static Status prepare(Arena *arena, const Answer *shape, entail_rows *out) {
    out->columns = shape->columns;
    out->column_count = shape->column_count;
    if (out->count == 0) return ENTAIL_OK;
    size_t most = 0;
    for (size_t row = 0; row < out->count; row++) {
        size_t bytes = 0;
        for (size_t column = 0; column < out->column_count; column++) {
            Datum cell = source_cell(out, row, column);
            if (cell.type == TYPE_STRING) bytes += cell.text.length + 1;
            if (cell.type == TYPE_DECIMAL) bytes += DECIMAL_TEXT_BYTES_MAX + 1;
        }
        if (bytes > most) most = bytes;
    }
    TRY_ALLOC(out->cells = ARENA_ARRAY(arena, Datum, shape->column_count));
    TRY_ALLOC(out->room = arena_array(arena, most, 1));
    return ENTAIL_OK;
}

Status rows_of_answer(Arena *arena, const Answer *answer, entail_rows *out) {
    *out = (entail_rows){.count = answer->row_count, .answer = answer};
    return prepare(arena, answer, out);
}

static Status decode(Arena *arena, const EncodedRows *encoded, Datum *cell) {
    Buffer scratch FREED_BY(buffer_free) = buffer_make(arena->memory);
    for (size_t row = 0; row < encoded->count; row++) {
        for (RecordReader reader = {encoded->rows[row], false}; reader.rest.length > 0; cell++) {
            *cell = read_value(&reader, &scratch);
            TRY(buffer_status(&scratch));
            if (cell->type == TYPE_VECTOR)
                TRY_ALLOC(cell->vector.items = arena_copy(arena, scratch.data, scratch.length));
        }
    }
    return ENTAIL_OK;
}

Status rows_of_delta(Arena *arena, const Answer *shape, const EncodedRows *encoded, entail_rows *out) {
    *out = (entail_rows){0};
    if (encoded == NULL || encoded->count == 0) return prepare(arena, shape, out);
    Datum *cells = ARENA_ARRAY(arena, Datum, encoded->count * shape->column_count);
    TRY_ALLOC(cells);
    TRY(decode(arena, encoded, cells));
    *out = (entail_rows){.count = encoded->count, .decoded = cells};
    return prepare(arena, shape, out);
}

/* The engine's strings have no zero after them, so they are copied. The cell of a decimal gets its digits
 * as its text. */
static void take_values(entail_rows *rows, size_t row) {
    char *room = rows->room;
    for (size_t column = 0; column < rows->column_count; column++) {
        Datum *cell = &rows->cells[column];
        *cell = source_cell(rows, row, column);
        if (cell->type != TYPE_STRING && cell->type != TYPE_DECIMAL) continue;
        if (cell->type == TYPE_DECIMAL)
            cell->text.length = decimal_format(decimal_in(*cell), room);
        else if (cell->text.length > 0) memcpy(room, cell->text.data, cell->text.length);
        cell->text.data = room;
        room += cell->text.length;
        *room++ = '\0';
    }
}

bool entail_rows_next(entail_rows *rows) {
    rows->has_row = rows->taken < rows->count;
    if (rows->has_row) take_values(rows, rows->taken++);
    return rows->has_row;
}

uint64_t entail_rows_count(const entail_rows *rows) { return rows->count; }

size_t entail_rows_column_count(const entail_rows *rows) { return rows->column_count; }

const char *entail_rows_column_name(const entail_rows *rows, size_t column) {
    return column < rows->column_count ? rows->columns[column] : NULL;
}

static Datum cell_at(const entail_rows *rows, size_t column) {
    return rows->has_row && column < rows->column_count ? rows->cells[column] : datum_null();
}

entail_type entail_rows_type(const entail_rows *rows, size_t column) {
    static const entail_type types[] = {
        [TYPE_NULL] = ENTAIL_NULL,      [TYPE_BOOL] = ENTAIL_BOOL,     [TYPE_INT] = ENTAIL_INT,
        [TYPE_FLOAT] = ENTAIL_FLOAT,    [TYPE_STRING] = ENTAIL_STRING, [TYPE_VECTOR] = ENTAIL_VECTOR,
        [TYPE_QVECTOR] = ENTAIL_QVECTOR, [TYPE_DECIMAL] = ENTAIL_DECIMAL};
    return types[cell_at(rows, column).type];
}

bool entail_rows_bool(const entail_rows *rows, size_t column) {
    Datum cell = cell_at(rows, column);
    return cell.type == TYPE_BOOL && cell.truth;
}

int64_t entail_rows_int(const entail_rows *rows, size_t column) {
    Datum cell = cell_at(rows, column);
    return cell.type == TYPE_INT ? cell.integer : 0;
}

double entail_rows_float(const entail_rows *rows, size_t column) {
    Datum cell = cell_at(rows, column);
    if (cell.type == TYPE_DECIMAL) return float_parse(cell.text.data, cell.text.length);
    return cell.type == TYPE_FLOAT ? cell.real : (double)entail_rows_int(rows, column);
}

static const void *content_at(const entail_rows *rows, size_t column, ValueType type, size_t item_size,
                              size_t *count) {
    Datum cell = cell_at(rows, column);
    if (cell.type == TYPE_DECIMAL) cell.type = TYPE_STRING;
    Bytes content = cell.type == type ? datum_content(cell) : (Bytes){NULL, 0};
    if (count != NULL) *count = content.length / item_size;
    return content.data;
}

const char *entail_rows_string(const entail_rows *rows, size_t column, size_t *length) {
    return content_at(rows, column, TYPE_STRING, 1, length);
}

const float *entail_rows_vector(const entail_rows *rows, size_t column, size_t *count) {
    return content_at(rows, column, TYPE_VECTOR, sizeof(float), count);
}

const int8_t *entail_rows_qvector(const entail_rows *rows, size_t column, size_t *count) {
    return content_at(rows, column, TYPE_QVECTOR, 1, count);
}
