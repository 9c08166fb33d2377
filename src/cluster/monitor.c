/* Tracks how far this node has got in the log, and wakes those who wait for a position. It polls for the end
 * of the stream. Once the node has applied that much, it is known to have been up to date at the time of the
 * poll, so an idle cluster needs no commits to show that.
 *
 * "Applied" here means that the listener has taken it. Its graph may still be at work on it. */
#include "cluster/node.h"

enum { POLL_EVERY_US = 500000, ROUND_MS = 100, CATCH_UP_MS = 5000, SHORT_REPLIES_MAX = 4 };

int64_t monitor_silence_us(const Cluster *cluster) {
    int64_t current_us = cluster->progress.current_us, quorum_us = cluster->election.quorum_us;
    return cluster_now_us(cluster) - (current_us < quorum_us ? current_us : quorum_us);
}

bool cluster_is_in_touch(const Cluster *cluster) {
    return monitor_silence_us(cluster) < cluster->options.max_silence_ms * 1000;
}

/* Once the lease has stood still for its whole length, a node beyond our NATS server's reach may lead. */
int64_t cluster_doubt_us(const Cluster *cluster) {
    int64_t sure_us = cluster->election.quorum_us + cluster->options.lease_ms * 1000;
    int64_t current_us = cluster->progress.current_us;
    if (!cluster_leads(cluster) && current_us < sure_us) sure_us = current_us;
    return cluster_now_us(cluster) - sure_us;
}

bool monitor_is_current(const Cluster *cluster) {
    return cluster_now_us(cluster) - cluster->progress.current_us < cluster->options.max_silence_ms * 1000;
}

/* Ends the waits that are satisfied or overdue. The caller holds the lock, and this releases it. */
static void unlock_and_end_waits(Cluster *cluster, int64_t now_us) {
    List over = {0};
    uint64_t applied = cluster->progress.applied;
    LIST_EACH(wait, &cluster->progress.waits, ClusterWait, link)
        if (wait->position <= applied || now_us >= wait->until_us) list_append(&over, &wait->link);
    pthread_mutex_unlock(&cluster->lock);
    for (ClusterWait *wait; (wait = LIST_POP(&over, ClusterWait, link)) != NULL;)
        wait->done(wait, wait->position <= applied);
}

void monitor_advance(Cluster *cluster) {
    ASSERT(cluster->commits.batch_end.sequence <= cluster->commits.head.sequence);
    pthread_mutex_lock(&cluster->lock);
    cluster->progress.applied_batch = cluster->commits.batch_end.sequence;
    cluster->progress.applied_batch_id = cluster->commits.batch_end.id;
    if (cluster->commits.head.sequence > cluster->progress.applied)
        cluster->progress.applied = cluster->commits.head.sequence;
    unlock_and_end_waits(cluster, 0);
}

void monitor_await(Cluster *cluster, ClusterWait *wait, uint64_t position, int64_t most_ms) {
    wait->position = position;
    wait->until_us = cluster_now_us(cluster) + most_ms * 1000;
    pthread_mutex_lock(&cluster->lock);
    bool reached = position <= cluster->progress.applied;
    if (!reached) list_append(&cluster->progress.waits, &wait->link);
    pthread_mutex_unlock(&cluster->lock);
    if (reached) wait->done(wait, true);
}

void cluster_catch_up(Cluster *cluster, ClusterWait *wait) {
    wait->until_us = cluster_now_us(cluster) + (int64_t)CATCH_UP_MS * 1000;
    pthread_mutex_lock(&cluster->lock);
    list_append(&cluster->progress.catching_up, &wait->link);
    pthread_cond_broadcast(&cluster->changed);
    pthread_mutex_unlock(&cluster->lock);
}

typedef struct {
    Cluster *cluster;
    int64_t polled_us;
    uint64_t goal; /* Where the stream ended at `goal_us`, which is 0 once the node has got there. */
    int64_t goal_us;
    unsigned short_replies; /* Polls in a row in which the stream ended before our position. */
    int replicas;
    List unanswered; /* Waits to catch up, until a poll shows where the stream ends. */
} Monitor;

static void check_goal(Monitor *monitor) {
    if (monitor->goal_us == 0 || monitor->cluster->progress.applied < monitor->goal) return;
    monitor->cluster->progress.current_us = monitor->goal_us;
    monitor->goal_us = 0;
}

static void check_stream(Monitor *monitor, uint64_t applied_before, const StreamInfo *stream) {
    Cluster *cluster = monitor->cluster;
    uint64_t last = stream->last;
    cluster->progress.last_seen = last;
    /* A stream's new leader may answer before it has applied all, so one such answer proves nothing. */
    monitor->short_replies = stream->is_missing || last < applied_before ? monitor->short_replies + 1 : 0;
    if (monitor->short_replies > SHORT_REPLIES_MAX)
        cluster_rejoin(cluster, REJOIN_COMMITS_LOST,
                       "the log ends before this node's position: NATS has lost data");
    if (monitor->short_replies > 0) return;
    Error unsafe = {{0}};
    Status status = jetstream_check(&cluster->options, &cluster->broker.log_stream, stream, &unsafe);
    if (status != ENTAIL_OK) error_wrap(&unsafe, status, "Writes are refused");
    cluster_set_problem(cluster, PROBLEM_UNSAFE_LOG, unsafe.message);
    monitor->replicas = stream->replicas;
    if (monitor->goal_us == 0) {
        monitor->goal = last;
        monitor->goal_us = monitor->polled_us;
    }
    /* An idle leader has no append to tell it that it was deposed. */
    if (cluster->role.leading && pthread_mutex_trylock(&cluster->commits.lock) == 0) {
        if (cluster->role.leading && last > cluster->progress.applied)
            role_step_down(cluster, "another node has written to the log");
        pthread_mutex_unlock(&cluster->commits.lock);
    }
}

static void answer_waits(Monitor *monitor, bool known, uint64_t last) {
    int64_t now_us = cluster_now_us(monitor->cluster);
    LIST_EACH(wait, &monitor->unanswered, ClusterWait, link) {
        if (!known && now_us < wait->until_us) continue;
        list_remove(&wait->link);
        if (known)
            monitor_await(monitor->cluster, wait, last, (wait->until_us - now_us) / 1000);
        else
            wait->done(wait, false);
    }
}

/* One poll serves all who wait to catch up. A NATS server that is cut off from its peers keeps answering from
 * old data for a while, so for them it must first show that it has a quorum. */
static void poll_stream(Monitor *monitor) {
    Cluster *cluster = monitor->cluster;
    Broker *broker = &cluster->broker;
    StreamInfo stream = {0};
    Error ignored, denial = {{0}};
    uint64_t applied_before = cluster->progress.applied;
    int64_t now_us = cluster_now_us(cluster);
    bool is_due = now_us - monitor->polled_us >= POLL_EVERY_US;
    if (is_due) monitor->polled_us = now_us;
    bool connected = broker_is_connected(broker);
    bool has_quorum = connected && !list_is_empty(&monitor->unanswered) &&
                      (monitor->replicas == 1 || lease_probe_quorum(cluster));
    bool known = connected && jetstream_describe(broker, &broker->log_stream, SHORT_WAIT_MS, &stream,
                                                 &ignored) == ENTAIL_OK;
    if (!known && natsConnection_IsClosed(broker->connection))
        cluster_rejoin(cluster, REJOIN_CANNOT_FOLLOW,
                       "NATS has closed the connection, as it does when it refuses the login");
    if (is_due && (known || stream.is_missing)) check_stream(monitor, applied_before, &stream);
    if (is_due) {
        (void)!broker_check_permissions(broker, &denial);
        cluster_set_problem(cluster, PROBLEM_PERMISSION, denial.message);
    }
    answer_waits(monitor, has_quorum && known && stream.last >= applied_before && !cluster->must_rejoin,
                 stream.last);
}

void monitor_loop(void *context) {
    Cluster *cluster = context;
    Monitor monitor = {.cluster = cluster};
    while (!cluster->stopping) {
        pthread_mutex_lock(&cluster->lock);
        if (list_is_empty(&cluster->progress.catching_up) && monitor.polled_us != 0 && !cluster->stopping)
            condition_wait(&cluster->changed, &cluster->lock, ROUND_MS);
        list_move(&monitor.unanswered, &cluster->progress.catching_up);
        /* A node that must rejoin applies nothing more. */
        unlock_and_end_waits(cluster, cluster->must_rejoin ? INT64_MAX : cluster_now_us(cluster));
        if (!list_is_empty(&monitor.unanswered) ||
            cluster_now_us(cluster) - monitor.polled_us >= POLL_EVERY_US)
            poll_stream(&monitor);
        check_goal(&monitor);
    }
}
