/* What connections and their requests share: the engine, the I/O loop, and the state that spans connections.
 * The sub-folders build on it, and it knows nothing of them: replica/ makes it a node of a cluster, http/
 * accepts its connections, and lifecycle/ starts and stops all three.
 *
 * Threads     The fields above `loop` do not change once the server has started, and any thread may read
 *             them. The others belong to the loop's thread, except where their own headers say otherwise. */
#pragma once

#include "base/pool.h"
#include "cluster/cluster.h"
#include "config/config.h"
#include "db/replica.h"
#include "pack/command.h"
#include "server/address.h"
#include "server/deadlines.h"
#include "server/gauge.h"
#include "server/identity.h"
#include "server/inbox.h"
#include "server/metrics.h"
#include "server/notify.h"
#include "server/subscriptions.h"

enum { EPOCH_DIGITS = 16 };

/* The time limits of a connection. */
typedef enum {
    LIMIT_LOGIN,
    LIMIT_IDLE,
    LIMIT_LIFETIME,
    LIMIT_SEND,
    LIMIT_PING,
    LIMIT_BODY,
    LIMIT_COUNT
} Limit;

typedef struct {
    List all;               /* Includes those whose socket has closed while a request still runs. */
    size_t open_sockets;    /* WebSockets and event streams. */
    int64_t next_expiry_ms; /* No connection's token expires before this. */
    uint64_t last_number;   /* Of the newest connection. */
    TimeoutQueue limits[LIMIT_COUNT];
} ConnectionTable;

struct Server {
    const Config *config;
    Gauge gauge;
    Env *env; /* The gauge. */
    Memory memory;
    Memory frames;   /* The part of `memory` that holds large frames and their programs. */
    Memory arrivals; /* The part of that for frames that are not whole yet, so that others can be parsed. */
    Memory subscribers; /* An estimate of what subscriptions take besides rows. Other accounts hold the
                           blocks. */
    Db *db;
    Access *access;
    Packs *packs;
    struct Sources *sources;           /* source/sources.h */
    Cluster *cluster;                  /* NULL if the server runs alone. */
    const struct Forwarder *forwarder; /* Set together with `cluster`. See server/job.h. */
    Pool *pool; /* Runs work that would block the loop, such as parsing large frames. */
    char epoch[EPOCH_DIGITS + 1];
    uint64_t session_salt[2];
    int64_t started_us;
    bool is_private; /* It has no port, and serves only its own process. */

    uv_loop_t loop;
    Reactor *reactor;
    Inbox inbox;
    ConnectionTable connections;
    Deadlines deadlines;
    SubscriptionQueues subscriptions;
    Notifier notifier;
    Addresses addresses;
    Identities identities;
    Metrics metrics;
    int64_t stopping_since_us; /* 0 until the shutdown begins. */
};

static inline int64_t server_now_us(const Server *server) { return server->env->monotonic_us(server->env); }

static inline uint64_t server_uptime_secs(const Server *server) {
    return (uint64_t)(server_now_us(server) - server->started_us) / 1000000;
}

/* False for a node that is out of touch with its cluster, since its data may be stale. */
static inline bool server_may_serve(const Server *server) {
    return server->cluster == NULL || cluster_is_in_touch(server->cluster);
}

/* With the position that every graph has reached. */
static inline ClusterState server_cluster_state(const Server *server) {
    ClusterState state = cluster_state(server->cluster);
    uint64_t applied = db_applied_position(server->db, state.position);
    state.lag += state.position - applied;
    state.position = applied;
    return state;
}

/* Compares with a configured limit, where 0 means that there is no limit. */
static inline bool exceeds(uint64_t amount, uint64_t limit) { return limit != 0 && amount > limit; }

/* Of two such limits. */
static inline uint64_t stricter(uint64_t limit, uint64_t other) {
    return limit == 0 || exceeds(limit, other) ? other : limit;
}
