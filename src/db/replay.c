/* Builds the graphs from the checkpoint and the log. It reads no clock and runs no rule.
 *
 * A checkpoint may hold commits that the log after it holds too. Each graph there names its revision, and the
 * checkpoint names the last graph that had been made, so those are known and skipped. */
#include "base/map.h"
#include "db/entries.h"
#include "db/indexes.h"

#define REVISION_LIMIT (UINT64_C(1) << 53)

typedef struct {
    Db *db;
    Map graphs_by_id;
    uint64_t last_checkpointed_id;
    Buffer scratch;
} Replay;

static Bytes id_key(const uint64_t *id) { return (Bytes){(const char *)id, sizeof *id}; }

static uint64_t read_revision(Replay *replay, RecordReader *reader) {
    uint64_t revision = read_number(reader);
    reader->failed |= revision >= REVISION_LIMIT;
    if (!reader->failed && revision > replay->db->revision) replay->db->revision = revision;
    return revision;
}

static Status replay_rows_into(Replay *replay, Graph *graph, Tree *tree, RecordReader *reader) {
    Value row[ARITY_MAX];
    for (uint64_t change; (change = read_number(reader)) != ROWS_END;) {
        reader->failed |= change > ROW_DELETED;
        TRY(entry_read_row(graph, reader, &replay->scratch, tree->layout.width, row));
        bool changed = false;
        TRY(change == ROW_INSERTED ? tree_insert(&graph->ledger.edit, tree, row, &changed)
                                   : tree_erase(&graph->ledger.edit, tree, row, &changed));
    }
    return ENTAIL_OK;
}

static Status replay_rows(Replay *replay, Graph *graph, const EntryHead *head, RecordReader *reader,
                          Error *err) {
    const Relation *relation = NULL;
    Root root;
    TRY(entry_find_relation(graph->replayed_catalog, head, &relation, err));
    TRY(ledger_open_table(&graph->ledger, stored_key(&graph->store, head->name, relation->arity),
                          relation->arity, &root));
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
    for (EntryHead head; entry_next(reader, &head);) {
        if (head.kind == ENTRY_ROWS)
            TRY(replay_rows(replay, graph, &head, reader, err));
        else if (head.kind == ENTRY_NOTICES)
            (void)read_notices(reader);
        else
            TRY(entry_edit_catalog(graph, &graph->replayed_catalog, &head, reader, err));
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
        return record_not_understood(err, "a graph that exists already");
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
    default: return record_not_understood(err, "an unknown kind of record");
    }
    return record_check_end(&reader, err);
}

static void pass_on_warning(void *context, const char *message) {
    db_warn(((Replay *)context)->db, "%s", message);
}

Status db_recover(Db *db, const char *directory, bool keep_log, Error *err) {
    /* The log goes on warning through this context. */
    Replay *replay = ARENA_NEW(&db->texts, Replay);
    TRY_ALLOC(replay);
    *replay = (Replay){db, map_make(&db->memory), 0, buffer_make(&db->memory)};
    LogOptions options = {.directory = directory,
                          .replay = replay_record,
                          .warn = pass_on_warning,
                          .context = replay,
                          .remote = db->options.remote_log};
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
    if (replay->last_checkpointed_id > db->last_graph_id) db->last_graph_id = replay->last_checkpointed_id;
    return status;
}
