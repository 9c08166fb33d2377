#include "request/run.h"

static void count_session(Graph *graph, size_t change) {
    atomic_fetch_add(&graph->sessions, change);
    if (!graph->internal) atomic_fetch_add(&graph->db->sessions, change);
}

static Status open_on(Graph *graph, void *origin, Session **out) {
    ASSERT(graph != NULL);
    Db *db = graph->db;
    Session *session = MEMORY_NEW(&db->memory, Session);
    if (session == NULL) {
        graph_release(graph);
        return ENTAIL_NO_MEMORY;
    }
    *session = (Session){.db = db, .graph = graph, .origin = origin, .holders = 1};
    overlay_init(&session->overlay, graph->internal ? &db->memory : &db->query_memory, NULL);
    count_session(graph, 1);
    *out = session;
    return ENTAIL_OK;
}

Status session_find_graph(Db *db, const char *name, void *origin, bool may_create, Graph **out, Error *err) {
    if (strcmp(name, INTERNAL_GRAPH) == 0) return graph_check_name(name, err);
    *out = graph_find(db, name);
    if (*out != NULL) return ENTAIL_OK;
    if (!may_create || !db->options.auto_create_graphs)
        return error_set(err, ENTAIL_NOT_FOUND,
                         "Knowledge graph '%s' not found. See .kg list, or make it with .kg create.", name);
    TRY(graph_check_name(name, err));
    pthread_mutex_lock(&db->admin);
    *out = graph_find(db, name);
    Status status = *out != NULL ? ENTAIL_OK : graph_create(db, name, origin, out, err);
    pthread_mutex_unlock(&db->admin);
    return status;
}

Status session_open(Db *db, const char *graph, void *origin, Session **out, Error *err) {
    Graph *found = NULL;
    TRY(session_find_graph(db, graph != NULL ? graph : db->options.default_graph, origin, true, &found, err));
    return open_on(found, origin, out);
}

Status session_open_internal(Db *db, Session **out, Error *err) {
    (void)err;
    return open_on(graph_find(db, INTERNAL_GRAPH), NULL, out);
}

void session_recount(Session *session) {
    Db *db = session->db;
    size_t facts = session->overlay.facts.count;
    size_t rules = session->overlay.rules.count;
    atomic_fetch_add(&db->dirty_sessions, (size_t)(facts + rules > 0) -
                                              (size_t)(session->counted_facts + session->counted_rules > 0));
    atomic_fetch_add(&db->session_facts, facts - session->counted_facts);
    atomic_fetch_add(&db->session_rules, rules - session->counted_rules);
    session->counted_facts = facts;
    session->counted_rules = rules;
}

void session_switch(Session *session, Graph *graph) {
    overlay_clear(&session->overlay);
    session_recount(session);
    count_session(session->graph, SIZE_MAX);
    graph_release(session->graph);
    session->graph = graph;
    if (graph != NULL) count_session(graph, 1);
}

void session_release(Session *session) {
    if (atomic_fetch_sub(&session->holders, 1) != 1) return;
    /* The graph goes last: the database may close as soon as it has. */
    Graph *graph = graph_hold(session->graph);
    session_switch(session, NULL);
    MEMORY_DELETE(&session->db->memory, session);
    graph_release(graph);
}

void session_close(Session *session) {
    if (session != NULL) session_release(session);
}

const char *session_graph(const Session *session) { return session->graph->name; }
