/* Following and leading. The node that holds the lease takes over by appending an empty batch at its own
 * position in the log. That succeeds only if it has read everything, and makes the former leader's next
 * append fail. */
#include <inttypes.h>

#include "cluster/node.h"
#include "log/format.h"

enum { RETRY_MS = 100, JOIN_STALL_US = 10000000 };

typedef struct {
    const LogOptions *options;
    bool from_checkpoint;
} Replay;

static Status replay_records(void *context, Bytes records, Error *err) {
    const Replay *replay = context;
    for (Bytes record; record_take(&records, &record);)
        TRY(replay->options->replay(replay->options->context, record, replay->from_checkpoint, err));
    return records.length == 0 ? ENTAIL_OK
                               : error_set(err, ENTAIL_CORRUPT, "a batch of the log ends in a record");
}

/* The log's end is looked up after the checkpoint was finished. So any commit that is in both is replayed
 * here, where duplicates are skipped, and never reaches db_follow. */
static Status replay_log(Cluster *cluster, Replay *replay, Error *err) {
    StreamInfo stream;
    int64_t asked_us = cluster_now_us(cluster);
    TRY(jetstream_describe(&cluster->broker, &cluster->broker.log_stream, SHORT_WAIT_MS, &stream, err));
    if (stream.last < cluster->commits.head.sequence)
        return error_set(err, ENTAIL_CORRUPT,
                         "%s ends at message %" PRIu64 ", before the checkpoint's %" PRIu64
                         ": NATS has lost data",
                         cluster->broker.log_stream.text, stream.last, cluster->commits.head.sequence);
    if (!cluster->options.allow_unsynced) TRY(high_water_check(cluster, &stream, err));
    cluster->progress.last_seen = stream.last;
    for (int64_t read_us = asked_us; cluster->commits.head.sequence < stream.last;) {
        bool found_some = false;
        Status status = commit_log_read(cluster, replay_records, replay, &found_some, err);
        TRY(status == ENTAIL_NOT_FOUND ? ENTAIL_OVERLOADED : status); /* A retry finds a newer checkpoint. */
        if (found_some) read_us = cluster_now_us(cluster);
        if (cluster_now_us(cluster) - read_us > JOIN_STALL_US)
            return error_set(err, ENTAIL_OVERLOADED, "NATS has stopped sending the log");
    }
    cluster->progress.current_us = asked_us;
    if (cluster->election.quorum_us < asked_us) cluster->election.quorum_us = asked_us;
    return ENTAIL_OK;
}

static Status replay_all(Cluster *cluster, const LogOptions *options, Error *err) {
    StoredCheckpoint stored;
    TRY(checkpoint_store_find(cluster, &stored, err));
    if (stored.cluster != cluster->id) return error_set(err, ENTAIL_OVERLOADED, "the checkpoint has gone");
    TRY(checkpoint_store_read(cluster, &stored, replay_records, &(Replay){options, true}, err));
    cluster->log.checkpoint_bytes = stored.bytes;
    cluster->commits.head = cluster->commits.batch_end = (LogPosition){stored.position, 0};
    monitor_advance(cluster);
    return replay_log(cluster, &(Replay){options, false}, err);
}

static Status replay(RemoteLog *log, const LogOptions *options, Error *err) {
    Cluster *cluster = cluster_of(log);
    return broker_blame_permissions(&cluster->broker, replay_all(cluster, options, err), err);
}

static bool is_leading(RemoteLog *log) { return cluster_of(log)->role.leading; }

void role_step_down(Cluster *cluster, const char *reason) {
    if (!atomic_exchange(&cluster->role.leading, false)) return;
    cluster_report(cluster, CLUSTER_WARNING, "This node no longer leads the cluster: %s", reason);
    cluster_wake(cluster);
}

static Status append(RemoteLog *log, Bytes records, Error *err) {
    Cluster *cluster = cluster_of(log);
    if (cluster_get_problem(cluster, PROBLEM_UNSAFE_LOG, err)) return ENTAIL_OVERLOADED;
    pthread_mutex_lock(&cluster->commits.lock);
    Status status = cluster->role.leading ? commit_log_write(cluster, records, err) : ENTAIL_CONFLICT;
    if (status == ENTAIL_NO_SPACE) commit_log_discard(cluster);
    if (status == ENTAIL_OK || status == ENTAIL_NO_SPACE)
        cluster_set_problem(cluster, PROBLEM_APPEND, status == ENTAIL_OK ? "" : err->message);
    if (status == ENTAIL_CONFLICT) role_step_down(cluster, "another node has written to the log");
    if (status == ENTAIL_OVERLOADED || status == ENTAIL_OUTCOME_UNKNOWN)
        role_step_down(cluster, err->message);
    pthread_mutex_unlock(&cluster->commits.lock);
    if (status == ENTAIL_CONFLICT)
        return error_set(err, ENTAIL_OVERLOADED,
                         "The cluster's leader is changing, and nothing was applied. Try again.");
    if (status == ENTAIL_OUTCOME_UNKNOWN) return error_wrap(err, status, "The outcome is unknown");
    return status == ENTAIL_OVERLOADED ? error_wrap(err, status, "Nothing was applied") : status;
}

void role_init(RemoteLog *log) {
    log->replay = replay;
    log->is_leading = is_leading;
    log->append = append;
}

static bool take_over(Cluster *cluster) {
    const ClusterListener *listener = &cluster->options.listener;
    Error err = {{0}};
    ASSERT(!cluster->role.leading && cluster->commits.complete_bytes == 0);
    pthread_mutex_lock(&cluster->commits.lock);
    Status status = commit_log_write(cluster, bytes_of(""), &err);
    if (status == ENTAIL_OK) commit_log_rewind(cluster);
    pthread_mutex_unlock(&cluster->commits.lock);
    bool is_problem = status != ENTAIL_OK && status != ENTAIL_CONFLICT;
    if (is_problem) error_wrap(&err, status, "Cannot take the lead");
    cluster_set_problem(cluster, PROBLEM_APPEND, is_problem ? err.message : "");
    if (status != ENTAIL_OK) return false;
    listener->will_lead(listener->context);
    cluster->role.takeovers++;
    cluster->role.leading = true;
    listener->leads(listener->context);
    cluster_report(cluster, CLUSTER_INFO, "This node leads the cluster");
    return true;
}

static void lead(Cluster *cluster) {
    pthread_mutex_lock(&cluster->lock);
    while (cluster->role.leading && !cluster->stopping) pthread_cond_wait(&cluster->changed, &cluster->lock);
    pthread_mutex_unlock(&cluster->lock);
    /* An append may still be under way. If its outcome is unknown, reading the log will reveal it. */
    pthread_mutex_lock(&cluster->commits.lock);
    if (!cluster->role.leading) commit_log_rewind(cluster);
    pthread_mutex_unlock(&cluster->commits.lock);
}

/* After any failure the database may have applied some of the records, so they cannot be retried. */
static Status as_final(Status status) {
    return status == ENTAIL_OVERLOADED || status == ENTAIL_CONFLICT ? ENTAIL_INTERNAL : status;
}

static Status follow(void *context, Bytes records, Error *err) {
    const ClusterListener *listener = &((Cluster *)context)->options.listener;
    ASSERT(!((Cluster *)context)->role.leading);
    return as_final(listener->follow(listener->context, records, err));
}

static Status lead_if_chosen(Cluster *cluster, Error *err) {
    const ClusterListener *listener = &cluster->options.listener;
    if (!lease_is_ours(cluster) || cluster->role.has_resigned) return follow(cluster, bytes_of(""), err);
    TRY(as_final(listener->await_followed(listener->context, err)));
    if (lease_is_ours(cluster) && take_over(cluster)) lead(cluster);
    return ENTAIL_OK;
}

void role_loop(void *context) {
    Cluster *cluster = context;
    (void)memory_claim_at_least(CLAIM_VITAL); /* What the leader has committed cannot be refused. */
    while (!cluster->stopping && !cluster->must_rejoin) {
        Error err = {{0}};
        bool found_some = false;
        Status status = commit_log_read(cluster, follow, cluster, &found_some, &err);
        if (status == ENTAIL_OK && !found_some) status = lead_if_chosen(cluster, &err);
        if (status == ENTAIL_OVERLOADED)
            nats_Sleep(RETRY_MS);
        else if (status != ENTAIL_OK)
            cluster_rejoin(cluster, status == ENTAIL_CONFLICT ? REJOIN_COMMITS_LOST : REJOIN_CANNOT_FOLLOW,
                           error_message(&err, status));
    }
}
