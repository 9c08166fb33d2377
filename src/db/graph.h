/* The database and its graphs, from the inside. For this folder and src/request. */
#pragma once

#include "base/buffer.h"
#include "catalog/catalog.h"
#include "db/cut.h"
#include "db/db.h"
#include "db/hot_queries.h"
#include "db/replica.h"
#include "db/residence.h"
#include "db/writer.h"
#include "log/log.h"
#include "record/apply.h"
#include "search/indexer.h"
#include "view/views.h"

/* When to look for expired rows. What expires, and when, is in the working roots alone. */
typedef struct {
    atomic_int_least64_t alarm_ms; /* Set by the writer. */
    bool failing;                  /* The writer's. */
    pthread_mutex_t lock;          /* For the next. It is taken after the database's, before the graph's. */
    WriteOp *queued;
    atomic_bool has_unconverted_floats; /* The next pass converts them. */
} Expiry;

typedef enum { COLLECTION_NONE, COLLECTION_RUNNING, COLLECTION_WAITING } CollectionState;

/* A garbage collection of interned values. It waits until earlier snapshots have only passive pins. */
typedef struct {
    _Atomic CollectionState state;
    Task task;
    Snapshot *snapshot;
    bool marked;
    bool follows_losses;
    /* If not 0, passive pins from before this stamp have kept what was lost, so another is due when they end.
     */
    _Atomic Stamp repeat_after;
    size_t computed_bytes; /* What the graph's account of those held when it began. */
    size_t most_freed;     /* The writer's, as is the next. */
    bool was_awaited;
    atomic_size_t most_nodes; /* The most that the graph's trees have taken since the last one began. */
} Collection;

typedef struct {
    atomic_size_t counted_bytes; /* The graph's part of the database's `stored_bytes`. */
    atomic_size_t view_bytes;    /* The same of its `view_bytes`. */
    atomic_bool refuses;         /* The last write that was checked did not fit. */
} Capacity;

/* Held by the database while it is listed, and by sessions, requests, subscriptions and tasks. */
typedef struct Graph {
    Db *db;
    uint64_t id;             /* The revision that made it. */
    uint64_t first_revision; /* Since it was loaded. */
    bool internal;
    atomic_bool dropped;
    atomic_bool unlisted; /* Dropped, or the database is closing. */
    atomic_size_t holders, sessions;
    Residence residence;
    Memory memory;
    Memory catalog_memory, plan_memory, view_memory, search_memory; /* Parts of it, as are the store's. */
    /* The values that queries have computed. They count as memory of requests until they are collected. */
    Memory computed;
    Capacity capacity;
    Expiry expiry;

    /* Its contents are these three, and the next five. They are there only while it is loaded. */
    Store store;
    HotQueries hot_queries;
    Indexers indexers;

    /* The writer's. Before the graph is opened, replay builds the first state in the last two. */
    WorkingRoots working;
    Views *views;
    Buffer records;
    Catalog *replayed_catalog;
    uint64_t replayed_revision;

    Writer writer;
    CutPoint cut;
    struct {
        atomic_size_t batches;       /* Of the leader's commits, queued and not yet published. */
        atomic_size_t waiting_bytes; /* Of those that have not begun. */
    } backlog;
    Collection collection;

    struct {
        atomic_int_least64_t due_ms;  /* See views_due_ms. */
        atomic_int_least64_t beat_us; /* When the clock that ticks last moved. */
        atomic_bool beat_is_due;
        /* The housekeeper's. `next_beat_us` is 0 while no view needs one. */
        int64_t next_beat_us, asked_us;
    } clock;
    Task destroy;
    char name[GRAPH_NAME_BYTES_MAX + 1];
} Graph;

static inline bool graph_is_loaded(const Graph *graph) { return graph->residence.is_loaded; }

typedef LIST(Graph *) Graphs;

typedef struct {
    enum { BACKUP_NONE, BACKUP_RUNNING, BACKUP_COMPLETE, BACKUP_FAILED } state;
    uint64_t revision, facts;
    int64_t started_us, took_us;
    char folder[ERROR_MESSAGE_BYTES];
    Error failure;
} BackupReport;

/* What a follower has yet to apply. */
typedef struct {
    pthread_mutex_t lock;
    List batches;          /* In the order of the log. */
    _Atomic Status status; /* Of the first that failed. Once it is set, `failure` does not change. */
    Error failure;
    uint64_t failed_position;
} Backlog;

struct Db {
    DbOptions options;
    Memory memory;
    Memory query_memory, delta_memory;
    atomic_size_t stored_bytes, view_bytes; /* Of all graphs: see capacity.c. */
    TableBudget view_budget;
    Arena texts;
    Log *log; /* NULL in memory. */
    int64_t opened_us;
    atomic_bool started;

    /* Separate pools keep each kind of work from delaying another. Commands and upkeep may block. */
    Pool *writers, *readers, *background, *commands, *upkeep;

    atomic_uint_fast64_t revision, reserved_revision;
    pthread_mutex_t reserve_lock;

    /* Locks are taken in this order: `admin`, `lock`, a graph's. */
    /* Held while a graph is created or dropped, from its record until the list shows it. */
    pthread_mutex_t admin;
    atomic_bool is_cutting;    /* See db/cut.h. Changed under `admin`. */
    pthread_mutex_t lock;      /* For the rest of this group. */
    pthread_cond_t work_ended; /* A graph was freed, or a checkpoint is over. */
    Graphs graphs;             /* By name. */
    size_t live_graphs;
    uint64_t last_graph_id; /* Of all that were ever listed. */
    BackupReport backup;

    Backlog backlog;
    Residents residents;

    pthread_mutex_t checkpoint_lock;
    atomic_bool checkpoint_is_queued;
    Task checkpoint;
    int64_t next_checkpoint_us; /* The housekeeper's, as are the next two. */
    pthread_t housekeeper;
    bool has_housekeeper;
    pthread_cond_t housekeeper_wanted;
    atomic_bool closing;

    atomic_uint_fast64_t queries, view_evaluations;
    atomic_size_t queued_writes, sessions, dirty_sessions, session_facts, session_rules;
};

static inline int64_t db_now_us(const Db *db) { return db->options.env->monotonic_us(db->options.env); }

static inline int64_t db_wall_ms(const Db *db) { return db->options.env->wall_ms(db->options.env); }

/* db.c */

/* With no graphs, threads or log. */
MUST_USE Status db_new(const DbOptions *options, Db **out);
void db_warn(const Db *db, const char *format, ...) PRINTF_LIKE(2, 3);
void db_notify(const Db *db, const Graph *graph, Change change);
MUST_USE Status db_next_revision(Db *db, uint64_t *revision, Error *err);
/* For a write that was not begun, or was taken back, after an outcome that is unknown. */
Status db_status_when_log_is_down(const Db *db);
MUST_USE Status db_log(Db *db, const Bytes *records, size_t count, Error *err);

/* graph.c */

/* It is listed, and ready for replay. The database's lock is not held. */
MUST_USE Status graph_add(Db *db, const char *name, uint64_t id, Graph **out);
/* Empty, and ready for replay. Close them even if this fails. */
MUST_USE Status graph_open_contents(Graph *graph);
void graph_close_contents(Graph *graph);
/* Publishes what replay has built. */
MUST_USE Status graph_open(Graph *graph);
void graph_unlist(Graph *graph);
Graph *graph_hold(Graph *graph);
/* Accepts NULL. */
void graph_release(Graph *graph);
/* Held, or NULL. */
Graph *graph_find(Db *db, const char *name);

/* The graphs that users see, by name: the first for NULL, or else the one after `former`, which is released.
 * Held, or NULL. */
Graph *graph_next(Db *db, Graph *former);
/* That a user may give a graph this name. */
MUST_USE Status graph_check_name(const char *name, Error *err);

/* These wait for the log, and their caller holds `admin`. */
MUST_USE Status graph_create(Db *db, const char *name, void *origin, Graph **out, Error *err);
MUST_USE Status graph_drop(Graph *graph, void *origin, Error *err);

/* The same for what the leader has logged. */
MUST_USE Status graph_follow_creation(Db *db, const char *name, uint64_t id);
void graph_follow_drop(Graph *graph);

/* upkeep.c */

MUST_USE Status housekeeper_start(Db *db);
void housekeeper_stop(Db *db);
/* After an alarm was set to this time. The database's lock is not held. */
void housekeeper_expect(Db *db, int64_t alarm_ms);

/* collection.c */

/* On any thread. */
bool collection_is_due(Graph *graph);
/* For the writer, before it publishes a snapshot. If this is true, it then starts one with that snapshot. */
bool collection_begin(Graph *graph);
void collection_start(Graph *graph, Snapshot *snapshot);
/* On any thread: lets one that waits look again. */
void collection_resume(Graph *graph);
/* For the writer: waits a short while for the latest one, if that could free so much, and says if it could.
 */
bool collection_await(Graph *graph, size_t wanted_bytes);

/* capacity.c */

/* For the writer. The second fits WriteTarget.check_size. */
void capacity_recount(Graph *graph);
MUST_USE Status capacity_check(void *context, size_t extra_bytes, bool replaces, Error *err);
/* On any thread. */
bool capacity_is_nearly_used(const Graph *graph);
void capacity_forget(Graph *graph);
void capacity_recount_views(Graph *graph);
/* That the plans and constants of all views leave room for one more subscription. */
MUST_USE Status capacity_check_views(Graph *graph, Error *err);

/* expiry.c */

void expiry_init(Graph *graph);
/* Before anybody else uses the graph: waits until all that has expired is deleted. */
MUST_USE Status expiry_catch_up(Graph *graph, Error *err);
/* On the writer: a row may expire at this time. */
void expiry_expect(Graph *graph, int64_t time_ms);
/* The same for all that an applier has met, which it then forgets. */
void expiry_expect_applied(Graph *graph, Applier *applier);
/* On any thread: if the alarm has rung, makes sure that a pass is queued. */
void expiry_poll(Graph *graph);

/* checkpoint.c */

MUST_USE Status checkpoint_now(Db *db, Error *err);
/* Begins the export and leaves it to the upkeep pool. */
MUST_USE Status backup_start(Db *db, const char *name, BackupReport *report, Error *err);

/* replay.c */

/* Builds and opens the graphs of a directory. With `keep_log` the database goes on to use its log; without,
 * nothing changes. */
MUST_USE Status db_recover(Db *db, const char *directory, bool keep_log, Error *err);
