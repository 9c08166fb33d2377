/* `entail export`: a query's whole answer, as a file. */
#include <inttypes.h>
#include <stdlib.h>

#include "cli/files/output.h"
#include "cli/files/pages.h"
#include "cli/inventory.h"
#include "cli/rows.h"
#include "cli/shell/parameters.h"
#include "lang/text.h"
#include "lang/unparse.h"
#include "tabular/table_file.h"

enum { FORMAT = LINK_FLAG_COUNT, NO_HEADER, RAW_CELLS, BOM };

typedef struct {
    Arena arena;
    CliLink *link;
    const Flag *flags;
    Parameters parameters;

    const char *query;
    Pages pages;
    RowWriter writer;
    bool has_begun;
} Export;

/* A file is read long after its warnings were, so it must not rest on a misspelt name. */
static Status heed_warnings(Export *export, Error *err) {
    JSON_EACH(warning, export->pages.warnings) {
        const char *text = json_c_string(&export->arena, warning);
        if (strstr(text, "Unknown relation") == text)
            return error_set(err, ENTAIL_NOT_FOUND,
                             "%s\nNothing was exported. Correct the name, or declare it with a schema", text);
        cli_note("warning: %s", text);
    }
    return ENTAIL_OK;
}

static Status write_rows(void *context, size_t query, const Json *columns, const Json *rows, Error *err) {
    (void)query;
    Export *export = context;
    if (!export->has_begun) TRY(heed_warnings(export, err));
    if (!export->has_begun) rows_begin(&export->writer, columns);
    export->has_begun = true;
    return rows_write(&export->writer, rows, err);
}

static Status query_of_relation(Export *export, const char *name, Error *err) {
    Inventory inventory;
    TRY(inventory_read(export->link, &export->arena, &inventory, err));
    const RelationInfo *relation = inventory_find(&inventory, name);
    if (relation == NULL || relation->arity == 0)
        return error_set(err, ENTAIL_NOT_FOUND, "there is no relation '%s' in '%s'", name,
                         link_graph(export->link));
    TRY_ALLOC(export->query = query_of_all(&export->arena, relation, ""));
    return ENTAIL_OK;
}

static Status take_query(Export *export, const char *text, Error *err) {
    if (is_lower(text[0]) && *word_end(text, strchr(text, '\0')) == '\0')
        return query_of_relation(export, text, err);
    TRY_ALLOC(text = arena_printf(&export->arena, "%s%s", is_lower(text[0]) ? "?" : "", text));
    Program *program FREED_BY(program_release) = NULL;
    TRY(parameters_parse(&export->parameters, bytes_of(text), &program));
    const Statement *query = program->statements;
    if (program->error_count > 0) return error_set(err, ENTAIL_VALIDATION, "%s", program->errors->message);
    if (program->count != 1 || query->kind != STATEMENT_QUERY)
        return error_set(err, ENTAIL_VALIDATION,
                         "give a relation's name, or one query, as in '?stock(Part, N)'");
    if (query->slashes.line != 0) /* The server gets no comments, and so cannot warn of this. */
        return error_set(err, ENTAIL_VALIDATION,
                         "'//' starts a comment. For whole division, write div(A, B)");
    export->pages.has_limit = query->paged;
    export->pages.limit = query->limit;
    export->pages.skip = query->skip;
    /* A `read` takes no parameters, so they become literals. */
    Buffer plain = buffer_make(cli_memory());
    unparse_query(&plain, query);
    TRY_ALLOC(export->query = buffer_move(&plain, &export->arena).data);
    return ENTAIL_OK;
}

static Status write_answer(Export *export, const char *text, Error *err) {
    Pages *pages = &export->pages;
    *pages = (Pages){&export->query, 1, .sink = write_rows, .context = export};
    TRY(take_query(export, text, err));
    const char *unused = parameters_unused(&export->parameters);
    if (unused != NULL) return error_set(err, ENTAIL_VALIDATION, "the query has no $%s", unused);
    Status status = pages_read(export->link, pages, err);
    if (export->has_begun) status = rows_end(&export->writer, status, err);
    return status;
}

static int run_export(Export *export, const char *text, const char *path) {
    const Flag *flags = export->flags;
    if (export->parameters.status != ENTAIL_OK)
        return cli_usage_error("export", "%s",
                               error_message(&export->parameters.err, export->parameters.status));
    RowWriter *writer = &export->writer;
    FileFormat named = path != NULL ? format_of_name(path) : FILE_UNKNOWN;
    *writer = (RowWriter){.format = named != FILE_UNKNOWN ? (RowFormat)named : FORMAT_CSV,
                          .raw_cells = flags[RAW_CELLS].value != NULL,
                          .no_header = flags[NO_HEADER].value != NULL};
    const char *format = flags[FORMAT].value;
    if (format != NULL &&
        (!row_format_parse(bytes_of(format), &writer->format) || writer->format == FORMAT_TABLE))
        return cli_usage_error("export", "--format is csv, tsv, json or jsonl, not '%s'", format);
    if (flags[BOM].value != NULL && writer->format != FORMAT_CSV && writer->format != FORMAT_TSV)
        return cli_usage_error("export", "--bom is for CSV and TSV: JSON may not have one");
    int exit_code = link_open("export", flags, LINK_TO_READ, &export->link);
    if (exit_code != EXIT_SUCCESS) return exit_code;
    link_catch_interrupts(export->link);
    Error err = {0};
    Output output;
    Status status = output_open(&output, path, true, &err);
    writer->out = output.file;
    if (status == ENTAIL_OK && flags[BOM].value != NULL) (void)fputs("\uFEFF", writer->out);
    if (status == ENTAIL_OK) status = write_answer(export, text, &err);
    status = output_close(&output, status, &err);
    if (status != ENTAIL_OK) return cli_finish(status, &err);
    if (output.path[0] != '\0') cli_note("Exported %" PRIu64 " row(s) to %s.", writer->row_count, path);
    return EXIT_SUCCESS;
}

int cli_export(int argc, char **argv) {
    Flag flags[] = {
        LINK_FLAGS,
        [FORMAT] = {"-f, --format", "FORMAT", "csv, tsv, json or jsonl (by the file's name, or csv)", NULL},
        [NO_HEADER] = {"--no-header", NULL, "Leave out the line that names the columns", NULL},
        [RAW_CELLS] = {"--raw-cells", NULL, "Put no ' before text that a spreadsheet would run, such as =1+1",
                       NULL},
        [BOM] = {"--bom", NULL, "Start with a byte-order mark, which tells Excel that it is UTF-8", NULL},
        PARAMETER_FLAGS,
    };
    Export export = {arena_make(cli_memory()), .flags = flags, .parameters.arena = arena_make(cli_memory())};
    Usage usage = {
        .operands = "QUERY [FILE]",
        .least = 1,
        .most = 2,
        .saw = parameters_take_flag,
        .context = &export.parameters,
        .description =
            "Writes the whole answer of a query, or all rows of a relation that is named, to FILE or\n"
            "standard output. A name that ends in .gz is compressed."};
    int exit_code;
    if (cli_parse(argc, argv, &usage, flags, COUNT_OF(flags), &exit_code))
        exit_code = run_export(&export, argv[1], argv[2]);
    arena_free(&export.parameters.arena);
    link_close(export.link);
    arena_free(&export.arena);
    return exit_code;
}
