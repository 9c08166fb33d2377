#include "access/issuer.h"

#include "access/internal.h"
#include "access/secret.h"

static Status fill_in(Issuer *issuer) {
    IssuerSettings *settings = &issuer->settings;
    const char **texts[] = {&settings->name,   &settings->iss,   &settings->audience, &settings->keys_url,
                            &settings->secret, &settings->graph, &settings->patterns};
    for (size_t i = 0; i < COUNT_OF(texts); i++)
        TRY_ALLOC(*texts[i] = arena_text(&issuer->arena, bytes_of(*texts[i])));
    const char *description = arena_printf(&issuer->arena, "%s\n%lld\n%s", settings->name,
                                           (long long)settings->created_at_ms, settings->patterns);
    TRY_ALLOC(description);
    secret_hash_key(bytes_of(description), issuer->identity);
    Memory *memory = issuer->arena.memory;
    if (settings->secret[0] != '\0')
        TRY(key_set_of_secret(memory, bytes_of(settings->secret), &issuer->keys.set));
    return patterns_parse(memory, settings->patterns, settings->created_at_ms, &issuer->patterns);
}

Status issuer_new(Access *access, const IssuerSettings *settings, Issuer **out) {
    Arena arena = arena_make(access->memory);
    Issuer *issuer = ARENA_NEW(&arena, Issuer);
    TRY_ALLOC(issuer);
    issuer->access = access;
    issuer->arena = arena;
    issuer->settings = *settings;
    atomic_init(&issuer->holders, 1);
    pthread_mutex_init(&issuer->keys.lock, NULL);
    Status status = fill_in(issuer);
    if (status == ENTAIL_OK)
        *out = issuer;
    else
        issuer_release(issuer);
    return status;
}

Issuer *issuer_retain(Issuer *issuer) {
    atomic_fetch_add_explicit(&issuer->holders, 1, memory_order_relaxed);
    return issuer;
}

void issuer_release(Issuer *issuer) {
    if (issuer == NULL || atomic_fetch_sub(&issuer->holders, 1) != 1) return;
    key_set_free(issuer->keys.set);
    patterns_free(issuer->patterns);
    pthread_mutex_destroy(&issuer->keys.lock);
    Arena arena = issuer->arena;
    arena_free(&arena);
}

/* A subject is somebody's name only together with its issuer. */
static Status name_holder(Credential *credential, const Json *claims, Error *err) {
    const Json *subject = json_get(claims, "sub");
    Bytes name = json_display(subject);
    JsonShape shape = json_shape(subject->text);
    if ((shape != SHAPE_STRING && shape != SHAPE_NUMBER) || name.length == 0)
        return error_set(err, ENTAIL_ACCESS_DENIED, "it needs the claim 'sub'");
    Buffer text FREED_BY(buffer_free) = buffer_make(credential->memory);
    buffer_printf(&text, "%s\n", credential->issuer->settings.iss);
    buffer_append(&text, name.data, name.length);
    secret_hash_key(buffer_bytes(&text), credential->holder);
    return buffer_status(&text);
}

static Status fill_credential(Credential *credential, const Json *claims, Error *err) {
    const Issuer *issuer = credential->issuer;
    int64_t expires_at_ms = 0;
    TRY(claims_check_times(claims, access_now_ms(issuer->access), &expires_at_ms, err));
    atomic_store(&credential->ends_at_ms, expires_at_ms);
    credential->scope.role = ROLE_READER;
    COPY_NAME(credential->scope_graph, issuer->settings.graph);
    COPY_NAME(credential->identity, issuer->identity);
    TRY(name_holder(credential, claims, err));
    TRY(patterns_fill(credential->memory, issuer->patterns, claims, &credential->patterns, err));
    TRY_ALLOC(credential->claims = arena_text(&credential->patterns->program->arena, claims->text));
    return ENTAIL_OK;
}

/* Nobody owns an issuer, so that dropping the admin who made it logs no user out. Its tokens count as keys of
 * the one admin who cannot be dropped. */
Status issuer_credential(Issuer *issuer, const Json *claims, Credential **out, Error *err) {
    Credential *credential = credential_new(issuer->access, ADMIN_USER);
    TRY_ALLOC(credential);
    credential->issuer = issuer_retain(issuer);
    Status status = fill_credential(credential, claims, err);
    if (status == ENTAIL_OK)
        *out = credential;
    else
        credential_release(credential);
    return status;
}
