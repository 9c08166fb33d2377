#include "log/format.h"

#include <endian.h>
#include <inttypes.h>

/* Inlined, a hash in progress can live on the stack. */
#define XXH_INLINE_ALL
#include <xxhash.h>

enum { WORD_BYTES = 8, KIND_AT = 16 };

static const char magics[][WORD_BYTES + 1] = {
    [KIND_SEGMENT] = "ENTAILWL", [KIND_CHECKPOINT] = "ENTAILCP", [KIND_LAST_CLOSE] = "ENTAILCL"};

static void put_word(char *bytes, size_t index, uint64_t word) {
    word = htole64(word);
    memcpy(bytes + index * WORD_BYTES, &word, WORD_BYTES);
}

static uint64_t get_word(const char *bytes, size_t index) {
    uint64_t word;
    memcpy(&word, bytes + index * WORD_BYTES, WORD_BYTES);
    return le64toh(word);
}

FileHeader file_header_make(Env *env, uint64_t store, uint64_t number) {
    FileHeader header = {.store = store, .number = number};
    env->random(env, &header.salt, sizeof header.salt);
    return header;
}

Status file_header_write(const File *file, FileKind kind, const FileHeader *header, Error *err) {
    char bytes[FILE_HEADER_BYTES];
    memcpy(bytes, magics[kind], WORD_BYTES);
    put_word(bytes, 1, FORMAT_VERSION);
    put_word(bytes, 2, header->store);
    put_word(bytes, 3, header->number);
    put_word(bytes, 4, header->salt);
    put_word(bytes, 5, XXH3_64bits(bytes, FILE_HEADER_BYTES - WORD_BYTES));
    return file_write(file, 0, bytes, sizeof bytes, err);
}

Status file_header_read(const File *file, uint64_t file_bytes, FileKind kind, FileHeader *out, bool *intact,
                        Error *err) {
    char bytes[FILE_HEADER_BYTES];
    *intact = false;
    if (file_bytes < sizeof bytes) return ENTAIL_OK;
    TRY(file_read(file, 0, bytes, sizeof bytes, err));
    if (get_word(bytes, 5) != XXH3_64bits(bytes, FILE_HEADER_BYTES - WORD_BYTES)) return ENTAIL_OK;
    *intact = true;
    if (memcmp(bytes, magics[kind], WORD_BYTES) != 0)
        return corrupt_at(err, file, 0, "this is another kind of file than its name says");
    if (get_word(bytes, 1) != FORMAT_VERSION) {
        error_set(err, ENTAIL_CORRUPT,
                  "it has format version %" PRIu64 " and this release reads version %d: use a newer release",
                  get_word(bytes, 1), FORMAT_VERSION);
        return error_at(err, ENTAIL_CORRUPT, file, 0);
    }
    *out =
        (FileHeader){.store = get_word(bytes, 2), .number = get_word(bytes, 3), .salt = get_word(bytes, 4)};
    return ENTAIL_OK;
}

Frame frame_of_bytes(FrameKind kind, Bytes payload) {
    return (Frame){
        .kind = kind, .length = payload.length, .digest = XXH3_64bits(payload.data, payload.length)};
}

Frame frame_of_records(const Bytes *records, size_t count) {
    Frame frame = {.kind = FRAME_COMMIT};
    XXH3_state_t hash;
    XXH3_INITSTATE(&hash);
    (void)XXH3_64bits_reset(&hash);
    for (size_t i = 0; i < count; i++) {
        char scratch[RECORD_PREFIX_MAX_BYTES];
        Bytes prefix = record_prefix(records[i].length, scratch);
        (void)XXH3_64bits_update(&hash, prefix.data, prefix.length);
        (void)XXH3_64bits_update(&hash, records[i].data, records[i].length);
        frame.length += prefix.length + records[i].length;
    }
    frame.digest = XXH3_64bits_digest(&hash);
    return frame;
}

static uint64_t frame_checksum(const char *bytes, const FileHeader *header, uint64_t offset) {
    char covered[FRAME_HEADER_BYTES + WORD_BYTES];
    memcpy(covered, bytes + WORD_BYTES, FRAME_HEADER_BYTES - WORD_BYTES);
    put_word(covered, 3, offset);
    put_word(covered, 4, header->number);
    return XXH3_64bits_withSeed(covered, sizeof covered, header->salt);
}

void frame_encode(const Frame *frame, const FileHeader *header, uint64_t offset,
                  char out[FRAME_HEADER_BYTES]) {
    put_word(out, 1, frame->digest);
    put_word(out, 2, frame->length << 8 | frame->kind);
    put_word(out, 3, frame->extent);
    put_word(out, 0, frame_checksum(out, header, offset));
}

bool frame_decode(const char bytes[FRAME_HEADER_BYTES], const FileHeader *header, uint64_t offset,
                  Frame *out) {
    if (bytes[KIND_AT] == 0 || get_word(bytes, 0) != frame_checksum(bytes, header, offset)) return false;
    *out = (Frame){.kind = (unsigned char)bytes[KIND_AT],
                   .length = get_word(bytes, 2) >> 8,
                   .digest = get_word(bytes, 1),
                   .extent = get_word(bytes, 3)};
    return true;
}

Bytes record_prefix(size_t length, char scratch[RECORD_PREFIX_MAX_BYTES]) {
    ASSERT(length > 0);
    size_t used = 0;
    for (; length >= 0x80; length >>= 7) scratch[used++] = (char)(length | 0x80);
    scratch[used++] = (char)length;
    return (Bytes){scratch, used};
}

bool record_take(Bytes *rest, Bytes *out) {
    uint64_t length = 0;
    for (size_t used = 0; used < rest->length && used < RECORD_PREFIX_MAX_BYTES;) {
        unsigned char byte = (unsigned char)rest->data[used];
        length |= (uint64_t)(byte & 0x7F) << (7 * used++);
        if (byte >= 0x80) continue;
        if (length == 0 || length > rest->length - used) return false;
        *out = (Bytes){rest->data + used, length};
        *rest = (Bytes){out->data + length, rest->length - used - length};
        return true;
    }
    return false;
}

Status error_at(Error *err, Status status, const File *file, uint64_t offset) {
    return error_wrap(err, status, "%s/%s at offset %" PRIu64, file->dir->path, file->name, offset);
}

Status corrupt_at(Error *err, const File *file, uint64_t offset, const char *problem) {
    return error_at(err, error_set(err, ENTAIL_CORRUPT, "%s", problem), file, offset);
}
