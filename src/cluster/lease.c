/* Leader election. The key "leader" holds a node's id, or nothing. The holder keeps renewing it, and another
 * node takes it after seeing it unchanged for a whole lease. Each node measures that on its own clock, so no
 * two clocks are compared. While NATS is unreachable, no lease runs out. */
#include <inttypes.h>

#include "cluster/node.h"

#define LEASE_KEY "leader"
#define PROBE_KEY "probe"

enum { READS_PER_LEASE = 8, RENEWALS_PER_LEASE = 4, ID_DIGITS = 16 };

typedef struct {
    Cluster *cluster;
    uint64_t revision;
    int64_t since_us;  /* When we first saw that revision; 0 if a read has failed since. */
    int64_t behind_us; /* Since when every read has given an earlier revision, or 0. */
} Lease;

/* Whether a write to the bucket shows that this node is not being left behind. A store that is full does so
 * too, since nobody can commit to it. */
static bool shows_quorum(Cluster *cluster, natsStatus status) {
    Error err = {{0}};
    bool is_full = status != NATS_OK &&
                   broker_failure(&cluster->broker, status, 0,
                                  short_text("writing to the bucket %s", cluster->broker.bucket.text).text,
                                  &err) == ENTAIL_NO_SPACE;
    if (is_full || status == NATS_OK) cluster_set_problem(cluster, PROBLEM_LEASE, err.message);
    return is_full || status == NATS_OK;
}

bool lease_probe_quorum(Cluster *cluster) {
    return shows_quorum(cluster, kvStore_Put(NULL, cluster->election.store, PROBE_KEY, NULL, 0));
}

static void note_holder(Lease *lease, uint64_t holder, uint64_t revision) {
    Cluster *cluster = lease->cluster;
    if (revision != lease->revision || lease->since_us == 0) lease->since_us = cluster_now_us(cluster);
    if (revision > lease->revision && lease->revision != 0)
        cluster->election.quorum_us = cluster_now_us(cluster);
    lease->revision = revision;
    lease->behind_us = 0;
    cluster->election.leader = holder;
    if (holder != cluster->node) role_step_down(cluster, "another node has the lease");
}

/* It succeeds only if the key is as we last saw it. */
static bool write_holder(Lease *lease, uint64_t holder) {
    kvStore *store = lease->cluster->election.store;
    ShortText value = short_text("%016" PRIx64, holder);
    int length = holder != 0 ? ID_DIGITS : 0;
    uint64_t revision = 0;
    natsStatus status = lease->revision == 0 ? kvStore_Create(&revision, store, LEASE_KEY, value.text, length)
                                             : kvStore_Update(&revision, store, LEASE_KEY, value.text, length,
                                                              lease->revision);
    if (shows_quorum(lease->cluster, status))
        lease->cluster->election.quorum_us = cluster_now_us(lease->cluster);
    if (status == NATS_OK && holder != 0) note_holder(lease, holder, revision);
    return status == NATS_OK;
}

/* A replica that lags may answer with an old revision. But if every answer is old for a whole lease, NATS has
 * lost the later revisions. */
static bool is_trusted(Lease *lease, uint64_t revision) {
    if (revision >= lease->revision) return true;
    int64_t now_us = cluster_now_us(lease->cluster);
    if (lease->behind_us == 0) lease->behind_us = now_us;
    return now_us - lease->behind_us >= lease->cluster->options.lease_ms * 1000;
}

static bool read_holder(Lease *lease) {
    kvEntry *entry = NULL;
    natsStatus status = kvStore_Get(&entry, lease->cluster->election.store, LEASE_KEY);
    if (status == NATS_NOT_FOUND) {
        note_holder(lease, 0, 0);
        return true;
    }
    bool is_current = status == NATS_OK && is_trusted(lease, kvEntry_Revision(entry));
    if (is_current) {
        const char *value = kvEntry_ValueLen(entry) == ID_DIGITS ? kvEntry_ValueString(entry) : "";
        note_holder(lease, strtoull(value, NULL, 16), kvEntry_Revision(entry));
    }
    if (status != NATS_OK) lease->since_us = 0;
    kvEntry_Destroy(entry);
    return is_current;
}

/* A node that cannot follow could not take over either, and must leave the lease to others. */
static bool may_hold_lease(const Cluster *cluster) {
    if (!cluster->started) return cluster->seeding || lease_is_ours(cluster);
    return !cluster->must_rejoin && !cluster->role.has_resigned && monitor_is_current(cluster);
}

/* Each renewal also shows the nodes that NATS has a quorum, which they must learn within max_silence_ms. */
static int64_t period_us(const Cluster *cluster) {
    const ClusterOptions *options = &cluster->options;
    return (options->lease_ms < options->max_silence_ms ? options->lease_ms : options->max_silence_ms) * 1000;
}

static void lease_step(Lease *lease) {
    Cluster *cluster = lease->cluster;
    int64_t lease_us = cluster->options.lease_ms * 1000;
    if (!broker_is_connected(&cluster->broker)) {
        lease->since_us = 0;
        return;
    }
    if (lease_is_ours(cluster) && cluster->role.has_resigned && write_holder(lease, 0))
        cluster->election.leader = 0;
    if (lease_is_ours(cluster) && may_hold_lease(cluster) &&
        (cluster_now_us(cluster) - lease->since_us < period_us(cluster) / RENEWALS_PER_LEASE ||
         write_holder(lease, cluster->node)))
        return;
    if (!read_holder(lease) || !may_hold_lease(cluster)) return;
    if (cluster->election.leader == 0 || cluster_now_us(cluster) - lease->since_us >= lease_us)
        (void)write_holder(lease, cluster->node);
}

void lease_loop(void *context) {
    Cluster *cluster = context;
    Lease lease = {.cluster = cluster};
    do {
        lease_step(&lease);
    } while (cluster_thread_sleep(&cluster->election.thread, period_us(cluster) / 1000 / READS_PER_LEASE));
    if (lease_is_ours(cluster) && broker_is_connected(&cluster->broker)) (void)write_holder(&lease, 0);
}
