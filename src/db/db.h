/* A database: the graphs of one data directory, and the threads that serve them. Work on it goes through
 * sessions and requests (request/request.h).
 *
 * Threads     Any. */
#pragma once

#include "record/change.h"
#include "value/print.h"

/* Holds users, keys and grants. It always exists, is never listed or notified, and only
 * session_open_internal reaches it. */
#define INTERNAL_GRAPH "_internal"

struct Catalog;
typedef struct Db Db;

typedef struct RemoteLog RemoteLog; /* log/remote.h */

/* Called on the database's threads, several at once. Each may be NULL, and must be quick. */
typedef struct {
    /* After the change is visible and, unless its program ends in a long query, after its request is done.
     * Those of one graph come in revision order. Sessions on a dropped graph can only leave it or close. */
    void (*changed)(void *context, const Change *change);
    /* One group of commits: how many, how long it took in all, and how long the log did. */
    void (*committed)(void *context, size_t commits, int64_t total_us, int64_t log_us);
    /* What an operator must know. */
    void (*warn)(void *context, const char *message);
    void *context;
    /* While it follows: views of this graph read the clock, and only the leader can commit a tick. It may not
     * call the database. */
    void (*tick_wanted)(void *context, const char *graph);
} DbListener;

/* For a limit, 0 is none. Texts are copied. */
typedef struct {
    Env *env;
    const char *data_dir;   /* NULL keeps everything in memory. */
    RemoteLog *remote_log;  /* If not NULL, it is borrowed and used in place of that: see db/replica.h. */
    const char *backup_dir; /* NULL turns .backup off. */
    const char *default_graph;
    bool auto_create_graphs;
    size_t max_graphs, max_loaded_graphs;
    int64_t unload_idle_ms;
    bool sync_each_commit;     /* Or else the log is synced on a timer. */
    uint64_t checkpoint_bytes; /* The log size that starts a checkpoint. */

    size_t threads; /* How many long reads run at once; 0 follows the cores. */
    size_t max_queued_reads, max_queued_writes;
    int64_t max_wait_ms;
    int64_t view_timeout_ms; /* For one evaluation of a view in the background. */
    int64_t clock_tick_ms;   /* How often views that read time_now() move on. */

    size_t max_result_rows;
    uint64_t max_recursion_rounds;
    size_t max_query_bytes, max_total_query_bytes, max_graph_bytes, max_view_bytes;
    size_t max_total_graph_bytes;
    size_t max_delta_bytes; /* Of all that subscribers have yet to take, and again of the plans of views. */

    /* The steps that views may take inside a commit, beyond a share for each changed row, before they catch
     * up in the background instead. */
    uint64_t commit_budget;
    unsigned methods_off; /* Bits of plan/method.h, for tests. Answers are the same. */

    RowEncoding encoding; /* Of deltas. By default it is that of the log, which read_value reads. */
    DbListener listener;
} DbOptions;

DbOptions db_default_options(void);

/* Takes the directory's lock and recovers its data. */
MUST_USE Status db_open(const DbOptions *options, Db **out, Error *err);
/* Every request must be done and freed, every subscription ended and every session closed. Accepts NULL. */
void db_close(Db *db);

/* The account that all of the database's memory is counted in. */
Memory *db_memory(Db *db);
/* The part of it that max_total_query_bytes limits. */
Memory *db_request_memory(Db *db);
/* Of all graphs, as their limits count it. */
size_t db_stored_bytes(const Db *db);
bool db_has_graph(Db *db, const char *name);
/* Lends `visit` the catalog of the graph's latest commit, if there is such a graph. It may have to load it.
 */
MUST_USE Status db_visit_catalog(Db *db, const char *name,
                                 void (*visit)(void *context, const struct Catalog *catalog), void *context);

typedef struct {
    uint64_t queries;          /* Programs and reads, ever. */
    uint64_t view_evaluations; /* Times that a view was evaluated from scratch. */
    uint64_t log_bytes;
    size_t query_bytes;
    size_t sessions, dirty_sessions, session_facts, session_rules;
    bool read_only;
    bool unwritable;        /* The disk refused the last write. */
    int64_t log_waiting_us; /* For the disk, in the write or sync that is under way. */
} DbStats;

typedef struct {
    const char *name; /* Lasts for the call. */
    size_t relations, rules, sessions, subscriptions;
    uint64_t facts;
    size_t views, lagging_views;
    uint64_t view_lag_ms; /* Of the one that is furthest behind. */
    uint64_t warm_rows;
    uint64_t steps; /* Of all its evaluations and maintenance so far. */
    size_t bytes;
    bool is_loaded;
} GraphStats;

/* `visit`, if not NULL, gets each graph but the internal one. Neither waits for a writer. */
void db_stats(Db *db, DbStats *out, void (*visit)(void *context, const GraphStats *graph), void *context);
