#include "stored.h"

#include <endian.h>
#include <zstd.h>

#include "base/buffer.h"
#include "db/backup.h"
#include "log/directory.h"
#include "log/format.h"
#include "log/log.h"
#include "support/sim.h"
#include "target.h"

enum { STORE = 7, HEADER_CHECKED_BYTES = FILE_HEADER_BYTES - sizeof(uint64_t) };

typedef struct {
    Dir dir;
    File file;
    FileKind kind;
    FileHeader header;
    uint64_t size, segment;
    Buffer payload, compressed;
    Error err;
} Forgery;

static void must(Status status) { ASSERT(status == ENTAIL_OK); }

static uint8_t operand(Bytes operands, size_t index) {
    return index < operands.length ? (uint8_t)operands.data[index] : 0;
}

/* Small, with either sign, or a power of two. */
static uint64_t error_of(uint8_t byte) {
    return byte >= 192 ? UINT64_C(1) << (byte - 192) : byte >= 96 ? UINT64_C(95) - byte : byte;
}

static void begin_file(Forgery *forgery, FileKind kind, uint64_t number) {
    file_close(&forgery->file);
    forgery->kind = kind;
    forgery->header = (FileHeader){.store = STORE, .number = number, .salt = number + kind};
    forgery->size = FILE_HEADER_BYTES;
    if (kind == KIND_SEGMENT) forgery->segment = number;
    SegmentName name = segment_name(number);
    must(file_open(&forgery->dir, kind == KIND_SEGMENT ? name.text : CHECKPOINT_NAME, FILE_CREATE,
                   MODE_PRIVATE_FILE, &forgery->file, &forgery->err));
    must(file_header_write(&forgery->file, kind, &forgery->header, &forgery->err));
}

static void append(Forgery *forgery, Bytes bytes) {
    must(file_write(&forgery->file, forgery->size, bytes.data, bytes.length, &forgery->err));
    forgery->size += bytes.length;
}

static Bytes compress(Forgery *forgery, Bytes block) {
    size_t room = ZSTD_compressBound(block.length);
    char *out = buffer_reserve(&forgery->compressed, room);
    size_t length = ZSTD_compress(out, room, block.data, block.length, 1);
    ASSERT(!ZSTD_isError(length));
    return (Bytes){out, length};
}

static void write_frame(Forgery *forgery, FrameKind kind, bool may_compress, Bytes errors) {
    Bytes payload = buffer_bytes(&forgery->payload);
    uint64_t extent = forgery->kind == KIND_SEGMENT ? forgery->size : payload.length;
    if (kind == FRAME_BLOCK && may_compress) payload = compress(forgery, payload);
    Frame frame = frame_of_bytes(kind, payload);
    frame.extent = extent + error_of(operand(errors, 1));
    frame.length += error_of(operand(errors, 2));
    char head[FRAME_HEADER_BYTES];
    frame_encode(&frame, &forgery->header, forgery->size, head);
    append(forgery, (Bytes){head, sizeof head});
    append(forgery, payload);
    buffer_clear(&forgery->payload);
}

static void flip_bits(Forgery *forgery, uint64_t offset, uint8_t mask) {
    uint8_t byte = 0;
    if (offset >= forgery->size) return;
    must(file_read(&forgery->file, offset, &byte, 1, &forgery->err));
    byte ^= mask;
    must(file_write(&forgery->file, offset, &byte, 1, &forgery->err));
}

static void forge_header(Forgery *forgery, uint8_t at, uint8_t mask) {
    char checked[HEADER_CHECKED_BYTES];
    if (forgery->size < FILE_HEADER_BYTES) return;
    flip_bits(forgery, at % sizeof checked, mask);
    must(file_read(&forgery->file, 0, checked, sizeof checked, &forgery->err));
    uint64_t checksum = htole64(frame_of_bytes(FRAME_END, (Bytes){checked, sizeof checked}).digest);
    must(file_write(&forgery->file, sizeof checked, &checksum, sizeof checksum, &forgery->err));
    bool intact = false; /* Later frames are made to fit the new number and salt. */
    Status status = file_header_read(&forgery->file, forgery->size, forgery->kind, &forgery->header, &intact,
                                     &forgery->err);
    ASSERT(intact && (status == ENTAIL_OK || status == ENTAIL_CORRUPT));
}

static void begin_next_segment(Forgery *forgery, uint8_t skip) {
    uint64_t next = forgery->kind == KIND_CHECKPOINT ? forgery->header.number : forgery->segment + 1;
    begin_file(forgery, KIND_SEGMENT, next + error_of(skip));
}

static void obey(Forgery *forgery, char letter, Bytes operands) {
    uint8_t first = operand(operands, 0), second = operand(operands, 1);
    switch (letter) {
    case 'b': buffer_append(&forgery->payload, operands.data, operands.length); break;
    case 'f':
    case 'u': write_frame(forgery, first, letter == 'f', operands); break;
    case 'j': append(forgery, operands); break;
    case 'x': flip_bits(forgery, first + 256U * second, operand(operands, 2)); break;
    case 'h': forge_header(forgery, first, second); break;
    case 't':
        forgery->size -= first < forgery->size ? first : forgery->size;
        must(file_truncate(&forgery->file, forgery->size, &forgery->err));
        break;
    case 'n': begin_next_segment(forgery, first); break;
    default: break;
    }
}

static void end_checkpoint(Forgery *forgery) {
    if (forgery->payload.length > 0) write_frame(forgery, FRAME_BLOCK, true, (Bytes){0});
    write_frame(forgery, FRAME_END, false, (Bytes){0});
    begin_next_segment(forgery, 0);
}

static void forge(Memory *memory, Bytes script, bool in_checkpoint) {
    Forgery forgery = {.payload = buffer_make(memory), .compressed = buffer_make(memory)};
    must(dir_create(memory->env, "data", true, &forgery.dir, &forgery.err));
    begin_file(&forgery, KIND_CHECKPOINT, 1);
    if (!in_checkpoint) end_checkpoint(&forgery);
    while (script.length > 0) {
        Bytes piece = take_until(&script, "##");
        char scratch[RECORD_PREFIX_MAX_BYTES];
        if (piece.length >= 2 && piece.data[0] == '!') {
            obey(&forgery, piece.data[1], (Bytes){piece.data + 2, piece.length - 2});
        } else if (piece.length > 0) {
            obey(&forgery, 'b', record_prefix(piece.length, scratch));
            obey(&forgery, 'b', piece);
        }
    }
    if (forgery.kind == KIND_CHECKPOINT) end_checkpoint(&forgery);
    if (forgery.payload.length > 0) write_frame(&forgery, FRAME_COMMIT, false, (Bytes){0});
    file_close(&forgery.file);
    dir_close(&forgery.dir);
    buffer_free(&forgery.payload);
    buffer_free(&forgery.compressed);
}

/* What opens must also copy, and the copy must hold the same. A refusal names the place. */
static void check_copy(Env *env) {
    DbContents original;
    DbContents copy;
    Error err = {{0}};
    Status status = db_copy(env, "data", "copy", &original, &err);
    ASSERT(status == ENTAIL_OK || (status == ENTAIL_CORRUPT && strstr(err.message, "data") != NULL));
    if (status != ENTAIL_OK) return;
    must(db_check(env, "copy", &copy, &err));
    ASSERT(copy.graphs == original.graphs && copy.facts == original.facts);
}

static Status note_record(void *history, Bytes record, bool from_checkpoint, Error *err) {
    (void)err;
    buffer_printf(history, "%d %zu:", from_checkpoint, record.length);
    buffer_append(history, record.data, record.length);
    return buffer_status(history);
}

/* A repair replays what a check does and takes all that a check passes. After it the directory is sound,
 * and a new commit follows those records. */
static void check_recovery(Memory *memory) {
    Buffer checked = buffer_make(memory), recovered = buffer_make(memory);
    LogOptions checking = {.directory = "data", .replay = note_record, .context = &checked};
    LogOptions recovering = {
        .directory = "data", .replay = note_record, .context = &recovered, .repair = true};
    Log *log = NULL;
    Error err = {{0}};
    Status verdict = log_read(memory, &checking, &err);
    Status status = log_open(memory, &recovering, &log, &err);
    ASSERT(status == ENTAIL_OK || (status == ENTAIL_CORRUPT && verdict == ENTAIL_CORRUPT));
    ASSERT(bytes_equal(buffer_bytes(&checked), buffer_bytes(&recovered)));
    if (status == ENTAIL_OK) {
        Bytes next = bytes_of("next");
        must(log_commit(log, &next, 1, true, &err));
        must(note_record(&recovered, next, false, &err));
        log_close(log);
        buffer_clear(&checked);
        must(log_read(memory, &checking, &err));
        ASSERT(bytes_equal(buffer_bytes(&checked), buffer_bytes(&recovered)));
    }
    buffer_free(&checked);
    buffer_free(&recovered);
}

void fuzz_stored(Bytes script, bool in_checkpoint) {
    Sim *sim = sim_new(1);
    Memory memory;
    memory_init(&memory, sim_env(sim), 0);
    forge(&memory, script, in_checkpoint);
    check_copy(sim_env(sim));
    check_recovery(&memory);
    sim_free(sim);
}
