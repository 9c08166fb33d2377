/* Statements that are sent as one program, with where each was written, so that a message about the program
 * can name the file and its line. */
#pragma once

#include "base/buffer.h"
#include "lang/parse.h"

typedef struct {
    const char *file; /* NULL for what was typed. */
    Place place;
} Origin;

/* Of a byte of a statement, which is itself at `origin`. */
Origin origin_within(Origin origin, Bytes statement, const char *at);

typedef struct {
    uint32_t line; /* In the program. */
    Origin origin;
} ListedStatement;

typedef struct {
    Arena arena;
    Buffer text;
    LIST(ListedStatement) parts;
    uint32_t lines;
} StatementList;

StatementList statement_list_make(void);
/* The list is then empty, and can be used again. */
void statement_list_free(StatementList *statements);
/* The name of the file is borrowed. Running out of memory shows in `text`. */
void statement_list_add(StatementList *statements, Bytes statement, Origin origin);

typedef enum { SEVERITY_ERROR, SEVERITY_WARNING } Severity;

/* Prints a message about the statement at `index` to stderr. */
void statement_list_report(const StatementList *statements, size_t index, Severity severity,
                           const char *message);
/* Prints an error to stderr, and gives `status`. */
Status report_at(Origin origin, Status status, const char *format, ...) PRINTF_LIKE(3, 4);
Status report_no_memory(void);
/* Prints the errors of a program that was written at `origin`. ENTAIL_OK if it has none. */
MUST_USE Status report_syntax(const Program *program, Origin origin);
