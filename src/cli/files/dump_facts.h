/* The stored facts of a graph as IQL inserts, each small enough for a server's default limits. */
#pragma once

#include <stdio.h>

#include "cli/inventory.h"

typedef struct {
    CliLink *link;
    Arena arena;
    Inventory inventory;
    /* Each is named as IQL spells it, and read with the facts. Their statements must wait for their keys. */
    LIST(RelationInfo) tombstones;
    Buffer tombstone_statements;
    FILE *out;
    uint64_t facts, warnings, losses;
} Dump;

/* Says it on standard error, and in a comment of the dump. */
void dump_warn(Dump *dump, const char *format, ...) PRINTF_LIKE(2, 3);
/* The same for a row or a rule that would not be restored as it is. */
#define DUMP_LOSE(dump, ...) ((dump)->losses++, dump_warn(dump, __VA_ARGS__))
MUST_USE Status dump_facts(Dump *dump, Error *err);
