/* The only file that knows cjose. That lacks EdDSA, which libsodium checks. */
#include "access/key_set.h"

#include <cjose/cjose.h>
#include <sodium.h>

enum { RSA_BYTES_MIN = 2048 / 8, RSA_BYTES_MAX = 8192 / 8 };

typedef struct {
    const char *name, *key_type, *curve;
    size_t signature_bytes; /* 0 if it is as long as the modulus. */
} Algorithm;

/* A key that names no algorithm has the first that fits it. No shared secret is taken from a key set, which
 * anybody may read. */
static const Algorithm ALGORITHMS[] = {
    {"RS256", "RSA", NULL, 0},
    {"RS384", "RSA", NULL, 0},
    {"RS512", "RSA", NULL, 0},
    {"PS256", "RSA", NULL, 0},
    {"ES256", "EC", "P-256", 64},
    {"ES384", "EC", "P-384", 96},
    {"EdDSA", "OKP", "Ed25519", crypto_sign_ed25519_BYTES},
};
static const Algorithm HS256 = {"HS256", "oct", NULL, crypto_auth_hmacsha256_BYTES};

typedef struct {
    const char *id; /* Empty if it has none. */
    const char *algorithm;
    size_t signature_bytes;
    cjose_jwk_t *jwk; /* NULL for an Ed25519 key, which is the next. */
    Bytes point;
} SigningKey;

struct KeySet {
    Arena arena; /* Holds the set itself. */
    LIST(SigningKey) keys;
};

static KeySet *key_set_new(Memory *memory) {
    Arena arena = arena_make(memory);
    KeySet *set = ARENA_NEW(&arena, KeySet);
    if (set != NULL) set->arena = arena;
    return set;
}

void key_set_free(KeySet *set) {
    if (set == NULL) return;
    for (size_t i = 0; i < set->keys.count; i++)
        if (set->keys.items[i].jwk != NULL) cjose_jwk_release(set->keys.items[i].jwk);
    Arena arena = set->arena;
    arena_free(&arena);
}

size_t key_set_count(const KeySet *set) { return set->keys.count; }

/* Takes over its `jwk`. */
static Status keep_key(KeySet *set, SigningKey key) {
    if (ARENA_PUSH(&set->arena, set->keys, key)) return ENTAIL_OK;
    if (key.jwk != NULL) cjose_jwk_release(key.jwk);
    return ENTAIL_NO_MEMORY;
}

static bool is_absent_or(const Json *jwk, const char *name, const char *value) {
    return json_get(jwk, name) == &JSON_ABSENT || json_is(json_get(jwk, name), value);
}

static const Algorithm *algorithm_of(const Json *jwk) {
    EACH(algorithm, ALGORITHMS, COUNT_OF(ALGORITHMS), const Algorithm)
        if (json_is(json_get(jwk, "kty"), algorithm->key_type) && is_absent_or(jwk, "alg", algorithm->name) &&
            (algorithm->curve == NULL || json_is(json_get(jwk, "crv"), algorithm->curve)))
            return algorithm;
    return NULL;
}

/* ENTAIL_VALIDATION for a key that is to be left out. */
static Status add_key(KeySet *set, const Json *jwk) {
    const Algorithm *algorithm = algorithm_of(jwk);
    if (algorithm == NULL || !is_absent_or(jwk, "use", "sig")) return ENTAIL_VALIDATION;
    SigningKey key = {json_c_string(&set->arena, json_get(jwk, "kid")), algorithm->name,
                      .signature_bytes = algorithm->signature_bytes};
    if (strcmp(algorithm->key_type, "OKP") == 0) {
        TRY(base64url_decode(&set->arena, json_display(json_get(jwk, "x")), &key.point));
        return key.point.length == crypto_sign_ed25519_PUBLICKEYBYTES ? keep_key(set, key)
                                                                      : ENTAIL_VALIDATION;
    }
    if (key.signature_bytes == 0) {
        Bytes modulus;
        TRY(base64url_decode(&set->arena, json_display(json_get(jwk, "n")), &modulus));
        key.signature_bytes = modulus.length - (modulus.length > 0 && modulus.data[0] == 0);
        if (key.signature_bytes < RSA_BYTES_MIN || key.signature_bytes > RSA_BYTES_MAX)
            return ENTAIL_VALIDATION;
    }
    key.jwk = cjose_jwk_import(jwk->text.data, jwk->text.length, NULL);
    return key.jwk != NULL ? keep_key(set, key) : ENTAIL_VALIDATION;
}

static Status add_keys(KeySet *set, Bytes text, Error *err) {
    JsonDocument document FREED_BY(json_document_free) = json_document_make(set->arena.memory);
    TRY_ALLOC(json_parse(&document, text, JSON_DEPTH_MAX) != ENTAIL_NO_MEMORY);
    const Json *keys = json_get(document.root, "keys");
    if (json_shape(keys->text) != SHAPE_ARRAY)
        return error_set(
            err, ENTAIL_VALIDATION,
            "The answer is no JSON Web Key Set. Use the provider's jwks_uri, which has \"keys\".");
    if (keys->count > KEY_SET_KEYS_MAX)
        return error_set(err, ENTAIL_VALIDATION, "The key set has over %d keys.", KEY_SET_KEYS_MAX);
    JSON_EACH(jwk, keys) TRY_ALLOC(add_key(set, jwk) != ENTAIL_NO_MEMORY);
    return ENTAIL_OK;
}

static Status hand_over(KeySet *set, Status status, KeySet **out) {
    if (status == ENTAIL_OK)
        *out = set;
    else
        key_set_free(set);
    return status;
}

Status key_set_parse(Memory *memory, Bytes text, KeySet **out, Error *err) {
    KeySet *set = key_set_new(memory);
    TRY_ALLOC(set);
    return hand_over(set, add_keys(set, text, err), out);
}

Status key_set_of_secret(Memory *memory, Bytes secret, KeySet **out) {
    KeySet *set = key_set_new(memory);
    TRY_ALLOC(set);
    SigningKey key = {"", HS256.name, HS256.signature_bytes,
                      .jwk = cjose_jwk_create_oct_spec((const uint8_t *)secret.data, secret.length, NULL)};
    return hand_over(set, key.jwk != NULL ? keep_key(set, key) : ENTAIL_NO_MEMORY, out);
}

/* cjose takes the algorithm from its own reading of the header, so that reading is checked too. */
static bool has_signed(const SigningKey *key, const Token *token) {
    if (token->signature.length != key->signature_bytes) return false;
    if (key->jwk == NULL)
        return crypto_sign_ed25519_verify_detached((const unsigned char *)token->signature.data,
                                                   (const unsigned char *)token->signed_part.data,
                                                   token->signed_part.length,
                                                   (const unsigned char *)key->point.data) == 0;
    cjose_jws_t *jws = cjose_jws_import(token->text.data, token->text.length, NULL);
    if (jws == NULL) return false;
    const char *named = cjose_header_get(cjose_jws_get_protected(jws), CJOSE_HDR_ALG, NULL);
    bool is_good =
        named != NULL && strcmp(named, key->algorithm) == 0 && cjose_jws_verify(jws, key->jwk, NULL);
    cjose_jws_release(jws);
    return is_good;
}

SignatureVerdict key_set_verify(const KeySet *set, const Token *token) {
    const Json *header = token->header.root;
    SignatureVerdict verdict = SIGNATURE_UNKNOWN;
    for (size_t i = 0; i < set->keys.count; i++) {
        const SigningKey *key = &set->keys.items[i];
        if (key->id[0] != '\0' && !is_absent_or(header, "kid", key->id)) continue;
        if (json_is(json_get(header, "alg"), key->algorithm) && has_signed(key, token)) return SIGNATURE_GOOD;
        if (json_is(json_get(header, "kid"), key->id)) verdict = SIGNATURE_BAD;
    }
    return verdict;
}
