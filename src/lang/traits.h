/* The properties of each kind of statement, in one table: who may run it, where it runs, and which other
 * statements may share its program. */
#pragma once

#include "lang/ast.h"

/* The first value of each enum is the strictest, so a kind without a row is for admins and stands alone. */
typedef enum {
    CLASS_SOLO,    /* It must be the only statement of its program. */
    CLASS_WRITE,   /* It is part of the program's transaction. */
    CLASS_LOCAL,   /* It reads, or changes only the session. Any program may hold it. */
    CLASS_PROOF,   /* It may also be the last statement of a program that writes. */
    CLASS_OUTSIDE, /* A program that writes may not hold it. */
} StatementClass;

/* The least role that may run a statement. The last four are roles on a graph. */
typedef enum {
    FOR_ADMIN,
    FOR_GLOBAL_EDITOR,
    FOR_ANYONE,
    FOR_VIEWER,
    FOR_DECIDER,
    FOR_EDITOR,
    FOR_OWNER
} Audience;

typedef enum {
    IS_QUERY = 1 << 0,        /* The last such statement of a program gives the rows of its reply. */
    READS_ONLY = 1 << 1,      /* It changes nothing that another session can see. */
    FORWARDED = 1 << 2,       /* A follower sends it to the leader. */
    WAITS = 1 << 3,           /* It may block or take long, so it runs on a command thread. */
    OWN_TRANSACTION = 1 << 4, /* It is not of CLASS_WRITE, and the writer commits it by itself. */
    DESCRIBES_GRAPH = 1 << 5, /* It prints text from a snapshot. */
    IN_PACKS = 1 << 6,        /* A pack's rule file may hold it. */
} StatementFlag;

typedef struct {
    StatementClass class;
    Audience audience;
    const char *action; /* As in "<action> needs the role 'editor'". */
    unsigned flags;
    const char *noun; /* As in "A pack may not hold <noun>". Most commands have none. */
} StatementTraits;

extern const StatementTraits STATEMENT_TRAITS[STATEMENT_KIND_COUNT];

static inline StatementClass statement_class(const Statement *statement) {
    return STATEMENT_TRAITS[statement->kind].class;
}

static inline bool statement_has(const Statement *statement, StatementFlag flag) {
    return (STATEMENT_TRAITS[statement->kind].flags & flag) != 0;
}
