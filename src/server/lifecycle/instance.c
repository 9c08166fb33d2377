#include "server/lifecycle/instance.h"

#include <inttypes.h>
#include <signal.h>
#include <stdio.h>

#include "base/machine.h"
#include "server/allocator.h"
#include "server/connection.h"
#include "source/sources.h"

enum {
    TICK_MS = 100,
    STOPPING_TICK_MS = 2,
    SPARE_POOL_THREADS = 4,
    /* Once no request is running, clients have this long to read their last frames. */
    LAST_FRAMES_MS = 2000,
    /* After this long a leader resigns, so that slow clients do not delay the next one. */
    RESIGN_AFTER_MS = 100,
    /* A frame of small numbers takes 20 times its size while it is parsed. */
    FEWEST_FRAME_BYTES = 256 << 20,
    /* So that the longest program of deletes can still be read. */
    ASSURED_ARRIVAL_BYTES = 2 << 20,
    ASSURED_FRAME_BYTES = 16 << 20,
};

static void count_commits(void *context, size_t commits, int64_t total_us, int64_t log_us) {
    Metrics *metrics = &((Server *)context)->metrics;
    atomic_fetch_add_explicit(&metrics->commits, commits, memory_order_relaxed);
    histogram_add(&metrics->commit, total_us);
    histogram_add(&metrics->sync, log_us);
}

static void check_credentials(Event *event) {
    Instance *instance = CONTAINER_OF(event, Instance, credentials_ended);
    atomic_store(&instance->credentials_ended_posted, false);
    EACH_CONNECTION(connection, &instance->server) connection_check_credential(connection);
}

static void credentials_ended(void *server) {
    Instance *instance = CONTAINER_OF(server, Instance, server);
    if (!atomic_exchange(&instance->credentials_ended_posted, true))
        inbox_post(&instance->server.inbox, &instance->credentials_ended);
}

static void tick(uv_timer_t *timer) {
    Instance *instance = CONTAINER_OF(timer, Instance, tick);
    access_tick(instance->server.access);
    connections_tick(&instance->server);
    replica_tick(&instance->replica);
    subscriptions_tick(&instance->server);
}

static bool has_running_requests(const Server *server) {
    EACH_CONNECTION(connection, server)
        if (connection->pipeline.running > 0) return true;
    return false;
}

static void poll_shutdown(uv_timer_t *timer) {
    Instance *instance = CONTAINER_OF(timer, Instance, tick);
    Server *server = &instance->server;
    uint64_t waited_ms = (uint64_t)(server_now_us(server) - server->stopping_since_us) / 1000;
    bool overdue = exceeds(waited_ms, server->config->shutdown_timeout_secs * 1000);
    bool out_of_time = overdue || (waited_ms > LAST_FRAMES_MS && !has_running_requests(server));
    if (out_of_time) connections_abort(server);
    if (overdue) forwarded_abort_all(&instance->replica);
    if (server->cluster != NULL && !cluster_drain_calls(server->cluster)) return;
    if (list_is_empty(&server->connections.all) && instance->http.held == 0 &&
        (out_of_time || list_is_empty(&server->reactor->streams)))
        uv_stop(&server->loop);
    else if (server->cluster != NULL && waited_ms > RESIGN_AFTER_MS && !has_running_requests(server))
        cluster_resign(server->cluster);
}

void instance_stop(Instance *instance) {
    Server *server = &instance->server;
    ASSERT(server->stopping_since_us == 0);
    server->stopping_since_us = server_now_us(server);
    if (!server->is_private) listener_close(&instance->http.listener);
    sources_stop(server->sources);
    notifier_flush(server);
    EACH_CONNECTION(connection, server) connection_close(connection, NOTICE_SERVER_SHUTDOWN);
    uv_timer_start(&instance->tick, poll_shutdown, 0, STOPPING_TICK_MS);
}

static Status open_data(Instance *instance, Error *err) {
    Server *server = &instance->server;
    DbOptions db_options;
    config_db_options(server->config, &db_options);
    db_options.env = server->env;
    memory_init(&server->subscribers, server->env, db_options.max_delta_bytes);
    server->subscribers.claim = CLAIM_SPARE;
    db_options.listener =
        (DbListener){notifier_changed, count_commits, logging_on_warning, .context = server};
    AccessOptions access_options;
    config_access_options(server->config, &access_options);
    access_options.skip_first_start = server->is_private;
    access_options.listener = (AccessListener){.credentials_ended = credentials_ended,
                                               .inform = logging_on_information,
                                               .warn = logging_on_warning,
                                               .context = server};
    TRY(replica_join(&instance->replica, &db_options, &access_options, err));
    TRY(db_open(&db_options, &server->db, err));
    return access_open(server->db, &access_options, &server->access, err);
}

/* Initializes the parts that instance_close always closes, even if a later step fails. */
static Status open_parts(Instance *instance) {
    Server *server = &instance->server;
    uint64_t epoch;
    server->env->random(server->env, &epoch, sizeof epoch);
    server->env->random(server->env, server->session_salt, sizeof server->session_salt);
    (void)snprintf(server->epoch, sizeof server->epoch, "%016" PRIx64, epoch);
    server->started_us = server_now_us(server);
    instance->credentials_ended.run = check_credentials;
    inbox_init(&server->inbox, &server->loop);
    connections_open(server);
    uv_timer_init(&server->loop, &instance->tick);
    for (size_t i = 0; i < COUNT_OF(instance->signals); i++) {
        uv_signal_init(&server->loop, &instance->signals[i]);
        instance->signals[i].data = instance;
    }
    Status status = notifier_open(server);
    TRY(addresses_open(&server->addresses, &server->loop, &server->memory, &server->config->trusted_proxies));
    return status;
}

static void stop_to_rejoin(Replica *replica) { instance_stop(CONTAINER_OF(replica, Instance, replica)); }

static size_t buffer_limit(const Config *config) {
    size_t quarter = config->max_total_query_memory_bytes / 4;
    return quarter == 0 || quarter > FEWEST_FRAME_BYTES ? quarter : FEWEST_FRAME_BYTES;
}

Status instance_init(Instance *instance, const Config *config, Error *err) {
    Server *server = &instance->server;
    (void)signal(SIGPIPE, SIG_IGN);
    /* With this ignored, a write past the limit on a file's size fails, as it does on a full disk. */
    (void)signal(SIGXFSZ, SIG_IGN);
    *instance = (Instance){.server = {.config = config, .env = &server->gauge.env},
                           .replica = {.server = server, .stop = stop_to_rejoin},
                           .http = {.server = server}};
    allocator_prepare();
    gauge_init(&server->gauge, config);
    memory_init(&server->memory, server->env, 0);
    memory_init_child(&server->frames, &server->memory, buffer_limit(config));
    server->frames.claim = CLAIM_DATA;
    memory_init_child(&server->arrivals, &server->frames, buffer_limit(config) / 2);
    server->arrivals.claim = CLAIM_SPARE;
    server->frames.assured = ASSURED_FRAME_BYTES;
    server->arrivals.assured = ASSURED_ARRIVAL_BYTES;
    int result = uv_loop_init(&server->loop);
    return result < 0 ? error_set(err, ENTAIL_IO, "%s", uv_strerror(result)) : ENTAIL_OK;
}

Status instance_open(Instance *instance, Error *err) {
    Server *server = &instance->server;
    const Config *config = server->config;
    TRY(open_parts(instance));
    if (config->tls_cert_file != NULL) {
        Status status = tls_server_context(config->tls_cert_file, config->tls_key_file,
                                           &instance->http.listener.tls, err);
        if (status != ENTAIL_OK) return error_wrap(err, status, "http.tls");
    }
    size_t cores = machine_cores();
    TRY(pool_open_fair(&server->memory,
                       (PoolOptions){"entail-frames", cores, .max_threads = cores + SPARE_POOL_THREADS},
                       &server->pool));
    TRY(open_data(instance, err));
    PacksOptions packs = {config->registry, config->registry_token, config_parse_options(config)};
    TRY(packs_open(&server->memory, &packs, &server->packs));
    TRY(sources_open(
        server->db,
        (SourcesListener){logging_on_information, replica_ask_for_positions, allocator_purge, server},
        &server->sources));
    TRY(reactor_open(&server->loop, &server->memory, &server->reactor));
    server->reactor->backlog.limit = buffer_limit(config) / 2;
    gauge_start(&server->gauge, server->db, &server->memory);
    uv_timer_start(&instance->tick, tick, TICK_MS, TICK_MS);
    return ENTAIL_OK;
}

/* The other threads end first, since they post to the loop. Signals are caught until the data is closed. */
void instance_close(Instance *instance) {
    Server *server = &instance->server;
    gauge_stop(&server->gauge);
    cluster_stop(server->cluster);
    pool_close(server->pool);
    packs_close(server->packs);
    sources_close(server->sources);
    access_close(server->access);
    db_close(server->db);
    cluster_leave(server->cluster);
    if (instance->http.listener.reactor != NULL) listener_close(&instance->http.listener);
    notifier_close(server);
    reactor_close(server->reactor);
    connections_close(server);
    addresses_close(&server->addresses);
    inbox_close(&server->inbox);
    uv_close((uv_handle_t *)&instance->tick, NULL);
    for (size_t i = 0; i < COUNT_OF(instance->signals); i++)
        uv_close((uv_handle_t *)&instance->signals[i], NULL);
    uv_run(&server->loop, UV_RUN_DEFAULT);
    uv_loop_close(&server->loop);
    tls_context_free(instance->http.listener.tls);
    gauge_close(&server->gauge);
}
