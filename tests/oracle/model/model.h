/* A graph and one session on it, as the specification describes them: what each program must do.
 * It takes the parser's syntax trees, and nothing else, from the engine.
 *
 * Ownership   Programs must outlive the model. */
#pragma once

#include "lang/parse.h"
#include "model/world.h"

typedef ARRAY(const Statement *) Statements;

typedef struct {
    Context context;
    World world;
    Statements session;
    uint64_t session_serial; /* That of the context when the session last had no data. */
} Model;

static inline bool is_session_data(const Statement *statement) {
    return statement->kind == STATEMENT_SESSION_FACT || statement->kind == STATEMENT_SESSION_RULE;
}

#define ANY_STATEMENT SIZE_MAX

typedef struct {
    size_t statement; /* ANY_STATEMENT where the specification names none. */
    Status status;
} Failure;

typedef struct {
    size_t statement;
    uint64_t inserted, deleted;
} Counts;

typedef struct {
    /* If not NULL, nothing below holds, and unless the program only `reads`, the model cannot go on. */
    const char *unmodelled;
    bool reads;
    bool writes, committed;
    ARRAY(Failure) failures;
    ARRAY(Counts) counts;   /* Of each insert, delete and update, if the program commits. */
    const Statement *query; /* The one that is answered; NULL for `.rel name` and `.rule name`. */
    const RowSet *rows;     /* NULL if the reply is messages. */
    bool
        query_unmodelled; /* The writes commit as stated, but the model cannot answer the query after them. */
} Outcome;

/* Start the model zeroed, but for the region and the work of its context. */
Outcome model_run(Model *model, const Program *program);
