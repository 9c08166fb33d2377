#include "cli/table.h"

#include "cli/cli.h"
#include "cli/terminal.h"

enum {
    GUTTER = 3,       /* Between two columns. */
    NARROWEST = 12,   /* No column is cut below this. */
    PADDING_MAX = 200 /* One long cell must not pad every other row to its length. */
};

typedef struct {
    size_t width;
    bool has_text; /* If false, it has only numbers and nulls, and is aligned to the right. */
} Column;

typedef struct {
    FILE *out;
    Column *columns;
    size_t count;
    bool cuts;
    Buffer cell, line;
    const char *plain, *bold, *faint;
} Table;

/* It lasts until the next call. */
static Bytes cell_text(Table *table, const Json *value) {
    buffer_clear(&table->cell);
    terminal_escape(&table->cell, json_display(value));
    table->line.failed |= table->cell.failed;
    return buffer_bytes(&table->cell);
}

static void measure(Table *table, const Json *row, bool is_header) {
    Column *column = table->columns;
    JSON_EACH(value, row) {
        if (column == table->columns + table->count) break;
        size_t width = terminal_width(cell_text(table, value));
        JsonShape shape = json_shape(value->text);
        if (width > column->width) column->width = width;
        column++->has_text |= !is_header && shape != SHAPE_NUMBER && shape != SHAPE_NULL;
    }
}

static size_t width_within(const Table *table, size_t cap) {
    size_t total = 0;
    EACH(column, table->columns, table->count, const Column)
        total += GUTTER + (column->has_text && column->width > cap ? cap : column->width);
    return total - 1;
}

/* Numbers are never cut. */
static void fit(Table *table, size_t room) {
    table->cuts = room > 0;
    size_t cap = table->cuts ? room : PADDING_MAX;
    while (table->cuts && cap > NARROWEST && width_within(table, cap) > room) cap--;
    EACH(column, table->columns, table->count, Column)
        if (column->has_text && column->width > cap) column->width = cap;
}

static void repeat(Buffer *out, const char *text, size_t times) {
    for (size_t i = 0; i < times; i++) buffer_text(out, text);
}

static Bytes start_within(Bytes text, size_t room) {
    size_t length = 0;
    while (length < text.length) {
        Glyph glyph = terminal_glyph((Bytes){text.data + length, text.length - length});
        if (glyph.width > room) break;
        room -= glyph.width;
        length += glyph.length;
    }
    return (Bytes){text.data, length};
}

static void write_cell(Table *table, size_t index, const Json *value, const char *style) {
    const Column *column = &table->columns[index];
    Buffer *line = &table->line;
    Bytes text = cell_text(table, value);
    bool is_cut = table->cuts && terminal_width(text) > column->width;
    if (is_cut) text = start_within(text, column->width - 1);
    size_t width = terminal_width(text) + is_cut, padding = column->width > width ? column->width - width : 0;
    if (index > 0) buffer_printf(line, " %s│%s", table->faint, table->plain);
    repeat(line, " ", 1 + (column->has_text ? 0 : padding));
    buffer_printf(line, "%s%.*s%s%s", style, BYTES_ARG(text), is_cut ? "…" : "",
                  style[0] != '\0' ? table->plain : "");
    if (column->has_text && index + 1 < table->count) repeat(line, " ", padding);
}

static Status end_line(Table *table) {
    buffer_byte(&table->line, '\n');
    TRY(buffer_status(&table->line));
    (void)fwrite(table->line.data, 1, table->line.length, table->out);
    buffer_clear(&table->line);
    return ENTAIL_OK;
}

static void write_row(Table *table, const Json *row, const char *style) {
    size_t index = 0;
    JSON_EACH(value, row)
        if (index < table->count)
            write_cell(table, index++, value, json_shape(value->text) == SHAPE_NULL ? table->faint : style);
}

static Status write_table(Table *table, const Json *names, const Json *rows) {
    measure(table, names, true);
    JSON_EACH(row, rows) measure(table, row, false);
    fit(table, terminal_columns(table->out));
    write_row(table, names, table->bold);
    buffer_printf(&table->line, "\n%s", table->faint);
    for (size_t i = 0; i < table->count; i++) {
        if (i > 0) buffer_text(&table->line, "┼");
        repeat(&table->line, "─", table->columns[i].width + 2);
    }
    buffer_text(&table->line, table->plain);
    TRY(end_line(table));
    JSON_EACH(row, rows) {
        if (ferror(table->out) != 0) break;
        write_row(table, row, "");
        TRY(end_line(table));
    }
    return ENTAIL_OK;
}

Status table_print(FILE *out, const Json *columns, const Json *rows) {
    if (columns->count == 0) return ENTAIL_OK;
    Arena arena FREED_BY(arena_free) = arena_make(cli_memory());
    Table table = {.out = out,
                   .columns = ARENA_ARRAY(&arena, Column, columns->count),
                   .count = columns->count,
                   .cell = buffer_make(cli_memory()),
                   .line = buffer_make(cli_memory()),
                   .plain = terminal_style(out, STYLE_PLAIN),
                   .bold = terminal_style(out, STYLE_BOLD),
                   .faint = terminal_style(out, STYLE_FAINT)};
    Status status = table.columns != NULL ? write_table(&table, columns, rows) : ENTAIL_NO_MEMORY;
    buffer_free(&table.cell);
    buffer_free(&table.line);
    return status;
}
