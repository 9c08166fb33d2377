/* Applies the leader's commits to a graph that is in use. The process cannot begin to lead before the batch
 * is done, so nothing else of its group is logged. */
#include "db/follow.h"

enum { BATCH_OVERHEAD_BYTES = 1024 };

typedef struct {
    ReplicationBatch *batch;
    Group *group;
    Applier applier;
} Applying;

/* The internal graph holds no vectors. */
static Status note_internal_row(void *context, const Relation *relation, const Value *row, bool inserted) {
    InternalRows *out = ((Applying *)context)->batch->internal;
    Datum *values = ARENA_ARRAY(&out->arena, Datum, relation->arity);
    const char *name = arena_text(&out->arena, bytes_of(relation->name));
    TRY_ALLOC(values != NULL && name != NULL);
    for (uint32_t i = 0; i < relation->arity; i++) {
        values[i] = value_datum(row[i]);
        if (values[i].type == TYPE_STRING)
            TRY_ALLOC(values[i].text.data = arena_text(&out->arena, values[i].text));
    }
    TRY_ALLOC(ARENA_PUSH(&out->arena, out->rows, (InternalRow){name, values, relation->arity, inserted}));
    return ENTAIL_OK;
}

static Status note_notices(void *context, RecordedNotices recorded) {
    ReplicationBatch *batch = ((Applying *)context)->batch;
    Group *group = ((Applying *)context)->group;
    if (recorded.rules_changed) {
        TRY(catalog_own(&group->catalog));
        group->catalog->rules_revision = group->revision;
    }
    for (uint64_t i = 0; i < recorded.count; i++) {
        RecordedNotice notice = read_notice(&recorded.list);
        Change change = {notice.kind, .operation = arena_text(&batch->arena, notice.operation),
                         .subject = arena_text(&batch->arena, notice.subject), .count = notice.count,
                         .origin = (void *)(uintptr_t)recorded.origin};
        TRY_ALLOC(change.operation && change.subject && ARENA_PUSH(&batch->arena, batch->changes, change));
    }
    return ENTAIL_OK;
}

static Status apply_commit(Applying *applying, RecordReader reader, Error *err) {
    Group *group = applying->group;
    uint64_t revision = read_number(&reader);
    if (revision <= group->revision) return record_not_understood(err, "a revision that falls");
    applying->applier.revision = group->revision = revision;
    if (reader.rest.length == 0) { /* A tick. */
        working_freeze(&group->graph->working);
        return writer_take_tick(group->graph);
    }
    TRY(applier_apply(&applying->applier, &reader, err));
    return record_check_end(&reader, err);
}

static Status apply_batch(WriteOp *op, Group *group, Error *err) {
    ReplicationBatch *batch = CONTAINER_OF(op, ReplicationBatch, op);
    Graph *graph = group->graph;
    TRY(backlog_begin(batch, err));
    Applying applying = {batch, group, applier_make(&graph->memory)};
    applying.applier.working = &graph->working;
    applying.applier.catalog = &group->catalog;
    applying.applier.on_row = batch->internal != NULL ? note_internal_row : NULL;
    applying.applier.on_notices = note_notices;
    applying.applier.context = &applying;
    Savepoint savepoint = working_save(&graph->working);
    Catalog *catalog = catalog_hold(group->catalog);
    uint64_t revision = group->revision;
    MemoryClaim former = memory_claim_at_least(CLAIM_VITAL);
    Status status = ENTAIL_OK;
    for (size_t i = 0; status == ENTAIL_OK && i < batch->commits.count; i++)
        status = apply_commit(&applying, (RecordReader){batch->commits.items[i], false}, err);
    if (status == ENTAIL_OK) status = applier_flush(&applying.applier, err);
    memory_claim_at_least(former);
    applier_free(&applying.applier);
    catalog_release(status == ENTAIL_OK ? catalog : group->catalog);
    if (status == ENTAIL_OK) {
        expiry_expect_applied(graph, &applying.applier);
        return ENTAIL_OK;
    }
    working_roll_back(&graph->working, savepoint);
    group->catalog = catalog;
    group->revision = revision;
    backlog_fail(batch, status, error_message(err, status)); /* Now, since its group may hold the next. */
    return status;
}

/* The listener is told first, since the records after this batch may drop the graph. */
static void end_batch(WriteOp *op, Snapshot *snapshot) {
    (void)snapshot;
    ReplicationBatch *batch = CONTAINER_OF(op, ReplicationBatch, op);
    for (size_t i = 0; op->status == ENTAIL_OK && i < batch->changes.count; i++)
        db_notify(batch->graph->db, batch->graph, batch->changes.items[i]);
    if (op->status != ENTAIL_OK) backlog_fail(batch, op->status, op->failure);
    backlog_remove(batch);
    Graph *graph = batch->graph;
    arena_free(&batch->arena);
    graph_release(graph);
}

ReplicationBatch *replication_batch_new(Graph *graph, uint64_t position) {
    Arena arena = arena_make(&graph->db->memory);
    ReplicationBatch *batch = ARENA_NEW(&arena, ReplicationBatch);
    if (batch != NULL)
        *batch = (ReplicationBatch){
            .graph = graph, .position = position, .bytes = BATCH_OVERHEAD_BYTES, .arena = arena};
    else
        graph_release(graph);
    return batch;
}

void replication_batch_start(ReplicationBatch *batch) {
    batch->op = (WriteOp){.apply = apply_batch, .done = end_batch, .arena = &batch->arena};
    backlog_add(batch);
    writer_enqueue(batch->graph, &batch->op, false);
}
