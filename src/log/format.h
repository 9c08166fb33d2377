/* The bytes that segments and checkpoints share. docs/durability.md describes the files. Numbers are
 * little-endian, and checksums are 64-bit XXH3.
 *
 *   file     header, then frames with nothing between them
 *   header   magic:8 version:8 store:8 number:8 salt:8 checksum:8
 *   frame    checksum:8 digest:8 kind:1 length:7 extent:8, then `length` bytes of payload
 *   record   length:varint, then its bytes
 *
 * `digest` covers the payload. A frame's checksum covers its other fields, its offset and the file's number,
 * and is seeded with the file's salt. So a length is checked before it is used, and no frame is valid at
 * another offset, in another file, or inside a payload that a client chose. */
#pragma once

#include "base/bytes.h"
#include "base/file.h"

enum {
    FORMAT_VERSION = 1,
    FILE_HEADER_BYTES = 48,
    FRAME_HEADER_BYTES = 32,
    RECORD_PREFIX_MAX_BYTES = 10,
};

typedef enum { KIND_SEGMENT, KIND_CHECKPOINT, KIND_LAST_CLOSE } FileKind;

typedef struct {
    uint64_t store;  /* Random, and the same in all files of one data directory. */
    uint64_t number; /* Of the segment; in a checkpoint, of the first segment to replay after it. */
    uint64_t salt;   /* Random for each file. */
} FileHeader;

/* No kind is 0, so zeros are never a frame. */
typedef enum {
    FRAME_COMMIT = 1, /* The records of one commit. */
    FRAME_CLOSE = 2,  /* Its extent records that the last batch is durable. */
    FRAME_SEAL = 3,   /* The segment ends here, and the next one exists. */
    FRAME_BLOCK = 4,  /* A compressed piece of a checkpoint's run of records. */
    FRAME_END = 5,    /* The checkpoint ends here. */
} FrameKind;

typedef struct {
    unsigned kind;
    uint64_t length, digest;
    /* In a segment, how much of the file was durable when the frame was written, which is where its batch
     * starts. In a checkpoint, the size of the block once it is expanded. */
    uint64_t extent;
} Frame;

/* With a fresh salt. */
FileHeader file_header_make(Env *env, uint64_t store, uint64_t number);
MUST_USE Status file_header_write(const File *file, FileKind kind, const FileHeader *header, Error *err);
/* A header that is cut short or fails its checksum is not `intact`. One that is intact and not understood is
 * ENTAIL_CORRUPT. */
MUST_USE Status file_header_read(const File *file, uint64_t file_bytes, FileKind kind, FileHeader *out,
                                 bool *intact, Error *err);

/* A frame whose payload is these bytes, or these records. */
Frame frame_of_bytes(FrameKind kind, Bytes payload);
Frame frame_of_records(const Bytes *records, size_t count);
void frame_encode(const Frame *frame, const FileHeader *header, uint64_t offset,
                  char out[FRAME_HEADER_BYTES]);
/* Returns false unless these bytes were written as a frame at this offset of this file. */
bool frame_decode(const char bytes[FRAME_HEADER_BYTES], const FileHeader *header, uint64_t offset,
                  Frame *out);

/* What goes before a record of `length` bytes. It lives in `scratch`. */
Bytes record_prefix(size_t length, char scratch[RECORD_PREFIX_MAX_BYTES]);
/* Takes a record off the front of `rest`. False, and takes nothing, if a whole one is not there. */
bool record_take(Bytes *rest, Bytes *out);

/* Puts the file and the offset in front of the message. Both return the status. */
Status error_at(Error *err, Status status, const File *file, uint64_t offset);
Status corrupt_at(Error *err, const File *file, uint64_t offset, const char *problem);
