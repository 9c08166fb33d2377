#include "config/config_keys.h"

#include <arpa/inet.h>

#include "base/scan.h"
#include "lang/ast.h"

#define DIGITS "0123456789"
#define LOWER_CASE "abcdefghijklmnopqrstuvwxyz"

static const char *check_graph_name(const char *name) {
    size_t length = strlen(name);
    bool valid = strspn(name, LOWER_CASE) > 0 && strspn(name, LOWER_CASE DIGITS "_") == length &&
                 length <= GRAPH_NAME_BYTES_MAX;
    return valid ? NULL
                 : "a lower-case letter and then lower-case letters, digits and _, of at most 128 bytes";
}

static const char *check_origin(const char *origin) {
    const char *host = strstr(origin, "://");
    bool valid = host != NULL && host != origin && host[3] != '\0' && strpbrk(host + 3, "/* ") == NULL;
    return valid
               ? NULL
               : "origins like https://app.example.com:8443, with no path and no * (see http.cors_allow_all)";
}

static const char *check_network(const char *network) {
    static const char WANTED[] = "IP addresses or CIDR blocks, like 10.0.0.1 or 10.0.0.0/8";
    char address[INET6_ADDRSTRLEN];
    size_t length = strcspn(network, "/");
    if (length >= sizeof address) return WANTED;
    memcpy(address, network, length);
    address[length] = '\0';

    struct in6_addr parsed;
    bool is_v6 = strchr(address, ':') != NULL;
    if (inet_pton(is_v6 ? AF_INET6 : AF_INET, address, &parsed) != 1) return WANTED;
    if (network[length] == '\0') return NULL;
    return parse_count(bytes_of(network + length + 1), is_v6 ? 128 : 32, &(uint64_t){0}) ? NULL : WANTED;
}

static const char *check_cluster_url(const char *urls) {
    size_t count = 0;
    bool valid = true;
    for (const char *url = urls; valid && *url != '\0'; count++) {
        valid =
            strncmp(url, "nats://", strlen("nats://")) == 0 || strncmp(url, "tls://", strlen("tls://")) == 0;
        url += strcspn(url, ", ");
        url += strspn(url, ", ");
    }
    return valid && count <= CLUSTER_URLS_MAX
               ? NULL
               : "up to 32 URLs like nats://host:4222 or tls://host:4222, joined by commas";
}

static const char *check_cluster_name(const char *name) {
    size_t length = strlen(name);
    bool valid =
        length > 0 && length <= CLUSTER_NAME_BYTES_MAX && strspn(name, LOWER_CASE DIGITS "_-") == length;
    return valid ? NULL : "lower-case letters, digits, _ and -, of at most 48 bytes";
}

static const char *check_replication_role(const char *role) {
    if (strcmp(role, "standalone") == 0) return NULL;
    return "\"standalone\": Entail does not join InputLayer's replication, and a server that is taken for a "
           "replica must not run alone (see cluster.url, and docs/cluster.md)";
}

static const char *const DURABILITY_MODES[] = {"immediate", "batched", "async", NULL};
static const char *const TIMING_MODES[] = {"off", "summary", "detailed", NULL};
static const char *const LOG_LEVELS[] = {"trace", "debug", "info", "warn", "error", NULL};
static const char *const LOG_FORMATS[] = {"text", "json", NULL};

/* Any time fits in 63 bits as microseconds, with the clock's reading added. */
#define TIME .most = UINT64_C(1000000000000)

#define FIELD(key, key_type, field) .name = (key), .type = (key_type), .offset = offsetof(Config, field)
#define NAMED(section, key_type, field) FIELD(section "." #field, key_type, field)
#define IGNORED(key) .name = (key), .type = KEY_IGNORED
#define ENGINE "engine"
#define PERFORMANCE "storage.performance"
#define ADMISSION PERFORMANCE ".admission"
#define RATE_LIMIT "http.rate_limit"

const ConfigKey CONFIG_KEYS[] = {
    {NAMED("storage", KEY_TEXT, data_dir), "./data"},
    {NAMED("storage", KEY_TEXT, default_knowledge_graph), "default", "storage.default_database",
     .check = check_graph_name},
    {NAMED("storage", KEY_BOOL, auto_create_knowledge_graphs), "false", "storage.auto_create_databases"},
    {NAMED("storage", KEY_NUMBER, max_knowledge_graphs), "1000"},
    {NAMED("storage", KEY_NUMBER, max_loaded_knowledge_graphs), "0"},
    {NAMED("storage", KEY_NUMBER, unload_idle_after_secs), "3600", TIME},
    {NAMED("storage", KEY_TEXT, backup_dir)},
    {NAMED("storage.persist", KEY_CHOICE, durability_mode), "immediate", .choices = DURABILITY_MODES},
    {NAMED("storage.persist", KEY_NUMBER, max_wal_size_bytes), "67108864"},

    {NAMED(PERFORMANCE, KEY_NUMBER, num_threads), "0", .most = 1024},
    {NAMED(PERFORMANCE, KEY_NUMBER, query_timeout_ms), "30000", TIME},
    {NAMED(PERFORMANCE, KEY_NUMBER, max_query_size_bytes), "1048576"},
    {NAMED(PERFORMANCE, KEY_NUMBER, max_insert_tuples), "10000"},
    {NAMED(PERFORMANCE, KEY_NUMBER, max_string_value_bytes), "65536"},
    {NAMED(PERFORMANCE, KEY_NUMBER, max_nesting_depth), "128", .most = 1024, .zero_is_default = true},
    {NAMED(PERFORMANCE, KEY_NUMBER, max_result_rows), "100000"},
    {NAMED(PERFORMANCE, KEY_NUMBER, max_recursion_iterations), "0"},
    {NAMED(PERFORMANCE, KEY_NUMBER, max_memory_bytes)},
    {NAMED(PERFORMANCE, KEY_NUMBER, max_query_memory_bytes), "4294967296"},
    {NAMED(PERFORMANCE, KEY_NUMBER, max_total_query_memory_bytes)},
    {NAMED(PERFORMANCE, KEY_NUMBER, max_graph_memory_bytes), "0"},
    {NAMED(PERFORMANCE, KEY_NUMBER, max_total_graph_memory_bytes)},
    {NAMED(PERFORMANCE, KEY_NUMBER, max_view_memory_bytes)},
    {NAMED(PERFORMANCE, KEY_NUMBER, commit_work_budget)},
    {NAMED(PERFORMANCE, KEY_NUMBER, slow_query_log_ms), "5000", TIME},
    {NAMED(PERFORMANCE, KEY_CHOICE, timing_mode), "summary", .choices = TIMING_MODES},
    {NAMED(ADMISSION, KEY_NUMBER, max_wait_ms), "30000", TIME},
    {FIELD(ADMISSION ".interactive.max_queued", KEY_NUMBER, max_queued_reads), "4096"},
    {FIELD(ADMISSION ".write.max_queued", KEY_NUMBER, max_queued_writes), "65536"},

    {NAMED("subscriptions", KEY_NUMBER, clock_tick_ms), .least = 1, TIME},

    {NAMED("http", KEY_TEXT, host), "127.0.0.1"},
    {NAMED("http", KEY_NUMBER, port), "8080", .most = 65535},
    {NAMED("http", KEY_LIST, cors_origins), "[]", .check = check_origin},
    {NAMED("http", KEY_BOOL, cors_allow_all), "false"},
    {NAMED("http", KEY_BOOL, allow_plaintext), "false"},
    {NAMED("http", KEY_LIST, trusted_proxies), "[]", .check = check_network},
    {NAMED("http", KEY_NUMBER, ws_auth_timeout_ms), "30000", TIME, .zero_is_default = true},
    {NAMED("http", KEY_NUMBER, ws_idle_timeout_ms), "300000", TIME},
    {NAMED("http", KEY_NUMBER, ws_send_timeout_ms), "30000", TIME},
    {NAMED("http", KEY_NUMBER, body_timeout_ms), "10000", TIME, .zero_is_default = true},
    {NAMED("http", KEY_NUMBER, keep_alive_timeout_ms), "75000", TIME},
    {NAMED("http", KEY_NUMBER, shutdown_timeout_secs), "30", TIME},
    {FIELD("http.gui.enabled", KEY_BOOL, gui_enabled), "true"},
    {FIELD("http.gui.static_dir", KEY_TEXT, gui_static_dir)},
    {FIELD("http.tls.cert_file", KEY_TEXT, tls_cert_file)},
    {FIELD("http.tls.key_file", KEY_TEXT, tls_key_file)},
    {NAMED("http.auth", KEY_TEXT, bootstrap_admin_password)},
    {NAMED("http.auth", KEY_TEXT, credentials_file)},
    {NAMED("http.auth", KEY_NUMBER, key_set_min_interval_ms), "10000", .least = 1, TIME},
    {NAMED("http.auth", KEY_NUMBER, key_set_max_age_ms), "300000", .least = 1, TIME},

    {NAMED(RATE_LIMIT, KEY_NUMBER, max_connections), "10000"},
    {NAMED(RATE_LIMIT, KEY_NUMBER, max_ws_connections), "50000"},
    {NAMED(RATE_LIMIT, KEY_NUMBER, per_ip_max_rps), "0"},
    {NAMED(RATE_LIMIT, KEY_NUMBER, ws_max_preauth_per_ip), "16"},
    {NAMED(RATE_LIMIT, KEY_NUMBER, ws_max_messages_per_sec), "200000"},
    {NAMED(RATE_LIMIT, KEY_NUMBER, ws_max_lifetime_secs), "86400", TIME},
    {NAMED(RATE_LIMIT, KEY_NUMBER, ws_max_in_flight_requests), "16", .zero_is_default = true},
    {NAMED(RATE_LIMIT, KEY_NUMBER, ws_max_subscriptions), "64"},
    {NAMED(RATE_LIMIT, KEY_NUMBER, subscription_coalesce_ms), "0", .most = 100},
    {NAMED(RATE_LIMIT, KEY_NUMBER, notification_buffer_size), "4096", .most = 100000,
     .zero_is_default = true},
    {NAMED(RATE_LIMIT, KEY_NUMBER, identity_max_connections), "100"},
    {NAMED(RATE_LIMIT, KEY_NUMBER, identity_max_requests_per_sec), "500", .most = 1000000},
    {NAMED(RATE_LIMIT, KEY_NUMBER, identity_max_subscriptions), "1000"},
    {NAMED(RATE_LIMIT, KEY_NUMBER, identity_query_timeout_ms), "10000", TIME},
    {NAMED(RATE_LIMIT, KEY_NUMBER, identity_max_query_memory_bytes), "268435456"},

    {FIELD("cluster.url", KEY_TEXT, cluster.urls), .check = check_cluster_url},
    {FIELD("cluster.name", KEY_TEXT, cluster.name), "main", .check = check_cluster_name},
    {FIELD("cluster.replicas", KEY_NUMBER, cluster.replicas), "3", .least = 1, .most = 5},
    {FIELD("cluster.credentials_file", KEY_TEXT, cluster.credentials_file)},
    {FIELD("cluster.tls.ca_file", KEY_TEXT, cluster.ca_file)},
    {FIELD("cluster.tls.cert_file", KEY_TEXT, cluster.cert_file)},
    {FIELD("cluster.tls.key_file", KEY_TEXT, cluster.key_file)},
    {FIELD("cluster.lease_ms", KEY_NUMBER, cluster.lease_ms), "2000", .least = 200, .most = 600000},
    {FIELD("cluster.max_silence_ms", KEY_NUMBER, cluster.max_silence_ms), "15000", .least = 2000, TIME},
    {FIELD("cluster.join_timeout_ms", KEY_NUMBER, join_timeout_ms), "60000", TIME},
    {FIELD("cluster.allow_unsynced", KEY_BOOL, cluster.allow_unsynced), "false"},
    {FIELD("cluster.allow_memory_storage", KEY_BOOL, cluster.allow_memory_storage), "false"},
    {FIELD("cluster.allow_anonymous", KEY_BOOL, cluster.allow_anonymous), "false"},
    {FIELD("cluster.allow_plaintext", KEY_BOOL, cluster.allow_plaintext), "false"},

    {NAMED("packs", KEY_TEXT, registry), .alias = "registry"},
    {NAMED("packs", KEY_TEXT, registry_token), .alias = "registry_token"},

    {FIELD("logging.level", KEY_CHOICE, log_level), "info", .choices = LOG_LEVELS},
    {FIELD("logging.format", KEY_CHOICE, log_format), "text", .choices = LOG_FORMATS},

    /* These tune InputLayer's internals. Entail must start with its configuration files unchanged. */
    {IGNORED("storage.persistence.format")},
    {IGNORED("storage.persistence.compression")},
    {IGNORED("storage.persistence.auto_save_interval")},
    {IGNORED("storage.persistence.enable_wal")},
    {IGNORED("storage.persist.enabled")},
    {IGNORED("storage.persist.buffer_size")},
    {IGNORED("storage.persist.compaction_window")},
    {IGNORED("storage.persist.auto_compact_threshold")},
    {IGNORED("storage.persist.auto_compact_interval_secs")},
    {IGNORED(PERFORMANCE ".initial_capacity")},
    {IGNORED(PERFORMANCE ".batch_size")},
    {IGNORED(PERFORMANCE ".async_io")},
    {IGNORED(PERFORMANCE ".max_query_cost")},
    {IGNORED(ADMISSION ".compute_permits")},
    {IGNORED(ADMISSION ".interactive.weight")},
    {IGNORED(ADMISSION ".interactive.min_permits")},
    {IGNORED(ADMISSION ".interactive.max_permits")},
    {IGNORED(ADMISSION ".write.weight")},
    {IGNORED(ADMISSION ".write.min_permits")},
    {IGNORED(ADMISSION ".write.max_permits")},
    {IGNORED(ADMISSION ".background.weight")},
    {IGNORED(ADMISSION ".background.min_permits")},
    {IGNORED(ADMISSION ".background.max_permits")},
    {IGNORED(ADMISSION ".background.max_queued")},
    {IGNORED(ENGINE)},
    {IGNORED("optimization.enable_join_planning")},
    {IGNORED("optimization.enable_sip_rewriting")},
    {IGNORED("optimization.enable_subplan_sharing")},
    {IGNORED("optimization.enable_boolean_specialization")},
    {IGNORED("optimization.enable_magic_sets")},
    {IGNORED("optimization.enable_constant_specialization")},
    {IGNORED("subscriptions.share_parameterized")},
    {IGNORED("http.enabled")},
    {IGNORED("http.stats_timeout_secs")},
    {IGNORED("http.auth.session_timeout_secs")},
    {IGNORED("http.auth.enabled")},
    {IGNORED("replication.token")},
    {IGNORED("replication.primary_url")},
    {IGNORED("replication.retain_bytes")},
    {IGNORED("replication.heartbeat_ms")},
    {IGNORED("replication.timeout_ms")},
    {IGNORED("replication.mode")},
    {IGNORED("replication.sync_timeout_ms")},
    {IGNORED("replication.on_follower_loss")},
    {IGNORED("replication.role"), .check = check_replication_role},
};

const size_t CONFIG_KEY_COUNT = COUNT_OF(CONFIG_KEYS);

const ConfigKey *config_key_find(const char *name) {
    if (strncmp(name, ENGINE ".", strlen(ENGINE ".")) == 0) name = ENGINE;
    EACH(key, CONFIG_KEYS, CONFIG_KEY_COUNT, const ConfigKey)
        if (strcmp(key->name, name) == 0 || (key->alias != NULL && strcmp(key->alias, name) == 0)) return key;
    return NULL;
}

bool config_is_section(const char *name) {
    size_t length = strlen(name);
    EACH(key, CONFIG_KEYS, CONFIG_KEY_COUNT, const ConfigKey)
        if (strncmp(key->name, name, length) == 0 && key->name[length] == '.') return true;
    return false;
}

static bool has_same_letters(const char *a, const char *b) {
    for (;; a++, b++) {
        a += strspn(a, "._");
        b += strspn(b, "._");
        if (*a != *b || *a == '\0') return *a == *b;
    }
}

const ConfigKey *config_key_spelt_as(const char *name) {
    EACH(key, CONFIG_KEYS, CONFIG_KEY_COUNT, const ConfigKey) {
        for (const char *rest = key->name; rest != NULL && key->type != KEY_IGNORED;
             rest = strchr(rest + 1, '.'))
            if (strpbrk(name, "._") != NULL && has_same_letters(rest, name)) return key;
    }
    return NULL;
}

static const char *last_word(const char *name) {
    const char *dot = strrchr(name, '.');
    return dot != NULL ? dot + 1 : name;
}

const ConfigKey *config_key_like(const char *name) {
    EACH(key, CONFIG_KEYS, CONFIG_KEY_COUNT, const ConfigKey)
        if (key->type != KEY_IGNORED && strcmp(last_word(key->name), last_word(name)) == 0) return key;
    return NULL;
}
