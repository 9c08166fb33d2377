/* Runs `.source` on threads of its own, since it waits for Postgres.
 *
 * Threads     Any. */
#pragma once

#include "base/pool.h"
#include "lang/ast.h"
#include "source/sources.h"

/* The caller zeroes it, fills in the first part, and keeps it and what it borrows until `done`. */
typedef struct SourceCommand {
    const Statement *statement;
    const char *graph;
    int64_t deadline_us; /* 0 is none. */
    /* Called once, on another thread, which may take its time. It may free the command. */
    void (*done)(struct SourceCommand *command);
    void *context;

    Status status;
    Error error; /* If the status is not ENTAIL_OK. Read it with error_message. */
    const char *const *columns;
    size_t column_count;
    LIST(Datum) cells;
    Arena arena; /* Holds the cells. The caller frees it. */

    Sources *sources;
    Task task;
} SourceCommand;

/* It does not block, and cannot be cancelled. */
void source_command_start(Sources *sources, SourceCommand *command);
