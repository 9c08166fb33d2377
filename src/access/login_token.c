/* Logins with a token. A signature can take a tenth of a millisecond, so it is checked on a thread of its
 * own. A token that has passed is remembered for a few seconds, since HTTP sends it with every request. */
#include "access/internal.h"
#include "access/issuer_keys.h"

enum { FETCH_THREADS = 4, REMEMBERED_MAX = 16384, DIGEST_BYTES = 32 };

typedef struct {
    ListLink link;
    Credential *credential;
    int64_t until_us;
    char digest[DIGEST_BYTES]; /* Of the graph's name and the token. */
} Remembered;

Status tokens_open(Tokens *tokens, Memory *memory, KeySetOptions key_sets) {
    pthread_mutex_init(&tokens->lock, NULL);
    tokens->remembered = map_make(memory);
    tokens->key_sets = key_sets;
    TRY(pool_open(memory, "entail-tokens", 1, &tokens->checks));
    return pool_open(memory, "entail-key-sets", FETCH_THREADS, &tokens->fetches);
}

/* With the lock. */
static void forget(Tokens *tokens, Remembered *entry) {
    map_remove(&tokens->remembered, (Bytes){entry->digest, DIGEST_BYTES});
    list_remove(&entry->link);
    credential_release(entry->credential);
    MEMORY_DELETE(tokens->remembered.memory, entry);
}

void tokens_forget_until(Tokens *tokens, int64_t now_us) {
    pthread_mutex_lock(&tokens->lock);
    LIST_EACH(entry, &tokens->by_age, Remembered, link) {
        if (entry->until_us > now_us) break;
        forget(tokens, entry);
    }
    pthread_mutex_unlock(&tokens->lock);
}

void tokens_close(Tokens *tokens) {
    atomic_store(&tokens->closing, true);
    pool_close(tokens->checks);
    pool_close(tokens->fetches);
    tokens_forget_until(tokens, INT64_MAX);
    map_free(&tokens->remembered);
    pthread_mutex_destroy(&tokens->lock);
}

static Bytes digest_of(const Login *login, char digest[DIGEST_BYTES]) {
    crypto_generichash_state state;
    crypto_generichash_init(&state, NULL, 0, DIGEST_BYTES);
    crypto_generichash_update(&state, (const unsigned char *)login->graph, strlen(login->graph) + 1);
    crypto_generichash_update(&state, (const unsigned char *)login->token.data, login->token.length);
    crypto_generichash_final(&state, (unsigned char *)digest, DIGEST_BYTES);
    return (Bytes){digest, DIGEST_BYTES};
}

static Credential *recall(const Login *login) {
    Tokens *tokens = &login->access->tokens;
    char digest[DIGEST_BYTES];
    Bytes key = digest_of(login, digest);
    pthread_mutex_lock(&tokens->lock);
    const Remembered *entry = map_get(&tokens->remembered, key);
    bool holds = entry != NULL && credential_state(entry->credential) == CREDENTIAL_ALIVE;
    Credential *credential = holds ? credential_retain(entry->credential) : NULL;
    pthread_mutex_unlock(&tokens->lock);
    return credential;
}

/* With no memory, the token is only checked again next time. */
static void remember(const Login *login, Credential *credential) {
    Access *access = login->access;
    Tokens *tokens = &access->tokens;
    Remembered *entry = MEMORY_NEW(access->memory, Remembered);
    if (entry == NULL) return;
    Bytes key = digest_of(login, entry->digest);
    entry->credential = credential_retain(credential);
    pthread_mutex_lock(&tokens->lock);
    entry->until_us =
        access->env->monotonic_us(access->env) + (int64_t)tokens->key_sets.min_interval_ms * 1000;
    Remembered *former = map_get(&tokens->remembered, key);
    if (former == NULL && tokens->remembered.count == REMEMBERED_MAX)
        former = LIST_FRONT(&tokens->by_age, Remembered, link);
    if (former != NULL) forget(tokens, former);
    list_append(&tokens->by_age, &entry->link);
    if (map_put(&tokens->remembered, key, entry) != ENTAIL_OK) forget(tokens, entry);
    pthread_mutex_unlock(&tokens->lock);
}

/* A token may list several audiences. Of the issuers that it then fits, every node picks the same. */
static Issuer *find_issuer(const Login *login, const Json *claims) {
    Registry *registry = &login->access->registry;
    Issuer *found = NULL;
    pthread_mutex_lock(&registry->lock);
    MAP_EACH(issuer, &registry->issuers, Issuer) {
        const IssuerSettings *settings = &issuer->settings;
        if (issuer->in_force && strcmp(settings->graph, login->graph) == 0 &&
            claims_are_addressed(claims, settings->iss, settings->audience) &&
            (found == NULL || strcmp(settings->name, found->settings.name) < 0))
            found = issuer;
    }
    if (found != NULL) issuer_retain(found);
    pthread_mutex_unlock(&registry->lock);
    return found;
}

/* STATUS_POSTPONED means that another thread has the login now. */
static Status check_with(Issuer *issuer, const Token *token, Login *login, Credential **out, Error *err) {
    switch (issuer_check_signature(issuer, token, login)) {
    case KEYS_ACCEPT: return issuer_credential(issuer, token->claims.root, out, err);
    case KEYS_REFUSE: return error_set(err, ENTAIL_ACCESS_DENIED, "it was not signed by a key of its issuer");
    case KEYS_ARE_MISSING:
        return error_set(err, ENTAIL_OVERLOADED,
                         "The keys of the token's issuer could not be fetched. Try again.");
    default: return STATUS_POSTPONED;
    }
}

static Status check_token(Login *login, Credential **out, Error *err) {
    if (atomic_load(&login->abandoned)) return ENTAIL_CANCELLED;
    Token token FREED_BY(token_free) = token_make(login->access->memory);
    TRY(token_parse(&token, login->token, err));
    Issuer *issuer = find_issuer(login, token.claims.root);
    if (issuer == NULL)
        return error_set(err, ENTAIL_ACCESS_DENIED, "no issuer of this graph has its 'iss' and its 'aud'");
    Status status = check_with(issuer, &token, login, out, err);
    issuer_release(issuer);
    return status;
}

static void run_login(Task *task) {
    Login *login = CONTAINER_OF(task, Login, task);
    Credential *credential = NULL;
    Error err = {0};
    Status status = check_token(login, &credential, &err);
    if (status == STATUS_POSTPONED) return;
    if (status == ENTAIL_OK) {
        remember(login, credential);
        login->result = (LoginResult){.outcome = LOGIN_OK, .credential = credential};
    } else if (status == ENTAIL_ACCESS_DENIED) {
        error_wrap(&err, status, "Invalid token");
        login->result = login_refusal(LOGIN_REFUSED, &login->access->logins.token_failures, err.message);
    } else {
        login->result = login_refusal(LOGIN_BUSY, NULL, error_message(&err, status));
    }
    login->done(login);
}

static bool has_form_of_token(Bytes text) {
    size_t dots = 0;
    for (size_t i = 0; i < text.length; i++) dots += text.data[i] == '.';
    return dots == 2;
}

/* The key of a first start may be any text, so one that has the form of a token is looked up too. */
void login_with_bearer(Access *access, Login *login) {
    login->access = access;
    bool is_token = has_form_of_token(login->token);
    Credential *known = is_token ? recall(login) : NULL;
    if (known != NULL) {
        login->result = (LoginResult){.outcome = LOGIN_OK, .credential = known};
    } else if (!is_token || logins_have_key(access, login->token)) {
        login->result = login_with_key(access, login->token);
    } else {
        login->task.run = run_login;
        pool_submit(access->tokens.checks, &login->task);
        return;
    }
    login->done(login);
}
