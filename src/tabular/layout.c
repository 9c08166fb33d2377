#include "tabular/layout.h"

#include <inttypes.h>
#include <xxhash.h>

#include "tabular/cell_text.h"
#include "tabular/numbers.h"

enum { SAMPLE_ROWS = 200, YEAR_MIN = 1900, YEAR_MAX = 2100 };

typedef struct {
    uint64_t line, hash;
    size_t count, extent, filled;
    size_t missing;                   /* Cells such as N/A, which a row has and a header has not. */
    size_t values;                    /* Cells that are numbers, dates or \N. */
    size_t periods;                   /* Of those, the years and dates, which may also head a column. */
    uint64_t value_cells, text_cells; /* A bit for each of the first 64. */
    bool after_gap, is_comment;
} RowShape;

typedef struct {
    RowShape rows[SAMPLE_ROWS]; /* None is empty. */
    size_t count;
    bool in_gap;
} Sample;

static void classify_cell(RowShape *shape, size_t position, Bytes text) {
    Number number;
    Date date;
    int64_t year;
    bool is_period =
        (scan_plain_int(text, &year) && year >= YEAR_MIN && year <= YEAR_MAX) || date_scan(text, &date);
    shape->filled += text.length > 0;
    shape->hash = XXH3_64bits_withSeed(text.data, text.length, shape->hash);
    shape->missing += text.length > 0 && means_missing(text);
    shape->periods += is_period;
    bool is_value = is_period || number_scan(text, '.', &number) || number_scan(text, ',', &number);
    shape->values += is_value || bytes_equal(text, bytes_of("\\N"));
    if (position < 64 && text.length > 0 && !means_missing(text))
        *(is_value ? &shape->value_cells : &shape->text_cells) |= UINT64_C(1) << position;
}

static Status add_row(void *context, Record *record, Error *err) {
    (void)err;
    Sample *sample = context;
    if (sample->count == SAMPLE_ROWS) return ENTAIL_CANCELLED;
    RowShape shape = {record->line, 0, record->count, record_extent(record), .after_gap = sample->in_gap};
    sample->in_gap = shape.extent == 0;
    if (sample->in_gap) return ENTAIL_OK;
    for (size_t i = 0; i < shape.extent; i++) classify_cell(&shape, i, trimmed(record->cells[i].text));
    shape.is_comment = record->cells[0].text.length > 1 && record->cells[0].text.data[0] == '#';
    sample->rows[sample->count++] = shape;
    return ENTAIL_OK;
}

/* A parse error only ends the sample. If the dialect is right, the first full read reports the error. */
static void take_sample(Memory *memory, Bytes start, bool whole, Dialect dialect, Sample *out) {
    Error ignored;
    out->count = 0;
    out->in_gap = false;
    (void)!delimited_parse(memory, start, whole, dialect, add_row, out, &ignored);
}

static size_t size_of(const RowShape *row, bool by_extent) { return by_extent ? row->extent : row->count; }

/* The most common row size above 1, or 1 if there is none. A tie goes to the greater size. */
static size_t most_common_size(const Sample *sample, bool by_extent, size_t *votes) {
    size_t best = 1;
    *votes = 0;
    for (size_t i = 0; i < sample->count; i++) {
        size_t size = size_of(&sample->rows[i], by_extent), alike = 0;
        for (size_t j = i; size > 1 && j < sample->count; j++)
            alike += size_of(&sample->rows[j], by_extent) == size;
        if (alike > *votes || (alike == *votes && size > best)) {
            best = size;
            *votes = alike;
        }
    }
    return best;
}

/* How many rows the separator splits into the same number of cells; 0 if it only occurs within some cells. */
static size_t separator_score(const Sample *sample) {
    size_t votes, first_cut = 0;
    (void)most_common_size(sample, false, &votes);
    while (first_cut < sample->count && sample->rows[first_cut].count == 1) first_cut++;
    return first_cut == 0 || (votes >= 2 && votes * 2 > sample->count - first_cut) ? votes : 0;
}

/* A tie goes to the rarer character, since commas also stand in numbers and in text. */
static char choose_separator(Memory *memory, Bytes start, bool whole, char usual, Dialect dialect) {
    Sample sample;
    size_t best_score = 0;
    char best = usual;
    for (const char *candidate = "\t;,|"; *candidate != '\0'; candidate++) {
        dialect.separator = *candidate;
        take_sample(memory, start, whole, dialect, &sample);
        size_t score = separator_score(&sample);
        /* A file that is called .tsv and has no tabs may have one column, with commas in it. */
        if (usual == '\t' && *candidate != '\t' && (best_score > 0 || score < sample.count)) continue;
        if (score <= best_score) continue;
        best_score = score;
        best = *candidate;
    }
    return best;
}

/* Excel's own hint, as in "sep=;". */
static char declared_separator(Bytes start) {
    (void)take_prefix(&start, "\"");
    bool declared = take_prefix(&start, "sep=") && start.length > 1 && (unsigned char)start.data[0] < 0x80 &&
                    strchr("\"\r\n", start.data[1]) != NULL;
    return declared ? start.data[0] : '\0';
}

/* A row of names that stands apart from the lines above it, and has values beneath it. */
static bool looks_like_header(const RowShape *row, size_t width) {
    return (row->after_gap || row[-1].is_comment) && row->filled - row->missing >= width &&
           row->values == 0 && row[1].values > 0 && !row[1].after_gap;
}

static Status find_table(const Sample *sample, Layout *out, const RowShape **top, Error *err) {
    size_t first = 0;
    while (sample->rows[first].extent < out->width) first++;
    /* Comments may be as wide as the table. Other such lines could be notes, rows or another table. */
    for (size_t i = first + 1; i + 1 < sample->count; i++) {
        const RowShape *header = &sample->rows[i];
        if (!looks_like_header(header, out->width) || header->hash == sample->rows[first].hash) continue;
        while (first < i && (sample->rows[first].is_comment || sample->rows[first].extent < out->width))
            first++;
        if (first < i)
            return fail_at_line(err, header->line,
                                " looks like a header, but line %" PRIu64
                                " above it could be one too, or a row. Add --skip %" PRIu64
                                " to leave out what is above, or --skip 0 to keep it",
                                sample->rows[first].line, header->line - 1);
    }
    const RowShape *row = *top = &sample->rows[first];
    out->has_title = first > 0;
    if (first == 0) return ENTAIL_OK;
    bool values_below = first + 1 < sample->count && row[1].values > 0;
    bool above_may_be_header = !row->after_gap && !row[-1].is_comment && row[-1].filled > 1 && !values_below;
    if (row->values == row->periods && !above_may_be_header) return ENTAIL_OK;
    return fail_at_line(err, row->line,
                        " has %zu cells, but line %" PRIu64 " has %zu. If what is above line %" PRIu64
                        " is a title, add --skip %" PRIu64
                        "; if the cells are cut in the wrong place, add --separator",
                        row->extent, row[-1].line, row[-1].extent, row->line, row->line - 1);
}

static Status detect_header(const RowShape *top, Layout *out, Error *err) {
    out->has_header = top->values == 0;
    if (top->values == 0 || top->values > top->periods) return ENTAIL_OK;
    return fail_at_line(
        err, top->line,
        " has a year or a date, so it could be a header or a row. Add --header or --no-header");
}

/* A line of units or of further headings has no values, and has text where all other rows have values. */
static Status check_first_row(const RowShape *row, const RowShape *end, Error *err) {
    if (end - row < 3 || row->values > 0) return ENTAIL_OK;
    uint64_t value_cells = 0, text_cells = 0;
    for (const RowShape *below = row + 1; below < end; below++) {
        value_cells |= below->value_cells;
        text_cells |= below->text_cells;
    }
    if ((row->text_cells & value_cells & ~text_cells) == 0 &&
        (row->filled > row->missing || value_cells == 0))
        return ENTAIL_OK;
    return fail_at_line(err, row->line,
                        " has text where the rows below have numbers or dates, as a line of units does. Add "
                        "--skip-first 1 to leave it out, or --skip-first 0 to keep it");
}

static bool line_starts_with_quote(Bytes text, uint64_t line) {
    size_t at = 0;
    for (; at < text.length && line > 1; at++)
        line -= text.data[at] == '\r' || (text.data[at] == '\n' && (at == 0 || text.data[at - 1] != '\r'));
    while (at < text.length && text.data[at] == '\n') at++;
    return at < text.length && text.data[at] == '"';
}

Status layout_find(Memory *memory, Bytes start, bool whole, char usual, const FileOptions *options,
                   Layout *out, Error *err) {
    *out = (Layout){
        .dialect = {options->separator, !options->no_quotes, options->escape, options->skip_lines + 1},
        .has_header = options->header != HEADER_ABSENT};
    Dialect *dialect = &out->dialect;
    char declared = declared_separator(start);
    if (declared != '\0' && dialect->first_line == 1) dialect->first_line = 2;
    if (dialect->separator == '\0') dialect->separator = declared;
    if (dialect->separator == '\0')
        dialect->separator = choose_separator(memory, start, whole, usual, *dialect);

    Sample sample;
    size_t votes;
    take_sample(memory, start, whole, *dialect, &sample);
    if (sample.count == 0) return ENTAIL_OK;
    out->width = separator_score(&sample) > 0 ? most_common_size(&sample, true, &votes) : 1;
    out->cell_count = most_common_size(&sample, false, &votes);
    const RowShape *top = sample.rows;
    if (!options->has_skip && options->header != HEADER_ABSENT) TRY(find_table(&sample, out, &top, err));
    dialect->first_line = top->line;
    if (options->header == HEADER_UNKNOWN) TRY(detect_header(top, out, err));
    out->is_all_text = true;
    for (const RowShape *row = top; row < sample.rows + sample.count; row++)
        out->is_all_text &= row->values == 0;
    if (out->has_header && !options->has_skip_first && options->nulls.count == 0)
        TRY(check_first_row(top + 1, sample.rows + sample.count, err));
    out->quotes_all = out->has_header && line_starts_with_quote(start, top->line);
    return ENTAIL_OK;
}
