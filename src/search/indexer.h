/* Keeps a nearest-neighbour graph for each large vector index.
 *
 * Linking a vector costs many times what committing it does, so no writer does it. An indexer follows the
 * index's entries from snapshot to snapshot in the background, and a search makes up the difference between
 * the entries that the graph holds and its own (search/search.h). A graph that is behind, or missing,
 * therefore costs time and never a row.
 *
 * Threads     Any, unless a function says otherwise. */
#pragma once

#include "base/list.h"
#include "base/pool.h"
#include "relation/vector_entries.h"
#include "search/hnsw.h"

/* Up to this many entries are scanned, and have no graph. */
enum { ENTRIES_SCANNED_MAX = 1024 };

typedef struct Indexer Indexer;

/* The indexers of one store. Its owner fills in the first group. */
typedef struct {
    Store *store;
    Memory *memory;
    Pool *pool;                 /* NULL builds no graphs. */
    const atomic_bool *closing; /* Once it is set, no more work is begun. */
    /* Work in the background holds the owner. */
    void (*hold)(void *owner);
    void (*release)(void *owner);
    void (*warn_no_memory)(void *owner, const char *index);
    void *owner;

    pthread_mutex_t lock; /* For the list, which the writer alone changes, and for each indexer's state. */
    LIST(Indexer *) list;
    bool lacks_some; /* The writer's: there was no memory for one. */
} Indexers;

void indexers_init(Indexers *indexers);
/* Nothing holds the owner any more. */
void indexers_close(Indexers *indexers);

/* For the writer, once it has published the snapshot. */
void indexers_follow(Indexers *indexers, Snapshot *snapshot, bool catalog_changed);
/* For the writer: about what the graphs take once they have caught up with these roots. */
size_t indexers_bytes(const Indexers *indexers, const Tree *roots);
size_t index_graph_bytes(const Setting *index, const Tree *entries);

typedef struct {
    size_t bytes; /* Of the graph that searches use. */
    uint64_t cpu_ns;
} IndexerUsage;

IndexerUsage indexer_usage(Indexers *indexers, const Setting *index);

typedef struct IndexWaiter {
    bool (*gives_up)(struct IndexWaiter *waiter);
    void (*resume)(struct IndexWaiter *waiter); /* It must only hand over to another thread. */
    ListLink link;
} IndexWaiter;

/* Resumes the waiter once the index's graph has been brought up to date, or built afresh, or it gives up. */
void indexer_await(Indexers *indexers, const char *name, bool afresh, IndexWaiter *waiter);

/* A graph, and the entries that it shows its reader. */
typedef struct {
    HnswReader *reader; /* NULL if there is no graph, and then there are no entries. */
    HnswCounts counts;
    Tree entries;
    Snapshot *pin; /* Keeps the entries. */
} IndexBase;

/* The caller closes the reader and releases the pin. */
MUST_USE Status indexer_open_base(Indexers *indexers, const Setting *index, IndexBase *out);
