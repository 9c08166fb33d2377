#include "access/secret.h"

/* The least that OWASP advises for Argon2id. More would slow a restart at which every session logs in. */
enum { ARGON2_PASSES = 2, ARGON2_BYTES = 19 << 20 };

void secret_generate(Env *env, char out[SECRET_DIGITS + 1]) {
    unsigned char bits[SECRET_DIGITS / 2];
    env->random(env, bits, sizeof bits);
    sodium_bin2hex(out, SECRET_DIGITS + 1, bits, sizeof bits);
}

void secret_hash_key(Bytes key, char out[KEY_HASH_DIGITS + 1]) {
    unsigned char digest[crypto_hash_sha256_BYTES];
    crypto_hash_sha256(digest, (const unsigned char *)key.data, key.length);
    sodium_bin2hex(out, KEY_HASH_DIGITS + 1, digest, sizeof digest);
}

Status secret_hash_password(Bytes password, char out[PASSWORD_HASH_BYTES]) {
    TRY_ALLOC(crypto_pwhash_str_alg(out, password.data, password.length, ARGON2_PASSES, ARGON2_BYTES,
                                    crypto_pwhash_ALG_ARGON2ID13) == 0);
    return ENTAIL_OK;
}

bool secret_matches_password(Bytes password, const char hash[PASSWORD_HASH_BYTES]) {
    return crypto_pwhash_str_verify(hash, password.data, password.length) == 0;
}
