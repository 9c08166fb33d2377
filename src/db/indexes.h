/* The `.index` commands, and what other writes owe to indexes. For this folder only. */
#pragma once

#include "db/transaction.h"

/* Those that only describe; on any thread. */
MUST_USE Status describe_indexes(Run *run, const Snapshot *snapshot, const Statement *command, Error *err);
static inline bool is_index_change(const Statement *statement) {
    return statement->kind == COMMAND_INDEX && index_verb(statement) >= INDEX_CREATE;
}

MUST_USE Status write_index(Transaction *transaction, const Statement *command, Error *err);
/* Before a relation's rows are changed. No table is open. */
MUST_USE Status indexes_expect_change(Transaction *transaction, const char *relation);
/* After they have been: checks the new rows, and brings the entries up to date. */
MUST_USE Status indexes_follow_changes(Transaction *transaction, Error *err);
/* After its schema has been replaced: the indexed columns must still take ids and vectors. */
MUST_USE Status indexes_check_schema(const Relation *relation, Error *err);
/* Before the relation is dropped. */
MUST_USE Status indexes_drop_entries(Transaction *transaction, const Relation *relation);

/* Makes the entries of all indexes, in a graph that replay has built. */
MUST_USE Status indexes_restore(Graph *graph, Error *err);
