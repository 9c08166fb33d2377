/* A transaction: writes that commit together or not at all. It knows nothing of requests, sessions or
 * threads.
 *
 * Its statements edit a graph's working roots and a copy of its catalog. What is logged is the difference
 * between the state before and the state after, so changes that cancel leave no trace.
 *
 *   begin -> execute ... -> finish -> record -> end
 *
 * Invariants  After any failure, only transaction_end may follow. It must roll back, except on a fork.
 * Threads     One: the graph's writer or, on a fork, any. */
#pragma once

#include "catalog/lint.h"
#include "record/change.h"
#include "relation/stored.h"
#include "search/indexer.h"

/* The graph that is written. */
typedef struct {
    WorkingRoots *working;
    Catalog *catalog;
    Indexers *indexers;
    const char *name;
    bool logs_each_row; /* Followers act on the rows that it loses, so a record must list them. */
    /* Fails if the graph, with `extra_bytes` more, is over a limit. `replaces`: it has gained no rows. NULL
     * on a fork, and where there is no limit. */
    Status (*check_size)(void *context, size_t extra_bytes, bool replaces, Error *err);

    /* Gives the current roots, with the derived tables that are up to date for them. May be NULL. */
    Source (*source)(void *context);
    /* If not NULL, it is told what each body took to solve. */
    void (*solved)(void *context, const Statement *statement, uint64_t steps);
    void *context;
} WriteTarget;

/* The solutions of a statement's body on a snapshot, which is pinned. */
typedef struct {
    size_t index; /* Of the statement. */
    Snapshot *snapshot;
    Rows rows;
} SolvedBody;

/* Who writes. */
typedef struct {
    Execution exec;         /* A template, which each evaluation copies. */
    Findings *findings;     /* Gets the warnings. Its arena holds all that the transaction hands out. */
    const Overlay *session; /* Its schemas check inserts too. It may be NULL. */
    bool composed;          /* Entail wrote the statements, so no name is misspelt. */
    bool is_source;         /* It may change mirrored relations (txn/mirror.h). */
    /* If not 0, a body that takes more steps gives STATUS_OVER_BUDGET, provided that it could be solved on a
     * snapshot. The caller may do that, and begin again. Those solutions serve if nothing that the body reads
     * has changed since. */
    uint64_t body_steps;
    const SolvedBody *solved;
    size_t solved_count;
    /* Set for a restricted caller, who may know only some rows. It is asked about each statement once its
     * columns are known. In a body, a relation that is missing or has another arity is then empty. */
    bool (*may_write)(void *context, const Catalog *catalog, const Statement *statement);
    void *context;
} WriteCaller;

typedef struct {
    const char *name;
    uint64_t rows;
} Affected;

/* What one statement did. */
typedef struct {
    uint64_t inserted, deleted;
    bool removed;            /* It took away a setting that was there, or the last clause of a rule. */
    const char *description; /* Of a key, an expiry or an index that it declared. */
    LIST(Affected) affected; /* The relations that a prefix matched. */
} Effect;

typedef struct {
    const char *name;
    Root before;
    Values shared_ids; /* The ids of a vector index that several rows have. */
} TouchedTable;

/* Something that is checked once the last statement has run. */
typedef struct {
    enum {
        CHECK_NOT_NEGATED,   /* The relation was dropped, or lost its last clause. */
        CHECK_ROWS_FIT,      /* It got a new schema. */
        CHECK_STATEMENT,     /* The statement is to be linted. */
        CHECK_ARITY,         /* It may have just got its number of columns. */
        CHECK_FIRST_FACT,    /* It got its first fact, and has no schema. */
        CHECK_STRICT_INSERT, /* It took rows in a strict graph, and has no schema. */
    } kind;
    const char *name;
    const Statement *statement; /* NULL for loaded rows. */
    size_t index;
    bool had_rows; /* When it got its schema. Later rows are checked as they come. */
} LateCheck;

/* The keys of one versioned relation whose tombstones may have to change, each followed by a version. */
typedef struct {
    const char *name;
    Values entries;
} RemovedKeys;

typedef struct {
    WriteTarget target; /* Its catalog is the one from before. */
    WriteCaller caller;
    Arena *arena;
    WorkingRoots *working;
    Catalog *catalog;
    Savepoint savepoint;
    const Statement *statement; /* The one that is running, or NULL. */

    /* The result. */
    size_t index;        /* Of the statement that is running or has failed; SIZE_MAX if none is to blame. */
    uint64_t failed_row; /* From 1; 0 if the fault is in no one row. */
    Changes changes;
    bool rules_changed; /* Or a schema, a key or an expiry: what a write does may differ. */
    bool used_source;
    bool adds;              /* Some statement of it may store more than there was. */
    int64_t next_expiry_ms; /* Of the rows that it stored. */

    /* What is to be logged. */
    bool graph_settings_changed, types_changed;
    Names relations, dropped; /* Those whose entries in the catalog were edited, and removed. */
    LIST(TouchedTable) tables;
    /* The new rows of the last of `tables`, if it had only one insert. This saves a tree diff. */
    Rows lone_insert;

    LIST(LateCheck) checks;
    LIST(RemovedKeys) removed_keys;
    const struct Receipt *receipt; /* If not NULL, it is stored with the commit (txn/receipts.h). */
} Transaction;

void transaction_begin(Transaction *transaction, WriteTarget target, const WriteCaller *caller);
/* Runs a statement of CLASS_WRITE or with OWN_TRANSACTION. The statement must outlive the transaction. */
MUST_USE Status transaction_execute(Transaction *transaction, const Statement *statement, size_t index,
                                    Effect *effect, Error *err);
/* Runs the deferred checks, which look at the final state. */
MUST_USE Status transaction_finish(Transaction *transaction, Error *err);
bool transaction_has_changes(const Transaction *transaction);
/* Appends its log record, and completes `changes`. It fails if the graph has outgrown its limit. */
MUST_USE Status transaction_record(Transaction *transaction, uint64_t revision, Buffer *out, Error *err);
/* With `keep`, returns the new catalog, for the caller to release. Without, rolls back and returns NULL. */
Catalog *transaction_end(Transaction *transaction, bool keep);

/* For a load's rows, which have no statement. Each of these may reorder `rows` and change its values. */

/* What the order of an insert's rows means under a key. */
typedef enum {
    ROWS_UNORDERED, /* Nothing: they are the solutions of a body. */
    ROWS_LISTED,    /* They were written so. The last wins, or the first of the greatest version. */
    ROWS_REPLACING, /* As that, and the winner replaces a stored row whatever its version. */
} RowOrder;

/* Converts and checks rows that are to be inserted, and gives the relation its arity. */
MUST_USE Status transaction_admit(Transaction *transaction, const char *name, Rows *rows, Error *err);
/* The rows have been admitted. It may take them over, and leave `rows` empty. */
MUST_USE Status transaction_insert(Transaction *transaction, const char *name, Rows *rows, RowOrder order,
                                   Effect *effect, Error *err);
/* It refuses rows that could be in no such relation, as a plain delete does. */
MUST_USE Status transaction_delete_loaded(Transaction *transaction, const char *name, Rows *rows,
                                          Effect *effect, Error *err);
/* Deletes all rows but `kept`, which are sorted, and forgets the relation's tombstones. */
MUST_USE Status transaction_delete_others(Transaction *transaction, const char *name, const Rows *kept,
                                          Effect *effect, Error *err);

/* Deletes about `most` of the rows whose time has come. The relations that have some share that evenly. */
MUST_USE Status transaction_expire(Transaction *transaction, uint64_t most, Error *err);
/* Converts -0.0, and the ints in float columns. `*left` counts the rows that it skips: those that would take
 * another row's key and, with `exactly`, those that would lose precision. */
MUST_USE Status transaction_convert_numbers(Transaction *transaction, const Relation *relation, bool exactly,
                                            uint64_t *left, Error *err);

/* Call before a write that may store more. Until then the transaction may use memory that is kept for
 * deletes. */
void transaction_will_add(Transaction *transaction);
/* Fails if the graph would exceed its memory limit with `extra_bytes` more. */
MUST_USE Status transaction_check_size(const Transaction *transaction, size_t extra_bytes, Error *err);
/* The state so far, for a body to be solved on. It lasts until the next call. */
Source transaction_source(Transaction *transaction);

/* Call it before a written value is interned, which loses its digits. `schema` may be NULL. `row` is for the
 * message, and may be 0. */
MUST_USE Status datum_for_column(const Statement *schema, size_t row, uint32_t column, Datum *value,
                                 Error *err);
