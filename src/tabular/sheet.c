#include "tabular/sheet.h"

#include <inttypes.h>
#include <strings.h>

#include "tabular/words.h"

static bool take_extension(Bytes *path, const char *extension) {
    size_t length = strlen(extension);
    if (path->length < length || strncasecmp(path->data + path->length - length, extension, length) != 0)
        return false;
    path->length -= length;
    return true;
}

FileFormat format_of_name(const char *name) {
    Bytes path = bytes_of(name);
    (void)take_extension(&path, ".gz");
    if (take_extension(&path, ".csv")) return FILE_CSV;
    if (take_extension(&path, ".tsv") || take_extension(&path, ".tab")) return FILE_TSV;
    if (take_extension(&path, ".jsonl") || take_extension(&path, ".ndjson")) return FILE_JSONL;
    return take_extension(&path, ".json") ? FILE_JSON : FILE_UNKNOWN;
}

static Status look_at_start(Sheet *sheet, Error *err) {
    Bytes start;
    TRY(source_rewind(sheet->source, err));
    TRY(source_read(sheet->source, &start, err));
    size_t first = 0;
    while (first < start.length && strchr(" \t\r\n", start.data[first]) != NULL) first++;
    bool whole = source_is_at_end(sheet->source);
    if (first == start.length && whole) return error_set(err, ENTAIL_VALIDATION, "the file is empty");
    if (sheet->format == FILE_UNKNOWN)
        sheet->format =
            first < start.length && strchr("[{", start.data[first]) != NULL ? FILE_JSON : FILE_CSV;
    if (!sheet_is_json(sheet))
        return layout_find(sheet->arena->memory, start, whole, sheet->format == FILE_TSV ? '\t' : ',',
                           sheet->options, &sheet->layout, err);
    sheet->json.one_per_line = sheet->format == FILE_JSONL;
    if (sheet->options->member != NULL) sheet->json.member = bytes_of(sheet->options->member);
    if (sheet->options->member != NULL || sheet->json.one_per_line) return ENTAIL_OK;
    return json_rows_find_member(&sheet->json, sheet->source, err);
}

typedef struct {
    Sheet *sheet;
    RecordFn *visit;
    void *context;
    bool at_top, after_gap;
    uint64_t rows_met;
    size_t last_count; /* Of the cells in the latest row. */
    /* If the latest row would be suspect as the last: why, and its line. */
    const char *doubt;
    uint64_t doubt_line;
} Pass;

static bool is_header(const Sheet *sheet, const Record *record, size_t extent) {
    if (extent != sheet->headings.count || extent < 2) return false;
    for (size_t i = 0; i < extent; i++) {
        Bytes text = record->cells[i].text;
        if (i == 0 && text.length > 0 && text.data[0] == '\xEF') (void)take_prefix(&text, "\uFEFF");
        if (!bytes_equal(text, sheet->headings.items[i])) return false;
    }
    return true;
}

static Status keep_headings(Sheet *sheet, const Record *record, size_t extent) {
    for (size_t i = 0; i < extent; i++) {
        Bytes text = record->cells[i].text;
        TRY_ALLOC((text.data = arena_text(sheet->arena, text)) &&
                  ARENA_PUSH(sheet->arena, sheet->headings, text));
    }
    return ENTAIL_OK;
}

/* Undoes what keeps a spreadsheet from running a cell, or from taking it for a number. */
static void unguard(Sheet *sheet, Cell *cell) {
    Bytes text = cell->text;
    if (text.data[0] == '\'' && starts_formula(text)) {
        *cell = (Cell){{text.data + 1, text.length - 1}, .kind = CELL_STRING};
        sheet->unguarded_cells++;
    } else if (text.data[0] == '=' && take_prefix(&text, "=\"") && take_suffix(&text, "\"") &&
               memchr(text.data, '"', text.length) == NULL) {
        *cell = (Cell){text, .kind = CELL_STRING};
        sheet->unguarded_cells++;
    }
}

static const char *doubt_as_last(const Pass *pass, const Record *record, size_t extent) {
    static const char *const TOTALS[] = {"Total", "Totals", "Total:", "Grand total", "Sum",
                                         "Summe", "Gesamt", "Totaal", "Totale",      NULL};
    const Sheet *sheet = pass->sheet;
    if (sheet->row_count == 0 || sheet->layout.width < 2) return NULL;
    const Cell *first = record->cells;
    while (first->text.length == 0) first++;
    if (first->text.data[0] > '9' && is_one_of(first->text, TOTALS)) return "looks like a total";
    if (extent == 1 && pass->after_gap) return "looks like a note below the table";
    bool is_short = record->count < (sheet->layout.has_header ? sheet->headings.count : sheet->layout.width);
    return is_short && sheet->short_rows == 0
               ? "has fewer cells than the others, as if the file were cut short"
               : NULL;
}

static Status give_row(void *context, Record *record, Error *err) {
    Pass *pass = context;
    if (pass->rows_met++ < pass->sheet->options->skip_first_rows) return ENTAIL_OK;
    return pass->sheet->row_count++ < pass->sheet->rows_wanted ? pass->visit(pass->context, record, err)
                                                               : ENTAIL_OK;
}

static Status take_line(void *context, Record *record, Error *err) {
    Pass *pass = context;
    Sheet *sheet = pass->sheet;
    size_t extent = record_extent(record);
    bool ends_dos_file = extent == 1 && bytes_equal(record->cells[0].text, (Bytes){"\x1A", 1});
    bool is_empty_string = record->count == 1 && record->cells[0].kind == CELL_TEXT && extent == 0 &&
                           sheet->headings.count == 1 && !sheet->layout.quotes_every;
    if (is_empty_string) return give_row(pass, record, err);
    if (extent == 0 || ends_dos_file) {
        pass->after_gap = true;
        return ENTAIL_OK;
    }
    if (pass->at_top) {
        pass->at_top = false;
        return keep_headings(sheet, record, extent);
    }
    if (is_header(sheet, record, extent)) {
        sheet->repeated_headers++;
        return ENTAIL_OK;
    }
    size_t width = sheet->layout.has_header ? sheet->headings.count : sheet->layout.width;
    if (extent > width && (sheet->layout.has_header || record->count > sheet->layout.cell_count) &&
        sheet->row_count < sheet->rows_wanted)
        return fail_at_line(err, record->line,
                            " has %zu cells, but the table has %zu columns; cell %zu is %s. A cell that "
                            "holds the separator needs quotes around it, and a column needs a heading",
                            extent, width, extent, quote(record->cells[extent - 1].text).text);
    if (record->count < width && pass->last_count < width && pass->last_count + record->count == width + 1 &&
        !sheet->options->short_rows && sheet->row_count < sheet->rows_wanted)
        return fail_at_line(err, record->line,
                            " and the one before it look like one row with a line break in a cell. Put "
                            "quotes around that cell, or add --short-rows if they are two rows");
    pass->last_count = record->count;
    pass->doubt = doubt_as_last(pass, record, extent);
    pass->doubt_line = record->line;
    pass->after_gap = false;
    sheet->short_rows += record->count < width;
    for (Cell *cell = record->cells; cell < record->cells + record->count; cell++) {
        if (cell->text.length == 0 && sheet->layout.quotes_every) cell->kind = CELL_EMPTY;
        if (cell->text.length > 1 && !sheet->options->raw_cells) unguard(sheet, cell);
    }
    return give_row(pass, record, err);
}

Status sheet_read(Sheet *sheet, RecordFn *visit, void *context, Error *err) {
    Pass pass = {sheet, visit, context, .at_top = sheet->layout.has_header};
    sheet->row_count = sheet->repeated_headers = sheet->short_rows = sheet->unguarded_cells = 0;
    sheet->headings.count = 0;
    Status status = sheet_is_json(sheet) ? json_rows_read(&sheet->json, sheet->source, give_row, &pass, err)
                                         : delimited_read(sheet->arena->memory, sheet->source,
                                                          sheet->layout.dialect, take_line, &pass, err);
    for (size_t i = 0; i < sheet->json.keys.count; i++)
        TRY_ALLOC(ARENA_PUSH(sheet->arena, sheet->headings, sheet->json.keys.items[i]));
    if (status != ENTAIL_OK || pass.doubt == NULL || sheet->options->has_skip_last) return status;
    return fail_at_line(err, pass.doubt_line,
                        ", the last row, %s. Add --skip-last 1 to leave it out, or --skip-last 0 to keep it",
                        pass.doubt);
}

static Status count_rows(Sheet *sheet, Error *err) {
    sheet->rows_wanted = 0;
    TRY(sheet_read(sheet, NULL, NULL, err));
    uint64_t skipped = sheet->options->skip_last_rows;
    sheet->rows_wanted = sheet->row_count > skipped ? sheet->row_count - skipped : 0;
    return ENTAIL_OK;
}

Status sheet_open(Sheet *sheet, Arena *arena, const char *path, const FileOptions *options, Error *err) {
    *sheet = (Sheet){arena, options, .json = {.arena = arena, .positions = map_make(arena->memory)},
                     .rows_wanted = UINT64_MAX};
    sheet->format = options->format != FILE_UNKNOWN ? options->format : format_of_name(path);
    TRY(source_open(arena->memory, path, options->encoding, &sheet->source, err));
    TRY(look_at_start(sheet, err));
    return options->skip_last_rows > 0 ? count_rows(sheet, err) : ENTAIL_OK;
}

void sheet_close(Sheet *sheet) {
    if (sheet->arena == NULL) return;
    source_close(sheet->source);
    map_free(&sheet->json.positions);
}

void sheet_describe(const Sheet *sheet) {
    const FileOptions *options = sheet->options;
    const Layout *layout = &sheet->layout;
    if (sheet->json.member.data != NULL && options->member == NULL)
        options->note("The rows are those of %s (--member).", quote(sheet->json.member).text);
    if (sheet_is_json(sheet)) return;
    if (layout->has_title)
        options->note("The table starts at line %" PRIu64 ", and the text above it is left out (--skip).",
                      layout->dialect.first_line);
    if (!layout->has_header && options->header == HEADER_UNKNOWN)
        options->note("Line %" PRIu64 " has numbers, and is taken as a row (--header).",
                      layout->dialect.first_line);
    if (sheet->repeated_headers > 0)
        options->note("%" PRIu64 " repeat(s) of the header are left out.", sheet->repeated_headers);
    if (sheet->short_rows > 0)
        options->note("%" PRIu64 " row(s) end early, and their last cells count as empty.",
                      sheet->short_rows);
    if (sheet->unguarded_cells > 0)
        options->note("%" PRIu64
                      " cell(s) lose the ' or =\"...\" that guarded them in a spreadsheet (--raw-cells).",
                      sheet->unguarded_cells);
}
