/* Which graphs are in memory. One that nobody holds may be unloaded: its contents go to an idle file, and its
 * Graph stays listed, with its writer's queue and its alarm for expiry. The writer's next turn loads it.
 *
 * Invariants  A graph is unloaded only while the database alone holds it, and other holds begin under the
 *             database's lock. So a holder that has seen it loaded may use its contents until it lets go,
 *             and for one that has not, its idle file stays as it is.
 * Threads     Any. Those that return a Status may take long, and the database's lock is not held. */
#pragma once

#include <pthread.h>

#include "base/list.h"
#include "base/pool.h"
#include "db/graph_state.h"

typedef struct Db Db;
typedef struct Graph Graph;

/* A graph's part in this. */
typedef struct {
    pthread_mutex_t lock;  /* Held for a load or an unload. It comes before the database's. */
    atomic_bool is_loaded; /* Changed under the database's lock, which also guards the next two. */
    ListLink link;         /* Among the Residents, unless it must stay or is not loaded. */
    int64_t used_us;       /* 0 if it has been found since the housekeeper last looked. */

    /* What the idle file holds. A revision of 0 means that it is of no use. */
    uint64_t revision, file_bytes;
    GraphCounts counts;
    size_t bytes; /* That it took in memory. */
    bool has_file;
} Residence;

/* The database's part. */
typedef struct {
    bool may_unload;
    Dir dir;
    List by_last_use;     /* Under the database's lock. */
    atomic_size_t loaded; /* How many graphs are. */
    Task task;
    bool task_is_queued; /* Under the database's lock. */
    _Atomic int64_t retry_at_us;
} Residents;

/* Once the data directory is locked. It does nothing the second time, or if there is none. */
MUST_USE Status residents_open(Db *db, Error *err);
/* Unloads idle graphs, the longest unused first, until there is room for so many more bytes of facts.
 * Returns whether it unloaded any. */
bool residents_make_room(Db *db, size_t extra_bytes);
/* For the housekeeper, with the database's lock held: starts unloading what is due. */
void residents_review(Db *db, int64_t now_us);

/* For a graph that has just been listed, unlisted or found. The database's lock is held. */
void residence_enter(Graph *graph);
void residence_leave(Graph *graph);
void residence_touch(Graph *graph);

/* Does nothing if it is loaded. */
MUST_USE Status residence_load(Graph *graph, Error *err);
/* In recovery: adds a commit to the file of a graph that is not loaded. */
MUST_USE Status residence_add_commit(Graph *graph, Bytes record, uint64_t revision, Error *err);
/* The records of a graph that was not loaded when the caller looked. */
MUST_USE Status residence_read(const Graph *graph, RecordSink *sink, void *context, Error *err);
/* When the graph is freed. */
void residence_close(Graph *graph);
