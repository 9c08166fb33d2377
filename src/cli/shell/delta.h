/* The rows that entered and left a watched answer, in each format. */
#pragma once

#include "cli/shell/watches.h"

typedef struct {
    uint64_t revision;
    const Json *inserted, *retracted; /* Arrays of rows. */
    bool is_first;
} Change;

MUST_USE Status delta_show(Shell *shell, const Watch *watch, Change change);
