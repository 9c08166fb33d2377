#include "cli/rows.h"

#include <errno.h>

#include "cli/cli.h"
#include "cli/fields.h"
#include "cli/table.h"
#include "cli/terminal.h"
#include "tabular/cell_text.h"

bool row_format_parse(const char *name, RowFormat *out) {
    static const char *const NAMES[] = {"table", "csv", "tsv", "json", "jsonl"};
    for (RowFormat format = FORMAT_TABLE; format <= FORMAT_JSONL; format++) {
        if (strcmp(name, NAMES[format]) != 0) continue;
        *out = format;
        return true;
    }
    return false;
}

static bool is_delimited(const RowWriter *writer) {
    return writer->format == FORMAT_CSV || writer->format == FORMAT_TSV;
}

/* Semicolons and tabs are quoted too, since a reader may take them for the separator. */
static bool needs_quotes(Bytes text) {
    for (size_t i = 0; i < text.length; i++) {
        char byte = text.data[i];
        if (byte == ',' || byte == '"' || byte == ';' || (unsigned char)byte < ' ') return true;
    }
    return text.length == 0 || text.data[0] == ' ' || text.data[text.length - 1] == ' ';
}

/* Null is an empty cell, and the empty string a quoted one. */
static void write_cell(RowWriter *writer, Arena *scratch, Bytes value) {
    Buffer *out = &writer->text;
    char first = value.data[0];
    if (first != '"' && first != '[') {
        if (first != 'n') buffer_append(out, value.data, value.length);
        return;
    }
    Bytes text = value_text(scratch, value);
    bool quoted = needs_quotes(text);
    if (quoted) buffer_byte(out, '"');
    if (!writer->raw_cells && starts_formula(text)) buffer_byte(out, '\'');
    for (const char *quote; quoted && (quote = memchr(text.data, '"', text.length)) != NULL;) {
        size_t length = (size_t)(quote - text.data) + 1;
        buffer_append(out, text.data, length);
        buffer_byte(out, '"');
        text = (Bytes){text.data + length, text.length - length};
    }
    buffer_append(out, text.data, text.length);
    if (quoted) buffer_byte(out, '"');
}

static void write_line(RowWriter *writer, Arena *scratch, Bytes row) {
    JsonWalk walk = items_of(row);
    Bytes value;
    for (size_t i = 0; json_next_item(&walk, &value); i++) {
        if (i > 0) buffer_byte(&writer->text, writer->format == FORMAT_CSV ? ',' : '\t');
        write_cell(writer, scratch, value);
    }
    buffer_byte(&writer->text, '\n');
}

static void write_object(RowWriter *writer, Bytes row) {
    Buffer *out = &writer->text;
    if (writer->format == FORMAT_JSON) buffer_text(out, writer->row_count == 0 ? "[" : ",\n ");
    buffer_byte(out, '{');
    JsonWalk walk = items_of(row);
    Bytes value;
    for (size_t i = 0; i < writer->columns.count && json_next_item(&walk, &value); i++) {
        if (i > 0) buffer_byte(out, ',');
        buffer_append(out, writer->columns.items[i].data, writer->columns.items[i].length);
        buffer_byte(out, ':');
        buffer_append(out, value.data, value.length);
    }
    buffer_text(out, writer->format == FORMAT_JSON ? "}" : "}\n");
}

static bool has_column(const RowWriter *writer, const char *name) {
    for (size_t i = 0; i < writer->columns.count; i++)
        if (bytes_equal(writer->columns.items[i], bytes_of(name))) return true;
    return false;
}

/* An object cannot have a key twice, so a name that is taken gets a number. */
static bool add_column(RowWriter *writer, Bytes name) {
    const char *unique = arena_text(&writer->arena, name);
    for (unsigned number = 2; unique != NULL && has_column(writer, unique); number++)
        unique = arena_printf(&writer->arena, "%.*s_%u\"", (int)name.length - 1, name.data, number);
    return unique != NULL && ARENA_PUSH(&writer->arena, writer->columns, bytes_of(unique));
}

void rows_begin(RowWriter *writer, Bytes columns) {
    *writer = (RowWriter){.out = writer->out,
                          .format = writer->format,
                          .raw_cells = writer->raw_cells,
                          .no_header = writer->no_header,

                          .arena = arena_make(cli_memory()),
                          .text = buffer_make(cli_memory())};
    JsonWalk walk = items_of(columns);
    for (Bytes name; json_next_item(&walk, &name);) writer->text.failed |= !add_column(writer, name);
    if (is_delimited(writer) && !writer->no_header && writer->columns.count > 0)
        write_line(writer, &writer->arena, columns);
}

static Status output_status(const RowWriter *writer, Error *err) {
    if (ferror(writer->out) == 0) return ENTAIL_OK;
    return error_set(err, ENTAIL_IO, "cannot write the output: %s", strerror(errno));
}

/* What a terminal gets in place of a control is also its escape in JSON. */
static Status write_text(RowWriter *writer, Error *err) {
    TRY(buffer_status(&writer->text));
    terminal_write(writer->out, buffer_bytes(&writer->text));
    buffer_clear(&writer->text);
    return output_status(writer, err);
}

Status rows_write(RowWriter *writer, Bytes rows, Error *err) {
    if (writer->format == FORMAT_TABLE) {
        writer->row_count += item_count(rows);
        items_append(&writer->text, rows);
        return buffer_status(&writer->text);
    }
    Arena scratch = arena_make(cli_memory());
    JsonWalk walk = items_of(rows);
    for (Bytes row; json_next_item(&walk, &row); writer->row_count++) {
        if (is_delimited(writer))
            write_line(writer, &scratch, row);
        else
            write_object(writer, row);
    }
    arena_free(&scratch);
    return write_text(writer, err);
}

static Status finish(RowWriter *writer, Error *err) {
    TRY(buffer_status(&writer->text));
    if (writer->format == FORMAT_TABLE) {
        TRY(table_print(writer->out, writer->columns.items, writer->columns.count,
                        buffer_bytes(&writer->text)));
    } else {
        if (writer->format == FORMAT_JSON)
            buffer_text(&writer->text, writer->row_count == 0 ? "[]\n" : "]\n");
        TRY(write_text(writer, err));
    }
    (void)fflush(writer->out);
    return output_status(writer, err);
}

Status rows_end(RowWriter *writer, Status status, Error *err) {
    if (status == ENTAIL_OK) status = finish(writer, err);
    buffer_free(&writer->text);
    arena_free(&writer->arena);
    return status;
}
