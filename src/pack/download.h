/* HTTP and HTTPS downloads, through libcurl.
 *
 * Threads     Any that may wait. */
#pragma once

#include "pack/registry.h"

enum { DOWNLOAD_SECS_MAX = 60, CONNECT_SECS_MAX = 10, REDIRECTS_MAX = 5, EXACT_SECS_MAX = 5 };

/* Appends the body of `link`, which is absolute or relative to the registry's URL; NULL is that URL itself.
 * The token is sent only to the registry's scheme, host and port. It is ENTAIL_IO if the other side cannot be
 * reached or refuses. Messages leave out a URL's user, password and query. */
MUST_USE Status download(const PackRegistry *registry, const char *link, size_t max_bytes, Buffer *out,
                         Error *err);
/* The same from just this URL, with no redirect and within EXACT_SECS_MAX. Without TLS, it asks only an
 * address that `is_near`. */
MUST_USE Status download_exact(const char *url, bool (*is_near)(const char *ip), size_t max_bytes,
                               const atomic_bool *cancelled, Buffer *out, Error *err);
