#include "tabular/table_file.h"
#include "lang/text.h"

#include <inttypes.h>

#include "tabular/cell_text.h"

FileFormat format_of_name(const char *name) {
    Bytes path = bytes_of(name);
    (void)take_suffix(&path, ".gz");
    if (take_suffix(&path, ".csv")) return FILE_CSV;
    if (take_suffix(&path, ".tsv") || take_suffix(&path, ".tab")) return FILE_TSV;
    if (take_suffix(&path, ".jsonl") || take_suffix(&path, ".ndjson")) return FILE_JSONL;
    return take_suffix(&path, ".json") ? FILE_JSON : FILE_UNKNOWN;
}

static Status look_at_start(TableFile *table, Error *err) {
    Bytes start;
    TRY(source_rewind(table->source, err));
    TRY(source_read(table->source, &start, err));
    Bytes text = trim_bytes(start, " \t\r\n");
    bool whole = source_is_at_end(table->source);
    if (text.length == 0 && whole) return error_set(err, ENTAIL_VALIDATION, "the file is empty");
    if (table->format == FILE_UNKNOWN) table->format = take_one_of(&text, "[{") ? FILE_JSON : FILE_CSV;
    if (!table_file_is_json(table))
        return layout_find(table->arena->memory, start, whole, table->format == FILE_TSV ? '\t' : ',',
                           table->options, &table->layout, err);
    table->json.one_per_line = table->format == FILE_JSONL;
    if (table->options->member != NULL) table->json.member = bytes_of(table->options->member);
    if (table->options->member != NULL || table->json.one_per_line) return ENTAIL_OK;
    return json_rows_find_member(&table->json, table->source, err);
}

typedef struct {
    TableFile *table;
    RecordFn *visit;
    void *context;
    bool at_top, after_gap;
    uint64_t rows_met;
    size_t last_count; /* Of the cells in the latest row. */
    /* Why the latest row would be refused if it were the last, or NULL; and its line. */
    const char *footer_reason;
    uint64_t footer_line;
    uint64_t totals, total_line; /* The line is that of the first, unless --skip-last leaves it out. */
} Pass;

static bool is_header(const TableFile *table, const Record *record, size_t extent) {
    if (extent != table->headings.count || extent < 2) return false;
    for (size_t i = 1; i < extent; i++)
        if (!bytes_equal(record->cells[i].text, table->headings.items[i])) return false;
    Bytes first = record->cells[0].text;
    (void)take_prefix(&first, "\uFEFF");
    return bytes_equal(first, table->headings.items[0]);
}

static Status keep_headings(TableFile *table, const Record *record, size_t extent) {
    for (size_t i = 0; i < extent; i++) {
        Bytes text = record->cells[i].text;
        TRY_ALLOC((text.data = arena_text(table->arena, text)) &&
                  ARENA_PUSH(table->arena, table->headings, text));
    }
    return ENTAIL_OK;
}

/* Undoes what keeps a spreadsheet from running a cell, or from taking it for a number. */
static void unguard(TableFile *table, Cell *cell) {
    Bytes text = cell->text;
    if (text.data[0] == '\'' && starts_formula(text)) {
        *cell = (Cell){{text.data + 1, text.length - 1}, .kind = CELL_STRING};
        table->unguarded_cells++;
    } else if (text.data[0] == '=' && take_prefix(&text, "=\"") && take_suffix(&text, "\"") &&
               memchr(text.data, '"', text.length) == NULL) {
        *cell = (Cell){text, .kind = CELL_STRING};
        table->unguarded_cells++;
    }
}

/* Only \N is never meant as text. A program that quotes all text, as R does, leaves just its nulls bare. */
static void mark_null(const TableFile *table, Cell *cell) {
    static const char *const NULLS[] = {"NULL", "#N/A", "<NA>", NULL};
    if (bytes_equal(cell->text, bytes_of("\\N"))) cell->kind = CELL_EMPTY;
    cell->may_be_null = table->layout.quotes_all || is_one_of(cell->text, NULLS);
}

static bool is_word_for_total(Bytes text) {
    static const char *const TOTALS[] = {"Total",         "Totals", "Total:", "Subtotal", "Sum", "Summe",
                                         "Zwischensumme", "Gesamt", "Totaal", "Totale",   NULL};
    return text.length > 0 && !is_digit(text_end(text)[-1]) && is_one_of(text, TOTALS);
}

static bool is_total(const Cell *first, const Cell *end) {
    Bytes text = first->text;
    if (first + 1 < end && is_word_for_total(first[1].text)) return true;
    if (is_digit(text.data[0]) && is_digit(text_end(text)[-1])) return false;
    return is_word_for_total(text) || take_suffix(&text, " Total") || take_suffix(&text, " Subtotal") ||
           take_prefix(&text, "Total ") || take_prefix(&text, "Subtotal ");
}

/* As in ----+---, which psql and others draw. */
static bool is_ruled(Bytes text) {
    size_t at = 0;
    while (at < text.length && (text.data[at] == '-' || text.data[at] == '+')) at++;
    return at == text.length && at >= 3;
}

/* Also counts the totals. One with a blank behind its label is surely no name, and counts twice. */
static const char *footer_reason(Pass *pass, const Record *record, const Cell *first, size_t extent) {
    const TableFile *table = pass->table;
    Bytes text = first->text;
    if (extent == 1 && (is_ruled(text) || (text.data[0] == '(' &&
                                           (take_suffix(&text, " rows)") || take_suffix(&text, " row)")))))
        return "looks like the end of a printed table";
    if (table->layout.width < 2) return NULL;
    if (!table->options->keep_totals && is_total(first, record->cells + extent)) {
        if (pass->totals++ == 0 && table->row_count < table->rows_wanted) pass->total_line = record->line;
        pass->totals += first + 1 < record->cells + extent && first[1].text.length == 0;
        if (table->row_count > 0) return "looks like a total";
    }
    if (table->row_count == 0) return NULL;
    if (extent == 1 && pass->after_gap) return "looks like a note below the table";
    bool is_short = record->count < (table->layout.has_header ? table->headings.count : table->layout.width);
    return is_short && table->short_rows == 0
               ? "has fewer cells than the others, as if the file were cut short"
               : NULL;
}

static Status give_row(void *context, Record *record, Error *err) {
    Pass *pass = context;
    ASSERT(record->count <= RECORD_CELLS_MAX && record->line >= 1);
    if (pass->rows_met++ < pass->table->options->skip_first_rows) return ENTAIL_OK;
    return pass->table->row_count++ < pass->table->rows_wanted ? pass->visit(pass->context, record, err)
                                                               : ENTAIL_OK;
}

static Status take_line(void *context, Record *record, Error *err) {
    Pass *pass = context;
    TableFile *table = pass->table;
    size_t extent = record_extent(record);
    bool ends_dos_file = extent == 1 && bytes_equal(record->cells[0].text, (Bytes){"\x1A", 1});
    bool is_empty_string = record->count == 1 && record->cells[0].kind == CELL_TEXT && extent == 0 &&
                           table->headings.count == 1 && !table->layout.quotes_all;
    if (is_empty_string) return give_row(pass, record, err);
    if (extent == 0 || ends_dos_file) {
        pass->after_gap = true;
        return ENTAIL_OK;
    }
    if (pass->at_top) {
        pass->at_top = false;
        return keep_headings(table, record, extent);
    }
    if (is_header(table, record, extent)) {
        table->repeated_headers++;
        return ENTAIL_OK;
    }
    size_t width = table->layout.has_header ? table->headings.count : table->layout.width;
    if (extent > width && (table->layout.has_header || record->count > table->layout.cell_count) &&
        table->row_count < table->rows_wanted)
        return fail_at_line(err, record->line,
                            " has %zu cells, but the table has %zu columns; cell %zu is %s. A cell that "
                            "holds the separator needs quotes around it, and a column needs a heading",
                            extent, width, extent, quote(record->cells[extent - 1].text).text);
    if (record->count < width && pass->last_count < width && pass->last_count + record->count == width + 1 &&
        !table->options->short_rows && table->row_count < table->rows_wanted)
        return fail_at_line(err, record->line,
                            " and the one before it look like one row with a line break in a cell. Put "
                            "quotes around that cell, or add --short-rows if they are two rows");
    pass->last_count = record->count;
    const Cell *first = record->cells;
    while (first->text.length == 0) first++;
    if (pass->rows_met == 0 && !table->options->has_skip_first && is_ruled(first->text))
        return fail_at_line(
            err, record->line,
            " is a ruled line, as in a table that was printed for reading. Save it as CSV, as psql --csv "
            "does; or add --skip-first 1 to leave the line out, or --skip-first 0 to keep it");
    pass->footer_reason = footer_reason(pass, record, first, extent);
    pass->footer_line = record->line;
    pass->after_gap = false;
    table->short_rows += record->count < width;
    EACH(cell, record->cells, record->count, Cell) {
        if (cell->text.length == 0 && table->layout.quotes_all) cell->kind = CELL_EMPTY;
        if (cell->text.length < 2 || table->options->raw_cells) continue;
        if (cell->text.length <= 4 && !cell->is_quoted && means_missing(cell->text)) mark_null(table, cell);
        unguard(table, cell);
    }
    return give_row(pass, record, err);
}

Status table_file_read(TableFile *table, RecordFn *visit, void *context, Error *err) {
    Pass pass = {table, visit, context, .at_top = table->layout.has_header};
    table->row_count = table->repeated_headers = table->short_rows = table->unguarded_cells = 0;
    table->headings.count = 0;
    Status status = table_file_is_json(table)
                        ? json_rows_read(&table->json, table->source, give_row, &pass, err)
                        : delimited_read(table->arena->memory, table->source, table->layout.dialect,
                                         take_line, &pass, err);
    for (size_t i = 0; i < table->json.keys.count; i++)
        TRY_ALLOC(ARENA_PUSH(table->arena, table->headings, table->json.keys.items[i]));
    /* One such row in the middle of a table with no footer is more likely a name. */
    if (status == ENTAIL_OK && pass.total_line != 0 && pass.total_line != pass.footer_line &&
        (pass.totals > 1 || pass.footer_reason != NULL))
        return fail_at_line(err, pass.total_line,
                            " looks like a total of other rows, which a sum would count twice. Remove all "
                            "totals and subtotals from the file, or add --keep-totals if they are rows");
    if (status != ENTAIL_OK || pass.footer_reason == NULL || table->options->has_skip_last) return status;
    return fail_at_line(err, pass.footer_line,
                        ", the last row, %s. Add --skip-last 1 to leave it out, or --skip-last 0 to keep it",
                        pass.footer_reason);
}

static Status count_rows(TableFile *table, Error *err) {
    table->rows_wanted = 0;
    TRY(table_file_read(table, NULL, NULL, err));
    uint64_t skipped = table->options->skip_last_rows;
    table->rows_wanted = table->row_count > skipped ? table->row_count - skipped : 0;
    return ENTAIL_OK;
}

Status table_file_open(TableFile *table, Arena *arena, const char *path, const FileOptions *options,
                       Error *err) {
    *table = (TableFile){arena, options, .json = {.arena = arena, .positions = map_make(arena->memory)},
                         .rows_wanted = UINT64_MAX};
    table->format = options->format != FILE_UNKNOWN ? options->format : format_of_name(path);
    TRY(source_open(arena->memory, path, options->encoding, &table->source, err));
    TRY(look_at_start(table, err));
    return options->skip_last_rows > 0 ? count_rows(table, err) : ENTAIL_OK;
}

void table_file_close(TableFile *table) {
    if (table->arena == NULL) return;
    source_close(table->source);
    map_free(&table->json.positions);
}

void table_file_describe(const TableFile *table) {
    const FileOptions *options = table->options;
    const Layout *layout = &table->layout;
    if (table->json.member.data != NULL && options->member == NULL)
        options->note("The rows are those of %s (--member).", quote(table->json.member).text);
    if (table_file_is_json(table)) return;
    if (layout->has_title)
        options->note("The table starts at line %" PRIu64 ", and the text above it is left out (--skip).",
                      layout->dialect.first_line);
    if (!layout->has_header && options->header == HEADER_UNKNOWN)
        options->note("Line %" PRIu64 " has numbers or \\N, and is taken as a row (--header).",
                      layout->dialect.first_line);
    if (table->repeated_headers > 0)
        options->note("%" PRIu64 " repeat(s) of the header are left out.", table->repeated_headers);
    if (table->short_rows > 0)
        options->note("%" PRIu64 " row(s) end early, and their last cells count as empty.",
                      table->short_rows);
    if (table->unguarded_cells > 0)
        options->note("%" PRIu64
                      " cell(s) lose the ' or =\"...\" that guarded them in a spreadsheet (--raw-cells).",
                      table->unguarded_cells);
}
