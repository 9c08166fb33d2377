/* The evaluations of a rerun. Up to FLIGHTS_MAX overlap, so that a slow one does not delay the next commit's.
 *
 * A flight takes the newest snapshot when it starts, so one that is still queued covers all commits so far,
 * and pins nothing. Outcomes are published in the order of their revisions; one that a newer has overtaken is
 * dropped. */
#include "eval/expr.h"
#include "view/rerun.h"

struct Flight {
    Task task;
    Rerun *rerun;
    atomic_bool started, cancelled;
    int64_t since_us; /* The writer's: of the oldest write that no earlier flight covers. */
    Flight *next;

    /* Its outcome. */
    uint64_t revision;
    Status status;
    size_t failed_query;
    Error error;
    struct {
        Delta *answer, *in_order;
    } members[];
};

static size_t flight_size(const Rerun *rerun) {
    return sizeof(Flight) + rerun->count * sizeof((Flight *)NULL)->members[0];
}

static Status write_rows(Memory *memory, const Rows *rows, bool in_order, Delta **out) {
    Draft draft = draft_make(memory);
    for (size_t i = 0; i < rows->count; i++) draft_add(&draft, rows_at(rows, i), rows->width, true);
    Status status = (in_order ? draft_finish_in_order : draft_finish)(&draft, out);
    draft_free(&draft);
    return status;
}

static Status sort_as_asked(const Statement *query, Rows *rows) {
    Arena arena = arena_make(rows->memory);
    Ordering ordering;
    Status status = ordering_of(&arena, query, &ordering);
    if (status == ENTAIL_OK) status = rows_sort_by(rows, ordering_compare, &ordering);
    arena_free(&arena);
    return status;
}

static Status cut_page(const Statement *query, Rows *rows) {
    TRY(sort_as_asked(query, rows));
    size_t skip = query->skip < rows->count ? query->skip : rows->count;
    rows->count = query->limit < rows->count - skip ? query->limit : rows->count - skip;
    if (skip > 0) memmove(rows->words, rows_at(rows, skip), rows->count * rows->width * sizeof(Word));
    return ENTAIL_OK;
}

static Status answer_member(Flight *flight, size_t member, Snapshot *snapshot, Execution *exec, Rows *rows) {
    const ViewOptions *options = &flight->rerun->views->options;
    const Statement *query = flight->rerun->queries[member];
    TRY(options->answer(options->owner, snapshot, query, exec, rows, &flight->error));
    if (query->paged) TRY(cut_page(query, rows));
    for (size_t i = 0; i < rows->count * rows->width; i++)
        TRY(value_as_sent(exec, rows->words[i], &rows->words[i]));
    TRY(rows_sort_distinct(rows));
    if (options->max_rows != 0 && rows->count > options->max_rows) return ENTAIL_RESOURCE_EXHAUSTED;
    TRY(write_rows(options->shared_memory, rows, false, &flight->members[member].answer));
    if (!query->paged) return ENTAIL_OK;
    TRY(sort_as_asked(query, rows));
    return write_rows(options->shared_memory, rows, true, &flight->members[member].in_order);
}

static void evaluate(Flight *flight) {
    Views *views = flight->rerun->views;
    const ViewOptions *options = &views->options;
    Env *env = options->memory->env;
    Memory scratch;
    Execution exec;
    memory_init_child(&scratch, options->query_memory, options->max_query_bytes);
    exec_init(&exec, &scratch, views->store->interner);
    exec.cancelled = &flight->cancelled;
    exec.deadline_us = options->timeout_ms == 0 ? 0 : env->monotonic_us(env) + options->timeout_ms * 1000;
    exec.max_rounds = options->max_rounds;
    exec.max_bytes = options->max_query_bytes;
    exec.now_ms = env->wall_ms(env);
    atomic_fetch_add(options->evaluations, 1);
    Snapshot *snapshot = store_pin(views->store);
    flight->revision = snapshot->revision;
    for (size_t i = 0; flight->status == ENTAIL_OK && i < flight->rerun->count; i++) {
        Rows rows = rows_make(&scratch, 0);
        flight->failed_query = i;
        flight->status = answer_member(flight, i, snapshot, &exec, &rows);
        rows_free(&rows);
    }
    if (flight->status == ENTAIL_NO_MEMORY)
        error_set(&flight->error, flight->status,
                  "Out of memory: the query needs more than max_query_memory_bytes, or than "
                  "max_total_query_memory_bytes has left");
    snapshot_release(snapshot);
    exec_free(&exec);
}

static void fly(Task *task) {
    Flight *flight = CONTAINER_OF(task, Flight, task);
    Views *views = flight->rerun->views;
    flight->started = true;
    if (!flight->cancelled) evaluate(flight);
    pthread_mutex_lock(&views->lock);
    flight->next = views->landed;
    views->landed = flight;
    pthread_mutex_unlock(&views->lock);
    views->options.want_turn(views->options.owner);
    views->options.release(views->options.owner);
}

void rerun_cancel_flights(Rerun *rerun) {
    for (size_t i = 0; i < rerun->flight_count; i++) rerun->flights[i]->cancelled = true;
}

/* Changes stay pending if all flights are under way; the first to land makes the rerun due again. */
static void launch(Rerun *rerun) {
    Views *views = rerun->views;
    const Flight *last = rerun->flight_count > 0 ? rerun->flights[rerun->flight_count - 1] : NULL;
    if (last == NULL || last->started || last->cancelled) {
        if (rerun->flight_count == FLIGHTS_MAX) return;
        Flight *flight = memory_zalloc(views->options.memory, flight_size(rerun));
        if (flight == NULL) {
            rerun_give_up(rerun->subscription, ENTAIL_NO_MEMORY);
            return;
        }
        flight->task.run = fly;
        flight->rerun = rerun;
        flight->since_us = rerun->pending_since_us;
        rerun->flights[rerun->flight_count++] = flight;
        views->options.hold(views->options.owner);
        pool_submit(views->options.rerunners, &flight->task);
    }
    rerun->pending = false;
    rerun->pending_since_us = 0;
}

static void publish(Flight *flight) {
    Rerun *rerun = flight->rerun;
    Subscription *subscription = rerun->subscription;
    Memory *memory = rerun->views->options.memory;
    /* Those that were launched before it can add nothing now, and it answers for their writes. */
    for (Flight **earlier = rerun->flights; *earlier != flight; earlier++) {
        if (!(*earlier)->cancelled && (*earlier)->since_us < flight->since_us)
            flight->since_us = (*earlier)->since_us;
        (*earlier)->cancelled = true;
    }
    rerun->revision = flight->revision;
    rerun->failure = flight->status;
    rerun->failed_query = flight->failed_query;
    explanation_set(memory, &rerun->explanation, flight->error.message);
    if (flight->status != ENTAIL_OK) {
        if (subscription->subscriber == NULL)
            mailbox_fail(&subscription->mailbox, flight->failed_query, flight->status, flight->error.message);
        return;
    }
    for (size_t i = 0; i < rerun->count; i++) {
        rerun_hold_answer(rerun, i, flight->members[i].answer);
        delta_release(rerun->members[i].in_order);
        rerun->members[i].in_order =
            subscription->subscriber != NULL ? delta_hold(flight->members[i].in_order) : NULL;
    }
    if (subscription->subscriber != NULL) return;
    mailbox_release(&subscription->mailbox, (Postmark){flight->revision, flight->since_us});
    subscription->revision = flight->revision;
}

static void land(Flight *flight) {
    Rerun *rerun = flight->rerun;
    if (!flight->cancelled && flight->revision > rerun->revision) publish(flight);
    size_t at = 0;
    while (rerun->flights[at] != flight) at++;
    for (rerun->flight_count--; at < rerun->flight_count; at++) rerun->flights[at] = rerun->flights[at + 1];
    for (size_t i = 0; i < rerun->count; i++) {
        delta_release(flight->members[i].answer);
        delta_release(flight->members[i].in_order);
    }
    memory_free(rerun->views->options.memory, flight, flight_size(rerun));
    if (rerun->pending && rerun->subscription != NULL) rerun_note_change(rerun);
    rerun_free_if_done(rerun);
}

void reruns_publish(Views *views, int64_t since_us) {
    pthread_mutex_lock(&views->lock);
    Flight *landed = views->landed;
    views->landed = NULL;
    pthread_mutex_unlock(&views->lock);
    for (Flight *next; landed != NULL; landed = next) {
        next = landed->next;
        land(landed);
    }
    while (views->due != NULL) {
        Rerun *rerun = views->due;
        views->due = rerun->next_due;
        if (rerun->pending_since_us == 0) rerun->pending_since_us = since_us;
        if (rerun->subscription != NULL && rerun->stand_in.subscription == NULL) launch(rerun);
        rerun->due = false;
        rerun_free_if_done(rerun);
    }
}
