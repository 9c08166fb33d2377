/* What a commit tells those who listen for changes. */
#pragma once

#include "base/memory.h"

/* The first three numbers are stored, and so never change. */
typedef enum { CHANGE_FACTS, CHANGE_RULE, CHANGE_SCHEMA, CHANGE_GRAPH } ChangeKind;

/* That something was committed. The texts last for the call only. */
typedef struct {
    ChangeKind kind;
    const char *graph;
    const char *operation; /* As in the protocol's notifications: "insert", "registered", "dropped", ... */
    const char *subject;   /* The relation or rule; NULL for a graph. */
    uint64_t count;        /* Facts added plus removed. */
    void *origin;          /* What the writing session was opened with. */
} Change;

typedef LIST(Change) Changes;
