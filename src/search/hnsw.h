/* An approximate nearest-neighbour index: a hierarchical navigable small world (Malkov and Yashunin, 2016).
 *
 * Entries are versioned: each records the revisions that inserted and deleted it, and a reader sees those
 * that are live at its own revision. Searches still traverse a deleted entry until a sweep repairs the links
 * around it. Its slot is reused once no reader can reach it.
 *
 * Nothing is random: the same calls build the same graph, and give the same answers, on every CPU.
 *
 * Ownership   Counted. It copies the vectors, each of which has its dimension and passes metric_objection.
 * Threads     One editor at a time, and any number of readers beside it. Neither waits for the other. */
#pragma once

#include "base/memory.h"
#include "builtin/kernels.h"
#include "lang/index.h"

typedef struct Hnsw Hnsw;
typedef struct HnswReader HnswReader;

typedef struct {
    Metric metric;
    size_t dimension;
    uint32_t links; /* For each entry on each level; the lowest has twice as many. */
    uint32_t ef_construction;
    const Kernels *kernels; /* NULL: the widest. */
} HnswOptions;

MUST_USE Status hnsw_open(Memory *memory, const HnswOptions *options, Hnsw **out);
/* Accepts NULL. */
void hnsw_release(Hnsw *hnsw);

/* The editor's. Revisions never fall. */

/* No living entry has this id. After a failure the index holds what it held. */
MUST_USE Status hnsw_insert(Hnsw *hnsw, int64_t id, const float *vector, uint64_t revision);
/* A living entry has this id. */
void hnsw_remove(Hnsw *hnsw, int64_t id, uint64_t revision);
/* If enough entries have died, does a piece of a sweep; `*more` tells whether to call again. No reader that
 * opens from now on may be of an earlier revision. */
MUST_USE Status hnsw_sweep(Hnsw *hnsw, uint64_t revision, bool *more);

typedef struct {
    size_t living, dead; /* The dead that are still linked. */
} HnswCounts;

/* Any thread. */
HnswCounts hnsw_counts(const Hnsw *hnsw);
size_t hnsw_bytes(const Hnsw *hnsw);

/* A reader holds the index, and is for one thread at a time. */
MUST_USE Status hnsw_reader_open(Hnsw *hnsw, uint64_t revision, HnswReader **out);
/* Accepts NULL. */
void hnsw_reader_close(HnswReader *reader);

typedef struct {
    const float *vector;
    size_t k, ef;
    /* Each may be NULL. The second is told of distances as they are measured, and may stop the search. */
    bool (*hides)(void *context, int64_t id);
    Status (*spend)(void *context, size_t distances);
    void *context;
} HnswQuery;

/* Gives up to k ids, the nearest first. */
MUST_USE Status hnsw_search(HnswReader *reader, const HnswQuery *query, int64_t *ids, size_t *count);
