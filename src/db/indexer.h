/* Keeps a nearest-neighbour graph for each large vector index. For this folder only.
 *
 * Linking a vector costs many times what committing it does, so no writer does it. An indexer follows the
 * index's entries from snapshot to snapshot in the background, and a search makes up the difference between
 * the entries that the graph holds and its own (db/search.h). A graph that is behind, or missing, therefore
 * costs time and never a row.
 *
 * Threads     Any, unless a function says otherwise. */
#pragma once

#include "base/pool.h"
#include "builtin/hnsw.h"
#include "db/index_entries.h"

/* Up to this many entries are scanned, and have no graph. */
enum { ENTRIES_SCANNED_MAX = 1024 };

typedef struct Graph Graph;
typedef struct Run Run;
typedef struct Indexer Indexer;

typedef struct {
    pthread_mutex_t lock; /* For the list, which the writer alone changes, and for each indexer's state. */
    LIST(Indexer *) list;
    bool lacks_some; /* The writer's: there was no memory for one. */
} Indexers;

void indexers_init(Indexers *indexers);
/* Nothing holds the graph any more. */
void indexers_close(Graph *graph);

/* For the writer, once it has published the snapshot. */
void indexers_follow(Graph *graph, Snapshot *snapshot, bool catalog_changed);
/* For the writer: about what the graphs take once they have caught up with these roots. */
size_t indexers_bytes(const Graph *graph, const Tree *roots);
size_t index_graph_bytes(const Setting *index, const Tree *entries);

/* Calls `resume`, on any thread, once the index's graph has been brought up to date, or built afresh, or the
 * run's deadline has passed. */
void indexer_await(Run *run, const char *name, bool afresh, void (*resume)(Task *task));

/* A graph, and the entries that it shows its reader. */
typedef struct {
    HnswReader *reader; /* NULL if there is no graph, and then there are no entries. */
    HnswCounts counts;
    Tree entries;
    Snapshot *pin; /* Keeps the entries. */
} IndexBase;

/* The caller closes the reader and releases the pin. */
MUST_USE Status indexer_open_base(Graph *graph, const Setting *index, IndexBase *out);
