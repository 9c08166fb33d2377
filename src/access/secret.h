/* Making and hashing passwords and keys.
 *
 * Threads     Any. */
#pragma once

#include "access/registry.h"

/* SECRET_DIGITS random hex digits. */
void secret_generate(Env *env, char out[SECRET_DIGITS + 1]);

/* SHA-256, in hex. A generated key has too many bits to be guessed, so its hash may be quick. */
void secret_hash_key(Bytes key, char out[KEY_HASH_DIGITS + 1]);

/* Salted Argon2id, in the PHC string format, which names its own costs. Both take some 15 ms. */
MUST_USE Status secret_hash_password(Bytes password, char out[PASSWORD_HASH_BYTES]);
bool secret_matches_password(Bytes password, const char hash[PASSWORD_HASH_BYTES]);
