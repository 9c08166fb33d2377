/* HTTP and HTTPS downloads, through libcurl.
 *
 * Threads     Any that may wait. */
#pragma once

#include "base/arena.h"
#include "base/buffer.h"

enum { DOWNLOAD_SECS_MAX = 60, CONNECT_SECS_MAX = 10, REDIRECTS_MAX = 5 };

typedef struct {
    const char *base;  /* A URL that the operator gave. */
    const char *link;  /* What to fetch, absolute or relative to `base`. NULL is `base` itself. */
    const char *token; /* Sent only to the scheme, host and port of `base`. May be NULL. */
    size_t max_bytes;
    int64_t deadline_us;          /* On the Env's monotonic clock; 0 means none. */
    const atomic_bool *cancelled; /* May be NULL. */
} Download;

/* Appends the body. It is ENTAIL_IO if the other side cannot be reached or does not give it. Messages leave
 * out a URL's user, password and query. */
MUST_USE Status download(const Download *download, Buffer *out, Error *err);
