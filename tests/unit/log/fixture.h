/* A log on a simulated machine. Its records are words, and what was replayed is kept as a text: "[a][b]c d "
 * is a and b from the checkpoint, and then c and d from the log. */
#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>

#include <cmocka.h>

#include "base/buffer.h"
#include "log/format.h"
#include "log/log.h"
#include "support/sim.h"

#define DATA "/var/data"
#define SEGMENT_1 "0000000001.wal"
#define SEGMENT_2 "0000000002.wal"
#define SEGMENT_3 "0000000003.wal"

#define TEST(name) static void name(__attribute__((unused)) void **state)
#define assert_ok(call) assert_int_equal(call, ENTAIL_OK)
#define assert_contains(text, part)                                                                          \
    do {                                                                                                     \
        if (strstr(text, part) == NULL) fail_msg("\"%s\" lacks \"%s\"", text, part);                         \
    } while (0)

typedef struct {
    Sim *sim;
    Memory memory; /* The simulated machine's. */
    Memory real;   /* For the test's own buffers. */
    const char *directory;
    uint64_t large_commit_bytes;
    Log *log;
    Buffer replayed, warnings;
    Error err;
} Fixture;

static inline const char *text_of(Buffer *buffer) {
    *buffer_reserve(buffer, 1) = '\0';
    return buffer->data;
}

static inline Status note_record(void *context, Bytes record, bool from_checkpoint, Error *err) {
    Buffer *replayed = &((Fixture *)context)->replayed;
    if (bytes_equal(record, bytes_of("gibberish"))) return error_set(err, ENTAIL_CORRUPT, "not understood");
    if (from_checkpoint) buffer_byte(replayed, '[');
    buffer_append(replayed, record.data, record.length);
    buffer_byte(replayed, from_checkpoint ? ']' : ' ');
    return ENTAIL_OK;
}

static inline void note_warning(void *context, const char *message) {
    buffer_printf(&((Fixture *)context)->warnings, "%s\n", message);
}

/* Takes over `sim`, and opens nothing. */
static inline void fixture_start(Fixture *fixture, Sim *sim) {
    *fixture = (Fixture){.sim = sim, .directory = DATA};
    memory_init(&fixture->memory, sim_env(sim), 0);
    memory_init(&fixture->real, env_posix(), 0);
    fixture->replayed = fixture->warnings = buffer_make(&fixture->real);
}

static inline LogOptions fresh_options(Fixture *fixture) {
    buffer_clear(&fixture->replayed);
    buffer_clear(&fixture->warnings);
    fixture->err = (Error){0};
    return (LogOptions){fixture->directory, note_record, note_warning, .context = fixture,
                        .large_commit_bytes = fixture->large_commit_bytes};
}

static inline void close_log(Fixture *fixture) {
    log_close(fixture->log);
    fixture->log = NULL;
}

static inline Status open_log(Fixture *fixture) {
    close_log(fixture);
    LogOptions options = fresh_options(fixture);
    return log_open(&fixture->memory, &options, &fixture->log, &fixture->err);
}

static inline Status repair_log(Fixture *fixture) {
    close_log(fixture);
    LogOptions options = fresh_options(fixture);
    options.repair = true;
    return log_open(&fixture->memory, &options, &fixture->log, &fixture->err);
}

static inline Status read_log(Fixture *fixture) {
    LogOptions options = fresh_options(fixture);
    return log_read(&fixture->memory, &options, &fixture->err);
}

static inline void fixture_open(Fixture *fixture, uint64_t seed) {
    fixture_start(fixture, sim_new(seed));
    assert_ok(open_log(fixture));
}

static inline void fixture_finish(Fixture *fixture) {
    close_log(fixture);
    buffer_free(&fixture->replayed);
    buffer_free(&fixture->warnings);
    sim_free(fixture->sim);
}

/* The process dies, and the machine goes on. */
static inline void kill_process(Fixture *fixture) {
    sim_fail(fixture->sim, FAULT_STOP, 1);
    close_log(fixture);
    sim_heal(fixture->sim);
}

static inline void cut_power(Fixture *fixture, uint64_t seed) {
    Sim *after = sim_after_power_loss(fixture->sim, seed);
    const char *directory = fixture->directory;
    fixture_finish(fixture);
    fixture_start(fixture, after);
    fixture->directory = directory;
}

#define assert_reopens_with(fixture, expected)                                                               \
    do {                                                                                                     \
        if (open_log(fixture) != ENTAIL_OK) fail_msg("%s", (fixture)->err.message);                          \
        assert_string_equal(text_of(&(fixture)->replayed), expected);                                        \
    } while (0)

static inline Status commit_word(Fixture *fixture, const char *word, bool sync) {
    Bytes record = bytes_of(word);
    return log_commit(fixture->log, &record, 1, sync, &fixture->err);
}

static inline Status commit(Fixture *fixture, const char *word) { return commit_word(fixture, word, true); }

static inline Checkpoint *begin_checkpoint(Fixture *fixture) {
    Checkpoint *checkpoint;
    assert_ok(log_checkpoint_begin(fixture->log, &checkpoint, &fixture->err));
    return checkpoint;
}

static inline Status finish_checkpoint(Fixture *fixture, Checkpoint *checkpoint, const char *word) {
    Status status = checkpoint_append(checkpoint, bytes_of(word), &fixture->err);
    if (status == ENTAIL_OK) return checkpoint_finish(checkpoint, &fixture->err);
    checkpoint_abandon(checkpoint);
    return status;
}

static inline Dir data_dir(Fixture *fixture) {
    Dir dir;
    assert_ok(dir_open(sim_env(fixture->sim), fixture->directory, &dir, &fixture->err));
    return dir;
}

/* The caller frees it. */
static inline Buffer load_file(Fixture *fixture, const char *name) {
    Dir dir = data_dir(fixture);
    File file;
    uint64_t size = 0;
    Buffer bytes = buffer_make(&fixture->real);
    assert_ok(file_open(&dir, name, FILE_READ, 0, &file, &fixture->err));
    assert_ok(file_size(&file, &size, &fixture->err));
    assert_ok(file_read(&file, 0, buffer_reserve(&bytes, size), size, &fixture->err));
    bytes.length = size;
    file_close(&file);
    dir_close(&dir);
    return bytes;
}

static inline void store_file(Fixture *fixture, const char *name, Bytes bytes) {
    Dir dir = data_dir(fixture);
    File file;
    assert_ok(file_open(&dir, name, FILE_CREATE, MODE_PRIVATE_FILE, &file, &fixture->err));
    assert_ok(file_write(&file, 0, bytes.data, bytes.length, &fixture->err));
    assert_ok(file_sync(&file, &fixture->err));
    assert_ok(dir_sync(&dir, &fixture->err));
    file_close(&file);
    dir_close(&dir);
}

static inline void flip_bit(Fixture *fixture, const char *name, size_t offset) {
    Buffer bytes = load_file(fixture, name);
    assert_true(offset < bytes.length);
    bytes.data[offset] ^= (char)(1 << offset % 8);
    store_file(fixture, name, buffer_bytes(&bytes));
    buffer_free(&bytes);
}

static inline void cut_file(Fixture *fixture, const char *name, size_t length) {
    Buffer bytes = load_file(fixture, name);
    store_file(fixture, name, (Bytes){bytes.data, length});
    buffer_free(&bytes);
}

static inline size_t size_of_file(Fixture *fixture, const char *name) {
    Buffer bytes = load_file(fixture, name);
    size_t size = bytes.length;
    buffer_free(&bytes);
    return size;
}

static inline void remove_file(Fixture *fixture, const char *name) {
    Dir dir = data_dir(fixture);
    assert_ok(dir_remove(&dir, name, &fixture->err));
    dir_close(&dir);
}

static inline bool has_file(Fixture *fixture, const char *name) {
    Dir dir = data_dir(fixture);
    File file;
    Error ignored;
    bool found = file_open(&dir, name, FILE_READ, 0, &file, &ignored) == ENTAIL_OK;
    file_close(&file);
    dir_close(&dir);
    return found;
}

/* Where the nth frame of a segment starts, from 0, if each holds a word of one letter. */
static inline size_t frame_at(size_t nth) { return FILE_HEADER_BYTES + nth * (FRAME_HEADER_BYTES + 2); }
