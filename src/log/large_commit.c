/* Appending a large commit would hold up every other for as long as its write and sync take. So it is written
 * aside, as the start of the next segment. Others then wait only while the log switches to that. */
#include "log/internal.h"

static Status write_aside(Log *log, Frame frame, const Bytes *records, size_t count, Segment *out,
                          Error *err) {
    TRY(log_check_writable(log, err));
    TRY(segment_begin(log->memory->env, &log->directory.dir, LARGE_COMMIT_TEMPORARY_NAME, log->store,
                      log->newest_segment + 1, out, err));
    char *buffer = memory_alloc(log->memory, BATCH_BUFFER_BYTES);
    TRY_ALLOC(buffer);
    SegmentBatch batch = batch_begin(out, buffer, err);
    batch.syncs_in_pieces = true;
    batch_add_commit(&batch, frame, records, count);
    Status status = batch_finish(&batch);
    memory_free(log->memory, buffer, BATCH_BUFFER_BYTES);
    return status == ENTAIL_OK ? segment_sync(out, err) : status;
}

Status log_commit_large(Log *log, Frame frame, const Bytes *records, size_t count, Error *err) {
    Segment segment = {0};
    pthread_mutex_lock(&log->switch_lock);
    Status status = write_aside(log, frame, records, count, &segment, err);
    if (status == ENTAIL_OK) status = log_switch_segment(log, &segment, err);
    file_close(&segment.file);
    /* The next large commit or start deals with what is left. */
    if (status != ENTAIL_OK && !log_is_read_only(log))
        (void)!dir_remove(&log->directory.dir, LARGE_COMMIT_TEMPORARY_NAME, &(Error){0});
    pthread_mutex_unlock(&log->switch_lock);
    return status;
}
