/* The changes to the registry. Each commits to the internal graph, and then updates the records in memory. If
 * a commit's outcome is unknown, the rights that it would have removed stay removed until a restart shows
 * what was stored.
 *
 * Threads     The holder of `change_lock`. */
#pragma once

#include "access/internal.h"
#include "access/issuer.h"

typedef struct {
    const char *label, *secret;
    int64_t expires_at_ms; /* 0 means never. */
    const char *graph;     /* The graph that it is limited to, or NULL. */
    Permission scope;
    const Statement *patterns; /* For a reader, the command that lists them. */
} NewKey;

/* `key`, which may be NULL, is made for the user in the same commit. */
MUST_USE Status change_create_user(Access *access, const char *name, GlobalRole role, const char *password,
                                   const NewKey *key, Error *err);
MUST_USE Status change_password(Access *access, User *user, const char *password, Error *err);
MUST_USE Status change_role(Access *access, User *user, GlobalRole role, Error *err);
MUST_USE Status change_drop_user(Access *access, User *user, Error *err);

MUST_USE Status change_create_key(Access *access, const char *owner, const NewKey *key, Error *err);
MUST_USE Status change_expire_key(Access *access, Key *key, int64_t at_ms, Error *err);
MUST_USE Status change_revoke_key(Access *access, Key *key, Error *err);
/* Stores when keys were last used, in as many commits as that takes. */
MUST_USE Status change_save_usage(Access *access, Error *err);

/* The time and the patterns of `settings` are filled in, the second from the command. */
MUST_USE Status change_create_issuer(Access *access, IssuerSettings settings, const Statement *command,
                                     Error *err);
MUST_USE Status change_drop_issuer(Access *access, Issuer *issuer, Error *err);

MUST_USE Status change_grant(Access *access, User *user, const char *graph, Permission permission,
                             Error *err);
MUST_USE Status change_revoke_grant(Access *access, User *user, Grant *grant, Error *err);
/* Removes a graph's grants, issuers and scoped keys. They are disabled even if the commit fails. */
MUST_USE Status change_drop_graph_rights(Access *access, const char *graph, Error *err);
