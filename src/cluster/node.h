/* The state of a node, and what the files of this folder call in each other. */
#pragma once

#include "cluster/consumer.h"
#include "cluster/jetstream.h"
#include "log/directory.h"

/* A message of the log. Its id is random, and 0 if it is not known. */
typedef struct {
    uint64_t sequence, id;
} LogPosition;

typedef struct {
    /* Appends hold `lock`. While the node does not lead, only the role thread uses these fields. */
    pthread_mutex_t lock;
    LogPosition head;      /* The last message read or written. */
    LogPosition batch_end; /* The last that ended a batch. */
    Consumer consumer;
    int64_t read_us;   /* When the consumer was opened, or last gave a message. */
    bool starts_later; /* The stream starts past the next message, and the consumer has given none since. */
    /* Read but not yet applied: `complete_bytes` of complete batches, then the start of another. */
    Buffer batches;
    size_t complete_bytes;
    bool within_batch;
} CommitLog;

/* A checkpoint in the object store. */
typedef struct {
    uint64_t sequence; /* Of its description; 0 if there is no checkpoint. */
    uint64_t cluster;
    uint64_t position; /* It includes every message of the log up to this one. */
    uint64_t first_chunk, chunks, bytes;
    char nuid[32], digest[64];
} StoredCheckpoint;

/* Faults that repeat until an operator fixes them. */
typedef enum {
    PROBLEM_UNSAFE_LOG,
    PROBLEM_APPEND,
    PROBLEM_LEASE,
    PROBLEM_PERMISSION,
    PROBLEM_HIGH_WATER,
    PROBLEM_COUNT
} Problem;

/* How far this node has got in the log, and who is waiting for it to get further (monitor.c). */
typedef struct {
    ClusterThread thread;
    atomic_uint_fast64_t
        applied; /* The last message that was applied. It only rises, under the node's lock. */
    atomic_uint_fast64_t applied_batch; /* The last of those that ended a batch. */
    uint64_t applied_batch_id;          /* Under the node's lock. */
    atomic_uint_fast64_t last_seen;     /* The stream's last message, as of the latest poll. */
    atomic_int_fast64_t current_us;     /* When the node last had all that its NATS server had. */
    /* The node's lock protects both lists. */
    List waits;       /* For a known position. */
    List catching_up; /* For the end of the stream, which the monitor has yet to look up. */
} Progress;

/* What this node knows of the lease (lease.c). */
typedef struct {
    ClusterThread thread;
    kvStore *store;
    atomic_uint_fast64_t leader;   /* The lease's holder, or 0. */
    atomic_int_fast64_t quorum_us; /* When the lease last changed, which shows that NATS had a quorum. */
} Election;

/* Whether this node follows or leads (role.c). */
typedef struct {
    ClusterThread thread;
    atomic_bool leading, has_resigned;
    atomic_uint_fast64_t takeovers;
} NodeRole;

struct Cluster {
    RemoteLog log;
    Memory *memory;
    ClusterOptions options;
    uint64_t id, node;
    Directory directory;
    Broker broker;

    CommitLog commits;
    Progress progress;
    Election election;
    NodeRole role;
    ClusterThread high_water;
    struct Upload *upload; /* The checkpoint that is being written, or NULL. */
    struct Rpc *rpc;
    atomic_uint_fast64_t calls; /* How many RPCs it has made. */

    atomic_bool seeding; /* There is no checkpoint yet, and the lease picks who writes it. */
    atomic_bool started, must_rejoin, has_rescued, stopping;

    pthread_mutex_t lock;
    pthread_cond_t changed;        /* Signals `role.leading`, `stopping` or `progress.catching_up`. */
    Error problems[PROBLEM_COUNT]; /* Empty where there is none. */
};

static inline Cluster *cluster_of(RemoteLog *log) { return CONTAINER_OF(log, Cluster, log); }

static inline int64_t cluster_now_us(const Cluster *cluster) {
    return cluster->memory->env->monotonic_us(cluster->memory->env);
}

/* cluster.c */

typedef enum { CLUSTER_INFO, CLUSTER_WARNING } ReportLevel;
typedef enum { REJOIN_CANNOT_FOLLOW, REJOIN_COMMITS_LOST } RejoinCause;

/* Never 0. */
uint64_t cluster_random(const Cluster *cluster);
void cluster_report(const Cluster *cluster, ReportLevel level, const char *format, ...) PRINTF_LIKE(3, 4);
/* Remembers the message, and logs it unless it is the same as last time. An empty one ends the problem. */
void cluster_set_problem(Cluster *cluster, Problem problem, const char *message);
bool cluster_get_problem(Cluster *cluster, Problem problem, Error *out);
/* If NATS has lost commits and the options do not accept that, the node first saves what it has. */
void cluster_rejoin(Cluster *cluster, RejoinCause cause, const char *reason);
void cluster_wake(Cluster *cluster);

/* marker.c: which cluster a data directory belongs to. */

/* Checks that the directory may serve this cluster, or with id 0 seed a new one, and records the id. */
MUST_USE Status marker_claim(Cluster *cluster, uint64_t id, Error *err);
/* Where a node saves its data when NATS has lost commits. */
void marker_rescue_path(const Cluster *cluster, char path[PATH_BYTES]);
/* ENTAIL_CONFLICT while such data is there. */
MUST_USE Status marker_check_no_rescue(const Cluster *cluster, Error *err);
/* Records that the directory is about to seed the cluster with this id. */
MUST_USE Status marker_begin_seeding(Cluster *cluster, uint64_t id, Error *err);

/* high_water.c: how far this node had got when it last ran. */

void high_water_loop(void *context);
/* ENTAIL_OVERLOADED, with the remedy, if the log lacks a commit that this node has recorded. */
MUST_USE Status high_water_check(Cluster *cluster, const StreamInfo *stream, Error *err);
/* Not while the loop runs. */
void high_water_forget(Cluster *cluster);

/* commit_log.c */

typedef Status ApplyFn(void *context, Bytes records, Error *err);

/* Waits briefly for messages, and applies the batches that they complete. After ENTAIL_OVERLOADED, try again.
 * ENTAIL_NOT_FOUND: the stream was trimmed past this node. ENTAIL_CONFLICT: it has lost applied messages. */
MUST_USE Status commit_log_read(Cluster *cluster, ApplyFn *apply, void *context, bool *found_some,
                                Error *err);
/* ENTAIL_OK if the message with that sequence number has that id, and ENTAIL_CONFLICT if it has another. */
MUST_USE Status commit_log_check_message(Cluster *cluster, uint64_t sequence, uint64_t id, Error *err);
/* Makes the next read start after the last complete batch. */
void commit_log_rewind(Cluster *cluster);
/* The caller holds its lock. ENTAIL_CONFLICT if another node wrote first; otherwise as RemoteLog.append. */
MUST_USE Status commit_log_write(Cluster *cluster, Bytes records, Error *err);
/* Gives back the room of a batch that NATS refused part of. Only for the leader, which holds the lock: the
 * open batch of another node may yet be completed. */
void commit_log_discard(Cluster *cluster);

/* checkpoint_store.c and checkpoint_upload.c */

MUST_USE Status checkpoint_store_find(Cluster *cluster, StoredCheckpoint *out, Error *err);
/* `apply` gets some whole records at a time. */
MUST_USE Status checkpoint_store_read(Cluster *cluster, const StoredCheckpoint *stored, ApplyFn *apply,
                                      void *context, Error *err);
MUST_USE Status checkpoint_store_describe(Cluster *cluster, const StoredCheckpoint *former,
                                          const StoredCheckpoint *next, Error *err);
ShortText checkpoint_chunk_subject(const Cluster *cluster, const char *nuid);
void checkpoint_print_digest(const unsigned char *sha256, StoredCheckpoint *stored);
/* Fills in the log's functions for checkpoints. */
void checkpoint_upload_init(RemoteLog *log);

/* trim.c */

/* Removes the messages before a sequence number: all of them, or if possible only those of one subject. */
Status trim_stream(Cluster *cluster, const ShortText *stream, const char *subject, uint64_t before,
                   Error *err);

/* role.c */

/* Fills in the log's other functions. */
void role_init(RemoteLog *log);
void role_loop(void *context);
void role_step_down(Cluster *cluster, const char *reason);

/* lease.c */

/* Whether this node's NATS server can reach a majority of its peers, which only a write shows. */
bool lease_probe_quorum(Cluster *cluster);
void lease_loop(void *context);

static inline bool lease_is_ours(const Cluster *cluster) { return cluster->election.leader == cluster->node; }

/* monitor.c */

void monitor_loop(void *context);
/* Whether it keeps up with the log, as far as its NATS server can tell. */
bool monitor_is_current(const Cluster *cluster);
int64_t monitor_silence_us(const Cluster *cluster);
/* Call it once everything up to the log's head has been applied. */
void monitor_advance(Cluster *cluster);
void monitor_await(Cluster *cluster, ClusterWait *wait, uint64_t position, int64_t most_ms);

/* rpc.c */

MUST_USE Status rpc_open(Cluster *cluster, Error *err);
void rpc_close(Cluster *cluster);
/* It does not block, so its answer may be a moment old. */
bool rpc_is_connected(const Cluster *cluster);
