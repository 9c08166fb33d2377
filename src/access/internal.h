/* The parts behind access/access.h, and what the files of this folder call in each other. */
#pragma once

#include "access/login.h"
#include "access/registry.h"
#include "access/throttle.h"
#include "base/pool.h"

/* The state of logins. Only login.c uses its fields. */
typedef struct {
    Pool *pool; /* One thread, which hashes passwords. */
    pthread_mutex_t throttle_lock;
    Throttle throttle;
    _Atomic uint64_t password_failures, key_failures, token_failures, throttled, busy;
} Logins;

/* The state of logins with a token. */
typedef struct {
    KeySetOptions key_sets;
    Pool *checks, *fetches;
    atomic_bool closing;  /* It cancels the fetches. */
    pthread_mutex_t lock; /* For the tokens that have passed of late. */
    Map remembered;
    List by_age;
} Tokens;

/* Background tasks, which run on `commands`. Only access.c uses these fields. */
typedef struct {
    Task save_usage, clean_up;
    atomic_bool clean_up_is_queued;
    _Atomic int64_t next_save_us; /* NEVER while a save is queued or running. */
} AccessTasks;

struct Access {
    Db *db;
    Memory *memory;
    Env *env;
    AccessListener listener;

    pthread_mutex_t change_lock; /* Serializes changes. See access/registry.h. */
    Session *session;            /* On the internal graph. Protected by `change_lock`. */
    Pool *commands;

    Registry registry;
    Logins logins;
    Tokens tokens;
    AccessTasks tasks;
};

static inline int64_t access_now_ms(const Access *access) { return access->env->wall_ms(access->env); }

/* These call the listener. Do not hold the registry's lock. */
void access_report_ended(Access *access);
typedef void AccessLogFn(void *context, const char *message);
void access_log(const Access *access, AccessLogFn *log, const char *format, ...) PRINTF_LIKE(3, 4);

/* Call logins_close even if this fails. */
MUST_USE Status logins_open(Logins *logins, Memory *memory);
/* Waits for the logins that have started. */
void logins_close(Logins *logins);
/* Counts it, if there is a `counter`. */
LoginResult login_refusal(LoginOutcome outcome, _Atomic uint64_t *counter, const char *message);
bool logins_have_key(Access *access, Bytes key);

/* login_token.c. Call tokens_close even if tokens_open fails. It waits for the logins that have started. */
MUST_USE Status tokens_open(Tokens *tokens, Memory *memory, KeySetOptions key_sets);
void tokens_close(Tokens *tokens);
void tokens_forget_until(Tokens *tokens, int64_t now_us);

/* Returns NULL when memory runs out. */
MUST_USE Credential *credential_new(Access *access, const char *user);

/* Like principal_authorize, but without the cache. It takes the registry's lock. */
MUST_USE Status authorize_statements(const Credential *credential, const char *graph,
                                     const Statement *statements, size_t count, Error *err);
/* Sets the error for a graph that the caller may not use. */
Status deny_graph(const char *graph, Error *err);
