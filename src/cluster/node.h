/* A node from the inside. For this folder only. */
#pragma once

#include "cluster/jetstream.h"
#include "cluster/tail.h"
#include "log/directory.h"

/* A message of the log. Its id is random, and 0 if it is not known. */
typedef struct {
    uint64_t sequence, id;
} Place;

typedef struct {
    /* The leader's appends hold `lock`. While it does not lead, all is the follower's thread's. */
    pthread_mutex_t lock;
    Place head;  /* The last message read or written. */
    Place whole; /* The last that ended a batch. */
    Tail tail;
    int64_t read_us; /* When the tail was opened, or last gave a message. */
    /* Read and not yet applied: `whole_bytes` of whole ones, and then the start of another. */
    Buffer batches;
    size_t whole_bytes;
    bool within_batch;
} Journal;

/* A checkpoint in the object store. */
typedef struct {
    uint64_t sequence; /* Of its description; 0 if there is no checkpoint. */
    uint64_t cluster;
    uint64_t line; /* It holds the effect of the log up to here. */
    uint64_t first_chunk, chunks, bytes;
    char nuid[32], digest[64];
} Archived;

typedef LIST_HEAD(Waits, ClusterWait) Waits;

typedef struct {
    pthread_t id;
    bool runs;
} Thread;

/* What goes wrong again and again until an operator mends it. */
typedef enum { PROBLEM_UNSAFE_LOG, PROBLEM_APPEND, PROBLEM_LEASE, PROBLEM_PERMISSION, PROBLEM_COUNT } Problem;

struct Cluster {
    RemoteLog log;
    Memory *memory;
    ClusterOptions options;
    uint64_t id, node;
    Directory directory;
    Broker broker;
    Journal journal;
    struct Upload *upload; /* Of the one checkpoint. */
    struct Post *post;
    kvStore *leases;
    Thread follower, watcher, leaser;

    atomic_bool leading;
    atomic_bool founding; /* There is no checkpoint yet, and the lease picks who writes it. */
    atomic_bool started, is_lost, has_resigned;
    atomic_uint_fast64_t leader, takeovers, calls;
    atomic_uint_fast64_t line;      /* The sequence of `whole`, once that is applied. */
    atomic_uint_fast64_t reached;   /* And that of `head`. It only rises, under `lock`. */
    atomic_uint_fast64_t last_seen; /* The stream's last, when we last asked. */
    atomic_int_fast64_t touched_us; /* When it last had all that its NATS server knew of. */
    /* When it last saw the lease move. A server that is cut off from its peers goes on answering for a while.
     */
    atomic_int_fast64_t quorum_us;

    pthread_mutex_t lock;
    pthread_cond_t changed; /* `leading`, `asking`, or one of the next two. */
    atomic_bool stopping, leaving;
    Waits waits;                   /* For a position. */
    Waits asking;                  /* For the stream's last position, which is still to be asked for. */
    Error problems[PROBLEM_COUNT]; /* Empty where there is none. */
};

static inline int64_t cluster_now_us(const Cluster *cluster) {
    return cluster->memory->env->monotonic_us(cluster->memory->env);
}

/* cluster.c */

/* Never 0. */
uint64_t cluster_random(const Cluster *cluster);
void cluster_inform(const Cluster *cluster, const char *format, ...) PRINTF_LIKE(2, 3);
void cluster_warn(const Cluster *cluster, const char *format, ...) PRINTF_LIKE(2, 3);
/* Remembers the message, and logs it unless it is the same as last time. An empty one ends the problem. */
void cluster_set_problem(Cluster *cluster, Problem problem, const char *message);
bool cluster_get_problem(Cluster *cluster, Problem problem, Error *out);
void cluster_lose(Cluster *cluster, const char *reason);
/* The same when NATS has lost commits. Unless the options accept that, it first saves what this node has. */
void cluster_lose_commits(Cluster *cluster, const char *reason);
void cluster_wake(Cluster *cluster);
void condition_init(pthread_cond_t *condition);
void condition_wait(pthread_cond_t *condition, pthread_mutex_t *lock, int64_t most_ms);
void pause_ms(int64_t duration_ms);

/* marker.c: which cluster a data directory belongs to. */

/* That the directory may serve this cluster, or with id 0 seed a new one; if it may, it is marked. */
MUST_USE Status marker_claim(Cluster *cluster, uint64_t id, Error *err);
/* Where a node saves its data when NATS has lost commits. */
void marker_rescue_path(const Cluster *cluster, char path[PATH_BYTES]);
/* ENTAIL_CONFLICT while such data is there. */
MUST_USE Status marker_check_no_rescue(const Cluster *cluster, Error *err);
/* Before it seeds the cluster of this id. */
MUST_USE Status marker_begin_seeding(Cluster *cluster, uint64_t id, Error *err);

/* journal.c: the stream of commits. */

typedef Status ApplyFn(void *context, Bytes records, Error *err);

/* Applies what has come, after waiting a little for it. ENTAIL_OVERLOADED may pass; ENTAIL_NOT_FOUND says
 * that the stream was trimmed past our place, and ENTAIL_CONFLICT that it has lost messages that we applied.
 */
MUST_USE Status journal_read(Cluster *cluster, ApplyFn *apply, void *context, bool *found_some, Error *err);
/* Makes the next read go on from the last whole batch. */
void journal_rewind(Cluster *cluster);
/* Its lock is held. ENTAIL_CONFLICT if another's message has come first, and otherwise as RemoteLog.append.
 */
MUST_USE Status journal_write(Cluster *cluster, Bytes records, Error *err);

/* archive.c: checkpoints. */

MUST_USE Status archive_find(Cluster *cluster, Archived *out, Error *err);
/* `apply` gets some whole records at a time. */
MUST_USE Status archive_read(Cluster *cluster, const Archived *archived, ApplyFn *apply, void *context,
                             Error *err);
MUST_USE Status archive_describe(Cluster *cluster, const Archived *former, const Archived *next, Error *err);
BrokerName archive_chunk_subject(const Cluster *cluster, const char *nuid);
void archive_print_digest(const unsigned char *sha256, Archived *archived);

/* upload.c: fills in the checkpoint's part of the log's interface. */

void upload_init(RemoteLog *log);

/* trim.c */

MUST_USE Status trim_before(Cluster *cluster, const BrokerName *stream, uint64_t sequence, Error *err);
/* If it can. */
void trim_subject(Cluster *cluster, const BrokerName *stream, const char *subject);

/* role.c */

/* Fills in the rest of the log's interface. */
void role_init(RemoteLog *log);
void *role_keep(void *context);
void role_step_down(Cluster *cluster, const char *reason);

/* lease.c */

/* Whether this node's NATS server can reach a majority of its peers, which only a write shows. */
bool lease_probe_quorum(Cluster *cluster);
void *lease_keep(void *context);

static inline bool lease_is_ours(const Cluster *cluster) { return cluster->leader == cluster->node; }

/* watch.c */

void *watch_keep(void *context);
/* Whether it keeps up with the log, as far as its NATS server can tell. */
bool watch_is_current(const Cluster *cluster);
int64_t watch_silence_us(const Cluster *cluster);
/* After all up to the journal's head has been applied. */
void watch_advance(Cluster *cluster);
void watch_await(Cluster *cluster, ClusterWait *wait, uint64_t position, int64_t most_ms);

/* post.c */

MUST_USE Status post_open(Cluster *cluster, Error *err);
void post_close(Cluster *cluster);
/* It does not wait, and may be a moment old. */
bool post_is_connected(const Cluster *cluster);
