#include "tabular/json_rows.h"

#include "tabular/cell_text.h"
#include "text/json.h"

enum { END = -1 };

typedef struct {
    Source *source;
    Error *err;
    Status status; /* After a failure, all that is left to read is END. */
    Bytes piece;
    uint64_t line, value_line;
    Buffer value; /* The text of the last value that take_value kept. */

    JsonRows *rows;
    RecordFn *visit;
    void *context;
    JsonDocument document; /* Of `value`. */
    Arena scratch;
    LIST(Cell) cells;
    Bytes lists[2]; /* Members that could be the rows. */
    size_t list_count;
    size_t member_count, object_members, list_members;
} Reader;

static Status fail(Reader *reader, uint64_t line, const char *fault) {
    if (reader->status != ENTAIL_OK) return reader->status;
    return reader->status = fail_at_line(reader->err, line, ": %s", fault);
}

static int peek(Reader *reader) {
    if (reader->piece.length == 0 && reader->status == ENTAIL_OK)
        reader->status = source_read(reader->source, &reader->piece, reader->err);
    return reader->status == ENTAIL_OK && reader->piece.length > 0 ? (unsigned char)reader->piece.data[0]
                                                                   : END;
}

static void advance(Reader *reader) {
    reader->line += reader->piece.data[0] == '\n';
    reader->piece = (Bytes){reader->piece.data + 1, reader->piece.length - 1};
}

static int peek_past_spaces(Reader *reader) {
    while (json_is_space(peek(reader))) advance(reader);
    return peek(reader);
}

static bool take(Reader *reader, char byte) {
    if (peek_past_spaces(reader) != byte) return false;
    advance(reader);
    return true;
}

static bool ends_bare_value(int byte) {
    return json_is_space(byte) || byte == ',' || byte == ':' || byte == ']' || byte == '}';
}

/* Cuts the next value out of the stream, by quotes and brackets alone, since the parser needs it whole. With
 * `opened`, the value is an array whose bracket is taken already. */
static Status take_value(Reader *reader, bool opened, bool keep) {
    Buffer *value = &reader->value;
    buffer_clear(value);
    if (opened) buffer_byte(value, '[');
    int byte = peek_past_spaces(reader);
    reader->value_line = reader->line;
    if (!opened && (byte == END || ends_bare_value(byte)))
        return fail(reader, reader->line, "this is not valid JSON: a value is missing");
    size_t depth = opened;
    bool in_string = false, escaped = false, closed = false;
    while (!closed && (byte = peek(reader)) != END && (in_string || depth > 0 || !ends_bare_value(byte))) {
        if (in_string) {
            if (byte == '\n') return fail(reader, reader->line, "a JSON string is not closed on its line");
            in_string = escaped || byte != '"';
            escaped = !escaped && byte == '\\';
        } else if (byte == ']' || byte == '}') {
            closed = --depth == 0;
        } else {
            in_string = byte == '"';
            depth += byte == '[' || byte == '{';
        }
        if (keep) buffer_byte(value, (char)byte);
        if (value->length > RECORD_BYTES_MAX)
            return fail(reader, reader->value_line, "a row may have at most 16 MiB");
        advance(reader);
    }
    if (in_string || depth > 0)
        return fail(reader, reader->value_line, "this JSON value is never closed. Was the file cut short?");
    return reader->status != ENTAIL_OK ? reader->status : buffer_status(value);
}

static uint64_t line_at(const Reader *reader, const char *place) {
    uint64_t line = reader->value_line;
    for (const char *at = reader->value.data; at < place; at++) line += *at == '\n';
    return line;
}

static Status fail_value(Reader *reader, Bytes value, const char *fault) {
    return fail_at_line(reader->err, line_at(reader, value.data), ": %s %s", quote(value).text, fault);
}

static Status parse_value(Reader *reader) {
    Status status = json_parse(&reader->document, buffer_bytes(&reader->value), JSON_DEPTH_MAX);
    if (status != ENTAIL_INVALID_REQUEST) return status;
    return fail(reader, line_at(reader, reader->value.data + reader->document.fault_offset),
                "this is not valid JSON, or is nested over 64 deep: look at its commas, quotes and brackets");
}

static Status read_string(Reader *reader, const Json *value, Bytes *out) {
    return json_read_string(value, out) ? ENTAIL_OK
                                        : fail_value(reader, value->text, "is not a valid JSON string");
}

static Status read_cell(Reader *reader, const Json *value, Cell *out) {
    JsonShape shape = json_shape(value->text);
    JsonNumber number;
    *out = (Cell){value->text, .kind = shape == SHAPE_STRING ? CELL_STRING : CELL_JSON};
    if (shape == SHAPE_STRING) return read_string(reader, value, &out->text);
    if (shape == SHAPE_NULL ||
        bytes_equal(value->text, bytes_of("NaN"))) { /* As Python writes what is missing. */
        *out = (Cell){{"", 0}, .kind = CELL_EMPTY};
    } else if (shape == SHAPE_NUMBER ? !json_read_number(value->text, &number)
                                     : json_find_invalid(value) != NULL) {
        return fail_value(reader, value->text, "is not valid JSON");
    } else if (shape == SHAPE_ARRAY || shape == SHAPE_OBJECT) {
        Buffer compact = buffer_make(reader->scratch.memory);
        json_print(&compact, value, ",");
        out->text = buffer_move(&compact, &reader->scratch);
        TRY_ALLOC(out->text.data);
    }
    return ENTAIL_OK;
}

/* `guess` is the position that the key has if all rows list their keys in the same order. */
static Status find_key(Reader *reader, Bytes key, size_t guess, size_t *out) {
    JsonRows *rows = reader->rows;
    *out = guess;
    if (guess < rows->keys.count && bytes_equal(rows->keys.items[guess], key)) return ENTAIL_OK;
    size_t *position = map_get(&rows->positions, key);
    if (position == NULL) {
        if (rows->keys.count == RECORD_CELLS_MAX)
            return fail(reader, reader->value_line, "the rows may have at most 16,384 different keys");
        TRY_ALLOC((position = ARENA_NEW(rows->arena, size_t)) && (key.data = arena_text(rows->arena, key)));
        *position = rows->keys.count;
        TRY_ALLOC(ARENA_PUSH(rows->arena, rows->keys, key));
        TRY(map_put(&rows->positions, key, position));
    }
    *out = *position;
    return ENTAIL_OK;
}

static Status put_cell(Reader *reader, size_t position, const Json *value) {
    if (position == RECORD_CELLS_MAX)
        return fail(reader, reader->value_line, "a row may have at most 16,384 cells");
    while (reader->cells.count <= position)
        TRY_ALLOC(
            LIST_PUSH(reader->value.memory, reader->cells, (Cell){{"", 0}, CELL_EMPTY, .is_absent = true}));
    return read_cell(reader, value, &reader->cells.items[position]);
}

static Status read_members(Reader *reader, const Json *row) {
    size_t position = SIZE_MAX;
    JSON_EACH_KEY(key, row) {
        Bytes name;
        TRY(read_string(reader, key, &name));
        TRY(find_key(reader, name, position + 1, &position));
        if (position < reader->cells.count && !reader->cells.items[position].is_absent)
            return fail_at_line(reader->err, line_at(reader, key->text.data),
                                ": %s is a key twice in one object", quote(name).text);
        TRY(put_cell(reader, position, json_next(key)));
    }
    return ENTAIL_OK;
}

static Status take_row(Reader *reader, bool opened) {
    TRY(take_value(reader, opened, true));
    JsonRows *rows = reader->rows;
    bool is_object = reader->value.data[0] == '{', is_array = reader->value.data[0] == '[';
    *(is_object ? &rows->has_objects : &rows->has_arrays) = true;
    if (rows->has_objects && rows->has_arrays)
        return fail(reader, reader->value_line, "some rows are JSON objects, and some are not");
    arena_free(&reader->scratch);
    reader->cells.count = 0;
    TRY(parse_value(reader));
    const Json *row = reader->document.root;
    if (!is_array) TRY(is_object ? read_members(reader, row) : put_cell(reader, 0, row));
    JSON_EACH(item, row) TRY(put_cell(reader, reader->cells.count, item));
    Record record = {reader->cells.items, reader->cells.count, reader->value_line};
    return reader->visit(reader->context, &record, reader->err);
}

static Status fail_unfinished(Reader *reader) {
    return fail(reader, reader->line,
                peek(reader) == END ? "the JSON is never closed. Was the file cut short?"
                                    : "this is not valid JSON: a comma or a bracket is missing");
}

/* The opening bracket is taken. */
static Status take_list(Reader *reader) {
    do {
        if (take(reader, ']')) return ENTAIL_OK;
        if (peek(reader) == END) break;
        TRY(take_row(reader, false));
    } while (take(reader, ','));
    return take(reader, ']') ? ENTAIL_OK : fail_unfinished(reader);
}

/* The opening brace is taken. `visit` takes the member's value. */
static Status take_members(Reader *reader, Status (*visit)(Reader *reader, Bytes name)) {
    if (take(reader, '}')) return ENTAIL_OK;
    do {
        Bytes name;
        TRY(take_value(reader, false, true));
        TRY(parse_value(reader));
        TRY(read_string(reader, reader->document.root, &name));
        TRY_ALLOC(name.data = arena_text(reader->rows->arena, name));
        if (!take(reader, ':')) return fail_unfinished(reader);
        TRY(visit(reader, name));
    } while (take(reader, ','));
    return take(reader, '}') ? ENTAIL_OK : fail_unfinished(reader);
}

static Status take_named_list(Reader *reader, Bytes name) {
    if (!bytes_equal(name, reader->rows->member) || !take(reader, '['))
        return take_value(reader, false, false);
    reader->list_count++;
    return take_list(reader);
}

static Status take_all(Reader *reader) {
    JsonRows *rows = reader->rows;
    while (peek_past_spaces(reader) != END) {
        if (rows->member.data != NULL) {
            if (!take(reader, '{')) break;
            TRY(take_members(reader, take_named_list));
        } else if (!take(reader, '[')) {
            TRY(take_row(reader, false));
        } else if (rows->one_per_line && peek_past_spaces(reader) != '{') {
            TRY(take_row(reader, true));
        } else {
            TRY(take_list(reader));
            if (rows->has_arrays && peek_past_spaces(reader) != END)
                return fail(reader, reader->line,
                            "more follows the list of rows. If each line is a row, add --format jsonl");
        }
        (void)take(reader, ',');
    }
    TRY(reader->status);
    if (rows->member.data == NULL || (reader->list_count > 0 && peek(reader) == END)) return ENTAIL_OK;
    return error_set(reader->err, ENTAIL_VALIDATION, "it is not an object with a list called %s",
                     quote(rows->member).text);
}

static Status note_list(Reader *reader, Bytes name) {
    bool opened = take(reader, '[');
    int first = peek_past_spaces(reader);
    reader->member_count++;
    reader->list_members += opened;
    reader->object_members += !opened && first == '{';
    if (opened && (first == '{' || first == '[') && reader->list_count < COUNT_OF(reader->lists))
        reader->lists[reader->list_count++] = name;
    return take_value(reader, opened, false);
}

/* Such an object is a table, and nothing tells whether its members are the rows or the columns. */
static Status check_lone_row(const Reader *reader) {
    size_t count = reader->member_count;
    if (count == 0 || (reader->object_members < count && reader->list_members < count)) return ENTAIL_OK;
    return error_set(reader->err, ENTAIL_VALIDATION,
                     "it is one object of %s, which could be rows or columns. Save it as a list of rows, as "
                     "pandas does with orient=\"records\"; or add %s--format jsonl to take it all as one row",
                     reader->list_members > 0 ? "lists" : "objects",
                     reader->list_members > 0 ? "--member to name the list of rows, or " : "");
}

static Status find_member(Reader *reader) {
    if (!take(reader, '{')) return reader->status;
    TRY(take_members(reader, note_list));
    if (peek_past_spaces(reader) != END || reader->status != ENTAIL_OK) return reader->status;
    if (reader->list_count == 0) return check_lone_row(reader);
    reader->rows->member = reader->lists[0];
    if (reader->list_count == 1) return ENTAIL_OK;
    return error_set(reader->err, ENTAIL_VALIDATION,
                     "both %s and %s could be the rows. Name one with --member", quote(reader->lists[0]).text,
                     quote(reader->lists[1]).text);
}

static Status run(Reader *reader, Status (*read)(Reader *reader)) {
    Memory *memory = reader->rows->arena->memory;
    TRY(source_rewind(reader->source, reader->err));
    reader->line = 1;
    reader->value = buffer_make(memory);
    reader->scratch = arena_make(memory);
    reader->document = json_document_make(memory);
    Status status = read(reader);
    buffer_free(&reader->value);
    arena_free(&reader->scratch);
    json_document_free(&reader->document);
    LIST_FREE(memory, reader->cells);
    return status;
}

Status json_rows_find_member(JsonRows *rows, Source *source, Error *err) {
    return run(&(Reader){.source = source, .err = err, .rows = rows}, find_member);
}

Status json_rows_read(JsonRows *rows, Source *source, RecordFn *visit, void *context, Error *err) {
    return run(&(Reader){.source = source, .err = err, .rows = rows, .visit = visit, .context = context},
               take_all);
}
