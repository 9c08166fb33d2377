/* Commands that only describe. Clients parse most of these texts, so they must not change. */
#include <inttypes.h>

#include "relation/describe.h"
#include "request/run.h"

static bool may_see(Run *run, const Graph *graph) {
    return run->request.may_see_graph == NULL || run->request.may_see_graph(&run->request, graph->name);
}

Status list_graphs(Run *run) {
    size_t listed = 0;
    Status status = ENTAIL_OK;
    for (Graph *graph = graph_next(run->db, NULL); graph != NULL; graph = graph_next(run->db, graph)) {
        if (status != ENTAIL_OK || !may_see(run, graph)) continue;
        if (listed++ == 0) status = run_say(run, "Knowledge Graphs:");
        if (status == ENTAIL_OK)
            status = run_say(run, "  %s%s", graph->name, graph == run->graph ? " *" : "");
    }
    return listed == 0 ? run_say(run, "No knowledge graphs found.") : status;
}

static Status list_relation(Run *run, const Snapshot *snapshot, const Relation *relation) {
    Buffer text = buffer_make(&run->db->memory);
    buffer_printf(&text, "  %s (arity: %u, columns: [", relation->name, relation->arity);
    for (uint32_t i = 0; i < relation->arity; i++) {
        if (i > 0) buffer_text(&text, ", ");
        if (relation->schema == NULL)
            buffer_printf(&text, "col%u: any", i);
        else
            buffer_printf(&text, "%s: %s", relation->schema->statement->columns[i].name,
                          relation->schema->statement->columns[i].type_text);
    }
    buffer_printf(&text, "], tuples: %" PRIu64 ")",
                  stored_rows(&run->graph->store, &snapshot->source.facts, relation).count);
    return run_say_text(run, buffer_move(&text, &run->arena).data);
}

Status list_relations(Run *run, const Snapshot *snapshot) {
    const Catalog *catalog = snapshot->catalog;
    size_t listed = 0;
    for (size_t i = 0; i < catalog->relations.count; i++) {
        if (!catalog->relations.items[i]->has_facts || relation_is_hidden(catalog->relations.items[i]))
            continue;
        if (listed++ == 0) TRY(run_say(run, "Relations:"));
        TRY(list_relation(run, snapshot, catalog->relations.items[i]));
    }
    return listed == 0 ? run_say(run, "No relations in current knowledge graph.") : ENTAIL_OK;
}

Status list_types(Run *run, const Catalog *catalog) {
    TRY(run_say(run, "%s", catalog->types.count > 0 ? "Types:" : "No types."));
    for (size_t i = 0; i < catalog->types.count; i++)
        TRY(run_say(run, "  %.*s", BYTES_ARG(catalog->types.items[i]->text)));
    return ENTAIL_OK;
}

Status list_rules(Run *run, const Catalog *catalog) {
    size_t listed = 0;
    for (size_t i = 0; i < catalog->relations.count; i++) {
        const Relation *relation = catalog->relations.items[i];
        if (!relation->is_rule) continue;
        if (listed++ == 0) TRY(run_say(run, "Rules:"));
        TRY(run_say(run, "  %s (%zu clause(s))", relation->name, relation->clauses.count));
    }
    return listed == 0 ? run_say(run, "No rules defined.") : ENTAIL_OK;
}

Status list_clauses(Run *run, const Catalog *catalog, const char *name, Error *err) {
    const Relation *relation = catalog_find(catalog, name);
    if (relation == NULL || !relation->is_rule)
        return error_set(err, ENTAIL_NOT_FOUND, "Rule '%s' not found.", name);
    Buffer text = buffer_make(&run->db->memory);
    buffer_printf(&text, "Rule: %s\nClauses:\n", name);
    for (size_t i = 0; i < relation->clauses.count; i++)
        buffer_printf(&text, "  %zu. %.*s\n", i + 1, BYTES_ARG(relation->clauses.items[i]->text));
    return run_say_text(run, buffer_move(&text, &run->arena).data);
}

Status list_session(Run *run) {
    const Overlay *overlay = &run->session->overlay;
    if (overlay->facts.count + overlay->rules.count == 0) return run_say(run, "No session data defined.");
    if (overlay->facts.count > 0) TRY(run_say(run, "Session facts (%zu):", overlay->facts.count));
    for (size_t i = 0; i < overlay->facts.count; i++)
        TRY(run_say_text(run, arena_printf(&run->arena, "  %s", overlay->facts.items[i]->text.data)));
    if (overlay->rules.count > 0) TRY(run_say(run, "Session rules (%zu):", overlay->rules.count));
    for (size_t i = 0; i < overlay->rules.count; i++)
        TRY(run_say_text(
            run, arena_printf(&run->arena, "  %zu. %.*s", i + 1, BYTES_ARG(overlay->rules.items[i]->text))));
    return ENTAIL_OK;
}

Status list_status(Run *run) {
    Db *db = run->db;
    size_t graphs = 0;
    for (Graph *graph = graph_next(db, NULL); graph != NULL; graph = graph_next(db, graph))
        graphs += may_see(run, graph);
    TRY(run_say(run, "Server Status"));
    const char *health = db->log != NULL && log_is_unwritable(db->log) ? "degraded" : "healthy";
    TRY(run_say(run, "  Health: %s", db->log != NULL && log_is_read_only(db->log) ? "read-only" : health));
    TRY(run_say(run, "  Version: %s", ENTAIL_VERSION));
    TRY(run_say(run, "  Uptime: %" PRId64 " seconds", (db_now_us(db) - db->opened_us) / 1000000));
    if (run->request.may_see_graph == NULL)
        TRY(run_say(run, "  Total queries: %" PRIu64, (uint64_t)db->queries));
    return run_say(run, "  Knowledge graphs: %zu", graphs);
}

Status list_backup(Run *run) {
    pthread_mutex_lock(&run->db->lock);
    BackupReport report = run->db->backup;
    pthread_mutex_unlock(&run->db->lock);
    switch (report.state) {
    case BACKUP_NONE: return run_say(run, "No backup has been made since the server started.");
    case BACKUP_RUNNING:
        return run_say(run, "Backup running: revision %" PRIu64 " to %s", report.revision, report.folder);
    case BACKUP_FAILED: return run_say(run, "Backup failed: %s", report.failure.message);
    default:
        TRY(run_say(run, "Backup complete: revision %" PRIu64 " in %s", report.revision, report.folder));
        return run_say(run, "  %" PRIu64 " fact(s), written in %" PRId64 " ms", report.facts,
                       report.took_us / 1000);
    }
}

Status list_settings(Run *run, const Catalog *catalog, StatementKind kind) {
    if (kind == COMMAND_STRICT_SHOW)
        return run_say(run, "Strict mode is %s.", catalog_is_strict(catalog) ? "on" : "off");
    bool keys = kind == COMMAND_KEY_LIST;
    size_t listed = 0;
    for (size_t i = 0; i < catalog->relations.count; i++) {
        const Relation *relation = catalog->relations.items[i];
        if (relation_setting(relation, keys ? SETTING_KEY : SETTING_EXPIRY) == NULL ||
            relation_is_hidden(relation))
            continue;
        if (listed++ == 0) TRY(run_say(run, "%s", keys ? "Keys:" : "Expiring relations:"));
        Buffer text = buffer_make(&run->db->memory);
        buffer_text(&text, "  ");
        (keys ? describe_key : describe_expiry)(&text, relation);
        TRY(run_say_text(run, buffer_move(&text, &run->arena).data));
    }
    return listed > 0 ? ENTAIL_OK : run_say(run, "%s", keys ? "No keys." : "No expiring relations.");
}

static Status list_indexes(Run *run, const Snapshot *snapshot) {
    size_t before = run->messages.count;
    VectorIndex index;
    for (IndexPosition at = {0}; index_next(snapshot->catalog, &at, &index);) {
        const char *text =
            arena_printf(&run->arena, "Index '%s' on %s.%s (type: hnsw, metric: %s, vectors: %" PRIu64 ")",
                         index.setting->name, index.relation->name, index_column_name(index),
                         metric_name(index_metric(index.setting)),
                         index_entries(snapshot->store, &snapshot->source.facts, index.setting).count);
        TRY(run_say_text(run, text));
    }
    return run->messages.count > before ? ENTAIL_OK : run_say(run, "No indexes.");
}

Status describe_indexes(Run *run, const Snapshot *snapshot, const Statement *command, Error *err) {
    if (index_verb(command) == INDEX_LIST) return list_indexes(run, snapshot);
    VectorIndex index;
    IndexBase base;
    TRY(index_find(snapshot->catalog, bytes_of(command->words[1]), &index, err));
    Tree entries = index_entries(snapshot->store, &snapshot->source.facts, index.setting);
    TRY(indexer_open_base(&run->graph->indexers, index.setting, &base));
    bool behind = entries.count > ENTRIES_SCANNED_MAX && base.entries.root != entries.root;
    hnsw_reader_close(base.reader);
    snapshot_release(base.pin);
    const char *text =
        arena_printf(&run->arena,
                     "Index '%s': relation=%s, column=%s, type=hnsw, metric=%s, vectors=%" PRIu64
                     ", tombstones=%zu, dimension=%zu",
                     index.setting->name, index.relation->name, index_column_name(index),
                     metric_name(index_metric(index.setting)), entries.count, base.counts.dead,
                     entries_dimension(&entries));
    TRY(run_say_text(run, text));
    return behind ? run_say(run, "Catching up: searches scan the vectors that are not linked yet.")
                  : ENTAIL_OK;
}
