/* How far this node has come, and who waits for it. It keeps asking where the stream ends; once it has come
 * that far, it is known to have been up to date at the time of asking. An idle cluster so costs no writes. */
#include "cluster/node.h"

enum { ASK_EVERY_US = 500000, ROUND_MS = 100, CATCH_UP_MS = 2000, DOUBTS_MAX = 4 };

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
} Watch;

static void note_touch(Watch *watch) {
    if (watch->goal_us == 0 || watch->cluster->reached < watch->goal) return;
    watch->cluster->touched_us = watch->goal_us;
    watch->goal_us = 0;
}

static void judge(Watch *watch, uint64_t reached_before, uint64_t last) {
    Cluster *cluster = watch->cluster;
    cluster->last_seen = last;
    /* A stream's new leader may answer before it has applied all, so one such answer proves nothing. */
    watch->doubts = last < reached_before ? watch->doubts + 1 : 0;
    if (watch->doubts > DOUBTS_MAX)
        cluster_lose(cluster, "the log ends before this node's place: NATS has lost data");
    if (watch->doubts > 0) return;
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

/* All who wait to catch up share one question. If it fails, they wait no longer. */
static void ask(Watch *watch, Waits *asking) {
    Cluster *cluster = watch->cluster;
    Broker *broker = &cluster->broker;
    Extent extent = {0};
    Error ignored;
    uint64_t reached_before = cluster->reached;
    int64_t now_us = cluster_now_us(cluster);
    bool is_due = now_us - watch->asked_us >= ASK_EVERY_US;
    if (is_due) watch->asked_us = now_us;
    bool known = broker_is_connected(broker) &&
                 broker_extent(broker->quick, &broker->log_stream, &extent, &ignored) == ENTAIL_OK;
    if (!known && broker_has_given_up(broker))
        cluster_lose(cluster, "NATS has closed the connection, as it does when it refuses the login");
    if (known && is_due) judge(watch, reached_before, extent.last);
    for (ClusterWait *wait = LIST_FIRST(asking), *next; wait != NULL; wait = next) {
        next = LIST_NEXT(wait, link);
        if (known)
            watch_await(cluster, wait, extent.last, (wait->until_us - now_us) / 1000);
        else
            wait->done(wait, false);
    }
}

void *watch_keep(void *context) {
    Cluster *cluster = context;
    Watch watch = {.cluster = cluster};
    (void)pthread_setname_np(pthread_self(), "entail-watch");
    while (!cluster->stopping) {
        pthread_mutex_lock(&cluster->lock);
        if (LIST_EMPTY(&cluster->asking) && watch.asked_us != 0 && !cluster->stopping)
            condition_wait(&cluster->changed, &cluster->lock, ROUND_MS);
        Waits asking =
            cluster->asking; /* Only walked, so its first may go on pointing back at the old head. */
        LIST_INIT(&cluster->asking);
        /* A node that is lost reaches nothing more. */
        unlock_and_end_waits(cluster, cluster->is_lost ? INT64_MAX : cluster_now_us(cluster));
        if (!LIST_EMPTY(&asking) || cluster_now_us(cluster) - watch.asked_us >= ASK_EVERY_US)
            ask(&watch, &asking);
        note_touch(&watch);
    }
    nats_ReleaseThreadMemory();
    return NULL;
}
