/* Builds the graphs from the checkpoint and the log. It reads no clock and runs no rule.
 *
 * A checkpoint may hold commits that the log after it holds too. Each graph there names its revision, and the
 * checkpoint names the last graph that had been made, so those are known and skipped. */
#include "base/map.h"
#include "db/graph.h"
#include "db/indexes.h"
#include "db/record.h"

#define REVISION_LIMIT (UINT64_C(1) << 53)

typedef struct {
    Db *db;
    Map graphs_by_id;
    uint64_t last_checkpointed_id;
    Buffer scratch;
} Replay;

static Status not_understood(Error *err, const char *what) {
    return error_set(err, ENTAIL_CORRUPT,
                     "the record is intact but not understood (%s); a later version may have written it",
                     what);
}

static Bytes id_key(const uint64_t *id) { return (Bytes){(const char *)id, sizeof *id}; }

static uint64_t read_revision(Replay *replay, RecordReader *reader) {
    uint64_t revision = read_number(reader);
    reader->failed |= revision >= REVISION_LIMIT;
    if (!reader->failed && revision > replay->db->revision) replay->db->revision = revision;
    return revision;
}

static Status read_declaration(Graph *graph, Bytes text, StatementKind kind, const Relation *relation,
                               Declaration **out, Error *err) {
    TRY(declaration_parse(&graph->memory, text, out, err));
    const Statement *statement = (*out)->statement;
    if (statement->kind == kind && statement->arity == relation->arity &&
        strcmp(statement->name, relation->name) == 0)
        return ENTAIL_OK;
    declaration_release(*out);
    *out = NULL;
    return not_understood(err, "a rule or schema of another relation");
}

/* Leaves the relation with no schema, clauses or settings. */
static Status reset_relation(Graph *graph, const char *name, Relation **relation) {
    bool first = false;
    TRY(catalog_edit(&graph->replayed_catalog, name, relation, &first));
    relation_clear_clauses(*relation);
    declaration_release((*relation)->schema);
    (*relation)->schema = NULL;
    settings_free(&graph->memory, &(*relation)->settings);
    return ENTAIL_OK;
}

static Status replay_relation(Graph *graph, const char *name, RecordReader *reader, Error *err) {
    uint64_t arity = read_number(reader);
    uint64_t flags = read_number(reader);
    Relation *relation = NULL;
    TRY(reset_relation(graph, name, &relation));
    if (arity > ARITY_MAX || flags > (RELATION_HAS_FACTS | RELATION_IS_RULE) ||
        (relation->has_facts && (relation->arity != arity || (flags & RELATION_HAS_FACTS) == 0)))
        return not_understood(err, "a relation's arity or flags");
    relation->arity = (uint32_t)arity;
    relation->has_facts = (flags & RELATION_HAS_FACTS) != 0;
    relation->is_rule = (flags & RELATION_IS_RULE) != 0;
    Bytes schema = read_text(reader);
    if (schema.length > 0)
        TRY(read_declaration(graph, schema, STATEMENT_SESSION_SCHEMA, relation, &relation->schema, err));
    for (uint64_t count = read_number(reader); count > 0 && !reader->failed; count--) {
        TRY_ALLOC(LIST_RESERVE(&graph->memory, relation->clauses, relation->clauses.count + 1));
        TRY(read_declaration(graph, read_text(reader), STATEMENT_SESSION_RULE, relation,
                             &relation->clauses.items[relation->clauses.count], err));
        relation->clauses.count++;
    }
    return ENTAIL_OK;
}

static Status replay_settings(Graph *graph, const char *name, RecordReader *reader, Error *err) {
    const Relation *known = catalog_find(graph->replayed_catalog, name);
    if (known == NULL || known->arity == 0 || (!known->has_facts && known->schema == NULL))
        return not_understood(err, "settings of an unknown relation");
    Relation *relation = NULL;
    bool first = false;
    TRY(catalog_edit(&graph->replayed_catalog, name, &relation, &first));
    return read_settings(reader, &graph->memory, relation->arity, &relation->settings);
}

static Status replay_graph_settings(Graph *graph, RecordReader *reader) {
    settings_free(&graph->memory, &graph->replayed_catalog->settings);
    return read_settings(reader, &graph->memory, 0, &graph->replayed_catalog->settings);
}

static Status replay_drop_relation(Graph *graph, const char *name) {
    Relation *relation = NULL;
    TRY(reset_relation(graph, name, &relation));
    TRY(ledger_drop_table(&graph->ledger, stored_key(&graph->store, name, relation->arity)));
    relation->has_facts = relation->is_rule = false;
    catalog_tidy(graph->replayed_catalog, name);
    return ENTAIL_OK;
}

static Status replay_rows_into(Replay *replay, Graph *graph, Tree *tree, RecordReader *reader) {
    Value row[ARITY_MAX];
    for (uint64_t change; (change = read_number(reader)) != ROWS_END;) {
        reader->failed |= change > ROW_DELETED;
        for (size_t i = 0; i < tree->layout.width; i++)
            TRY(intern(graph->store.interner, read_value(reader, &replay->scratch), &row[i], NULL));
        TRY(buffer_status(&replay->scratch));
        bool changed = false;
        TRY(change == ROW_INSERTED ? tree_insert(&graph->ledger.edit, tree, row, &changed)
                                   : tree_erase(&graph->ledger.edit, tree, row, &changed));
    }
    return ENTAIL_OK;
}

static Status replay_rows(Replay *replay, Graph *graph, const char *name, RecordReader *reader, Error *err) {
    const Relation *relation = catalog_find(graph->replayed_catalog, name);
    if (relation == NULL || !relation->has_facts) return not_understood(err, "rows of an unknown relation");
    Root root;
    TRY(ledger_open_table(&graph->ledger, stored_key(&graph->store, name, relation->arity), relation->arity,
                          &root));
    Status status = replay_rows_into(replay, graph, &root.tree, reader);
    ledger_close_table(&graph->ledger, &root);
    return status;
}

static Status replay_commit(Replay *replay, RecordReader *reader, bool from_checkpoint, Error *err) {
    uint64_t id = read_number(reader);
    uint64_t revision = read_revision(replay, reader);
    Graph *graph = map_get(&replay->graphs_by_id, id_key(&id));
    /* A commit may race with the drop of its graph, and be logged after it. */
    if (graph == NULL || (!from_checkpoint && revision <= graph->replayed_revision)) {
        reader->rest.length = 0;
        return ENTAIL_OK;
    }
    graph->replayed_revision = revision;
    while (reader->rest.length > 0 && !reader->failed) {
        char name[RELATION_NAME_BYTES_MAX + 1];
        uint64_t kind = read_number(reader);
        if (kind != ENTRY_GRAPH_SETTINGS) read_name(reader, name, RELATION_NAME_BYTES_MAX);
        switch (kind) {
        case ENTRY_RELATION: TRY(replay_relation(graph, name, reader, err)); break;
        case ENTRY_DROP_RELATION: TRY(replay_drop_relation(graph, name)); break;
        case ENTRY_ROWS: TRY(replay_rows(replay, graph, name, reader, err)); break;
        case ENTRY_SETTINGS: TRY(replay_settings(graph, name, reader, err)); break;
        case ENTRY_GRAPH_SETTINGS: TRY(replay_graph_settings(graph, reader)); break;
        default: return not_understood(err, "an unknown kind of entry");
        }
    }
    return ENTAIL_OK;
}

static Status replay_graph(Replay *replay, RecordReader *reader, bool from_checkpoint, Error *err) {
    char name[GRAPH_NAME_BYTES_MAX + 1];
    uint64_t id = read_revision(replay, reader);
    uint64_t revision = read_revision(replay, reader);
    read_name(reader, name, GRAPH_NAME_BYTES_MAX);
    if (reader->failed || (!from_checkpoint && id <= replay->last_checkpointed_id)) return ENTAIL_OK;
    if (db_has_graph(replay->db, name) || map_get(&replay->graphs_by_id, id_key(&id)) != NULL)
        return not_understood(err, "a graph that exists already");
    Graph *graph = NULL;
    TRY(graph_add(replay->db, name, id, &graph));
    graph->replayed_revision = revision;
    return map_put(&replay->graphs_by_id, id_key(&graph->id), graph);
}

static Status replay_record(void *context, Bytes record, bool from_checkpoint, Error *err) {
    Replay *replay = context;
    RecordReader reader = {record, false};
    uint64_t id = 0;
    Graph *dropped = NULL;
    switch (read_number(&reader)) {
    case RECORD_RESERVE: read_revision(replay, &reader); break;
    case RECORD_CHECKPOINT: replay->last_checkpointed_id = read_revision(replay, &reader); break;
    case RECORD_GRAPH: TRY(replay_graph(replay, &reader, from_checkpoint, err)); break;
    case RECORD_COMMIT: TRY(replay_commit(replay, &reader, from_checkpoint, err)); break;
    case RECORD_DROP_GRAPH:
        id = read_number(&reader);
        dropped = map_remove(&replay->graphs_by_id, id_key(&id));
        if (dropped != NULL) graph_unlist(dropped);
        break;
    default: return not_understood(err, "an unknown kind of record");
    }
    return reader.failed || reader.rest.length > 0 ? not_understood(err, "a malformed field") : ENTAIL_OK;
}

static void pass_on_warning(void *context, const char *message) {
    db_warn(((Replay *)context)->db, "%s", message);
}

Status db_recover(Db *db, const char *directory, bool keep_log, Error *err) {
    /* The log goes on warning through this context. */
    Replay *replay = ARENA_NEW(&db->texts, Replay);
    TRY_ALLOC(replay);
    *replay = (Replay){db, map_make(&db->memory), 0, buffer_make(&db->memory)};
    LogOptions options = {
        .directory = directory, .replay = replay_record, .warn = pass_on_warning, .context = replay};
    Status status =
        keep_log ? log_open(&db->memory, &options, &db->log, err) : log_read(&db->memory, &options, err);
    map_free(&replay->graphs_by_id);
    buffer_free(&replay->scratch);
    for (size_t i = 0; status == ENTAIL_OK && i < db->graphs.count; i++) {
        Graph *graph = db->graphs.items[i];
        if (keep_log) status = expiry_recover(graph);
        if (status == ENTAIL_OK) status = indexes_restore(graph, err);
        if (status == ENTAIL_OK) status = graph_open(graph);
        if (status == ENTAIL_CORRUPT)
            error_wrap(err, status, "%s: the graph '%s' is intact but not understood", directory,
                       graph->name);
    }
    db->reserved_revision = db->revision;
    return status;
}
