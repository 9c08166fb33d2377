#include "tabular/delimited.h"

#include <csv.h>

#include "lang/text.h"
#include "tabular/cell_text.h"

enum {
    OPTIONS = CSV_STRICT | CSV_STRICT_FINI | CSV_REPALL_NL | CSV_EMPTY_IS_NULL,
    /* UTF-8 has no byte from this one up. libcsv knows no escapes, so it gets such a byte in place of an
     * escaped character. */
    FIRST_STAND_IN = 0xF8,
    NO_QUOTE = 0xFF,
    GROWTH_BYTES = 64 * 1024,
};

typedef struct {
    struct csv_parser parser;
    Dialect dialect;
    RecordFn *visit;
    void *context;
    Error *err;
    Status status; /* libcsv's callbacks cannot stop it, so after a failure they do nothing. */
    Buffer text;   /* Of the row's cells, end to end. They point to it once the row is whole. */
    LIST(Cell) cells;
    uint64_t line;
    char escapable[6]; /* FIRST_STAND_IN + i stands for the character at i. */
    bool after_cr, after_escape, may_span_lines;
    bool is_quoted; /* Of the cell under way. */
} Reader;

static void fail(Reader *reader, const char *fault) {
    reader->status = fail_at_line(reader->err, reader->line, ": %s", fault);
}

static void on_cell(void *text, size_t length, void *context) {
    Reader *reader = context;
    if (reader->status != ENTAIL_OK) return;
    if (reader->cells.count == RECORD_CELLS_MAX) {
        fail(reader, "a row may have at most 16,384 cells");
        return;
    }
    if (length > 0) buffer_append(&reader->text, text, length);
    Cell cell = {{"", length}, .kind = text == NULL ? CELL_EMPTY : CELL_TEXT, .is_quoted = reader->is_quoted};
    reader->is_quoted = false;
    if (reader->text.failed || !LIST_PUSH(reader->text.memory, reader->cells, cell))
        reader->status = ENTAIL_NO_MEMORY;
}

/* Puts back the escaped characters, and counts the line breaks. */
static void finish_cell(Reader *reader, char *text, size_t length) {
    for (size_t i = 0; i < length; i++) {
        size_t stand_in = (size_t)(unsigned char)text[i] - FIRST_STAND_IN;
        if (stand_in < sizeof reader->escapable) text[i] = reader->escapable[stand_in];
        reader->line += text[i] == '\r' || (text[i] == '\n' && (i == 0 || text[i - 1] != '\r'));
    }
}

static bool needs_finishing(const Reader *reader) {
    Bytes text = buffer_bytes(&reader->text);
    return reader->may_span_lines &&
           (reader->dialect.escape != '\0' || memchr(text.data, '\n', text.length) != NULL ||
            memchr(text.data, '\r', text.length) != NULL);
}

static void on_row(int terminator, void *context) {
    Reader *reader = context;
    bool ends_crlf = reader->after_cr && terminator == '\n' && reader->cells.count == 0;
    reader->after_cr = terminator == '\r';
    if (reader->status != ENTAIL_OK || ends_crlf) return;

    Record record = {reader->cells.items, reader->cells.count, reader->line++};
    bool is_unfinished = needs_finishing(reader);
    for (size_t i = 0, at = 0; i < record.count; i++) {
        Bytes *text = &record.cells[i].text;
        if (text->length == 0) continue;
        char *start = reader->text.data + at;
        text->data = start;
        at += text->length;
        if (is_unfinished) finish_cell(reader, start, text->length);
    }
    reader->status = reader->visit(reader->context, &record, reader->err);
    reader->cells.count = reader->text.length = 0;
}

static Bytes skip_lines(Reader *reader, Bytes text) {
    for (; text.length > 0 && reader->line < reader->dialect.first_line; text.data++, text.length--) {
        reader->line += text.data[0] == '\r' || (text.data[0] == '\n' && !reader->after_cr);
        reader->after_cr = text.data[0] == '\r';
    }
    return text;
}

/* Quotes matter only around a word such as NULL, which has two bytes or more. This gives the place after the
 * next quote that opens one, or may do so since no other follows it; or else the end. */
static const char *find_quoted_word(Reader *reader, Bytes text) {
    const char *end = text_end(text), *quote = memchr(text.data, '"', text.length);
    reader->may_span_lines |= quote != NULL;
    for (const char *next; quote != NULL; quote = next) {
        next = memchr(quote + 1, '"', (size_t)(end - quote) - 1);
        if (next == NULL) break;
        if (next - quote > 2 && means_missing(text_between(quote + 1, next))) break;
    }
    return quote != NULL ? quote + 1 : end;
}

static void parse(Reader *reader, Bytes text) {
    struct csv_parser *parser = &reader->parser;
    for (const char *stop = text.data; text.length > 0 && reader->status == ENTAIL_OK;) {
        /* libcsv tells only between calls whether it is in quotes, so a call ends where that matters. */
        if (stop <= text.data) stop = find_quoted_word(reader, text);
        size_t length = (size_t)(stop - text.data);
        size_t taken = csv_parse(parser, text.data, length, on_cell, on_row, reader);
        reader->is_quoted |= parser->quoted != 0;
        text = (Bytes){text.data + taken, text.length - taken};
        if (taken == length || reader->status != ENTAIL_OK) continue;
        if (csv_error(parser) != CSV_EPARSE) {
            reader->status = ENTAIL_NO_MEMORY;
        } else if (parser->quoted) {
            /* To read on would swallow the rows up to the next quote. */
            fail(reader,
                 "a cell in quotes is not closed, or has a quote in it that is not doubled. If such a quote "
                 "is written \\\", add --escape '\\'; if quotes are plain text, add --no-quotes");
        } else {
            /* A quote inside an unquoted cell, as in `5" nail`, can only be text. */
            csv_set_opts(parser, OPTIONS & ~CSV_STRICT);
            taken = csv_parse(parser, text.data, 1, on_cell, on_row, reader);
            csv_set_opts(parser, OPTIONS);
            text = (Bytes){text.data + taken, text.length - taken};
        }
    }
    if (reader->status == ENTAIL_OK && reader->text.length + csv_get_buffer_size(parser) > RECORD_BYTES_MAX)
        fail(reader, "a row may have at most 16 MiB. Is a quote left open?");
}

/* An escape before any other character is text, as in \N and C:\temp. */
static void feed(Reader *reader, Bytes text) {
    const char *escape = &reader->dialect.escape;
    text = skip_lines(reader, text);
    while (text.length > 0) {
        size_t taken = 0;
        if (reader->after_escape) {
            const char *escaped = memchr(reader->escapable, text.data[0], strlen(reader->escapable));
            taken = escaped != NULL;
            parse(
                reader,
                (Bytes){taken ? &(char){(char)(FIRST_STAND_IN + (escaped - reader->escapable))} : escape, 1});
            reader->is_quoted |= taken != 0;
            reader->after_escape = false;
        } else {
            const char *next = *escape != '\0' ? memchr(text.data, *escape, text.length) : NULL;
            taken = next != NULL ? (size_t)(next - text.data) : text.length;
            parse(reader, (Bytes){text.data, taken});
            reader->after_escape = next != NULL;
            reader->may_span_lines |= reader->after_escape;
            taken += reader->after_escape;
        }
        text = (Bytes){text.data + taken, text.length - taken};
    }
}

static void begin(Reader *reader, Memory *memory, Dialect dialect, RecordFn *visit, void *context,
                  Error *err) {
    *reader = (Reader){.dialect = dialect,
                       .visit = visit,
                       .context = context,
                       .err = err,
                       .line = 1,
                       .escapable = {'"', '\r', '\n', dialect.separator, dialect.escape}};
    ASSERT(dialect.separator != '\0' && dialect.first_line >= 1);
    reader->text = buffer_make(memory);
    csv_init(&reader->parser, OPTIONS);
    csv_set_delim(&reader->parser, (unsigned char)dialect.separator);
    csv_set_quote(&reader->parser, dialect.quotes ? '"' : NO_QUOTE);
    csv_set_blk_size(&reader->parser, GROWTH_BYTES);
}

static Status finish(Reader *reader, bool whole) {
    if (reader->after_escape) parse(reader, (Bytes){&reader->dialect.escape, 1});
    if (whole && reader->status == ENTAIL_OK && csv_fini(&reader->parser, on_cell, on_row, reader) != 0)
        fail(reader, "a quote is never closed. If a quote in a cell is written \\\", add --escape '\\'; if "
                     "quotes are plain text, add --no-quotes");
    csv_free(&reader->parser);
    LIST_FREE(reader->text.memory, reader->cells);
    buffer_free(&reader->text);
    return reader->status;
}

Status delimited_read(Memory *memory, Source *source, Dialect dialect, RecordFn *visit, void *context,
                      Error *err) {
    TRY(source_rewind(source, err));
    Reader reader;
    begin(&reader, memory, dialect, visit, context, err);
    while (reader.status == ENTAIL_OK) {
        Bytes text;
        reader.status = source_read(source, &text, err);
        if (reader.status != ENTAIL_OK || text.length == 0) break;
        feed(&reader, text);
    }
    return finish(&reader, true);
}

Status delimited_parse(Memory *memory, Bytes text, bool whole, Dialect dialect, RecordFn *visit,
                       void *context, Error *err) {
    Reader reader;
    begin(&reader, memory, dialect, visit, context, err);
    feed(&reader, text);
    return finish(&reader, whole);
}
