/* Joining and leaving. */
#include <inttypes.h>
#include <time.h>

#include "cluster/node.h"

enum { FOUNDING_POLL_MS = 50, FOUNDING_LEASES_MAX = 3, RESCUE_RETRY_MS = 2000 };

uint64_t cluster_random(const Cluster *cluster) {
    uint64_t number = 0;
    while (number == 0) cluster->memory->env->random(cluster->memory->env, &number, sizeof number);
    return number;
}

void cluster_inform(const Cluster *cluster, const char *format, ...) {
    Error text;
    va_list arguments;
    va_start(arguments, format);
    error_format(&text, format, arguments);
    va_end(arguments);
    cluster->options.listener.inform(cluster->options.listener.context, text.message);
}

void cluster_warn(const Cluster *cluster, const char *format, ...) {
    Error text;
    va_list arguments;
    va_start(arguments, format);
    error_format(&text, format, arguments);
    va_end(arguments);
    cluster->options.listener.warn(cluster->options.listener.context, text.message);
}

void cluster_set_problem(Cluster *cluster, Problem problem, const char *message) {
    pthread_mutex_lock(&cluster->lock);
    bool is_new = strcmp(cluster->problems[problem].message, message) != 0;
    if (is_new) error_set(&cluster->problems[problem], ENTAIL_OK, "%s", message);
    pthread_mutex_unlock(&cluster->lock);
    if (is_new && message[0] != '\0') cluster_warn(cluster, "%s", message);
}

bool cluster_get_problem(Cluster *cluster, Problem problem, Error *out) {
    pthread_mutex_lock(&cluster->lock);
    bool exists = cluster->problems[problem].message[0] != '\0';
    if (exists) *out = cluster->problems[problem];
    pthread_mutex_unlock(&cluster->lock);
    return exists;
}

/* This node's memory may be the last copy, so it does not give up. */
static void rescue(Cluster *cluster) {
    const ClusterListener *listener = &cluster->options.listener;
    char path[PATH_BYTES];
    marker_rescue_path(cluster, path);
    for (Error err = {{0}};; pause_ms(RESCUE_RETRY_MS)) {
        Status status = listener->rescue(listener->context, path, &err);
        if (status == ENTAIL_OK) return;
        cluster_warn(cluster, "NATS has lost commits, and this node cannot save its own copy yet: %s",
                     error_message(&err, status));
        if (cluster->stopping) return;
    }
}

static void lose(Cluster *cluster, const char *reason, bool must_rescue) {
    if (atomic_exchange(&cluster->is_lost, true)) return;
    role_step_down(cluster, reason);
    if (must_rescue) rescue(cluster);
    cluster->options.listener.lost(cluster->options.listener.context, reason);
}

void cluster_lose(Cluster *cluster, const char *reason) { lose(cluster, reason, false); }

void cluster_lose_commits(Cluster *cluster, const char *reason) {
    lose(cluster, reason, !cluster->options.allow_unsynced);
}

void cluster_wake(Cluster *cluster) {
    pthread_mutex_lock(&cluster->lock);
    pthread_cond_broadcast(&cluster->changed);
    pthread_mutex_unlock(&cluster->lock);
}

void condition_init(pthread_cond_t *condition) {
    pthread_condattr_t attributes;
    pthread_condattr_init(&attributes);
    pthread_condattr_setclock(&attributes, CLOCK_MONOTONIC);
    pthread_cond_init(condition, &attributes);
    pthread_condattr_destroy(&attributes);
}

void condition_wait(pthread_cond_t *condition, pthread_mutex_t *lock, int64_t most_ms) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    int64_t until_us = now.tv_sec * 1000000 + now.tv_nsec / 1000 + most_ms * 1000;
    pthread_cond_timedwait(condition, lock,
                           &(struct timespec){until_us / 1000000, until_us % 1000000 * 1000});
}

void pause_ms(int64_t duration_ms) {
    nanosleep(&(struct timespec){duration_ms / 1000, duration_ms % 1000 * 1000000}, NULL);
}

static Status start_thread(Cluster *cluster, Thread *thread, void *(*run)(void *cluster)) {
    TRY_ALLOC(thread->runs = thread_start(&thread->id, run, cluster));
    return ENTAIL_OK;
}

static void end_thread(Thread *thread) {
    if (thread->runs) pthread_join(thread->id, NULL);
    thread->runs = false;
}

static Status lock_directory(Cluster *cluster, Error *err) {
    cluster->directory = (Directory){0};
    return directory_open(cluster->memory->env, cluster->options.data_dir, &cluster->directory, err);
}

static Status seed(Cluster *cluster, Error *err) {
    const ClusterListener *listener = &cluster->options.listener;
    StreamInfo stream;
    TRY(jetstream_describe(&cluster->broker, &cluster->broker.log_stream, QUICK_MS, &stream, err));
    if (stream.last != 0)
        return error_set(err, ENTAIL_OVERLOADED, "%s has commits, but the bucket %s has no checkpoint",
                         cluster->broker.log_stream.text, cluster->broker.bucket.text);
    cluster->id = cluster_random(cluster);
    TRY(marker_begin_seeding(cluster, cluster->id, err));
    directory_close(&cluster->directory); /* The database takes its lock. */
    Status status = listener->seed(listener->context, &cluster->log, err);
    cluster->directory = (Directory){0};
    TRY(status);
    cluster_inform(cluster, "Made the cluster '%s' from %s", cluster->options.name,
                   cluster->options.data_dir);
    return lock_directory(cluster, err);
}

/* Of the nodes that find no cluster, the one that gets the lease makes it. */
static Status find_or_found(Cluster *cluster, Error *err) {
    int64_t until_us = cluster_now_us(cluster) + FOUNDING_LEASES_MAX * cluster->options.lease_ms * 1000;
    for (Archived archived;; pause_ms(FOUNDING_POLL_MS)) {
        bool may_seed = lease_is_ours(cluster);
        TRY(archive_find(cluster, &archived, err));
        TRY(marker_claim(cluster, archived.cluster, err));
        cluster->id = archived.cluster;
        cluster->founding = archived.cluster == 0;
        if (!cluster->leaser.runs) TRY(start_thread(cluster, &cluster->leaser, lease_keep));
        if (!cluster->founding) return ENTAIL_OK;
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
    TRY(broker_open(&cluster->broker, &cluster->options, err));
    TRY(jetstream_open(&cluster->broker, &cluster->options, &cluster->leases, err));
    return find_or_found(cluster, err);
}

Status cluster_join(Memory *memory, const ClusterOptions *options, Cluster **out, Error *err) {
    Cluster *cluster = MEMORY_NEW(memory, Cluster);
    TRY_ALLOC(cluster);
    cluster->memory = memory;
    cluster->options = *options;
    cluster->node = cluster_random(cluster);
    cluster->journal.batches = buffer_make(memory);
    role_init(&cluster->log);
    upload_init(&cluster->log);
    pthread_mutex_init(&cluster->lock, NULL);
    pthread_mutex_init(&cluster->journal.lock, NULL);
    condition_init(&cluster->changed);
    Status status = broker_blame_permissions(&cluster->broker, join(cluster, err), err);
    if (status == ENTAIL_OK)
        *out = cluster;
    else
        cluster_leave(cluster);
    return status;
}

RemoteLog *cluster_log(Cluster *cluster) { return &cluster->log; }

Status cluster_start(Cluster *cluster, Error *err) {
    TRY(post_open(cluster, err));
    cluster->started = true;
    cluster_inform(cluster, "Joined the cluster '%s' as the node %016" PRIx64, cluster->options.name,
                   cluster->node);
    TRY(start_thread(cluster, &cluster->watcher, watch_keep));
    return start_thread(cluster, &cluster->follower, role_keep);
}

void cluster_resign(Cluster *cluster) {
    cluster->has_resigned = true;
    if (atomic_exchange(&cluster->leading, false))
        cluster_inform(cluster, "Leaving the lead to another node");
    cluster_wake(cluster);
}

void cluster_stop(Cluster *cluster) {
    if (cluster == NULL) return;
    cluster->stopping = true;
    cluster_wake(cluster);
    end_thread(&cluster->follower);
    end_thread(&cluster->watcher);
    (void)cluster_end_visits(cluster);
}

void cluster_leave(Cluster *cluster) {
    if (cluster == NULL) return;
    post_close(cluster);
    cluster->leading = false;
    cluster->leaving = true;
    cluster_wake(cluster);
    end_thread(&cluster->leaser);
    journal_rewind(cluster);
    kvStore_Destroy(cluster->leases);
    broker_close(&cluster->broker);
    directory_close(&cluster->directory);
    pthread_cond_destroy(&cluster->changed);
    pthread_mutex_destroy(&cluster->journal.lock);
    pthread_mutex_destroy(&cluster->lock);
    MEMORY_DELETE(cluster->memory, cluster);
}

bool cluster_leads(const Cluster *cluster) { return cluster->leading; }

ClusterState cluster_state(Cluster *cluster) {
    uint64_t reached = cluster->reached, last_seen = cluster->last_seen;
    return (ClusterState){.cluster = cluster->id,
                          .node = cluster->node,
                          .leader = cluster->leader,
                          .leads = cluster->leading,
                          .connected = post_is_connected(cluster),
                          .in_touch = cluster_is_in_touch(cluster),
                          .position = reached,
                          .lag = last_seen > reached ? last_seen - reached : 0,
                          .silence_ms = watch_silence_us(cluster) / 1000,
                          .takeovers = cluster->takeovers,
                          .calls = cluster->calls};
}
