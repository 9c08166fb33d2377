/* A versioned row that is deleted, or expires, leaves its key and version behind for a time, so that a late
 * or repeated event cannot bring it back. For this folder only.
 *
 * A relation's tombstones are the rows of a hidden one, with a key and an expiry of its own: the key's
 * values, the version, and the time until which it is kept. So they are logged, replicated and removed as any
 * rows are. They are made only when a transaction ends, so they affect only later transactions.
 *
 * Threads     The transaction's. */
#pragma once

#include "txn/transaction.h"

#define TOMBSTONE_KEEP_MS (UINT64_C(30) * 24 * 60 * 60 * 1000)

/* As they were when the transaction began, or since they were forgotten. */
Tree tombstones_of(const Transaction *transaction, const Relation *relation);
/* `key` is as stored_key_of gives it. False if it has no tombstone in force. */
bool tombstone_find(const Tree *tombstones, const Word *key, int64_t now_ms, Value *version);

/* A row with this key and version has been deleted, has expired, or has come back to the relation. */
MUST_USE Status tombstones_note(Transaction *transaction, const Relation *relation, const Word *key,
                                Value version);
/* Stores the tombstones at once, each with its own time. It may change their values. */
MUST_USE Status tombstones_restore(Transaction *transaction, const char *hidden, Rows *rows, Error *err);
/* Copies each tombstone whose key has an int in what is now a float column, or a whole float in what is now
 * an int column, under the converted key. */
MUST_USE Status tombstones_follow_schema(Transaction *transaction, const Relation *relation, Error *err);
/* Refuses a schema under which a tombstone's key or version would be of another type than a row's. */
MUST_USE Status tombstones_check_schema(const Transaction *transaction, const Relation *relation, Error *err);
bool tombstones_exist(const Transaction *transaction, const Relation *relation);
/* Those that are stored, and those that are noted. */
MUST_USE Status tombstones_forget(Transaction *transaction, const char *name);
/* After the last statement: each noted key ends with a tombstone if, and only if, it has no row. */
MUST_USE Status tombstones_settle(Transaction *transaction, Error *err);

/* Makes a hidden relation in the shape of tombstones: a key, one value, and the time at which the row
 * expires. */
MUST_USE Status declare_hidden(Transaction *transaction, const char *name, uint32_t key_width, Error *err);
