/* What a graph stores at one revision, and the commit records that would build it from nothing.
 *
 * Threads     Any, while the state is kept from changing. */
#pragma once

#include "catalog/catalog.h"
#include "log/idle_file.h"
#include "store/store.h"

typedef struct {
    uint64_t graph_id, revision;
    Store *store;
    const Tree *facts;
    const Catalog *catalog;
} GraphState;

static inline GraphState graph_state_of(uint64_t graph_id, const Snapshot *snapshot) {
    return (GraphState){graph_id, snapshot->revision, snapshot->store, &snapshot->source.facts,
                        snapshot->catalog};
}

/* Of those that users see. */
typedef struct {
    size_t relations, rules;
    uint64_t facts;
    bool has_source; /* It must be loaded, to follow that. */
} GraphCounts;

GraphCounts graph_state_count(const GraphState *state);
MUST_USE Status graph_state_write(const GraphState *state, Memory *memory, RecordSink *sink, void *context,
                                  Error *err);
