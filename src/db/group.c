/* Transactions as part of a writer's group. */
#include "db/graph.h"
#include "record/record.h"

static Source warm_source(void *graph) { return views_source(((Graph *)graph)->views); }

static void note_solved(void *graph, const Statement *statement, uint64_t steps) {
    hot_queries_note(&((Graph *)graph)->hot_queries, statement, steps);
}

WriteTarget graph_as_target(Graph *graph, WorkingRoots *working, Catalog *catalog) {
    return (WriteTarget){working, catalog, &graph->indexers, .name = graph->name};
}

Status group_check_leads(const Group *group, Error *err) {
    if (!db_is_following(group->graph->db)) return ENTAIL_OK;
    return error_set(err, ENTAIL_OVERLOADED,
                     "The cluster's leader is changing, and nothing was applied. Try again.");
}

Status group_check_log(const Group *group, Error *err) {
    Log *log = group->graph->db->log;
    if (log == NULL || !log_is_read_only(log)) return ENTAIL_OK;
    return error_set(
        err, ENTAIL_READ_ONLY,
        "The store is read-only, since the outcome of a commit is unknown. Restart the server to recover.");
}

/* It grows with the wait, so that a slice is computed in the end even if the backlog is endless. A view that
 * is still behind after several rounds may never catch up. */
uint64_t group_patience(const Group *group, const WriteOp *op) {
    enum { ROUNDS_AWAITED_MAX = 3, STEPS_PER_US_WAITED = 1 };
    Graph *graph = group->graph;
    uint64_t budget = graph->db->options.commit_budget;
    if (op->first_postponed_us == 0) return budget;
    if (views_stats(graph->views).rounds - op->first_rounds >= ROUNDS_AWAITED_MAX) return 0;
    return budget + (uint64_t)(db_now_us(graph->db) - op->first_postponed_us) * STEPS_PER_US_WAITED;
}

void group_begin(Group *group, Transaction *transaction, const WriteCaller *caller) {
    Graph *graph = group->graph;
    WriteTarget target = graph_as_target(graph, &graph->working, group->catalog);
    target.check_size = graph->internal ? NULL : capacity_check;
    target.logs_each_row = graph->internal;
    target.source = warm_source;
    target.solved = note_solved;
    target.context = graph;
    transaction_begin(transaction, target, caller);
}

/* The listener hears of them after the operation is done, which may have freed the transaction's arena. */
static Status keep_changes(Group *group, const Changes *changes, void *origin) {
    for (size_t i = 0; i < changes->count; i++) {
        Change change = changes->items[i];
        change.subject = arena_text(&group->arena, bytes_of(change.subject));
        change.origin = origin;
        TRY_ALLOC(change.subject && ARENA_PUSH(&group->arena, group->changes, change));
    }
    return ENTAIL_OK;
}

Status group_record(Group *group, WriteOp *op, Transaction *transaction, void *origin, Error *err) {
    Graph *graph = group->graph;
    if (!transaction_has_changes(transaction)) return ENTAIL_OK;
    TRY_ALLOC(LIST_RESERVE(&graph->memory, group->record_ends, group->record_ends.count + 1));
    TRY(db_next_revision(graph->db, &op->revision, err));
    record_commit(&graph->records, graph->id, op->revision);
    TRY(transaction_record(transaction, op->revision, &graph->records, err));
    if (graph->db->options.remote_log != NULL)
        record_notices(&graph->records, origin, transaction->rules_changed, transaction->changes.items,
                       transaction->changes.count);
    TRY(buffer_status(&graph->records));
    TRY(keep_changes(group, &transaction->changes, origin));
    op->logged = true;
    return ENTAIL_OK;
}

Status group_end(Group *group, WriteOp *op, Transaction *transaction, Status status) {
    Graph *graph = group->graph;
    op->logged &= status == ENTAIL_OK;
    group->has_transactions |= status == ENTAIL_OK;
    if (!op->logged && transaction->used_source) views_return_to(graph->views, &transaction->savepoint.roots);
    Catalog *catalog = transaction_end(transaction, op->logged);
    if (!op->logged) return status;
    expiry_expect(graph, transaction->next_expiry_ms);
    catalog_release(group->catalog);
    group->catalog = catalog;
    group->revision = op->revision;
    group->record_ends.items[group->record_ends.count++] = graph->records.length;
    return status;
}
