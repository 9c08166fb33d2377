/* Passwords are hashed on one thread, in the order that they came. So the throttle knows the outcome of all
 * earlier attempts when it checks the next: guesses in parallel gain nothing, and correct logins in parallel
 * only wait. */
#include "access/login.h"

#include <inttypes.h>
#include <stdio.h>

#include "access/internal.h"
#include "access/secret.h"

enum { USED_AT_STEP_MS = 1000 };

Status logins_open(Logins *logins, Memory *memory) {
    pthread_mutex_init(&logins->throttle_lock, NULL);
    logins->throttle = throttle_make(memory);
    return pool_open(memory, "entail-login", 1, &logins->pool);
}

void logins_close(Logins *logins) {
    pool_close(logins->pool);
    throttle_free(&logins->throttle);
    pthread_mutex_destroy(&logins->throttle_lock);
}

AccessStats access_stats(Access *access) {
    const Logins *logins = &access->logins;
    return (AccessStats){logins->password_failures, logins->key_failures, logins->token_failures,
                         logins->throttled, logins->busy};
}

LoginResult login_refusal(LoginOutcome outcome, _Atomic uint64_t *counter, const char *message) {
    LoginResult result = {.outcome = outcome};
    if (counter != NULL) atomic_fetch_add_explicit(counter, 1, memory_order_relaxed);
    COPY_NAME(result.message, message);
    return result;
}

LoginResult login_with_key(Access *access, Bytes key) {
    char hash[KEY_HASH_DIGITS + 1];
    secret_hash_key(key, hash);
    int64_t now_ms = access_now_ms(access);
    LoginResult result = {.outcome = LOGIN_OK};

    pthread_mutex_lock(&access->registry.lock);
    Key *found = map_get(&access->registry.keys_by_hash, bytes_of(hash));
    CredentialState state = found != NULL ? credential_state(found->credential) : CREDENTIAL_REVOKED;
    if (state == CREDENTIAL_ALIVE) {
        result.credential = credential_retain(found->credential);
        if (now_ms - found->used_at_ms >= USED_AT_STEP_MS) found->used_at_ms = now_ms;
    }
    pthread_mutex_unlock(&access->registry.lock);

    if (state == CREDENTIAL_ALIVE) return result;
    return login_refusal(LOGIN_REFUSED, &access->logins.key_failures,
                         state == CREDENTIAL_EXPIRED ? "API key expired" : "Invalid API key");
}

bool logins_have_key(Access *access, Bytes key) {
    char hash[KEY_HASH_DIGITS + 1];
    secret_hash_key(key, hash);
    pthread_mutex_lock(&access->registry.lock);
    bool is_known = map_get(&access->registry.keys_by_hash, bytes_of(hash)) != NULL;
    pthread_mutex_unlock(&access->registry.lock);
    return is_known;
}

LoginResult login_as_local_admin(Access *access) {
    Credential *credential = credential_new(access, ADMIN_USER);
    if (credential == NULL) return login_refusal(LOGIN_BUSY, NULL, error_message(NULL, ENTAIL_NO_MEMORY));
    credential->is_local_admin = true;
    return (LoginResult){.outcome = LOGIN_OK, .credential = credential};
}

static int64_t now_us(const Access *access) { return access->env->monotonic_us(access->env); }

static bool refuse_if_throttled(Login *login, const Attempt *attempt) {
    Access *access = login->access;
    pthread_mutex_lock(&access->logins.throttle_lock);
    int64_t wait_us = throttle_wait_us(&access->logins.throttle, attempt, now_us(access));
    pthread_mutex_unlock(&access->logins.throttle_lock);
    if (wait_us == 0) return false;

    char message[LOGIN_MESSAGE_BYTES];
    (void)snprintf(message, sizeof message, "Too many failed login attempts. Try again in %" PRId64 " s.",
                   (wait_us + 999999) / 1000000);
    login->result = login_refusal(LOGIN_THROTTLED, &access->logins.throttled, message);
    return true;
}

/* The generation is taken with its hash, so a password that changes meanwhile gives a dead credential. */
static Credential *check_password(Access *access, Bytes username, Bytes password) {
    char hash[PASSWORD_HASH_BYTES];
    Credential *generation = NULL;
    pthread_mutex_lock(&access->registry.lock);
    const User *user = map_get(&access->registry.users, username);
    if (user != NULL && user->password != NULL) {
        generation = credential_retain(user->password);
        memcpy(hash, user->password_hash, sizeof hash);
    }
    pthread_mutex_unlock(&access->registry.lock);

    if (generation == NULL) {
        /* The same work as for a known user, so that the time taken tells nothing. */
        Status ignored = secret_hash_password(password, hash);
        (void)ignored;
        return NULL;
    }
    if (secret_matches_password(password, hash) && credential_state(generation) == CREDENTIAL_ALIVE)
        return generation;
    credential_release(generation);
    return NULL;
}

static void verify(Login *login, const Attempt *attempt) {
    Access *access = login->access;
    Credential *credential = check_password(access, login->username, login->password);
    pthread_mutex_lock(&access->logins.throttle_lock);
    (credential != NULL ? throttle_succeeded : throttle_failed)(&access->logins.throttle, attempt,
                                                                now_us(access));
    pthread_mutex_unlock(&access->logins.throttle_lock);
    if (credential != NULL)
        login->result = (LoginResult){.outcome = LOGIN_OK, .credential = credential};
    else
        login->result =
            login_refusal(LOGIN_REFUSED, &access->logins.password_failures, "Invalid credentials");
}

static void run_login(Task *task) {
    Login *login = CONTAINER_OF(task, Login, task);
    Attempt attempt = attempt_make(login->username, login->address);
    if (atomic_load(&login->abandoned))
        login->result = login_refusal(LOGIN_BUSY, NULL, "The login was abandoned.");
    else if (!refuse_if_throttled(login, &attempt))
        verify(login, &attempt);
    login->done(login);
}

void login_with_password(Access *access, Login *login) {
    login->access = access;
    Attempt attempt = attempt_make(login->username, login->address);
    if (refuse_if_throttled(login, &attempt)) {
        login->done(login);
    } else if (pool_waiting(access->logins.pool) >= LOGIN_QUEUE_MAX) {
        login->result = login_refusal(LOGIN_BUSY, &access->logins.busy,
                                      "Too many logins are waiting. Try again soon, or use an API key.");
        login->done(login);
    } else {
        login->task.run = run_login;
        pool_submit(access->logins.pool, &login->task);
    }
}
