/* The registry of users, keys, issuers and grants: loaded from the internal graph at start, and updated after
 * each change is durable. Logins are in access/login.h, checks in access/principal.h, and the commands that
 * change it in access/command.h.
 *
 * Ownership   It borrows the database, which must outlive it.
 * Threads     Any. */
#pragma once

#include "base/buffer.h"
#include "db/db.h"

typedef struct Access Access;

/* A secret for the first start. A value that is NULL or blank is not set. */
typedef struct {
    const char *value;
    const char *source; /* The variable or key that it came from, for messages. */
} Secret;

/* Called on any thread. Each may be NULL, and must be quick. */
typedef struct {
    /* A credential was revoked or has expired: close each connection whose credential_state is not
     * CREDENTIAL_ALIVE. A revocation is reported before its command is done, and a key's expiry by the
     * next access_tick. A token's expiry is not reported: see credential_expiry_ms. */
    void (*credentials_ended)(void *context);
    /* For the log. Neither ever holds a secret. */
    void (*inform)(void *context, const char *message);
    void (*warn)(void *context, const char *message);
    /* These two are for a shared log (access/replica.h). A follower reports a key's use with the first,
     * instead of saving it. */
    void (*key_used)(void *context, const char *identity, int64_t used_at_ms);
    /* A change's outcome is unknown, and only reloading the registry will reveal it. */
    void (*in_doubt)(void *context);
    void *context;
} AccessListener;

/* How the key sets of issuers are got. The functions are needed only once there is such an issuer. */
typedef struct {
    uint64_t min_interval_ms; /* Between two fetches of one. */
    uint64_t max_age_ms;      /* After which it is fetched again. */
    /* ENTAIL_VALIDATION, with a message that does not repeat it, for a URL that cannot be fetched. */
    Status (*check_url)(const char *url, Error *err);
    /* Appends the body. It waits, for a few seconds at most. */
    Status (*fetch)(const char *url, size_t max_bytes, const atomic_bool *cancelled, Buffer *out, Error *err);
} KeySetOptions;

typedef struct {
    Secret admin_password, api_key;
    const char *data_dir;
    const char *credentials_file; /* NULL is credentials.toml in data_dir. */
    /* Reads the top-level text `key` of a TOML file. `out` stays empty if either is missing. */
    Status (*read_secret)(const char *path, const char *key, char *out, size_t size, Error *err);
    bool skip_first_start; /* Makes no user, and so leaves that to the first real start. */
    KeySetOptions key_sets;
    AccessListener listener;
} AccessOptions;

/* Loads the registry, drops the grants and keys of graphs that no longer exist, and at a first start makes
 * the user `admin` and its key. It waits for commits. */
MUST_USE Status access_open(Db *db, const AccessOptions *options, Access **out, Error *err);
/* Finishes the logins and commands that have started, and saves when keys were last used. Every credential
 * must have been released, or be released by their callbacks. Accepts NULL. */
void access_close(Access *access);

/* Call it at least once a second. It reports keys that have expired, and once a minute starts to save
 * when keys were last used. It does not block. */
void access_tick(Access *access);

/* Since the start, for metrics. */
typedef struct {
    uint64_t password_failures, key_failures, token_failures; /* Credentials that were checked and refused. */
    uint64_t logins_throttled, logins_busy;
} AccessStats;

AccessStats access_stats(Access *access);
