/* The life of a request, whatever it asks. */

#include <time.h>

#include "request/run.h"

enum {
    /* A full queue still takes from those who have less than this part of it, or a few could shut out all. */
    PARTS_OF_FULL_QUEUE = 1024,
    WAITER_POLL_NS = 10000000,
};

Request *request_new(Session *session) {
    Db *db = session->db;
    Run *run = MEMORY_NEW(&db->memory, Run);
    if (run == NULL) return NULL;
    atomic_fetch_add_explicit(&session->holders, 1, memory_order_relaxed);
    run->db = db;
    run->session = session;
    run->arena = arena_make(&db->memory);
    run->query_index = run->failed_index = run->request.reply.failed_query = SIZE_MAX;
    run->findings = (Findings){.arena = &run->arena, .warnings = &run->request.reply.warnings};
    run->request.reply.errors.items = &run->first_error;
    run->request.reply.errors.capacity = 1;
    overlay_init(&run->local, &db->memory, &session->overlay);
    return &run->request;
}

/* Revoking a key must work when users' requests have taken all that they may. */
static bool is_unlimited(const Run *run) { return run->graph->internal; }

static void take_graph(Run *run) {
    Db *db = run->db;
    run->graph = graph_hold(run->session->graph);
    run->findings.lenient = run->session->overlay.restoring;
    if (is_unlimited(run)) {
        memory_init_private(&run->scratch, &db->memory, 0);
        return;
    }
    memory_init_private(&run->scratch, &db->query_memory,
                        run->request.max_bytes != 0 ? run->request.max_bytes : db->options.max_query_bytes);
    atomic_fetch_add_explicit(&db->queries, 1, memory_order_relaxed);
}

static Status await_turn(WriteOp *op, Group *group, Error *err) {
    (void)group;
    return run_check_wait(CONTAINER_OF(op, Run, op), err);
}

static void start_again(Task *task) {
    Run *run = CONTAINER_OF(task, Run, task);
    run->start(&run->request);
}

static void leave_writer(WriteOp *op, Snapshot *snapshot) {
    (void)snapshot;
    Run *run = CONTAINER_OF(op, Run, op);
    run->task.run = start_again;
    if (op->status == ENTAIL_OK)
        pool_submit_for(run->db->commands, &run->task, run_payer(run));
    else
        run_fail(run, op->status, op->failure);
}

bool run_begin(Run *run, void (*start)(Request *request)) {
    if (run->graph == NULL) take_graph(run);
    if (graph_is_loaded(run->graph)) return true;
    run->start = start;
    run_on_writer(run, await_turn, leave_writer);
    return false;
}

void request_free(Request *request) {
    if (request == NULL) return;
    Run *run = run_of(request);
    for (size_t i = 0; i < request->reply.answer_count; i++) delta_release(request->reply.answers[i].first);
    for (size_t i = 0; i < run->row_lists; i++) rows_free(&run->rows[i]);
    snapshot_release(run->snapshot);
    laggards_release(&run->laggards);
    snapshot_release(run->load_pin);
    run_forget_solved(run);
    program_free(run->made_query);
    overlay_clear(&run->local);
    arena_free(&run->arena);
    Session *session = run->session;
    Graph *graph = run->graph;
    graph_release(run->first_graph);
    MEMORY_DELETE(&run->db->memory, run);
    graph_release(graph);
    session_release(session);
}

static Status check_queued_write(WriteOp *op, Error *err) {
    return run_check_wait(CONTAINER_OF(op, Run, op), err);
}

static bool queued_read_gives_up(Task *task) {
    Error ignored;
    return run_check_wait(CONTAINER_OF(task, Run, task), &ignored) != ENTAIL_OK;
}

void request_end_if_overdue(Request *request) {
    Run *run = run_of(request);
    Graph *graph = run->queued_on;
    if (run->is_read_in_pool && pool_withdraw(run->db->readers, &run->task, queued_read_gives_up))
        run->task.run(&run->task);
    else if (graph != NULL)
        writer_withdraw(graph, &run->op, check_queued_write);
}

bool request_cancel(Request *request) {
    Run *run = run_of(request);
    Phase phase = PHASE_OPEN;
    if (!atomic_compare_exchange_strong(&run->phase, &phase, PHASE_CANCELLED))
        return phase == PHASE_CANCELLED;
    atomic_store(&run->cancelled, true);
    Graph *graph = atomic_load(&run->subscribing_to);
    if (graph != NULL) writer_want_turn(graph);
    request_end_if_overdue(request);
    return true;
}

const Catalog *request_catalog(Request *request) { return run_of(request)->snapshot->catalog; }

bool run_commit(Run *run) {
    Phase phase = PHASE_OPEN;
    return atomic_compare_exchange_strong(&run->phase, &phase, PHASE_COMMITTED) || phase == PHASE_COMMITTED;
}

Status run_check(const Run *run, Error *err) {
    if (run->request.deadline_us != 0 && db_now_us(run->db) >= run->request.deadline_us)
        return ENTAIL_DEADLINE_EXCEEDED;
    if (atomic_load(&run->cancelled)) return ENTAIL_CANCELLED;
    if (!atomic_load(&run->graph->dropped)) return ENTAIL_OK;
    return error_set(err, ENTAIL_NOT_FOUND, "Knowledge graph '%s' not found: it has been dropped.",
                     run->graph->name);
}

Status run_check_wait(Run *run, Error *err) {
    if (run->request.times_rules)
        run->request.reply.profile.queue_us +=
            db_now_us(run->db) - (run->op.postponed_us != 0 ? run->op.postponed_us : run->op.queued_us);
    int64_t limit_ms = is_unlimited(run) ? 0 : run->db->options.max_wait_ms;
    int64_t give_up_us = run->op.queued_us + limit_ms * 1000;
    /* If its deadline has passed too, the one that came first is the cause. */
    bool applies = limit_ms != 0 && (run->request.deadline_us == 0 || give_up_us < run->request.deadline_us);
    if (!applies || db_now_us(run->db) <= give_up_us) return run_check(run, err);
    return error_set(err, ENTAIL_OVERLOADED,
                     "The request waited for a thread for longer than max_wait_ms. Try again later.");
}

void run_execution(Run *run, Execution *exec) {
    exec_init(exec, &run->scratch, run->graph->store.interner);
    exec->cancelled = &run->cancelled;
    exec->deadline_us = run->request.deadline_us;
    exec->max_rounds = run->db->options.max_recursion_rounds;
    exec->max_bytes = run->scratch.limit;
    exec->values = is_unlimited(run) ? NULL : &run->graph->computed;
    exec->note_index = hot_queries_note_index;
    exec->index_context = &run->graph->hot_queries;
    exec->profile = &run->request.reply.profile;
    if (run->request.times_rules) exec->profile->arena = &run->arena;
}

void run_finish(Run *run) {
    Reply *reply = &run->request.reply;
    if (!run_commit(run) && reply->status != ENTAIL_DEADLINE_EXCEEDED) {
        reply->status = ENTAIL_CANCELLED;
        reply->message = error_message(NULL, ENTAIL_CANCELLED);
    }
    run->request.done(&run->request);
}

void run_fail(Run *run, Status status, const char *message) {
    run->request.reply.status = status;
    run->request.reply.message = message;
    run_finish(run);
}

void run_on_writer(Run *run, Status (*apply)(WriteOp *op, Group *group, Error *err),
                   void (*done)(WriteOp *op, Snapshot *snapshot)) {
    Db *db = run->db;
    size_t limit = db->options.max_queued_writes;
    if (atomic_fetch_add(&db->queued_writes, 1) >= limit && limit != 0 && !is_unlimited(run) &&
        run->graph->writer.counted >= limit / PARTS_OF_FULL_QUEUE) {
        atomic_fetch_sub(&db->queued_writes, 1);
        run_fail(run, ENTAIL_OVERLOADED, "Too many writes are waiting (write.max_queued). Try again later.");
        return;
    }
    expiry_poll(run->graph); /* So that it does not meet rows that have expired. */
    run->op =
        (WriteOp){apply, done, &run->arena, .after_log = run->subscribing_to != NULL, .is_counted = true};
    run->failed_index = SIZE_MAX;
    run->messages_before = run->messages.count;
    if (run->first_graph == NULL) atomic_store_explicit(&run->queued_on, run->graph, memory_order_release);
    writer_enqueue(run->graph, &run->op, run->waiter != NULL);
}

bool run_on_reader(Run *run, void (*exec)(Task *task)) {
    Db *db = run->db;
    size_t limit = db->options.max_queued_reads;
    if (limit != 0 && !is_unlimited(run) && pool_waiting(db->readers) >= limit &&
        pool_waiting_for(db->readers, run_payer(run)) >= limit / PARTS_OF_FULL_QUEUE)
        return false;
    run->op.queued_us = db_now_us(db);
    run->op.postponed_us = 0;
    run->task.run = exec;
    run->is_read_in_pool = true;
    pool_submit_for(db->readers, &run->task, run_payer(run));
    return true;
}

const char *run_message(Run *run, Status status, const Error *err) {
    const char *message = arena_text(&run->arena, bytes_of(error_message(err, status)));
    return message != NULL ? message : error_message(NULL, status);
}

Status run_say_text(Run *run, const char *text) {
    TRY_ALLOC(text && ARENA_PUSH(&run->arena, run->messages, bytes_of(text)));
    return ENTAIL_OK;
}

Status run_say(Run *run, const char *format, ...) {
    Error text; /* For its size, and its care with UTF-8. */
    ERROR_FORMAT(&text, format);
    return run_say_text(run, arena_text(&run->arena, bytes_of(text.message)));
}

static void wake_waiter(Request *request) { sem_post(run_of(request)->waiter); }

static bool sem_wait_briefly(sem_t *semaphore) {
    if (sem_trywait(semaphore) == 0) return true;
    struct timespec until;
    clock_gettime(CLOCK_REALTIME, &until);
    long ns = until.tv_nsec + WAITER_POLL_NS;
    return sem_timedwait(semaphore, &(struct timespec){until.tv_sec + ns / 1000000000, ns % 1000000000}) == 0;
}

void request_wait(Request *request, void (*start)(Request *request)) {
    sem_t finished;
    sem_init(&finished, 0, 0);
    run_of(request)->waiter = &finished;
    request->done = wake_waiter;
    start(request);
    while (!sem_wait_briefly(&finished)) request_end_if_overdue(request);
    run_of(request)->waiter = NULL;
    sem_destroy(&finished);
}
