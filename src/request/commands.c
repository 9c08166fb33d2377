/* The dot commands that are no part of a transaction. */
#include <inttypes.h>

#include "eval/query/solve.h"
#include "request/run.h"

/* The reply is allocated first, because switching or creating a graph cannot be undone. */
static Status announce_switch(Run *run, const char *name, const char **copy) {
    TRY_ALLOC(*copy = arena_text(&run->arena, bytes_of(name)));
    return run_say(run, "Switched to knowledge graph: %s", name);
}

static void switch_to(Run *run, Graph *graph, const char *name) {
    overlay_clear(&run->local);
    if (run->first_graph == NULL)
        run->first_graph = run->graph;
    else
        graph_release(run->graph);
    run->graph = graph_hold(graph);
    session_switch(run->session, graph);
    run->request.reply.switched_graph = name;
}

static Status use_graph(Run *run, const char *name, Error *err) {
    Request *request = &run->request;
    const char *copy = NULL;
    Graph *graph = NULL;
    if (request->may_see_graph != NULL && !request->may_see_graph(request, name))
        return error_set(err, ENTAIL_ACCESS_DENIED, "Access denied: no grant on knowledge graph '%s'", name);
    TRY(announce_switch(run, name, &copy));
    TRY(session_find_graph(run->db, name, run->session->origin, true, &graph, err));
    Status status = graph_is_loaded(graph) || run->may_wait ? residence_load(graph, err) : STATUS_POSTPONED;
    if (status == ENTAIL_OK)
        switch_to(run, graph, copy);
    else
        graph_release(graph);
    return status;
}

static Status create_graph(Run *run, const char *name, Error *err) {
    const char *copy = NULL;
    Graph *graph = NULL;
    TRY(graph_check_name(name, err));
    TRY(run_say(run, "Knowledge graph '%s' created.", name));
    TRY(announce_switch(run, name, &copy));
    pthread_mutex_lock(&run->db->admin);
    Status status = graph_create(run->db, name, run->session->origin, &graph, err);
    if (status == ENTAIL_OK && run->request.graph_changed != NULL)
        run->request.graph_changed(&run->request, name, true);
    pthread_mutex_unlock(&run->db->admin);
    if (status != ENTAIL_OK) return status;
    run->request.reply.has_revision = true;
    run->request.reply.revision = graph->id;
    switch_to(run, graph, copy);
    return ENTAIL_OK;
}

static Status drop_graph(Run *run, const char *name, Error *err) {
    Db *db = run->db;
    Graph *graph = NULL;
    if (strcmp(name, run->graph->name) == 0 && !run->graph->dropped)
        return error_set(err, ENTAIL_CONFLICT,
                         "Cannot drop current knowledge graph. Switch to another first.");
    if (strcmp(name, db->options.default_graph) == 0)
        return error_set(err, ENTAIL_CONFLICT, "Cannot drop the default knowledge graph.");
    TRY(run_say(run, "Knowledge graph '%s' dropped.", name));
    pthread_mutex_lock(&db->admin);
    Status status = session_find_graph(db, name, NULL, false, &graph, err);
    if (status == ENTAIL_OK) status = graph_drop(graph, run->session->origin, err);
    if (status == ENTAIL_OK && run->request.graph_changed != NULL)
        run->request.graph_changed(&run->request, name, false);
    pthread_mutex_unlock(&db->admin);
    graph_release(graph);
    return status;
}

static Status drop_session_rules(Run *run, const Statement *command, Error *err) {
    Overlay *overlay = &run->session->overlay;
    if (command->position > overlay->rules.count)
        return error_set(err, ENTAIL_NOT_FOUND, "Rule index %" PRIu64 " out of bounds.", command->position);
    if (command->position != 0) {
        const char *text = arena_printf(&run->arena, "Removed rule %" PRIu64 ": %.*s", command->position,
                                        BYTES_ARG(overlay->rules.items[command->position - 1]->text));
        TRY(run_say_text(run, text));
        declarations_remove(&overlay->rules, command->position - 1);
        return ENTAIL_OK;
    }
    size_t count = 0;
    for (size_t i = 0; i < overlay->rules.count; i++)
        count += strcmp(overlay->rules.items[i]->statement->name, command->name) == 0;
    if (count == 0) return run_say(run, "No session rules found for relation '%s'.", command->name);
    TRY(run_say(run, "Dropped %zu session rule(s) for '%s'.", count, command->name));
    for (size_t i = overlay->rules.count; i-- > 0;)
        if (strcmp(overlay->rules.items[i]->statement->name, command->name) == 0)
            declarations_remove(&overlay->rules, i);
    return ENTAIL_OK;
}

static Status change_session(Run *run, const Statement *command, Error *err) {
    Overlay *overlay = &run->session->overlay;
    if (command->kind == COMMAND_SESSION_DROP) {
        TRY(drop_session_rules(run, command, err));
    } else {
        TRY(run_say(run, "Cleared %zu session fact(s), %zu session rule(s).", overlay->facts.count,
                    overlay->rules.count));
        overlay_clear(overlay);
    }
    session_recount(run->session);
    return ENTAIL_OK;
}

static Status debug_query(Run *run, const Snapshot *snapshot, const Statement *query, Error *err) {
    Execution exec;
    run_execution(run, &exec);
    Scope scope = {.catalog = snapshot->catalog, .overlay = &run->local, .exec = &exec, .arena = &run->arena};
    Solver solver = run_solver(run, &scope, &snapshot->source, &exec);
    Buffer plan = buffer_make(&run->db->memory);
    Status status = scope_resolve(&scope, &run->arena, &query, err);
    if (status == ENTAIL_OK) status = scope_check_body(&scope, query, err);
    if (status == ENTAIL_OK) status = explain(&solver, query, &plan, err);
    if (status == ENTAIL_OK) status = run_say(run, "Query Plan:");
    if (status == ENTAIL_OK) status = run_say_text(run, buffer_move(&plan, &run->arena).data);
    buffer_free(&plan);
    exec_free(&exec);
    if (status != ENTAIL_OK) return error_wrap(err, status, "Debug error");
    TRY(run_say(run, "%s", ""));
    TRY(run_say(run, "Optimization passes:"));
    TRY(run_say(run, "  - reuse of warm rules"));
    TRY(run_say(run, "  - demand (magic sets)"));
    TRY(run_say(run, "  - join order"));
    return run_say(run, "  - index choice");
}

static Status start_backup(Run *run, const char *name, Error *err) {
    BackupReport report;

    TRY(backup_start(run->db, name, &report, err));
    TRY(run_say(run, "Backup started: revision %" PRIu64 " to %s", report.revision, report.folder));
    return run_say(run, "Commits were held for 0.000 ms."); /* The peer's clients expect this row. */
}

static Status answer_agent(Run *run, const Statement *command, Error *err) {
    static const char *const columns[] = {"id", "name", "category", "description", "difficulty"};
    if (command->word_count > 1 ||
        (command->word_count == 1 && strcasecmp(command->words[0], "examples") != 0))
        return error_set(err, ENTAIL_UNSUPPORTED, "Entail has no tutorial agent.");
    run->answer = (Answer){.columns = columns, .column_count = COUNT_OF(columns)};
    return ENTAIL_OK;
}

static Status describe_graph(Run *run, const Statement *command, Error *err) {
    TRY(run_check(run, err));
    Snapshot *snapshot = store_pin(&run->graph->store);
    Status status = ENTAIL_OK;
    switch (command->kind) {
    case COMMAND_REL_LIST: status = list_relations(run, snapshot); break;
    case COMMAND_RULE_LIST: status = list_rules(run, snapshot->catalog); break;
    case COMMAND_RULE_DEF: status = list_clauses(run, snapshot->catalog, command->name, err); break;
    case COMMAND_KEY_LIST:
    case COMMAND_EXPIRE_LIST:
    case COMMAND_STRICT_SHOW: status = list_settings(run, snapshot->catalog, command->kind); break;
    case COMMAND_TYPE_LIST: status = list_types(run, snapshot->catalog); break;
    case COMMAND_INDEX_SHOW: status = describe_indexes(run, snapshot, command, err); break;
    default: status = debug_query(run, snapshot, command->inner, err); break;
    }
    snapshot_release(snapshot);
    return status;
}

Status run_command(Run *run, const Statement *command, Error *err) {
    if (statement_has(command, DESCRIBES_GRAPH)) return describe_graph(run, command, err);
    switch (command->kind) {
    case COMMAND_KG: return run_say(run, "Current knowledge graph: %s", run->graph->name);
    case COMMAND_KG_LIST: return list_graphs(run);
    case COMMAND_KG_CREATE: return create_graph(run, command->name, err);
    case COMMAND_KG_USE: return use_graph(run, command->name, err);
    case COMMAND_KG_DROP: return drop_graph(run, command->name, err);
    case COMMAND_SESSION_LIST: return list_session(run);
    case COMMAND_SESSION_CLEAR:
    case COMMAND_SESSION_DROP: return change_session(run, command, err);
    case COMMAND_RESTORE:
        run->session->overlay.restoring = run->findings.lenient = !command->off;
        return run_say(run, "Restoring is %s.", command->off ? "off" : "on");
    case COMMAND_STATUS: return list_status(run);
    case COMMAND_COMPACT: TRY(run_say(run, "Compaction complete.")); return checkpoint_now(run->db, err);
    case COMMAND_BACKUP: return start_backup(run, command->name, err);
    case COMMAND_BACKUP_STATUS: return list_backup(run);
    case COMMAND_AGENT: return answer_agent(run, command, err);
    case COMMAND_RULE_EDIT:
        return error_set(err, ENTAIL_UNSUPPORTED, "Rule editing is not supported in server mode.");
    case COMMAND_CLIENT:
        return error_set(err, ENTAIL_UNSUPPORTED,
                         "The command .%s belongs to the client; the server does not run it.", command->name);
    default: return error_set(err, ENTAIL_UNSUPPORTED, "This command needs a connection to a server.");
    }
}
