#include "access/issuer_keys.h"

#include "access/internal.h"

/* How long past their age keys still serve while the provider does not answer. */
#define OUTAGE_US (INT64_C(3600) * 1000 * 1000)

static int64_t now_us(const Access *access) { return access->env->monotonic_us(access->env); }

static Status download_keys(const Issuer *issuer, KeySet **out, Error *err) {
    Access *access = issuer->access;
    Buffer text FREED_BY(buffer_free) = buffer_make(access->memory);
    TRY(access->tokens.key_sets.fetch(issuer->settings.keys_url, KEY_SET_BYTES_MAX, &access->tokens.closing,
                                      &text, err));
    return key_set_parse(access->memory, buffer_bytes(&text), out, err);
}

static void fetch(Task *task) {
    Issuer *issuer = CONTAINER_OF(task, Issuer, keys.fetch);
    IssuerKeys *keys = &issuer->keys;
    Access *access = issuer->access;
    KeySet *set = NULL;
    Error err = {0};
    Status status = download_keys(issuer, &set, &err);
    if (status != ENTAIL_OK && status != ENTAIL_CANCELLED)
        access_log(access, access->listener.warn, "The keys of issuer '%s' were not fetched: %s",
                   issuer->settings.name, error_message(&err, status));

    List waiting = {0};
    pthread_mutex_lock(&keys->lock);
    keys->tried_us = now_us(access);
    keys->is_fetching = false;
    error_set(&keys->failure, status, "%s", status != ENTAIL_OK ? error_message(&err, status) : "");
    if (status == ENTAIL_OK) {
        key_set_free(keys->set);
        keys->set = set;
        keys->fetched_us = keys->tried_us;
    }
    list_move(&waiting, &keys->waiting);
    pthread_mutex_unlock(&keys->lock);
    for (Login *login; (login = LIST_POP(&waiting, Login, among_waiting)) != NULL;)
        login->task.run(&login->task);
    issuer_release(issuer);
}

/* With the lock. */
static void fetch_if_allowed(Issuer *issuer) {
    Tokens *tokens = &issuer->access->tokens;
    IssuerKeys *keys = &issuer->keys;
    int64_t allowed_us = keys->tried_us + (int64_t)tokens->key_sets.min_interval_ms * 1000;
    if (keys->is_fetching || (keys->tried_us != 0 && now_us(issuer->access) < allowed_us)) return;
    keys->is_fetching = true;
    keys->fetch.run = fetch;
    pool_submit(tokens->fetches, &issuer_retain(issuer)->keys.fetch);
}

KeysVerdict issuer_check_signature(Issuer *issuer, const Token *token, Login *login) {
    IssuerKeys *keys = &issuer->keys;
    bool is_fetched = issuer->settings.keys_url[0] != '\0';
    pthread_mutex_lock(&keys->lock);
    int64_t overdue_us = now_us(issuer->access) - keys->fetched_us -
                         (int64_t)issuer->access->tokens.key_sets.max_age_ms * 1000;
    bool has_keys = keys->set != NULL && (!is_fetched || overdue_us < OUTAGE_US);
    SignatureVerdict signature = has_keys ? key_set_verify(keys->set, token) : SIGNATURE_UNKNOWN;
    KeysVerdict verdict = signature == SIGNATURE_GOOD ? KEYS_ACCEPT
                          : has_keys                  ? KEYS_REFUSE
                                                      : KEYS_ARE_MISSING;
    if (is_fetched && !login->has_waited && (signature == SIGNATURE_UNKNOWN || overdue_us >= 0)) {
        fetch_if_allowed(issuer);
        /* During an outage, a token that the old keys can judge does not wait for each try to time out. */
        if (keys->is_fetching && (signature == SIGNATURE_UNKNOWN || keys->failure.message[0] == '\0')) {
            login->has_waited = true;
            list_append(&keys->waiting, &login->among_waiting);
            verdict = KEYS_ARE_COMING;
        }
    }
    pthread_mutex_unlock(&keys->lock);
    return verdict;
}

const char *issuer_describe_keys(Issuer *issuer, Arena *arena) {
    IssuerKeys *keys = &issuer->keys;
    pthread_mutex_lock(&keys->lock);
    const char *text = keys->failure.message[0] != '\0' ? arena_text(arena, bytes_of(keys->failure.message))
                       : keys->set != NULL
                           ? arena_printf(arena, "%zu usable key(s)", key_set_count(keys->set))
                           : "not fetched yet";
    pthread_mutex_unlock(&keys->lock);
    return text;
}
