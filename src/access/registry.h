/* The registry's records in memory. For src/access alone.
 *
 * Invariants  Each record is one row of the internal graph (access/stored.h), to the byte, so a row can be
 *             deleted by value. A new record is added, with no effect, before its commit, so that nothing can
 *             fail afterwards. If a commit's outcome is unknown, the record stays but is disabled.
 * Threads     A change holds `change_lock` from its first read until after its commit, and also takes
 *             `lock` around each write to the records. So either lock is enough to read them. */
#pragma once

#include <pthread.h>
#include <sodium.h>

#include "access/credential.h"
#include "access/patterns.h"
#include "access/rights.h"
#include "base/list.h"
#include "base/map.h"
#include "request/request.h"

#define ADMIN_USER "admin"
#define NEVER INT64_MAX

enum {
    NAME_BYTES_MAX = 128, /* Of a user or a key's label. */
    SECRET_DIGITS = 64,
    KEY_HASH_DIGITS = 2 * crypto_hash_sha256_BYTES,
    PASSWORD_HASH_BYTES = crypto_pwhash_STRBYTES,
};

typedef struct Issuer Issuer; /* access/issuer.h */

struct Credential {
    Access *access;
    Memory *memory;
    atomic_size_t holders;
    _Atomic int64_t ends_at_ms; /* NEVER, an expiry, or 0 once revoked. It only falls. */
    Permission scope;           /* ROLE_NONE if there is none. */
    Patterns *patterns;         /* With ROLE_READER, and otherwise NULL. */
    bool is_local_admin;        /* It has an admin's rights, even if no user exists yet. */
    char scope_graph[GRAPH_NAME_BYTES_MAX + 1];
    char user[NAME_BYTES_MAX + 1];
    char identity[KEY_HASH_DIGITS + 1]; /* The hash of the key, or of the password's hash; or its issuer's. */

    /* Of a token, which ends with its issuer too. */
    Issuer *issuer;
    const char *claims; /* As JSON. */
    char holder[KEY_HASH_DIGITS + 1];
};

typedef struct {
    Permission permission;
    bool in_force;
    char graph[GRAPH_NAME_BYTES_MAX + 1];
} Grant;

typedef struct {
    GlobalRole role;
    Credential *password; /* Its current generation. NULL until the user is committed. */
    Map grants;           /* By graph. */
    char name[NAME_BYTES_MAX + 1];
    char password_hash[PASSWORD_HASH_BYTES];
} User;

typedef struct {
    Credential *credential;
    ListLink found;                       /* For registry_keys_of. */
    int64_t created_at_ms, expires_at_ms; /* Here and below, 0 means none. */
    int64_t used_at_ms;                   /* Logins update it, so it is read under `lock` only. */
    int64_t saved_used_at_ms;
    char label[NAME_BYTES_MAX + 1];
    char hash[KEY_HASH_DIGITS + 1];
} Key;

typedef struct {
    Memory *memory;
    pthread_mutex_t lock;
    Map users, keys_by_label, keys_by_hash, issuers;
    List found_keys;          /* The result of registry_keys_of. */
    int64_t next_expiry_ms;   /* No key expires before this, except those already reported as expired. */
    _Atomic uint64_t changes; /* Starts at 1, and rises under `lock` with every change to anyone's rights. */
} Registry;

/* A key for metrics is scoped to the internal graph. Nobody has rights there, so it opens no graph, also in a
 * release that knows no such keys. */
static inline bool is_metrics_key(const Credential *credential) {
    return strcmp(credential->scope_graph, INTERNAL_GRAPH) == 0;
}

/* Copies a name that is known to fit. */
#define COPY_NAME(field, name) copy_name(field, sizeof(field), name)
static inline void copy_name(char *field, size_t size, const char *name) {
    size_t length = strlen(name);
    ASSERT(length < size);
    memcpy(field, name, length + 1);
}

void registry_init(Registry *registry, Memory *memory);

/* With either lock. The caller releases the rights. `graph` NULL gives only the global ones. */
Rights registry_rights(const Registry *registry, const Credential *credential, const char *graph);

/* All that follow need `change_lock`, and take `lock` themselves. Those that add give NULL when memory runs
 * out. */

static inline User *registry_user(const Registry *registry, const char *name) {
    return map_get(&registry->users, bytes_of(name));
}
/* The user cannot log in until registry_set_password. */
MUST_USE User *registry_add_user(Registry *registry, const char *name, GlobalRole role,
                                 const char *password_hash);
/* Takes over `generation`, and revokes the previous one. */
void registry_set_password(Registry *registry, User *user, Credential *generation, const char *password_hash);
void registry_set_role(Registry *registry, User *user, GlobalRole role);
/* Revokes the user's password and keys, but keeps their records. */
void registry_disable_user(Registry *registry, User *user);
/* Also removes the user's keys and grants. */
void registry_remove_user(Registry *registry, User *user);

/* Copies `key` and takes over its credential, even on failure. */
MUST_USE Key *registry_add_key(Registry *registry, const Key *key);
void registry_expire_key(Registry *registry, Key *key, int64_t at_ms);
void registry_disable_key(Registry *registry, Key *key);
void registry_remove_key(Registry *registry, Key *key);
/* The keys of an owner, or those scoped to a graph (NULL is any), linked by `found`. The list is valid until
 * the next call. */
const List *registry_keys_of(Registry *registry, const char *owner, const char *graph);
void registry_remove_keys_of(Registry *registry, const char *owner, const char *graph);

/* Takes over the issuer, even on failure. */
MUST_USE Status registry_add_issuer(Registry *registry, Issuer *issuer);
void registry_enforce_issuer(Registry *registry, Issuer *issuer, bool in_force);
void registry_remove_issuer(Registry *registry, Issuer *issuer);

/* The grant is not in force until registry_set_grant. */
MUST_USE Grant *registry_add_grant(Registry *registry, User *user, const char *graph);
void registry_set_grant(Registry *registry, Grant *grant, Permission permission);
void registry_disable_grant(Registry *registry, Grant *grant);
void registry_remove_grant(Registry *registry, User *user, Grant *grant);

/* Frees every record, when no other thread is left. */
void registry_free(Registry *registry);
