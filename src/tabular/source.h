/* A file as UTF-8 text, in pieces, whatever its compression and encoding. It can be read many times: what
 * comes through a pipe is first copied to a temporary file.
 *
 * Threads     One at a time. */
#pragma once

#include "base/buffer.h"

typedef struct Source Source;

/* The path "-" is standard input. With `encoding` NULL, a byte-order mark decides, and otherwise UTF-8. */
MUST_USE Status source_open(Memory *memory, const char *path, const char *encoding, Source **out, Error *err);
/* Accepts NULL. */
void source_close(Source *source);

MUST_USE Status source_rewind(Source *source, Error *err);
/* The next piece, of whole characters and with no byte-order mark; empty at the end. It lasts until the next
 * call. */
MUST_USE Status source_read(Source *source, Bytes *out, Error *err);

/* After a failure: true if the file was only presumed to be UTF-8 and is not. From the next rewind on it is
 * then read as Windows-1252. */
bool source_fall_back(Source *source);
/* Whether the latest piece was the last. */
bool source_is_at_end(const Source *source);
/* From 0 to 1. */
double source_progress(const Source *source);
