#include "db/writer.h"

#include <time.h>

#include "db/graph.h"
#include "record/record.h"

/* The first two bound how long the first of a group waits for the last. */
enum {
    GROUP_OPS_MAX = 256,
    GROUP_US_MAX = 4000,
    KEPT_RECORD_BYTES = 256 * 1024,
    RETRY_PAUSE_NS = 10000000,
    RULE_CHANGES_LISTED_MAX = 64
};

typedef struct {
    Group group;
    List ended;
    size_t taken;
    bool has_after_log; /* Such operations waited when it last looked. */
    Snapshot *before;
    Snapshot *next; /* Allocated first, so that nothing can fail once the group is durable. */
    Savepoint savepoint;
    int64_t since_us, log_us, until_us;
} Turn;

static bool serve_waiting(Graph *graph);

/* The lock is held. With `may_serve`, the caller would only sleep, and handing over costs more than a small
 * commit does. */
static void unlock_and_schedule(Graph *graph, bool may_serve) {
    Writer *writer = &graph->writer;
    bool is_idle = !writer->turn_is_scheduled;
    writer->turn_is_scheduled = true;
    if (is_idle) graph_hold(graph);
    pthread_mutex_unlock(&writer->lock);
    if (!is_idle) return;
    if (!may_serve || serve_waiting(graph))
        pool_submit(graph->db->writers, &writer->turn);
    else
        graph_release(graph);
}

void writer_want_turn(Graph *graph) {
    pthread_mutex_lock(&graph->writer.lock);
    graph->writer.turn_is_wanted = true;
    unlock_and_schedule(graph, false);
}

void writer_want_tick(Graph *graph) {
    pthread_mutex_lock(&graph->writer.lock);
    graph->writer.turn_is_wanted = graph->writer.tick_is_wanted = true;
    unlock_and_schedule(graph, false);
}

void writer_enqueue(Graph *graph, WriteOp *op, bool may_serve) {
    ASSERT(!list_is_linked(&op->link) && op->snapshot == NULL);
    op->queued_us = db_now_us(graph->db);
    op->logged = false;
    pthread_mutex_lock(&graph->writer.lock);
    list_append(op->after_log ? &graph->writer.after_log : &graph->writer.queue, &op->link);
    graph->writer.counted += op->is_counted;
    unlock_and_schedule(graph, may_serve);
}

void writer_end_subscription(Graph *graph, Subscription *subscription) {
    pthread_mutex_lock(&graph->writer.lock);
    list_append(&graph->writer.ended, &subscription_link(subscription)->link);
    graph->writer.turn_is_wanted = true;
    unlock_and_schedule(graph, false);
}

/* The lock is held, as for the next. */
static void dequeue(Graph *graph, WriteOp *op) {
    list_remove(&op->link);
    if (!op->is_counted) return;
    graph->writer.counted--;
    graph->db->queued_writes--;
}

static WriteOp *take_op(Graph *graph, Turn *turn) {
    Writer *writer = &graph->writer;
    WriteOp *op = LIST_FRONT(&writer->queue, WriteOp, link);
    if (op != NULL) {
        dequeue(graph, op);
        list_append(&turn->group.ops, &op->link);
    }
    turn->group.is_complete = list_is_empty(&writer->queue) || ++turn->taken == GROUP_OPS_MAX;
    turn->has_after_log = !list_is_empty(&writer->after_log);
    return op;
}

/* Operations are taken only when their time has come, since until then they can be withdrawn. */
static void begin_turn(Graph *graph, Turn *turn) {
    Writer *writer = &graph->writer;
    pthread_mutex_lock(&writer->lock);
    if (writer->tick_is_wanted) list_append(&turn->group.ops, &writer->tick.link);
    const WriteOp *first = take_op(graph, turn);
    list_move(&turn->ended, &writer->ended);
    writer->tick_is_wanted = writer->turn_is_wanted = false;
    pthread_mutex_unlock(&writer->lock);
    turn->since_us = first != NULL ? first->queued_us : db_now_us(graph->db);
    if (!turn->group.is_complete) turn->until_us = db_now_us(graph->db) + GROUP_US_MAX;
}

/* Or NULL, if the group is to be committed. */
static WriteOp *next_op(Graph *graph, Turn *turn) {
    if (turn->group.is_complete || db_now_us(graph->db) > turn->until_us) return NULL;
    pthread_mutex_lock(&graph->writer.lock);
    WriteOp *op = take_op(graph, turn);
    pthread_mutex_unlock(&graph->writer.lock);
    return op;
}

/* It may not overtake a write, such as an expiry, that came before it. */
static WriteOp *next_after_log(Graph *graph) {
    pthread_mutex_lock(&graph->writer.lock);
    WriteOp *op = LIST_FRONT(&graph->writer.after_log, WriteOp, link);
    const WriteOp *write = LIST_FRONT(&graph->writer.queue, WriteOp, link);
    if (op != NULL && write != NULL && write->queued_us <= op->queued_us) op = NULL;
    if (op != NULL) dequeue(graph, op);
    pthread_mutex_unlock(&graph->writer.lock);
    return op;
}

static void fill_snapshot(Snapshot *snapshot, const Group *group, Source source) {
    snapshot->source = source;
    snapshot->revision = group->revision;
    snapshot->catalog = catalog_hold(group->catalog);
    snapshot_take(snapshot);
}

void group_snapshot(Group *group, Snapshot *snapshot) {
    fill_snapshot(snapshot, group, views_source(group->graph->views));
}

/* A tick that came only because a row is due leaves alone the views that move with every beat. */
Status writer_take_tick(Graph *graph) {
    if (!atomic_exchange(&graph->clock.beat_is_due, false)) return ENTAIL_OK;
    graph->clock.beat_us = db_now_us(graph->db);
    return views_tick(graph->views);
}

/* A tick is a commit of nothing, so that the deltas that it causes have a revision. If it fails, the next one
 * catches up. */
static Status apply_tick(WriteOp *op, Group *group, Error *err) {
    Graph *graph = group->graph;
    if (graph->dropped) return ENTAIL_OK;
    TRY_ALLOC(LIST_RESERVE(&graph->memory, group->record_ends, group->record_ends.count + 1));
    TRY(group_check_leads(group, err));
    TRY(db_next_revision(graph->db, &op->revision, err));

    record_commit(&graph->records, graph->id, op->revision);
    TRY(buffer_status(&graph->records));
    working_freeze(&graph->working);
    TRY(writer_take_tick(graph));
    group->revision = op->revision;
    group->record_ends.items[group->record_ends.count++] = graph->records.length;
    return ENTAIL_OK;
}

static void fail_op(WriteOp *op, Status status, const Error *err) {
    const char *message =
        op->arena != NULL ? arena_text(op->arena, bytes_of(error_message(err, status))) : NULL;
    op->status = status;
    op->failure = message != NULL ? message : error_message(NULL, status);
    snapshot_release(op->snapshot);
    op->snapshot = NULL;
}

static bool is_in(const List *list, const WriteOp *op) {
    LIST_EACH(each, list, WriteOp, link)
        if (each == op) return true;
    return false;
}

void writer_withdraw(Graph *graph, WriteOp *op, Status (*check)(WriteOp *op, Error *err)) {
    Writer *writer = &graph->writer;
    Error err = {{0}};
    pthread_mutex_lock(&writer->lock);
    bool waits = is_in(&writer->queue, op) || is_in(&writer->after_log, op) || is_in(&writer->postponed, op);
    Status status = waits ? check(op, &err) : ENTAIL_OK;
    if (status != ENTAIL_OK) dequeue(graph, op);
    pthread_mutex_unlock(&writer->lock);
    if (status == ENTAIL_OK) return;
    fail_op(op, status, &err);
    op->done(op, NULL);
}

/* Those behind it may overtake it. None is of its session, whose writes come one at a time. */
static void postpone(Graph *graph, WriteOp *op) {
    Writer *writer = &graph->writer;
    snapshot_release(op->snapshot);
    op->snapshot = NULL;
    op->postponed_us = db_now_us(graph->db);
    op->rounds = views_stats(graph->views).rounds;
    if (op->first_postponed_us == 0) {
        op->first_postponed_us = op->postponed_us;
        op->first_rounds = op->rounds;
    }
    pthread_mutex_lock(&writer->lock);
    list_append(&writer->postponed, &op->link);
    writer->has_postponed = true;
    writer->counted += op->is_counted;
    graph->db->queued_writes += op->is_counted;
    pthread_mutex_unlock(&writer->lock);
}

/* Each is tried again when a catch-up task has ended a round, or when its wait has doubled. */
static void resume_postponed(Graph *graph) {
    enum { LEAST_PAUSE_US = 20000 };
    Writer *writer = &graph->writer;
    ViewStats views = views_stats(graph->views);
    int64_t now_us = db_now_us(graph->db);
    pthread_mutex_lock(&writer->lock);
    LIST_EACH(op, &writer->postponed, WriteOp, link)
        if (views.rounds != op->rounds || views.lagging == 0 || graph->unlisted ||
            now_us - op->postponed_us > op->postponed_us - op->first_postponed_us + LEAST_PAUSE_US)
            list_append(&writer->queue, &op->link);
    writer->has_postponed = !list_is_empty(&writer->postponed);
    pthread_mutex_unlock(&writer->lock);
}

static void apply_op(Group *group, WriteOp *op) {
    Buffer *records = &group->graph->records;
    size_t record_start = records->length;
    size_t changes_start = group->changes.count;
    Error err;
    err.message[0] = '\0';
    op->status = op->apply(op, group, &err);
    if (op->status != ENTAIL_OK) {
        records->length = record_start;
        records->failed = false;
        group->changes.count = changes_start;
        if (op->status == STATUS_POSTPONED) {
            postpone(group->graph, op);
            return;
        }
        fail_op(op, op->status, &err);
    }
    op->revision = group->revision;
    op->changes_end = group->changes.count;
}

static Status log_group(const Group *group, Error *err) {
    Bytes records[GROUP_OPS_MAX + 1];
    size_t start = 0;
    for (size_t i = 0; i < group->record_ends.count; start = group->record_ends.items[i++])
        records[i] = (Bytes){group->graph->records.data + start, group->record_ends.items[i] - start};
    return db_log(group->graph->db, records, group->record_ends.count, err);
}

static void undo_group(Turn *turn, Status status, const Error *err) {
    Group *group = &turn->group;
    LIST_EACH(op, &group->ops, WriteOp, link) {
        op->changes_end = 0;
        if (op->status != ENTAIL_OK) continue;
        fail_op(op, status, err);
        if (status == ENTAIL_OUTCOME_UNKNOWN && !op->logged)
            op->status = db_status_when_log_is_down(group->graph->db);
    }
    views_return_to(group->graph->views, &turn->savepoint.roots);
    working_roll_back(&group->graph->working, turn->savepoint);
    catalog_release(group->catalog);
    group->catalog = catalog_hold(turn->before->catalog);
    group->revision = turn->before->revision;
    group->record_ends.count = 0;
}

/* The group's replies and deltas wait for these, so they get only so long. */
static void apply_after_log(Turn *turn) {
    Graph *graph = turn->group.graph;
    int64_t until_us = db_now_us(graph->db) + GROUP_US_MAX;
    WriteOp *op = NULL;
    for (size_t taken = 0; taken < GROUP_OPS_MAX && (op = next_after_log(graph)) != NULL; taken++) {
        Error err = {{0}};
        Status status = op->apply(op, &turn->group, &err);
        if (status != ENTAIL_OK) {
            fail_op(op, status, &err);
            op->done(op, NULL);
        }
        if (db_now_us(graph->db) > until_us) return;
    }
}

/* An edit copies a relation, so one that both catalogs share is as it was. */
static void list_unshared(Graph *graph, const Catalog *catalog, const Catalog *other, RuleChanges *changes) {
    for (size_t i = 0; i < catalog->relations.count && !changes->unlisted; i++) {
        const Relation *relation = catalog->relations.items[i];
        if (catalog_find(other, relation->name) == relation) continue;
        changes->unlisted =
            changes->relations.count == RULE_CHANGES_LISTED_MAX ||
            !LIST_PUSH(&graph->memory, changes->relations, name_key(&graph->store, relation->name));
    }
}

static Source update_views(Turn *turn) {
    Group *group = &turn->group;
    Graph *graph = group->graph;
    Scope scope = {.catalog = group->catalog};
    hot_queries_update(&graph->hot_queries, graph->views, scope_rulebook(&scope), graph->unlisted);
    RuleChanges changes = {.any = group->catalog != turn->before->catalog};
    if (changes.any) list_unshared(graph, turn->before->catalog, group->catalog, &changes);
    if (changes.any) list_unshared(graph, group->catalog, turn->before->catalog, &changes);
    Source source = views_update(graph->views, turn->before, group->revision != turn->before->revision,
                                 scope_rulebook(&scope), &changes);
    LIST_FREE(&graph->memory, changes.relations);
    return source;
}

/* Gives the new snapshot, pinned. */
static Snapshot *commit_group(Turn *turn, bool *collects) {
    Group *group = &turn->group;
    Graph *graph = group->graph;
    Db *db = graph->db;
    /* A transaction that found nothing to change was judged by this process's state. Only an append shows
     * that no other process has taken the lead and changed that. */
    bool logs = group->record_ends.count > 0 || (group->has_transactions && db->options.remote_log != NULL);
    if (logs) {
        Error err;
        err.message[0] = '\0';
        graph->cut.commit_edges++;
        turn->log_us = -db_now_us(db);
        Status status = log_group(group, &err);
        turn->log_us += db_now_us(db);
        if (status != ENTAIL_OK) undo_group(turn, status, &err);
    }
    if (turn->has_after_log) apply_after_log(turn);
    Source source = update_views(turn);
    *collects = collection_begin(graph);
    if (*collects) plan_cache_clear(&group->catalog->plans);
    store_retire(&graph->store, &graph->working.edit);
    Snapshot *snapshot = turn->next;
    fill_snapshot(snapshot, group, source);
    if (db->is_cutting) cut_hand_in(graph);
    store_publish(snapshot_pin(snapshot));
    if (logs) graph->cut.commit_edges++;
    indexers_follow(&graph->indexers, snapshot, snapshot->catalog != turn->before->catalog);
    return snapshot;
}

static void finish_ops(Group *group, Snapshot *snapshot) {
    size_t told = 0;
    for (WriteOp *op; (op = LIST_POP(&group->ops, WriteOp, link)) != NULL;) {
        size_t end = op->changes_end;
        ASSERT(end <= group->changes.count);
        if (op->done != NULL) op->done(op, snapshot);
        for (; told < end; told++) db_notify(group->graph->db, group->graph, group->changes.items[told]);
    }
}

static void refuse_turn(Graph *graph, Turn *turn, Status status, const Error *err) {
    WriteOp *subscribe = next_after_log(graph);
    if (subscribe != NULL) list_append(&turn->group.ops, &subscribe->link);
    while (next_op(graph, turn) != NULL) continue;
    LIST_EACH(op, &turn->group.ops, WriteOp, link) {
        fail_op(op, status, err);
        op->changes_end = 0;
    }
    finish_ops(&turn->group, NULL);
}

static void serve_turn(Graph *graph, Turn *turn) {
    Db *db = graph->db;
    Group *group = &turn->group;
    ASSERT(graph->records.length == 0);
    turn->before = store_pin(&graph->store);
    turn->savepoint = working_save(&graph->working);
    group->catalog = catalog_hold(turn->before->catalog);
    group->revision = turn->before->revision;
    if (graph->dropped) views_shut(graph->views);
    LIST_EACH(op, &group->ops, WriteOp, link) apply_op(group, op);
    for (WriteOp *op; (op = next_op(graph, turn)) != NULL;) apply_op(group, op);

    bool collects = false;
    Snapshot *snapshot = commit_group(turn, &collects);
    ASSERT(snapshot->revision >= turn->before->revision);
    finish_ops(group, snapshot);
    views_publish(graph->views, snapshot, turn->since_us);
    if (graph->writer.has_postponed) resume_postponed(graph);
    int64_t due_ms = views_due_ms(graph->views);
    if (due_ms != atomic_load_explicit(&graph->clock.due_ms, memory_order_relaxed)) {
        graph->clock.due_ms = due_ms;
        housekeeper_expect(db, due_ms);
    }
    if (group->record_ends.count > 0 && db->options.listener.committed != NULL)
        db->options.listener.committed(db->options.listener.context, group->record_ends.count,
                                       db_now_us(db) - turn->since_us, turn->log_us);

    snapshot_release(turn->before);
    if (collects) collection_start(graph, snapshot);
    snapshot_release(snapshot);
    catalog_release(group->catalog);
    LIST_FREE(&graph->memory, group->record_ends);
    arena_free(&group->arena);
    buffer_clear(&graph->records);
    if (graph->records.capacity > KEPT_RECORD_BYTES) buffer_free(&graph->records);
}

/* One turn. True if another is wanted, which is then the caller's to see to. */
static bool serve_waiting(Graph *graph) {
    Turn turn = {.group = {.graph = graph, .arena = arena_make(&graph->db->memory)}};
    begin_turn(graph, &turn);
    for (SubscriptionLink *ended; (ended = LIST_POP(&turn.ended, SubscriptionLink, link)) != NULL;) {
        views_unsubscribe(graph->views, ended->subscription);
        graph_release(graph);
    }
    Error err;
    Status status = graph_is_loaded(graph) ? ENTAIL_OK : residence_load(graph, &err);
    if (status != ENTAIL_OK) {
        refuse_turn(graph, &turn, status, &err);
    } else if ((turn.next = snapshot_new(&graph->store)) != NULL) {
        serve_turn(graph, &turn);
    } else { /* Memory is gone, and readers pin every snapshot of the reserve. */
        refuse_turn(graph, &turn, ENTAIL_NO_MEMORY, NULL);
        writer_want_turn(graph); /* Views may be waiting to come back. */
        nanosleep(&(struct timespec){.tv_nsec = RETRY_PAUSE_NS}, NULL);
    }
    Writer *writer = &graph->writer;
    pthread_mutex_lock(&writer->lock);
    bool again = writer->turn_is_scheduled =
        writer->turn_is_wanted || !list_is_empty(&writer->queue) || !list_is_empty(&writer->after_log);
    pthread_mutex_unlock(&writer->lock);
    return again;
}

static void take_turn(Task *task) {
    Graph *graph = CONTAINER_OF(task, Graph, writer.turn);
    while (serve_waiting(graph)) {
        if (pool_waiting(graph->db->writers) == 0) continue;
        pool_submit(graph->db->writers, task); /* Behind the other graphs that wait. */
        return;
    }
    graph_release(graph);
}

void writer_init(Graph *graph) {
    pthread_mutex_init(&graph->writer.lock, NULL);
    graph->writer.turn.run = take_turn;
    graph->writer.tick.apply = apply_tick;
}
