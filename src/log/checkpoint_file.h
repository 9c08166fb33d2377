/* The checkpoint file: one run of records, cut into blocks that are compressed one by one. A record may span
 * any number of blocks.
 *
 * Threads     One at a time. */
#pragma once

#include <zstd.h>

#include "base/buffer.h"
#include "log/format.h"
#include "log/log.h"

typedef struct {
    File file;
    FileHeader header;
    Buffer block, frame;
    ZSTD_CCtx *compressor;
    uint64_t size, synced;
    Status status; /* Sticky: a checkpoint that lacks a record must never be installed. */
} CheckpointWriter;

/* Writes under a temporary name. It must be closed, also after a failure. */
MUST_USE Status checkpoint_writer_open(Memory *memory, const Dir *dir, uint64_t store, uint64_t first_segment,
                                       CheckpointWriter *out, Error *err);
MUST_USE Status checkpoint_writer_add(CheckpointWriter *writer, Bytes record, Error *err);
/* Durably replaces the directory's checkpoint. After a failure, it may be the old one or the new. */
MUST_USE Status checkpoint_writer_install(CheckpointWriter *writer, Error *err);
/* Removes the file unless it was installed. Accepts a zeroed writer. */
void checkpoint_writer_close(CheckpointWriter *writer);

/* Replays the directory's checkpoint. Any damage is ENTAIL_CORRUPT. */
MUST_USE Status checkpoint_replay(Memory *memory, const Dir *dir, const LogOptions *options,
                                  FileHeader *header, uint64_t *size, Error *err);
