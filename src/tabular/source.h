/* A file as UTF-8 text, in pieces, whatever its compression and encoding. It can be read many times: what
 * comes through a pipe is first copied to a temporary file.
 *
 * Threads     One at a time. */
#pragma once

#include "base/buffer.h"

typedef struct Source Source;

/* The path "-" is standard input. A byte-order mark names the encoding; without one it is `encoding`, and
 * UTF-8 if that is NULL. */
MUST_USE Status source_open(Memory *memory, const char *path, const char *encoding, Source **out, Error *err);
/* Accepts NULL. */
void source_close(Source *source);

MUST_USE Status source_rewind(Source *source, Error *err);
/* The next piece, of whole characters and with no byte-order mark; empty at the end. It lasts until the next
 * call. */
MUST_USE Status source_read(Source *source, Bytes *out, Error *err);

/* Opens a file as source_open does, and appends all of its text. */
MUST_USE Status source_read_file(const char *path, const char *encoding, Buffer *out, Error *err);

/* Whether the latest piece was the last. */
bool source_is_at_end(const Source *source);
/* From 0 to 1. */
double source_progress(const Source *source);
