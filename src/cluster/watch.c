/* How far this node has come, and who waits for it. It keeps asking where the stream ends; once it has come
 * that far, it is known to have been up to date at the time of asking. An idle cluster so costs no writes. */
#include "cluster/node.h"

enum { ASK_EVERY_US = 500000, ROUND_MS = 100, CATCH_UP_MS = 5000, DOUBTS_MAX = 4 };

int64_t watch_silence_us(const Cluster *cluster) {
    int64_t touched_us = cluster->touched_us, quorum_us = cluster->quorum_us;
    return cluster_now_us(cluster) - (touched_us < quorum_us ? touched_us : quorum_us);
}

bool cluster_is_in_touch(const Cluster *cluster) {
    return watch_silence_us(cluster) < cluster->options.max_silence_ms * 1000;
}

bool watch_is_current(const Cluster *cluster) {
    return cluster_now_us(cluster) - cluster->touched_us < cluster->options.max_silence_ms * 1000;
}

/* Ends those that are reached or overdue. It takes over the lock. */
static void unlock_and_end_waits(Cluster *cluster, int64_t now_us) {
    Waits over = LIST_HEAD_INITIALIZER(over);
    uint64_t reached = cluster->reached;
    for (ClusterWait *wait = LIST_FIRST(&cluster->waits), *next; wait != NULL; wait = next) {
        next = LIST_NEXT(wait, link);
        if (wait->position > reached && now_us < wait->until_us) continue;
        LIST_REMOVE(wait, link);
        LIST_INSERT_HEAD(&over, wait, link);
    }
    pthread_mutex_unlock(&cluster->lock);
    for (ClusterWait *wait = LIST_FIRST(&over), *next; wait != NULL; wait = next) {
        next = LIST_NEXT(wait, link);
        wait->done(wait, wait->position <= reached);
    }
}

void watch_advance(Cluster *cluster) {
    pthread_mutex_lock(&cluster->lock);
    cluster->line = cluster->journal.whole.sequence;
    if (cluster->journal.head.sequence > cluster->reached) cluster->reached = cluster->journal.head.sequence;
    unlock_and_end_waits(cluster, 0);
}

void watch_await(Cluster *cluster, ClusterWait *wait, uint64_t position, int64_t most_ms) {
    wait->position = position;
    wait->until_us = cluster_now_us(cluster) + most_ms * 1000;
    pthread_mutex_lock(&cluster->lock);
    bool reached = position <= cluster->reached;
    if (!reached) LIST_INSERT_HEAD(&cluster->waits, wait, link);
    pthread_mutex_unlock(&cluster->lock);
    if (reached) wait->done(wait, true);
}

void cluster_catch_up(Cluster *cluster, ClusterWait *wait) {
    wait->until_us = cluster_now_us(cluster) + (int64_t)CATCH_UP_MS * 1000;
    pthread_mutex_lock(&cluster->lock);
    LIST_INSERT_HEAD(&cluster->asking, wait, link);
    pthread_cond_broadcast(&cluster->changed);
    pthread_mutex_unlock(&cluster->lock);
}

typedef struct {
    Cluster *cluster;
    int64_t asked_us;
    uint64_t goal; /* Where the stream ended at `goal_us`, until we are there; or else 0. */
    int64_t goal_us;
    unsigned doubts; /* Answers in a row that had the stream end before our place. */
    int replicas;
    Waits unanswered; /* Those who wait to catch up, until NATS has told us how far that is. */
} Watch;

static void note_touch(Watch *watch) {
    if (watch->goal_us == 0 || watch->cluster->reached < watch->goal) return;
    watch->cluster->touched_us = watch->goal_us;
    watch->goal_us = 0;
}

static void judge(Watch *watch, uint64_t reached_before, const StreamInfo *stream) {
    Cluster *cluster = watch->cluster;
    uint64_t last = stream->last;
    cluster->last_seen = last;
    /* A stream's new leader may answer before it has applied all, so one such answer proves nothing. */
    watch->doubts = stream->is_missing || last < reached_before ? watch->doubts + 1 : 0;
    if (watch->doubts > DOUBTS_MAX)
        cluster_lose_commits(cluster, "the log ends before this node's place: NATS has lost data");
    if (watch->doubts > 0) return;
    Error unsafe = {{0}};
    Status status = jetstream_check(&cluster->options, &cluster->broker.log_stream, stream, &unsafe);
    if (status != ENTAIL_OK) error_wrap(&unsafe, status, "Writes are refused");
    cluster_set_problem(cluster, PROBLEM_UNSAFE_LOG, unsafe.message);
    watch->replicas = stream->replicas;
    if (watch->goal_us == 0) {
        watch->goal = last;
        watch->goal_us = watch->asked_us;
    }
    /* An idle leader has no append to tell it that it was deposed. */
    if (cluster->leading && pthread_mutex_trylock(&cluster->journal.lock) == 0) {
        if (cluster->leading && last > cluster->reached)
            role_step_down(cluster, "another has written to the log");
        pthread_mutex_unlock(&cluster->journal.lock);
    }
}

static void answer_waits(Watch *watch, bool known, uint64_t last) {
    int64_t now_us = cluster_now_us(watch->cluster);
    for (ClusterWait *wait = LIST_FIRST(&watch->unanswered), *next; wait != NULL; wait = next) {
        next = LIST_NEXT(wait, link);
        if (!known && now_us < wait->until_us) continue;
        LIST_REMOVE(wait, link);
        if (known)
            watch_await(watch->cluster, wait, last, (wait->until_us - now_us) / 1000);
        else
            wait->done(wait, false);
    }
}

/* All who wait to catch up share one question. A NATS server that is cut off from its peers goes on answering
 * it for a while, from old data, so for them a quorum must be shown first. */
static void ask(Watch *watch) {
    Cluster *cluster = watch->cluster;
    Broker *broker = &cluster->broker;
    StreamInfo stream = {0};
    Error ignored, denial = {{0}};
    uint64_t reached_before = cluster->reached;
    int64_t now_us = cluster_now_us(cluster);
    bool is_due = now_us - watch->asked_us >= ASK_EVERY_US;
    if (is_due) watch->asked_us = now_us;
    bool connected = broker_is_connected(broker);
    bool has_quorum =
        connected && !LIST_EMPTY(&watch->unanswered) && (watch->replicas == 1 || lease_probe_quorum(cluster));
    bool known = connected &&
                 jetstream_describe(broker, &broker->log_stream, QUICK_MS, &stream, &ignored) == ENTAIL_OK;
    if (!known && broker_has_given_up(broker))
        cluster_lose(cluster, "NATS has closed the connection, as it does when it refuses the login");
    if (is_due && (known || stream.is_missing)) judge(watch, reached_before, &stream);
    if (is_due) {
        (void)!broker_check_permissions(broker, &denial);
        cluster_set_problem(cluster, PROBLEM_PERMISSION, denial.message);
    }
    answer_waits(watch, has_quorum && known && stream.last >= reached_before && !cluster->is_lost,
                 stream.last);
}

void *watch_keep(void *context) {
    Cluster *cluster = context;
    Watch watch = {.cluster = cluster};
    (void)pthread_setname_np(pthread_self(), "entail-watch");
    while (!cluster->stopping) {
        pthread_mutex_lock(&cluster->lock);
        if (LIST_EMPTY(&cluster->asking) && watch.asked_us != 0 && !cluster->stopping)
            condition_wait(&cluster->changed, &cluster->lock, ROUND_MS);
        for (ClusterWait *wait; (wait = LIST_FIRST(&cluster->asking)) != NULL;) {
            LIST_REMOVE(wait, link);
            LIST_INSERT_HEAD(&watch.unanswered, wait, link);
        }
        /* A node that is lost reaches nothing more. */
        unlock_and_end_waits(cluster, cluster->is_lost ? INT64_MAX : cluster_now_us(cluster));
        if (!LIST_EMPTY(&watch.unanswered) || cluster_now_us(cluster) - watch.asked_us >= ASK_EVERY_US)
            ask(&watch);
        note_touch(&watch);
    }
    nats_ReleaseThreadMemory();
    return NULL;
}
