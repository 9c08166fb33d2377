#include "cli/rows.h"

#include <errno.h>

#include "base/map.h"
#include "base/scan.h"
#include "cli/cli.h"
#include "cli/table.h"
#include "cli/terminal.h"
#include "tabular/cell_text.h"

bool row_format_parse(Bytes name, RowFormat *out) {
    int format = find_word(name, (const char *const[]){"table", "csv", "tsv", "json", "jsonl", NULL});
    if (format >= 0) *out = (RowFormat)format;
    return format >= 0;
}

static bool is_delimited(const RowWriter *writer) {
    return writer->format == FORMAT_CSV || writer->format == FORMAT_TSV;
}

/* Semicolons and tabs are quoted too, since a reader may take them for the separator; and so is the text
 * NULL. */
static bool needs_quotes(Bytes text) {
    for (size_t i = 0; i < text.length; i++) {
        char byte = text.data[i];
        if (byte == ',' || byte == '"' || byte == ';' || (unsigned char)byte < ' ') return true;
    }
    return text.length == 0 || means_missing(text) || text.data[0] == ' ' ||
           text.data[text.length - 1] == ' ';
}

/* Null is an empty cell, and the empty string a quoted one. */
static void write_cell(RowWriter *writer, const Json *value) {
    Buffer *out = &writer->text;
    char first = value->text.data[0];
    if (first != '"' && first != '[') {
        if (first != 'n') buffer_append(out, value->text.data, value->text.length);
        return;
    }
    Bytes text = json_display(value);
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

static void write_line(RowWriter *writer, const Json *row) {
    JSON_EACH(value, row) {
        if (value > row + 1) buffer_byte(&writer->text, writer->format == FORMAT_CSV ? ',' : '\t');
        write_cell(writer, value);
    }
    buffer_byte(&writer->text, '\n');
}

static void write_object(RowWriter *writer, const Json *row) {
    Buffer *out = &writer->text;
    if (writer->format == FORMAT_JSON) buffer_text(out, writer->row_count == 0 ? "[" : ",\n ");
    buffer_byte(out, '{');
    const Json *value = row + 1;
    JSON_EACH(name, writer->columns.root) {
        if (value == json_next(row)) break;
        if (value > row + 1) buffer_byte(out, ',');
        buffer_append(out, name->text.data, name->text.length);
        buffer_byte(out, ':');
        buffer_append(out, value->text.data, value->text.length);
        value = json_next(value);
    }
    buffer_text(out, writer->format == FORMAT_JSON ? "}" : "}\n");
}

/* An object cannot have a key twice, so a name that is taken gets a number. */
static void write_names(Buffer *out, const Json *columns) {
    Arena arena FREED_BY(arena_free) = arena_make(cli_memory());
    Map taken FREED_BY(map_free) = map_make(cli_memory());
    buffer_byte(out, '[');
    JSON_EACH(name, columns) {
        const char *unique = arena_text(&arena, name->text);
        for (unsigned number = 2; unique != NULL && map_get(&taken, bytes_of(unique)) != NULL; number++)
            unique = arena_printf(&arena, "%.*s_%u\"", (int)name->text.length - 1, name->text.data, number);
        out->failed |= unique == NULL || map_put(&taken, bytes_of(unique), out) != ENTAIL_OK;
        if (!out->failed) buffer_printf(out, "%s%s", name > columns + 1 ? "," : "", unique);
    }
    buffer_byte(out, ']');
}

void rows_begin(RowWriter *writer, const Json *columns) {
    writer->row_count = 0;
    writer->names = writer->text = buffer_make(cli_memory());
    writer->columns = json_document_make(cli_memory());
    write_names(&writer->names, columns);
    writer->text.failed = json_parse_buffer(&writer->columns, &writer->names) != ENTAIL_OK;
    if (is_delimited(writer) && !writer->no_header && columns->count > 0) write_line(writer, columns);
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

Status rows_write(RowWriter *writer, const Json *rows, Error *err) {
    ASSERT(writer->format != FORMAT_TABLE);
    JSON_EACH(row, rows) {
        if (is_delimited(writer))
            write_line(writer, row);
        else
            write_object(writer, row);
        writer->row_count++;
    }
    return write_text(writer, err);
}

static Status finish(RowWriter *writer, Error *err) {
    if (writer->format == FORMAT_JSON) buffer_text(&writer->text, writer->row_count == 0 ? "[]\n" : "]\n");
    TRY(write_text(writer, err));
    (void)fflush(writer->out);
    return output_status(writer, err);
}

Status rows_end(RowWriter *writer, Status status, Error *err) {
    if (status == ENTAIL_OK) status = finish(writer, err);
    buffer_free(&writer->text);
    buffer_free(&writer->names);
    json_document_free(&writer->columns);
    return status;
}

Status rows_print(RowWriter *writer, const Json *columns, const Json *rows, Error *err) {
    rows_begin(writer, columns);
    Status status = writer->format == FORMAT_TABLE ? table_print(writer->out, writer->columns.root, rows)
                                                   : rows_write(writer, rows, err);
    return rows_end(writer, status, err);
}

void rows_print_lines(FILE *out, const Json *rows) {
    JSON_EACH(row, rows) {
        terminal_print(out, json_display(json_at(row, 0)));
        (void)fputc('\n', out);
    }
}
