/* The server's settings, from defaults, files, the environment and flags, each overriding those before it.
 * docs/configuration.md describes each key. A field has the last word of its key's name, unless noted.
 *
 * Invariants  For a limit or a timeout, 0 means none. Where a key's 0 means its default, the field holds that
 *             default. Every number is within its key's range, and a text that is not set is NULL.
 * Threads     Any, once loaded. */
#pragma once

#include "access/access.h"
#include "base/arena.h"
#include "cluster/cluster.h"
#include "config/logging.h"
#include "db/db.h"
#include "lang/parse.h"

typedef enum { DURABILITY_IMMEDIATE, DURABILITY_BATCHED, DURABILITY_ASYNC } DurabilityMode;
typedef enum { TIMING_OFF, TIMING_SUMMARY, TIMING_DETAILED } TimingMode;

typedef struct Config {
    /* storage, storage.persist */
    const char *data_dir, *default_knowledge_graph, *backup_dir;
    bool auto_create_knowledge_graphs;
    uint64_t max_knowledge_graphs, max_loaded_knowledge_graphs, unload_idle_after_secs;
    DurabilityMode durability_mode;
    uint64_t max_wal_size_bytes;

    /* storage.performance */
    uint64_t num_threads, query_timeout_ms, max_query_size_bytes, max_insert_tuples, max_string_value_bytes;
    uint64_t max_nesting_depth, max_result_rows, max_recursion_iterations;
    uint64_t max_query_memory_bytes, max_total_query_memory_bytes, max_graph_memory_bytes;
    uint64_t max_memory_bytes, max_total_graph_memory_bytes;
    uint64_t max_view_memory_bytes, commit_work_budget, slow_query_log_ms;
    TimingMode timing_mode;

    /* storage.performance.admission */
    uint64_t max_wait_ms;
    uint64_t max_queued_reads, max_queued_writes; /* interactive.max_queued, write.max_queued */

    /* subscriptions */
    uint64_t clock_tick_ms;

    /* http, http.gui, http.tls, http.auth */
    const char *host;
    uint64_t port;
    Names cors_origins;
    bool cors_allow_all, allow_plaintext;
    Names trusted_proxies; /* Each is an IPv4 or IPv6 address, perhaps with a /length that fits it. */
    uint64_t ws_auth_timeout_ms, ws_idle_timeout_ms, ws_send_timeout_ms, shutdown_timeout_secs;
    uint64_t body_timeout_ms, keep_alive_timeout_ms;
    bool gui_enabled;
    const char *gui_static_dir;
    const char *tls_cert_file, *tls_key_file; /* Both or neither. */
    const char *bootstrap_admin_password, *credentials_file;
    uint64_t key_set_min_interval_ms, key_set_max_age_ms;

    /* http.rate_limit */
    uint64_t max_connections, max_ws_connections, per_ip_max_rps, ws_max_preauth_per_ip;
    uint64_t ws_max_messages_per_sec, ws_max_lifetime_secs, ws_max_in_flight_requests, ws_max_subscriptions;
    uint64_t subscription_coalesce_ms, notification_buffer_size;
    uint64_t identity_max_connections, identity_max_requests_per_sec, identity_max_subscriptions;
    uint64_t identity_query_timeout_ms, identity_max_query_memory_bytes;

    /* cluster, cluster.tls */
    ClusterOptions cluster; /* Without its data directory and its listener. */
    uint64_t join_timeout_ms;

    /* packs */
    const char *registry, *registry_token;

    /* logging.level, logging.format */
    LogLevel log_level;
    LogFormat log_format;

    Secret admin_password, bootstrap_api_key; /* From the environment, or bootstrap_admin_password. */
    Names ignored;                            /* The keys found that are accepted and have no effect. */
    Arena arena;
} Config;

/* A value from the command line. */
typedef struct {
    const char *flag, *key, *value;
} ConfigFlag;

typedef struct {
    const char *file;               /* NULL reads config.toml and config.local.toml, where they exist. */
    const char *const *environment; /* NAME=value, ended by NULL. */
    const ConfigFlag *flags;
    size_t flag_count;
    uint64_t machine_bytes; /* The memory that the process may use; 0 if that is unknown. */
} ConfigSources;

/* An error names the key, and the file and line, variable or flag. A flag's is ENTAIL_INVALID_REQUEST. Call
 * config_free in either case. */
MUST_USE Status config_load(Memory *memory, const ConfigSources *sources, Config *out, Error *err);
void config_free(Config *config);

/* The least of the machine's memory, the limit of the process's control group, and its RLIMIT_DATA and
 * RLIMIT_AS. */
uint64_t config_machine_bytes(void);
/* The process's soft limit on a resource, or UINT64_MAX. It allocates nothing. */
uint64_t config_resource_limit(int resource);

/* The limits on a program's text, with no parameters. */
ParseOptions config_parse_options(const Config *config);
/* Both fill in all of `options`, with an empty listener, and borrow the config's texts. */
void config_db_options(const Config *config, DbOptions *options);
void config_access_options(const Config *config, AccessOptions *options);
