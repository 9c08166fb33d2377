/* Reads the frames of a segment or a checkpoint, through a window that grows to the largest of them.
 *
 * Ownership   Bytes that a call gives last until the next call.
 * Threads     One at a time. */
#pragma once

#include "base/buffer.h"
#include "log/format.h"

typedef struct {
    File file;
    uint64_t size;
    FileHeader header;
    bool header_intact; /* If not, no frame can be read. */
    Buffer window;
    uint64_t window_offset;
} FrameReader;

/* It must be closed, also after a failure. */
MUST_USE Status reader_open(Memory *memory, const Dir *dir, const char *name, FileKind kind, FrameReader *out,
                            Error *err);
void reader_close(FrameReader *reader);

/* At least `size` bytes from `offset`, which lie within the file. */
MUST_USE Status reader_view(FrameReader *reader, uint64_t offset, size_t size, Bytes *out, Error *err);
/* If no whole, unchanged frame starts at `offset`, the kind is 0. */
MUST_USE Status reader_frame(FrameReader *reader, uint64_t offset, Frame *out, Bytes *payload, Error *err);
