#include "db/cut.h"

#include <time.h>

#include "db/graph.h"

enum { POLL_NS = 1000000 };

void cut_hand_in(Graph *graph) {
    pthread_mutex_lock(&graph->writer.lock);
    if (graph->cut.wanted_at != NULL && graph_is_loaded(graph))
        *graph->cut.wanted_at = snapshot_make_passive(store_pin(&graph->store));
    graph->cut.wanted_at = NULL;
    pthread_mutex_unlock(&graph->writer.lock);
}

static bool list_graphs(Db *db, Cut *cut) {
    pthread_mutex_lock(&db->lock);
    bool has_room = LIST_RESERVE(&db->memory, cut->graphs, db->graphs.count);
    for (size_t i = 0; has_room && i < db->graphs.count; i++)
        cut->graphs.items[cut->graphs.count++] = (CutGraph){.graph = graph_hold(db->graphs.items[i])};
    cut->last_graph_id = db->last_graph_id;
    pthread_mutex_unlock(&db->lock);
    return has_room;
}

static Status end_group(WriteOp *op, Group *group, Error *err) {
    (void)op, (void)err;
    group->is_complete = true;
    return ENTAIL_OK;
}

static void hand_in_late(WriteOp *op, Snapshot *snapshot) {
    (void)snapshot; /* It is NULL if memory has run out. */
    CutGraph *part = CONTAINER_OF(op, CutGraph, op);
    part->snapshot = snapshot_make_passive(store_pin(&part->graph->store));
    sem_post(part->reached);
}

static void ask_for_snapshot(CutGraph *part, sem_t *reached) {
    Graph *graph = part->graph;
    if (graph->backlog.batches > 0) {
        part->op = (WriteOp){.apply = end_group, .done = hand_in_late};
        part->reached = reached;
        writer_enqueue(graph, &part->op, false);
        return;
    }
    pthread_mutex_lock(&graph->writer.lock);
    graph->cut.wanted_at = &part->snapshot;
    pthread_mutex_unlock(&graph->writer.lock);
}

Status cut_take(Db *db, Cut *cut) {
    sem_t reached;
    sem_init(&reached, 0, 0);
    pthread_mutex_lock(&db->admin);
    bool has_room = list_graphs(db, cut);
    EACH_ITEM(part, cut->graphs, CutGraph) ask_for_snapshot(part, &reached);
    db->is_cutting = true;
    EACH_ITEM(part, cut->graphs, CutGraph) cut_hand_in(part->graph);
    db->is_cutting = false;
    pthread_mutex_unlock(&db->admin);
    EACH_ITEM(part, cut->graphs, const CutGraph)
        while (part->reached != NULL && sem_wait(&reached) != 0) continue;
    sem_destroy(&reached);
    /* A reservation may be in the part of the log that a checkpoint replaces, and not yet counted. */
    pthread_mutex_lock(&db->reserve_lock);
    cut->reserved_revision = db->reserved_revision;
    pthread_mutex_unlock(&db->reserve_lock);
    return has_room ? ENTAIL_OK : ENTAIL_NO_MEMORY;
}

void cut_free(Db *db, Cut *cut) {
    EACH_ITEM(part, cut->graphs, const CutGraph) {
        snapshot_release_passive(part->snapshot);
        graph_release(part->graph);
    }
    LIST_FREE(&db->memory, cut->graphs);
}

/* It polls, so that commits pay for no lock or signal. */
static void await_publication(Graph *graph) {
    unsigned edges = graph->cut.commit_edges;
    while (edges % 2 == 1 && graph->cut.commit_edges == edges)
        nanosleep(&(struct timespec){.tv_nsec = POLL_NS}, NULL);
}

void cut_await_logged(Db *db) {
    Graph *internal = graph_find(db, INTERNAL_GRAPH);
    await_publication(internal);
    graph_release(internal);
    for (Graph *graph = graph_next(db, NULL); graph != NULL; graph = graph_next(db, graph))
        await_publication(graph);
}
