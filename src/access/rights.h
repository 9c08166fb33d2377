/* Roles, and the rights that result from them on one graph.
 *
 * Threads     Any: a list of relations never changes, and is reference-counted. */
#pragma once

#include "base/buffer.h"

/* Both are ordered: each role may do all that those before it may. A reader is a restricted key, and no grant
 * or command can name that role. */
typedef enum { GLOBAL_VIEWER, GLOBAL_EDITOR, GLOBAL_ADMIN } GlobalRole;
typedef enum {
    ROLE_NONE,
    ROLE_READER,
    ROLE_VIEWER,
    ROLE_DECIDER,
    ROLE_WRITER,
    ROLE_EDITOR,
    ROLE_OWNER
} GraphRole;

const char *global_role_name(GlobalRole role);
const char *graph_role_name(GraphRole role);
/* In any case. False for a word that is no role. */
bool global_role_parse(const char *word, GlobalRole *out);
bool graph_role_parse(const char *word, GraphRole *out);

/* The relations that may be written, sorted and distinct. NULL stands for all of them. */
typedef struct Relations Relations;

/* Copies the names. NULL when memory runs out. */
MUST_USE Relations *relations_new(Memory *memory, const Bytes *names, size_t count);
/* Both accept NULL. */
Relations *relations_retain(Relations *relations);
void relations_release(Relations *relations);
bool relations_allow(const Relations *relations, const char *name);
/* Appends the names of a list that is not NULL. */
void relations_print(const Relations *relations, const char *separator, Buffer *out);

/* What a user was granted on a graph, or what a key is limited to. */
typedef struct {
    GraphRole role;
    Relations *relations;
} Permission;

/* What a credential may do. A write must be on both lists. */
typedef struct {
    GlobalRole global;
    GraphRole role;
    bool scoped;
    Relations *granted, *scope;
} Rights;

/* Appends the names that both lists allow. At least one of them is not NULL. */
void rights_print_writable(const Rights *rights, const char *separator, Buffer *out);
/* Releases both lists, and leaves no rights. */
void rights_release(Rights *rights);
