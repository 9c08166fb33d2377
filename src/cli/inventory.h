/* The relations and rules of the current graph: from `.catalog`, or from the listings of InputLayer, which
 * has no such command. All lives in the arena. */
#pragma once

#include "cli/link.h"

typedef struct {
    const char *name;
    size_t arity;        /* 0 if it is not known. */
    const char *columns; /* As in a schema, or NULL. */
    uint64_t facts;
    Names clauses;   /* With no + in front. */
    bool is_rule;    /* Also if its clauses were cleared. */
    Names settings;  /* The commands that declare its key, expiry and indexes. */
    bool has_source; /* Only that may change it. */
} RelationInfo;

typedef struct {
    LIST(RelationInfo) relations;
    bool is_from_catalog;
    bool has_settings; /* Without it, `is_rule` and `settings` are not filled in. */
} Inventory;

MUST_USE Status inventory_read(CliLink *link, Arena *arena, Inventory *out, Error *err);
/* NULL if there is none. */
RelationInfo *inventory_find(const Inventory *inventory, const char *name);

/* As link_execute, but it fails if the server has cut the answer. */
MUST_USE Status execute_whole(CliLink *link, const char *command, LinkReply *reply, Error *err);
/* The lines of a command's messages. */
MUST_USE Status command_lines(CliLink *link, Arena *arena, const char *command, Names *out, Error *err);
/* "?r(C1, C2)", with `mark` behind each variable. NULL when memory runs out. */
const char *query_of_all(Arena *arena, const RelationInfo *relation, const char *mark);
