/* What `entail shell`, `run`, `query` and `watch` share: one connection, and how its answers are shown.
 *
 * Failures    A function here that gives a status has already reported it on stderr.
 * Threads     One. */
#pragma once

#include "cli/link.h"
#include "cli/rows.h"
#include "cli/shell/parameters.h"
#include "cli/shell/statement_list.h"

#define COUNT_MAX (INT64_MAX / 1000000) /* Of a count that a user types. It may be seconds. */

typedef struct Shell {
    CliLink *link;
    Arena arena;
    Parameters parameters;

    const char *encoding; /* Of scripts, or NULL. */

    RowFormat format;
    bool raw_cells, quiet, timing;
    uint64_t row_limit;     /* 0 shows all. */
    bool messages_are_rows; /* Or else, in the formats for programs, they go to stderr. */
    bool keep_going;
    bool at_prompt;
    bool quitting;
    bool has_session_data; /* A fact or a rule with no + has been sent on this connection. */
    unsigned load_depth;
    bool load_overflowed; /* It ends all loads, or a file that loads itself twice would take for ever. */

    /* What has been written since .begin. */
    StatementList block;
    bool in_block, block_failed;

    struct Watch *watches;
    bool watch_is_alone; /* There is only one watch, so its lines need no name. */
    uint64_t deltas_shown;
    Status watch_failure;
    struct Editor *editor; /* NULL unless at the prompt. */
} Shell;

/* ---- request.c ---- */

/* Reports the warnings and errors of the reply to these statements, and returns `status`. */
Status report_reply(const StatementList *statements, const LinkReply *reply, Status status, const Error *err);
/* Sends the statements with their parameters, and reports the warnings and errors of the reply. */
MUST_USE Status shell_request(Shell *shell, const StatementList *statements, LinkReply *reply);
/* Calls shell_request, and shows the answer. */
MUST_USE Status shell_execute(Shell *shell, const StatementList *statements);
/* The same for a text that is a whole program. */
MUST_USE Status shell_execute_text(Shell *shell, Bytes program, Origin origin);
/* Flushes stdout. If that has failed, the shell quits. */
MUST_USE Status shell_flush(Shell *shell);

/* ---- answer.c ---- */

/* `program` is NULL if it has no query, command or rule. */
MUST_USE Status answer_show(Shell *shell, const Program *program, const LinkReply *reply, double elapsed_ms);
/* The same for a reply that is known to be a query's whole answer. */
MUST_USE Status answer_show_rows(Shell *shell, const LinkReply *reply, double elapsed_ms);
/* Writes rows in the shell's format. `text` is a JSON array of two: the columns' names and the rows. It is
 * freed. */
MUST_USE Status answer_write(Shell *shell, Buffer *text, bool with_header);

/* ---- commands.c ---- */

/* Carries out a statement: here if it is a command of the shell's own, and otherwise on the server. */
MUST_USE Status shell_statement(Shell *shell, Bytes statement, Origin origin);
/* Whether the statement is that dot command. */
bool is_command(Bytes statement, const char *name);
bool is_local_command(Bytes statement);
/* Fails for what is nearly a command of the shell's own, which the server could not suggest. */
MUST_USE Status refuse_misspelling(Bytes statement, Origin origin);
/* The text behind a dot command's name. */
Bytes command_arguments(Bytes statement);
/* Sends the block, and ends it. */
MUST_USE Status shell_commit(Shell *shell, Origin origin);
void shell_rollback(Shell *shell);
/* Puts the home directory for ~/. NULL when memory runs out. */
char *expand_home(Arena *arena, Bytes path);
/* The same for a path that may be in quotes. */
const char *expand_path(Arena *arena, Bytes path);

/* ---- import.c ---- */

MUST_USE Status shell_import(Shell *shell, Bytes arguments, Origin origin);

/* ---- prompt.c ---- */

MUST_USE Status shell_prompt(Shell *shell);
