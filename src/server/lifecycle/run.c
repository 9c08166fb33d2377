/* The server's start and its end. */
#include "server/lifecycle/run.h"

#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <sys/resource.h>
#include <unistd.h>

#include "server/connection.h"
#include "server/http/routes.h"
#include "server/lifecycle/address_file.h"
#include "server/lifecycle/lifecycle.h"
#include "server/replica/forward.h"

enum {
    TICK_MS = 100,
    STOPPING_TICK_MS = 2,
    POOL_THREADS = 4,
    SPARE_DESCRIPTORS = 256,
    /* Once no request runs, how long clients have to take their last frames. */
    FAREWELL_MS = 2000,
    LINGERING_MS = 100, /* After this, slow clients no longer hold up a cluster's next leader. */
    JOIN_AGAIN_MS = 250,
};

void server_log_warning(void *context, const char *message) {
    (void)context;
    LOG_WARN("%s", message);
}

void server_log_information(void *context, const char *message) {
    (void)context;
    LOG_INFO("%s", message);
}

static void count_commits(void *context, size_t commits, int64_t total_us, int64_t log_us) {
    Metrics *metrics = &((Server *)context)->metrics;
    atomic_fetch_add_explicit(&metrics->commits, commits, memory_order_relaxed);
    histogram_add(&metrics->commit, total_us);
    histogram_add(&metrics->sync, log_us);
}

static void check_credentials(Event *event) {
    Server *server = CONTAINER_OF(event, Server, credentials_ended);
    atomic_store(&server->credentials_ended_posted, false);
    connections_check_credentials(server);
}

static void credentials_ended(void *context) {
    Server *server = context;
    if (!atomic_exchange(&server->credentials_ended_posted, true))
        inbox_post(&server->inbox, &server->credentials_ended);
}

static void tick(uv_timer_t *timer) {
    Server *server = CONTAINER_OF(timer, Server, tick);
    access_tick(server->access);
    replica_tick(server);
}

static bool has_running_requests(const Server *server) {
    EACH_CONNECTION(connection, server)
        if (connection->pipeline.running > 0) return true;
    return false;
}

static void await_the_end(uv_timer_t *timer) {
    Server *server = CONTAINER_OF(timer, Server, tick);
    uint64_t waited_ms = (uint64_t)(server_now_us(server) - server->stopping_since_us) / 1000;
    bool overdue = exceeds(waited_ms, server->config->shutdown_timeout_secs * 1000);
    bool out_of_time = overdue || (waited_ms > FAREWELL_MS && !has_running_requests(server));
    if (out_of_time) connections_abort(server);
    if (overdue) forwarded_abort_all(server);
    if (!replica_drain(server)) return;
    if (list_is_empty(&server->connections) && (out_of_time || list_is_empty(&server->reactor->streams)))
        uv_stop(&server->loop);
    else if (waited_ms > LINGERING_MS && !has_running_requests(server))
        replica_resign(server);
}

void server_stop(Server *server) {
    server->stopping_since_us = server_now_us(server);
    if (!server->is_private) listener_close(&server->listener);
    notifier_flush(server);
    connections_shut_down(server);
    uv_timer_start(&server->tick, await_the_end, 0, STOPPING_TICK_MS);
}

static void on_signal(uv_signal_t *handle, int number) {
    Server *server = handle->data;
    server->replica.must_rejoin = false;
    if (server->stopping_since_us != 0) {
        LOG_WARN("A second signal: cutting off the connections that remain");
        connections_abort(server);
        return;
    }
    LOG_INFO("Shutting down on %s", number == SIGINT ? "SIGINT" : "SIGTERM");
    server_stop(server);
}

static void raise_file_limit(const Config *config) {
    struct rlimit limit;
    if (getrlimit(RLIMIT_NOFILE, &limit) != 0) return;
    rlim_t wanted =
        config->max_ws_connections == 0 ? limit.rlim_max : config->max_ws_connections + SPARE_DESCRIPTORS;
    if (limit.rlim_cur >= wanted) return;
    struct rlimit raised = {wanted < limit.rlim_max ? wanted : limit.rlim_max, limit.rlim_max};
    if (setrlimit(RLIMIT_NOFILE, &raised) == 0) limit = raised;
    if (limit.rlim_cur < wanted)
        LOG_INFO("The process may open %ju files, too few for max_ws_connections (%" PRIu64
                 "); `ulimit -n` raises that",
                 (uintmax_t)limit.rlim_cur, config->max_ws_connections);
}

static Status open_data(Server *server, Error *err) {
    DbOptions db_options;
    config_db_options(server->config, &db_options);
    db_options.listener =
        (DbListener){notifier_changed, count_commits, server_log_warning, .context = server};
    AccessOptions access_options;
    config_access_options(server->config, &access_options);
    access_options.skip_first_start = server->is_private;
    access_options.listener = (AccessListener){.credentials_ended = credentials_ended,
                                               .inform = server_log_information,
                                               .warn = server_log_warning,
                                               .context = server};
    TRY(replica_join(server, &db_options, &access_options, err));
    TRY(db_open(&db_options, &server->db, err));
    return access_open(server->db, &access_options, &server->access, err);
}

/* What server_close undoes whether or not the rest of the start succeeds. */
static Status open_parts(Server *server, Error *err) {
    uint64_t epoch;
    server->env->random(server->env, &epoch, sizeof epoch);
    server->env->random(server->env, server->session_salt, sizeof server->session_salt);
    (void)snprintf(server->epoch, sizeof server->epoch, "%016" PRIx64, epoch);
    server->started_us = server_now_us(server);
    server->credentials_ended.run = check_credentials;
    inbox_init(&server->inbox, &server->loop);
    connections_open(server);
    uv_timer_init(&server->loop, &server->tick);
    for (size_t i = 0; i < COUNT_OF(server->signals); i++) {
        uv_signal_init(&server->loop, &server->signals[i]);
        server->signals[i].data = server;
    }
    Status status = notifier_open(server);
    TRY(addresses_open(&server->addresses, &server->loop, &server->memory, &server->config->trusted_proxies,
                       err));
    return status;
}

Status server_open(Server *server, Error *err) {
    const Config *config = server->config;
    TRY(open_parts(server, err));
    if (config->tls_cert_file != NULL) {
        Status status =
            tls_server_context(config->tls_cert_file, config->tls_key_file, &server->listener.tls, err);
        if (status != ENTAIL_OK) return error_wrap(err, status, "http.tls");
    }
    TRY(pool_open(&server->memory, "entail-frames", POOL_THREADS, &server->pool));
    TRY(open_data(server, err));
    PacksOptions packs = {config->registry, config->registry_token, config_parse_options(config)};
    TRY(packs_open(&server->memory, &packs, &server->packs));
    TRY(reactor_open(&server->loop, &server->memory, &server->reactor));
    uv_timer_start(&server->tick, tick, TICK_MS, TICK_MS);
    if (server->is_private) return ENTAIL_OK;
    raise_file_limit(config);
    server->listener.reactor = server->reactor;
    server->listener.serve = routes_serve;
    TRY(listener_open(&server->listener, config->host, server->port, err));
    server->port = server->listener.port;
    TRY(replica_start(server, err));
    uv_signal_start(&server->signals[0], on_signal, SIGTERM);
    uv_signal_start(&server->signals[1], on_signal, SIGINT);
    return ENTAIL_OK;
}

/* The threads end first, since they post to the loop. Signals are caught until the data is closed. */
void server_close(Server *server) {
    address_file_remove(server->config->data_dir, server->address_file);
    cluster_stop(server->replica.cluster);
    pool_close(server->pool);
    packs_close(server->packs);
    access_close(server->access);
    db_close(server->db);
    cluster_leave(server->replica.cluster);
    if (server->reactor != NULL && !server->is_private) listener_close(&server->listener);
    notifier_close(server);
    reactor_close(server->reactor);
    connections_close(server);
    addresses_close(&server->addresses);
    inbox_close(&server->inbox);
    uv_close((uv_handle_t *)&server->tick, NULL);
    for (size_t i = 0; i < COUNT_OF(server->signals); i++) uv_close((uv_handle_t *)&server->signals[i], NULL);
    uv_run(&server->loop, UV_RUN_DEFAULT);
    uv_loop_close(&server->loop);
    tls_context_free(server->listener.tls);
}

static void announce(Server *server) {
    const char *host = server->config->host;
    bool is_ipv6 = strchr(host, ':') != NULL;
    char url[ADDRESS_FILE_BYTES];
    (void)snprintf(url, sizeof url, "%s://%s%s%s:%u/ws", server->listener.tls != NULL ? "wss" : "ws",
                   is_ipv6 ? "[" : "", host, is_ipv6 ? "]" : "", server->listener.port);
    server->address_file = address_file_write(server->config->data_dir, url);
    printf("Listening on %s\n", url);
    (void)fflush(stdout);
}

Status server_init(Server *server, const Config *config, Error *err) {
    (void)signal(SIGPIPE, SIG_IGN);
    (void)signal(SIGXFSZ,
                 SIG_IGN); /* A write past the limit on a file's size then fails, as on a full disk. */
    *server =
        (Server){.config = config, .env = env_posix(), .port = (uint16_t)config->port, .address_file = -1};
    memory_init(&server->memory, server->env, 0);
    memory_init_child(&server->answers, &server->memory, config->max_total_query_memory_bytes);
    int result = uv_loop_init(&server->loop);
    return result < 0 ? error_set(err, ENTAIL_IO, "%s", uv_strerror(result)) : ENTAIL_OK;
}

static void exit_at_once(int number) {
    (void)number;
    _exit(0);
}

/* A node that is joining has no client and nothing to save, and no loop runs to take a signal. */
static void exit_on_signals(void) {
    (void)signal(SIGTERM, exit_at_once);
    (void)signal(SIGINT, exit_at_once);
}

/* One life of the server. A node of a cluster may have several, which keep the `port` of the first. */
static Status live(const Config *config, uint16_t *port, bool *again, Error *err) {
    Server server;
    TRY(server_init(&server, config, err));
    server.port = *port;
    Status status = server_open(&server, err);
    if (status == ENTAIL_OK) {
        announce(&server);
        uv_run(&server.loop, UV_RUN_DEFAULT);
    }
    *port = server.port;
    *again = server.replica.must_rejoin || (status == ENTAIL_OVERLOADED && config->cluster_url != NULL);
    if (server.replica.must_rejoin) {
        for (size_t i = 0; i < COUNT_OF(server.signals); i++) uv_signal_stop(&server.signals[i]);
        exit_on_signals();
    }
    server_close(&server);
    return status;
}

int server_run(const Config *config) {
    Env *env = env_posix();
    uint16_t port = (uint16_t)config->port;
    Error told = {0};
    bool has_served = false;
    if (config->cluster_url != NULL) exit_on_signals();
    for (int64_t since_us = env->monotonic_us(env);; uv_sleep(JOIN_AGAIN_MS)) {
        Error err = {0};
        bool again = false;
        Status status = live(config, &port, &again, &err);
        if (status == ENTAIL_OK && !again) return 0;
        if (status == ENTAIL_OK) since_us = env->monotonic_us(env);
        /* A login that worked before may be refused for a moment, as while credentials are changed. */
        again |= has_served && status == ENTAIL_ACCESS_DENIED;
        has_served |= status == ENTAIL_OK;
        if (!again ||
            exceeds((uint64_t)(env->monotonic_us(env) - since_us) / 1000, config->join_timeout_ms)) {
            LOG_ERROR("Cannot start: %s", error_message(&err, status));
            return 1;
        }
        if (status != ENTAIL_OK && strcmp(err.message, told.message) != 0)
            LOG_WARN("Waiting to join the cluster: %s", err.message);
        told = err;
    }
}
