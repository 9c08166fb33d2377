/* `entail import`. The rows go to the server as a staged load, which it writes as one transaction or not at
 * all.
 *
 * How a column is read depends on all its cells, which would take two passes over the file. But the first
 * rows nearly always give the same types as the whole, so a long file is sent speculatively with those types
 * while its statistics are collected. If the final types differ, the load is aborted and the file is sent
 * again. */
#include <inttypes.h>
#include <stdlib.h>

#include "cli/files/destination.h"
#include "cli/terminal.h"
#include "protocol/encode.h"
#include "tabular/infer.h"

enum {
    FRAME_BYTES = 256 * 1024,
    FRAMES_IN_FLIGHT = 8,
    SPECULATION_ROWS = 10000,
    ROWS_PER_TICK = 4096,
    PROGRESS_US = 200000,
    KEEP_ALIVE_US = 30000000,
};

typedef struct {
    ImportRequest request;
    Arena arena;
    CliLink *link;
    LinkReply reply;
    Destination relation;
    TableFile table;
    FileStats all_stats;
    Converter converter;
    RowHashes hashes;

    Buffer *frame; /* The rows that are being gathered, or NULL. */
    uint64_t rows;
    bool is_speculative; /* All rows so far were sent with the types of the first rows. */
    bool shows_progress, progress_is_shown;
    int64_t shown_us, heard_us;
} Import;

static int64_t now_us(void) { return env_posix()->monotonic_us(env_posix()); }

static void clear_progress(Import *import) {
    if (import->progress_is_shown) (void)fputs("\r\033[K", stderr);
    import->progress_is_shown = false;
}

static Status tick(Import *import, const char *doing, Error *err) {
    if (link_is_interrupted()) return error_set(err, ENTAIL_CANCELLED, "interrupted");
    if (!import->shows_progress || now_us() - import->shown_us < PROGRESS_US) return ENTAIL_OK;
    import->shown_us = now_us();
    import->progress_is_shown = true;
    (void)fprintf(stderr, "\r%s %3.0f%%  %" PRIu64 " rows\033[K", doing,
                  source_progress(import->table.source) * 100, import->rows);
    return ENTAIL_OK;
}

static Status widen_stats(Import *import, size_t width) {
    while (import->all_stats.count < width)
        TRY_ALLOC(LIST_PUSH(cli_memory(), import->all_stats, (ColumnStats){0}));
    return ENTAIL_OK;
}

/* Collecting statistics may take longer than the server keeps an idle connection open. */
static Status keep_alive(Import *import, Error *err) {
    if (now_us() - import->heard_us < KEEP_ALIVE_US) return ENTAIL_OK;
    import->heard_us = now_us();
    buffer_text(link_begin(import->link, "load_rows"), ",\"rows\":[]");
    TRY(link_send(import->link, err));
    return link_receive(import->link, &import->reply, err);
}

static Status await_all_but(Import *import, size_t unanswered, Error *err) {
    while (link_unanswered(import->link) > unanswered) TRY(link_receive(import->link, &import->reply, err));
    return ENTAIL_OK;
}

static Status send_frame(Import *import, Error *err) {
    if (import->frame == NULL) return ENTAIL_OK;
    buffer_byte(import->frame, ']');
    import->frame = NULL;
    double progress = source_progress(import->table.source);
    if (progress > 0) import->hashes.expected = (size_t)((double)import->hashes.count / progress);
    TRY(link_send(import->link, err));
    TRY(await_all_but(import, FRAMES_IN_FLIGHT, err));
    return tick(import, "Loading", err);
}

static Status send_row(void *context, Record *record, Error *err) {
    Import *import = context;
    if (import->frame != NULL)
        buffer_byte(import->frame, ',');
    else
        buffer_text(import->frame = link_begin(import->link, "load_rows"), ",\"rows\":[");
    import->rows++;
    TRY(convert_row(&import->converter, record, import->frame, err));
    TRY(row_hashes_add(&import->hashes, &import->converter, record));
    return import->frame->length >= FRAME_BYTES ? send_frame(import, err) : ENTAIL_OK;
}

typedef struct {
    Import *import;
    uint64_t rows_left, hash, line;
    Buffer row;
} RowSearch;

static Status visit_searched_row(void *context, Record *record, Error *err) {
    RowSearch *search = context;
    Import *import = search->import;
    search->line = record->line;
    if (search->rows_left > 0) return --search->rows_left == 0 ? ENTAIL_CANCELLED : ENTAIL_OK;
    buffer_clear(&search->row);
    TRY(convert_row(&import->converter, record, &search->row, err));
    return row_hash(&import->hashes, &import->converter, import->hashes.repeat.kind) == search->hash
               ? ENTAIL_CANCELLED
               : ENTAIL_OK;
}

/* Reads the file again for the line of the row with that number, or if that is 0, of the first with that
 * hash. */
static uint64_t find_line(Import *import, uint64_t number, uint64_t hash) {
    RowSearch search = {import, number, hash, .row = buffer_make(cli_memory())};
    Status status = table_file_read(&import->table, visit_searched_row, &search, &(Error){0});
    buffer_free(&search.row);
    return status == ENTAIL_CANCELLED ? search.line : 0;
}

static Status fail_repeat(Import *import, Error *err) {
    HashedRow repeat = import->hashes.repeat;
    uint64_t earlier = find_line(import, 0, repeat.hash);
    if (repeat.kind == REPEAT_ROW)
        return fail_at_line(err, repeat.line,
                            " gives the same row as line %" PRIu64
                            ", and a relation holds equal rows once. Add --number-rows NAME to keep both, or "
                            "--distinct to keep one",
                            earlier);
    return fail_at_line(
        err, repeat.line,
        " has the same key (%s)%s as line %" PRIu64
        ", and only one of them would stay. Add --repeated-keys to accept that, or --distinct to accept it "
        "for equal rows. To keep both, use another key, such as that of --number-rows NAME",
        import->relation.key, import->relation.version != NULL ? " and version" : "", earlier);
}

static Status send_rows(Import *import, Error *err) {
    uint64_t counted = import->rows;
    if (!import->is_speculative) import->rows = 0;
    Status status =
        import->is_speculative ? ENTAIL_OK : table_file_read(&import->table, send_row, import, err);
    if (status == ENTAIL_OK) status = row_hashes_flush(&import->hashes);
    TRY(import->hashes.repeat.kind != REPEAT_NONE ? fail_repeat(import, err) : status);
    if (import->rows != counted) return error_set(err, ENTAIL_VALIDATION, "it changed while it was read");
    TRY(send_frame(import, err));
    return await_all_but(import, 0, err);
}

/* Aborts the load that is under way, if there is one. */
static Status begin_load(Import *import, Error *err) {
    while (link_unanswered(import->link) > 0)
        if (link_receive(import->link, &import->reply, err) != ENTAIL_OK) *err = (Error){0};
    import->frame = NULL;
    row_hashes_clear(&import->hashes);
    import->converter.next_number = import->request.file.first_number;
    (void)link_begin(import->link, "load_abort");
    TRY(link_send(import->link, err));
    Buffer *frame = link_begin(import->link, "load_begin");
    encode_text(frame, "relation", import->request.relation);
    if (import->request.replace) buffer_text(frame, ",\"replace\":true");
    TRY(link_send(import->link, err));
    return await_all_but(import, 0, err);
}

static Status collect_row(void *context, Record *record, Error *err) {
    Import *import = context;
    if (record->count > import->all_stats.count) TRY(widen_stats(import, record->count));
    for (size_t i = 0; i < record->count; i++)
        column_stats_add(&import->all_stats.items[i], &record->cells[i], record->line, &import->request.file);
    if (import->is_speculative) {
        if (send_row(import, record, err) == ENTAIL_OK) return ENTAIL_OK;
        import->is_speculative = false;
        return begin_load(import, err);
    }
    if (++import->rows % ROWS_PER_TICK != 0) return ENTAIL_OK;
    TRY(keep_alive(import, err));
    return tick(import, "Reading", err);
}

static Status collect_first_rows(void *context, Record *record, Error *err) {
    Import *import = context;
    return import->rows < SPECULATION_ROWS ? collect_row(import, record, err) : ENTAIL_CANCELLED;
}

static Status choose_fields(Import *import, Error *err) {
    import->converter.fields.items = NULL;
    import->converter.fields.count = import->converter.fields.capacity = 0;
    TRY(widen_stats(import, import->table.headings.count));
    TRY(mapping_make(&import->table, &import->all_stats, &import->relation, &import->converter, err));
    return infer_fields(&import->table, &import->all_stats, &import->converter, err);
}

/* Infers the fields from the first rows of a long file. It prints no notes, and a failure only costs a second
 * pass. */
static bool speculate_fields(Import *import) {
    Error ignored;
    FileOptions *options = &import->request.file, given = *options;
    options->note = note_nothing;
    bool succeeded =
        table_file_read(&import->table, collect_first_rows, import, &ignored) == ENTAIL_CANCELLED &&
        choose_fields(import, &ignored) == ENTAIL_OK;
    *options = given;
    for (size_t i = 0; import->relation.columns == NULL && i < import->converter.fields.count; i++)
        import->converter.fields.items[i].column.nullable |= import->converter.fields.items[i].is_inferred;
    return succeeded;
}

static Status analyze_file(Import *import, Error *err) {
    TRY(table_file_open(&import->table, &import->arena, import->request.path, &import->request.file, err));
    link_catch_interrupts(import->link); /* Not earlier: a pipe is copied whole when it is opened. */
    import->is_speculative = speculate_fields(import);
    import->rows = import->all_stats.count = 0;
    TRY(table_file_read(&import->table, collect_row, import, err));
    clear_progress(import);
    table_file_describe(&import->table);
    Converter speculated = import->converter;
    TRY(choose_fields(import, err));
    if (!import->is_speculative) return ENTAIL_OK;
    if (converters_agree(&speculated, &import->converter)) {
        for (size_t i = 0; i < speculated.fields.count; i++)
            import->converter.fields.items[i].was_absent = speculated.fields.items[i].was_absent;
        return ENTAIL_OK;
    }
    import->is_speculative = false;
    return begin_load(import, err);
}

static bool needs_cents_type(const Import *import) {
    return import->relation.arity == 0 && import->request.file.cents.count > 0 &&
           destination_type(&import->relation, CENTS_TYPE) == NULL;
}

static void write_declarations(const Import *import, Buffer *out) {
    const char *name = import->relation.name;
    const Converter *converter = &import->converter;
    for (size_t i = 0; import->relation.arity == 0 && i < converter->fields.count; i++) {
        const Column *column = &converter->fields.items[i].column;
        if (i == 0) buffer_printf(out, "+%s(", name);
        buffer_printf(out, "%s: %s%s", column->name, column->type_text,
                      i + 1 < converter->fields.count ? ", " : ")");
    }
    if (import->request.key != NULL)
        buffer_printf(out, "%s.key %s(%s)", out->length > 0 ? "\n" : "", name, import->request.key);
}

static Status commit(Import *import, Bytes declarations, Error *err) {
    Buffer *frame = link_begin(import->link, "load_commit");
    if (declarations.length > 0) encode_bytes(frame, "schema", declarations);
    if (import->request.dry_run) buffer_text(frame, ",\"dry_run\":true");
    import->shown_us = 0;
    if (import->progress_is_shown) TRY(tick(import, "Committing", err));
    TRY(link_send(import->link, err));
    return await_all_but(import, 0, err);
}

/* The server's error gives a row's number. This adds the file's name and the row's line. */
static Status locate_failure(Import *import, Status status, Error *err) {
    uint64_t row = json_unsigned(json_get(import->reply.head, "row")),
             line = row > 0 ? find_line(import, row, 0) : 0;
    if (line > 0) error_wrap(err, status, "line %" PRIu64, line);
    return error_wrap(err, status, "%s",
                      strcmp(import->request.path, "-") == 0 ? "standard input" : import->request.path);
}

static void report(Import *import) {
    const Json *statements = json_get(import->reply.head, "statements");
    const Json *counts = json_at(statements, statements->count - 1);
    JSON_EACH(item, link_reply_warnings(&import->reply))
        import->request.file.note("warning: %.*s", BYTES_ARG(json_display(item)));
    if (import->request.quiet) return;
    printf("%s %" PRIu64 " row(s) into '%s': %" PRIu64 " inserted, %" PRIu64 " deleted.\n",
           import->request.dry_run ? "Would import" : "Imported", import->rows, import->relation.name,
           json_unsigned(json_get(counts, "inserted")), json_unsigned(json_get(counts, "deleted")));
}

static Status load(Import *import, Error *err) {
    Buffer declarations FREED_BY(buffer_free) = buffer_make(cli_memory());
    TRY(analyze_file(import, err));
    if (needs_cents_type(import)) buffer_text(&declarations, "type " CENTS_TYPE ": int\n");
    size_t schema_start = declarations.length;
    write_declarations(import, &declarations);
    TRY(buffer_status(&declarations));
    if (import->relation.arity == 0 && !import->request.quiet) {
        (void)fputs("The schema is ", stderr);
        terminal_print(stderr, (Bytes){declarations.data + schema_start, declarations.length - schema_start});
        (void)fputc('\n', stderr);
    }
    TRY(send_rows(import, err));
    TRY(destination_check(import->link, &import->arena, &import->request, &import->relation,
                          &import->converter, &import->hashes, err));
    return commit(import, buffer_bytes(&declarations), err);
}

static Status run_import(Import *import, Error *err) {
    /* Begun first, so that a bad name or a lack of rights is known before a long file is read. */
    TRY(begin_load(import, err));
    TRY(destination_read(import->link, &import->arena, &import->request, &import->relation, err));

    import->shown_us = import->heard_us = now_us();
    Status status = load(import, err);
    clear_progress(import);
    if (status != ENTAIL_OK) return locate_failure(import, status, err);
    report(import);
    return ENTAIL_OK;
}

static int connect_and_import(Import *import) {
    const FileOptions *options = import->converter.options = &import->request.file;
    Error err = {0};
    if (zone_open(options->time_zone != NULL ? options->time_zone : "UTC", &import->converter.zone, &err) !=
        ENTAIL_OK)
        return cli_usage_error("import", "%s", err.message);
    Env *env = cli_memory()->env;
    import->converter.now_ms = env->wall_ms(env);
    env->random(env, &import->hashes.seed, sizeof import->hashes.seed);
    const Flag *flags = import->request.link;
    for (size_t i = 0; import->link != NULL && i < LINK_FLAG_COUNT; i++)
        if (flags[i].value != NULL)
            return cli_usage_error("import", "%s does not apply inside the shell", flags[i].name);
    int exit_code =
        import->link == NULL ? link_open("import", flags, LINK_NEARBY, &import->link) : EXIT_SUCCESS;
    if (exit_code != EXIT_SUCCESS) return exit_code;
    import->shows_progress = terminal_is(stderr) && !import->request.quiet;
    Status status = run_import(import, &err);
    if (status == ENTAIL_OK) return EXIT_SUCCESS;
    exit_code = cli_finish(status, &err);
    if (status != ENTAIL_OUTCOME_UNKNOWN) cli_note("Nothing was imported.");
    return exit_code;
}

int cli_import(int argc, char **argv) { return cli_import_on(NULL, argc, argv); }

int cli_import_on(CliLink *link, int argc, char **argv) {
    Import import = {.link = link,
                     .arena = arena_make(cli_memory()),
                     .reply.head = &JSON_ABSENT,
                     .hashes.memory = cli_memory()};
    int exit_code;
    if (import_parse(argc, argv, &import.arena, &import.request, &exit_code))
        exit_code = connect_and_import(&import);
    if (link == NULL) link_close(import.link);
    link_reply_free(&import.reply);
    table_file_close(&import.table);
    row_hashes_clear(&import.hashes);
    LIST_FREE(cli_memory(), import.all_stats);
    arena_free(&import.arena);
    return exit_code;
}
