/* The inside of Sources, for this folder. */
#pragma once

#include "source/sources.h"
#include "source/worker.h"

enum { SOURCES_MAX = 256 };

/* One source. It holds its graph, which therefore stays loaded. On a follower, its worker has no thread. */
typedef struct {
    ListLink link;
    Worker worker;

    /* Under the registry's `lock`. */
    bool is_gone; /* It or its graph was dropped. It is freed once nothing of it runs. */
    SourceHealth health;
    Catalog *catalog; /* While it is stale: the graph's, as last seen. */
    int64_t asked_us;

    /* The supervisor's, under that lock too. */
    SourceWrite health_write;
    SourceHealth written;
} SourceEntry;

struct Sources {
    Db *db;
    SourcesListener listener;
    Pool *commands;
    atomic_bool is_stopping;
    atomic_size_t stale_count;
    atomic_uint_fast64_t staleness_version;

    /* Held to start or stop a worker, and for all of a change to a definition. It comes before `lock`. */
    pthread_mutex_t change_lock;
    pthread_mutex_t lock;
    List entries; /* Changed under both locks, as is the next. */
    size_t count;
    bool must_search; /* For definitions that have no entry. Under `change_lock`. */

    pthread_t supervisor;
    bool has_supervisor;
    sem_t supervisor_wanted;
};

/* The caller holds either lock. NULL if there is none. */
SourceEntry *registry_find(const Sources *sources, const char *graph, const char *name);
/* The caller holds `change_lock`. Makes the entries and their threads match the stored definitions. */
void registry_reconcile(Sources *sources);
