/* The key "leader" holds a node's id, or nothing. Its holder writes it again and again, and another node
 * takes it once it has seen it stand still for a whole lease. Each goes by its own clock, so no two clocks
 * are compared, and while NATS is away nobody's lease runs out. */
#include <inttypes.h>
#include <stdio.h>

#include "cluster/node.h"

#define LEASE_KEY "leader"
#define PROBE_KEY "probe"

enum { LOOKS_PER_LEASE = 8, RENEWALS_PER_LEASE = 4, ID_DIGITS = 16 };

typedef struct {
    Cluster *cluster;
    uint64_t revision;
    int64_t since_us;  /* When we first saw that revision; 0 if we have failed to look since. */
    int64_t behind_us; /* Since when each look has shown an earlier one, or 0. */
} Lease;

/* Whether a write to the bucket shows that this node is not being left behind. A store that is full does so
 * too, since nobody can commit to it. */
static bool shows_quorum(Cluster *cluster, natsStatus status) {
    Error err = {{0}};
    bool is_full = status != NATS_OK &&
                   broker_failure(&cluster->broker, status, 0,
                                  broker_name("writing to the bucket %s", cluster->broker.bucket.text).text,
                                  &err) == ENTAIL_NO_SPACE;
    if (is_full || status == NATS_OK) cluster_set_problem(cluster, PROBLEM_LEASE, err.message);
    return is_full || status == NATS_OK;
}

bool lease_probe_quorum(Cluster *cluster) {
    return shows_quorum(cluster, kvStore_Put(NULL, cluster->leases, PROBE_KEY, NULL, 0));
}

static void note_holder(Lease *lease, uint64_t holder, uint64_t revision) {
    Cluster *cluster = lease->cluster;
    if (revision != lease->revision || lease->since_us == 0) lease->since_us = cluster_now_us(cluster);
    if (revision > lease->revision && lease->revision != 0) cluster->quorum_us = cluster_now_us(cluster);
    lease->revision = revision;
    lease->behind_us = 0;
    cluster->leader = holder;
    if (holder != cluster->node) role_step_down(cluster, "another has the lease");
}

/* It succeeds only if the key is as we last saw it. */
static bool write_holder(Lease *lease, uint64_t holder) {
    kvStore *store = lease->cluster->leases;
    BrokerName value = broker_name("%016" PRIx64, holder);
    int length = holder != 0 ? ID_DIGITS : 0;
    uint64_t revision = 0;
    natsStatus status = lease->revision == 0 ? kvStore_Create(&revision, store, LEASE_KEY, value.text, length)
                                             : kvStore_Update(&revision, store, LEASE_KEY, value.text, length,
                                                              lease->revision);
    if (shows_quorum(lease->cluster, status)) lease->cluster->quorum_us = cluster_now_us(lease->cluster);
    if (status == NATS_OK && holder != 0) note_holder(lease, holder, revision);
    return status == NATS_OK;
}

/* A replica that lags may answer. But if all answers are behind for a whole lease, NATS has lost the later
 * ones. */
static bool is_believed(Lease *lease, uint64_t revision) {
    if (revision >= lease->revision) return true;
    int64_t now_us = cluster_now_us(lease->cluster);
    if (lease->behind_us == 0) lease->behind_us = now_us;
    return now_us - lease->behind_us >= lease->cluster->options.lease_ms * 1000;
}

static bool look(Lease *lease) {
    kvEntry *entry = NULL;
    natsStatus status = kvStore_Get(&entry, lease->cluster->leases, LEASE_KEY);
    if (status == NATS_NOT_FOUND) {
        note_holder(lease, 0, 0);
        return true;
    }
    bool is_current = status == NATS_OK && is_believed(lease, kvEntry_Revision(entry));
    if (is_current) {
        const char *value = kvEntry_ValueLen(entry) == ID_DIGITS ? kvEntry_ValueString(entry) : "";
        note_holder(lease, strtoull(value, NULL, 16), kvEntry_Revision(entry));
    }
    if (status != NATS_OK) lease->since_us = 0;
    kvEntry_Destroy(entry);
    return is_current;
}

/* A node that cannot follow could not take over either, and must leave the lease to others. */
static bool is_fit(const Cluster *cluster) {
    if (!cluster->started) return cluster->founding || lease_is_ours(cluster);
    return !cluster->is_lost && !cluster->has_resigned && watch_is_current(cluster);
}

/* Each renewal also shows the nodes that NATS has a quorum, which they must learn within max_silence_ms. */
static int64_t period_us(const Cluster *cluster) {
    const ClusterOptions *options = &cluster->options;
    return (options->lease_ms < options->max_silence_ms ? options->lease_ms : options->max_silence_ms) * 1000;
}

static void tend(Lease *lease) {
    Cluster *cluster = lease->cluster;
    int64_t lease_us = cluster->options.lease_ms * 1000;
    if (!broker_is_connected(&cluster->broker)) {
        lease->since_us = 0;
        return;
    }
    if (lease_is_ours(cluster) && cluster->has_resigned && write_holder(lease, 0)) cluster->leader = 0;
    if (lease_is_ours(cluster) && is_fit(cluster) &&
        (cluster_now_us(cluster) - lease->since_us < period_us(cluster) / RENEWALS_PER_LEASE ||
         write_holder(lease, cluster->node)))
        return;
    if (!look(lease) || !is_fit(cluster)) return;
    if (cluster->leader == 0 || cluster_now_us(cluster) - lease->since_us >= lease_us)
        (void)write_holder(lease, cluster->node);
}

void *lease_keep(void *context) {
    Cluster *cluster = context;
    Lease lease = {.cluster = cluster};
    (void)pthread_setname_np(pthread_self(), "entail-lease");
    while (!cluster->leaving) {
        tend(&lease);
        int64_t until_us = cluster_now_us(cluster) + period_us(cluster) / LOOKS_PER_LEASE;
        pthread_mutex_lock(&cluster->lock);
        for (int64_t left_us; !cluster->leaving && (left_us = until_us - cluster_now_us(cluster)) > 0;)
            condition_wait(&cluster->changed, &cluster->lock, left_us / 1000 + 1);
        pthread_mutex_unlock(&cluster->lock);
    }
    if (lease_is_ours(cluster) && broker_is_connected(&cluster->broker)) (void)write_holder(&lease, 0);
    nats_ReleaseThreadMemory();
    return NULL;
}
