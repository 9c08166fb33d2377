#include "cli/files/dump_facts.h"

#include <inttypes.h>

#include "base/map.h"
#include "cli/files/pages.h"
#include "cli/terminal.h"
#include "lang/ast.h"
#include "value/print.h"

enum {
    STATEMENT_ROWS = 5000,
    STATEMENT_BYTES = 256 * 1024,
    STRING_BYTES_MAX = 64 * 1024,
    PROGRAM_BYTES_MAX = 1 << 20
};

/* What is known of one relation's rows. */
typedef struct {
    const RelationInfo *relation;
    Map derived;     /* Rows that the query gives and that are not stored. */
    Buffer hidden;   /* A JSON array of those that are stored, and that the query does not give. */
    bool is_mixed;   /* The two could not be told apart. */
    uint64_t *nulls; /* For each column. */
    uint64_t rows, lost, quantized, oversized;
    bool is_of_tombstones;
} Table;

typedef struct {
    Dump *dump;
    LIST(Table) tables;
    Table *open; /* Whose insert is being gathered. */
    Buffer statement, row;
    size_t statement_rows;
} Writer;

void dump_warn(Dump *dump, const char *format, ...) {
    Error text = {0};
    ERROR_FORMAT(&text, format);
    for (char *at = text.message; (at = strpbrk(at, "\r\n")) != NULL;) *at = ' ';
    cli_note("warning: %s", text.message);
    (void)fprintf(dump->out, "// warning: %s\n", text.message);
    dump->warnings++;
}

static Status end_statement(Writer *writer) {
    if (writer->open == NULL) return ENTAIL_OK;
    buffer_text(&writer->statement, "]\n");
    TRY(buffer_status(&writer->statement));
    if (writer->open->is_of_tombstones)
        buffer_append(&writer->dump->tombstone_statements, writer->statement.data, writer->statement.length);
    else
        terminal_write(writer->dump->out, buffer_bytes(&writer->statement));
    buffer_clear(&writer->statement);
    writer->open = NULL;
    writer->statement_rows = 0;
    return ENTAIL_OK;
}

/* On the wire, only the elements of a quantized vector have no point. */
static bool write_vector(Table *table, const Json *value, Buffer *out) {
    JsonNumber number = {0};
    JSON_EACH(item, value)
        if (!json_read_number(item->text, &number)) return false;
    table->quantized += number.is_whole_text;
    buffer_append(out, value->text.data, value->text.length);
    return true;
}

/* False if IQL cannot spell it. */
static bool write_value(Table *table, const Json *value, Buffer *out) {
    Bytes text;
    switch (json_shape(value->text)) {
    case SHAPE_STRING:
        if (!json_read_string(value, &text)) return false;
        table->oversized += text.length > STRING_BYTES_MAX;
        print_literal(out, datum_string(text));
        return true;
    case SHAPE_ARRAY: return write_vector(table, value, out);
    case SHAPE_OBJECT:
    case SHAPE_NONE: return false;
    default: buffer_append(out, value->text.data, value->text.length); return true;
    }
}

static Status write_row(Writer *writer, Table *table, const Json *row) {
    Buffer *text = &writer->row;
    buffer_clear(text);
    bool is_spelled = true;
    size_t i = 0;
    JSON_EACH(value, row) {
        if (i == table->relation->arity) break;
        buffer_text(text, i == 0 ? "(" : ", ");
        table->nulls[i++] += value->text.data[0] == 'n';
        is_spelled &= write_value(table, value, text);
    }
    buffer_byte(text, ')');
    TRY(buffer_status(text));
    if (table->derived.count > 0 && map_get(&table->derived, row->text) != NULL) return ENTAIL_OK;
    table->lost += !is_spelled;
    if (!is_spelled) return ENTAIL_OK;
    table->oversized += text->length + RELATION_NAME_BYTES_MAX > PROGRAM_BYTES_MAX;
    if (writer->open != table || writer->statement_rows == STATEMENT_ROWS ||
        writer->statement.length + text->length > STATEMENT_BYTES)
        TRY(end_statement(writer));
    if (writer->open == NULL) buffer_printf(&writer->statement, "+%s[", table->relation->name);
    buffer_text(&writer->statement, writer->open == NULL ? "\n  " : ",\n  ");
    buffer_append(&writer->statement, text->data, text->length);
    writer->open = table;
    writer->statement_rows++;
    table->rows++;
    return ENTAIL_OK;
}

static Status write_rows(void *context, size_t query, const Json *columns, const Json *rows, Error *err) {
    (void)columns, (void)err;
    Writer *writer = context;
    JSON_EACH(row, rows) TRY(write_row(writer, &writer->tables.items[query], row));
    return ENTAIL_OK;
}

static Status write_hidden(Writer *writer, size_t table, Error *err) {
    const Buffer *text = &writer->tables.items[table].hidden;
    JsonDocument rows FREED_BY(json_document_free) = json_document_make(cli_memory());
    if (text->length > 0) TRY(json_parse_buffer(&rows, text));
    return write_rows(writer, table, &JSON_ABSENT, rows.root, err);
}

static Status take_trial(Dump *dump, Table *table, const Json *rows) {
    JSON_EACH(change, rows) {
        size_t mark = strlen("[\"+\",");
        const char *row =
            arena_printf(&dump->arena, "[%.*s", (int)(change->text.length - mark), change->text.data + mark);
        TRY_ALLOC(row);
        if (change->text.data[2] == '-')
            TRY(map_put(&table->derived, bytes_of(row), table));
        else
            buffer_printf(&table->hidden, "%c%s", table->hidden.length == 0 ? '[' : ',', row);
    }
    if (table->hidden.length > 0) buffer_byte(&table->hidden, ']');
    return buffer_status(&table->hidden);
}

/* A query gives stored and derived rows alike. The derived ones are those that would leave if the rule's
 * clauses gave way to one that derives nothing; to drop it outright could trip the negation guard. */
static Status find_derived(Dump *dump, Table *table, const char *query, Error *err) {
    const char *atom = query + 1;
    const char *trial = arena_printf(&dump->arena, ".strict off\n.rule drop %s\n+%s <- %s\n.whatif %s",
                                     table->relation->name, atom, atom, query);
    TRY_ALLOC(trial);
    LinkReply reply FREED_BY(link_reply_free) = {0};
    Status status = link_execute(dump->link, bytes_of(trial), bytes_of(""), &reply, err);
    table->is_mixed =
        status != ENTAIL_OK || reply.rows->count < json_unsigned(json_get(reply.head, "total_count"));
    if (!table->is_mixed) return take_trial(dump, table, reply.rows);
    return link_is_connected(dump->link) && status != ENTAIL_CANCELLED ? ENTAIL_OK : status;
}

/* NaN and the infinities arrive as null, so the server is asked how many of a column's nulls are real. */
static Status check_nulls(Dump *dump, const Table *table, size_t column, Error *err) {
    const char *all = query_of_all(&dump->arena, table->relation, "");
    const char *query = all ? arena_printf(&dump->arena, "%s, C%zu = null, limit(0)", all, column + 1) : NULL;
    TRY_ALLOC(query);
    LinkReply reply FREED_BY(link_reply_free) = {0};
    Status status = link_execute(dump->link, bytes_of(query), bytes_of(""), &reply, err);
    uint64_t real = json_unsigned(json_get(reply.head, "total_count"));
    if (status == ENTAIL_OK && real < table->nulls[column])
        DUMP_LOSE(dump,
                  "column %zu of '%s' has %" PRIu64
                  " value(s) that are NaN or infinite, and are written as null.",
                  column + 1, table->relation->name, table->nulls[column] - real);
    return status;
}

static Status warn_of_losses(Dump *dump, const Table *table, Error *err) {
    const char *name = table->relation->name;
    for (size_t i = 0; i < table->relation->arity; i++) {
        if (table->nulls[i] > 0 && dump->inventory.is_from_catalog) TRY(check_nulls(dump, table, i, err));
        if (table->nulls[i] > 0 && !dump->inventory.is_from_catalog)
            dump_warn(dump,
                      "column %zu of '%s' has %" PRIu64 " null(s), which may have been NaN or infinite.",
                      i + 1, name, table->nulls[i]);
    }
    if (table->lost > 0)
        DUMP_LOSE(dump,
                  "%" PRIu64
                  " row(s) of '%s' are left out: IQL cannot spell a value in them, such as a vector "
                  "with NaN.",
                  table->lost, name);
    if (table->quantized > 0)
        DUMP_LOSE(dump, "'%s' has %" PRIu64 " quantized vector(s), which are written as plain ones.", name,
                  table->quantized);
    if (table->oversized > 0)
        dump_warn(dump,
                  "'%s' has values that need a greater max_string_value_bytes or max_query_size_bytes than "
                  "the default.",
                  name);
    if (table->is_mixed && table->rows + table->lost != table->relation->facts)
        DUMP_LOSE(dump,
                  "'%s' has %" PRIu64
                  " stored row(s) and a rule. They cannot be told from those it derives, so "
                  "all %" PRIu64 " are written as facts.",
                  name, table->relation->facts, table->rows);
    return ENTAIL_OK;
}

static Status plan_tables(Writer *writer, Names *queries, Error *err) {
    Dump *dump = writer->dump;
    bool is_entail = dump->inventory.is_from_catalog;
    size_t count = dump->inventory.relations.count;
    for (size_t i = 0; i < count + dump->tombstones.count; i++) {
        const RelationInfo *relation =
            i < count ? &dump->inventory.relations.items[i] : &dump->tombstones.items[i - count];
        if (relation->arity == 0 || (relation->facts == 0 && relation->clauses.count > 0)) continue;
        Table table = {relation,
                       map_make(cli_memory()),
                       buffer_make(cli_memory()),
                       relation->clauses.count > 0,
                       .nulls = ARENA_ARRAY(&dump->arena, uint64_t, relation->arity),
                       .is_of_tombstones = i >= count};
        /* InputLayer's pages fit together only if they are sorted. */
        const char *query = query_of_all(&dump->arena, relation, is_entail ? "" : ":asc");
        TRY_ALLOC(table.nulls != NULL && query != NULL && ARENA_PUSH(&dump->arena, *queries, query) &&
                  ARENA_PUSH(&dump->arena, writer->tables, table));
        if (table.is_mixed && is_entail)
            TRY(find_derived(dump, &writer->tables.items[queries->count - 1], query, err));
    }
    return ENTAIL_OK;
}

static Status write_tables(Writer *writer, Error *err) {
    Dump *dump = writer->dump;
    Names queries = {0};
    TRY(plan_tables(writer, &queries, err));
    Pages pages = {queries.items, queries.count, .sink = write_rows, .context = writer,
                   .by_execute = !dump->inventory.is_from_catalog};
    TRY(pages_read(dump->link, &pages, err));
    for (size_t i = 0; i < writer->tables.count; i++) TRY(write_hidden(writer, i, err));
    TRY(end_statement(writer));
    for (size_t i = 0; i < writer->tables.count; i++) {
        if (!writer->tables.items[i].is_of_tombstones) dump->facts += writer->tables.items[i].rows;
        TRY(warn_of_losses(dump, &writer->tables.items[i], err));
    }
    return ENTAIL_OK;
}

Status dump_facts(Dump *dump, Error *err) {
    Writer writer = {dump, .statement = buffer_make(cli_memory()), .row = buffer_make(cli_memory())};
    Status status = write_tables(&writer, err);
    for (size_t i = 0; i < writer.tables.count; i++) {
        map_free(&writer.tables.items[i].derived);
        buffer_free(&writer.tables.items[i].hidden);
    }
    buffer_free(&writer.statement);
    buffer_free(&writer.row);
    return status;
}
