/* The stored facts of a graph as IQL inserts, each small enough for a server's default limits. */
#pragma once

#include <stdio.h>

#include "cli/files/inventory.h"

typedef struct {
    CliLink *link;
    Arena arena;
    Inventory inventory;
    FILE *out;
    uint64_t facts, warnings;
} Dump;

/* Says it on standard error, and in a comment of the dump. */
void dump_warn(Dump *dump, const char *format, ...) PRINTF_LIKE(2, 3);
MUST_USE Status dump_facts(Dump *dump, Error *err);
