/* zstd takes another allocator only through its unstable API. Its contexts, under 1 MB and freed with each
 * checkpoint, are the one thing here that is not counted in a Memory. */
#include "log/checkpoint_file.h"

#include <zstd_errors.h>

#include "log/directory.h"
#include "log/reader.h"

enum {
    BLOCK_BYTES_MAX = 128 * 1024, /* Part of the format: readers refuse a larger block. */
    BLOCK_BYTES = 32 * 1024,      /* A commit on the same core may have to wait while one is compressed. */
    COMPRESSION_LEVEL = 1,
    /* A commit's sync can get queued behind all that the checkpoint has left unsynced. */
    SYNC_EVERY_BYTES = 128 * 1024,
};

Status checkpoint_writer_open(Memory *memory, const Dir *dir, uint64_t store, uint64_t first_segment,
                              CheckpointWriter *out, Error *err) {
    *out = (CheckpointWriter){.header = file_header_make(memory->env, store, first_segment),
                              .block = buffer_make(memory),
                              .frame = buffer_make(memory),
                              .size = FILE_HEADER_BYTES};
    TRY(file_open(dir, CHECKPOINT_TEMPORARY_NAME, FILE_CREATE, MODE_PRIVATE_FILE, &out->file, err));
    return file_header_write(&out->file, KIND_CHECKPOINT, &out->header, err);
}

/* The payload follows the room for the header, at `bytes`. */
static Status write_frame(CheckpointWriter *writer, Frame frame, char *bytes, Error *err) {
    frame_encode(&frame, &writer->header, writer->size, bytes);
    TRY(file_write(&writer->file, writer->size, bytes, FRAME_HEADER_BYTES + frame.length, err));
    writer->size += FRAME_HEADER_BYTES + frame.length;
    if (writer->size - writer->synced < SYNC_EVERY_BYTES) return ENTAIL_OK;
    writer->synced = writer->size;
    return file_sync(&writer->file, err);
}

static Status write_block(CheckpointWriter *writer, Error *err) {
    Bytes block = buffer_bytes(&writer->block);
    if (writer->compressor == NULL) writer->compressor = ZSTD_createCCtx();
    TRY_ALLOC(writer->compressor);
    size_t room = ZSTD_compressBound(block.length);
    char *bytes = buffer_reserve(&writer->frame, FRAME_HEADER_BYTES + room);
    TRY_ALLOC(bytes);
    char *payload = bytes + FRAME_HEADER_BYTES;
    size_t length =
        ZSTD_compressCCtx(writer->compressor, payload, room, block.data, block.length, COMPRESSION_LEVEL);
    if (ZSTD_getErrorCode(length) == ZSTD_error_memory_allocation) return ENTAIL_NO_MEMORY;
    if (ZSTD_isError(length))
        return error_set(err, ENTAIL_INTERNAL, "cannot compress a checkpoint: %s", ZSTD_getErrorName(length));
    Frame frame = frame_of_bytes(FRAME_BLOCK, (Bytes){payload, length});
    frame.extent = block.length;
    buffer_clear(&writer->block);
    return write_frame(writer, frame, bytes, err);
}

static Status add_bytes(CheckpointWriter *writer, Bytes bytes, Error *err) {
    while (bytes.length > 0) {
        size_t room = BLOCK_BYTES - writer->block.length;
        size_t size = bytes.length < room ? bytes.length : room;
        buffer_append(&writer->block, bytes.data, size);
        TRY(buffer_status(&writer->block));
        if (size == room) TRY(write_block(writer, err));
        bytes = (Bytes){bytes.data + size, bytes.length - size};
    }
    return ENTAIL_OK;
}

Status checkpoint_writer_add(CheckpointWriter *writer, Bytes record, Error *err) {
    char scratch[RECORD_PREFIX_MAX_BYTES];
    if (writer->status == ENTAIL_OK)
        writer->status = add_bytes(writer, record_prefix(record.length, scratch), err);
    if (writer->status == ENTAIL_OK) writer->status = add_bytes(writer, record, err);
    return writer->status;
}

Status checkpoint_writer_install(CheckpointWriter *writer, Error *err) {
    TRY(writer->status);
    if (writer->block.length > 0) TRY(write_block(writer, err));
    char end[FRAME_HEADER_BYTES];
    TRY(write_frame(writer, frame_of_bytes(FRAME_END, bytes_of("")), end, err));
    return file_install(&writer->file, CHECKPOINT_NAME, err);
}

void checkpoint_writer_close(CheckpointWriter *writer) {
    if (writer->file.dir == NULL) return;
    Error ignored; /* The next checkpoint or open deals with what is left. */
    if (strcmp(writer->file.name, CHECKPOINT_TEMPORARY_NAME) == 0)
        (void)!dir_remove(writer->file.dir, CHECKPOINT_TEMPORARY_NAME, &ignored);
    file_close(&writer->file);
    (void)ZSTD_freeCCtx(writer->compressor);
    buffer_free(&writer->block);
    buffer_free(&writer->frame);
}

typedef struct {
    const LogOptions *options;
    FrameReader reader;
    ZSTD_DCtx *decompressor;
    Buffer pending;  /* Expanded, and not yet replayed. */
    uint64_t offset; /* Of the frame being read. */
} Replay;

static Status damaged(const Replay *replay, const char *problem, Error *err) {
    error_set(err, ENTAIL_CORRUPT, "the checkpoint is damaged (%s): restore a backup", problem);
    return error_at(err, ENTAIL_CORRUPT, &replay->reader.file, replay->offset);
}

static Status expand_block(Replay *replay, const Frame *frame, Bytes payload, Error *err) {
    if (frame->extent > BLOCK_BYTES_MAX) return damaged(replay, "a block is too large", err);
    if (replay->decompressor == NULL) replay->decompressor = ZSTD_createDCtx();
    TRY_ALLOC(replay->decompressor);
    char *room = buffer_reserve(&replay->pending, frame->extent);
    TRY_ALLOC(room);
    size_t size =
        ZSTD_decompressDCtx(replay->decompressor, room, frame->extent, payload.data, payload.length);
    if (size != frame->extent) return damaged(replay, "a block does not expand", err);
    replay->pending.length += size;
    return ENTAIL_OK;
}

static Status replay_pending(Replay *replay, Error *err) {
    Bytes rest = buffer_bytes(&replay->pending);
    for (Bytes record; record_take(&rest, &record);) {
        Status status = replay->options->replay(replay->options->context, record, true, err);
        if (status != ENTAIL_OK) return error_at(err, status, &replay->reader.file, replay->offset);
    }
    if (rest.length < replay->pending.length) memmove(replay->pending.data, rest.data, rest.length);
    replay->pending.length = rest.length;
    return ENTAIL_OK;
}

static Status replay_frames(Replay *replay, Error *err) {
    if (!replay->reader.header_intact) return damaged(replay, "its header is cut short or changed", err);
    Frame frame;
    for (replay->offset = FILE_HEADER_BYTES;; replay->offset += FRAME_HEADER_BYTES + frame.length) {
        Bytes payload;
        TRY(reader_frame(&replay->reader, replay->offset, &frame, &payload, err));
        if (frame.kind != FRAME_BLOCK) break;
        TRY(expand_block(replay, &frame, payload, err));
        TRY(replay_pending(replay, err));
    }
    if (frame.kind == 0) return damaged(replay, "it is cut short or changed", err);
    if (frame.kind != FRAME_END) return damaged(replay, "a frame is of an unknown kind", err);
    if (replay->pending.length > 0) return damaged(replay, "it ends inside a record", err);
    replay->offset += FRAME_HEADER_BYTES;
    return replay->offset == replay->reader.size ? ENTAIL_OK : damaged(replay, "bytes follow its end", err);
}

Status checkpoint_replay(Memory *memory, const Dir *dir, const LogOptions *options, FileHeader *header,
                         uint64_t *size, Error *err) {
    Replay replay = {.options = options, .pending = buffer_make(memory)};
    Status status = reader_open(memory, dir, CHECKPOINT_NAME, KIND_CHECKPOINT, &replay.reader, err);
    if (status == ENTAIL_OK) status = replay_frames(&replay, err);
    *header = replay.reader.header;
    *size = replay.reader.size;
    reader_close(&replay.reader);
    (void)ZSTD_freeDCtx(replay.decompressor);
    buffer_free(&replay.pending);
    return status;
}
