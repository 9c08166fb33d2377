#include "db/cut.h"

#include <time.h>

#include "db/graph.h"

enum { POLL_NS = 1000000 };

void cut_hand_in(Graph *graph) {
    pthread_mutex_lock(&graph->writer.lock);
    if (graph->cut.wanted_at != NULL) *graph->cut.wanted_at = snapshot_make_passive(store_pin(&graph->store));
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

Status cut_take(Db *db, Cut *cut) {
    pthread_mutex_lock(&db->admin);
    bool has_room = list_graphs(db, cut);
    EACH_ITEM(part, cut->graphs, CutGraph) {
        pthread_mutex_lock(&part->graph->writer.lock);
        part->graph->cut.wanted_at = &part->snapshot;
        pthread_mutex_unlock(&part->graph->writer.lock);
    }
    db->is_cutting = true;
    EACH_ITEM(part, cut->graphs, CutGraph) cut_hand_in(part->graph);
    db->is_cutting = false;
    pthread_mutex_unlock(&db->admin);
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
