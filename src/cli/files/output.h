/* Where a command's output goes: standard output, or a file that appears only once it is whole. */
#pragma once

#include <limits.h>
#include <stdio.h>

#include "base/status.h"

typedef struct {
    FILE *file;
    FILE *underlying; /* The file itself, if `file` compresses. */
    char path[PATH_MAX], temporary_path[PATH_MAX + 8];
} Output;

/* NULL and "-" are standard output. With `gzip`, a path that ends in .gz is compressed. */
MUST_USE Status output_open(Output *output, const char *path, bool gzip, Error *err);
/* `status` is the outcome so far, and is passed on if it is a failure: the file then stays as it was. Accepts
 * an output that is zeroed, or failed to open. */
MUST_USE Status output_close(Output *output, Status status, Error *err);
