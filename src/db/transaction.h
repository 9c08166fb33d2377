/* One program's writes. For this folder only.
 *
 * Statements edit the ledger and a copy of the catalog. What is logged and notified is the difference between
 * the state before and the state after, so changes that cancel leave no trace.
 *
 * Threads     The graph's writer; or, on a fork, any. */
#pragma once

#include "db/run.h"

/* The state that a group of transactions has reached, none of it durable yet. */
typedef struct {
    Graph *graph;
    Catalog *catalog;
    uint64_t revision;
    bool rules_changed;
    LIST(size_t) record_ends; /* In the graph's buffer. */
} Group;

typedef struct {
    const char *name;
    Root before;
} TouchedTable;

/* A relation with a vector index, as it was when the statement in hand first opened it. */
typedef struct {
    const char *name;
    Tree before;
    const Node *retired; /* The ledger's, by then. */
} IndexedTable;

typedef struct {
    const char *name;
    size_t statement;
} Guarded;

/* A relation that the review looks at when the program has ended. */
typedef struct {
    const char *name;
    size_t statement;
    enum { NOTED_ARITY, NOTED_FIRST_FACT, NOTED_STRICT_INSERT } kind;
} Noted;

/* The keys of one versioned relation whose tombstones may have to change, each followed by a version. */
typedef struct {
    const char *name;
    LIST(Word) entries;
} Departures;

typedef struct {
    Run *run;
    Graph *graph;
    Ledger *ledger; /* With the catalog, all that its statements change. */
    Catalog *catalog;
    Savepoint savepoint;
    size_t statement;
    const Source *forked_from; /* For a what-if, whose ledger is a fork; else NULL. */
    bool rules_changed;
    const Catalog *before;
    bool graph_settings_changed, types_changed;
    bool views_have_seen_it;
    int64_t next_expiry_ms; /* Of the rows that it stored. */
    LIST(TouchedTable) tables;
    /* While the last of them has had one bulk insert and nothing else: the new rows, which spares comparing
     * its trees. */
    Rows lone_insert;
    LIST(IndexedTable) indexed;
    Names relations;       /* Those whose entries in the catalog were edited. */
    LIST(Guarded) guarded; /* Those that lost their last clause, or were dropped. */
    Names dropped;
    LIST(Guarded) retyped; /* Those that got a new schema, which their rows must fit in the end. */
    LIST(Noted) noted;
    LIST(Departures) departures;
} Transaction;

/* transaction.c: leaves the outcome in the run. On success the group has moved on, by a record if anything
 * changed. */
void transact(Group *group, Run *run);
/* Applies these statements, and makes the checks of a program's end. `statement` is left at the one at fault.
 */
MUST_USE Status transaction_apply(Transaction *transaction, size_t first, size_t end, Error *err);
/* The state so far, for a body to be solved on. It lasts until the next call. */
Source transaction_source(Transaction *transaction);
MUST_USE Status transaction_edit(Transaction *transaction, const char *name, Relation **out);
/* Removes the relation, which exists, with its rows and all that is declared of it. */
MUST_USE Status transaction_drop(Transaction *transaction, const char *name);
MUST_USE Status transaction_note(Transaction *transaction, const char *name, int kind);
/* `owner` is a relation that has facts or a schema, or NULL for the graph. What is already so is no change.
 */
MUST_USE Status transaction_set(Transaction *transaction, const char *owner, const Setting *setting);
MUST_USE Status transaction_unset(Transaction *transaction, const char *owner, SettingKind kind,
                                  const char *name);
MUST_USE Status transaction_notice(Transaction *transaction, ChangeKind kind, const char *operation,
                                   const char *subject);
/* That the graph, with this much more, is within its limit. Not for a fork. */
MUST_USE Status check_graph_size(const Graph *graph, size_t extra_bytes, Error *err);
/* To be closed with ledger_close_table. No other table is open. */
MUST_USE Status transaction_open_table(Transaction *transaction, const char *name, uint32_t arity,
                                       Root *root);

static inline void transaction_expect_expiry(Transaction *transaction, int64_t time_ms) {
    if (time_ms < transaction->next_expiry_ms) transaction->next_expiry_ms = time_ms;
}

/* expiry.c: the one statement of a sweep. */
MUST_USE Status expiry_sweep(Transaction *transaction);

typedef struct {
    uint64_t inserted, deleted;
} Written;

/* load.c: the last statement of a load. */
MUST_USE Status write_load(Transaction *transaction, Error *err);
/* Accepts NULL. */
bool load_is_dry_run(const Load *load);

/* write_facts.c */
/* Checks rows that are to be inserted, and gives the relation its arity. */
MUST_USE Status admit_rows(Transaction *transaction, const char *name, const Rows *rows, Error *err);
MUST_USE Status write_rows(Transaction *transaction, const char *name, const Rows *rows, bool insert,
                           Written *written, Error *err);
MUST_USE Status write_facts(Transaction *transaction, const Statement *statement, Error *err);
MUST_USE Status write_solutions(Transaction *transaction, const Statement *statement, Error *err);
MUST_USE Status clear_prefix(Transaction *transaction, const char *prefix);

/* write_schemas.c */
/* A schema or a type. */
MUST_USE Status write_schema(Transaction *transaction, const Statement *statement, Error *err);
/* That the rows fit each new schema. It sets `statement` to the one at fault. */
MUST_USE Status check_retyped_rows(Transaction *transaction, Error *err);

/* write_rules.c: rules and their removal, and dropping a relation. */
MUST_USE Status write_declaration(Transaction *transaction, const Statement *statement, Error *err);

/* dependencies.c */
/* That no rule which remains negates what the transaction has dropped. It sets `statement` to the one at
 * fault. */
MUST_USE Status check_negation_guard(Transaction *transaction, Error *err);
/* The list is in the graph's memory. */
void list_rule_changes(Graph *graph, const Catalog *before, const Catalog *after, RuleChanges *changes);
MUST_USE Status check_precondition(const Group *group, Run *run, Error *err);
