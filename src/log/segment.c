#include "log/segment.h"

#include "log/directory.h"

/* The zeros ahead grow with the segment, so that a small one stays small, and up to a step that delays the
 * commit that takes it by no more than a few syncs. */
enum { PAGE_BYTES = 4096, SMALLEST_FILL_BYTES = PAGE_BYTES, LARGEST_FILL_BYTES = BATCH_BUFFER_BYTES };

enum { FLUSHES_PER_SYNC = 16 };

Status segment_begin(Env *env, const Dir *dir, const char *name, uint64_t store, uint64_t number,
                     Segment *out, Error *err) {
    *out = (Segment){.header = file_header_make(env, store, number),
                     .synced = FILE_HEADER_BYTES,
                     .end = FILE_HEADER_BYTES,
                     .filled = FILE_HEADER_BYTES};
    TRY(file_open(dir, name, FILE_CREATE, MODE_PRIVATE_FILE, &out->file, err));
    return file_header_write(&out->file, KIND_SEGMENT, &out->header, err);
}

Status segment_create(Env *env, const Dir *dir, uint64_t store, uint64_t number, Segment *out, Error *err) {
    Status status = segment_begin(env, dir, SEGMENT_TEMPORARY_NAME, store, number, out, err);
    if (status == ENTAIL_OK) status = file_install(&out->file, segment_name(number).text, err);
    if (status != ENTAIL_OK) file_close(&out->file);
    return status;
}

Status segment_sync(Segment *segment, Error *err) {
    if (segment->synced == segment->end) return ENTAIL_OK;
    TRY(file_sync(&segment->file, err));
    segment->synced = segment->end;
    return ENTAIL_OK;
}

Status segment_cut(Segment *segment, Error *err) {
    TRY(file_truncate(&segment->file, segment->end, err));
    TRY(file_sync(&segment->file, err));
    segment->synced = segment->filled = segment->end;
    return ENTAIL_OK;
}

void segment_mark_synced(const Segment *segment) {
    if (segment->ends_in_close || segment->end == FILE_HEADER_BYTES) return;
    ASSERT(segment->synced == segment->end);
    char bytes[FRAME_HEADER_BYTES];
    Frame frame = frame_of_bytes(FRAME_CLOSE, bytes_of(""));
    frame.extent = segment->synced;
    frame_encode(&frame, &segment->header, segment->end, bytes);
    Error ignored;
    (void)!file_write(&segment->file, segment->end, bytes, sizeof bytes, &ignored);
}

bool segment_has_room(Segment *segment, uint64_t size, char *buffer) {
    uint64_t start = segment->filled + FRAME_HEADER_BYTES;
    Error ignored;
    bool fits = true;
    memset(buffer, 0, BATCH_BUFFER_BYTES);
    for (uint64_t done = 0; fits && done < size; done += BATCH_BUFFER_BYTES)
        fits = file_write(&segment->file, start + done, buffer, BATCH_BUFFER_BYTES, &ignored) == ENTAIL_OK;
    (void)!file_truncate(&segment->file, start, &ignored); /* Zeros that stay do no harm. */
    return fits;
}

SegmentBatch batch_begin(Segment *segment, char *buffer, Error *err) {
    ASSERT(segment->synced <= segment->end && segment->end <= segment->filled);
    return (SegmentBatch){.segment = segment, .buffer = buffer, .offset = segment->end, .err = err};
}

static void flush(SegmentBatch *batch) {
    if (batch->status == ENTAIL_OK)
        batch->status =
            file_write(&batch->segment->file, batch->offset, batch->buffer, batch->buffered, batch->err);
    if (batch->status == ENTAIL_OK && batch->syncs_in_pieces && ++batch->flushes % FLUSHES_PER_SYNC == 0)
        batch->status = file_sync(&batch->segment->file, batch->err);
    batch->offset += batch->buffered;
    batch->buffered = 0;
}

static void add_bytes(SegmentBatch *batch, Bytes bytes) {
    while (bytes.length > 0 && batch->status == ENTAIL_OK) {
        if (batch->buffered == BATCH_BUFFER_BYTES) flush(batch);
        size_t room = BATCH_BUFFER_BYTES - batch->buffered;
        size_t size = bytes.length < room ? bytes.length : room;
        memcpy(batch->buffer + batch->buffered, bytes.data, size);
        batch->buffered += size;
        bytes = (Bytes){bytes.data + size, bytes.length - size};
    }
}

static void add_frame_header(SegmentBatch *batch, Frame frame) {
    char bytes[FRAME_HEADER_BYTES];
    ASSERT(frame.kind != 0); /* Or zeros could be read as a frame. */
    frame.extent = batch->segment->synced;
    frame_encode(&frame, &batch->segment->header, batch->offset + batch->buffered, bytes);
    add_bytes(batch, (Bytes){bytes, sizeof bytes});
    batch->last_kind = frame.kind;
}

void batch_add_commit(SegmentBatch *batch, Frame frame, const Bytes *records, size_t count) {
    add_frame_header(batch, frame);
    for (size_t i = 0; i < count; i++) {
        char scratch[RECORD_PREFIX_MAX_BYTES];
        add_bytes(batch, record_prefix(records[i].length, scratch));
        add_bytes(batch, records[i]);
    }
}

void batch_add_mark(SegmentBatch *batch, FrameKind kind) {
    add_frame_header(batch, frame_of_bytes(kind, bytes_of("")));
}

/* Only speed depends on this, so a commit that fitted on the disk stands even if the zeros do not fit. */
static void fill_ahead(Segment *segment, char *buffer) {
    size_t step = segment->end / 2;
    if (step < SMALLEST_FILL_BYTES) step = SMALLEST_FILL_BYTES;
    if (step > LARGEST_FILL_BYTES) step = LARGEST_FILL_BYTES;
    step -= (segment->end + step) % PAGE_BYTES;
    memset(buffer, 0, step);
    Error ignored;
    bool filled = file_write(&segment->file, segment->end, buffer, step, &ignored) == ENTAIL_OK;
    segment->filled = segment->end + (filled ? step : 0);
}

Status batch_finish(SegmentBatch *batch) {
    Segment *segment = batch->segment;
    flush(batch);
    if (batch->status != ENTAIL_OK || batch->offset == segment->end) return batch->status;
    segment->end = batch->offset;
    segment->ends_in_close = batch->last_kind == FRAME_CLOSE;
    if (segment->end <= segment->filled) return ENTAIL_OK;
    segment->filled = segment->end;
    if (batch->last_kind == FRAME_COMMIT) fill_ahead(segment, batch->buffer);
    return ENTAIL_OK;
}
