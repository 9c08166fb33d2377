/* The one seam between the library and the outside world: memory, clock, randomness and files.
 * Tests put a simulated Env here, which can fail any call. Every function may be called from any thread. */
#pragma once

#include "base/status.h"

typedef struct Env Env;
typedef struct FileSystem FileSystem; /* base/file.h */

/* How badly memory is needed. As the process nears its limit, the weakest claims are refused first. */
typedef enum {
    CLAIM_SPARE,    /* What no configured limit counts, so it gets only what those leave. */
    CLAIM_REQUEST,  /* Queries, loads and sessions: a refusal fails only the one who asked. */
    CLAIM_FACTS,    /* Asked once by each write that stores more, so that facts never leave views without. */
    CLAIM_DATA,     /* What a graph holds, and what is on its way to or from a client. */
    CLAIM_NEWCOMER, /* Asked once for each new connection. */
    CLAIM_SERVICE,  /* Open connections, the log, small requests, and writes that only remove. */
    CLAIM_VITAL,    /* Users and keys, and what a leader has committed. Never refused. */
} MemoryClaim;

struct Env {
    void *(*allocate)(Env *env, size_t size); /* Aligned for any type; NULL on failure. */
    void (*release)(Env *env, void *block, size_t size);
    /* Whether the process can spare `size` more bytes. `*unasked` is how many the calling thread may then
     * take, for any claim, before it asks again. If this is NULL, only `allocate` refuses. */
    bool (*has_room)(Env *env, size_t size, MemoryClaim claim, size_t *unasked);
    int64_t (*wall_ms)(Env *env);      /* Since 1970. */
    int64_t (*monotonic_us)(Env *env); /* Always above 0. */
    void (*random)(Env *env, void *out, size_t size);
    FileSystem *files;
};

/* The real machine. Never freed. */
Env *env_posix(void);
