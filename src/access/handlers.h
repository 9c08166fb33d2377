/* What the files behind access/command.h share.
 *
 * Threads     The holder of `change_lock`. */
#pragma once

#include "access/changes.h"
#include "access/command.h"
#include "access/words.h"

/* One command being run. */
typedef struct {
    AccessCommand *command;
    Access *access;
    const char *const *words; /* Those after the verb. */
    size_t count;
    Error *err;
} CommandCall;

Status user_list(CommandCall *call);
Status user_create(CommandCall *call);
Status user_password(CommandCall *call);
Status user_role(CommandCall *call);
Status user_drop(CommandCall *call);

Status key_list(CommandCall *call);
Status key_create(CommandCall *call);
Status key_expire(CommandCall *call);
Status key_revoke(CommandCall *call);

Status issuer_list(CommandCall *call);
Status issuer_create(CommandCall *call);
Status issuer_drop(CommandCall *call);

Status acl_list(CommandCall *call);
Status acl_grant(CommandCall *call);
Status acl_revoke(CommandCall *call);

Status rights_list(CommandCall *call);

/* A handler makes its reply before it commits, so that nothing can fail afterwards. */

/* `text` is in the command's arena, or NULL if memory ran out. */
MUST_USE Status reply_message(CommandCall *call, const char *text);
#define REPLY_PRINTF(call, ...) reply_message(call, arena_printf(&(call)->command->arena, __VA_ARGS__))
/* Returns the cells to fill in. */
MUST_USE Status reply_table(CommandCall *call, const char *const *columns, size_t column_count,
                            size_t row_count, Datum **cells);
/* Makes a cell of a copy. */
MUST_USE Status reply_text(CommandCall *call, Bytes text, Datum *cell);
/* Sorts the table by its first column. */
void reply_sort(CommandCall *call, Datum *cells);

/* Appends " (relations a, b)", if there is a list. */
void print_relations_note(const Relations *relations, Buffer *out);
