/* Appends to a segment: a part of the log, which starts at a checkpoint or with a large commit.
 *
 * Invariants  Past `end` the file holds only zeros, after at most the frame of segment_mark_synced. The zeros
 *             are written ahead because a sync that changes neither the file's size nor its blocks need not
 *             wait for the file system's journal.
 * Threads     One at a time. */
#pragma once

#include "log/format.h"

enum { BATCH_BUFFER_BYTES = 256 * 1024 };

typedef struct {
    File file;
    FileHeader header;
    uint64_t synced, end, filled; /* File offsets: synced <= end <= filled. */
    bool ends_in_close;           /* No commit follows the last FRAME_CLOSE. */
} Segment;

/* Opens an empty segment under a temporary name, and syncs nothing. Close its file even after a failure. */
MUST_USE Status segment_begin(Env *env, const Dir *dir, const char *name, uint64_t store, uint64_t number,
                              Segment *out, Error *err);
/* Durably creates an empty segment, replacing any with that number. On failure it is left closed. */
MUST_USE Status segment_create(Env *env, const Dir *dir, uint64_t store, uint64_t number, Segment *out,
                               Error *err);
MUST_USE Status segment_sync(Segment *segment, Error *err);
/* Durably truncates the file at `end`. */
MUST_USE Status segment_cut(Segment *segment, Error *err);
/* Call it after a sync. It writes a FRAME_CLOSE at `end`, so that later damage to the last batch is not
 * mistaken for a torn write. The frame is not synced, and the next batch overwrites it. A failure is no worse
 * than a crash. */
void segment_mark_synced(const Segment *segment);
/* Whether the disk takes `size` more bytes now. `buffer` is scratch of BATCH_BUFFER_BYTES. */
bool segment_has_room(Segment *segment, uint64_t size, char *buffer);

/* Frames that go out in one write, or in several if they outgrow the buffer. A failure is sticky, and
 * batch_finish reports it. */
typedef struct {
    Segment *segment;
    char *buffer; /* BATCH_BUFFER_BYTES, borrowed. */
    size_t buffered;
    uint64_t offset; /* Where the buffer goes in the file. */
    unsigned last_kind, flushes;
    /* Only for a segment that is not yet in the log. One long sync would hold up those of other files. */
    bool syncs_in_pieces;
    Status status;
    Error *err;
} SegmentBatch;

SegmentBatch batch_begin(Segment *segment, char *buffer, Error *err);
/* `frame` is frame_of_records of these records. */
void batch_add_commit(SegmentBatch *batch, Frame frame, const Bytes *records, size_t count);
/* A frame with no payload. */
void batch_add_mark(SegmentBatch *batch, FrameKind kind);
/* Moves the segment's end, and does not sync. After a failure the caller must call segment_cut. */
MUST_USE Status batch_finish(SegmentBatch *batch);
