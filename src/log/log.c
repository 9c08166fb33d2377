/* Group commit. Callers queue up; one that finds the log idle writes and syncs for all that are queued, with
 * the mutex released, while the next batch gathers. A lone caller is never handed to another thread. */
#include "base/buffer.h"
#include "log/internal.h"
#include "log/last_close.h"
#include "log/recover.h"

enum { PROBE_INTERVAL_US = 1000000, PROBE_BYTES_MAX = 4 << 20 };

/* A call that waits for its turn. It lives on its caller's stack. */
typedef struct {
    const Bytes *records;
    size_t count;
    Frame frame;
    bool sync, probe;
    Segment *next_segment, *written; /* See log_switch_segment. */

    ListLink link;
    bool done;
    Status status;
    Error *err;
} Waiter;

static Status recover(Log *log, const char *directory, Error *err) {
    Memory *memory = log->memory;
    TRY_ALLOC(log->buffer = memory_alloc(memory, BATCH_BUFFER_BYTES));
    TRY(directory_open(memory->env, directory, &log->directory, err));
    const Dir *dir = &log->directory.dir;
    Replayed replayed;
    Status status = replay_directory(memory, dir, &log->options, &replayed, err);
    if (status == ENTAIL_OK)
        status = recover_directory(memory, dir, &log->options, &replayed, log->buffer, &log->segment, err);
    log->store = replayed.checkpoint.store;
    log->oldest_segment = replayed.checkpoint.number;
    log->newest_segment = log->segment.header.number;
    atomic_store(&log->bytes, replayed.log_bytes);
    atomic_store(&log->checkpoint_bytes, replayed.checkpoint_bytes);
    replayed_free(memory, &replayed);
    return status;
}

static void log_free(Log *log) {
    ASSERT(!log->writing && list_is_empty(&log->waiters));
    file_close(&log->segment.file);
    directory_close(&log->directory);
    pthread_cond_destroy(&log->batch_done);
    pthread_mutex_destroy(&log->mutex);
    pthread_mutex_destroy(&log->switch_lock);
    memory_free(log->memory, log->buffer, BATCH_BUFFER_BYTES);
    MEMORY_DELETE(log->memory, log);
}

Status log_open(Memory *memory, const LogOptions *options, Log **out, Error *err) {
    *out = NULL;
    Log *log = MEMORY_NEW(memory, Log);
    TRY_ALLOC(log);
    log->memory = memory;
    log->options = *options;
    log->options.directory = log->directory.dir.path;
    pthread_mutex_init(&log->mutex, NULL);
    pthread_mutex_init(&log->switch_lock, NULL);
    pthread_cond_init(&log->batch_done, NULL);
    RemoteLog *remote = options->remote;
    Status status =
        remote != NULL ? remote->replay(remote, options, err) : recover(log, options->directory, err);
    if (status == ENTAIL_OK)
        *out = log;
    else
        log_free(log);
    return status;
}

/* Makes the frame of segment_mark_synced durable. A failure is no worse than a crash. */
static Status mark_last_batch_durable(Log *log, Error *err) {
    SegmentBatch batch = batch_begin(&log->segment, log->buffer, err);
    batch_add_mark(&batch, FRAME_CLOSE);
    TRY(batch_finish(&batch));
    return segment_cut(&log->segment, err);
}

void log_close(Log *log) {
    if (log == NULL) return;
    if (log->options.remote == NULL && !log_is_read_only(log)) {
        Segment *segment = &log->segment;
        Error err = {0};
        if (segment_sync(segment, &err) != ENTAIL_OK)
            log_warn(&log->options, "the last commits may not be durable: %s", err.message);
        else if (segment->ends_in_close || mark_last_batch_durable(log, &err) == ENTAIL_OK)
            last_close_write(&log->directory.dir, &segment->header, segment->end - FRAME_HEADER_BYTES);
    }
    log_free(log);
}

/* A plain error promises that nothing will be replayed, so the truncation must be durable before the error is
 * returned. */
static Status truncate_failed_batch(Log *log, Status status, Error *err) {
    Error cut = {0};
    if (segment_cut(&log->segment, &cut) == ENTAIL_OK) {
        segment_mark_synced(&log->segment);
        return status;
    }
    Error cause = *err;
    return error_set(err, ENTAIL_OUTCOME_UNKNOWN, "%s, and then %s", cause.message, cut.message);
}

static void note_writable(Log *log, bool writable) {
    Env *env = log->memory->env;
    atomic_store_explicit(&log->next_probe_us, writable ? 0 : env->monotonic_us(env) + PROBE_INTERVAL_US,
                          memory_order_relaxed);
}

/* The seal is durable. The renaming is what commits the records of a written segment. */
static Status enter_next_segment(Log *log, const Waiter *waiter, Error *err) {
    Segment *next = waiter->written != NULL ? waiter->written : waiter->next_segment;
    if (waiter->written == NULL) {
        atomic_store_explicit(&log->bytes, 0, memory_order_relaxed);
    } else {
        if (file_install(&next->file, segment_name(next->header.number).text, err) != ENTAIL_OK)
            return ENTAIL_OUTCOME_UNKNOWN;
        segment_mark_synced(next);
        atomic_fetch_add_explicit(&log->bytes, next->end - FILE_HEADER_BYTES, memory_order_relaxed);
    }
    Segment sealed = log->segment;
    log->segment = *next;
    *next = sealed;
    return ENTAIL_OK;
}

static Status write_batch(Log *log, const List *waiters, Error *err) {
    Segment *segment = &log->segment;
    const Waiter *switcher = NULL;
    bool sync = false, probe = false;
    uint64_t size = 0;
    uint64_t start = segment->end;
    SegmentBatch batch = batch_begin(segment, log->buffer, err);
    LIST_EACH(waiter, waiters, Waiter, link) {
        if (waiter->count > 0) batch_add_commit(&batch, waiter->frame, waiter->records, waiter->count);
        if (waiter->next_segment != NULL) switcher = waiter;
        sync |= waiter->sync;
        probe |= waiter->probe;
        size += FRAME_HEADER_BYTES + waiter->frame.length;
    }
    if (switcher != NULL) batch_add_mark(&batch, FRAME_SEAL);

    Status status = batch_finish(&batch);
    if (status != ENTAIL_OK) {
        log->refused_bytes = size < PROBE_BYTES_MAX ? size : PROBE_BYTES_MAX;
        note_writable(log, false);
        return truncate_failed_batch(log, status, err);
    }
    if (segment->end > start)
        note_writable(log, true);
    else if (probe)
        note_writable(log, segment_has_room(segment, log->refused_bytes, log->buffer));
    if (sync && segment->synced < segment->end) {
        if (segment_sync(segment, err) != ENTAIL_OK) return ENTAIL_OUTCOME_UNKNOWN;
        segment_mark_synced(segment);
    }

    atomic_fetch_add_explicit(&log->bytes, segment->end - start, memory_order_relaxed);
    return switcher != NULL ? enter_next_segment(log, switcher, err) : ENTAIL_OK;
}

static Status send_batch(Log *log, const List *waiters, Error *err) {
    Buffer batch FREED_BY(buffer_free) = buffer_make(log->memory);
    LIST_EACH(waiter, waiters, Waiter, link) {
        EACH(record, waiter->records, waiter->count, const Bytes) {
            char scratch[RECORD_PREFIX_MAX_BYTES];
            Bytes prefix = record_prefix(record->length, scratch);
            buffer_append(&batch, prefix.data, prefix.length);
            buffer_append(&batch, record->data, record->length);
        }
    }
    RemoteLog *remote = log->options.remote;
    return batch.failed ? ENTAIL_NO_MEMORY : remote->append(remote, buffer_bytes(&batch), err);
}

/* With the mutex held. */
static Status refuse(const Log *log, Error *err) {
    return error_set(err, ENTAIL_READ_ONLY,
                     "The store is read-only until a restart, because the log failed: %s",
                     log->failure.message);
}

/* Called and returns with the mutex held. */
static void lead_batch(Log *log) {
    ASSERT(!log->writing);
    List waiters = {0};
    list_move(&waiters, &log->waiters);
    Error err;
    err.message[0] = '\0';
    Status status;
    if (log_is_read_only(log)) {
        status = refuse(log, &err);
    } else {
        log->writing = true;
        pthread_mutex_unlock(&log->mutex);
        Env *env = log->memory->env;
        atomic_store_explicit(&log->writing_since_us, env->monotonic_us(env), memory_order_relaxed);
        status =
            log->options.remote != NULL ? send_batch(log, &waiters, &err) : write_batch(log, &waiters, &err);
        atomic_store_explicit(&log->writing_since_us, 0, memory_order_relaxed);
        pthread_mutex_lock(&log->mutex);
        log->writing = false;
        log->unsynced = log->segment.synced < log->segment.end;
    }
    if (status == ENTAIL_OUTCOME_UNKNOWN && log->options.remote == NULL) {
        log->failure = err;
        atomic_store(&log->read_only, true);
        error_wrap(&err, status, "The outcome is unknown, and the store is read-only until a restart");
    }
    for (Waiter *waiter; (waiter = LIST_POP(&waiters, Waiter, link)) != NULL;) {
        if (status != ENTAIL_OK) *waiter->err = err;
        waiter->status = status;
        waiter->done = true;
    }
    pthread_cond_broadcast(&log->batch_done);
}

static Status join_batch(Log *log, Waiter *waiter) {
    pthread_mutex_lock(&log->mutex);
    list_append(&log->waiters, &waiter->link);
    while (log->writing && !waiter->done) pthread_cond_wait(&log->batch_done, &log->mutex);
    bool leads = !waiter->done;
    if (leads) lead_batch(log);
    pthread_mutex_unlock(&log->mutex);
    if (leads && waiter->status == ENTAIL_OUTCOME_UNKNOWN)
        log_warn(&log->options, "%s", waiter->err->message);
    return waiter->status;
}

Status log_commit(Log *log, const Bytes *records, size_t count, bool sync, Error *err) {
    Waiter waiter = {.records = records,
                     .count = count,
                     .frame = frame_of_records(records, count),
                     .sync = sync,
                     .err = err};
    uint64_t large_bytes = log->options.large_commit_bytes;
    if (waiter.frame.length >= large_bytes && large_bytes != 0 && log->options.remote == NULL) {
        Status status = log_commit_large(log, waiter.frame, records, count, err);
        if (status == ENTAIL_OK || status == ENTAIL_OUTCOME_UNKNOWN) return status;
    }
    return join_batch(log, &waiter);
}

Status log_switch_segment(Log *log, Segment *written, Error *err) {
    /* If a seal's outcome is unknown, the segment that it names must stay as it is. */
    TRY(log_check_writable(log, err));
    Segment empty;
    TRY(segment_create(log->memory->env, &log->directory.dir, log->store, log->newest_segment + 1, &empty,
                       err));
    Waiter waiter = {.next_segment = &empty, .written = written, .sync = true, .err = err};
    Status status = join_batch(log, &waiter);
    file_close(&empty.file);
    if (status == ENTAIL_OK) log->newest_segment++;
    return status;
}

Status log_check_writable(Log *log, Error *err) {
    if (!log_is_read_only(log)) return ENTAIL_OK;
    pthread_mutex_lock(&log->mutex);
    Status status = refuse(log, err);
    pthread_mutex_unlock(&log->mutex);
    return status;
}

Status log_sync(Log *log, Error *err) {
    pthread_mutex_lock(&log->mutex);
    bool unsynced = log->unsynced;
    pthread_mutex_unlock(&log->mutex);
    if (!unsynced) return log_check_writable(log, err);
    Waiter waiter = {.sync = true, .err = err};
    Status status = join_batch(log, &waiter);
    /* If another caller's append failed, truncating it also synced everything before it. */
    return status == ENTAIL_IO || status == ENTAIL_NO_SPACE ? ENTAIL_OK : status;
}

bool log_is_unwritable(const Log *log) { return atomic_load(&log->next_probe_us) != 0; }

void log_probe(Log *log) {
    Env *env = log->memory->env;
    int64_t due_us = atomic_load(&log->next_probe_us);
    if (due_us == 0 || env->monotonic_us(env) < due_us) return;
    Error ignored;
    Waiter waiter = {.probe = true, .err = &ignored};
    (void)join_batch(log, &waiter);
}

uint64_t log_bytes(const Log *log) {
    const RemoteLog *remote = log->options.remote;
    return atomic_load_explicit(remote != NULL ? &remote->bytes : &log->bytes, memory_order_relaxed);
}

uint64_t log_checkpoint_bytes(const Log *log) {
    const RemoteLog *remote = log->options.remote;
    return atomic_load_explicit(remote != NULL ? &remote->checkpoint_bytes : &log->checkpoint_bytes,
                                memory_order_relaxed);
}

bool log_is_following(const Log *log) {
    RemoteLog *remote = log->options.remote;
    return remote != NULL && !remote->is_leading(remote);
}

bool log_is_read_only(const Log *log) { return atomic_load(&log->read_only); }

int64_t log_waiting_us(const Log *log) {
    Env *env = log->memory->env;
    int64_t since_us = atomic_load_explicit(&log->writing_since_us, memory_order_relaxed);
    return since_us == 0 ? 0 : env->monotonic_us(env) - since_us;
}
