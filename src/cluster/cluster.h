/* One node of a cluster whose commit log is a NATS JetStream stream. docs/cluster.md explains the design.
 *
 *   cluster_join -> db_open with cluster_log -> cluster_start ... cluster_stop -> db_close -> cluster_leave
 * Invariants  The lease only picks who tries to lead. Safety comes from fencing: NATS stores a message
 *             only if it names the one before it, so a node can append only after it has read them all.
 * Threads     Any, but the four steps above run one at a time. No other function blocks. */
#pragma once

#include "base/buffer.h"
#include "base/pool.h"
#include "log/remote.h"

enum { CLUSTER_URLS_MAX = 32, CLUSTER_NAME_BYTES_MAX = 48 };

typedef struct Cluster Cluster;

/* An RPC from another node, from its arrival until cluster_reply. */
typedef struct IncomingCall IncomingCall;

/* Called on the cluster's threads. The first three may come from cluster_join on, the rest only between
 * cluster_start and cluster_stop. Bytes last for the call. */
typedef struct {
    void (*inform)(void *context, const char *message);
    void (*warn)(void *context, const char *message);
    /* The cluster is new: write its first checkpoint, from the data directory. */
    Status (*seed)(void *context, RemoteLog *log, Error *err);

    /* Takes the leader's records, and may apply them later. With none, it only reports a failure to. */
    Status (*follow)(void *context, Bytes records, Error *err);
    /* Waits until all that `follow` has taken is applied. */
    Status (*await_followed)(void *context, Error *err);
    /* Just before the log says that this node leads, and just after. */
    void (*will_lead)(void *context);
    void (*leads)(void *context);
    /* NATS has lost commits that this node has: write the database to this new directory. */
    Status (*rescue)(void *context, const char *path, Error *err);
    /* This node cannot keep following, and must leave and join again. Called once. */
    void (*rejoin)(void *context, const char *reason);
    /* On the leader, for an RPC and for a hint. Neither may block. */
    void (*called)(void *context, IncomingCall *incoming, Bytes body);
    void (*hinted)(void *context, Bytes body);
    void *context;
} ClusterListener;

/* The texts are borrowed, and NULL where not set. */
typedef struct {
    const char *urls; /* Joined by commas. */
    const char *name;
    const char *credentials_file, *ca_file, *cert_file, *key_file;
    const char *data_dir;
    bool allow_unsynced, allow_memory_storage, allow_anonymous, allow_plaintext;
    int64_t replicas, lease_ms, max_silence_ms;
    ClusterListener listener;
} ClusterOptions;

/* Connects, makes the streams if they are missing, and seeds a new cluster. ENTAIL_OVERLOADED, from this or
 * from the log's replay, means that another try may succeed. */
MUST_USE Status cluster_join(Memory *memory, const ClusterOptions *options, Cluster **out, Error *err);
RemoteLog *cluster_log(Cluster *cluster);
MUST_USE Status cluster_start(Cluster *cluster, Error *err);
/* For a node that is stopping and has no write under way: gives up the lead early. */
void cluster_resign(Cluster *cluster);
/* Stops following and serving RPCs; a leader may still append. No RPC or wait may be open. Accepts NULL. */
void cluster_stop(Cluster *cluster);
/* Releases the lease, and frees the node. Accepts NULL. */
void cluster_leave(Cluster *cluster);

typedef struct {
    uint64_t cluster, node; /* Random. A node's is new at each join. */
    uint64_t leader;        /* The lease's holder, or 0. */
    bool leads, connected, in_touch;
    uint64_t position;  /* The last message that `follow` has taken, or that this node wrote. */
    uint64_t lag;       /* How many more the stream was last seen to have. */
    int64_t silence_ms; /* Since it was last known to be up to date. */
    uint64_t takeovers, calls;
} ClusterState;

ClusterState cluster_state(Cluster *cluster);
bool cluster_leads(const Cluster *cluster);
/* Whether the node was known to be up to date within max_silence_ms. If not, it must not serve. */
bool cluster_is_in_touch(const Cluster *cluster);
/* For how long there may have been commits that this node lacks. It is under a second while all is well. */
int64_t cluster_doubt_us(const Cluster *cluster);
/* Whether its threads have hung in the NATS library for so long that only a restart is likely to help. */
bool cluster_is_stuck(const Cluster *cluster);

typedef struct ClusterWait {
    /* Called once, on any thread, perhaps at once. It must be quick, and may free the wait. */
    void (*done)(struct ClusterWait *wait, bool reached);

    uint64_t position;
    int64_t until_us;
    ListLink link;
} ClusterWait;

/* Waits, for a short while at most, until this node is known to have all that was committed before now. */
void cluster_catch_up(Cluster *cluster, ClusterWait *wait);

/* An RPC to the leader. The caller zeroes it, fills in the first part, and keeps it until `done`. */
typedef struct ClusterCall {
    Bytes body;
    int64_t deadline_us; /* For finding a leader; 0 is none. */
    /* Called once, on another thread, and must be quick. After a reply, it is called only when this node has
     * taken all that the leader had committed by then. */
    void (*done)(struct ClusterCall *call);

    /* ENTAIL_OK; ENTAIL_OUTCOME_UNKNOWN if the leader fell silent; any other if no leader got it. */
    Status status;
    Buffer reply;   /* The caller frees it. With ENTAIL_OVERLOADED, it may say why nobody leads. */
    bool is_behind; /* The leader replied, but this node did not catch up in time. */

    Cluster *cluster;
    enum { CALL_WAITING, CALL_SENDING, CALL_SENT, CALL_DONE } state;
    bool withdrawn;
    uint64_t id, leader;
    int64_t since_us, heard_us;
    Task task;
    ClusterWait wait;
    ListLink link;
} ClusterCall;

void cluster_call(Cluster *cluster, ClusterCall *call);
/* True if no leader has got the call or will get it: it ends with ENTAIL_CANCELLED. Safe after `done`. */
bool cluster_withdraw(ClusterCall *call);
/* Sends the leader a short message that needs no reply and may be lost. */
void cluster_send_hint(Cluster *cluster, Bytes body);

/* Takes over the buffer. If that ran out of memory, nothing is sent and the caller times out. */
void cluster_reply(IncomingCall *incoming, Buffer *reply);
/* Refuses further RPCs, which then wait for the next leader. True once all have had their reply. */
bool cluster_drain_calls(Cluster *cluster);
