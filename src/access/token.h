/* A JSON Web Token (RFC 7519) in its compact form. Nothing in it is to be believed before its signature has
 * been checked (access/key_set.h).
 *
 * Threads     One at a time. */
#pragma once

#include "text/json.h"

enum { TOKEN_BYTES_MAX = 8000 }; /* It fits the largest frame of a login. */

/* Borrows its text. */
typedef struct {
    Bytes text;
    Bytes signed_part, signature; /* The second is decoded. */
    JsonDocument header, claims;
    Arena arena;
} Token;

Token token_make(Memory *memory);
void token_free(Token *token);

/* These two give ENTAIL_ACCESS_DENIED with a message that says what is wrong with "it". */
MUST_USE Status token_parse(Token *token, Bytes text, Error *err);
/* Checks `exp` and `nbf`, and gives the first of them. */
MUST_USE Status claims_check_times(const Json *claims, int64_t now_ms, int64_t *expires_at_ms, Error *err);
bool claims_are_addressed(const Json *claims, const char *issuer, const char *audience);

/* Decodes base64url with no padding. ENTAIL_VALIDATION for other text. */
MUST_USE Status base64url_decode(Arena *arena, Bytes text, Bytes *out);
