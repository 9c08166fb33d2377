#include "log/replay.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>

#include "log/checkpoint_file.h"
#include "log/last_close.h"
#include "log/reader.h"

void log_warn(const LogOptions *options, const char *format, ...) {
    if (options->warn == NULL) return;
    char message[2 * PATH_BYTES];
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    options->warn(options->context, message);
}

static Status replay_commit(const LogOptions *options, Bytes payload, Error *err) {
    for (Bytes record; record_take(&payload, &record);)
        TRY(options->replay(options->context, record, false, err));
    return payload.length == 0 ? ENTAIL_OK : error_set(err, ENTAIL_CORRUPT, "a commit ends inside a record");
}

/* An unsynced batch can reach the disk in any order, so an intact frame after the bad one shows nothing by
 * itself. One that was written after the bad one had been synced shows damage. */
static Status classify_tail(FrameReader *reader, SegmentScan *scan, Error *err) {
    scan->tail = TAIL_CLEAN;
    for (uint64_t offset = scan->end; offset < reader->size;) {
        uint64_t left = reader->size - offset;
        size_t needed = left < FRAME_HEADER_BYTES ? left : FRAME_HEADER_BYTES;
        Bytes view;
        TRY(reader_view(reader, offset, needed, &view, err));
        for (size_t at = 0; at + needed <= view.length; at++, offset++) {
            /* A torn FRAME_CLOSE is no unfinished commit. */
            if (view.data[at] != 0 && offset >= scan->end + FRAME_HEADER_BYTES) scan->tail = TAIL_TORN;
            Frame frame;
            if (needed == FRAME_HEADER_BYTES &&
                frame_decode(view.data + at, &reader->header, offset, &frame) && frame.extent > scan->end) {
                scan->tail = TAIL_DAMAGED;
                return ENTAIL_OK;
            }
        }
    }
    return ENTAIL_OK;
}

static Status replay_frames(FrameReader *reader, const LogOptions *options, SegmentScan *scan, Error *err) {
    scan->size = reader->size;
    if (!reader->header_intact) {
        scan->tail = TAIL_DAMAGED;
        return ENTAIL_OK;
    }
    if (reader->header.store != scan->header.store)
        return corrupt_at(err, &reader->file, 0, "it is from another data directory than the checkpoint");
    if (reader->header.number != scan->header.number)
        return corrupt_at(err, &reader->file, 0, "it was written under another name");
    scan->header = reader->header;
    scan->known_durable = scan->end = FILE_HEADER_BYTES;
    while (scan->tail != TAIL_SEALED) {
        Frame frame;
        Bytes payload;
        TRY(reader_frame(reader, scan->end, &frame, &payload, err));
        if (frame.kind == 0) return classify_tail(reader, scan, err);
        if (frame.kind > FRAME_SEAL || frame.extent > scan->end)
            return corrupt_at(err, &reader->file, scan->end, "a frame is intact but not understood");
        Status status = frame.kind == FRAME_COMMIT ? replay_commit(options, payload, err) : ENTAIL_OK;
        if (status != ENTAIL_OK) return error_at(err, status, &reader->file, scan->end);
        if (frame.kind == FRAME_SEAL) scan->tail = TAIL_SEALED;
        scan->ends_in_close = frame.kind == FRAME_CLOSE;
        scan->known_durable = frame.extent;
        scan->end += FRAME_HEADER_BYTES + frame.length;
    }
    return ENTAIL_OK;
}

static Status replay_segment(Memory *memory, const Dir *dir, const LogOptions *options, SegmentScan *scan,
                             Error *err) {
    FrameReader reader FREED_BY(reader_close) = {0};
    TRY(reader_open(memory, dir, segment_name(scan->header.number).text, KIND_SEGMENT, &reader, err));
    return replay_frames(&reader, options, scan, err);
}

/* Whether the listing ends with `number`, and nothing was ever appended to that segment. */
static Status ends_with_unused(const Dir *dir, const Listing *listing, uint64_t number, bool *out,
                               Error *err) {
    *out = false;
    if (listing->segments.items[listing->segments.count - 1] != number) return ENTAIL_OK;
    File file FREED_BY(file_close) = {0};
    uint64_t size;
    TRY(file_open(dir, segment_name(number).text, FILE_READ, 0, &file, err));
    TRY(file_size(&file, &size, err));
    *out = size <= FILE_HEADER_BYTES;
    return ENTAIL_OK;
}

static Status missing(const Dir *dir, const char *name, const char *witness, uint64_t offset, Error *err) {
    return error_set(err, ENTAIL_CORRUPT,
                     "%s/%s is missing, though %s at offset %" PRIu64
                     " needs it: put it back or restore a backup",
                     dir->path, name, witness, offset);
}

/* A new directory gets its first segment and then its first checkpoint, and only then any commit. */
static Status expect_new(const Dir *dir, Replayed *out, Error *err) {
    const Listing *listing = &out->listing;
    out->is_new = listing->segments.count == 0;
    if (!out->is_new) TRY(ends_with_unused(dir, listing, FIRST_SEGMENT, &out->is_new, err));
    if (out->is_new) return ENTAIL_OK;
    return missing(dir, CHECKPOINT_NAME, segment_name(listing->segments.items[0]).text, 0, err);
}

/* Segments before the checkpoint's position may have been removed in any order. */
static Status find_newest(const Dir *dir, const Listing *listing, uint64_t first, uint64_t *out, Error *err) {
    uint64_t next = first;
    for (size_t i = 0; i < listing->segments.count; i++) {
        uint64_t number = listing->segments.items[i];
        if (number > next) return missing(dir, segment_name(next).text, segment_name(number).text, 0, err);
        if (number == next) next++;
    }
    *out = next - 1;
    return next > first ? ENTAIL_OK : missing(dir, segment_name(first).text, CHECKPOINT_NAME, 0, err);
}

Status replay_directory(Memory *memory, const Dir *dir, const LogOptions *options, Replayed *out,
                        Error *err) {
    *out = (Replayed){0};
    TRY(directory_list(memory, dir, &out->listing, err));
    if (out->listing.belongs_to_cluster)
        return error_set(
            err, ENTAIL_VALIDATION,
            "%s is a cluster node's, and the data is in NATS. Start it with --cluster. To run alone, "
            "take a backup from a node and use that",
            dir->path);
    if (!out->listing.has_checkpoint) return expect_new(dir, out, err);
    TRY(checkpoint_replay(memory, dir, options, &out->checkpoint, &out->checkpoint_bytes, err));

    uint64_t number = out->checkpoint.number;
    uint64_t newest = 0;
    TRY(find_newest(dir, &out->listing, number, &newest, err));
    SegmentScan *last = &out->last;
    for (;; number++) {
        *last = (SegmentScan){.header = {.store = out->checkpoint.store, .number = number}};
        TRY(replay_segment(memory, dir, options, last, err));
        if (last->end > 0) out->log_bytes += last->end - FILE_HEADER_BYTES;
        if (last->tail != TAIL_SEALED) break;
        if (number == newest)
            return missing(dir, segment_name(number + 1).text, segment_name(number).text,
                           last->end - FRAME_HEADER_BYTES, err);
        out->previous = *last;
    }
    uint64_t closed_at = 0;
    TRY(last_close_read(dir, &last->header, &closed_at, err));
    if (last->end < closed_at) last->tail = TAIL_DAMAGED;
    if (number == newest) return ENTAIL_OK;
    /* A segment is made before the one ahead of it is sealed, and used only once that seal is durable. */
    bool unused;
    TRY(ends_with_unused(dir, &out->listing, number + 1, &unused, err));
    if (!unused) last->tail = TAIL_DAMAGED;
    return ENTAIL_OK;
}

void replayed_free(Memory *memory, Replayed *replayed) { LIST_FREE(memory, replayed->listing.segments); }

Status replayed_check(const Dir *dir, const Replayed *replayed, Error *err) {
    const SegmentScan *last = &replayed->last;
    if (last->tail != TAIL_DAMAGED) return ENTAIL_OK;
    return error_set(err, ENTAIL_CORRUPT,
                     "%s/%s at offset %" PRIu64 ": the log is damaged, and commits from there on cannot be "
                     "replayed. Restore a backup, or give those commits up with 'entail check --repair'",
                     dir->path, segment_name(last->header.number).text, last->end);
}

static Status check_replayed(const Dir *dir, const LogOptions *options, const Replayed *replayed,
                             Error *err) {
    if (replayed->is_new)
        return error_set(err, ENTAIL_NOT_FOUND, "%s is not a data directory: it has no checkpoint",
                         dir->path);
    const SegmentScan *last = &replayed->last;
    SegmentName name = segment_name(last->header.number);
    TRY(replayed_check(dir, replayed, err));
    if (last->tail == TAIL_TORN)
        log_warn(options,
                 "%s/%s at offset %" PRIu64 ": the log ends in an unfinished write, as after a crash",
                 dir->path, name.text, last->end);
    return ENTAIL_OK;
}

Status log_read(Memory *memory, const LogOptions *options, Error *err) {
    Directory directory FREED_BY(directory_close) = {0};
    Replayed replayed = {0};
    Status status = directory_open_to_read(memory->env, options->directory, &directory, err);
    if (status == ENTAIL_OK) status = replay_directory(memory, &directory.dir, options, &replayed, err);
    if (status == ENTAIL_OK) status = check_replayed(&directory.dir, options, &replayed, err);
    replayed_free(memory, &replayed);
    return status;
}
