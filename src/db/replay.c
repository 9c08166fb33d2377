/* Builds the graphs from the checkpoint and the log. It reads no clock and runs no rule.
 *
 * A checkpoint may hold commits that the log after it holds too. Each graph there names its revision, and the
 * checkpoint names the last graph that had been made, so those are known and skipped. */
#include "base/map.h"
#include "db/graph.h"

#define REVISION_LIMIT (UINT64_C(1) << 53)

/* Writing so much takes about as long as the syncs of starting a segment. */
enum { LARGE_COMMIT_BYTES = 4 << 20 };

typedef struct {
    Db *db;
    Map graphs_by_id;
    uint64_t last_checkpointed_id;
    Applier applier;
    Graph *graph; /* The one that the applier was last given. It is held, and so stays loaded. */
} Replay;

static Bytes id_key(const uint64_t *id) { return (Bytes){(const char *)id, sizeof *id}; }

static uint64_t read_revision(Replay *replay, RecordReader *reader) {
    uint64_t revision = read_number(reader);
    reader->failed |= revision >= REVISION_LIMIT;
    if (!reader->failed && revision > replay->db->revision) replay->db->revision = revision;
    return revision;
}

/* Before another graph's commit, and before this one is dropped or opened. */
static Status leave_graph(Replay *replay, Error *err) {
    Graph *graph = replay->graph;
    if (graph == NULL) return ENTAIL_OK;
    replay->graph = NULL;
    Status status = applier_flush(&replay->applier, err);
    expiry_expect_applied(graph, &replay->applier);
    capacity_recount(graph);
    graph_release(graph);
    return status;
}

static Status replay_commit(Replay *replay, Bytes record, RecordReader *reader, bool from_checkpoint,
                            Error *err) {
    uint64_t id = read_number(reader);
    uint64_t revision = read_revision(replay, reader);
    Graph *graph = map_get(&replay->graphs_by_id, id_key(&id));
    /* A commit may race with the drop of its graph, and be logged after it. */
    if (graph == NULL || (!from_checkpoint && revision <= graph->replayed_revision)) {
        reader->rest.length = 0;
        return ENTAIL_OK;
    }
    if (!graph_is_loaded(graph)) {
        reader->rest.length = 0;
        return residence_add_commit(graph, record, revision, err);
    }
    if (graph != replay->graph) {
        TRY(leave_graph(replay, err));
        replay->graph = graph_hold(graph);
    }
    replay->applier.working = &graph->working;
    replay->applier.catalog = &graph->replayed_catalog;
    replay->applier.revision = graph->replayed_revision = revision;
    TRY(applier_apply(&replay->applier, reader, err));
    capacity_recount(graph);
    residents_make_room(replay->db, 0);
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
    case RECORD_COMMIT: TRY(replay_commit(replay, record, &reader, from_checkpoint, err)); break;
    case RECORD_DROP_GRAPH:
        TRY(leave_graph(replay, err));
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
    *replay = (Replay){db, map_make(&db->memory), 0, applier_make(&db->memory), NULL};
    LogOptions options = {.directory = directory,
                          .replay = replay_record,
                          .warn = pass_on_warning,
                          .context = replay,
                          .remote = db->options.remote_log,
                          .large_commit_bytes = LARGE_COMMIT_BYTES};
    Status status =
        keep_log ? log_open(&db->memory, &options, &db->log, err) : log_read(&db->memory, &options, err);
    map_free(&replay->graphs_by_id);
    if (status == ENTAIL_OK) status = leave_graph(replay, err);
    graph_release(replay->graph);
    applier_free(&replay->applier);
    for (size_t i = 0; status == ENTAIL_OK && i < db->graphs.count; i++)
        if (graph_is_loaded(db->graphs.items[i])) status = graph_open(db->graphs.items[i]);
    db->reserved_revision = db->revision;
    if (replay->last_checkpointed_id > db->last_graph_id) db->last_graph_id = replay->last_checkpointed_id;
    return status;
}
