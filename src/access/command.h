/* Runs `.user`, `.apikey`, `.issuer`, `.kg acl` and `.rights`, one at a time, on the registry's own thread.
 *
 * Threads     Any. */
#pragma once

#include "access/credential.h"
#include "base/pool.h"
#include "lang/ast.h"

/* Whether the statement is one of these. The caller sees that it is alone in its program. */
static inline bool is_access_command(const Statement *statement) {
    return statement->kind == COMMAND_USER || statement->kind == COMMAND_APIKEY ||
           statement->kind == COMMAND_ISSUER || statement->kind == COMMAND_KG_ACL ||
           statement->kind == COMMAND_RIGHTS;
}

/* The caller zeroes it, fills in the first part, and keeps it and what it borrows until `done`. */
typedef struct AccessCommand {
    const Statement *statement; /* Its rights are checked again when its turn comes. */
    Credential *credential;
    const char *graph; /* The session's current one. */
    /* Called once, on another thread, which may take its time. It may free the command. */
    void (*done)(struct AccessCommand *command);
    void *context;

    Status status;
    Error error;                /* If the status is not ENTAIL_OK. Read it with error_message. */
    const char *const *columns; /* A plain reply has the one column "message". */
    size_t column_count, row_count;
    const Datum *cells; /* row_count rows of column_count: strings, ints, bools and nulls. */

    Arena arena;
    Task task;
} AccessCommand;

/* It does not block, and cannot be cancelled. */
void access_command_start(AccessCommand *command);
/* Frees the reply, and not the struct. Accepts a command that is zeroed. */
void access_command_free(AccessCommand *command);
