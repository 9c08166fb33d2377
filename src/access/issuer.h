/* An identity provider whose tokens log in on one graph. For src/access alone.
 *
 * Ownership   Reference-counted: by the registry, by each token's credential and by a fetch of its keys.
 * Threads     Any. Its settings never change, and `keys` has a lock. */
#pragma once

#include "access/key_set.h"
#include "access/registry.h"
#include "base/pool.h"

enum { ISSUERS_MAX = 4096, ISSUER_SETTING_BYTES_MAX = 2048 };

/* One row of the internal graph. Of the key set's URL and the secret, one is empty. */
typedef struct {
    const char *name;
    int64_t created_at_ms;
    const char *iss, *audience, *keys_url, *secret, *graph, *patterns;
} IssuerSettings;

typedef struct {
    pthread_mutex_t lock;
    KeySet *set;                  /* NULL until a fetch has succeeded. */
    int64_t fetched_us, tried_us; /* When the last good fetch ended, and the last of any kind; or 0. */
    Error failure;                /* Of the last fetch. Empty if it succeeded. */
    bool is_fetching;
    List waiting; /* The logins that wait for that. */
    Task fetch;
} IssuerKeys;

struct Issuer {
    Access *access;
    Arena arena; /* Holds the issuer itself. */
    atomic_size_t holders;
    atomic_bool in_force; /* From its commit until it is dropped. */
    IssuerSettings settings;
    Patterns *patterns;
    char identity[KEY_HASH_DIGITS + 1]; /* The same on every node, and another for a later one of its name. */
    IssuerKeys keys;
};

/* Copies the settings. It is not in force yet. */
MUST_USE Status issuer_new(Access *access, const IssuerSettings *settings, Issuer **out);
Issuer *issuer_retain(Issuer *issuer);
/* Accepts NULL. */
void issuer_release(Issuer *issuer);

/* The credential of a token that the issuer has signed. ENTAIL_ACCESS_DENIED, with a message about "it", if
 * its claims are out of date or lack something. */
MUST_USE Status issuer_credential(Issuer *issuer, const Json *claims, Credential **out, Error *err);
