/* The one seam between the library and the outside world: memory, clock, randomness and files.
 * Tests put a simulated Env here, which can fail any call. Every function may be called from any thread. */
#pragma once

#include "base/status.h"

typedef struct Env Env;
typedef struct FileSystem FileSystem; /* base/file.h */

struct Env {
    void *(*allocate)(Env *env, size_t size); /* Aligned for any type; NULL on failure. */
    void (*release)(Env *env, void *block, size_t size);
    int64_t (*wall_ms)(Env *env);      /* Since 1970. */
    int64_t (*monotonic_us)(Env *env); /* Always above 0. */
    void (*random)(Env *env, void *out, size_t size);
    FileSystem *files;
};

/* The real machine. Never freed. */
Env *env_posix(void);
