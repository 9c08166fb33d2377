/* The limits on what graphs store: one graph's, and that of all together. Only transactions are held to them,
 * so recovery and a follower take whatever was committed. */
#include "db/graph.h"

enum {
    RECOUNT_BYTES = 16 * 1024, /* A smaller change is not worth a write to what all graphs share. */
    NEARLY_SHARE = 8,
    /* A write that adds no more rows than it deletes may pass a limit by this share. */
    REPLACING_SHARE = 16,
    /* Small graphs may together pass the limit on all by this share, so that a large one cannot stop them. */
    SMALL_GRAPHS_SHARE = 8,
};

static size_t stored_bytes(const Graph *graph) {
    size_t values = interner_bytes(graph->store.interner), computed = memory_used(&graph->computed);
    return (size_t)graph->working.edit.bytes + (values > computed ? values - computed : 0) +
           memory_used(&graph->catalog_memory) +
           (graph->indexers.list.count > 0 ? indexers_bytes(&graph->indexers, &graph->working.roots) : 0);
}

static void count_as(Graph *graph, size_t bytes) {
    atomic_fetch_add(&graph->db->stored_bytes,
                     bytes - atomic_exchange(&graph->capacity.counted_bytes, bytes));
}

void capacity_recount(Graph *graph) {
    size_t bytes = stored_bytes(graph);
    if (bytes - graph->capacity.counted_bytes + RECOUNT_BYTES > 2 * (size_t)RECOUNT_BYTES && !graph->unlisted)
        count_as(graph, bytes);
}

static void count_views_as(Graph *graph, size_t bytes) {
    atomic_fetch_add(&graph->db->view_bytes, bytes - atomic_exchange(&graph->capacity.view_bytes, bytes));
}

void capacity_forget(Graph *graph) {
    count_as(graph, 0);
    count_views_as(graph, 0);
}

void capacity_recount_views(Graph *graph) { count_views_as(graph, memory_used(&graph->view_memory)); }

Status capacity_check_views(Graph *graph, Error *err) {
    capacity_recount_views(graph);
    size_t limit = graph->db->options.max_delta_bytes;
    if (limit == 0 || graph->db->view_bytes <= limit) return ENTAIL_OK;
    return error_set(
        err, ENTAIL_RESOURCE_EXHAUSTED,
        "Out of memory: the plans of subscriptions have taken their share of max_view_memory_bytes");
}

size_t db_stored_bytes(const Db *db) { return db->stored_bytes; }

static bool is_near(size_t bytes, size_t limit) { return limit != 0 && bytes > limit - limit / NEARLY_SHARE; }

bool capacity_is_nearly_used(const Graph *graph) {
    const Db *db = graph->db;
    return is_near(graph->capacity.counted_bytes, db->options.max_graph_bytes) ||
           is_near(db->stored_bytes, db->options.max_total_graph_bytes);
}

static size_t excess_over(size_t bytes, size_t limit, bool replaces) {
    if (replaces) limit += limit / REPLACING_SHARE;
    return limit != 0 && bytes > limit ? bytes - limit : 0;
}

typedef struct {
    size_t own, total;
} Excess;

static bool is_small(const Db *db, size_t bytes) {
    size_t share = db->options.max_total_graph_bytes / SMALL_GRAPHS_SHARE;
    return bytes * db->residents.loaded <= share &&
           db->stored_bytes <= db->options.max_total_graph_bytes + share;
}

static inline Excess excess_of(const Graph *graph, size_t extra_bytes, bool replaces) {
    const Db *db = graph->db;
    size_t bytes = stored_bytes(graph) + extra_bytes;
    size_t counted = graph->capacity.counted_bytes, all = db->stored_bytes;
    size_t others = all > counted ? all - counted : 0;
    size_t total = excess_over(bytes + others, db->options.max_total_graph_bytes, replaces);
    return (Excess){excess_over(bytes, db->options.max_graph_bytes, replaces),
                    total > 0 && is_small(db, bytes) ? 0 : total};
}

Status capacity_check(void *context, size_t extra_bytes, bool replaces, Error *err) {
    Graph *graph = context;
    Excess excess = excess_of(graph, extra_bytes, replaces);
    if (excess.own == 0 && excess.total > 0) {
        size_t bytes = stored_bytes(graph) + extra_bytes, counted = graph->capacity.counted_bytes;
        if (residents_make_room(graph->db, bytes > counted ? bytes - counted : 0))
            excess = excess_of(graph, extra_bytes, replaces);
    }
    if (excess.own + excess.total > 0 &&
        collection_await(graph, excess.own > excess.total ? excess.own : excess.total))
        excess = excess_of(graph, extra_bytes, replaces);
    bool refuses = excess.own + excess.total > 0 || !memory_has_room(graph->memory.env, CLAIM_FACTS);
    atomic_store_explicit(&graph->capacity.refuses, refuses, memory_order_relaxed);
    if (!refuses) return ENTAIL_OK;
    if (excess.own > 0)
        return error_set(err, ENTAIL_RESOURCE_EXHAUSTED,
                         "The facts of '%s' would pass max_graph_memory_bytes (%zu). Delete some first.",
                         graph->name, graph->db->options.max_graph_bytes);
    if (excess.total == 0)
        return error_set(err, ENTAIL_RESOURCE_EXHAUSTED,
                         "The server is near max_memory_bytes, and stores no more. Deletes still work.");
    return error_set(
        err, ENTAIL_RESOURCE_EXHAUSTED,
        "The facts of all graphs would pass max_total_graph_memory_bytes (%zu). Delete some first.",
        graph->db->options.max_total_graph_bytes);
}
