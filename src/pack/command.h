/* Runs `.ontology` on threads of its own, so that a download holds up neither the loop nor a writer.
 *
 * Threads     Any. */
#pragma once

#include "access/credential.h"
#include "base/pool.h"
#include "pack/change.h"

typedef struct Packs Packs;

/* The texts are borrowed. */
typedef struct {
    const char *registry, *token; /* As in pack/registry.h. */
    ParseOptions limits;
} PacksOptions;

MUST_USE Status packs_open(Memory *memory, const PacksOptions *options, Packs **out);
/* Finishes the commands that have started. Accepts NULL. */
void packs_close(Packs *packs);

/* The caller zeroes it, fills in the first part, and keeps it and what it borrows until `done`. */
typedef struct PackCommand {
    const Program *program; /* The command alone. Its rights are checked again before it commits. */
    Credential *credential;
    PackChange change; /* The caller gives its session and deadline. It holds the reply. */
    /* Called once, on another thread, which may take its time. It may free the reply. */
    void (*done)(struct PackCommand *command);
    void *context;

    Status status;
    Error error; /* If the status is not ENTAIL_OK. Read it with error_message. */

    Packs *packs;
    Task task;
    atomic_bool settled;   /* Set by the first of a cancel and the commit. */
    atomic_bool cancelled; /* Set if the cancel came first. */
} PackCommand;

/* It does not block. */
void pack_command_start(Packs *packs, PackCommand *command);
/* Returns true if the command will fail and apply nothing. From one thread, also after `done`. */
bool pack_command_cancel(PackCommand *command);
/* Frees the reply, and not the struct. */
void pack_command_free(PackCommand *command);
