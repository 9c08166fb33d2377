/* Options, and opening and closing a database. */
#include <inttypes.h>

#include "api/api.h"
#include "base/scan.h"

enum { THREADS_MAX = 1024 };

struct entail_options {
    DbOptions db;
    Memory memory;
    Arena texts;
};

typedef enum { OPTION_TEXT, OPTION_BOOL, OPTION_DURABILITY, OPTION_SIZE, OPTION_COUNT, OPTION_MS } OptionKind;

typedef struct {
    const char *name; /* The last part of the server's key. */
    OptionKind kind;
    size_t offset;
    int64_t least, most;
} Option;

#define FIELD(name) offsetof(DbOptions, name)
static const Option OPTIONS[] = {
    {"default_knowledge_graph", OPTION_TEXT, FIELD(default_graph), 0, 0},
    {"auto_create_knowledge_graphs", OPTION_BOOL, FIELD(auto_create_graphs), 0, 0},
    {"max_knowledge_graphs", OPTION_SIZE, FIELD(max_graphs), 0, PTRDIFF_MAX},
    {"backup_dir", OPTION_TEXT, FIELD(backup_dir), 0, 0},
    {"durability_mode", OPTION_DURABILITY, FIELD(sync_each_commit), 0, 0},
    {"max_wal_size_bytes", OPTION_COUNT, FIELD(checkpoint_bytes), 0, INT64_MAX},
    {"num_threads", OPTION_SIZE, FIELD(threads), 0, THREADS_MAX},
    {"max_result_rows", OPTION_SIZE, FIELD(max_result_rows), 0, PTRDIFF_MAX},
    {"max_recursion_iterations", OPTION_COUNT, FIELD(max_recursion_rounds), 0, INT64_MAX},
    {"max_query_memory_bytes", OPTION_SIZE, FIELD(max_query_bytes), 0, PTRDIFF_MAX},
    {"max_total_query_memory_bytes", OPTION_SIZE, FIELD(max_total_query_bytes), 0, PTRDIFF_MAX},
    {"max_view_memory_bytes", OPTION_SIZE, FIELD(max_view_bytes), 0, PTRDIFF_MAX},
    {"max_graph_memory_bytes", OPTION_SIZE, FIELD(max_graph_bytes), 0, PTRDIFF_MAX},
    {"commit_work_budget", OPTION_COUNT, FIELD(commit_budget), 0, INT64_MAX},
    {"view_timeout_ms", OPTION_MS, FIELD(view_timeout_ms), 0, INT32_MAX},
    {"clock_tick_ms", OPTION_MS, FIELD(clock_tick_ms), 1, INT32_MAX},
};

static DbOptions default_options(void) {
    DbOptions options = db_default_options();
    /* A server caps what one client may ask; a program wants its whole answer. */
    options.max_result_rows = 0;
    return options;
}

Status entail_options_new(entail_options **out) {
    DbOptions db = default_options();
    entail_options *options = *out = db.env->allocate(db.env, sizeof *options);
    if (options == NULL) return api_report(ENTAIL_NO_MEMORY, NULL);
    options->db = db;
    memory_init(&options->memory, db.env, 0);
    options->texts = arena_make(&options->memory);
    return ENTAIL_OK;
}

void entail_options_free(entail_options *options) {
    if (options == NULL) return;
    arena_free(&options->texts);
    options->db.env->release(options->db.env, options, sizeof *options);
}

static Status set_number(const Option *option, const char *value, void *field) {
    uint64_t number = 0;
    if (!parse_count(bytes_of(value), (uint64_t)option->most, &number) || number < (uint64_t)option->least)
        return api_fail(ENTAIL_VALIDATION, "The option %s takes a whole number from %" PRId64 " to %" PRId64,
                        option->name, option->least, option->most);
    if (option->kind == OPTION_SIZE) *(size_t *)field = (size_t)number;
    if (option->kind == OPTION_COUNT) *(uint64_t *)field = number;
    if (option->kind == OPTION_MS) *(int64_t *)field = (int64_t)number;
    return ENTAIL_OK;
}

static Status set_option(entail_options *options, const Option *option, const char *value) {
    void *field = (char *)&options->db + option->offset;
    switch (option->kind) {
    case OPTION_TEXT: {
        if (value[0] == '\0') return api_fail(ENTAIL_VALIDATION, "The option %s is empty", option->name);
        const char *copy = arena_text(&options->texts, bytes_of(value));
        if (copy == NULL) return api_report(ENTAIL_NO_MEMORY, NULL);
        *(const char **)field = copy;
        return ENTAIL_OK;
    }
    case OPTION_BOOL:
        if (strcmp(value, "true") != 0 && strcmp(value, "false") != 0)
            return api_fail(ENTAIL_VALIDATION, "The option %s takes true or false", option->name);
        *(bool *)field = value[0] == 't';
        return ENTAIL_OK;
    case OPTION_DURABILITY:
        if (strcmp(value, "immediate") != 0 && strcmp(value, "batched") != 0 && strcmp(value, "async") != 0)
            return api_fail(ENTAIL_VALIDATION, "The option %s takes immediate, batched or async",
                            option->name);
        *(bool *)field = value[0] == 'i';
        return ENTAIL_OK;
    default: return set_number(option, value, field);
    }
}

Status entail_options_set(entail_options *options, const char *name, const char *value) {
    EACH(option, OPTIONS, COUNT_OF(OPTIONS), const Option)
        if (strcmp(name, option->name) == 0) return set_option(options, option, value);
    return api_fail(ENTAIL_NOT_FOUND, "There is no option '%s'", name);
}

void entail_options_on_warning(entail_options *options, void (*callback)(void *context, const char *message),
                               void *context) {
    options->db.listener = (DbListener){.warn = callback, .context = context};
}

Status api_open(const DbOptions *options, entail_db **out) {
    *out = NULL;
    Env *env = options->env;
    entail_db *db = env->allocate(env, sizeof *db);
    if (db == NULL) return api_report(ENTAIL_NO_MEMORY, NULL);
    *db = (entail_db){.env = env};
    Error err = {{0}};
    Status status = db_open(options, &db->db, &err);
    if (status == ENTAIL_OK)
        *out = db;
    else
        env->release(env, db, sizeof *db);
    return api_report(status, &err);
}

Status entail_open(const char *directory, const entail_options *options, entail_db **out) {
    *out = NULL;
    if (directory != NULL && directory[0] == '\0')
        return api_fail(ENTAIL_INVALID_REQUEST,
                        "The directory's name is empty. For a database in memory, pass NULL.");
    DbOptions chosen = options != NULL ? options->db : default_options();
    chosen.data_dir = directory;
    return api_open(&chosen, out);
}

Status entail_close(entail_db *db) {
    if (db == NULL) return ENTAIL_OK;
    size_t handles = atomic_load(&db->handles);
    if (handles > 0)
        return api_fail(ENTAIL_CONFLICT, "The database is in use by %zu session(s) or result(s)", handles);
    db_close(db->db);
    db->env->release(db->env, db, sizeof *db);
    return ENTAIL_OK;
}
