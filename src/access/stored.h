/* Users, keys, issuers and grants as facts of the internal graph. This is a stored format: a later release
 * may add relations, but must go on reading these.
 *
 *   user(name, role, password_hash)
 *   api_key(label, hash, owner, created_at, expires_at, graph, role, relations)
 *   api_key_used(label, last_used_at)
 *   grant(graph, user, role, relations)
 *   issuer(name, created_at, iss, audience, keys_url, secret, graph, patterns)
 *
 * docs/access.md gives the form of each column.
 *
 * Threads     The holder of `change_lock`. */
#pragma once

#include "access/internal.h"
#include "access/issuer.h"

/* One commit, built row by row. Values travel as parameters, never as text. Running out of memory is sticky,
 * and edit_commit reports it. */
typedef struct {
    Access *access;
    Arena arena;
    Buffer text;
    LIST(Parameter) parameters;
    bool changes_no_rights;
} RowEdits;

typedef enum { ROW_INSERT = '+', ROW_DELETE = '-' } RowChange;

RowEdits edit_begin(Access *access);
void edit_user(RowEdits *edit, RowChange change, const char *name, GlobalRole role,
               const char *password_hash);
void edit_key(RowEdits *edit, RowChange change, const Key *key, int64_t expires_at_ms);
/* Does nothing for a time of 0. */
void edit_key_used(RowEdits *edit, RowChange change, const Key *key, int64_t used_at_ms);
void edit_grant(RowEdits *edit, RowChange change, const char *graph, const char *user, Permission permission);
void edit_issuer(RowEdits *edit, RowChange change, const IssuerSettings *settings);
/* Waits until the rows are durable, and frees the edit. */
MUST_USE Status edit_commit(RowEdits *edit, Error *err);

/* Runs a program on the internal graph. Free `*program` and `*request` in either case. */
MUST_USE Status stored_run(Access *access, Bytes text, const ParseOptions *options, Program **program,
                           Request **request, Error *err);

/* rows.c: fills an empty registry. */
MUST_USE Status stored_load(Access *access, Error *err);
