/* A checkpoint starts a new segment, writes its file, and then deletes the earlier segments. Only the first
 * step affects commits, by adding one frame to one of their batches. */
#include "log/checkpoint_file.h"
#include "log/internal.h"
#include "log/replay.h"

/* Not FIRST_SEGMENT, or an unfinished export would open as a new, empty directory. */
enum { EXPORT_SEGMENT = FIRST_SEGMENT + 1 };

struct Checkpoint {
    Memory *memory;
    RemoteLog *remote; /* If not NULL, it does all the work. */
    Log *log;          /* NULL for an export. */
    Directory export;  /* Used only by an export. */
    CheckpointWriter writer;
};

static void checkpoint_free(Checkpoint *checkpoint) {
    checkpoint_writer_close(&checkpoint->writer);
    directory_close(&checkpoint->export);
    MEMORY_DELETE(checkpoint->memory, checkpoint);
}

/* Hands the checkpoint to the caller if it has begun, and otherwise frees it. */
static Status finish_beginning(Checkpoint *checkpoint, Status status, Checkpoint **out) {
    if (status != ENTAIL_OK) checkpoint_free(checkpoint);
    *out = status == ENTAIL_OK ? checkpoint : NULL;
    return status;
}

static Status start_new_segment(Checkpoint *checkpoint, Error *err) {
    Log *log = checkpoint->log;
    pthread_mutex_lock(&log->switch_lock);
    Status status = log_check_writable(log, err);
    if (status == ENTAIL_OK)
        status = checkpoint_writer_open(log->memory, &log->directory.dir, log->store, log->newest_segment + 1,
                                        &checkpoint->writer, err);
    if (status == ENTAIL_OK) status = log_switch_segment(log, NULL, err);
    pthread_mutex_unlock(&log->switch_lock);
    return status;
}

Status checkpoint_begin_remote(Memory *memory, RemoteLog *remote, Checkpoint **out, Error *err) {
    TRY_ALLOC(*out = MEMORY_NEW(memory, Checkpoint));
    (*out)->memory = memory;
    (*out)->remote = remote;
    return finish_beginning(*out, remote->checkpoint_begin(remote, err), out);
}

Status log_checkpoint_begin(Log *log, Checkpoint **out, Error *err) {
    if (log->options.remote != NULL)
        return checkpoint_begin_remote(log->memory, log->options.remote, out, err);
    TRY_ALLOC(*out = MEMORY_NEW(log->memory, Checkpoint));
    (*out)->memory = log->memory;
    (*out)->log = log;
    return finish_beginning(*out, start_new_segment(*out, err), out);
}

static Status start_export(Checkpoint *checkpoint, Error *err) {
    Env *env = checkpoint->memory->env;
    const Dir *dir = &checkpoint->export.dir;
    uint64_t store;
    env->random(env, &store, sizeof store);
    Segment segment;
    TRY(segment_create(env, dir, store, EXPORT_SEGMENT, &segment, err));
    file_close(&segment.file);
    return checkpoint_writer_open(checkpoint->memory, dir, store, EXPORT_SEGMENT, &checkpoint->writer, err);
}

Status checkpoint_begin_export(Memory *memory, const char *directory, bool may_be_empty, Checkpoint **out,
                               Error *err) {
    TRY_ALLOC(*out = MEMORY_NEW(memory, Checkpoint));
    (*out)->memory = memory;
    TRY(finish_beginning(*out, directory_open_new(memory->env, directory, may_be_empty, &(*out)->export, err),
                         out));
    Status status = start_export(*out, err);
    if (status == ENTAIL_OK) return ENTAIL_OK;
    checkpoint_abandon(*out);
    *out = NULL;
    return status;
}

Status checkpoint_append(Checkpoint *checkpoint, Bytes record, Error *err) {
    if (checkpoint->remote != NULL)
        return checkpoint->remote->checkpoint_append(checkpoint->remote, record, err);
    return checkpoint_writer_add(&checkpoint->writer, record, err);
}

/* The removals need no sync: recovery ignores a segment that comes back, and removes it again. */
static void drop_segments_before(Log *log, uint64_t line) {
    for (; log->oldest_segment < line; log->oldest_segment++) {
        Error err = {0};
        if (dir_remove(&log->directory.dir, segment_name(log->oldest_segment).text, &err) != ENTAIL_OK) {
            log_warn(&log->options, "old log stays on the disk until the next checkpoint: %s", err.message);
            return;
        }
    }
}

static Status install(Checkpoint *checkpoint, Error *err) {
    Log *log = checkpoint->log;
    if (log == NULL) return checkpoint_writer_install(&checkpoint->writer, err);
    /* The checkpoint may hold commits from after its position. A crash must not keep those while losing
     * earlier ones that only the log has. */
    TRY(log_sync(log, err));
    TRY(checkpoint_writer_install(&checkpoint->writer, err));
    atomic_store_explicit(&log->checkpoint_bytes, checkpoint->writer.size, memory_order_relaxed);
    drop_segments_before(log, checkpoint->writer.header.number);
    return ENTAIL_OK;
}

Status checkpoint_finish(Checkpoint *checkpoint, Error *err) {
    RemoteLog *remote = checkpoint->remote;
    Status status = remote != NULL ? remote->checkpoint_finish(remote, err) : install(checkpoint, err);
    if (status == ENTAIL_OK || remote != NULL)
        checkpoint_free(checkpoint);
    else
        checkpoint_abandon(checkpoint);
    return status;
}

static Status delete_export(const Directory *export, Error *err) {
    const Dir *dir = &export->dir;
    TRY(directory_remove_temporaries(dir, err));
    TRY(dir_remove(dir, CHECKPOINT_NAME, err));
    TRY(dir_remove(dir, segment_name(EXPORT_SEGMENT).text, err));
    TRY(dir_remove(dir, LOCK_NAME, err));
    return export->made ? dir_delete(dir, err) : ENTAIL_OK;
}

void checkpoint_abandon(Checkpoint *checkpoint) {
    if (checkpoint == NULL) return;
    Error ignored; /* What is left of an export is whole, or fails to verify. */
    if (checkpoint->remote != NULL)
        checkpoint->remote->checkpoint_abandon(checkpoint->remote);
    else if (checkpoint->log == NULL)
        (void)!delete_export(&checkpoint->export, &ignored);
    checkpoint_free(checkpoint);
}
