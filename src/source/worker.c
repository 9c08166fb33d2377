#include "source/worker.h"

#include <poll.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "source/setup.h"

enum {
    FIRST_PAUSE_MS = 50,
    RECONNECT_PAUSE_MS_MAX = 2000,
    FIRST_FAILED_PAUSE_MS = 1000,
    FAILED_PAUSE_MS_MAX = 30000,
    /* A source that fails again and again spends at most this share of its time on copies. */
    FAILED_WORK_SHARE = 10,
};

WorkerProgress worker_progress(Worker *worker) {
    pthread_mutex_lock(&worker->lock);
    WorkerProgress progress = worker->progress;
    pthread_mutex_unlock(&worker->lock);
    return progress;
}

void worker_report(Worker *worker, SourceState state, const char *format, ...) {
    pthread_mutex_lock(&worker->lock);
    worker->progress.state = state;
    ERROR_FORMAT(&worker->progress.detail, format);
    pthread_mutex_unlock(&worker->lock);
}

static void inform(const Worker *worker, const char *event, const char *cause) {
    Error line;
    error_set(&line, ENTAIL_OK, "Source '%s' of '%s' %s%s", worker->name, worker->graph->name, event, cause);
    worker->listener->inform(worker->listener->context, line.message);
}

Status attempt_probe(Attempt *attempt, const TransactionIds *transactions, ProbeResult *out, Error *err) {
    Worker *worker = attempt->worker;
    TRY(probe_run(&attempt->sql, transactions, out, err));
    pthread_mutex_lock(&worker->lock);
    worker->progress.retained_bytes = out->retained_bytes;
    pthread_mutex_unlock(&worker->lock);
    return out->fingerprint == attempt->fingerprint
               ? ENTAIL_OK
               : error_set(err, SOURCE_CHANGED, "its tables have changed");
}

/* The description and the fingerprint are of one snapshot, and both come after the publication is right. */
static Status describe(Attempt *attempt, Error *err) {
    Postgres *sql = &attempt->sql;
    const SourceDefinition *source = &attempt->source;
    ProbeResult probe;
    bool changed = false;
    TRY(tables_describe(sql, &attempt->arena, source->tables, &attempt->tables, err));
    TRY(setup_publish(sql, source, &attempt->tables, &changed, err));
    TRY(postgres_run(sql, err, "BEGIN ISOLATION LEVEL REPEATABLE READ"));
    TRY(tables_describe(sql, &attempt->arena, source->tables, &attempt->tables, err));
    TRY(setup_publish(sql, source, &attempt->tables, &changed, err));
    if (changed) return error_set(err, SOURCE_CHANGED, "its tables have changed");
    TRY(probe_prepare(sql, attempt->arena.memory, source, &attempt->tables, err));
    TRY(probe_run(sql, &(TransactionIds){0}, &probe, err));
    attempt->fingerprint = probe.fingerprint;
    return postgres_run(sql, err, "COMMIT");
}

/* Postgres would start a stream silently after a gap, so each of these must be found out here. */
static const char *why_copy(const Attempt *attempt, const SlotState *slot, const char *lineage, Lsn log_end) {
    const char *stored = attempt->source.lineage;
    if (stored[0] == '\0') return attempt->position == 0 ? "it is new" : "a command asked for that";
    if (attempt->worker->copy_reason.message[0] != '\0') return attempt->worker->copy_reason.message;
    if (strncmp(stored, lineage, (size_t)(strrchr(lineage, ' ') + 1 - lineage)) != 0 ||
        log_end < attempt->position)
        return "Postgres has failed over, or was restored";
    if (!slot->exists || !slot->is_usable) return "its slot was lost";
    if (slot->confirmed > attempt->position) return "its slot is ahead of its rows";
    return strcmp(stored, lineage) != 0 || attempt->schema.statements.length > 0 ? "its tables have changed"
                                                                                 : NULL;
}

static Status copy_if_needed(Attempt *attempt, const SlotState *slot, Error *err) {
    Worker *worker = attempt->worker;
    Postgres *replication = &attempt->replication;
    TRY(postgres_run(replication, err, "IDENTIFY_SYSTEM"));
    const char *lineage = arena_printf(&attempt->arena, "%s %s %" PRId64, postgres_text(replication, 0, 0),
                                       postgres_text(replication, 0, 1), attempt->fingerprint);
    TRY_ALLOC(lineage);
    const char *reason = why_copy(attempt, slot, lineage, postgres_lsn(replication, 0, 2));
    if (reason == NULL) return ENTAIL_OK;
    TRY(schema_try(worker->graph, &attempt->schema, err));
    inform(worker, "copies its tables, since ", reason);
    TRY(setup_drop_slot(&attempt->sql, &attempt->source, err));
    TRY(copy_tables(attempt, lineage, err));
    worker->copy_reason.message[0] = '\0';
    pthread_mutex_lock(&worker->lock);
    worker->progress.copies++;
    pthread_mutex_unlock(&worker->lock);
    return ENTAIL_OK;
}

static Status run_attempt(Attempt *attempt, Error *err) {
    Worker *worker = attempt->worker;
    SourceDefinition *source = &attempt->source;
    SlotState slot;
    TRY(source_read_definition(worker->graph, worker->name, &attempt->arena, source, err));
    (void)source_read_position(worker->graph, worker->name, &attempt->position);
    TRY(postgres_connect(&attempt->sql, source->url, false, err));
    TRY(setup_check_server(&attempt->sql, err));
    TRY(setup_find_slot(&attempt->sql, source, &slot, err));
    if (slot.is_active)
        return error_set(err, ENTAIL_IO, "Another connection still reads the slot %s", source->slot);
    TRY(describe(attempt, err));
    TRY(schema_plan(worker->graph, &attempt->arena, source, &attempt->tables, &attempt->schema));
    TRY(postgres_connect(&attempt->replication, source->url, true, err));
    TRY(copy_if_needed(attempt, &slot, err));
    inform(worker, "follows Postgres", "");
    return stream_follow(attempt, err);
}

static bool needs_user(Status status) {
    return status == ENTAIL_VALIDATION || status == ENTAIL_CONFLICT || status == ENTAIL_UNSUPPORTED ||
           status == ENTAIL_RESOURCE_EXHAUSTED || status == ENTAIL_NO_MEMORY;
}

/* A slot that nobody reads fills Postgres's disk, and a published table that has lost its key refuses the
 * application's updates. So a source that cannot go on keeps neither. */
static void leave_postgres(const Attempt *attempt) {
    Worker *worker = attempt->worker;
    Db *db = worker->graph->db;
    Error err = {{0}};
    if (attempt->source.columns == NULL || db_is_following(db)) return;
    if (setup_remove(db->options.env, &attempt->source, &err) != ENTAIL_OK) {
        db_warn(db, "Source '%s' of '%s' has stopped. %s", worker->name, worker->graph->name, err.message);
        return;
    }
    pthread_mutex_lock(&worker->lock);
    worker->progress.retained_bytes = 0;
    pthread_mutex_unlock(&worker->lock);
}

typedef struct {
    int64_t pause_ms;
    Error logged; /* A failure is not logged again until another has come between. */
} Retries;

static int64_t at_least(int64_t value, int64_t least) { return value > least ? value : least; }

/* Returns how long to pause. */
static int64_t note_failure(const Attempt *attempt, Retries *retries, Status status, const Error *err,
                            int64_t took_ms) {
    Worker *worker = attempt->worker;
    const char *message = error_message(err, status);
    bool has_failed = needs_user(status);
    if (attempt->has_followed) *retries = (Retries){0};
    if (status == SOURCE_CHANGED) worker->copy_reason = *err;
    worker_report(worker, has_failed ? SOURCE_FAILED : SOURCE_CONNECTING, "%s", message);
    if (status != SOURCE_CHANGED && strcmp(retries->logged.message, message) != 0)
        db_warn(worker->graph->db, "Source '%s' of '%s' is stale, and will try again: %s", worker->name,
                worker->graph->name, message);
    error_set(&retries->logged, status, "%s", message);
    if (has_failed) leave_postgres(attempt);
    int64_t most_ms = has_failed ? FAILED_PAUSE_MS_MAX : RECONNECT_PAUSE_MS_MAX;
    retries->pause_ms = at_least(retries->pause_ms * 2, has_failed ? FIRST_FAILED_PAUSE_MS : FIRST_PAUSE_MS);
    if (retries->pause_ms > most_ms) retries->pause_ms = most_ms;
    return at_least(retries->pause_ms,
                    has_failed && !attempt->has_followed ? took_ms * FAILED_WORK_SHARE : 0);
}

static void pause_for(Worker *worker, int64_t pause_ms) {
    Db *db = worker->graph->db;
    int64_t until_ms = db_now_us(db) / 1000 + pause_ms;
    for (int64_t left_ms; !worker->stop && (left_ms = until_ms - db_now_us(db) / 1000) > 0;)
        if (poll(&(struct pollfd){worker->wake_fd, POLLIN, 0}, 1,
                 left_ms < INT32_MAX ? (int)left_ms : INT32_MAX) > 0)
            (void)eventfd_read(worker->wake_fd, &(eventfd_t){0});
}

static void *run(void *context) {
    Worker *worker = context;
    Db *db = worker->graph->db;
    Retries retries = {0};
    pthread_setname_np(pthread_self(), "entail-source");
    for (bool goes_on = true; goes_on;) {
        WaitLimit limit = {db->options.env, .stop = &worker->stop};
        Attempt attempt = {worker, arena_make(&db->memory), .sql.limit = limit, .replication.limit = limit};
        Error err = {{0}};
        int64_t began_us = db_now_us(db);
        Status status = run_attempt(&attempt, &err);
        postgres_close(&attempt.replication);
        postgres_close(&attempt.sql);
        schema_plan_free(&attempt.schema);
        if (!worker->stop && !worker->graph->dropped)
            pause_for(worker,
                      note_failure(&attempt, &retries, status, &err, (db_now_us(db) - began_us) / 1000));
        goes_on = !worker->stop && !worker->graph->dropped;
        if (!goes_on && worker->graph->dropped) leave_postgres(&attempt);
        arena_free(&attempt.arena);
    }
    worker->has_ended = true;
    return NULL;
}

Status worker_init(Worker *worker) {
    worker->wake_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    if (worker->wake_fd < 0) return ENTAIL_RESOURCE_EXHAUSTED;
    pthread_mutex_init(&worker->lock, NULL);
    worker->current_as_of_us = db_now_us(worker->graph->db);
    return ENTAIL_OK;
}

void worker_free(Worker *worker) {
    worker_stop(worker);
    close(worker->wake_fd);
    pthread_mutex_destroy(&worker->lock);
}

Status worker_start(Worker *worker) {
    ASSERT(!worker->has_thread);
    worker->stop = worker->has_ended = false;
    worker->has_thread = thread_start(&worker->thread, run, worker);
    return worker->has_thread ? ENTAIL_OK : ENTAIL_NO_MEMORY;
}

void worker_interrupt(Worker *worker) {
    worker->stop = true;
    (void)eventfd_write(worker->wake_fd, 1);
}

void worker_stop(Worker *worker) {
    if (!worker->has_thread) return;
    worker_interrupt(worker);
    pthread_join(worker->thread, NULL);
    worker->has_thread = false;
    worker_report(worker, SOURCE_CONNECTING, "%s", "");
}

void worker_hurry(Worker *worker) {
    if (!atomic_exchange(&worker->is_awaited, true)) (void)eventfd_write(worker->wake_fd, 1);
}
