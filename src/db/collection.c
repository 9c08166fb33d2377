/* When and how a graph's interned values are collected. value/interner.h has the protocol. */
#include <time.h>

#include "db/graph.h"
#include "eval/circuit.h"

enum {
    /* Marking reads every row, so the garbage has to be worth that. */
    FLOOR_BYTES = 256 * 1024,
    ROW_BYTES_PER_GARBAGE_BYTE = 32,
    /* The share of what was kept that is worth collecting: once it is lost, and near a limit once it is new.
     */
    LOST_SHARE = 4,
    PRESSED_SHARE = 64,
    LOSS_SHARE = 256,   /* Far less than the first, since a short value counts as one byte. */
    COMPUTED_SHARE = 8, /* Of the memory of all requests. */
    WAIT_MS_MAX = 500,
};

static void mark_table(void *interner, const Root *root) {
    if (root_holds_values(root)) tree_mark_values(&root->tree, interner);
}

static void mark_facts(const Snapshot *snapshot) {
    roots_each(&snapshot->source.facts, mark_table, snapshot->store->interner);
}

static void collect(Task *task) {
    Graph *graph = CONTAINER_OF(task, Graph, collection.task);
    Collection *collection = &graph->collection;
    if (!collection->marked) {
        mark_facts(collection->snapshot);
        roots_each(&collection->snapshot->source.warm, mark_table, graph->store.interner);
        collection->marked = true;
    }
    Stamp stamp = collection->snapshot->stamp;
    bool has_elders = store_has_older(&graph->store, stamp);
    bool sweeps = snapshot_visit_passive_elders(collection->snapshot, mark_facts);
    if (sweeps) {
        if (has_elders && collection->follows_losses) collection->repeat_after = stamp;
        snapshot_release(collection->snapshot);
        collection->snapshot = NULL;
        interner_sweep(graph->store.interner);
        memory_refund(&graph->computed, collection->computed_bytes);
    }
    atomic_store(&collection->state, sweeps ? COLLECTION_NONE : COLLECTION_WAITING);
    if (sweeps && !graph->unlisted) writer_want_turn(graph); /* The writer tells other graphs of the room. */
    graph_release(graph);
}

static void submit(Graph *graph) {
    graph_hold(graph)->collection.task.run = collect;
    pool_submit(graph->db->upkeep, &graph->collection.task);
}

void collection_resume(Graph *graph) {
    CollectionState waiting = COLLECTION_WAITING;
    if (atomic_compare_exchange_strong(&graph->collection.state, &waiting, COLLECTION_RUNNING)) submit(graph);
}

static bool requests_need_room(const Graph *graph, size_t floor_bytes) {
    const Memory *requests = &graph->db->query_memory;
    size_t computed = memory_used(&graph->computed);
    return requests->limit != 0 && (computed > requests->limit / COMPUTED_SHARE ||
                                    (computed > floor_bytes && memory_used(requests) > requests->limit / 2));
}

static bool must_repeat(Graph *graph) {
    Stamp stamp = graph->collection.repeat_after;
    return stamp != 0 && !store_has_older(&graph->store, stamp);
}

static bool is_worth_marking(Graph *graph) {
    if (must_repeat(graph)) return true;
    InternerGarbage garbage = interner_garbage(graph->store.interner);
    if (graph->capacity.refuses && garbage.added + garbage.lost > 0) return true;
    size_t nodes = memory_used(&graph->store.nodes);
    size_t floor_bytes = FLOOR_BYTES + nodes / ROW_BYTES_PER_GARBAGE_BYTE;
    if (requests_need_room(graph, floor_bytes)) return true;
    if (garbage.kept + garbage.added <= floor_bytes) return false;
    /* This stands for short values, and for those of views. */
    size_t most_nodes = atomic_load_explicit(&graph->collection.most_nodes, memory_order_relaxed);
    if (nodes > most_nodes) atomic_store_explicit(&graph->collection.most_nodes, nodes, memory_order_relaxed);
    if (nodes + FLOOR_BYTES < most_nodes - most_nodes / LOST_SHARE) return true;
    if (garbage.added > floor_bytes && garbage.added > garbage.kept) return true;
    if (garbage.lost > floor_bytes && garbage.lost > garbage.kept / LOST_SHARE) return true;
    return garbage.added + garbage.lost > floor_bytes + garbage.kept / PRESSED_SHARE &&
           capacity_is_nearly_used(graph);
}

bool collection_is_due(Graph *graph) {
    if (interner_bytes(graph->store.interner) <= FLOOR_BYTES && !graph->capacity.refuses &&
        memory_used(&graph->computed) == 0)
        return false;
    return atomic_load(&graph->collection.state) == COLLECTION_NONE && is_worth_marking(graph);
}

/* One that a long query holds up costs one wait, and not one for each write. */
static void await_end(Graph *graph) {
    Collection *collection = &graph->collection;
    for (int waited_ms = 0;
         !collection->was_awaited && waited_ms < WAIT_MS_MAX && collection->state != COLLECTION_NONE;
         waited_ms++) {
        collection_resume(graph);
        nanosleep(&(struct timespec){.tv_nsec = 1000000}, NULL);
    }
    collection->was_awaited = true;
}

bool collection_begin(Graph *graph) {
    Collection *collection = &graph->collection;
    capacity_recount(graph);
    /* One that began before a delete or a refused write frees none of their values, and the next write may
     * need that room. */
    if (collection->state != COLLECTION_NONE && capacity_is_nearly_used(graph) &&
        (graph->capacity.refuses || interner_garbage(graph->store.interner).lost > FLOOR_BYTES))
        await_end(graph);
    if (!collection_is_due(graph)) return false;
    collection->was_awaited = false;
    InternerGarbage garbage = interner_garbage(graph->store.interner);
    collection->most_freed = garbage.added + (garbage.lost > 0 ? garbage.kept : 0);
    collection->follows_losses = garbage.lost > (graph->capacity.refuses ? 0 : garbage.kept / LOSS_SHARE);
    if (must_repeat(graph)) collection->repeat_after = 0;
    collection->computed_bytes = memory_used(&graph->computed);
    collection->most_nodes = memory_used(&graph->store.nodes);
    if (!capacity_is_nearly_used(graph)) graph->capacity.refuses = false;
    views_mark_values(graph->views);
    return true;
}

void collection_start(Graph *graph, Snapshot *snapshot) {
    graph->collection.snapshot = snapshot_pin(snapshot);
    graph->collection.marked = false;
    atomic_store(&graph->collection.state, COLLECTION_RUNNING);
    submit(graph);
}

bool collection_await(Graph *graph, size_t wanted_bytes) {
    Collection *collection = &graph->collection;
    if (wanted_bytes > collection->most_freed) return false;
    collection->most_freed = 0;
    await_end(graph);
    return true;
}
