#include "source/command.h"

#include <time.h>

#include "base/scan.h"
#include "lang/text.h"
#include "source/registry.h"
#include "source/setup.h"

enum {
    COPY_WAIT_US = 10000000, /* A longer copy goes on after the reply. */
    REPLY_MARGIN_US = 500000,
    POLL_NS = 5000000,
    POSTGRES_NAME_BYTES_MAX = 63,
};

typedef struct {
    SourceCommand *command;
    Sources *sources;
    Graph *graph;
    const char *const *words; /* After the source's name. */
    size_t count;
    SourceDefinition source;
    Program *program;
    bool keeps_any_log; /* Postgres sets no bound on what a slot holds back. */
    Error *err;
} Call;

static bool is_word(const char *word, const char *keyword) { return strcasecmp(word, keyword) == 0; }

static Status say(const Call *call, const char *text) {
    TRY_ALLOC(text && ARENA_PUSH(&call->command->arena, call->command->cells, datum_string(bytes_of(text))));
    return ENTAIL_OK;
}
#define SAY(call, ...) say(call, arena_printf(&(call)->command->arena, __VA_ARGS__))

static Status check_name(const char *name, const char *of, size_t most, Error *err) {
    size_t length = strspn(name, "abcdefghijklmnopqrstuvwxyz0123456789_");
    if (is_lower(name[0]) && name[length] == '\0' && length <= most) return ENTAIL_OK;
    /* It is not quoted, since a URL may have slipped into its place. */
    return error_set(
        err, ENTAIL_VALIDATION,
        "The name of a %s is a lower-case letter and then lower-case letters, digits and _, up to %zu "
        "bytes in all",
        of, most);
}

/* `words` are a list of tables, and perhaps "replace". */
static Status read_tables(Call *call, const char *const *words, size_t count) {
    Arena *arena = &call->command->arena;
    Buffer joined = buffer_make(arena->memory);
    for (size_t i = 0; i < count; i++) buffer_printf(&joined, "%s%s", i > 0 ? " " : "", words[i]);
    Bytes text = buffer_move(&joined, arena), rest = text;
    TRY_ALLOC(text.data);
    if (strstr(text.data, "://") != NULL) /* An error would quote it. */
        return error_set(call->err, ENTAIL_VALIDATION, "A URL cannot stand in the list of tables");
    TRY(table_list_parse(arena, &rest, &(TableList){0}, call->err));
    call->source.may_replace = find_word(rest, (const char *const[]){"replace", NULL}) == 0;
    if (rest.length > 0 && !call->source.may_replace)
        return error_set(call->err, ENTAIL_VALIDATION, "In the list of tables, expected ',' at '%.*s'",
                         BYTES_ARG(excerpt(rest)));
    TRY_ALLOC(call->source.tables = arena_text(arena, trim_bytes(text_between(text.data, rest.data), " ")));
    call->source.lineage = "";
    return ENTAIL_OK;
}

/* Nothing is changed in Postgres until all else is known to be right. */
static Status prepare(Call *call, Postgres *sql, Postgres *replication) {
    Arena *arena = &call->command->arena;
    Error *err = call->err;
    SourceTables tables;
    SchemaPlan schema FREED_BY(schema_plan_free) = {0};
    TRY(postgres_connect(sql, call->source.url, false, err));
    TRY(setup_check_server(sql, err));
    TRY(tables_describe(sql, arena, call->source.tables, &tables, err));
    TRY(schema_plan(call->graph, arena, &call->source, &tables, &schema));
    TRY(schema_try(call->graph, &schema, err));
    TRY(postgres_connect(replication, call->source.url, true, err));
    TRY(postgres_run(
        sql, err,
        "SELECT current_setting('max_slot_wal_keep_size') = '-1', count(*) < "
        "current_setting('max_replication_slots')::int FROM pg_replication_slots WHERE slot_name <> '%s'",
        call->source.slot));
    call->keeps_any_log = postgres_is_true(sql, 0, 0);
    if (!postgres_is_true(sql, 0, 1))
        return error_set(
            err, ENTAIL_VALIDATION,
            "All replication slots are in use. Drop one, or raise max_replication_slots in Postgres");
    return setup_publish(sql, &call->source, &tables, &(bool){false}, err);
}

static Status check_setup(Call *call, bool *has_published) {
    WaitLimit limit = {call->sources->db->options.env, &call->sources->is_stopping,
                       call->command->deadline_us};
    Postgres sql FREED_BY(postgres_close) = {.limit = limit},
                 replication FREED_BY(postgres_close) = {.limit = limit};
    Status status = prepare(call, &sql, &replication);
    *has_published = replication.result != NULL;
    return status == ENTAIL_IO ? ENTAIL_VALIDATION : status; /* It is not this server's fault. */
}

static Status write_new(void *context, Transaction *transaction, Error *err) {
    Call *call = context;
    return store_new_source(transaction, &call->source, &call->program, err);
}

static Status write_altered(void *call, Transaction *transaction, Error *err) {
    return store_definition(transaction, &((Call *)call)->source, err);
}

static Status write_dropped(void *call, Transaction *transaction, Error *err) {
    return store_no_source(transaction, ((Call *)call)->source.name, err);
}

static Status commit(Call *call, WriteSteps *steps) {
    return source_write((SourceWrite){call->graph, steps, .context = call}, call->err);
}

/* The second word, which may stand in double quotes. */
static Status read_url(Call *call) {
    TRY_ALLOC(call->source.url =
                  arena_text(&call->command->arena, trim_bytes(bytes_of(call->words[1]), "\"")));
    return ENTAIL_OK;
}

static Status create(Call *call) {
    SourceDefinition *source = &call->source;
    Env *env = call->sources->db->options.env;
    bool names_publication = is_word(call->words[2], "publication"), has_published = false;
    size_t first_table = names_publication ? 5 : 3;
    if (!is_word(call->words[0], "postgres") || call->count <= first_table ||
        !is_word(call->words[first_table - 1], "tables"))
        return error_set(call->err, ENTAIL_VALIDATION, "Usage: " SOURCE_CREATE_USAGE);
    if (source_read_position(call->graph, source->name, &(Lsn){0}))
        return error_set(call->err, ENTAIL_CONFLICT, "Source '%s' already exists.", source->name);
    if (call->sources->count >= SOURCES_MAX)
        return error_set(call->err, ENTAIL_RESOURCE_EXHAUSTED, "A server may have at most %d sources",
                         SOURCES_MAX);
    uint64_t id = 0;
    env->random(env, &id, sizeof id);
    TRY_ALLOC(source->slot = arena_printf(&call->command->arena, "entail_%s_%016" PRIx64, source->name, id));
    TRY(read_url(call));
    source->publication = names_publication ? call->words[3] : source->slot;
    source->columns = "";
    TRY(check_name(source->publication, "publication", POSTGRES_NAME_BYTES_MAX, call->err));
    TRY(read_tables(call, call->words + first_table, call->count - first_table));
    Status status = check_setup(call, &has_published);
    if (status == ENTAIL_OK) status = commit(call, write_new);
    if (status != ENTAIL_OK && has_published) (void)!setup_remove(env, source, &(Error){{0}});
    call->sources->must_search = true;
    return status;
}

/* The worker stores the definition too, so it is read only once that has stopped. */
static Status take_over(Call *call) {
    SourceEntry *entry = registry_find(call->sources, call->graph->name, call->source.name);
    if (entry != NULL) worker_stop(&entry->worker);
    return source_read_definition(call->graph, call->source.name, &call->command->arena, &call->source,
                                  call->err);
}

static Status change_url(Call *call) {
    const char *before = NULL, *after = NULL;
    TRY(postgres_address(&call->command->arena, call->source.url, &before, call->err));
    TRY(read_url(call));
    TRY(postgres_address(&call->command->arena, call->source.url, &after, call->err));
    if (strcmp(before, after) == 0) return ENTAIL_OK;
    return SAY(call, "If %s is another server, run there: SELECT pg_drop_replication_slot('%s')", before,
               call->source.slot);
}

static Status alter(Call *call) {
    const char *what = call->words[0];
    bool is_copy = call->count == 1 && is_word(what, "copy"),
         is_url = call->count == 2 && is_word(what, "url");
    if (!is_copy && !is_url && (call->count == 1 || !is_word(what, "tables")))
        return error_set(call->err, ENTAIL_VALIDATION, "Usage: " SOURCE_ALTER_USAGE);
    TRY(take_over(call));
    if (is_copy) call->source.lineage = "";
    if (!is_copy) TRY(is_url ? change_url(call) : read_tables(call, call->words + 1, call->count - 1));
    if (!is_copy) TRY(check_setup(call, &(bool){false}));
    return commit(call, write_altered);
}

/* The slot goes first. After a crash in between, the source makes another, and none is forgotten. */
static Status drop(Call *call) {
    Db *db = call->sources->db;
    Error left = {{0}};
    TRY(take_over(call));
    bool is_removed = setup_remove(db->options.env, &call->source, &left) == ENTAIL_OK;
    TRY(SAY(call, "Source '%s' dropped. Its relations keep their rows, and can now be written or dropped.",
            call->source.name));
    if (!is_removed) TRY(SAY(call, "%s", left.message));
    TRY(commit(call, write_dropped));
    if (!is_removed)
        db_warn(db, "Source '%s' of '%s' was dropped. %s", call->source.name, call->graph->name,
                left.message);
    return ENTAIL_OK;
}

static Status change(Call *call, Status (*run)(Call *call)) {
    Sources *sources = call->sources;
    pthread_mutex_lock(&sources->change_lock);
    Status status = db_is_following(sources->db) ? error_set(call->err, ENTAIL_OVERLOADED,
                                                             "The cluster's leader is changing. Try again.")
                                                 : run(call);
    registry_reconcile(sources);
    pthread_mutex_unlock(&sources->change_lock);
    sem_post(&sources->supervisor_wanted);
    return status;
}

typedef struct {
    const Call *call;
    SourceHealth health;
    Error detail;
} Outcome;

static void note_outcome(void *context, const SourceReport *report) {
    Outcome *outcome = context;
    if (strcmp(report->graph, outcome->call->graph->name) != 0 ||
        strcmp(report->name, outcome->call->source.name) != 0)
        return;
    outcome->health = report->health;
    error_set(&outcome->detail, ENTAIL_OK, "%s", report->detail);
}

/* So that the statements after it find the relations, unless the tables are large. */
static Outcome await_copy(const Call *call) {
    Db *db = call->sources->db;
    int64_t until_us = db_now_us(db) + COPY_WAIT_US, deadline_us = call->command->deadline_us;
    if (deadline_us != 0 && deadline_us - REPLY_MARGIN_US < until_us)
        until_us = deadline_us - REPLY_MARGIN_US;
    for (;; nanosleep(&(struct timespec){.tv_nsec = POLL_NS}, NULL)) {
        Outcome outcome = {call, .health = {SOURCE_FAILED, .is_stale = true}, .detail = {"It was dropped"}};
        sources_each(call->sources, note_outcome, &outcome);
        if (!outcome.health.is_stale || outcome.health.state == SOURCE_FAILED || db_now_us(db) >= until_us ||
            call->sources->is_stopping)
            return outcome;
    }
}

static Status create_or_alter(Call *call, bool creates) {
    const char *name = call->source.name, *done = creates ? "created" : "altered";
    Lsn position = 0;
    TRY(change(call, creates ? create : alter));
    Outcome outcome = await_copy(call);
    SourceState state = outcome.health.state;
    if (creates && state == SOURCE_FAILED && source_read_position(call->graph, name, &position) &&
        position == 0 && change(call, drop) == ENTAIL_OK)
        return error_set(call->err, ENTAIL_VALIDATION, "%s", outcome.detail.message);
    if (state == SOURCE_FOLLOWING)
        TRY(SAY(call, "Source '%s' %s. It follows Postgres.", name, done));
    else
        TRY(SAY(call, "Source '%s' %s. It is %s (%s); see .source list.", name, done,
                SOURCE_STATE_NAMES[state], outcome.detail.message));
    if (!creates || !call->keeps_any_log) return ENTAIL_OK;
    return say(call, "While Entail is down, Postgres keeps its log for it. Set max_slot_wal_keep_size there "
                     "to bound that.");
}

static const char *const LIST_COLUMNS[] = {"source",    "state",  "stale", "lag_ms", "position",
                                           "wal_bytes", "server", "slot",  "tables", "detail"};

static Datum text_cell(const char *text) {
    return text[0] != '\0' ? datum_string(bytes_of(text)) : datum_null();
}

static Status list_source(const Call *call, const SourceReport *report) {
    Arena *arena = &call->command->arena;
    SourceDefinition source;
    Lsn lsn = 0;
    const char *address = "";
    Status status = source_read_definition(call->graph, report->name, arena, &source, call->err);
    if (status != ENTAIL_OK) return status == ENTAIL_NOT_FOUND ? ENTAIL_OK : status;
    (void)source_read_position(call->graph, report->name, &lsn);
    TRY(postgres_address(arena, source.url, &address, call->err));
    const char *position = lsn != 0 ? arena_printf(arena, LSN_FORMAT, LSN_ARG(lsn)) : "";
    const char *detail = arena_text(arena, bytes_of(report->detail));
    TRY_ALLOC(position && detail);
    const Datum row[COUNT_OF(LIST_COLUMNS)] = {text_cell(source.name),
                                               text_cell(SOURCE_STATE_NAMES[report->health.state]),
                                               datum_bool(report->health.is_stale),
                                               datum_int(report->health.lag_ms),
                                               text_cell(position),
                                               datum_int(report->retained_bytes),
                                               text_cell(address),
                                               text_cell(source.slot),
                                               text_cell(source.tables),
                                               text_cell(detail)};
    for (size_t i = 0; i < COUNT_OF(row); i++) TRY_ALLOC(ARENA_PUSH(arena, call->command->cells, row[i]));
    return ENTAIL_OK;
}

static void list_if_of_graph(void *context, const SourceReport *report) {
    const Call *call = context;
    if (call->command->status == ENTAIL_OK && strcmp(report->graph, call->graph->name) == 0)
        call->command->status = list_source(call, report);
}

/* The parser guarantees the verb, and the least number of words. */
static Status dispatch(Call *call) {
    SourceCommand *command = call->command;
    const char *const *words = command->statement->words;
    if (call->graph == NULL)
        return error_set(call->err, ENTAIL_NOT_FOUND, "Knowledge graph '%s' was dropped.", command->graph);
    if (is_word(words[0], "list")) {
        command->columns = LIST_COLUMNS;
        command->column_count = COUNT_OF(LIST_COLUMNS);
        sources_each(call->sources, list_if_of_graph, call);
        return command->status;
    }
    TRY(residence_load(call->graph, call->err));
    call->source.name = words[1];
    call->words = words + 2;
    call->count = command->statement->word_count - 2;
    TRY(check_name(words[1], "source", SOURCE_NAME_BYTES_MAX, call->err));
    return is_word(words[0], "drop") ? change(call, drop)
                                     : create_or_alter(call, is_word(words[0], "create"));
}

static void run_command(Task *task) {
    SourceCommand *command = CONTAINER_OF(task, SourceCommand, task);
    Call call = {command, command->sources, graph_find(command->sources->db, command->graph),
                 .err = &command->error};
    command->status = dispatch(&call);
    program_free(call.program);
    graph_release(call.graph);
    command->done(command);
}

void source_command_start(Sources *sources, SourceCommand *command) {
    static const char *const MESSAGE_COLUMNS[] = {"message"};
    command->sources = sources;
    command->arena = arena_make(&sources->db->memory);
    command->columns = MESSAGE_COLUMNS;
    command->column_count = 1;
    command->task.run = run_command;
    pool_submit(sources->commands, &command->task);
}
