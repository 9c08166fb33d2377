/* What some files declare, or what a graph has, in one form so that the two can be compared.
 *
 * Failures    A function here that gives a status has already reported it on stderr, unless it is
 *             ENTAIL_NO_MEMORY. That holds for all of this folder.
 * Ownership   All lasts until definitions_free. The names of files are borrowed. */
#pragma once

#include "base/map.h"
#include "cli/link.h"
#include "cli/shell/statement_list.h"
#include "lang/index.h"
#include "lang/resolve.h"

/* A statement, or none if it is zeroed. */
typedef struct {
    const Statement *statement;
    Origin origin; /* It has no file if the statement is the graph's. */
    const char
        *text;     /* Canonical and with no sign, for a clause, a schema or a type. A command's is its own. */
    bool is_packs; /* Of a graph's clause. */
} Declared;

typedef LIST(Declared) DeclaredList;

typedef struct {
    const char *name;
    Declared schema, key, expiry;
    DeclaredList clauses;

    /* The rest is for a graph. */
    uint32_t arity;
    uint64_t rows;
    bool is_rule, has_tombstones, has_source;
    const char *pack; /* One that lists it as a relation of its own, or NULL. */
} Defined;

typedef struct {
    Declared declared;
    IndexDefinition definition;
} DeclaredIndex;

typedef struct {
    Arena arena;
    LIST(Program *) programs;
    LIST(Defined *) relations; /* In the order in which they are first named. */
    Map by_name;
    DeclaredList types, facts;
    LIST(DeclaredIndex) indexes;
    Declared strict;
    uint64_t revision; /* Of a graph. What was read is no older. */
} Definitions;

Definitions definitions_make(void);
void definitions_free(Definitions *definitions);

static inline bool definitions_are_empty(const Definitions *definitions) {
    return definitions->relations.count + definitions->types.count == 0;
}

/* Each of these gives NULL if there is none. */
Defined *definitions_find(const Definitions *definitions, const char *relation);
const Declared *definitions_type(const Definitions *definitions, const char *name);
const DeclaredIndex *definitions_index(const Definitions *definitions, const char *name);

/* Finds the relation, or adds it. */
MUST_USE Status definitions_enter(Definitions *definitions, const char *relation, Defined **out);
/* Adds the statements of a text, and reports all that are at fault. `file` is NULL for a graph's. */
MUST_USE Status definitions_add(Definitions *definitions, Bytes text, const char *file);

/* read_files.c */

/* Files that are named, and the .iql files in and below folders that are. */
typedef struct {
    Names definitions, tests; /* The name of a test ends in .test.iql. */
} Paths;

MUST_USE Status paths_find(Arena *arena, char *const *operands, Paths *out);
/* As `entail run` reads a file. `encoding` may be NULL. */
MUST_USE Status text_file_read(const char *path, const char *encoding, Buffer *out);
MUST_USE Status definitions_read_files(Definitions *definitions, const Names *paths, const char *encoding);

/* read_graph.c */

MUST_USE Status definitions_read_graph(Definitions *definitions, CliLink *link);
