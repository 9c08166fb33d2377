/* What the statements of a transaction share. For this folder only. */
#pragma once

#include "relation/describe.h"
#include "txn/transaction.h"

static inline Memory *transaction_memory(const Transaction *transaction) {
    return transaction->arena->memory;
}
/* Within the caller's limit. */
static inline Memory *transaction_scratch(const Transaction *transaction) {
    return transaction->caller.exec.scratch;
}

static inline int64_t transaction_now_ms(const Transaction *transaction) {
    Env *env = transaction_memory(transaction)->env;
    return env->wall_ms(env);
}

static inline Tree transaction_rows(const Transaction *transaction, const Relation *relation) {
    return stored_rows(transaction->working->store, &transaction->working->roots, relation);
}

static inline void transaction_expect_expiry(Transaction *transaction, int64_t time_ms) {
    if (time_ms < transaction->next_expiry_ms) transaction->next_expiry_ms = time_ms;
}

/* transaction.c. An edit of the catalog may move a relation, so look it up again after each. */

MUST_USE Status transaction_edit(Transaction *transaction, const char *name, Relation **out);
/* Removes the relation, which exists, with its rows and all that is declared of it. */
MUST_USE Status transaction_drop(Transaction *transaction, const char *name);
/* Puts the setting in place of the one of its kind and name, or with `off` only removes that, and makes the
 * indexes follow. `owner` is a relation that has facts or a schema, or NULL for the graph. */
MUST_USE Status transaction_set(Transaction *transaction, const char *owner, const Setting *setting, bool off,
                                bool *changed, Error *err);
/* layouts.c: before a relation is dropped, and before it gets a schema. */
MUST_USE Status layout_note_drop(Transaction *transaction, const char *name);
MUST_USE Status layout_note_schema(Transaction *transaction, const Statement *schema);
/* To be closed with stored_close. No other relation is open for change. */
MUST_USE Status transaction_open(Transaction *transaction, const Relation *relation, StoredRelation *stored,
                                 Error *err);
MUST_USE Status transaction_notice(Transaction *transaction, ChangeKind kind, const char *operation,
                                   const char *subject);
/* `kind` is that of a LateCheck. */
MUST_USE Status transaction_check_later(Transaction *transaction, int kind, const char *name);

/* One for each kind of statement. */

/* An insert, a plain delete, or tombstones. */
MUST_USE Status write_facts(Transaction *transaction, const Statement *statement, Effect *effect, Error *err);
MUST_USE Status write_solutions(Transaction *transaction, const Statement *statement, Effect *effect,
                                Error *err);
MUST_USE Status clear_prefix(Transaction *transaction, const char *prefix, Effect *effect, Error *err);
/* A schema or a type. */
MUST_USE Status write_schema(Transaction *transaction, const Statement *statement, Error *err);
MUST_USE Status write_alteration(Transaction *transaction, const Statement *command, Error *err);
/* Rules and their removal, and dropping a relation. */
MUST_USE Status write_rules(Transaction *transaction, const Statement *statement, Effect *effect, Error *err);
/* .key, .expire and .strict. */
MUST_USE Status write_setting(Transaction *transaction, const Statement *command, Effect *effect, Error *err);
MUST_USE Status write_index(Transaction *transaction, const Statement *command, Effect *effect, Error *err);

/* write_keyed.c: for a relation with a key or an expiry. */

MUST_USE Status keyed_insert(Transaction *transaction, const Relation *relation, const Rows *rows,
                             RowOrder order, Effect *effect, Error *err);
MUST_USE Status keyed_delete(Transaction *transaction, const Relation *relation, const Rows *rows,
                             Effect *effect, Error *err);
/* Deletes up to `most` rows whose time is at or before `now_ms`, soonest first. */
MUST_USE Status delete_expired(Transaction *transaction, const Relation *relation, int64_t now_ms,
                               uint64_t most, Effect *effect, Error *err);

/* What is wrong with a value in an expiry column, or NULL. Null is for a row that never expires. */
const char *expiry_fault(Value value);

/* After a relation's schema has been replaced, its expiry column must still take times, and its indexed
 * columns ids and vectors. */
MUST_USE Status expiry_check_schema(const Relation *relation, Error *err);
MUST_USE Status indexes_check_schema(const Relation *relation, Error *err);
MUST_USE Status check_rows_fit(Transaction *transaction, const LateCheck *check, Error *err);

/* follow_columns.c: stored rules, when the columns of a relation that they read change. */

/* After its schema has been replaced. `command` is the .rel alter that did so, or NULL; `column` is the
 * position that it dropped or renamed. */
MUST_USE Status rules_follow_columns(Transaction *transaction, const char *name, const Statement *command,
                                     uint32_t column, Error *err);
/* That no rule names the columns of a relation that has been dropped. */
MUST_USE Status check_named_columns(const Transaction *transaction, Error *err);

/* floats.c: converts the ints that are bound for float columns. A row to delete stays as it is if it is
 * stored so. */
MUST_USE Status convert_numbers(Transaction *transaction, const Relation *relation, Rows *rows, bool inserts);
MUST_USE Status convert_number(const Transaction *transaction, ColumnType type, Value *value);
/* decimals.c: gives each row the scales of a stored or an earlier one that is equal, or has an equal key. */
MUST_USE Status match_scales(Transaction *transaction, const Relation *relation, Rows *rows);
/* solve_body.c. Free `out` even after a failure. */
MUST_USE Status solve_body(Transaction *transaction, const Statement *statement, Rows *out, Error *err);
/* computed.c: fills in the values that are known only now. */
MUST_USE Status compute_values(Transaction *transaction, const Facts *facts, const Statement *schema,
                               Word *values, Error *err);
/* lint_program.c: the checks from CHECK_STATEMENT on. */
MUST_USE Status lint_transaction(Transaction *transaction, Error *err);
/* decimals.c: counts the stored rows whose keys equal an earlier one's at another scale, and shows `most`. */
MUST_USE Status find_equal_keys(Transaction *transaction, const Relation *relation, Rows *shown, size_t most,
                                uint64_t *count);
