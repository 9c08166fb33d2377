/* Joining the cluster, leaving it, and reporting on it. */
#include <inttypes.h>

#include "cluster/node.h"

enum { SEEDING_POLL_MS = 50, SEEDING_LEASES_MAX = 3, RESCUE_RETRY_MS = 2000 };

uint64_t cluster_random(const Cluster *cluster) {
    uint64_t number = 0;
    while (number == 0) cluster->memory->env->random(cluster->memory->env, &number, sizeof number);
    return number;
}

void cluster_report(const Cluster *cluster, ReportLevel level, const char *format, ...) {
    const ClusterListener *listener = &cluster->options.listener;
    Error text;
    ERROR_FORMAT(&text, format);
    (level == CLUSTER_WARNING ? listener->warn : listener->inform)(listener->context, text.message);
}

void cluster_set_problem(Cluster *cluster, Problem problem, const char *message) {
    pthread_mutex_lock(&cluster->lock);
    bool is_new = strcmp(cluster->problems[problem].message, message) != 0;
    if (is_new) error_set(&cluster->problems[problem], ENTAIL_OK, "%s", message);
    pthread_mutex_unlock(&cluster->lock);
    if (is_new && message[0] != '\0') cluster_report(cluster, CLUSTER_WARNING, "%s", message);
}

bool cluster_get_problem(Cluster *cluster, Problem problem, Error *out) {
    pthread_mutex_lock(&cluster->lock);
    bool exists = cluster->problems[problem].message[0] != '\0';
    if (exists) *out = cluster->problems[problem];
    pthread_mutex_unlock(&cluster->lock);
    return exists;
}

/* This node may hold the last copy of the data, so it retries until it is stopped. */
static void rescue(Cluster *cluster) {
    const ClusterListener *listener = &cluster->options.listener;
    char path[PATH_BYTES];
    marker_rescue_path(cluster, path);
    for (Error err = {{0}};; nats_Sleep(RESCUE_RETRY_MS)) {
        Status status = listener->rescue(listener->context, path, &err);
        cluster->has_rescued = status == ENTAIL_OK;
        if (status == ENTAIL_OK) return;
        cluster_report(cluster, CLUSTER_WARNING,
                       "NATS has lost commits, and this node cannot save its own copy yet: %s",
                       error_message(&err, status));
        if (cluster->stopping) return;
    }
}

void cluster_rejoin(Cluster *cluster, RejoinCause cause, const char *reason) {
    if (atomic_exchange(&cluster->must_rejoin, true)) return;
    role_step_down(cluster, reason);
    if (cause == REJOIN_COMMITS_LOST && !cluster->options.allow_unsynced) rescue(cluster);
    cluster->options.listener.rejoin(cluster->options.listener.context, reason);
}

void cluster_wake(Cluster *cluster) {
    pthread_mutex_lock(&cluster->lock);
    pthread_cond_broadcast(&cluster->changed);
    pthread_mutex_unlock(&cluster->lock);
}

static Status lock_directory(Cluster *cluster, Error *err) {
    cluster->directory = (Directory){0};
    return directory_open(cluster->memory->env, cluster->options.data_dir, &cluster->directory, err);
}

static Status seed(Cluster *cluster, Error *err) {
    const ClusterListener *listener = &cluster->options.listener;
    StreamInfo stream;
    TRY(jetstream_describe(&cluster->broker, &cluster->broker.log_stream, SHORT_WAIT_MS, &stream, err));
    if (stream.last != 0)
        return error_set(err, ENTAIL_OVERLOADED, "%s has commits, but the bucket %s has no checkpoint",
                         cluster->broker.log_stream.text, cluster->broker.bucket.text);
    cluster->id = cluster_random(cluster);
    TRY(marker_begin_seeding(cluster, cluster->id, err));
    directory_close(&cluster->directory); /* The database takes its lock. */
    Status status = listener->seed(listener->context, &cluster->log, err);
    cluster->directory = (Directory){0};
    TRY(status);
    cluster_report(cluster, CLUSTER_INFO, "Made the cluster '%s' from %s", cluster->options.name,
                   cluster->options.data_dir);
    return lock_directory(cluster, err);
}

/* If several nodes find no cluster, the one that gets the lease seeds it. */
static Status find_or_seed(Cluster *cluster, Error *err) {
    int64_t until_us = cluster_now_us(cluster) + SEEDING_LEASES_MAX * cluster->options.lease_ms * 1000;
    for (StoredCheckpoint stored;; nats_Sleep(SEEDING_POLL_MS)) {
        bool may_seed = lease_is_ours(cluster);
        TRY(checkpoint_store_find(cluster, &stored, err));
        TRY(marker_claim(cluster, stored.cluster, err));
        cluster->id = stored.cluster;
        cluster->seeding = stored.cluster == 0;
        if (cluster->election.thread.name == NULL)
            TRY(cluster_thread_start(&cluster->election.thread, "entail-lease", lease_loop, cluster));
        if (!cluster->seeding) return ENTAIL_OK;
        TRY(broker_check_permissions(&cluster->broker, err));
        if (may_seed)
            TRY(seed(cluster, err));
        else if (cluster_now_us(cluster) > until_us)
            return error_set(err, ENTAIL_OVERLOADED, "another node is still seeding the cluster");
    }
}

static Status join(Cluster *cluster, Error *err) {
    TRY(lock_directory(cluster, err));
    TRY(marker_check_no_rescue(cluster, err));
    cluster->broker.memory = cluster->memory;
    TRY(broker_open(&cluster->broker, &cluster->options, err));
    TRY(jetstream_open(&cluster->broker, &cluster->options, &cluster->election.store, err));
    return find_or_seed(cluster, err);
}

Status cluster_join(Memory *memory, const ClusterOptions *options, Cluster **out, Error *err) {
    Cluster *cluster = MEMORY_NEW(memory, Cluster);
    TRY_ALLOC(cluster);
    cluster->memory = memory;
    cluster->options = *options;
    cluster->node = cluster_random(cluster);
    cluster->commits.batches = buffer_make(memory);
    role_init(&cluster->log);
    checkpoint_upload_init(&cluster->log);
    pthread_mutex_init(&cluster->lock, NULL);
    pthread_mutex_init(&cluster->commits.lock, NULL);
    pthread_cond_init(&cluster->changed, NULL);
    Status status = broker_blame_permissions(&cluster->broker, join(cluster, err), err);
    if (status == ENTAIL_OK)
        *out = cluster;
    else
        cluster_leave(cluster);
    return status;
}

RemoteLog *cluster_log(Cluster *cluster) { return &cluster->log; }

Status cluster_start(Cluster *cluster, Error *err) {
    ASSERT(!cluster->started && !cluster->seeding);
    TRY(rpc_open(cluster, err));
    cluster->started = true;
    cluster_report(cluster, CLUSTER_INFO, "Joined the cluster '%s' as the node %016" PRIx64,
                   cluster->options.name, cluster->node);
    TRY(cluster_thread_start(&cluster->progress.thread, "entail-monitor", monitor_loop, cluster));
    if (!cluster->options.allow_unsynced)
        TRY(cluster_thread_start(&cluster->high_water, "entail-position", high_water_loop, cluster));
    return cluster_thread_start(&cluster->role.thread, "entail-follow", role_loop, cluster);
}

void cluster_resign(Cluster *cluster) {
    cluster->role.has_resigned = true;
    if (atomic_exchange(&cluster->role.leading, false))
        cluster_report(cluster, CLUSTER_INFO, "Leaving the lead to another node");
    cluster_wake(cluster);
}

void cluster_stop(Cluster *cluster) {
    if (cluster == NULL) return;
    cluster->stopping = true;
    cluster_wake(cluster);
    cluster_thread_join(&cluster->role.thread);
    cluster_thread_join(&cluster->progress.thread);
    bool is_drained = cluster_drain_calls(cluster);
    ASSERT(is_drained && list_is_empty(&cluster->progress.waits) &&
           list_is_empty(&cluster->progress.catching_up));
}

void cluster_leave(Cluster *cluster) {
    if (cluster == NULL) return;
    ASSERT(cluster->role.thread.name == NULL && cluster->upload == NULL);
    rpc_close(cluster);
    cluster->role.leading = false;
    cluster_thread_join(&cluster->election.thread);
    cluster_thread_join(&cluster->high_water);
    if (cluster->has_rescued) high_water_forget(cluster); /* The rescued directory now stops the start. */
    commit_log_rewind(cluster);
    kvStore_Destroy(cluster->election.store);
    broker_close(&cluster->broker);
    directory_close(&cluster->directory);
    pthread_cond_destroy(&cluster->changed);
    pthread_mutex_destroy(&cluster->commits.lock);
    pthread_mutex_destroy(&cluster->lock);
    MEMORY_DELETE(cluster->memory, cluster);
}

bool cluster_leads(const Cluster *cluster) { return cluster->role.leading; }

ClusterState cluster_state(Cluster *cluster) {
    uint64_t applied = cluster->progress.applied, last_seen = cluster->progress.last_seen;
    return (ClusterState){.cluster = cluster->id,
                          .node = cluster->node,
                          .leader = cluster->election.leader,
                          .leads = cluster->role.leading,
                          .connected = rpc_is_connected(cluster),
                          .in_touch = cluster_is_in_touch(cluster),
                          .position = applied,
                          .lag = last_seen > applied ? last_seen - applied : 0,
                          .silence_ms = monitor_silence_us(cluster) / 1000,
                          .takeovers = cluster->role.takeovers,
                          .calls = cluster->calls};
}
