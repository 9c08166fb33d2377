#include "config/config.h"

#include <ctype.h>
#include <inttypes.h>

#include "base/scan.h"
#include "config/config_keys.h"
#include "net/ip.h"
#include "net/url.h"
#include "pack/download.h"
#include "toml/toml.h"

/* Shares of max_memory_bytes. They overlap, since the server also watches the whole process. */
enum { QUERY_MEMORY_PERCENT = 60, GRAPH_MEMORY_PERCENT = 50, VIEW_MEMORY_PERCENT = 25 };
enum { FEWEST_DELTA_BYTES = 64 << 20 };

/* No key takes this value. */
#define NOT_SET UINT64_MAX

#define SPACE " \t\r\n"

/* Each overrides those before it. */
static const char *const VARIABLE_PREFIXES[] = {"INPUTLAYER_", "ENTAIL_"};

static void *field_of(Config *config, const ConfigKey *key) { return (char *)config + key->offset; }

static bool is_blank(const char *text) { return text[strspn(text, SPACE)] == '\0'; }

static Status must_be(const ConfigKey *key, const char *wanted, Error *err) {
    return error_set(err, ENTAIL_VALIDATION, "%s must be %s", key->name, wanted);
}

/* No secret has a check, so the value may be shown; but a URL may hold a password. */
static Status check_text(const ConfigKey *key, const char *text, Error *err) {
    const char *wanted = key->check != NULL ? key->check(text) : NULL;
    if (wanted == NULL) return ENTAIL_OK;
    if (strchr(text, '@') != NULL) return must_be(key, wanted, err);
    return error_set(err, ENTAIL_VALIDATION, "%s has '%.100s', and must be %s", key->name, text, wanted);
}

static Status set_number(Config *config, const ConfigKey *key, const char *text, Error *err) {
    uint64_t most = key->most != 0 ? key->most : INT64_MAX, number;
    if (!parse_count(bytes_of(text), most, &number) || number < key->least)
        return error_set(err, ENTAIL_VALIDATION, "%s must be a whole number from %" PRIu64 " to %" PRIu64,
                         key->name, key->least, most);
    if (number == 0 && key->zero_is_default) return set_number(config, key, key->fallback, err);
    *(uint64_t *)field_of(config, key) = number;
    return ENTAIL_OK;
}

static Status set_bool(Config *config, const ConfigKey *key, const char *text, Error *err) {
    int position = find_word(bytes_of(text), (const char *const[]){"false", "true", "0", "1", NULL});
    *(bool *)field_of(config, key) = position % 2 == 1;
    return position >= 0 ? ENTAIL_OK : must_be(key, "true or false", err);
}

static Status set_choice(Config *config, const ConfigKey *key, const char *text, Error *err) {
    _Static_assert(sizeof(LogLevel) == sizeof(int), "an enum is written as an int");
    int choice = find_word(bytes_of(text), key->choices);
    if (choice >= 0) memcpy(field_of(config, key), &choice, sizeof choice);
    const char *wanted = "one of";
    for (unsigned i = 0; choice < 0 && key->choices[i] != NULL; i++)
        TRY_ALLOC(wanted =
                      arena_printf(&config->arena, "%s%s %s", wanted, i > 0 ? "," : "", key->choices[i]));
    return choice >= 0 ? ENTAIL_OK : must_be(key, wanted, err);
}

static Status set_text(Config *config, const ConfigKey *key, const char *text, Error *err) {
    const char **field = field_of(config, key);
    if (is_blank(text)) {
        *field = NULL;
        return key->fallback == NULL ? ENTAIL_OK : must_be(key, "a text that is not blank", err);
    }
    TRY(check_text(key, text, err));
    TRY_ALLOC(*field = arena_text(&config->arena, bytes_of(text)));
    return ENTAIL_OK;
}

static Status add_item(Config *config, const ConfigKey *key, Bytes item, Error *err) {
    Names *list = field_of(config, key);
    const char *copy = arena_text(&config->arena, item);
    TRY_ALLOC(copy != NULL && ARENA_PUSH(&config->arena, *list, copy));
    return check_text(key, copy, err);
}

/* Takes both a,b and ["a", "b"]. No item of any list can hold a comma, a quote or a space. */
static Status set_list_from_text(Config *config, const ConfigKey *key, const char *text, Error *err) {
    static const char BETWEEN[] = ",\"'" SPACE;
    *(Names *)field_of(config, key) = (Names){0};
    Bytes list = trim_bytes(bytes_of(text), SPACE);
    if (bytes_start_with(list, "[") && bytes_end_with(list, "]"))
        list = (Bytes){list.data + 1, list.length - 2};
    char *rest = arena_text(&config->arena, list);
    TRY_ALLOC(rest);
    for (const char *item; (item = strsep(&rest, BETWEEN)) != NULL;)
        if (item[0] != '\0') TRY(add_item(config, key, bytes_of(item), err));
    return ENTAIL_OK;
}

static Status note_ignored(Config *config, const ConfigKey *key, const char *text, Error *err) {
    TRY(check_text(key, text, err));
    for (size_t i = 0; i < config->ignored.count; i++)
        if (config->ignored.items[i] == key->name) return ENTAIL_OK;
    TRY_ALLOC(ARENA_PUSH(&config->arena, config->ignored, key->name));
    return ENTAIL_OK;
}

static Status set_key(Config *config, const ConfigKey *key, const char *text, Error *err) {
    switch (key->type) {
    case KEY_NUMBER: return set_number(config, key, text, err);
    case KEY_BOOL: return set_bool(config, key, text, err);
    case KEY_TEXT: return set_text(config, key, text, err);
    case KEY_CHOICE: return set_choice(config, key, text, err);
    case KEY_LIST: return set_list_from_text(config, key, text, err);
    case KEY_IGNORED: return note_ignored(config, key, text, err);
    }
    return ENTAIL_INTERNAL;
}

static Status set_defaults(Config *config, uint64_t machine_bytes, Error *err) {
    EACH(key, CONFIG_KEYS, CONFIG_KEY_COUNT, const ConfigKey)
        if (key->fallback != NULL) TRY(set_key(config, key, key->fallback, err));
    DbOptions engine = db_default_options();
    config->commit_work_budget = engine.commit_budget;
    config->clock_tick_ms = (uint64_t)engine.clock_tick_ms;
    config->max_memory_bytes = machine_bytes;
    config->max_total_query_memory_bytes = config->max_total_graph_memory_bytes = NOT_SET;
    config->max_view_memory_bytes = NOT_SET;
    return ENTAIL_OK;
}

static void share_memory(Config *config, uint64_t machine_bytes) {
    uint64_t percent = (config->max_memory_bytes != 0 ? config->max_memory_bytes : machine_bytes) / 100;
    if (config->max_total_query_memory_bytes == NOT_SET)
        config->max_total_query_memory_bytes = percent * QUERY_MEMORY_PERCENT;
    if (config->max_total_graph_memory_bytes == NOT_SET)
        config->max_total_graph_memory_bytes = config->max_memory_bytes / 100 * GRAPH_MEMORY_PERCENT;
    if (config->max_view_memory_bytes == NOT_SET)
        config->max_view_memory_bytes =
            percent > 0 ? percent * VIEW_MEMORY_PERCENT : db_default_options().max_view_bytes;
}

static Status refuse_unknown(const TomlEntry *entry, Error *err) {
    const ConfigKey *like = config_key_like(entry->key);
    if (like != NULL)
        return error_set(err, ENTAIL_VALIDATION, "unknown key %.200s; did you mean %s?", entry->key,
                         like->name);
    return error_set(err, ENTAIL_VALIDATION, "unknown %s %.200s; docs/configuration.md lists them",
                     entry->kind == TOML_TABLE ? "section" : "key", entry->key);
}

static Status visit_entry(void *context, const TomlEntry *entry, Error *err) {
    Config *config = context;
    const ConfigKey *key = config_key_find(entry->key);
    if (key == NULL)
        return entry->kind == TOML_TABLE && config_is_section(entry->key) ? ENTAIL_OK
                                                                          : refuse_unknown(entry, err);
    if (key->type == KEY_TEXT && entry->kind != TOML_TEXT) return must_be(key, "a text in quotes", err);
    if (key->type != KEY_LIST) return set_key(config, key, entry->text != NULL ? entry->text : "", err);

    if (entry->kind != TOML_LIST) return must_be(key, "a list of texts, like [\"a\", \"b\"]", err);
    *(Names *)field_of(config, key) = (Names){0};
    for (size_t i = 0; i < entry->item_count; i++) TRY(add_item(config, key, bytes_of(entry->items[i]), err));
    return ENTAIL_OK;
}

static Status read_if_present(const char *path, TomlVisit *visit, void *context, Error *err) {
    Status status = toml_read(path, visit, context, err);
    if (status != ENTAIL_NOT_FOUND) return status;
    *err = (Error){0};
    return ENTAIL_OK;
}

static Status read_files(Config *config, const char *file, Error *err) {
    if (file != NULL) return toml_read(file, visit_entry, config, err);
    TRY(read_if_present("config.toml", visit_entry, config, err));
    return read_if_present("config.local.toml", visit_entry, config, err);
}

/* HTTP__RATE_LIMIT__X becomes http.rate_limit.x. */
static void spell_as_key(char *name) {
    char *out = name;
    for (const char *at = name; *at != '\0'; at++) {
        bool is_dot = at[0] == '_' && at[1] == '_';
        *out++ = (char)(is_dot ? '.' : tolower((unsigned char)*at));
        at += is_dot;
    }
    *out = '\0';
}

static Status set_secret(Config *config, Secret *secret, const char *variable, const char *value) {
    if (is_blank(value)) return ENTAIL_OK;
    secret->source = variable;
    TRY_ALLOC(secret->value = arena_text(&config->arena, bytes_of(value)));
    return ENTAIL_OK;
}

/* A variable with no __ may be a client's, so it is refused only if it spells a key that no flag sets.
 * Kubernetes sets ENTAIL_HTTP_PORT to a tcp:// URL if a service is named entail-http. */
static Status check_stray_variable(const ConfigSources *sources, const char *variable, const char *name,
                                   const char *value, Error *err) {
    const ConfigKey *like = config_key_spelt_as(name);
    bool is_harmless = like == NULL || strncmp(value, "tcp://", strlen("tcp://")) == 0;
    for (size_t i = 0; !is_harmless && i < sources->flag_count; i++)
        is_harmless = strcmp(sources->flags[i].key, like->name) == 0;
    if (strchr(name, '.') == NULL && is_harmless) return ENTAIL_OK;
    if (like == NULL) like = config_key_like(name);
    if (like == NULL)
        return error_set(err, ENTAIL_VALIDATION, "%.200s names no setting; docs/configuration.md lists them",
                         variable);
    return error_set(err, ENTAIL_VALIDATION,
                     "%.200s names no setting; did you mean %s, in capitals and with __ for each dot?",
                     variable, like->name);
}

static Status read_variable(Config *config, const ConfigSources *sources, const char *variable,
                            size_t prefix_length, const char *value, Error *err) {
    char *name = arena_text(&config->arena, bytes_of(variable + prefix_length));
    TRY_ALLOC(name);
    if (strcmp(name, "ADMIN_PASSWORD") == 0)
        return set_secret(config, &config->admin_password, variable, value);
    if (strcmp(name, "BOOTSTRAP_API_KEY") == 0)
        return set_secret(config, &config->bootstrap_api_key, variable, value);

    /* Compose files and service units pass a variable that nobody set as an empty one. */
    if (is_blank(value)) return ENTAIL_OK;
    spell_as_key(name);
    const ConfigKey *key = config_key_find(name);
    if (key == NULL) return check_stray_variable(sources, variable, name, value, err);
    Status status = set_key(config, key, value, err);
    return status == ENTAIL_OK ? status : error_wrap(err, status, "%s", variable);
}

static Status read_environment(Config *config, const ConfigSources *sources, const char *prefix, Error *err) {
    for (const char *const *environment = sources->environment; environment != NULL && *environment != NULL;
         environment++) {
        const char *entry = *environment, *equals = strchr(entry, '=');
        if (equals == NULL || strncmp(entry, prefix, strlen(prefix)) != 0) continue;
        const char *variable = arena_text(&config->arena, (Bytes){entry, (size_t)(equals - entry)});
        TRY_ALLOC(variable);
        TRY(read_variable(config, sources, variable, strlen(prefix), equals + 1, err));
    }
    return ENTAIL_OK;
}

Status config_load(Memory *memory, const ConfigSources *sources, Config *out, Error *err) {
    *out = (Config){.arena = arena_make(memory)};
    TRY(set_defaults(out, sources->machine_bytes, err));
    TRY(read_files(out, sources->file, err));
    for (size_t i = 0; i < COUNT_OF(VARIABLE_PREFIXES); i++)
        TRY(read_environment(out, sources, VARIABLE_PREFIXES[i], err));
    for (size_t i = 0; i < sources->flag_count; i++) {
        const ConfigFlag *flag = &sources->flags[i];
        const ConfigKey *key = config_key_find(flag->key);
        ASSERT(key != NULL);
        if (set_key(out, key, flag->value, err) != ENTAIL_OK)
            return error_wrap(err, ENTAIL_INVALID_REQUEST, "%s", flag->flag);
    }

    share_memory(out, sources->machine_bytes);
    if (out->admin_password.value == NULL)
        out->admin_password = (Secret){out->bootstrap_admin_password, "http.auth.bootstrap_admin_password"};
    if ((out->tls_cert_file == NULL) != (out->tls_key_file == NULL))
        return error_set(err, ENTAIL_VALIDATION,
                         "http.tls.cert_file and http.tls.key_file must be set together");
    if ((out->cluster.cert_file == NULL) != (out->cluster.key_file == NULL))
        return error_set(err, ENTAIL_VALIDATION,
                         "cluster.tls.cert_file and cluster.tls.key_file must be set together");
    return ENTAIL_OK;
}

void config_free(Config *config) { arena_free(&config->arena); }

ParseOptions config_parse_options(const Config *config) {
    return (ParseOptions){.max_depth = (uint32_t)config->max_nesting_depth,
                          .max_string_bytes = config->max_string_value_bytes,
                          .max_rows = config->max_insert_tuples};
}

void config_db_options(const Config *config, DbOptions *options) {
    *options = db_default_options();
    options->encoding = JSON_ROWS;
    options->env = config->arena.memory->env;
    options->data_dir = config->data_dir;
    options->backup_dir = config->backup_dir;
    options->default_graph = config->default_knowledge_graph;
    options->auto_create_graphs = config->auto_create_knowledge_graphs;
    options->max_graphs = config->max_knowledge_graphs;
    options->max_loaded_graphs = config->max_loaded_knowledge_graphs;
    options->unload_idle_ms = (int64_t)config->unload_idle_after_secs * 1000;
    options->sync_each_commit = config->durability_mode == DURABILITY_IMMEDIATE;
    options->checkpoint_bytes = config->max_wal_size_bytes;
    options->threads = config->num_threads;
    options->max_queued_reads = config->max_queued_reads;
    options->max_queued_writes = config->max_queued_writes;
    options->max_wait_ms = (int64_t)config->max_wait_ms;
    options->view_timeout_ms = (int64_t)config->query_timeout_ms;
    options->clock_tick_ms = (int64_t)config->clock_tick_ms;
    options->max_result_rows = config->max_result_rows;
    options->max_recursion_rounds = config->max_recursion_iterations;
    options->max_query_bytes = config->max_query_memory_bytes;
    options->max_total_query_bytes = config->max_total_query_memory_bytes;
    options->max_graph_bytes = config->max_graph_memory_bytes;
    options->max_total_graph_bytes = config->max_total_graph_memory_bytes;
    options->max_view_bytes = config->max_view_memory_bytes;
    size_t half = options->max_view_bytes / 2;
    size_t eighth = config->max_memory_bytes / 8;
    size_t fewest = eighth == 0 || eighth > FEWEST_DELTA_BYTES ? FEWEST_DELTA_BYTES : eighth;
    options->max_delta_bytes = half == 0 || half > fewest ? half : fewest;
    options->commit_budget = config->commit_work_budget;
}

typedef struct {
    const char *key;
    char *out;
    size_t size;
} WantedSecret;

static Status visit_secret(void *context, const TomlEntry *entry, Error *err) {
    const WantedSecret *wanted = context;
    if (strcmp(entry->key, "admin_password") != 0 && strcmp(entry->key, "api_key") != 0)
        return error_set(err, ENTAIL_VALIDATION,
                         "a credentials file has only the keys admin_password and api_key");
    if (strcmp(entry->key, wanted->key) != 0) return ENTAIL_OK;
    if (entry->kind != TOML_TEXT || strlen(entry->text) >= wanted->size)
        return error_set(err, ENTAIL_VALIDATION, "%s must be a text in quotes, of at most %zu bytes",
                         wanted->key, wanted->size - 1);
    memcpy(wanted->out, entry->text, strlen(entry->text) + 1);
    return ENTAIL_OK;
}

static Status read_secret(const char *path, const char *key, char *out, size_t size, Error *err) {
    out[0] = '\0';
    return read_if_present(path, visit_secret, &(WantedSecret){key, out, size}, err);
}

static Status check_key_set_url(const char *text, Error *err) {
    Url url;
    Ip ip;
    if (!url_parse(bytes_of(text), &url) ||
        find_word(url.scheme, (const char *const[]){"http", "https", NULL}) < 0)
        return error_set(err, ENTAIL_VALIDATION,
                         "After 'keys' comes a URL like https://id.example.com/.well-known/jwks.json");
    if (url.is_plain && ip_parse(url.host, &ip) && ip_is_public(&ip))
        return error_set(err, ENTAIL_VALIDATION, "A key set on the internet needs https.");
    return ENTAIL_OK;
}

static bool is_private(const char *text) {
    Ip ip;
    return ip_parse(bytes_of(text), &ip) && !ip_is_public(&ip);
}

/* Whoever could change a key set on its way could log in as anybody. */
static Status fetch_key_set(const char *url, size_t max_bytes, const atomic_bool *cancelled, Buffer *out,
                            Error *err) {
    return download_exact(url, is_private, max_bytes, cancelled, out, err);
}

void config_access_options(const Config *config, AccessOptions *options) {
    *options = (AccessOptions){.admin_password = config->admin_password,
                               .api_key = config->bootstrap_api_key,
                               .data_dir = config->data_dir,
                               .credentials_file = config->credentials_file,
                               .read_secret = read_secret,
                               .key_sets = {config->key_set_min_interval_ms, config->key_set_max_age_ms,
                                            check_key_set_url, fetch_key_set}};
}
