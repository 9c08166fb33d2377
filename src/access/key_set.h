/* The keys that an issuer signs with: a JSON Web Key Set (RFC 7517), or one shared secret.
 *
 * Invariants  Each key has one algorithm, which the key decides. A token that names another is not checked
 *             against it.
 * Threads     One at a time. */
#pragma once

#include "access/token.h"

enum { KEY_SET_BYTES_MAX = 1 << 20, KEY_SET_KEYS_MAX = 64, SECRET_BYTES_MIN = 32 };

typedef struct KeySet KeySet;

/* Keys that are weak, or of a kind or for a use that is not known, are left out. ENTAIL_VALIDATION if the
 * text is no key set. */
MUST_USE Status key_set_parse(Memory *memory, Bytes text, KeySet **out, Error *err);
MUST_USE Status key_set_of_secret(Memory *memory, Bytes secret, KeySet **out);
/* Accepts NULL. */
void key_set_free(KeySet *set);
size_t key_set_count(const KeySet *set);

typedef enum {
    SIGNATURE_GOOD,
    SIGNATURE_BAD,     /* The key that the token names did not make it. */
    SIGNATURE_UNKNOWN, /* A key that the set lacks may have made it. */
} SignatureVerdict;

SignatureVerdict key_set_verify(const KeySet *set, const Token *token);
