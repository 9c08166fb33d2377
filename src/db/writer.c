/* A graph's one writer. In each turn it takes all that waits as one group:
 *
 *   apply each program -> append and sync, once -> update the views -> publish -> replies and deltas
 *
 * Nothing of a group can be seen, and none of it is answered, before all of it is durable. */
#include <time.h>

#include "db/follow.h"
#include "db/record.h"

/* The first bounds how long the first of a group waits for the last. */
enum { GROUP_RUNS_MAX = 256, KEPT_RECORD_BYTES = 256 * 1024, RETRY_PAUSE_NS = 10000000 };

typedef struct {
    Group group;
    Snapshot *before;
    Snapshot *next; /* Allocated first, so that nothing can fail once the group is durable. */
    Savepoint savepoint;
    Run *programs, *subscribes;
    ReplicationBatch *batch;
    bool ticks;
    int64_t since_us, log_us;
} Turn;

/* The lock is held. True if the caller must submit the turn. */
static bool schedule(Graph *graph) {
    graph->turn_is_wanted = true;
    if (graph->turn_is_scheduled) return false;
    graph_hold(graph)->turn_is_scheduled = true;
    return true;
}

static void unlock_and_schedule(Graph *graph) {
    bool submit = schedule(graph);
    pthread_mutex_unlock(&graph->lock);
    if (submit) pool_submit(graph->db->writers, &graph->turn);
}

void writer_want_turn(Graph *graph) {
    pthread_mutex_lock(&graph->lock);
    unlock_and_schedule(graph);
}

void writer_want_tick(Graph *graph) {
    pthread_mutex_lock(&graph->lock);
    graph->tick_is_wanted = true;
    unlock_and_schedule(graph);
}

static bool serve_waiting(Graph *graph);

/* For a caller that would only sleep: handing over costs more than a small commit does. */
static void unlock_and_serve(Graph *graph) {
    bool idle = schedule(graph);
    pthread_mutex_unlock(&graph->lock);
    if (!idle) return;
    if (serve_waiting(graph))
        pool_submit(graph->db->writers, &graph->turn);
    else
        graph_release(graph);
}

void writer_enqueue(Graph *graph, Run *run) {
    run->next = NULL;
    pthread_mutex_lock(&graph->lock);
    *(graph->first_queued == NULL ? &graph->first_queued : &graph->last_queued->next) = run;
    graph->last_queued = run;
    (run->waiter != NULL ? unlock_and_serve : unlock_and_schedule)(graph);
}

void writer_follow(ReplicationBatch *batch, bool may_serve) {
    Graph *graph = batch->graph;
    pthread_mutex_lock(&graph->lock);
    ASSERT(graph->replicated == NULL);
    graph->replicated = batch;
    (may_serve ? unlock_and_serve : unlock_and_schedule)(graph);
}

void writer_end_subscription(Graph *graph, Subscription *subscription) {
    pthread_mutex_lock(&graph->lock);
    subscription_link(subscription)->next = graph->ended;
    graph->ended = subscription;
    unlock_and_schedule(graph);
}

/* Gives the subscriptions that have ended. */
static Subscription *take_waiting(Graph *graph, Turn *turn) {
    Run **programs_end = &turn->programs;
    Run **subscribes_end = &turn->subscribes;
    size_t taken = 0;
    pthread_mutex_lock(&graph->lock);
    for (; graph->first_queued != NULL && taken < GROUP_RUNS_MAX; taken++) {
        Run *run = graph->first_queued;
        graph->first_queued = run->next;
        run->next = NULL;
        Run ***end = run->request.program != NULL ? &programs_end : &subscribes_end;
        **end = run;
        *end = &run->next;
    }
    Subscription *ended = graph->ended;
    turn->ticks = graph->tick_is_wanted;
    turn->batch = graph->replicated;
    graph->replicated = NULL;
    graph->ended = NULL;
    graph->tick_is_wanted = false;
    graph->turn_is_wanted = graph->first_queued != NULL;
    pthread_mutex_unlock(&graph->lock);
    atomic_fetch_sub(&graph->db->queued_writes, taken);
    turn->since_us = turn->programs != NULL ? turn->programs->queued_us : db_now_us(graph->db);
    return ended;
}

static void fill_snapshot(Snapshot *snapshot, const Group *group, Source source) {
    snapshot->source = source;
    snapshot->revision = group->revision;
    snapshot->catalog = catalog_hold(group->catalog);
    snapshot_take(snapshot);
}

static void run_program(Turn *turn, Run *run) {
    Group *group = &turn->group;
    /* Its query must see its own commit and no later one. For the last of a group, that is the group's
     * snapshot. A proof sees the state just before. */
    Snapshot *own = NULL;
    bool proves = run_proves(run);
    if (run->writes && run->query_index != SIZE_MAX && (run->next != NULL || proves) &&
        (own = snapshot_new(&group->graph->store)) == NULL) {
        run->status = ENTAIL_NO_MEMORY;
        run->failure = error_message(NULL, run->status);
        return;
    }
    if (own != NULL && proves) fill_snapshot(own, group, views_source(group->graph->views));
    transact(group, run);
    run->revision = group->revision;
    if (own != NULL && run->status == ENTAIL_OK && !proves)
        fill_snapshot(own, group, views_source(group->graph->views));
    if (own != NULL && run->status == ENTAIL_OK)
        run->snapshot = own;
    else
        snapshot_release(own);
}

/* A tick is a commit of nothing, so that the deltas that it causes have a revision. If it fails, the next one
 * catches up. */
static void tick(Group *group) {
    Graph *graph = group->graph;
    size_t start = graph->records.length;
    uint64_t revision = 0;
    Error err = {{0}};
    if (!LIST_RESERVE(&graph->memory, group->record_ends, group->record_ends.count + 1)) return;
    if (db_is_following(graph->db) || db_next_revision(graph->db, &revision, &err) != ENTAIL_OK) return;
    graph->ticked_us = db_now_us(graph->db);
    record_commit(&graph->records, graph->id, revision);
    ledger_freeze(&graph->ledger);
    if (graph->records.failed || views_set_clock(graph->views) != ENTAIL_OK) {
        graph->records.length = start;
        graph->records.failed = false;
        return;
    }
    group->revision = revision;
    group->record_ends.items[group->record_ends.count++] = graph->records.length;
}

static Status log_group(const Group *group, Error *err) {
    Bytes records[GROUP_RUNS_MAX + 1];
    size_t start = 0;
    for (size_t i = 0; i < group->record_ends.count; start = group->record_ends.items[i++])
        records[i] = (Bytes){group->graph->records.data + start, group->record_ends.items[i] - start};
    return db_log(group->graph->db, records, group->record_ends.count, err);
}

static void undo_group(Turn *turn, Status status, const Error *err) {
    Group *group = &turn->group;
    for (Run *run = turn->programs; run != NULL; run = run->next) {
        snapshot_release(run->snapshot);
        run->snapshot = NULL;
        if (run->status != ENTAIL_OK) continue;
        run->status =
            status == ENTAIL_OUTCOME_UNKNOWN && !run->logged ? db_status_of_bystander(run->db) : status;
        run->failure = run_message(run, status, err);
    }
    views_return_to(group->graph->views, &turn->savepoint.roots);
    ledger_roll_back(&group->graph->ledger, turn->savepoint);
    catalog_release(group->catalog);
    group->catalog = catalog_hold(turn->before->catalog);
    group->revision = turn->before->revision;
    group->rules_changed = false;
    group->record_ends.count = 0;
}

/* A write that found nothing to change was judged by this process's state. Only an append shows that no other
 * process has taken the lead and changed that. */
static bool must_prove_lead(const Turn *turn) {
    if (turn->group.graph->db->options.remote_log == NULL) return false;
    for (const Run *run = turn->programs; run != NULL; run = run->next)
        if (run->status == ENTAIL_OK) return true;
    return false;
}

/* Gives the new snapshot, pinned. */
static Snapshot *commit_group(Turn *turn, bool *collects) {
    Group *group = &turn->group;
    Graph *graph = group->graph;
    Db *db = graph->db;
    bool logs = group->record_ends.count > 0 || must_prove_lead(turn);
    if (logs) {
        Error err;
        err.message[0] = '\0';
        pthread_rwlock_rdlock(&db->gate);
        turn->log_us = -db_now_us(db);
        Status status = log_group(group, &err);
        turn->log_us += db_now_us(db);
        if (status != ENTAIL_OK) undo_group(turn, status, &err);
    }
    for (Run *run = turn->subscribes, *next; run != NULL; run = next) {
        next = run->next;
        subscribe_on_writer(run, group->catalog);
    }
    Scope scope = {.catalog = group->catalog};
    habits_update(&graph->habits, graph->views, scope_rulebook(&scope), graph->unlisted);
    RuleChanges changes = {.any = group->catalog != turn->before->catalog};
    if (changes.any) list_rule_changes(graph, turn->before->catalog, group->catalog, &changes);
    Source source = views_update(graph->views, turn->before, scope_rulebook(&scope), &changes);
    LIST_FREE(&graph->memory, changes.relations);
    *collects = collection_is_due(graph);
    if (*collects) views_mark_values(graph->views);
    store_retire(&graph->store, &graph->ledger.edit);
    Snapshot *snapshot = turn->next;
    fill_snapshot(snapshot, group, source);
    store_publish(snapshot_pin(snapshot));
    if (logs) pthread_rwlock_unlock(&db->gate);
    indexers_follow(graph, snapshot, snapshot->catalog != turn->before->catalog);
    return snapshot;
}

/* A reply may end its request, so the notices are taken out of it first. */
static void answer_program(Graph *graph, Run *run, Snapshot *snapshot) {
    Reply *reply = &run->request.reply;
    void *origin = run->session->origin;
    Notices notices = run->notices;
    run->notices = notices_make(graph);
    if (run->status == ENTAIL_OK) {
        reply->has_revision = true;
        reply->revision = run->revision;
        if (run->writes && run->query_index != SIZE_MAX && run->snapshot == NULL)
            run->snapshot = snapshot_pin(snapshot);
    } else {
        run->messages.count = run->messages_before;
        reply->statements.count = notices.list.count = 0;
    }
    program_after_writer(run);
    for (size_t i = 0; i < notices.list.count; i++) {
        notices.list.items[i].origin = origin;
        db_notify(graph->db, graph, notices.list.items[i]);
    }
    arena_free(&notices.arena);
}

/* Memory is gone, and readers pin every snapshot of the reserve. */
static void refuse_turn(Graph *graph, const Turn *turn) {
    Run *lists[] = {turn->programs, turn->subscribes};
    for (size_t i = 0; i < COUNT_OF(lists); i++) {
        for (Run *run = lists[i], *next; run != NULL; run = next) {
            next = run->next;
            run->status = ENTAIL_NO_MEMORY;
            run->failure = error_message(NULL, run->status);
            run->messages_before = run->messages.count;
            if (run->request.program != NULL)
                answer_program(graph, run, NULL);
            else
                run_fail(run, run->status, run->failure);
        }
    }
    if (turn->batch != NULL) {
        turn->batch->status = ENTAIL_NO_MEMORY;
        sem_post(&turn->batch->done);
    }
    writer_want_turn(graph); /* Views may be waiting to come back. */
    nanosleep(&(struct timespec){.tv_nsec = RETRY_PAUSE_NS}, NULL);
}

/* The process cannot begin to lead before the batch is done, so nothing else of this turn is logged. */
static void follow(Turn *turn) {
    ReplicationBatch *batch = turn->batch;
    batch->status = replication_batch_apply(batch, &turn->group);
    if (batch->status != ENTAIL_OK) undo_group(turn, batch->status, &batch->error);
}

static void end_batch(ReplicationBatch *batch) {
    for (size_t i = 0; batch->status == ENTAIL_OK && i < batch->notices.count; i++)
        db_notify(batch->graph->db, batch->graph, batch->notices.items[i]);
    sem_post(&batch->done);
}

static void serve_turn(Graph *graph, Turn *turn) {
    Db *db = graph->db;
    Group *group = &turn->group;
    turn->before = store_pin(&graph->store);
    turn->savepoint = ledger_save(&graph->ledger);
    *group = (Group){
        .graph = graph, .catalog = catalog_hold(turn->before->catalog), .revision = turn->before->revision};
    if (graph->dropped) views_shut(graph->views);
    if (turn->ticks && !graph->dropped) tick(group);
    for (Run *run = turn->programs; run != NULL; run = run->next) run_program(turn, run);
    if (turn->batch != NULL) follow(turn);

    bool collects = false;
    Snapshot *snapshot = commit_group(turn, &collects);
    for (Run *run = turn->programs, *next; run != NULL; run = next) {
        next = run->next;
        answer_program(graph, run, snapshot);
    }
    if (turn->batch != NULL) end_batch(turn->batch);
    views_publish(graph->views, snapshot, turn->since_us);
    if (group->record_ends.count > 0 && db->options.listener.committed != NULL)
        db->options.listener.committed(db->options.listener.context, group->record_ends.count,
                                       db_now_us(db) - turn->since_us, turn->log_us);

    snapshot_release(turn->before);
    if (collects) collection_start(graph, snapshot);
    snapshot_release(snapshot);
    catalog_release(group->catalog);
    LIST_FREE(&graph->memory, group->record_ends);
    buffer_clear(&graph->records);
    if (graph->records.capacity > KEPT_RECORD_BYTES) buffer_free(&graph->records);
}

/* One turn. True if another is wanted, which is then the caller's to see to. */
static bool serve_waiting(Graph *graph) {
    Turn turn = {0};
    for (Subscription *ended = take_waiting(graph, &turn), *next; ended != NULL; ended = next) {
        next = subscription_link(ended)->next;
        views_unsubscribe(graph->views, ended);
        graph_release(graph);
    }
    turn.next = snapshot_new(&graph->store);
    if (turn.next != NULL)
        serve_turn(graph, &turn);
    else
        refuse_turn(graph, &turn);
    pthread_mutex_lock(&graph->lock);
    bool again = graph->turn_is_scheduled = graph->turn_is_wanted;
    pthread_mutex_unlock(&graph->lock);
    return again;
}

static void take_turn(Task *task) {
    Graph *graph = CONTAINER_OF(task, Graph, turn);
    while (serve_waiting(graph)) {
        if (pool_waiting(graph->db->writers) == 0) continue;
        pool_submit(graph->db->writers, task); /* Behind the other graphs that wait. */
        return;
    }
    graph_release(graph);
}

void writer_init(Graph *graph) {
    pthread_mutex_init(&graph->lock, NULL);
    graph->turn.run = take_turn;
}
