/* The listening server: its port, its signals, and the retries of a node that joins a cluster. */
#include "server/lifecycle/run.h"

#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <sys/resource.h>
#include <unistd.h>

#include "server/connection.h"
#include "server/lifecycle/address_file.h"
#include "server/lifecycle/instance.h"

enum { SPARE_DESCRIPTORS = 256, JOIN_AGAIN_MS = 250 };

static void on_signal(uv_signal_t *handle, int number) {
    Instance *instance = handle->data;
    Server *server = &instance->server;
    instance->replica.must_rejoin = false;
    if (server->stopping_since_us != 0) {
        LOG_WARN("A second signal: cutting off the connections that remain");
        connections_abort(server);
        return;
    }
    LOG_INFO("Shutting down on %s", number == SIGINT ? "SIGINT" : "SIGTERM");
    instance_stop(instance);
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

static Status start_listening(Instance *instance, uint16_t *port, Error *err) {
    Server *server = &instance->server;
    Listener *listener = &instance->http.listener;
    raise_file_limit(server->config);
    listener->reactor = server->reactor;
    listener->sockets = (HttpSockets){.serve = routes_serve,
                                      .idle_ms = server->config->keep_alive_timeout_ms,
                                      .idle_max = server->config->max_connections};
    TRY(listener_open(listener, server->config->host, *port, err));
    *port = listener->port;
    if (server->cluster != NULL) TRY(cluster_start(server->cluster, err));
    uv_signal_start(&instance->signals[0], on_signal, SIGTERM);
    uv_signal_start(&instance->signals[1], on_signal, SIGINT);
    return ENTAIL_OK;
}

/* Publishes the server's URL while the loop runs. */
static void serve(Instance *instance) {
    Server *server = &instance->server;
    const char *host = server->config->host;
    bool is_ipv6 = strchr(host, ':') != NULL;
    char url[ADDRESS_FILE_BYTES];
    (void)snprintf(url, sizeof url, "%s://%s%s%s:%u/ws", instance->http.listener.tls != NULL ? "wss" : "ws",
                   is_ipv6 ? "[" : "", host, is_ipv6 ? "]" : "", instance->http.listener.port);
    int address_file = address_file_write(server->config->data_dir, url);
    printf("Listening on %s\n", url);
    (void)fflush(stdout);
    uv_run(&server->loop, UV_RUN_DEFAULT);
    address_file_remove(server->config->data_dir, address_file);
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

/* A node of a cluster runs again each time that it rejoins, and keeps the `port` of its first run. */
static Status run_once(const Config *config, uint16_t *port, bool *again, Error *err) {
    Instance instance;
    TRY(instance_init(&instance, config, err));
    Status status = instance_open(&instance, err);
    if (status == ENTAIL_OK) status = start_listening(&instance, port, err);
    if (status == ENTAIL_OK) serve(&instance);
    *again = instance.replica.must_rejoin || (status == ENTAIL_OVERLOADED && config->cluster.urls != NULL);
    if (instance.replica.must_rejoin) {
        for (size_t i = 0; i < COUNT_OF(instance.signals); i++) uv_signal_stop(&instance.signals[i]);
        exit_on_signals();
    }
    instance_close(&instance);
    return status;
}

int server_run(const Config *config) {
    Env *env = env_posix();
    uint16_t port = (uint16_t)config->port;
    Error last_logged = {0};
    bool has_served = false;
    if (config->cluster.urls != NULL) exit_on_signals();
    for (int64_t since_us = env->monotonic_us(env);; uv_sleep(JOIN_AGAIN_MS)) {
        Error err = {0};
        bool again = false;
        Status status = run_once(config, &port, &again, &err);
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
        if (status != ENTAIL_OK && strcmp(err.message, last_logged.message) != 0)
            LOG_WARN("Waiting to join the cluster: %s", err.message);
        last_logged = err;
    }
}
