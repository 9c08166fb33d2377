/* Shared libraries that are loaded when they are first needed. With all that they depend on, libcurl and
 * libarchive would take longer to load than most commands take to run.
 *
 * Threads     Any. */
#pragma once

#include "base/status.h"

typedef struct {
    const char *name;
    void *pointer; /* To the function pointer that is filled in. */
} Symbol;

typedef struct {
    const char *file;
    const char *package; /* Debian's, for the error. */
    const Symbol *symbols;
    size_t symbol_count;
    bool (*start)(void); /* Called once, when the symbols are there. May be NULL. */
    bool loaded;
} Library;

/* It stays loaded. After a failure, the next call tries again. */
MUST_USE Status library_load(Library *library, Error *err);
