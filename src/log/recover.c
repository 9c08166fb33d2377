#include "log/recover.h"

#include <inttypes.h>
#include <stdio.h>

#include "log/checkpoint_file.h"

typedef struct {
    Memory *memory;
    const Dir *dir;
    const LogOptions *options;
    Replayed *replayed;
    char *buffer;
    Error *err;
} Recovery;

/* Even a new directory has a checkpoint, so that the loss of any one file shows. */
static Status start_new(const Recovery *recovery, Segment *out) {
    Env *env = recovery->memory->env;
    uint64_t store;
    env->random(env, &store, sizeof store);
    TRY(segment_create(env, recovery->dir, store, FIRST_SEGMENT, out, recovery->err));
    CheckpointWriter writer FREED_BY(checkpoint_writer_close) = {0};
    TRY(checkpoint_writer_open(recovery->memory, recovery->dir, store, FIRST_SEGMENT, &writer,
                               recovery->err));
    TRY(checkpoint_writer_install(&writer, recovery->err));
    recovery->replayed->checkpoint = writer.header;
    recovery->replayed->checkpoint_bytes = writer.size;
    return ENTAIL_OK;
}

static Status copy_range(const Recovery *recovery, const File *from, uint64_t start, uint64_t end,
                         const File *to, uint64_t target) {
    for (size_t size; start < end; start += size, target += size) {
        size = end - start < BATCH_BUFFER_BYTES ? end - start : BATCH_BUFFER_BYTES;
        TRY(file_read(from, start, recovery->buffer, size, recovery->err));
        TRY(file_write(to, target, recovery->buffer, size, recovery->err));
    }
    return ENTAIL_OK;
}

/* A name that no earlier damage has taken. */
static Status name_corrupt_file(const Recovery *recovery, uint64_t number, uint64_t offset,
                                char name[FILE_NAME_BYTES]) {
    for (unsigned attempt = 1;; attempt++) {
        (void)snprintf(name, FILE_NAME_BYTES, "%s.from-%" PRIu64 ".%u.corrupt", segment_name(number).text,
                       offset, attempt);
        File file FREED_BY(file_close) = {0};
        Error failure = {0};
        Status status = file_open(recovery->dir, name, FILE_READ, 0, &file, &failure);
        if (status == ENTAIL_NOT_FOUND) return ENTAIL_OK;
        if (status != ENTAIL_OK) return error_set(recovery->err, status, "%s", failure.message);
    }
}

static Status save_damaged_tail(const Recovery *recovery, const File *segment, char name[FILE_NAME_BYTES]) {
    const SegmentScan *last = &recovery->replayed->last;
    TRY(name_corrupt_file(recovery, last->header.number, last->end, name));
    File copy FREED_BY(file_close) = {0};
    TRY(file_open(recovery->dir, CORRUPT_TEMPORARY_NAME, FILE_CREATE, MODE_PRIVATE_FILE, &copy,
                  recovery->err));
    TRY(copy_range(recovery, segment, last->end, last->size, &copy, 0));
    return file_install(&copy, name, recovery->err);
}

/* Newest first and one at a time, so that a crash leaves no gap. */
static Status drop_later_segments(const Recovery *recovery) {
    const Replayed *replayed = recovery->replayed;
    for (size_t i = replayed->listing.segments.count; i-- > 0;) {
        uint64_t number = replayed->listing.segments.items[i];
        if (number <= replayed->last.header.number) break;
        if (replayed->last.tail == TAIL_DAMAGED) {
            char name[FILE_NAME_BYTES];
            TRY(name_corrupt_file(recovery, number, 0, name));
            TRY(dir_rename(recovery->dir, segment_name(number).text, name, recovery->err));
        } else {
            TRY(dir_remove(recovery->dir, segment_name(number).text, recovery->err));
        }
        TRY(dir_sync(recovery->dir, recovery->err));
    }
    return ENTAIL_OK;
}

/* Before the log is changed, so that no crash can lose the warning. */
static Status report_tail(const Recovery *recovery, const File *segment) {
    const SegmentScan *last = &recovery->replayed->last;
    if (last->tail == TAIL_TORN)
        log_warn(recovery->options,
                 "%s/%s at offset %" PRIu64
                 ": cut off an unfinished write at the end of the log, as a crash leaves",
                 recovery->dir->path, segment->name, last->end);
    if (last->tail != TAIL_DAMAGED) return ENTAIL_OK;
    char name[FILE_NAME_BYTES];
    Status status = save_damaged_tail(recovery, segment, name);
    if (status != ENTAIL_OK)
        return error_wrap(recovery->err, status,
                          "%s/%s at offset %" PRIu64 ": the log is damaged, and its rest could not be saved",
                          recovery->dir->path, segment->name, last->end);
    log_warn(
        recovery->options,
        "DATA LOSS: %s/%s at offset %" PRIu64 ": the log is damaged, and commits from there on are given "
        "up. The rest of that file is saved beside it as %s, and later segments as other .corrupt files. "
        "Keys, passwords and grants that those commits took away are valid again: review them before you "
        "let clients in.",
        recovery->dir->path, segment->name, last->end, name);
    TRY(dir_remove(recovery->dir, LAST_CLOSE_NAME, recovery->err));
    return dir_sync(recovery->dir, recovery->err);
}

/* After a failed sync the system may serve bytes from its cache that it will never write, and a new sync
 * would pass over them. So all bytes that no frame records as durable are written again. */
static Status rewrite_unconfirmed(const Recovery *recovery, const File *file, const SegmentScan *scan) {
    return copy_range(recovery, file, scan->known_durable, scan->end, file, scan->known_durable);
}

static Status open_segment(const Recovery *recovery, const SegmentScan *scan, File *out) {
    return file_open(recovery->dir, segment_name(scan->header.number).text, FILE_UPDATE, 0, out,
                     recovery->err);
}

static Status sync_seal(const Recovery *recovery) {
    const SegmentScan *previous = &recovery->replayed->previous;
    if (previous->tail != TAIL_SEALED) return ENTAIL_OK;
    File file FREED_BY(file_close) = {0};
    TRY(open_segment(recovery, previous, &file));
    TRY(rewrite_unconfirmed(recovery, &file, previous));
    return file_sync(&file, recovery->err);
}

static Status resume(const Recovery *recovery, Segment *out) {
    const Replayed *replayed = recovery->replayed;
    const SegmentScan *last = &replayed->last;
    const Dir *dir = recovery->dir;
    /* The names that were replayed may not be durable yet, the checkpoint's among them. */
    TRY(dir_sync(dir, recovery->err));
    for (size_t i = 0; replayed->listing.segments.items[i] < replayed->checkpoint.number; i++)
        TRY(dir_remove(dir, segment_name(replayed->listing.segments.items[i]).text, recovery->err));
    TRY(sync_seal(recovery));

    *out = (Segment){.header = last->header, .end = last->end, .ends_in_close = last->ends_in_close};
    TRY(open_segment(recovery, last, &out->file));
    TRY(report_tail(recovery, &out->file));
    TRY(drop_later_segments(recovery));
    if (last->end == 0) {
        file_close(&out->file);
        return segment_create(recovery->memory->env, dir, last->header.store, last->header.number, out,
                              recovery->err);
    }
    TRY(rewrite_unconfirmed(recovery, &out->file, last));
    TRY(segment_cut(out, recovery->err));
    segment_mark_synced(out);
    return ENTAIL_OK;
}

Status recover_directory(Memory *memory, const Dir *dir, const LogOptions *options, Replayed *replayed,
                         char *buffer, Segment *out, Error *err) {
    const Recovery recovery = {memory, dir, options, replayed, buffer, err};
    *out = (Segment){0};
    if (!options->repair) TRY(replayed_check(dir, replayed, err));
    TRY(directory_remove_temporaries(dir, err));
    return replayed->is_new ? start_new(&recovery, out) : resume(&recovery, out);
}
