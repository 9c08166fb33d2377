/* A database on a simulated machine, driven by texts. The suite's own memory is real, so that only the
 * engine's allocations fail.
 *
 * Threads     Any may run programs; one opens and closes. */
#pragma once

#include "base/buffer.h"
#include "request/request.h"
#include "suite.h"

#define DATA_DIR "/srv/data"
#define BACKUP_DIR "/srv/backups"

typedef struct {
    bool batched;
    uint64_t checkpoint_bytes; /* 0 leaves the default. */
} Settings;

typedef struct {
    Sim *sim;
    Db *db; /* NULL unless open. */
    Settings settings;
    unsigned expiry_attempts;
    atomic_uint_least64_t highest_revision; /* That a write was acknowledged with. */
} Engine;

Memory *suite_memory(void);
/* Ends it with a zero, which is not counted in its length. */
const char *text_of(Buffer *buffer);
void pause_briefly(void);

/* Closes it first. With `directory` NULL it lives in memory. */
MUST_USE Status engine_open(Engine *engine, const char *directory, Error *err);
void engine_close(Engine *engine);
bool engine_is_read_only(const Engine *engine);

/* A text that does not parse fails the suite. */
Program *parse_or_fail(const char *text);
/* Runs a program in a session of its own. If `rows` is not NULL, its rows are appended, a line each, sorted.
 */
MUST_USE Status engine_run(Engine *engine, const char *graph, const char *text, Buffer *rows, Error *err);
