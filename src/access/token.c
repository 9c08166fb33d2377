#include "access/token.h"

#include <sodium.h>

#include "base/scan.h"

enum { CLOCK_SKEW_MS = 60000 }; /* By which an issuer's clock may be ahead. An expiry gets no such grace. */
#define SECONDS_MAX 1e11        /* The year 5138. A greater time is in another unit. */

Token token_make(Memory *memory) {
    return (Token){.header = json_document_make(memory),
                   .claims = json_document_make(memory),
                   .arena = arena_make(memory)};
}

void token_free(Token *token) {
    json_document_free(&token->header);
    json_document_free(&token->claims);
    arena_free(&token->arena);
}

Status base64url_decode(Arena *arena, Bytes text, Bytes *out) {
    unsigned char *bytes = ARENA_ARRAY(arena, unsigned char, text.length);
    TRY_ALLOC(bytes);
    out->data = (const char *)bytes;
    int result = sodium_base642bin(bytes, text.length, text.data, text.length, NULL, &out->length, NULL,
                                   sodium_base64_VARIANT_URLSAFE_NO_PADDING);
    return result == 0 ? ENTAIL_OK : ENTAIL_VALIDATION;
}

static Status read_object(Arena *arena, Bytes encoded, JsonDocument *out) {
    Bytes text;
    TRY(base64url_decode(arena, encoded, &text));
    TRY(json_parse(out, text, JSON_DEPTH_MAX));
    return json_shape(out->root->text) == SHAPE_OBJECT ? ENTAIL_OK : ENTAIL_VALIDATION;
}

static Status read_parts(Token *token) {
    Bytes rest = token->text;
    TRY(read_object(&token->arena, take_until(&rest, '.'), &token->header));
    Bytes claims = take_until(&rest, '.');
    token->signed_part = (Bytes){token->text.data, (size_t)(claims.data + claims.length - token->text.data)};
    TRY(read_object(&token->arena, claims, &token->claims));
    return base64url_decode(&token->arena, rest, &token->signature);
}

Status token_parse(Token *token, Bytes text, Error *err) {
    token->text = text;
    if (text.length > TOKEN_BYTES_MAX)
        return error_set(err, ENTAIL_ACCESS_DENIED, "it has over %d bytes", TOKEN_BYTES_MAX);
    Status status = read_parts(token);
    if (status == ENTAIL_NO_MEMORY) return status;
    if (status != ENTAIL_OK) return error_set(err, ENTAIL_ACCESS_DENIED, "it is not a well-formed JWT");
    if (token->signature.length == 0) return error_set(err, ENTAIL_ACCESS_DENIED, "it is not signed");
    if (json_get(token->header.root, "crit") != &JSON_ABSENT)
        return error_set(err, ENTAIL_ACCESS_DENIED, "its header lists extensions in 'crit'");
    return ENTAIL_OK;
}

static Status read_time(const Json *claims, const char *name, int64_t *out_ms, Error *err) {
    JsonNumber number;
    if (!json_read_number(json_get(claims, name)->text, &number) || number.real < 0 ||
        number.real > SECONDS_MAX)
        return error_set(err, ENTAIL_ACCESS_DENIED, "it needs the claim '%s', in seconds since 1970", name);
    *out_ms = (int64_t)(number.real * 1000);
    return ENTAIL_OK;
}

Status claims_check_times(const Json *claims, int64_t now_ms, int64_t *expires_at_ms, Error *err) {
    int64_t starts_at_ms = 0;
    TRY(read_time(claims, "exp", expires_at_ms, err));
    if (json_get(claims, "nbf") != &JSON_ABSENT) TRY(read_time(claims, "nbf", &starts_at_ms, err));
    if (*expires_at_ms <= now_ms) return error_set(err, ENTAIL_ACCESS_DENIED, "it has expired");
    if (starts_at_ms > now_ms + CLOCK_SKEW_MS)
        return error_set(err, ENTAIL_ACCESS_DENIED, "it is not valid yet, by its claim 'nbf'");
    return ENTAIL_OK;
}

bool claims_are_addressed(const Json *claims, const char *issuer, const char *audience) {
    if (!json_is(json_get(claims, "iss"), issuer)) return false;
    const Json *audiences = json_get(claims, "aud");
    JSON_EACH(item, audiences)
        if (json_is(item, audience)) return true;
    return json_is(audiences, audience);
}
